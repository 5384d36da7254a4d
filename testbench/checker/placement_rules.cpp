#include "testbench/checker/placement_rules.hpp"

#include <string>

namespace nim::checker {
namespace {

std::string text_of_place(const wire::Reth& reth) {
  return fmt::format("{} B at {:#x}, key {:#x}", reth.length, reth.address, reth.key.value);
}

}  // namespace

void PlacementRules::on_gap(const FlowContext& flow) {
  unseen_receives_.reset();
  counted_from_ = flow.log.next();
}

void PlacementRules::on_request_sent(const Packet& packet, Position at, const FlowContext& flow) {
  const std::optional<wire::DeliveryHeader>& header = packet.headers.delivery;
  const Message* message = header && header->selective ? flow.log.find(at) : nullptr;
  if (!header || message == nullptr || !packet.is(message->operation) ||
      !wire::info(message->first_opcode).first) {
    return;
  }
  Findings& findings = flow.findings;
  const auto done = static_cast<std::uint32_t>((at - message->first) * flow.mtu);
  if (packet.is(wire::Operation::write)) {
    const wire::Reth& whole = message->target;
    const wire::Reth rest{whole.address + done, whole.key, whole.length - done};
    if (packet.headers.reth != rest) {
      findings.add(findings.breach(packet, Rule::write_placement, "it is {} B into its WRITE", done)
                       .of(text_of_place(rest), text_of_place(packet.headers.reth)));
    }
  } else if (packet.is(wire::Operation::send) && !message->is_partial) {
    if (header->offset != done) {
      findings.add(findings.breach(packet, Rule::send_placement, "its offset is wrong")
                       .of(done, header->offset));
    }
    judge_receive(packet, header->receive, *message, flow);
  }
}

void PlacementRules::judge_receive(const Packet& packet, std::uint16_t seen, const Message& message,
                                   const FlowContext& flow) {
  if (message.first < counted_from_) {
    return;
  }
  const std::int64_t counted = message.receives - 1;
  const std::uint16_t unseen =
      unseen_receives_.value_or(flow.findings.at_tap() ? seen - counted : 0);
  unseen_receives_ = unseen;
  if (const auto due = static_cast<std::uint16_t>(counted + unseen); seen != due) {
    flow.findings.add(
        flow.findings.breach(packet, Rule::send_placement, "its receive's number is wrong")
            .of(due, seen));
  }
}

}  // namespace nim::checker
