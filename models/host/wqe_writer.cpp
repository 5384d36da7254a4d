#include "models/host/wqe_writer.hpp"

#include <algorithm>

namespace nim::host {
namespace {

void check_list(const BufferList& list, std::size_t most_entries) {
  require(list.size() <= most_entries, "a list has more entries than its queue allows");
  const auto fits = [](const Buffer& buffer) { return buffer.size <= longest_message; };
  require(std::ranges::all_of(list, fits) && total_size(list) <= longest_message,
          "a list is longer than 2 GiB");
}

bool offers(QpType type, WorkOpcode opcode) {
  const bool plain_send = opcode == WorkOpcode::send || opcode == WorkOpcode::send_immediate;
  return type == QpType::rc || plain_send || (type == QpType::uc && is_write(opcode));
}

void check_tso(QpType type, const SendRequest& request) {
  require(type == QpType::raw_packet, "only a raw-packet QP offers TSO");
  const std::optional<wire::TcpLayout> layout = wire::find_tcp(request.tcp_headers.bytes());
  require(layout && layout->payload == request.tcp_headers.size().value,
          "a TSO request needs Ethernet, IP and TCP headers, and nothing behind them");
  require(request.immediate > 0 && !request.inline_data && !request.target,
          "a TSO request needs an MSS, and has no inline payload and no target");
  check_list(request.local, 1);
}

}  // namespace

void WqeWriter::check(const QueuePair& qp, const SendRequest& request) const {
  const WorkOpcode opcode = request.opcode;
  if (opcode == WorkOpcode::tso) {
    check_tso(qp.type_, request);
    return;
  }
  const bool pulls = opcode == WorkOpcode::read || is_atomic(opcode);
  require(pulls || is_send(opcode) || is_write(opcode), "a send queue was given no send opcode");
  require(qp.type_ != QpType::raw_packet || (opcode == WorkOpcode::send && !request.solicited),
          "a raw-packet QP offers only a plain SEND, and TSO");
  require(offers(qp.type_, opcode), "UC offers only SEND and WRITE, and UD only SEND");
  check_list(request.local, max_list_entries);
  if (qp.type_ == QpType::raw_packet) {
    constexpr Bytes ethernet_header = 14_B;
    require(total_size(request.local) >= ethernet_header,
            "a raw frame is shorter than an Ethernet header");
  }
  require(request.target.has_value() == (qp.type_ == QpType::ud),
          "a request needs a target on a UD QP, and may have none on another");
  require(!request.target || request.target->address.value < addresses_,
          "a datagram names an address handle that was never created");
  require(!request.target || request.target->qp <= last_qpn,
          "a datagram's target QP must be 0xFFFFFE at most");
  require(!pulls || qp.may_read_ || qp.state_ == QpState::error,
          "a READ or atomic was posted to a QP whose max_rd_atomic is 0");
  require(!is_atomic(opcode) || (request.local.size() == 1 && request.local[0].size == atomic_size),
          "an atomic needs one local buffer of 8 B");
  require(!request.solicited || takes_a_receive(opcode),
          "only a message that takes a receive can be solicited");
  if (request.inline_data) {
    require(!pulls, "a READ or atomic cannot be inline");
    require(total_size(request.local) <= max_inline(opcode, request.target.has_value()),
            "inline data does not fit in a work request");
  }
}

Wqe WqeWriter::to_wqe(const QueuePair& qp, const SendRequest& request) {
  Wqe wqe{.opcode = request.opcode,
          .epoch = qp.epoch_,
          .signalled = request.signalled,
          .fenced = request.fenced,
          .solicited = request.solicited,
          .is_repeat = request.is_repeat,
          .qp = qp.number_,
          .remote_address = request.remote_address,
          .remote_key = request.remote_key,
          .immediate = request.immediate,
          .swap_or_add = request.swap_or_add,
          .compare = request.compare,
          .target = request.target};
  if (!request.inline_data) {
    wqe.local = request.local;
    if (request.opcode == WorkOpcode::tso) {
      wqe.inline_data = request.tcp_headers;
    }
    return wqe;
  }
  for (const Buffer& buffer : request.local) {
    wqe.inline_data.append(memory_.read(buffer.address, buffer.size));
  }
  return wqe;
}

sim::Payload WqeWriter::write_sends(QueuePair& qp, std::span<const SendRequest> requests) {
  require(qp.state_ >= QpState::rts, "a request was posted to a QP that has not reached RTS");
  require(requests.size() <= qp.sends_.room(), "a send queue is full");
  for (const SendRequest& request : requests) {
    check(qp, request);
  }
  sim::Payload last;
  for (const SendRequest& request : requests) {
    Wqe wqe = to_wqe(qp, request);
    last = qp.sends_.write(memory_, request.id, wqe);
  }
  return last;
}

std::span<const Wqe> WqeWriter::write_receives(RingWriter& queue, std::uint8_t list_entries,
                                               Wqe pattern,
                                               std::span<const ReceiveRequest> requests) {
  require(requests.size() <= queue.room(), "a receive queue is full");
  for (const ReceiveRequest& request : requests) {
    check_list(request.local, list_entries);
  }
  pattern.opcode = WorkOpcode::receive;
  pattern.least_blocks = receive_blocks(list_entries);
  written_.clear();
  for (const ReceiveRequest& request : requests) {
    Wqe& wqe = written_.emplace_back(pattern);
    wqe.local = request.local;
    queue.write(memory_, request.id, wqe);
  }
  return written_;
}

std::span<const Wqe> WqeWriter::write_receives(QueuePair& qp,
                                               std::span<const ReceiveRequest> requests) {
  require(qp.type_ != QpType::raw_packet,
          "a receive was posted to a raw-packet QP, but frames arrive on the raw queue");
  require(qp.srq_ == nullptr, "a receive was posted to a QP that has a shared receive queue");
  require(qp.state_ != QpState::reset, "a receive was posted to a QP in RESET");
  return write_receives(qp.receives_, qp.list_entries_, {.epoch = qp.epoch_, .qp = qp.number_},
                        requests);
}

}  // namespace nim::host
