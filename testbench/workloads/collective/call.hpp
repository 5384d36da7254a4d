// One operation of one team: its algorithm, and how its vector is cut up.
#pragma once

#include <cstdint>
#include <vector>

#include "testbench/workloads/collective/cluster.hpp"
#include "testbench/workloads/collective/range.hpp"

namespace nim::workloads::collective {

/// An index, moved round by `by` within its run of `run`.
[[nodiscard]] inline std::uint32_t turned(std::uint32_t index, std::uint32_t run,
                                          std::uint32_t by) {
  return index - (index % run) + ((index + by) % run);
}

/// Work of one channel that goes through its schedule by itself.
struct Piece {
  std::uint32_t channel = 0;
  Range vector;
  bool goes_down = false;  ///< A tree's results, beside the sums that go up it.
};

struct Call {
  const Cluster* cluster = nullptr;
  const Team* team = nullptr;
  Operation operation;

  [[nodiscard]] Algorithm algorithm() const;
  /// Data passes along the ring once, from or to the root.
  [[nodiscard]] bool is_chain() const {
    return operation.kind == Kind::broadcast || operation.kind == Kind::reduce;
  }
  /// Successive channels enter a server at each of this many members.
  [[nodiscard]] std::uint32_t entrances() const;
  [[nodiscard]] std::uint32_t channels() const;
  /// The vector begins at `offset`. With both legs, one segment of a channel can be on the network
  /// while others are in the servers.
  [[nodiscard]] std::vector<Piece> pieces_of(std::uint32_t channel, Bytes offset) const;
  /// What a member sends, in vectors: bus bandwidth over algorithm bandwidth, as in nccl-tests.
  [[nodiscard]] double bus_factor() const;
  /// Whether the end of a member's part can depend on when `other` begins its own.
  [[nodiscard]] bool may_wait_for(std::uint32_t member, std::uint32_t other) const;
  /// No slice on the network is larger.
  [[nodiscard]] Bytes largest_slice() const;

 private:
  [[nodiscard]] std::uint64_t segments_of(Bytes size) const;
};

}  // namespace nim::workloads::collective
