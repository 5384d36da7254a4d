#include "testbench/checker/deadline_rules.hpp"

#include "testbench/checker/reply_rules.hpp"

namespace nim::checker {
namespace {

/// A responder drops a duplicate that is not its original's, or whose place a later fetch took.
bool must_fetch_again(const Packet& duplicate, Position at, Position settled,
                      const FlowContext& flow) {
  const Message* original = flow.log.find(at);
  return original != nullptr && is_answerable(duplicate, at, *original, flow.mtu) &&
         (at >= settled || std::ranges::none_of(flow.log.from(original->end), &Message::fetches));
}

bool has_waited_too_long(const Culprit& request, std::uint64_t now_ps, const FlowContext& flow) {
  return flow.findings.idle_times.has_idled(flow.responder.ip, request.time_ps, now_ps,
                                            flow.findings.options);
}

}  // namespace

void DeadlineRules::on_request_delivered(const Packet& packet, Position expected, Position settled,
                                         const FlowContext& flow) {
  const Position at = flow.log.position_of(packet.psn);
  if (has_failed_ || !flow.responder.is_judged || (barred_ && at > *barred_)) {
    return;
  }
  if (barred_ == at) {
    barred_.reset();
  }
  if (at > expected) {
    // One that reorders waits for as long as it likes.
    if (!gap_ && !flow.responder.reorders) {
      gap_ = Debt{packet.culprit(), expected};
    }
    return;
  }
  if (at == expected) {
    gap_.reset();  // `GapRules` sees to an answer that passes it with no NAK.
  }
  const bool fetches = packet.fetches();
  const bool is_repeated_fetch = fetches && at < expected;
  if (at < expected) {
    // The responder may start over from there, and give up the later data that it was sending.
    judge_answers(packet.time_ps, flow);
    std::erase_if(debts_,
                  [&](const Debt& each) { return each.end > at && (fetches || each.fetches); });
  }
  if (is_repeated_fetch ? must_fetch_again(packet, at, settled, flow) : packet.wants_answer()) {
    debts_.push_back(
        {packet.culprit(), at + span_of(packet.headers, flow.mtu), fetches, is_repeated_fetch});
  }
}

void DeadlineRules::on_response_sent(const Packet& packet, const FlowContext& flow) {
  const Position at = flow.log.position_of(packet.psn);
  judge_answers(packet.time_ps, flow);
  if (packet.is_nak()) {
    judge_gap(packet.time_ps, flow);
    gap_.reset();
    barred_ = at;
    has_failed_ = has_failed_ || packet.is_fatal_nak();
  } else if (barred_ <= at) {
    barred_.reset();
  }
  // That new data come before any later response is another rule's.
  std::erase_if(debts_, [&](const Debt& each) {
    if (packet.is_nak()) {
      return has_failed_ || !each.is_repeated_fetch || each.end > at;
    }
    return each.end <= at + 1 && !(each.is_repeated_fetch && packet.is(wire::Operation::ack));
  });
}

void DeadlineRules::judge_answers(std::uint64_t now_ps, const FlowContext& flow) {
  if (debts_.empty() || !has_waited_too_long(debts_.front().request, now_ps, flow)) {
    return;
  }
  const Debt& debt = debts_.front();
  flow.findings.add(against(true, debt.request), Rule::responder_silent,
                    "no answer for PSN {} in {} ns", on_wire(debt.end - 1),
                    (now_ps - debt.request.time_ps) / 1000);
  debts_.clear();
}

void DeadlineRules::judge_gap(std::uint64_t now_ps, const FlowContext& flow) {
  if (gap_ && has_waited_too_long(gap_->request, now_ps, flow)) {
    flow.findings.add(against(true, gap_->request), Rule::nak_missing,
                      "PSN {} is expected, and no NAK comes in {} ns", on_wire(gap_->end),
                      (now_ps - gap_->request.time_ps) / 1000);
    gap_.reset();
  }
}

void DeadlineRules::finish(std::uint64_t now_ps, const FlowContext& flow) {
  // A frame may be on its way out.
  const std::uint64_t seen_ps =
      now_ps - std::min(now_ps, wire_time_ps(flow.mtu, flow.findings.options));
  judge_answers(seen_ps, flow);
  judge_gap(seen_ps, flow);
  if (const std::optional<Debt> open = debts_.empty() ? gap_ : debts_.front()) {
    flow.findings.leave_open(
        fmt::format("the answer to frame {} is not yet due", open->request.frame));
  }
}

}  // namespace nim::checker
