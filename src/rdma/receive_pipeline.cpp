#include "nim/rdma/receive_pipeline.hpp"

#include <algorithm>
#include <utility>

#include "nim/rdma/packet_checks.hpp"
#include "nim/sim/log_text.hpp"

namespace nim::rdma {

sim::Room ReceivePipeline::write_room_for(const Packet& packet) const {
  if (!units_.gaps.is_empty() && packet.parsed.kind == wire::FrameKind::roce) {
    const QueuePair* const qp = addressed_qp(packet);
    if (qp != nullptr && units_.gaps.would_be_held_whole(packet, *qp)) {
      return {};
    }
  }
  return packet.reorder.placed ? sim::Room{} : HostWriter::need_of(packet);
}

QueuePair* ReceivePipeline::addressed_qp(const Packet& packet) const {
  return packet.parsed.kind == wire::FrameKind::cnm ? units_.notifications.sender_of_sample(packet)
                                                    : units_.table.find(addressee(packet));
}

bool ReceivePipeline::changes_qp(const Packet& packet, Cycles now) {
  const Cycles cost = core_.setup.config.qp_switch;
  return cost > 0_cycles && packet.parsed.names_qp() && switches_to(addressee(packet), cost, now);
}

// It takes one that was set aside, else one that was released, else a new one.
void ReceivePipeline::step(Cycles now) {
  const auto ready = waiting.ready(units_.context.caches.filled());
  const bool is_released = released.due(now);
  if (now < unit.free_at() || (!ready && !is_released && !inbox.due(now))) {
    return;
  }
  if (!ready && waiting.full()) {
    unit.stall(PipelineStall::miss_queue, now);
    return;
  }
  const auto next_in_line = [&]() -> const Packet& {
    return is_released ? *released.front().packet : *inbox.front().packet;
  };
  const Packet& next = ready ? *waiting[*ready].input : next_in_line();
  if (!units_.writer.room.cover(write_room_for(next), now)) {
    // A new packet that needs no write buffer may pass a released one that lacks it.
    if (ready || !inbox.due(now) || write_room_for(*inbox.front().packet) != sim::Room{}) {
      unit.stall(PipelineStall::write_buffer, now);
      stalled_in_ = now;
    } else if (!changes_qp(*inbox.front().packet, now)) {
      take_new_packet(now);
    }
    return;
  }
  if (changes_qp(next, now)) [[unlikely]] {
    return;
  }
  if (ready) {
    auto& entry = waiting[*ready];
    if (receive_roce(entry.input, units_.table.at(entry.qp), entry.lookups, now)) {
      waiting.remove(*ready);
    } else {
      unit.work(now, core_.setup.config.interval);
    }
  } else if (is_released) {
    take_packet(units_.gaps.take_released(released.pop().packet, now), now);
  } else {
    take_new_packet(now);
  }
}

Cycles ReceivePipeline::next_packet() const {
  const FillCount filled = units_.context.caches.filled();
  Cycles next = next_work(filled);
  if (!released.empty() && !is_blocked()) {
    next = std::min(next, std::max(released.next(), unit.free_at()));
  }
  if (!unit.stalled() || next == Cycles::never()) {
    return next;
  }
  const auto room_from = [this](const Packet& packet) {
    return units_.writer.room.when(write_room_for(packet));
  };
  if (const auto ready = waiting.ready(filled)) {
    return room_from(*waiting[*ready].input);
  }
  next = released.empty() ? Cycles::never()
                          : std::max(released.next(), room_from(*released.front().packet));
  if (inbox.empty()) {
    return next;
  }
  const Packet& fresh = *inbox.front().packet;
  const Cycles from = std::max({inbox.next(), room_from(fresh), stalled_in_ + 1_cycles});
  return from < released.next() || write_room_for(fresh) == sim::Room{} ? std::min(next, from)
                                                                        : next;
}

bool ReceivePipeline::may_hold_filling(const GapOverdue& gap) const {
  for (std::size_t place = 0; place < inbox.size(); ++place) {
    const Packet& packet = *inbox[place].packet;
    if (packet.admitted < gap.since && packet.stream() == gap.stream) {
      return true;
    }
  }
  return waiting.holds(gap.stream.qp);
}

void ReceivePipeline::take_new_packet(Cycles now) {
  sockets_.packets.give_back({now + 1_cycles, sim::one_item});
  take_packet(inbox.pop().packet, now);
}

void ReceivePipeline::take_packet(sim::Ref<Packet> packet, Cycles now) {
  core_.log.trace(core_.clock().edge(now), "takes {}", *packet);
  if (packet->destination == Destination::raw_queue) {
    const RawQueues::Route route = units_.raw.route(packet->frame);
    if (const std::optional<Drop> reason = units_.raw.reason_to_drop(route)) {
      drop(*packet, *reason, now);
    } else {
      units_.raw.store(*packet, route, units_.writer, units_.completions, occupy(*packet, now));
    }
    return;
  }
  QueuePair* const qp = addressed_qp(*packet);
  if (qp == nullptr && packet->parsed.kind == wire::FrameKind::cnm) {
    ++core_.shared.counters.rp_cnm_ignored;
    occupy(*packet, now);
    return;
  }
  if (qp == nullptr) {
    drop(*packet, Drop::unknown_qp, now);
    return;
  }
  Lookups lookups;
  if (waiting.holds(qp->number) || !receive_roce(packet, *qp, lookups, now)) {
    core_.log.trace(core_.clock().edge(now), "sets aside {}", *packet);
    waiting.add(std::move(packet), qp->number, lookups);
    unit.work(now, core_.setup.config.interval);
  }
}

bool ReceivePipeline::receive_roce(const sim::Ref<Packet>& taken, QueuePair& qp, Lookups& lookups,
                                   Cycles now) {
  Packet& packet = *taken;
  const wire::TransportHeaders& transport = packet.parsed.transport;
  if (!units_.context.qp(qp, lookups, now)) {
    return false;
  }
  if (const auto reason = reason_to_drop(packet, qp)) {
    drop(packet, *reason, now);
    return true;
  }
  if (packet.parsed.kind == wire::FrameKind::cnm || transport.opcode == wire::Opcode::cnp) {
    occupy(packet, now);
    units_.notifications.pass_on(packet.parsed, qp);
    return true;
  }
  if (packet.parsed.route.ecn == wire::Ecn::congestion &&
      transport.opcode != wire::Opcode::rc_ack && !transport.receipt) {
    packet.parsed.route.ecn = wire::Ecn::ect0;  // It may come this way again.
    packet.delivery.marked = true;
    units_.notifications.answer_mark(qp, now);
  }
  const bool is_request = packet.destination == Destination::responder;
  if (is_request) {
    units_.table.receive_side(qp);
  }
  if (transport.has_delivery_headers() && !packet.delivery.is_noted &&
      ends_beneath_rc(packet, qp, now)) [[unlikely]] {
    return true;
  }
  if (const auto sequence = units_.gaps.early(packet, qp)) {
    return hold(taken, qp, *sequence, lookups, now);
  }
  if (is_request ? !is_ready_for(packet, qp, lookups, now)
                 : !units_.context.memory(units_.table.send_side(qp).requester.window().targets(
                                              transport, Bytes{packet.parsed.payload_length}),
                                          lookups, now)) {
    return false;
  }
  carry_out(packet, qp, now);
  return true;
}

bool ReceivePipeline::ends_beneath_rc(Packet& packet, QueuePair& qp, Cycles now) {
  if (!qp.delivery) {
    units_.table.receive_side(qp);
  }
  const wire::TransportHeaders& transport = packet.parsed.transport;
  if (transport.receipt) {
    packet.delivery.is_noted = true;
    units_.delivery.on_receipt(qp, transport, now);
    // An ACK that came with it may yet be held or set aside.
    units_.effects.follow_up(qp, now + core_.setup.config.rx_latency);
    if (packet.parsed.kind == wire::FrameKind::roce && qp.state != QpState::error) {
      return false;
    }
  } else if (packet.parsed.kind == wire::FrameKind::trimmed) {
    units_.receipts.on_trimmed(packet, qp, now);
    units_.notifications.notify_sender(qp, now);
  } else {
    const std::optional<Drop> reason = units_.receipts.screen(packet, qp, now);
    if (reason) {
      drop(packet, *reason, now);
    }
    return reason.has_value();
  }
  occupy(packet, now);
  return true;
}

void ReceivePipeline::note_taken(Packet& packet, QueuePair& qp, bool has_ack, Cycles now) const {
  if (packet.parsed.transport.delivery && !std::exchange(packet.delivery.is_noted, true))
      [[unlikely]] {
    units_.receipts.on_taken(packet, qp, has_ack, now);
  }
}

bool ReceivePipeline::is_ready_for(const Packet& request, QueuePair& qp, Lookups& lookups,
                                   Cycles now) const {
  const wire::TransportHeaders& transport = request.parsed.transport;
  const wire::OpcodeInfo& opcode = wire::info(transport.opcode);
  const ReceiveSide& side = *qp.receives;
  // A receive that is posted but still on its way is worth the wait; an RNR NAK costs far more.
  if (side.queue->ring.blocks_expected() > 0 && side.responder.lacks_receive_for(transport)) {
    lookups = {Lookups::Next::regions, Lookups::indefinitely};
    return false;
  }
  const BufferList targets =
      side.responder.targets(transport, Bytes{request.parsed.payload_length});
  if (!units_.context.memory(
          targets, lookups, now,
          opcode.ieth ? std::optional(transport.invalidate_key) : std::nullopt)) {
    return false;
  }
  if (!opcode.atomic_eth || targets.empty()) {
    return true;
  }
  // One atomic has the word and the next is on its way, which keeps memory busy. More would only
  // hold up the other traffic on PCIe, which keeps its order.
  constexpr std::size_t most_under_way = 2;
  const std::optional<Address> word =
      core_.shared.mmu.translate(targets.front(), Use::remote_atomic, qp.domain);
  if (word && units_.writer.atomics_on(*word) >= most_under_way) {
    lookups = {Lookups::Next::none, Lookups::indefinitely, word};
    return false;
  }
  return true;
}

bool ReceivePipeline::hold(const sim::Ref<Packet>& packet, QueuePair& qp, Sequence sequence,
                           Lookups& lookups, Cycles now) {
  const BufferList targets = GapTracker::is_duplicate(*packet, qp, sequence)
                                 ? BufferList{}
                                 : units_.gaps.direct_targets(*packet, qp, sequence);
  if (!targets.empty() && !units_.context.memory(targets, lookups, now)) {
    return false;
  }
  ExtentList& scatter = core_.shared.effects.scatter;
  const wire::Operation operation = wire::info(packet->parsed.transport.opcode).operation;
  const Use use = operation == wire::Operation::write ? Use::remote_write : Use::local_write;
  const bool places =
      !targets.empty() && translate_all(core_.shared.mmu, targets, use, qp.domain, scatter);
  if (places) {
    units_.writer.store(*packet, qp, occupy(*packet, now));
    scatter.clear();
    packet->frame.stored = packet->frame.described = {};
    packet->reorder.placed = true;
  }
  const GapTracker::Fate fate = units_.gaps.hold(packet, qp, sequence, now);
  if (fate == GapTracker::Fate::goes_on) {
    carry_out(*packet, qp, now);
    return true;
  }
  if (fate == GapTracker::Fate::held) {
    note_taken(*packet, qp, false, now);
    if (const auto& header = packet->parsed.transport.delivery;
        header && header->selective && operation == wire::Operation::send) {
      qp.receives->responder.claim_receive(*header);
      units_.effects.follow_up(qp, now + core_.setup.config.rx_latency);
    }
  }
  if (!places) {
    unit.work(now, interval_of(*packet));
  }
  return true;
}

Cycles ReceivePipeline::interval_of(const Packet& packet) const {
  const Config& config = core_.setup.config;
  return config.is_selective() && packet.parsed.transport.has_delivery_headers()
             ? config.interval + config.bitmap_cycles
             : config.interval;
}

Cycles ReceivePipeline::occupy(const Packet& packet, Cycles start) {
  const Cycles beats =
      packet.reorder.placed ? 1_cycles : core_.setup.datapath.beats(packet.frame.length);
  unit.work(start, std::max(beats, interval_of(packet)));
  return start + core_.setup.config.rx_latency + beats - 1_cycles;
}

void ReceivePipeline::carry_out(Packet& packet, QueuePair& qp, Cycles now) {
  const Bytes payload{packet.parsed.payload_length};
  Cause* cause = nullptr;
  const std::uint64_t duplicates = core_.shared.counters.duplicate_request;
  if (packet.destination == Destination::responder) {
    if (qp.state == QpState::rtr && qp.type != QpType::ud &&
        !std::exchange(qp.reported_established, true)) {
      units_.completions.add({Event::Kind::communication_established, qp.number.value},
                             now + core_.setup.config.rx_latency);
    }
    Responder& responder = qp.receives->responder;
    cause = responder.on_request(packet.parsed.transport, payload);
    sockets_.decided(packet, {responder.expected()});
  } else {
    qp.sends->requester.on_response(packet.parsed.transport, payload);
    units_.effects.note_finished(qp, now + core_.setup.config.rx_latency, packet.frame.timeline);
  }
  const Cycles last_out = occupy(packet, now);
  const Cycles ready = now + core_.setup.config.rx_latency;
  units_.writer.store(packet, qp, last_out);
  if (cause != nullptr) {
    packet.frame.leave(Stage::engine_rx, core_.clock().edge(ready));
    // A NAK, or the answer to a duplicate, is no sample of how long a request takes.
    if (packet.frame.timeline && (core_.shared.counters.duplicate_request != duplicates ||
                                  qp.receives->responder.has_refused())) {
      packet.frame.timeline->is_port_to_port = false;
    }
    *cause = {ready, units_.writer.issued(), std::move(packet.frame.timeline)};
  }
  note_taken(packet, qp, cause != nullptr, now);
  if (cause != nullptr) {
    units_.egress.try_quick_ack(qp, now, ready);
  }
  units_.effects.follow_up(qp, ready, last_out);
  if (qp.gaps) {
    units_.gaps.on_carried_out(packet, qp, now);
  }
}

void ReceivePipeline::drop(const Packet& packet, Drop reason, Cycles now) {
  core_.log.debug(core_.clock().edge(now), "drops {}: {}", packet, name_of(reason));
  core_.shared.counters.count(reason);
  occupy(packet, now);
}

}  // namespace nim::rdma
