// The keys that say where a job's ranks are, and how they move data.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "testbench/scenario/workload_spec.hpp"
#include "testbench/workloads/collective/operation.hpp"
#include "testbench/workloads/common/qp_settings.hpp"
#include "testbench/workloads/tcp/choice.hpp"

namespace nim::workloads::collective {

enum class Algorithm : std::uint8_t { ring, halving_doubling, nccl_ring, tree };
enum class Placement : std::uint8_t { by_server, by_rail };
enum class Forwarding : std::uint8_t { automatic, on, off };

inline constexpr Bytes page_size = 2_MiB;
/// Segments make messages smaller, and that many may then share the memory of one slot.
inline constexpr std::uint32_t most_parts_of_a_slot = 4;

struct Config {
  Algorithm algorithm = Algorithm::ring;
  std::uint32_t first_node = 0;
  std::vector<IndexRange> nodes;
  std::optional<std::uint32_t> rails;
  Placement placement = Placement::by_server;
  std::optional<Rate> server_link_rate;
  std::optional<Time> server_link_latency;
  Forwarding rail_forwarding = Forwarding::automatic;
  std::uint32_t channels = 1;
  Bytes slice = 128_KiB;
  std::uint32_t slots = 16;
  std::uint32_t qps = 1;
  Time start{};
  Time slice_cost = 50_ns;
  Rate reduce_rate = 4800_Gbps;
  Time reduce_latency = 500_ns;
  Bytes mtu = 4_KiB;
  std::uint32_t priority = 3;
  OwnRetries retries = nccl_retries;
  tcp::Choice tcp;
  std::uint32_t threads = 16;

  /// Slots take the place of RC's credits.
  [[nodiscard]] QpSettings qp_settings(std::uint32_t port = 0) const {
    return {.mtu = mtu,
            .priority = priority,
            .port = port,
            .retries = all_set(retries),
            .credits = false};
  }
  /// Of one end of one connection.
  [[nodiscard]] Bytes slot_memory() const { return slice * slots; }
  /// Slots are no larger than a connection's largest slice, unless that would make them too many.
  [[nodiscard]] Bytes slot_size_for(Bytes largest) const {
    return std::max(largest, slice / most_parts_of_a_slot);
  }
  [[nodiscard]] std::uint64_t slots_for(Bytes largest) const {
    return slot_memory() / slot_size_for(largest);
  }
  [[nodiscard]] bool follows_nccl() const {
    return algorithm == Algorithm::nccl_ring || algorithm == Algorithm::tree;
  }
  [[nodiscard]] bool forwards_to_rails() const {
    return rail_forwarding == Forwarding::automatic ? follows_nccl()
                                                    : rail_forwarding == Forwarding::on;
  }

  void declare(Parameters p);
};

[[nodiscard]] scenario::AnySpec default_spec(Kind kind);

}  // namespace nim::workloads::collective
