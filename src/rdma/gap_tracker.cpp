#include "nim/rdma/gap_tracker.hpp"

#include <iterator>
#include <memory>

#include "nim/rdma/tail_prober.hpp"

namespace nim::rdma {
namespace {

Gaps& gaps_of(const QueuePair& qp, Stream stream) {
  return qp.gaps->at(static_cast<std::size_t>(stream.half));
}

std::optional<Sequence> sequence_if_early(const wire::TransportHeaders& packet, Stream stream,
                                          const QueuePair& qp) {
  if (qp.type != QpType::rc || wire::info(packet.opcode).transport != wire::Transport::rc) {
    return std::nullopt;
  }
  if (stream.half == Destination::responder) {
    return qp.receives ? qp.receives->responder.early(packet) : std::nullopt;
  }
  return qp.sends ? qp.sends->requester.window().early(packet) : std::nullopt;
}

ReorderPlace place_of(const wire::TransportHeaders& transport, Sequence sequence) {
  enum Rank : std::uint8_t { asks_again, refuses, data, acknowledges, ranks };
  const wire::Syndrome syndrome = transport.aeth.syndrome;
  Rank rank = refuses;
  if (transport.opcode != wire::Opcode::rc_ack) {
    rank = data;
  } else if (wire::is_ack(syndrome)) {
    rank = acknowledges;
  } else if (wire::is_rnr_nak(syndrome) || syndrome == wire::Syndrome::sequence_error) {
    rank = asks_again;
  }
  return (ranks * sequence) + rank;
}

Sequence frontier_of(const QueuePair& qp, Stream stream) {
  return stream.half == Destination::responder ? qp.receives->responder.expected()
                                               : qp.sends->requester.window().acknowledged();
}

/// The latest WRITE known to begin at or before this packet, by its first PSN.
std::optional<WriteAhead> write_of(const Packet& packet, const QueuePair& qp, Sequence sequence) {
  const wire::TransportHeaders& request = packet.parsed.transport;
  if (wire::info(request.opcode).first || request.is_selective()) {
    return WriteAhead{sequence, buffer_of(request.reth)};
  }
  if (qp.gaps) {
    const auto& writes = qp.gaps->front().writes;
    if (const auto beyond = writes.upper_bound(sequence); beyond != writes.begin()) {
      return WriteAhead{std::prev(beyond)->first, std::prev(beyond)->second};
    }
  }
  return qp.receives->responder.open_write();
}

}  // namespace

// Of a packet whose data is already in memory, only the headers are kept. Selective repeat needs
// those only at the ends of a message.
Bytes GapTracker::room_for(const Packet& packet, bool placed) const {
  const Bytes cell = core_.setup.reorder.cell;
  if (!placed) {
    return cell * ceil_div(packet.frame.length, cell);
  }
  const wire::OpcodeInfo& opcode = wire::info(packet.parsed.transport.opcode);
  return packet.parsed.transport.is_selective() && !opcode.first && !opcode.last ? 0_B : cell;
}

// Under selective repeat, or behind a NAK that did not wait, the timer only frees the room.
Time GapTracker::patience_of(const QueuePair& qp, const Gaps& gaps) const {
  if (core_.setup.config.is_selective()) {
    return longest_silence(qp) * 2;
  }
  const Time most = core_.setup.reorder.gap_timeout;
  return gaps.patience.wait(most) == Time{} ? most : gaps.patience.wait(most);
}

std::optional<Sequence> GapTracker::early(const Packet& packet, const QueuePair& qp) const {
  // One that has been held once goes to its QP, in order or not.
  if (core_.setup.reorder.mode == ReorderMode::off || packet.reorder.epoch) {
    return std::nullopt;
  }
  const Stream stream = packet.stream();
  const std::optional<Sequence> sequence = sequence_if_early(packet.parsed.transport, stream, qp);
  if (sequence && qp.gaps) {
    // What follows the NAK is still worth holding, as its resend may be lost.
    const GapPatience& patience = gaps_of(qp, stream).patience;
    if (patience.wait(core_.setup.reorder.gap_timeout) == Time{} &&
        !patience.has_asked_for(frontier_of(qp, stream))) {
      return std::nullopt;
    }
  }
  return sequence;
}

BufferList GapTracker::direct_targets(const Packet& packet, const QueuePair& qp,
                                      Sequence sequence) const {
  const wire::TransportHeaders& transport = packet.parsed.transport;
  const Bytes payload{packet.parsed.payload_length};
  if (core_.setup.reorder.mode != ReorderMode::direct_placement || payload == 0_B ||
      !fits(room_for(packet, true))) {
    return {};
  }
  if (packet.destination == Destination::requester) {
    return qp.sends->requester.window().early_targets(transport, payload, sequence);
  }
  if (wire::info(transport.opcode).operation != wire::Operation::write) {
    return transport.is_selective() ? qp.receives->responder.early_send_targets(transport, payload)
                                    : BufferList{};
  }
  const std::optional<WriteAhead> write = write_of(packet, qp, sequence);
  return write ? qp.receives->responder.early_targets(transport, payload, sequence, *write)
               : BufferList{};
}

bool GapTracker::would_be_held_whole(const Packet& packet, const QueuePair& qp) const {
  const auto sequence = early(packet, qp);
  return sequence && fits(room_for(packet, false)) && direct_targets(packet, qp, *sequence).empty();
}

bool GapTracker::is_duplicate(const Packet& packet, const QueuePair& qp, Sequence sequence) {
  return qp.gaps &&
         gaps_of(qp, packet.stream()).held.contains(place_of(packet.parsed.transport, sequence));
}

// The nearest are worth most: after a NAK they are the first to come again.
bool GapTracker::make_room(Stream stream, Gaps& gaps, ReorderPlace place, Bytes room) {
  const auto furthest = gaps.held.rbegin();
  if (gaps.held.empty() || furthest->first < place || !fits(excess(room, furthest->second.room))) {
    return false;
  }
  used_ -= furthest->second.room;
  gaps.held.erase(std::prev(gaps.held.end()));
  ++gaps.on_their_way;
  order(Kind::evict, stream);
  return true;
}

GapTracker::Fate GapTracker::hold(const sim::Ref<Packet>& packet, QueuePair& qp, Sequence sequence,
                                  Cycles now) {
  if (!qp.gaps) {
    qp.gaps = std::make_unique<std::array<Gaps, 2>>();
  }
  const Stream stream = packet->stream();
  Gaps& gaps = gaps_of(qp, stream);
  const wire::TransportHeaders& transport = packet->parsed.transport;
  const ReorderPlace place = place_of(transport, sequence);
  if (learns() && transport.opcode != wire::Opcode::rc_ack) {
    gaps.patience.on_next(gaps.held.contains(place), core_.setup.reorder.gap_timeout);
    gaps.patience.on_early(frontier_of(qp, stream), sequence,
                           sim::time_to_send(packet->frame.wire_cost(), core_.setup.line_rate));
  }
  if (gaps.held.contains(place)) {
    order(Kind::duplicate, stream);
    return Fate::held;
  }
  const Bytes room = room_for(*packet, packet->reorder.placed);
  if (gaps.held.empty()) {
    gaps.frontier = frontier_of(qp, stream);
    gaps.progressed = now;
  }
  // What has had its receipt will not be sent again, so selective repeat evicts nothing.
  const bool selective = core_.setup.config.is_selective();
  if (!fits(room) && (selective || !make_room(stream, gaps, place, room))) {
    order(Kind::overflow, stream);
    const bool is_nak =
        transport.opcode == wire::Opcode::rc_ack && !wire::is_ack(transport.aeth.syndrome);
    return selective && !is_nak ? Fate::dropped : Fate::goes_on;
  }
  if (stream.half == Destination::responder && qp.receives->responder.has_refused()) {
    gaps.patience.on_resend_due(gaps.frontier, sequence);
  }
  gaps.patience.on_held(gaps.frontier, sequence);
  if (packet->reorder.placed && transport.opcode == wire::Opcode::rc_write_first) {
    gaps.writes[sequence] = buffer_of(transport.reth);
  }
  used_ += room;
  gaps.held.emplace(place, Gaps::Held{transport, room});
  packet->reorder = {qp.epoch, now, room, packet->reorder.placed};
  order(Kind::hold, stream, packet, place, patience_of(qp, gaps));
  return Fate::held;
}

void GapTracker::learn_from(const Packet& packet, const QueuePair& qp, Gaps& gaps,
                            Cycles now) const {
  const Stream stream = packet.stream();
  const wire::TransportHeaders& transport = packet.parsed.transport;
  const Sequence frontier = frontier_of(qp, stream);
  const Time time = core_.clock().edge(now);
  const bool has_moved = std::exchange(gaps.reached, frontier) != frontier;
  if (const auto sequence = sequence_if_early(transport, stream, qp)) {
    const Connection& own = qp.connection;
    const Psn first = stream.half == Destination::responder ? own.receive_psn : own.send_psn;
    const bool was_waiting = packet.reorder.epoch || !gaps.held.empty();
    gaps.patience.on_given_up(frontier, first + frontier, *sequence,
                              was_waiting ? core_.clock().edge(gaps.progressed) : time,
                              core_.setup.reorder.gap_timeout);
    return;
  }
  if (transport.opcode == wire::Opcode::rc_ack || packet.reorder.epoch) {
    return;
  }
  gaps.patience.on_next(!has_moved, core_.setup.reorder.gap_timeout);
  gaps.patience.on_arrival(transport.psn, frontier, time);
  if (!gaps.held.empty() && frontier != gaps.frontier) {
    gaps.patience.on_filled(gaps.frontier, time - core_.clock().edge(gaps.progressed));
  }
}

void GapTracker::on_carried_out(const Packet& packet, QueuePair& qp, Cycles now) {
  const Stream stream{qp.number, packet.destination};
  Gaps& gaps = gaps_of(qp, stream);
  if (learns()) {
    learn_from(packet, qp, gaps, now);
  }
  if (gaps.held.empty()) {
    return;
  }
  if (const Sequence frontier = frontier_of(qp, stream); frontier != gaps.frontier) {
    gaps.writes.erase(gaps.writes.begin(), gaps.writes.lower_bound(frontier));
    gaps.frontier = frontier;
    gaps.progressed = now;
    order(Kind::progress, stream, {}, 0, patience_of(qp, gaps));
  }
  if (!sequence_if_early(gaps.held.begin()->second.transport, stream, qp)) {
    release(Kind::release_first, stream, gaps);
  }
}

void GapTracker::release(Kind kind, Stream stream, Gaps& gaps) {
  if (gaps.held.empty()) {
    return;
  }
  const std::size_t before = gaps.held.size();
  gaps.held.erase(gaps.held.begin(),
                  kind == Kind::release_first ? std::next(gaps.held.begin()) : gaps.held.end());
  gaps.on_their_way += static_cast<std::uint32_t>(before - gaps.held.size());
  if (gaps.held.empty()) {
    gaps.writes.clear();
  }
  order(kind, stream);
}

void GapTracker::release_all(QueuePair& qp) {
  for (const Destination half : {Destination::responder, Destination::requester}) {
    release(Kind::release_all, {qp.number, half}, gaps_of(qp, {qp.number, half}));
  }
}

void GapTracker::give_up(const GapOverdue& gap, Cycles now) {
  const QueuePair& qp = table_.at(gap.stream.qp);
  Gaps& gaps = gaps_of(qp, gap.stream);
  if (gaps.held.empty() || gaps.on_their_way > 0 || gaps.progressed >= gap.since) {
    return;
  }
  release(Kind::give_up, gap.stream, gaps);
  core_.log.debug(core_.clock().edge(now), "QP {} gives up on a gap", qp.number.value);
  const Time back = core_.clock().edge(now + 2_cycles);
  core_.waits.add_timer(*qp.account, QpWait::gap_timeout, excess(back, patience_of(qp, gaps)),
                        back);
}

sim::Ref<Packet> GapTracker::take_released(sim::Ref<Packet> packet, Cycles now) {
  const Stream stream = packet->stream();
  --gaps_of(table_.at(stream.qp), stream).on_their_way;
  used_ -= packet->reorder.room;
  const Time time = core_.clock().edge(now);
  if (const sim::Ref<Timeline>& timeline = packet->frame.timeline) {
    timeline->in_reorder_buffer = time - core_.clock().edge(packet->reorder.since);
  }
  packet->frame.leave(Stage::buffer, time);
  order(Kind::taken, stream, packet);
  return packet;
}

}  // namespace nim::rdma
