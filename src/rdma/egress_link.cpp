#include "nim/rdma/egress_link.hpp"

#include "nim/sim/log_text.hpp"
#include "nim/wire/build.hpp"

namespace nim::rdma {

EgressLink::EgressLink(EngineCore& core, EngineSockets& sockets, const QpTable& table)
    : core_(core), sockets_(sockets), table_(table) {
  ack_room_.fill(sim::Credits<Cycles>({.items = core.setup.ack_queue}));
}

Bytes EgressLink::full_packet(const QueuePair& qp) const {
  const wire::TransportHeaders middle{
      .opcode = wire::Opcode::rc_write_middle,
      .delivery = wire::DeliveryHeader{.selective = core_.setup.config.is_selective()},
      .telemetry =
          core_.setup.cc.wants_telemetry() ? std::optional(wire::Telemetry{}) : std::nullopt};
  return wire_cost_of(
      {wire::roce_frame_length(qp.connection.route, middle, qp.connection.mtu.value)});
}

void EgressLink::ask_pacer(QueuePair& qp, Sender::Role role, bool may_wait, Cycles at) {
  using enum PacedDemand::Wait;
  Turn& turn = qp.turn(role);
  const std::optional<Rate> limit = qp.connection.rate_limit;
  if (!std::exchange(turn.asked, true)) {
    turn.asked_at = at;
    turn.may_be_held = may_wait;
    PacedDemand demand{at, qp.sender(role), may_wait ? for_rate : none, limit};
    if (qp.delivery && core_.setup.cc.measures_path()) {
      demand.mtu = qp.connection.mtu;
      demand.packet = full_packet(qp);
    }
    sockets_.paced_demands.send(demand);
  } else if (!may_wait && std::exchange(turn.may_be_held, false)) {
    sockets_.paced_demands.send({std::max(at, turn.asked_at), qp.sender(role), ended, limit});
  }
}

Bytes EgressLink::frame_length(const QueuePair& qp, const Segment& segment) const {
  if (qp.type == QpType::raw_packet) {
    return std::max(segment.size + (segment.is_tso ? segment.inline_data.size() : 0_B),
                    Bytes{wire::min_frame_bytes});
  }
  return {wire::roce_frame_length(route_of(qp, segment), segment.transport, segment.size.value)};
}

sim::Ref<Outgoing> EgressLink::outgoing(QueuePair& qp, Sender::Role role, const Segment& segment,
                                        Bytes length) const {
  sim::Ref<Outgoing> packet = sim::make_pooled<Outgoing>();
  packet->sender = qp.sender(role);
  packet->traffic = qp.account->traffic;
  packet->route = route_of(qp, segment);
  packet->transport = segment.transport;
  packet->frame_length = length;
  (segment.is_tso ? packet->tcp_headers : packet->payload) = segment.inline_data;
  packet->is_tcp_repeat = segment.is_tcp_repeat;
  packet->awaits_payload = !segment.sources.empty();
  packet->is_raw = qp.type == QpType::raw_packet;
  packet->reports_sent = qp.type == QpType::rc ? segment.transport.ack_request
                                               : wire::info(segment.transport.opcode).last;
  if (segment.transport.opcode != wire::Opcode::rc_ack) {
    sim::Ref<SentSoFar>& sent = qp.turn(role).sent_so_far;
    if (!sent) {
      sent = sim::make_pooled<SentSoFar>();
      sent->on_repeat = core_.waits.on_mishap ? &core_.waits.on_mishap : nullptr;
    }
    packet->sent_so_far = sent;
    packet->sequence_end = segment.sequence_end;
  } else if (qp.delivery && qp.delivery->last_heard &&
             core_.setup.delivery.multipath != Multipath::off) [[unlikely]] {
    // Or every ACK would keep to one path, which may be the one that has failed.
    packet->route.source_port = qp.delivery->last_heard->value;
  }
  return packet;
}

PacketNumber EgressLink::describe(sim::Ref<Outgoing> packet, const ExtentList& sources,
                                  std::uint64_t after_writes, Cycles cycle) {
  const Cycles out = cycle + core_.setup.config.tx_latency;
  const std::size_t lane = packet->sender.lane.index();
  const FunctionId function = packet->sender.function;
  const PacketNumber number{described_[lane].value++};
  core_.log.trace(core_.clock().edge(cycle), "starts {}", *packet);
  if (packet->timeline) {
    packet->timeline->leave(Stage::engine_tx, core_.clock().edge(out));
  }
  sockets_.descriptors.send({out, std::move(packet)});
  for (const Extent& source : sources) {
    sockets_.reads.send({out, source.address, source.size, lane, number, after_writes,
                         &source != &sources.back(), function});
  }
  return described_[lane];
}

bool EgressLink::claim_ack_room(Lane lane, Cycles now) {
  sim::Credits<Cycles>& room = ack_room_[lane.index()];
  if (!room.cover(sim::one_item, now)) {
    return false;
  }
  room.spend(sim::one_item);
  return true;
}

sim::Ref<Outgoing> EgressLink::notice(const QueuePair& qp, wire::Opcode opcode) const {
  const Lane lane = notice_lane(qp);
  sim::Ref<Outgoing> packet = sim::make_pooled<Outgoing>();
  packet->sender = {qp.number, Sender::Role::responder, lane, qp.epoch};
  packet->route = qp.connection.route;
  packet->route.dscp = static_cast<std::uint8_t>(lane.priority.value * 8);
  if (packet->route.vlan) {
    packet->route.vlan->pcp = lane.priority;
  }
  packet->transport = {.opcode = opcode,
                       .partition_key = qp.connection.partition_key,
                       .destination_qp = qp.connection.peer};
  return packet;
}

void EgressLink::try_quick_ack(QueuePair& qp, Cycles now, Cycles at) {
  ReceiveSide& side = *qp.receives;
  Responses& responses = side.responder.responses;
  if (!responses.has_lone_ack() || side.turn.asked || !claim_ack_room(qp.connection.lane, now)) {
    return;
  }
  const Segment ack = responses.peek();
  sim::Ref<Outgoing> packet = outgoing(qp, Sender::Role::responder, ack, frame_length(qp, ack));
  packet->timeline = std::move(responses.cause().timeline);
  responses.advance();
  core_.log.trace(core_.clock().edge(now), "answers with {}", *packet);
  sockets_.acks.send({at, std::move(packet), side.responses_end});
}

}  // namespace nim::rdma
