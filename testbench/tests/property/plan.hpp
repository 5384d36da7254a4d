// All that one seed asks of two nodes and their links, as plain data.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "models/port/fault_config.hpp"
#include "nim/sim/control.hpp"

namespace nim::property {

using ByteString = std::vector<std::uint8_t>;

/// A range of a node's arena, and the place in `NodePlan::regions` of the key that goes with it.
struct Piece {
  std::size_t offset = 0;
  std::size_t size = 0;
  std::size_t region = 0;
};
using Pieces = std::vector<Piece>;

[[nodiscard]] inline std::size_t size_of(const Pieces& pieces) {
  std::size_t size = 0;
  for (const Piece& piece : pieces) {
    size += piece.size;
  }
  return size;
}

struct RegionPlan {
  std::size_t offset = 0;
  std::optional<std::size_t> size;  ///< By default the whole arena.
  Access access = Access::all();
  Bytes page_size = 2_MiB;
  bool foreign = false;  ///< Of another protection domain.
  bool deregistered = false;
};

struct Request {
  WorkOpcode opcode{};
  Pieces local;
  Piece remote;  ///< For `send_invalidate`, only its region counts.
  bool inline_data = false;
  bool signalled = true;
  bool fenced = false;
  bool solicited = false;
  bool on_counter = false;  ///< It adds a bit of its own to the word that all QPs share.
  bool ends_batch = true;
  std::uint32_t immediate = 0;
  std::uint64_t swap_or_add = 0;
  std::uint64_t compare = 0;
  Time not_before;

  [[nodiscard]] bool pulls() const { return opcode == WorkOpcode::read || is_atomic(opcode); }
};

struct Receive {
  Pieces local;
  Time not_before;  ///< At zero it is in place before traffic starts, if the queue has room.
};

struct ReceivePlan {
  std::vector<Receive> receives;
  std::uint32_t depth = 1;
  std::uint32_t list_entries = 1;
};

/// What is wrong, on purpose, with one request.
enum class Flaw : std::uint8_t {
  local_key,
  oversize_datagram,
  remote_key,
  invalidate_key,
  misaligned_atomic,
  short_receive,
  receive_key,
  never_arrives,
  no_receive,
  none,
};

/// What one QP sends to its peer.
struct Stream {
  std::vector<Request> requests;
  ReceivePlan receives;  ///< The peer's, unless it uses the shared queue.
  bool to_shared_queue = false;
  Piece window;  ///< Of the peer's arena. Only this stream's WRITEs, READs and atomics touch it.
  Qpn qp;
  Connection connection;  ///< Less the route.
  std::uint32_t depth = 1;
  Time drain_from = Time::never();  ///< In SQD between these two.
  Time drain_until = Time::never();
  Flaw flaw = Flaw::none;
  std::size_t flawed = 0;  ///< The request that has it.
};

/// Two connected QPs. `streams[n]` is sent by node n, and at most one of them has a flaw.
struct Pair {
  QpType type{};
  wire::IpVersion ip_version{};
  std::array<Stream, 2> streams;
};

struct NodePlan {
  sim::Content content;  ///< Of the arena, at the start.
  std::size_t arena_size = 0;
  std::vector<RegionPlan> regions;
  ReceivePlan shared_queue;
};

/// The word that all QPs share is the first of each arena, and starts at zero.
inline constexpr std::size_t word_size = 8;

/// What a plan must allow for, or add, on one kind of hardware.
struct Conditions {
  bool direct_placement = false;  ///< A WRITE may land before the requests ahead of it.
  bool selective = false;  ///< So may a SEND, and a later packet of a WRITE before its first.
  bool rate_limits = false;
  bool sprayed = false;        ///< The fabric reorders frames, whatever the faults.
  std::uint32_t switches = 0;  ///< Between the nodes. With any, only port 0 has a cable.
};

struct Plan {
  Conditions conditions;
  std::array<NodePlan, 2> nodes;
  std::vector<Pair> pairs;
  port::RandomFaults random_faults;
  std::vector<port::Fault> exact_faults;
  // What those faults may do, leaving aside a request that `never_arrives`.
  bool loses = false;
  bool repeats = false;
  bool reorders = false;

  [[nodiscard]] bool has_clean_links() const { return !loses && !repeats && !reorders; }
};

[[nodiscard]] Plan make_plan(std::uint64_t seed, const Conditions& conditions);
[[nodiscard]] ByteString first_contents(const NodePlan& node);

}  // namespace nim::property
