#include "nim/rdma/transmit_pipeline.hpp"

#include <utility>

namespace nim::rdma {
namespace {

using Role = Sender::Role;

/// Only a packet that can lead to a completion needs a timeline.
void follow_request(Outgoing& packet, SendTimes& times, QpType type) {
  if (packet.reports_sent) {
    packet.timeline = follow_from(times.latest_start);
    if (type != QpType::rc) {
      times.last_packet = packet.timeline;
    }
  }
}

/// The first response goes on with its request's timeline. The last of several gets its own.
void follow_response(Outgoing& packet, Cause& cause, Time start) {
  const wire::OpcodeInfo& opcode = wire::info(packet.transport.opcode);
  if (cause.timeline) {
    packet.timeline = std::move(cause.timeline);
    packet.timeline->leave(Stage::scheduler, start);
    if (packet.timeline->is_followed && opcode.operation == wire::Operation::read_response &&
        !opcode.last) {
      cause.first_response = packet.timeline;
    }
  } else if (cause.first_response && opcode.last) {
    packet.timeline = follow_from(start);
    packet.timeline->before = std::move(cause.first_response);
  }
}

bool rests(const Turn& turn, Cycles cycle) {
  return turn.own_pace && turn.own_pace->opens_at() > cycle;
}

}  // namespace

bool TransmitPipeline::changes_qp(Cycles now) {
  const auto ready = waiting.ready(units_.context.caches.filled());
  if (now < unit.free_at() || (!ready && (!inbox.due(now) || waiting.full()))) {
    return false;
  }
  return switches_to(ready ? waiting[*ready].qp : inbox.front().sender.qp,
                     core_.setup.config.qp_switch, now);
}

void TransmitPipeline::step(Cycles now) {
  if (core_.setup.config.qp_switch > 0_cycles && changes_qp(now)) [[unlikely]] {
    return;
  }
  const auto resume = [&](Grant& grant, Lookups& lookups) { return serve(grant, lookups, now); };
  if (!may_take_new(now, units_.context.caches.filled(), resume)) {
    return;
  }
  Grant grant = inbox.pop();
  sockets_.grants.give_back({now + 1_cycles, sim::one_item});
  Lookups lookups;
  if (waiting.holds(grant.sender.qp)) {
    waiting.add(grant, grant.sender.qp, lookups);
    unit.work(now, core_.setup.config.interval);
  } else if (!serve(grant, lookups, now)) {
    waiting.add(grant, grant.sender.qp, lookups);
  }
}

void TransmitPipeline::take(const Allowance& allowance) const {
  const QueuePair& qp = units_.table.at(allowance.sender.qp);
  if (qp.epoch == allowance.sender.epoch) {
    qp.pacing->allowance(allowance.sender.role) = allowance;
    qp.turn(allowance.sender.role).asked_at = allowance.at;
  }
}

bool TransmitPipeline::serve(Grant& grant, Lookups& lookups, Cycles now) {
  QueuePair& qp = units_.table.at(grant.sender.qp);
  const bool was_set_aside = lookups.next != Lookups::Next::qp;
  const bool in_hand = units_.context.qp(qp, lookups, now);
  const bool current = qp.epoch == grant.sender.epoch;

  Cycles cycle = now;
  Sent sent = in_hand ? Sent::nothing : Sent::waits;
  for (bool more = in_hand && current; more; more = sent == Sent::packet) {
    sent = send_next(qp, grant, lookups, cycle);
    if (sent == Sent::packet) {
      cycle += core_.setup.config.interval;
      lookups.next = Lookups::Next::regions;
    }
  }
  // It is still in the pipeline, and nothing may follow it for a long time.
  if (last_numbered_) [[unlikely]] {
    if (std::optional<wire::DeliveryHeader>& header = last_numbered_->transport.delivery) {
      header->wants_receipt = true;
    }
    last_numbered_.reset();
  }
  // A raw frame may be longer than a whole grant, and would then ask for one for ever.
  if (sent == Sent::nothing && cycle == now && current && qp.type == QpType::raw_packet) {
    if (Requester& requester = qp.sends->requester;
        requester.can_send() && units_.egress.frame_length(qp, requester.peek()) > grant.budget) {
      requester.refuse_next(CompletionStatus::local_length_error);
    }
  }
  if (sent == Sent::waits || cycle == now) {
    cycle += core_.setup.config.interval;
  }
  unit.work(now, cycle - now);
  if (sent == Sent::waits) {
    return false;
  }

  sockets_.grants.give_back({cycle, {.bytes = grant.budget}, grant.sender.credit_lane()});
  if (current) {
    end_turn(grant, qp, was_set_aside ? now - grant.at : Cycles{}, cycle);
  }
  return true;
}

void TransmitPipeline::end_turn(const Grant& grant, QueuePair& qp, Cycles missing,
                                Cycles at) const {
  const Role role = grant.sender.role;
  if (role == Role::requester) {
    units_.fetcher.after_turn(qp, at);
  }
  Turn& turn = qp.turn(role);
  turn.asked = turn.may_be_held = false;
  if (qp.pacing) {
    qp.pacing->allowance(role).reset();
  }
  (*qp.account)[QpWait::grant] += core_.clock().edge(excess(grant.at, turn.asked_at));
  if (missing > 0_cycles) {
    qp.account->raise(QpWait::miss, core_.clock().edge(turn.missing += missing));
  }
  units_.effects.follow_up(qp, at);
}

TransmitPipeline::Sent TransmitPipeline::send_next(QueuePair& qp, Grant& grant, Lookups& lookups,
                                                   Cycles cycle) {
  if (qp.delivery) [[unlikely]] {
    if (const std::optional<Sent> sent = send_repair(qp, grant, lookups, cycle)) {
      return *sent;
    }
  }
  return grant.sender.role == Role::requester ? send_request(qp, grant.budget, lookups, cycle)
                                              : send_response(qp, grant.budget, lookups, cycle);
}

std::optional<TransmitPipeline::Sent> TransmitPipeline::send_repair(QueuePair& qp, Grant& grant,
                                                                    Lookups& lookups,
                                                                    Cycles cycle) {
  const Role role = grant.sender.role;
  const std::optional<Segment> repair =
      is_held(qp, role, cycle) ? std::nullopt : units_.delivery.next_repair(qp, role);
  if (!repair) {
    return std::nullopt;
  }
  const Bytes length = units_.egress.frame_length(qp, *repair);
  if (length > grant.budget) {
    return Sent::nothing;
  }
  if (!units_.context.memory(repair->sources, lookups, cycle)) {
    return Sent::waits;
  }
  ExtentList sources;
  const Use use = role == Role::requester ? Use::local_read : Use::remote_read;
  if (!translate_all(core_.shared.mmu, repair->sources, use, qp.domain, sources)) {
    DeliveryTracker::forget_repair(qp, role);
    return Sent::nothing;
  }
  sim::Ref<Outgoing> packet = units_.egress.outgoing(qp, role, *repair, length);
  if (role == Role::requester && qp.send_log != nullptr) {
    if (SendTimes* const times =
            qp.sends->requester.note_resend(*repair, core_.clock().edge(cycle))) {
      follow_request(*packet, *times, qp.type);
    }
  }
  units_.delivery.on_repair_begun(qp, *repair, *packet, cycle);
  last_numbered_ = packet;
  spend(qp, role, *repair, length, cycle);
  grant.budget -= length;
  const PacketNumber end = units_.egress.describe(std::move(packet), sources, 0, cycle);
  if (role == Role::responder) {
    qp.receives->responses_end = end;
  }
  return Sent::packet;
}

bool TransmitPipeline::is_held(const QueuePair& qp, Role role, Cycles cycle) const {
  return rests(qp.turn(role), cycle) || (qp.pacing && !is_allowed(qp, role, cycle));
}

void TransmitPipeline::spend(QueuePair& qp, Role role, const Segment& segment, Bytes length,
                             Cycles cycle) {
  if (const Turn& turn = qp.turn(role); turn.own_pace) [[unlikely]] {
    turn.own_pace->on_packet(cycle, length, wire::info(segment.transport.opcode).last, *qp.account);
  }
  if (qp.pacing) {
    pace(qp, role, length, cycle);
  }
}

TransmitPipeline::Sent TransmitPipeline::send_request(QueuePair& qp, Bytes& budget,
                                                      Lookups& lookups, Cycles cycle) {
  SendSide& side = *qp.sends;
  if (!qp.has_new(Role::requester) || is_held(qp, Role::requester, cycle)) {
    return Sent::nothing;
  }
  Segment segment = side.requester.peek();
  if (qp.delivery) [[unlikely]] {
    units_.delivery.number(qp, Role::requester, segment);
  }
  const Bytes length = units_.egress.frame_length(qp, segment);
  if (length > budget) {
    return Sent::nothing;
  }
  if (!units_.context.memory(segment.sources, lookups, cycle)) {
    return Sent::waits;
  }
  ExtentList sources;
  if (!translate_all(core_.shared.mmu, segment.sources, Use::local_read, qp.domain, sources)) {
    side.requester.refuse_next();
    return Sent::nothing;
  }
  // What is sent behind a fence may be what a READ before it has only just fetched.
  if (segment.fenced && wire::info(segment.transport.opcode).first) {
    side.fence_writes = units_.writer.issued();
  }
  sim::Ref<Outgoing> packet = units_.egress.outgoing(qp, Role::requester, segment, length);
  if (qp.send_log != nullptr) {
    follow_request(*packet, side.requester.note_start(core_.clock().edge(cycle)), qp.type);
  }
  side.requester.advance(segment);
  if (qp.delivery) [[unlikely]] {
    units_.delivery.on_begun(qp, segment, *packet, cycle);
    last_numbered_ = packet;
  }
  spend(qp, Role::requester, segment, length, cycle);
  budget -= length;
  units_.egress.describe(std::move(packet), sources, side.fence_writes, cycle);
  return Sent::packet;
}

TransmitPipeline::Sent TransmitPipeline::send_response(QueuePair& qp, Bytes& budget,
                                                       Lookups& lookups, Cycles cycle) {
  ReceiveSide& side = *qp.receives;
  Responses& responses = side.responder.responses;
  if (!responses.can_send() || responses.cause().ready > cycle) {
    return Sent::nothing;
  }
  const bool is_data = !responses.next_is_ack();
  if (is_data && (!qp.has_new(Role::responder) || is_held(qp, Role::responder, cycle))) {
    return Sent::nothing;
  }
  Segment segment = responses.peek();
  if (qp.delivery && is_data) [[unlikely]] {
    units_.delivery.number(qp, Role::responder, segment);
  }
  const Bytes length = units_.egress.frame_length(qp, segment);
  if (length > budget) {
    return Sent::nothing;
  }
  if (!units_.context.memory(segment.sources, lookups, cycle)) {
    return Sent::waits;
  }
  ExtentList sources;
  if (!translate_all(core_.shared.mmu, segment.sources, Use::remote_read, qp.domain, sources)) {
    side.responder.refuse_next_response();
    return Sent::nothing;
  }
  sim::Ref<Outgoing> packet = units_.egress.outgoing(qp, Role::responder, segment, length);
  follow_response(*packet, responses.cause(), core_.clock().edge(cycle));
  if (qp.delivery && is_data) [[unlikely]] {
    units_.delivery.on_begun(qp, segment, *packet, cycle);
    last_numbered_ = packet;
  }
  // A READ must see what earlier requests wrote.
  side.responses_end =
      units_.egress.describe(std::move(packet), sources, responses.cause().after_writes, cycle);
  responses.advance();
  if (is_data) {
    spend(qp, Role::responder, segment, length, cycle);
  }
  budget -= length;
  return Sent::packet;
}

// A QP that was first notified after its demand has no allowance, and must ask again.
bool TransmitPipeline::is_allowed(const QueuePair& qp, Role role, Cycles cycle) const {
  const std::optional<Allowance>& allowance = qp.pacing->allowance(role);
  return allowance && allowance->spacing.open_at() <= core_.clock().edge(cycle);
}

void TransmitPipeline::pace(QueuePair& qp, Role role, Bytes length, Cycles cycle) {
  const Bytes cost = wire_cost_of(length);
  const bool more =
      (qp.sends && qp.has_data(Role::requester)) || (qp.receives && qp.has_data(Role::responder));
  sockets_.feedback.send({cycle + 1_cycles, qp.number, Feedback::Kind::sent, 0, more, cost});
  Allowance& allowance = *qp.pacing->allowance(role);  // NOLINT(bugprone-unchecked-optional-access)
  sim::Spacing& spacing = allowance.spacing;
  spacing.on_packet(core_.clock().edge(cycle), cost, more);
  const Time at_its_rate = sim::time_to_send(cost, spacing.rate);
  if (allowance.is_own_limit) {
    qp.account->raise(QpWait::rate_limit, qp.pacing->at_own_limit += at_its_rate);
  } else if (spacing.rate < spacing.line_rate()) {
    qp.account->raise(QpWait::congestion, qp.pacing->at_controlled_rate += at_its_rate);
  }
}

}  // namespace nim::rdma
