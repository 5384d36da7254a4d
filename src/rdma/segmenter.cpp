#include "nim/rdma/segmenter.hpp"

#include <algorithm>
#include <array>

namespace nim::rdma {
namespace {

wire::Opcode data_opcode(QpType type, WorkOpcode work, bool first, bool last) {
  using wire::Opcode;
  if (type == QpType::raw_packet) {
    return Opcode::ud_send_only;  // It never reaches the wire, and says that the frame is whole.
  }
  if (last && work == WorkOpcode::send_invalidate) {
    return first ? Opcode::rc_send_only_inv : Opcode::rc_send_last_inv;
  }
  const Opcode plain = wire::rc_segment_opcode(
      is_write(work) ? wire::Operation::write : wire::Operation::send, first, last);
  // Each opcode with immediate data follows its plain one, and each transport has a base.
  constexpr std::array<unsigned, 3> bases{0x00, 0x20, 0x60};
  const bool immediate =
      last && (work == WorkOpcode::write_immediate || work == WorkOpcode::send_immediate);
  return static_cast<Opcode>(bases.at(static_cast<std::size_t>(type)) +
                             static_cast<unsigned>(plain) + (immediate ? 1U : 0U));
}

void describe_data(const QpAttributes& qp, const SendWork& work, Sequence sequence,
                   Segment& segment) {
  const Wqe& wqe = work.wqe;
  const bool first = sequence == work.first;
  const bool last = sequence + 1 == work.end;
  wire::TransportHeaders& transport = segment.transport;
  transport.opcode = data_opcode(qp.type, wqe.opcode, first, last);
  transport.solicited = last && wqe.solicited;
  transport.immediate = wqe.immediate;
  transport.invalidate_key = wqe.remote_key;
  transport.ack_request = qp.type == QpType::rc && (last || transport.ack_request);
  if (wqe.target) {
    const bool management = qp.number < first_qpn;
    transport.destination_qp = wqe.target->qp;
    // Such a key is for QPs that were given it; a request alone cannot claim it.
    constexpr std::uint32_t controlled = 0x8000'0000;
    const QueueKey key =
        (wqe.target->key.value & controlled) != 0 ? qp.connection.queue_key : wqe.target->key;
    transport.deth = {key.value, management ? Qpn{1} : qp.number};
    segment.address = wqe.target->address;
  }

  const Bytes offset = qp.connection.mtu * (sequence - work.first);
  segment.sequence_end = sequence + 1;
  segment.size = std::min(work.size - offset, qp.connection.mtu);
  if (wqe.inline_data.empty()) {
    segment.sources = part_of(wqe.local, offset, segment.size);
  } else {
    segment.inline_data = wqe.inline_data.slice(offset, segment.size);
  }
}

Segment tcp_segment_of(const SendWork& work, Sequence sequence) {
  const Wqe& wqe = work.wqe;
  const Bytes mss{wqe.immediate};
  const Bytes offset = mss * (sequence - work.first);
  const bool last = sequence + 1 == work.end;
  const Bytes size = std::min(work.size - offset, mss);
  // The opcode never reaches the wire, and only says whether the request ends here.
  Segment segment{
      .transport{.opcode = last ? wire::Opcode::uc_send_last : wire::Opcode::uc_send_middle},
      .size = size,
      .sources = part_of(wqe.local, offset, size),
      .inline_data = sim::Payload::copy_of(wqe.inline_data.bytes()),
      .sequence_end = sequence + 1,
      .is_tso = true,
      .is_tcp_repeat = wqe.is_repeat,
      .sequence = sequence};
  if (const std::optional<wire::TcpLayout> layout = wire::find_tcp(wqe.inline_data.bytes())) {
    wire::cut_tcp_segment(segment.inline_data.writable(), *layout, offset.value, size.value, last);
  }
  return segment;
}

}  // namespace

Segment segment_of(const QpAttributes& qp, const SendWork& work, Sequence sequence,
                   bool wants_ack) {
  const Wqe& wqe = work.wqe;
  if (wqe.opcode == WorkOpcode::tso) [[unlikely]] {
    return tcp_segment_of(work, sequence);
  }
  const Connection& connection = qp.connection;
  const Bytes offset = connection.mtu * (sequence - work.first);

  Segment segment{.sequence_end = work.end,
                  .fenced = wqe.fenced,
                  .sequence = sequence,
                  .receives_before = static_cast<std::uint16_t>(work.receives_before),
                  .offset = static_cast<std::uint32_t>(offset.value)};
  wire::TransportHeaders& transport = segment.transport;
  transport.partition_key = connection.partition_key;
  transport.destination_qp = connection.peer;
  transport.psn = connection.send_psn + sequence;
  transport.ack_request = wants_ack || work.pulls();
  transport.reth = {(wqe.remote_address + offset).value, wqe.remote_key,
                    static_cast<std::uint32_t>((work.size - offset).value)};
  if (wqe.opcode == WorkOpcode::read) {
    transport.opcode = wire::Opcode::rc_read_request;
  } else if (is_atomic(wqe.opcode)) {
    const bool adds = wqe.opcode == WorkOpcode::fetch_add;
    transport.opcode = adds ? wire::Opcode::rc_fetch_add : wire::Opcode::rc_cmp_swap;
    transport.atomic = {wqe.remote_address.value, wqe.remote_key, wqe.swap_or_add,
                        adds ? 0 : wqe.compare};
  } else {
    describe_data(qp, work, sequence, segment);
  }
  return segment;
}

}  // namespace nim::rdma
