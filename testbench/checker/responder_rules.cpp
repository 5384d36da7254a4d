#include "testbench/checker/responder_rules.hpp"

#include <utility>

namespace nim::checker {
namespace {

using wire::Operation;
using wire::Syndrome;

void report_kind(const Packet& packet, const Message& message, Findings& findings) {
  findings.add(packet, Rule::response_kind, "{} answers {}", packet.opcode->name,
               wire::info(message.first_opcode).name);
}

bool judge_kind(const Packet& packet, const Message& message, Findings& findings) {
  const bool fits = packet.is(Operation::read_response) ? message.is_read() : message.is_atomic();
  if (!fits) {
    report_kind(packet, message, findings);
  }
  return fits;
}

}  // namespace

void ResponderRules::on_request_delivered(const Packet& packet, const FlowContext& flow) {
  const Position at = flow.log.position_of(packet.headers.psn);
  if (at > reachable_) {
    gaps_.on_early_request(at, reachable_, flow);
    if (flow.responder.reorders) {
      early_.emplace(at, packet);
    }
    return;
  }
  take_request(packet, at, flow);
  take_early(flow);
}

void ResponderRules::take_early(const FlowContext& flow) {
  for (;;) {
    if (const Gap* gap = flow.findings.may_miss() ? flow.log.gap_up_to(reachable_) : nullptr) {
      reachable_ = std::max(reachable_, gap->end);
    }
    if (early_.empty() || early_.begin()->first > reachable_) {
      return;
    }
    const auto kept = early_.extract(early_.begin());
    take_request(kept.mapped(), kept.key(), flow);
  }
}

void ResponderRules::on_requests_missed(const FlowContext& flow) {
  gaps_.on_requests_missed(flow.log.next());
  take_early(flow);
}

void ResponderRules::on_going_back(Position to) {
  gaps_.on_going_back();
  no_data_.dispel();
  if (to <= missing_) {
    data_passed_.reset();
  }
}

void ResponderRules::take_request(const Packet& packet, Position at, const FlowContext& flow) {
  if (packet.needs_receive()) {
    if (Message* message = flow.log.find(at)) {
      ++message->offers;
    }
  }
  has_duplicates_ |= at < reachable_;
  if (at == reachable_) {
    gaps_.on_request_in_sequence(at, flow);
    reachable_ += span_of(packet.headers, flow.mtu);
  } else if (packet.fetches()) {
    replies_.on_duplicate_delivered(packet, at, flow);
  } else if (packet.is(Operation::write) && !packet.headers.ack_request) {
    ++duplicates_not_to_ack_;
  } else {
    ++duplicates_to_ack_;
  }
}

bool ResponderRules::was_overtaken(const Packet& packet, Position at) {
  const Position covered = packet.covered(at);
  if (packet.headers.receipt) {
    covered_with_receipt_ = covered;
    return false;
  }
  return packet.is(Operation::ack) && covered >= std::exchange(covered_without_, covered) &&
         covered_with_receipt_ >= covered;
}

bool ResponderRules::on_response_sent(const Packet& packet, const FlowContext& flow) {
  Findings& findings = flow.findings;
  const Position at = flow.log.position_of(packet.headers.psn);
  const bool is_in_order = !was_overtaken(packet, at) && flow.responder.is_seen_in_order;
  if (failed_ && is_in_order) {
    findings.add(packet, Rule::response_after_fatal_nak, "{} from a QP in Error",
                 packet.opcode->name);
    return false;
  }
  const Syndrome syndrome = packet.headers.aeth.syndrome;
  const bool is_sequence_nak = packet.is(Operation::ack) && syndrome == Syndrome::sequence_error;
  if (const Position newest = is_sequence_nak ? reachable_ : reachable_ - 1; at > newest) {
    findings.add(findings
                     .breach(packet, Rule::response_to_undelivered,
                             "PSN {} was not delivered in sequence", on_wire(reachable_))
                     .of(fmt::format("{} at most", on_wire(newest)), std::to_string(on_wire(at))));
    return false;
  }
  // An ACK of the PSN before the first announces credits.
  if (at < first_ && (!packet.is(Operation::ack) || packet.covered(at) < first_)) {
    findings.add(
        findings
            .breach(packet, Rule::response_to_undelivered, "the first PSN is {}", on_wire(first_))
            .of(fmt::format("{} or later", on_wire(first_)), std::to_string(on_wire(at))));
    return false;
  }
  if (!packet.is(Operation::read_response) || flow.log.is_unseen(at)) {
    replies_.interrupt();
  }
  if (flow.log.is_unseen(at)) {
    ++findings.answers_to_unseen;
    answered_ = std::max(answered_, packet.covered(at));
    failed_ = packet.is_fatal_nak();
    return false;
  }
  if (!is_in_order) {
    judge_unordered(packet, at, flow);
  } else if (!packet.is(Operation::ack)) {
    judge_reply(packet, at, flow);
  } else if (is_ack(syndrome)) {
    judge_ack(packet, at, flow);
  } else if (is_rnr_nak(syndrome)) {
    judge_rnr_nak(packet, at, flow);
  } else if (!is_sequence_nak) {
    judge_fatal_nak(packet, at, flow);
  } else if (advance(packet, at, flow)) {
    judge_msn(packet, at, false, flow);
    gaps_.on_sequence_nak(packet, at, flow);
  }
  return true;
}

bool ResponderRules::may_have_come_again(Position at, const FlowContext& flow) const {
  return flow.findings.may_miss() &&
         (flow.log.went_back_turn > refused_turn_ || flow.log.next() == at + 1);
}

void ResponderRules::report_data_passed(const Packet& packet, Position unanswered,
                                        const FlowContext& flow) {
  Findings& findings = flow.findings;
  Breach breach = findings
                      .breach(packet, Rule::response_order, "the data for PSN {} has not been sent",
                              on_wire(unanswered))
                      .of(on_wire(unanswered), packet.psn.value());
  if (findings.may_miss()) {
    if (!packet.is(Operation::ack)) {
      no_data_.dispel();
    }
    constexpr unsigned needed = 4;
    no_data_.raise(std::move(breach), 0, Inference::Kind::response_missed, findings, needed);
  } else if (!data_passed_) {
    data_passed_ = std::move(breach);
    missing_ = unanswered;
  }
  if (!findings.at_tap()) {
    findings.confirm(data_passed_);
  }
}

bool ResponderRules::advance(const Packet& packet, Position position, const FlowContext& flow) {
  if (position < answered_) {
    flow.findings.add(packet, Rule::ack_went_back, "PSN {} was acknowledged before",
                      on_wire(answered_ - 1));
    return false;
  }
  gaps_.on_answer(packet, flow.log.position_of(packet.psn), flow);
  for (const Message& message : flow.log.from(answered_)) {
    const Position unanswered = std::max(message.first, answered_);
    if (unanswered >= position) {
      break;
    }
    if (message.fetches()) {
      report_data_passed(packet, unanswered, flow);
      break;
    }
    if (const std::optional<Position> taker = message.receive_position();
        taker && *taker >= answered_ && *taker < position && message.offers <= 0 &&
        !message.is_partial && !may_have_come_again(*taker, flow)) {
      flow.findings.add(packet, Rule::response_to_undelivered,
                        "PSN {} was refused and not delivered again", on_wire(*taker));
      break;
    }
    answered_frame_ = message.closed && message.end <= position ? message.frame : answered_frame_;
  }
  answered_ = position;
  return true;
}

void ResponderRules::judge_ack(const Packet& packet, Position at, const FlowContext& flow) {
  const bool is_repeat = at < answered_;
  // Only the answer to a duplicate names a fetch, and then its data have gone before.
  if (const Message* message = flow.log.find(at); !is_repeat && flow.findings.at_tap() &&
                                                  message != nullptr && message->fetches() &&
                                                  flow.log.went_back_turn < message->turn) {
    report_kind(packet, *message, flow.findings);
  }
  if (!advance(packet, at + 1, flow)) {
    return;
  }
  // It may carry a later MSN only if it answers a duplicate.
  judge_msn(packet, at + 1, is_repeat && (has_duplicates_ || !flow.findings.judges_silence()),
            flow);
  // With another credit code it has news of its own.
  const Acknowledge ack{at, packet.headers.aeth.syndrome};
  if (last_ack_ == ack) {
    if (duplicates_to_ack_ > 0) {
      --duplicates_to_ack_;
    } else if (duplicates_not_to_ack_ > 0) {
      --duplicates_not_to_ack_;
      flow.findings.add(packet, Rule::unrequested_duplicate_ack,
                        "it answers a duplicate WRITE packet without AckReq");
    }
  }
  last_ack_ = ack;
}

void ResponderRules::judge_rnr_nak(const Packet& packet, Position at, const FlowContext& flow) {
  if (!advance(packet, at, flow)) {
    return;
  }
  judge_msn(packet, at, false, flow);
  gaps_.on_rnr_nak(at);
  Message* message = flow.log.find(at);
  if (message == nullptr || message->is_partial) {
    return;
  }
  if (message->receive_position() != at) {
    flow.findings.add(packet, Rule::rnr_without_receive, "packet {} of {} takes no receive WQE",
                      at - message->first + 1, wire::info(message->first_opcode).name);
  } else if (message->offers > 0) {
    --message->offers;
  } else if (!flow.findings.may_miss()) {
    flow.findings.add(packet, Rule::nak_repeated, "the packet was not delivered again");
  }
  refused_turn_ = flow.findings.turn;
}

void ResponderRules::judge_fatal_nak(const Packet& packet, Position at, const FlowContext& flow) {
  failed_ = true;
  const Message* message = flow.log.find(at);
  if (message == nullptr) {
    return;
  }
  // A READ can fail after its response has begun, or when it is repeated.
  if ((message->is_read() && at < answered_) || advance(packet, at, flow)) {
    judge_msn(packet, at, message->is_read() || !flow.findings.judges_silence(), flow);
  }
}

void ResponderRules::judge_reply(const Packet& packet, Position at, const FlowContext& flow) {
  Message* message = flow.log.find(at);
  if (message == nullptr) {
    ++flow.findings.answers_to_forgotten;
    replies_.interrupt();
    return;
  }
  if (!judge_kind(packet, *message, flow.findings)) {
    return;
  }
  const ReplyRules::Place place{.at = at,
                                .is_new = at >= answered_,
                                .skips = at > std::max(answered_, message->first),
                                .is_all_answered = answered_ == flow.log.next()};
  if (place.is_new) {
    advance(packet, at, flow);
    answered_ = at + 1;
    answered_frame_ = message->end == answered_ ? message->frame : answered_frame_;
  }
  no_data_.dispel();
  const bool is_repeat = packet.is(Operation::read_response)
                             ? replies_.on_read_response(packet, place, *message, flow)
                             : replies_.on_atomic_ack(packet, place, *message, flow);
  if (packet.opcode->aeth) {
    judge_msn(packet, at + 1, is_repeat || !place.is_new, flow);
  }
}

void ResponderRules::judge_unordered(const Packet& packet, Position at, const FlowContext& flow) {
  const Message* message = flow.log.find(at);
  answered_ = std::max(answered_, packet.covered(at));
  if (message == nullptr) {
    flow.findings.answers_to_forgotten += at < flow.log.next() ? 1U : 0U;
    return;
  }
  if (!packet.is(Operation::ack) && judge_kind(packet, *message, flow.findings) &&
      message->is_read()) {
    judge_read_size(packet, Position{message->target.length} - (at - message->first) * flow.mtu,
                    flow);
  }
  if (packet.opcode->aeth) {
    judge_msn(packet, packet.covered(at), true, flow);
  }
}

}  // namespace nim::checker
