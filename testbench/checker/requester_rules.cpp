#include "testbench/checker/requester_rules.hpp"

#include <utility>

namespace nim::checker {
namespace {

using wire::Operation;

/// After a local error, which nothing on the wire shows, UC gives up what it had not yet sent.
bool may_start_afresh(const Packet& packet) {
  return packet.opcode->transport == wire::Transport::uc && packet.opcode->first;
}

bool judge_opcode_sequence(const Packet& packet, const FlowContext& flow) {
  const Message* open = flow.log.open_message();
  if (open == nullptr || may_start_afresh(packet)) {
    if (!packet.opcode->first) {
      flow.findings.add(packet, Rule::opcode_sequence, "{} with no First", packet.opcode->name);
    }
    return packet.opcode->first;
  }
  const bool follows_on = !packet.opcode->first && packet.is(open->operation);
  if (!follows_on) {
    flow.findings.add(packet, Rule::opcode_sequence, "{} after {}", packet.opcode->name,
                      wire::info(open->last_opcode).name);
  }
  return follows_on;
}

bool judge_write_length(const Packet& packet, const Message& message, Findings& findings) {
  const std::uint64_t length = message.target.length;
  if (wire::info(message.first_opcode).reth && packet.is(Operation::write) &&
      (message.closed ? message.bytes != length : message.bytes >= length)) {
    findings.add(packet, Rule::write_length, "{} brings the WRITE to {} B; its RETH says {} B",
                 packet.opcode->name, message.bytes, length);
    return false;
  }
  return true;
}

/// The first field in which a resent packet differs from the original, if any.
std::string_view difference(const Packet& packet, Position at, const Message& message,
                            std::uint32_t mtu) {
  const wire::TransportHeaders& headers = packet.headers;
  const bool is_first = at == message.first;
  const bool is_newest = at == message.end - 1;
  wire::Opcode original = is_first ? message.first_opcode : message.last_opcode;
  if (!is_first && !is_newest && !message.fetches()) {
    original = wire::rc_segment_opcode(message.operation, false, false);
  }
  if (headers.opcode != original) {
    return "opcode";
  }
  if (headers.partition_key != message.partition_key) {
    return "P_Key";
  }
  if (packet.opcode->payload && packet.payload != (is_newest ? message.last_payload : mtu)) {
    return "payload size";
  }
  if (packet.opcode->reth && is_first && headers.reth != message.target) {
    return "RETH";
  }
  if (packet.opcode->atomic_eth &&
      headers.atomic != wire::AtomicEth{message.target.address, message.target.key,
                                        message.swap_or_add, message.compare}) {
    return "AtomicETH";
  }
  if (is_newest && trailer_of(packet) != message.trailer) {
    return "ImmDt or IETH";
  }
  return is_newest && headers.solicited != message.solicited ? "SE bit" : "";
}

void judge_resumed_read(const Packet& packet, Position at, const Message& read,
                        const FlowContext& flow) {
  const auto done = static_cast<std::uint32_t>((at - read.first) * flow.mtu);
  const wire::Reth rest{read.target.address + done, read.target.key, read.target.length - done};
  const wire::Reth& asked = packet.headers.reth;
  if (asked != rest) {
    flow.findings.add(packet, Rule::resumed_read,
                      "asks for {} B at {:#x}, key {:#x}; the rest is {} B at {:#x}, key {:#x}",
                      asked.length, asked.address, asked.key.value, rest.length, rest.address,
                      rest.key.value);
  } else if (const Position missing = read.first + read.responses_delivered;
             at > missing && !flow.findings.may_miss()) {
    flow.findings.add(packet, Rule::resumed_read, "the response at PSN {} is still missing",
                      on_wire(missing));
  }
}

}  // namespace

void judge_resent(const Packet& packet, Position at, const FlowContext& flow) {
  const Message* message = flow.log.find(at);
  if (message == nullptr || message->is_partial) {
    return;
  }
  if (const std::string_view field = difference(packet, at, *message, flow.mtu); !field.empty()) {
    flow.findings.add(packet, Rule::resend_differs,
                      "its {} is not that of the {} which began at PSN {}", field,
                      wire::info(message->first_opcode).name, on_wire(message->first));
  } else if (message->is_read() && at > message->first) {
    judge_resumed_read(packet, at, *message, flow);
  }
}

Sending RequesterRules::on_request_sent(const Packet& packet, const FlowContext& flow) {
  const Position at = flow.log.position_of(packet.headers.psn);
  if (at >= first_ && probes_.takes(packet, at, {heard_, cursor_}, flow)) {
    flow.log.went_back_turn = flow.findings.turn;
    excess_.reset();
    judge_resent(packet, at, flow);
    return {.at = at, .may_be_probe = true};
  }
  Sending sending{.at = at, .goes_back = at < cursor_, .is_new = at >= flow.log.next()};
  sending.may_be_probe = sending.goes_back && Probes::may_go_back(packet, at, flow);
  if (at > cursor_ && !probes_.may_follow(at)) {
    judge_skip(packet, at, flow);
  } else if (sending.goes_back) {
    flow.log.went_back_turn = flow.findings.turn;
    excess_.reset();
    judge_going_back(packet, at, flow);
  }
  probes_.settle();
  skip_.dispel_at(at);
  is_lossy_ |= packet.is_inferred;
  cursor_ = at + span_of(packet.headers, flow.mtu);
  if (sending.is_new) {
    sending.is_malformed = !judge_new(packet, at, flow);
  } else {
    judge_resent(packet, at, flow);
  }
  // A capture of one direction has no response to end them.
  constexpr std::size_t most_unanswered = 1U << 15U;
  if (packet.opcode->transport == wire::Transport::uc) {
    flow.log.forget_before(flow.log.next(), 1);
  } else if (flow.findings.at_tap() && heard_ == first_) {
    flow.log.forget_before(flow.log.next(), most_unanswered);
  }
  return sending;
}

void RequesterRules::on_gap(const FlowContext& flow) {
  cursor_ = flow.log.next();
  is_lossy_ = true;
  credits_.give_up();
}

// Where frames go missing anyway, the same one may well do so again.
void RequesterRules::doubt_skip(Breach breach, Position due, Findings& findings) {
  constexpr unsigned needed_if_lossy = 5;
  is_lossy_ |= std::exchange(skipped_, due).value_or(due) != due;
  skip_.raise(std::move(breach), due, Inference::Kind::request_missed, findings,
              is_lossy_ ? needed_if_lossy : 2);
}

void RequesterRules::judge_skip(const Packet& packet, Position to, const FlowContext& flow) {
  if (to <= settled_ || may_start_afresh(packet) || !flow.shows_reactions()) {
    return;
  }
  const Position due = std::max(cursor_, settled_);
  Breach breach = flow.findings
                      .breach(packet, Rule::psn_skipped,
                              "PSN {} comes next and is not acknowledged", on_wire(due))
                      .of(on_wire(due), on_wire(to));
  if (to > flow.log.next()) {
    flow.findings.add(std::move(breach));
  } else {
    doubt_skip(std::move(breach), due, flow.findings);
  }
}

void RequesterRules::judge_going_back(const Packet& packet, Position to, const FlowContext& flow) {
  if (to < first_) {
    flow.findings.add(packet, Rule::first_psn, "it lies before the first PSN, {}", on_wire(first_));
  } else if (packet.opcode->transport == wire::Transport::uc) {
    if (flow.requester.is_seen_in_order) {
      flow.findings.add(packet, Rule::uc_resend, "PSN {} comes next", on_wire(cursor_));
    }
  } else if (!flow.shows_reactions()) {
    return;
  } else if (to > heard_ && !probes_.may_follow(to) &&
             (!flow.findings.may_miss() || causes_.has_cause_before(to))) {
    doubt_skip(flow.findings
                   .breach(packet, Rule::psn_skipped,
                           "goes back, but not to the unacknowledged PSN {}", on_wire(heard_))
                   .of(on_wire(heard_), on_wire(to)),
               heard_, flow.findings);
  } else if (!Probes::may_go_back(packet, to, flow)) {
    // A NAK needs a later packet, or one that takes a receive.
    const bool may_be_naked =
        to >= heard_ && (to + 1 < cursor_ || probes_.may_follow(to) || packet.needs_receive());
    causes_.on_going_back(packet, {to, passed_, may_be_naked, probes_.start_of_step(to)}, flow);
  }
}

bool RequesterRules::judge_new(const Packet& packet, Position at, const FlowContext& flow) {
  const bool follows_on = judge_opcode_sequence(packet, flow);
  if (settled_ >= at) {
    waiting_since_ps_ = packet.time_ps;
  }
  Message& message = flow.log.append(packet, at, cursor_, flow.findings.turn);
  message.waiting_since_ps = message.first == at ? waiting_since_ps_ : message.waiting_since_ps;
  const bool is_sound = judge_write_length(packet, message, flow.findings) && follows_on;
  if (packet.opcode->transport == wire::Transport::uc) {
    return is_sound;
  }
  if (cursor_ - settled_ > Psn::window && (!flow.findings.at_tap() || heard_ > first_)) {
    flow.findings.add(packet, Rule::psn_window, "{} PSNs are outstanding", cursor_ - settled_);
  }
  if (message.fetches()) {
    ++open_fetches_;
    judge_open_fetches(packet, flow);
  }
  credits_.on_new_request(packet, message, heard_, flow);
  return is_sound;
}

void RequesterRules::judge_open_fetches(const Packet& packet, const FlowContext& flow) {
  const std::optional<unsigned> limit = flow.requester.max_rd_atomic;
  if (!limit || open_fetches_ <= *limit || excess_) {
    return;
  }
  excess_ = flow.findings.breach(packet, Rule::max_rd_atomic,
                                 "{} READs and atomics are outstanding; the limit is {}",
                                 open_fetches_, *limit);
  if (flow.findings.may_miss()) {
    const std::span<Message> open = flow.log.from(settled_);
    awaited_ = std::ranges::find_if(open, &Message::fetches)->end - 1;
  } else {
    flow.findings.confirm(excess_);
  }
}

void RequesterRules::on_response_delivered(const Packet& packet, const FlowContext& flow) {
  const Position at = flow.log.position_of(packet.headers.psn);
  const bool is_nak = packet.is_nak();
  if (packet.opcode->aeth && !is_nak) {
    credits_.on_ack_delivered(packet, flow);
  }
  const Position covered = packet.covered(at);
  if (covered > flow.log.next()) {
    return;
  }
  if (at == awaited_ && !is_nak && flow.shows_reactions()) {
    flow.findings.confirm(excess_);
  } else if (at >= awaited_) {
    excess_.reset();
  }
  heard_ = std::max(heard_, covered);
  passed_ = std::max(passed_, packet.is(Operation::ack) ? covered : at);
  if (Message* message = flow.log.find(at);
      !packet.is(Operation::ack) && message != nullptr && message->fetches()) {
    take_data(*message, at, flow);
  }
  settle(flow);
  if (is_nak || covered > settled_) {
    causes_.on_nak_delivered(packet, at);
  } else if (!packet.is(Operation::ack) && at < passed_) {
    // If the requester dropped the first copy it went back, and this one lets it skip ahead.
    causes_.on_nak_delivered(packet, passed_);
  }
  flow.log.forget_before(settled_, flow.findings.options.history);
}

void RequesterRules::take_data(Message& message, Position at, const FlowContext& flow) {
  Position missing = message.first + message.responses_delivered;
  if (at > missing && flow.findings.may_miss()) {
    missing = at;
  } else if (at > missing && flow.requester.reorders) {
    early_.insert(at);
  }
  if (at != missing) {
    return;
  }
  ++missing;
  while (missing < message.end && early_.erase(missing) > 0) {
    ++missing;
  }
  message.responses_delivered = static_cast<std::uint32_t>(missing - message.first);
  open_fetches_ -= missing == message.end ? 1 : 0;
}

void RequesterRules::settle(const FlowContext& flow) {
  for (Message& message : flow.log.from(settled_)) {
    if (message.first >= heard_) {
      break;
    }
    if (message.fetches() && flow.findings.may_miss()) {
      take_data(message, std::min(message.end, heard_) - 1, flow);
    }
    if (const Position missing = message.first + message.responses_delivered;
        message.fetches() && missing < message.end) {
      settled_ = missing;
      return;
    }
  }
  settled_ = heard_;
}

}  // namespace nim::checker
