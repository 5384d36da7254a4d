// What the module's stages say to one another. `at` is the cycle in which the receiver may act.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>

#include "nim/sim/frame.hpp"
#include "nim/sim/functions.hpp"
#include "nim/sim/path_signals.hpp"
#include "nim/sim/pcie.hpp"
#include "nim/sim/priority_set.hpp"
#include "nim/sim/spacing.hpp"
#include "nim/sim/work_queue.hpp"
#include "nim/wire/parse.hpp"

namespace nim {

using PortId = Id<struct PortTag, std::uint8_t>;

/// One class of one port.
struct Lane {
  PortId port;
  Priority priority;

  static constexpr std::size_t count = port_count * priority_count;

  [[nodiscard]] static constexpr Lane numbered(std::size_t index) {
    return {{static_cast<std::uint8_t>(index / priority_count)},
            {static_cast<std::uint8_t>(index % priority_count)}};
  }
  [[nodiscard]] constexpr std::size_t index() const {
    return (port.value * priority_count) + priority.value;
  }
};

// Receiving.

enum class Destination : std::uint8_t { responder, requester, raw_queue, other_port };

/// The requests to one QP, or its responses.
struct Stream {
  Qpn qp;
  Destination half{};

  friend auto operator<=>(const Stream&, const Stream&) = default;
};

/// What is noted of a packet that came early.
struct ReorderState {
  std::optional<Epoch> epoch;  ///< Of its QP; none unless it has been held.
  Cycles since;
  Bytes room;           ///< That it takes in the reorder buffer.
  bool placed = false;  ///< Its data is in memory already.
};

/// What is noted of a packet with delivery headers, which may pass the engine more than once.
struct DeliveryState {
  bool marked = false;
  bool is_noted = false;  ///< Its receipt has been taken, or it has been given its place in one.
};

struct Packet {
  Frame frame;
  wire::ParsedFrame parsed;
  Lane lane;
  Destination destination{};
  Cycles admitted;  ///< To the packet buffer.
  ReorderState reorder;
  DeliveryState delivery;

  [[nodiscard]] Stream stream() const { return {parsed.transport.destination_qp, destination}; }
  [[nodiscard]] sim::Payload payload() const {
    return frame.described.empty()
               ? frame.stored.slice(Bytes{parsed.payload_offset}, Bytes{parsed.payload_length})
               : frame.described;
  }
};

/// Parser to buffer, with no back-pressure. Buffer to engine, with credits in packets. Buffer to
/// egress, with credits in bytes for each priority.
struct PacketTransfer {
  Cycles at;  ///< Its first beat.
  Cycles last_beat;
  sim::Ref<Packet> packet;
};

/// Parser to buffer: the receive FIFO has passed XOFF, or is back at XON.
struct FifoPressure {
  Cycles at;
  bool high = false;
};

/// Buffer to egress: the priorities on which the peer should now be paused.
struct PauseWanted {
  Cycles at;
  PrioritySet priorities;
};

/// Parser to egress.
struct PauseReceived {
  Cycles at;
  wire::Pause pause;
};

// Reordering.

/// Orders the packets of one stream. A PSN has four places: a NAK that asks for it again and one
/// that refuses it, which both speak of what lies before it; data; and an ACK.
using ReorderPlace = std::uint64_t;

/// Engine to reorder buffer. The engine counts the room, so these need no credits.
struct ReorderOrder {
  enum class Kind : std::uint8_t {
    hold,      ///< The packet, in its place.
    progress,  ///< The QP has got further, so the gap's timer starts again.
    release_first,
    release_all,
    give_up,    ///< As `release_all`, for a gap that was overdue.
    evict,      ///< The furthest packet, to make room. It goes to its QP out of order.
    overflow,   ///< A packet that did not fit has gone to its QP.
    duplicate,  ///< A packet whose place is taken has been dropped.
    taken,      ///< The packet, which was released.
  };

  Cycles at;
  Kind kind{};
  Stream stream;
  sim::Ref<Packet> packet;
  ReorderPlace place = 0;
  Time patience;  ///< For a timer that this starts.
};

/// Reorder buffer to engine, which takes it ahead of new packets.
struct Released {
  Cycles at;
  sim::Ref<Packet> packet;
};

/// Reorder buffer to engine: the stream's timer ran out in `since`, and the packet buffer has none
/// of its packets from before then. It comes again until the engine gives up or gets further.
struct GapOverdue {
  Cycles at;
  Stream stream;
  Cycles since;
};

// Sending.

/// The half of a QP that has something to send.
struct Sender {
  enum class Role : std::uint8_t { requester, responder };
  Qpn qp;
  Role role{};
  Lane lane;
  Epoch epoch;
  FunctionId function;

  /// What the credit that ends its grant carries as a lane.
  [[nodiscard]] std::size_t credit_lane() const {
    return lane.index() + (Lane::count * function.value);
  }
};

/// Engine to egress. A sender has one demand or grant outstanding at most.
struct Demand {
  Cycles at;
  Sender sender;
  bool is_paced = false;  ///< It queues behind the others of its cycle.
};

/// Engine to pacer, in place of the `Demand` of a QP that has a rate limit or has been notified.
struct PacedDemand {
  enum class Wait : std::uint8_t {
    for_rate,
    none,   ///< It is for an ACK, or for a fetch of WQEs.
    ended,  ///< No new demand: the one that may be held is now for one of those too.
  };

  Cycles at;
  Sender sender;
  Wait wait{};
  std::optional<Rate> limit;  ///< The QP's own.
  // If its congestion control measures its path: its MTU, and a full packet's wire bytes.
  Bytes mtu;
  Bytes packet;
};

/// Pacer to engine, as a demand goes on: by this the engine spaces the packets of its grant.
struct Allowance {
  Cycles at;
  Sender sender;
  sim::Spacing spacing;
  bool is_own_limit = false;  ///< Or its congestion control sets the rate.
};

/// Pacer to engine, whenever a QP's congestion window changes.
struct WindowUpdate {
  Cycles at;
  Qpn qp;
  Epoch epoch;
  std::optional<Bytes> window;
};

struct PathNews {
  sim::RoundTripSample round_trip;
  std::optional<sim::LossReport> loss;  ///< Instead.
};

/// Engine to pacer.
struct Feedback {
  enum class Kind : std::uint8_t { cnp, cnm, sent, reset, path };

  Cycles at;
  Qpn qp;
  Kind kind{};
  std::uint8_t cnm_feedback = 0;
  // Of a packet that started in the cycle before.
  bool more_follow = false;
  Bytes wire_bytes;
  sim::Ref<PathNews> path;
};

/// Egress to engine. Credits bring back the grant's slot, and the bytes that it did not use.
struct Grant {
  Cycles at;
  Sender sender;
  Bytes budget;
};

/// Packets are numbered from 0 in each lane, in the order in which the engine describes them.
using PacketNumber = Id<struct PacketNumberTag, std::uint64_t>;

/// A packet has gone onto the wire again, or an ACK timer has run out over it.
struct Mishap {
  enum class Kind : std::uint8_t { repeated_request, repeated_response, timeout };

  Kind kind{};
  Qpn qp;
  std::uint64_t sequence = 0;  ///< Its PSN, counted from the connection's first without wrap.
};
using MishapSink = std::function<void(const Mishap&)>;

/// How far a sender's packets have got onto the wire, which tells a first transmission from a
/// repeat. No decision reads it.
struct SentSoFar {
  std::uint64_t sequence = 0;
  const MishapSink* on_repeat = nullptr;
};

struct Outgoing {
  Sender sender;
  wire::Route route;
  wire::TransportHeaders transport;
  Bytes frame_length;
  sim::Payload payload;
  sim::Payload tcp_headers;  ///< Of a raw frame that is a segment of a TSO request.
  bool awaits_payload = false;
  bool is_raw = false;         ///< Its payload is the whole frame, unless it has `tcp_headers`.
  bool is_tcp_repeat = false;  ///< For measurement.
  bool reports_sent = false;   ///< The engine wants a `RequestSent`.
  TrafficId traffic;
  std::uint64_t sequence_end = 0;  ///< Just past the PSNs that it takes, counted without wrap.

  sim::Ref<Timeline> timeline;
  sim::Ref<SentSoFar> sent_so_far;  ///< None for an ACK.
};

/// Engine to egress: a packet within a grant.
struct Descriptor {
  Cycles at;
  sim::Ref<Outgoing> packet;
};

/// Engine to egress: an ACK or CNP, which needs no grant. Credits are in ACKs for each lane.
struct QuickAck {
  Cycles at;
  sim::Ref<Outgoing> packet;
  PacketNumber after;  ///< Packets below this number must leave first.
};

/// Engine to egress: a sender has gone back or stopped, so its packets below `before` are not sent.
struct Discard {
  Cycles at;
  Sender sender;
  PacketNumber before;
};

/// Egress to engine: a request has been picked, so its ACK timer may start, or on UC and UD its
/// message is complete. It also comes for every packet that has a delivery header.
struct RequestSent {
  Cycles at;
  Qpn qp;
  std::uint64_t sequence_end = 0;
  Epoch epoch;
  bool obliges_response = true;
  Sender::Role role{};
  std::optional<wire::DeliveryHeader> delivery;
};

// DMA.

/// Read queues: one for each lane's payload, then those whose data goes to the engine.
inline constexpr std::size_t wqe_read_queue = Lane::count;
inline constexpr std::size_t context_read_queue = Lane::count + 1;
inline constexpr std::size_t record_read_queue = Lane::count + 2;
/// Only their results come this way. Atomics are sent among the writes.
inline constexpr std::size_t atomic_result_queue = Lane::count + 3;
inline constexpr std::size_t read_queue_count = Lane::count + 4;

/// Engine to DMA. Grants, `wqe_reads` and `misses` bound these, so they need no credits of their
/// own.
struct DmaRead {
  Cycles at;
  Address address;
  Bytes size;
  std::size_t queue = 0;
  PacketNumber packet;             ///< Whose payload it is.
  std::uint64_t after_writes = 0;  ///< This many writes, counted from reset, must go first.
  bool has_more = false;  ///< The next read is of the same packet, and is delivered with it.
  FunctionId function;    ///< Of payload.
};

/// DMA to egress (payload) or to the engine (all else), in order within each queue.
struct DmaData {
  Cycles at;  ///< Its last beat.
  std::size_t queue = 0;
  PacketNumber packet;
  sim::Payload data;
};

/// Engine to DMA, with credits in bytes.
struct DmaWrite {
  Cycles at;  ///< Its last beat.
  Address address;
  sim::Payload data;                          ///< Or an atomic's operands.
  pcie::TlpKind kind = pcie::TlpKind::write;  ///< Or an atomic, which keeps its place among them.
  Bytes room;                                 ///< The credit that it returns once it has left.

  /// The buffer is allocated in units of 64 B.
  [[nodiscard]] static constexpr Bytes footprint(Bytes size) { return 64_B * ceil_div(size, 64_B); }
};

/// DMA to engine: the host has written to a register. Credits are in writes.
struct RegisterWrite {
  Cycles at;
  Address address;
  sim::Payload data;
};

}  // namespace nim
