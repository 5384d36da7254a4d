#include "nim/rdma/receipt_writer.hpp"

#include <utility>

#include "nim/sim/log_text.hpp"

namespace nim::rdma {
namespace {

wire::DeliveryHeader header_of(const Packet& packet) {
  return packet.parsed.transport.delivery.value_or(wire::DeliveryHeader{});
}

bool is_response(const Packet& packet) {
  return wire::info(packet.parsed.transport.opcode).is_response();
}

}  // namespace

Arrivals& ReceiptWriter::arrivals_of(const Packet& packet, QueuePair& qp) const {
  std::optional<Arrivals>& arrivals = qp.delivery->received.at(is_response(packet) ? 1 : 0);
  const Psn first = is_response(packet) ? qp.connection.send_psn : qp.connection.receive_psn;
  return arrivals
             ? *arrivals
             : arrivals.emplace(wire::DeliveryNumber{first.value()}, core_.setup.config.bitmap);
}

std::optional<Drop> ReceiptWriter::screen(const Packet& packet, QueuePair& qp, Cycles now) {
  if (is_response(packet) && qp.state < QpState::rts) {
    return Drop::qp_not_ready;
  }
  const wire::DeliveryHeader header = header_of(packet);
  const Arrivals::Fit fit = arrivals_of(packet, qp).look_at(header);
  if (fit == Arrivals::Fit::beyond) {
    return Drop::beyond_bitmap;
  }
  // RC answers a second SEND or WRITE with an ACK, which may be what is missing, but a second READ
  // with all its data.
  const wire::Operation operation = wire::info(packet.parsed.transport.opcode).operation;
  if (fit == Arrivals::Fit::duplicate && header.selective && operation != wire::Operation::send &&
      operation != wire::Operation::write) {
    on_taken(packet, qp, false, now);
    return Drop::delivered_before;
  }
  return std::nullopt;
}

void ReceiptWriter::on_trimmed(const Packet& packet, QueuePair& qp, Cycles now) {
  ++core_.shared.counters.trimmed_packets;
  if (!is_response(packet) || qp.state >= QpState::rts) {
    send(packet, qp, false, now);
  }
}

// At the receipts' priority it could overtake a response.
bool ReceiptWriter::ack_may_ride(const QueuePair& qp) {
  const ReceiveSide& side = *qp.receives;
  const std::optional<Flight>& flight = qp.delivery->stream(Sender::Role::responder).flight;
  return side.responder.responses.has_lone_ack() && !side.turn.asked &&
         (flight ? flight->empty() : side.responses_end == PacketNumber{});
}

void ReceiptWriter::on_taken(const Packet& packet, QueuePair& qp, bool has_ack, Cycles now) {
  const wire::Entropy entropy{packet.parsed.route.source_port};
  qp.delivery->last_heard = entropy;
  const bool is_due =
      arrivals_of(packet, qp).note(header_of(packet), entropy, packet.delivery.marked) ||
      packet.parsed.transport.telemetry;
  const bool rides = has_ack && ack_may_ride(qp);
  if (is_due || rides) {
    send(packet, qp, rides, now);
  }
}

void ReceiptWriter::send(const Packet& packet, QueuePair& qp, bool with_ack, Cycles now) {
  if (!egress_.claim_ack_room(egress_.notice_lane(qp), now)) {
    ++core_.shared.counters.receipts_no_room;
    return;
  }
  ++core_.shared.counters.receipts_sent;
  sim::Ref<Outgoing> out = egress_.notice(qp, wire::Opcode::receipt);
  if (with_ack) {
    Responses& responses = qp.receives->responder.responses;
    out->transport = responses.peek().transport;
    out->traffic = qp.account->traffic;
    out->timeline = std::move(responses.cause().timeline);
    responses.advance();
  }
  wire::Receipt& receipt =
      out->transport.receipt.emplace(arrivals_of(packet, qp).take_receipt(header_of(packet)));
  receipt.of_responses = is_response(packet);
  receipt.marked = packet.delivery.marked;
  receipt.trimmed = packet.parsed.kind == wire::FrameKind::trimmed;
  out->transport.telemetry = packet.parsed.transport.telemetry;
  out->route.source_port = packet.parsed.route.source_port;
  core_.log.trace(core_.clock().edge(now), "answers with {}", *out);
  sockets_.acks.send({now + core_.setup.config.rx_latency, std::move(out)});
}

}  // namespace nim::rdma
