#include "nim/rdma/packet_checks.hpp"

namespace nim::rdma {
namespace {

/// The same partition, of which at least one end is a full member.
bool partitions_match(std::uint16_t a, std::uint16_t b) {
  constexpr unsigned full_member = 0x8000;
  const unsigned partition = a & ~full_member;
  return partition != 0 && partition == (b & ~full_member) && ((a | b) & full_member) != 0;
}

}  // namespace

Qpn addressee(const Packet& packet) {
  const Qpn number = packet.parsed.transport.destination_qp;
  if (number >= first_qpn) {
    return number;
  }
  return number == Qpn{1} ? management_qp(packet.lane.port) : Qpn{};
}

std::optional<Drop> reason_to_drop(const Packet& packet, const QueuePair& qp) {
  const wire::TransportHeaders& transport = packet.parsed.transport;
  const Connection& connection = qp.connection;
  // A responder that has refused a request still owes the responses before it.
  if (qp.state == QpState::error && !(transport.receipt && transport.receipt->of_responses)) {
    return Drop::qp_in_error;
  }
  if (qp.state < QpState::rtr || packet.reorder.epoch.value_or(qp.epoch) != qp.epoch) {
    return Drop::qp_not_ready;
  }
  if (qp.type == QpType::raw_packet) {
    return Drop::wrong_transport;
  }
  const bool is_cnp = transport.opcode == wire::Opcode::cnp;
  if (packet.parsed.kind == wire::FrameKind::cnm || (is_cnp && qp.type == QpType::ud)) {
    return std::nullopt;
  }
  static_assert(static_cast<int>(QpType::ud) == static_cast<int>(wire::Transport::ud));
  if (!is_cnp && wire::info(transport.opcode).transport != static_cast<wire::Transport>(qp.type)) {
    return Drop::wrong_transport;
  }
  if (!partitions_match(transport.partition_key, connection.partition_key)) {
    return Drop::bad_partition_key;
  }
  if (qp.type == QpType::ud) {
    return transport.deth.queue_key == connection.queue_key.value
               ? std::nullopt
               : std::optional(Drop::bad_queue_key);
  }
  return packet.parsed.route.source_ip == connection.route.destination_ip
             ? std::nullopt
             : std::optional(Drop::wrong_source);
}

}  // namespace nim::rdma
