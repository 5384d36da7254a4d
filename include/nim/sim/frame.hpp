// An Ethernet frame in flight, and the measurement tags that ride with it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "nim/sim/payload.hpp"
#include "nim/sim/pool.hpp"
#include "nim/wire/parse.hpp"

namespace nim {

inline constexpr std::size_t port_count = 2;

/// The steps between a frame's first bit coming in and the first bit of its answer going out.
enum class Stage : std::uint8_t {
  arrival,
  mac_rx,
  parser,
  buffer,
  engine_rx,
  scheduler,
  engine_tx,
  pcie_read,
  egress,
  mac_tx,
};

inline constexpr std::array<std::string_view, 10> stage_names{
    "arrival",   "mac_rx",    "parser",    "buffer", "engine_rx",
    "scheduler", "engine_tx", "pcie_read", "egress", "mac_tx"};

struct Timeline;
// NOLINTBEGIN(readability-identifier-naming): Boost's names
inline void intrusive_ptr_add_ref(Timeline* pooled);
inline void intrusive_ptr_release(Timeline* pooled);
// NOLINTEND(readability-identifier-naming)

/// Where the time went, for one frame and the answer to it. No decision reads it.
struct Timeline {
  Time first_bit_in;  ///< Or when the engine began a packet that has a timeline of its own.
  Time reached;
  std::array<Time, stage_names.size()> spent{};
  Time in_reorder_buffer;  ///< A part of `Stage::buffer`.
  Time in_switch_queues;   ///< Once it has left.
  /// What led to this frame: a chain that ends at the request's way out of its own module.
  boost::intrusive_ptr<Timeline> before;
  bool is_followed = false;      ///< It stays with its frame beyond the cage.
  bool is_port_to_port = false;  ///< It is a sample of how long a module takes to answer.

  void leave(Stage stage, Time time) {
    spent[static_cast<std::size_t>(stage)] += time - reached;
    reached = time;
  }
};

// `sim::Ref` cannot name a type that is still being defined.
// NOLINTBEGIN(readability-identifier-naming): Boost's names
inline void intrusive_ptr_add_ref(Timeline* pooled) {
  ++static_cast<sim::Pool<Timeline>::Slot*>(pooled)->holders;
}
inline void intrusive_ptr_release(Timeline* pooled) {
  static_cast<sim::Pool<Timeline>::Slot*>(pooled)->release();
}
// NOLINTEND(readability-identifier-naming)

/// For a packet that the engine begins at `start`.
[[nodiscard]] inline sim::Ref<Timeline> follow_from(Time start) {
  sim::Ref<Timeline> timeline = sim::make_pooled<Timeline>();
  timeline->first_bit_in = timeline->reached = start;
  timeline->is_followed = true;
  return timeline;
}

/// A flow or a workload, counted from 1.
using TrafficId = Id<struct TrafficTag, std::uint32_t>;

/// Whom to credit with a frame. No decision reads it.
struct FrameTag {
  enum class Kind : std::uint8_t { none, request, response, test_frame };
  Kind kind = Kind::none;
  bool has_payload = false;  ///< Or an atomic's operands.
  bool is_repeat = false;
  std::uint32_t source = 0;  ///< The sending QP's number, or the tester's stream.
  TrafficId traffic;
};

/// What a frame of this length, without its FCS, takes of a wire: with preamble, FCS and gap.
[[nodiscard]] constexpr Bytes wire_cost_of(Bytes length) {
  return length + Bytes{wire::preamble_bytes + wire::fcs_bytes + wire::gap_bytes};
}

struct Frame {
  Bytes length;            ///< Without the FCS.
  sim::Payload stored;     ///< The whole frame, or only its first bytes.
  sim::Payload described;  ///< A virtual payload, which follows the stored headers.
  FrameTag tag;
  sim::Ref<Timeline> timeline;

  /// From the first bit of the preamble to the last of the FCS.
  [[nodiscard]] Bytes length_on_wire() const {
    return length + Bytes{wire::preamble_bytes + wire::fcs_bytes};
  }
  [[nodiscard]] Bytes wire_cost() const { return wire_cost_of(length); }
  [[nodiscard]] Bytes length_with_fcs() const { return length + Bytes{wire::fcs_bytes}; }

  /// Reads the headers alone, which spares a long frame its ICRC.
  [[nodiscard]] wire::ParsedFrame headers() const;
  [[nodiscard]] wire::ParsedFrame parsed() const;

  /// The frame as a capture would show it: a virtual payload is generated and sealed.
  [[nodiscard]] sim::Payload as_captured() const;

  /// False if it is not ECN-capable. A copy of the frame keeps its bytes.
  bool mark_congestion();
  void add_hop_record(const wire::HopRecord& hop);
  /// Cuts off its payload. False, with nothing changed, if its headers are not whole.
  bool trim();

  void leave(Stage stage, Time time) const {
    if (timeline) {
      timeline->leave(stage, time);
    }
  }
};

[[nodiscard]] Frame make_roce_frame(const wire::Route& route,
                                    const wire::TransportHeaders& transport, sim::Payload payload);
/// `headers` are complete but for the TCP checksum.
[[nodiscard]] Frame make_tcp_frame(const sim::Payload& headers, sim::Payload payload);

/// The protocol between the module and a port, and on a cable. A port answers each frame that it
/// is given to send with a credit, whose moment is when the wire will be free.
struct FrameTransfer {
  Time at;   ///< Its first bit or beat.
  Time end;  ///< Just after its last.
  Frame frame;

  friend void postpone(FrameTransfer& transfer, Time delay) {
    transfer.at += delay;
    transfer.end += delay;
  }
};

}  // namespace nim
