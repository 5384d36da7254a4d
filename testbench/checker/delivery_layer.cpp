#include "testbench/checker/delivery_layer.hpp"

namespace nim::checker {

DeliveryStream& DeliveryLayer::stream(std::size_t sender, bool of_responses) {
  if (!streams_) {
    streams_ = std::make_unique<decltype(streams_)::element_type>();
  }
  return streams_->at(sender).at(of_responses ? 1 : 0);
}

DeliveryLayer::Passage DeliveryLayer::on_sent(const Packet& packet, std::size_t sender,
                                              std::optional<Psn> heard, Findings& findings) {
  const bool is_response = packet.opcode->is_response();
  if (const std::optional<wire::Receipt>& receipt = packet.headers.receipt) {
    stream(1 - sender, receipt->of_responses).on_receipt_sent(packet, *receipt, findings);
  } else if (const std::optional<wire::DeliveryHeader>& header = packet.headers.delivery) {
    return stream(sender, is_response).on_sent(packet, *header, heard, findings) ? Passage::whole
                                                                                 : Passage::resend;
  } else if (streams_ && !packet.is_inferred && !packet.is(wire::Operation::ack) &&
             stream(sender, is_response).has_begun()) {
    findings.add(packet, Rule::number_skipped, "it has no delivery header, as those before it had");
  }
  return packet.kind == wire::FrameKind::roce ? Passage::whole : Passage::none;
}

bool DeliveryLayer::on_delivered(const Packet& packet, std::size_t sender, Findings& findings) {
  if (const std::optional<wire::Receipt>& receipt = packet.headers.receipt) {
    stream(1 - sender, receipt->of_responses).on_receipt_delivered(packet, *receipt, findings);
  } else if (const std::optional<wire::DeliveryHeader>& header = packet.headers.delivery) {
    const bool is_first =
        stream(sender, packet.opcode->is_response()).on_delivered(packet, *header, findings);
    // Only RC's own duplicate, which has a new number, may have data fetched again.
    if (!is_first && header->selective && packet.fetches()) {
      return false;
    }
  }
  return packet.kind == wire::FrameKind::roce;
}

}  // namespace nim::checker
