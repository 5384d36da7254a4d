#include "testbench/checker/connection.hpp"

#include <utility>

#include "testbench/checker/frame_rules.hpp"

namespace nim::checker {
namespace {

constexpr std::size_t most_held = 4096;

void judge_source_port(const Packet& packet, std::optional<std::uint16_t>& port,
                       std::optional<Breach>& change, Findings& findings) {
  const std::optional<std::uint16_t> before = std::exchange(port, packet.source_port);
  if (!before || before == packet.source_port) {
    change.reset();
    return;
  }
  findings.confirm(change);
  change = findings
               .breach(packet, Rule::source_port_changed, "{} after {}, for one packet",
                       packet.source_port, *before)
               .of(*before, packet.source_port);
}

}  // namespace

Connection::Connection(const Pairing& pairing, std::uint64_t number)
    : ends_{End{.endpoint = pairing.a}, End{.endpoint = pairing.b}},
      number_(number),
      partition_key_(pairing.partition_key),
      mtu_(pairing.mtu.value_or(smallest_mtu)),
      mtu_known_(pairing.mtu.has_value()) {
  for (End& end : ends_) {
    if (end.endpoint.first_psn) {
      end.flow.start(*end.endpoint.first_psn);
    }
  }
}

FlowContext Connection::context_of(std::size_t requester, Findings& findings) {
  End& end = ends_.at(requester);
  findings.connection = number_;
  findings.answered_frame = end.flow.answered_frame();
  return {end.flow.log, findings, end.endpoint, ends_.at(1 - requester).endpoint, mtu_, mtu_known_};
}

void Connection::finish(std::uint64_t now_ps, Findings& findings) {
  for (const std::size_t side : {0U, 1U}) {
    ends_.at(side).flow.finish(now_ps, context_of(side, findings));
  }
}

void Connection::observe(const Event& event, Findings& findings) {
  if (abandoned_) {
    return;
  }
  if (event.packet.is(wire::Operation::cnp)) {
    ends_.at(1 - event.sender).cnps.on_cnp_delivered(event.packet.time_ps);
    return;
  }
  if (!mtu_known_) {
    learn_mtu(event.packet);
  }
  if (!mtu_known_ && longest_read_ > mtu_) {
    held_.push_back(event);
    held_.back().packet.data = {};
    if (held_.size() > most_held) {
      abandoned_ = true;
      held_ = std::vector<Event>{};
    }
    return;
  }
  for (const Event& earlier : std::exchange(held_, {})) {
    dispatch(earlier, findings);
  }
  dispatch(event, findings);
}

void Connection::learn_mtu(const Packet& packet) {
  if (packet.is(wire::Operation::read_request)) {
    longest_read_ = std::max(longest_read_, packet.headers.reth.length);
  } else if (packet.payload <= largest_mtu) {
    mtu_ = std::max(mtu_, std::bit_ceil(packet.payload));
    mtu_known_ = !packet.opcode->last && packet.payload == mtu_;
  }
}

void Connection::deliver(const Packet& packet, std::size_t requester, Findings& findings) {
  Flow& flow = ends_.at(requester).flow;
  // The receiver drops a packet of another partition.
  if (!flow.log.started() || !is_in_partition(packet)) {
    return;
  }
  if (packet.opcode->is_response()) {
    flow.on_response_delivered(packet, context_of(requester, findings));
  } else {
    flow.on_request_delivered(packet, context_of(requester, findings));
  }
}

void Connection::dispatch(const Event& event, Findings& findings) {
  const Packet& packet = event.packet;
  const bool is_response = packet.opcode->is_response();
  const std::size_t requester = is_response ? 1 - event.sender : event.sender;
  Flow& flow = ends_.at(requester).flow;
  if (event.fate == Fate::damaged) {
    flow.on_request_damaged(packet);
    return;
  }
  const FlowContext context = context_of(requester, findings);
  if (event.fate == Fate::delivered) {
    if (delivery_.on_delivered(packet, event.sender, findings)) {
      deliver(packet, requester, findings);
    }
    return;
  }

  ++findings.frames_judged;
  ++findings.turn;
  const DeliveryLayer::Passage passage = delivery_.on_sent(
      packet, event.sender, is_response ? std::nullopt : std::optional(flow.heard()), findings);
  if (passage == DeliveryLayer::Passage::whole) {
    send(event, requester, findings);
    return;
  }
  judge_partition(packet, findings);
  if (passage == DeliveryLayer::Passage::resend) {
    flow.on_resend(packet, context);
  }
}

void Connection::send(const Event& event, std::size_t requester, Findings& findings) {
  const Packet& packet = event.packet;
  const bool is_response = packet.opcode->is_response();
  Flow& flow = ends_.at(requester).flow;
  const FlowContext context = context_of(requester, findings);
  End& sender = ends_.at(event.sender);
  // Where a fabric sprays, the sender may be what spreads its packets. A receipt has its peer's
  // port.
  if (!packet.is_inferred && sender.endpoint.is_seen_in_order && !sender.endpoint.sprays &&
      !packet.headers.receipt) {
    judge_source_port(packet, sender.source_port, sender.port_change, findings);
  }
  if (!judge_transport(packet, findings)) {
    return;
  }
  judge_partition(packet, findings);
  const bool fits_mtu = judge_payload(packet, findings);
  if (packet.payload > 0 && findings.judges_silence() && !packet.is_inferred) {
    sender.cnps.on_data_sent(packet, findings);
  }
  if (!is_response) {
    const Sending sending = flow.on_request_sent(packet, fits_mtu, context);
    silence(1 - requester).on_sign_of_life(!sending.is_new);
  } else if (flow.log.started()) {
    flow.on_response_sent(packet, context);
  } else if (!packet.is(wire::Operation::ack) || packet.is_nak()) {
    // A plain ACK may announce credits before any request.
    findings.add(packet, Rule::response_to_undelivered, "no request has been sent");
  }
}

bool Connection::judge_transport(const Packet& packet, Findings& findings) {
  if (!transport_) {
    transport_ = packet.opcode->transport;
  }
  if (transport_ == packet.opcode->transport) {
    return true;
  }
  findings.add(packet,
               packet.opcode->is_response() ? Rule::response_on_uc : Rule::transport_changed,
               "{} on {} connection", packet.opcode->name,
               transport_ == wire::Transport::uc ? "a UC" : "an RC");
  return false;
}

bool Connection::is_in_partition(const Packet& packet) const {
  constexpr unsigned without_membership = 0x7FFF;
  const std::uint16_t seen = packet.headers.partition_key;
  return ((seen ^ partition_key_.value_or(seen)) & without_membership) == 0;
}

void Connection::judge_partition(const Packet& packet, Findings& findings) {
  const std::uint16_t seen = packet.headers.partition_key;
  // In a simulation, two ends may be set up with different keys on purpose.
  if (!partition_key_ && findings.judges_silence()) {
    partition_key_ = seen;
  }
  if (!is_in_partition(packet)) {
    const std::string expected = fmt::format("{:#06x}", partition_key_.value_or(0));
    findings.add(findings.breach(packet, Rule::partition_key, "{:#06x}, not {}", seen, expected)
                     .of(expected, fmt::format("{:#06x}", seen)));
  }
}

bool Connection::judge_payload(const Packet& packet, Findings& findings) const {
  const wire::OpcodeInfo& opcode = *packet.opcode;
  std::uint32_t least = mtu_;
  if (opcode.last) {
    least = opcode.first ? 0 : 1;
  }
  const bool fits = packet.payload >= least && packet.payload <= mtu_;
  if (!fits) {
    findings.add(packet, Rule::payload_size, "{} carries {} B at a path MTU of {}{}", opcode.name,
                 packet.payload, mtu_known_ ? "" : "at least ", mtu_);
  }
  return fits;
}

}  // namespace nim::checker
