#include "nim/egress/frame_builder.hpp"

#include <algorithm>
#include <utility>

namespace nim::egress {
namespace {

/// What software wrote, padded with zeros to the shortest frame.
Frame raw_frame(Outgoing& packet) {
  const Bytes given = packet.payload.size();
  Frame frame{
      .length = packet.frame_length,
      .stored = std::move(packet.payload).widened(0_B, packet.frame_length - given),
      .tag{.has_payload = true, .source = packet.sender.qp.value, .traffic = packet.traffic},
      .timeline = std::move(packet.timeline)};
  std::ranges::fill(frame.stored.writable().subspan(given.value), 0);
  return frame;
}

}  // namespace

Frame FrameBuilder::build_segment(Outgoing& packet) {
  const bool has_payload = !packet.payload.empty();
  Frame frame = make_tcp_frame(packet.tcp_headers, std::move(packet.payload));
  frame.tag = {has_payload ? FrameTag::Kind::request : FrameTag::Kind::response, has_payload,
               packet.is_tcp_repeat, packet.sender.qp.value, packet.traffic};
  if (packet.is_tcp_repeat) {
    ++retransmitted_packets_;
  } else if (has_payload) {
    ++first_transmissions_;
    ++data_packets_;
  }
  return frame;
}

Frame FrameBuilder::build(Outgoing& packet) {
  if (packet.is_raw) {
    return packet.tcp_headers.empty() ? raw_frame(packet) : build_segment(packet);
  }
  const bool has_payload = !packet.payload.empty();
  Frame frame = make_roce_frame(packet.route, packet.transport, std::move(packet.payload));
  if (packet.transport.opcode >= wire::Opcode::cnp) {
    cnps_ += packet.transport.opcode == wire::Opcode::cnp ? 1U : 0U;  // Or a receipt.
    return frame;
  }
  frame.timeline = std::move(packet.timeline);
  frame.tag.has_payload = has_payload || wire::info(packet.transport.opcode).atomic_eth;
  frame.tag.source = packet.sender.qp.value;
  frame.tag.traffic = packet.traffic;
  frame.tag.kind = packet.sender.role == Sender::Role::requester ? FrameTag::Kind::request
                                                                 : FrameTag::Kind::response;
  if (!packet.sent_so_far) {
    ++(wire::is_ack(packet.transport.aeth.syndrome) ? acks_ : naks_);
  } else if (packet.sequence_end <= packet.sent_so_far->sequence) {
    ++retransmitted_packets_;
    frame.tag.is_repeat = true;
    if (const MishapSink* const sink = packet.sent_so_far->on_repeat) {
      (*sink)({packet.sender.role == Sender::Role::requester ? Mishap::Kind::repeated_request
                                                             : Mishap::Kind::repeated_response,
               packet.sender.qp, packet.sequence_end - 1});
    }
  } else {
    packet.sent_so_far->sequence = packet.sequence_end;
    ++first_transmissions_;
    data_packets_ += has_payload ? 1U : 0U;
  }
  return frame;
}

void FrameBuilder::report(sim::Statistics& out) const {
  out.count("first_transmissions", first_transmissions_);
  out.count("data_packets", data_packets_);
  out.count("retransmitted_packets", retransmitted_packets_);
  out.count("discarded_packets", discarded_packets_);
  out.count("acks", acks_);
  out.count("naks", naks_);
  out.count("cnps", cnps_);
}

}  // namespace nim::egress
