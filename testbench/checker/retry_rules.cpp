#include "testbench/checker/retry_rules.hpp"

#include <utility>

namespace nim::checker {
namespace {

constexpr unsigned most_retries = 7;
/// The standard lets a requester notice this late that its timer has run out.
constexpr std::uint64_t timeouts_allowed = 4;
/// At a tap, a requester may be software. If it acts later than this, only its timer made it.
constexpr std::uint64_t slowest_reaction_ps = 50'000'000'000;

std::uint64_t time_to_act_ps(const Findings& findings) {
  return std::max(findings.options.device_delay_ps, findings.at_tap() ? slowest_reaction_ps : 0);
}

}  // namespace

void RetryRules::on_request_sent(const Packet& packet, const Sending& sending,
                                 const FlowContext& flow) {
  if (fatal_nak_ && flow.findings.drops_nothing() &&
      packet.time_ps > fatal_nak_->time_ps + time_to_act_ps(flow.findings)) {
    flow.findings.add(packet, Rule::request_after_fatal_nak, "frame {} ended the connection",
                      fatal_nak_->frame);
  }
  if (sending.may_be_probe) {
    loss_ = loss_ && sending.at > loss_->at ? loss_ : std::nullopt;
    timer_from_ps_ = packet.time_ps;
  } else if (sending.goes_back || (loss_ && sending.at == loss_->at && !packet.is_inferred)) {
    // A damaged packet was never new, so its resend need not go back.
    if (loss_ && loss_->nak) {
      judge_reaction(packet, *loss_, flow);
    } else if (flow.findings.on_bench() || (sending.at == settled_ && flow.shows_reactions())) {
      judge_wait(packet.time_ps, flow, true);
    }
    count_retry(packet, sending.at, flow);
    loss_.reset();
    timer_from_ps_ = packet.time_ps;
  } else if (sending.is_new) {
    judge_wait(packet.time_ps, flow);
  }
  if (packet.wants_answer()) {
    if (asked_end_ <= settled_ || !timer_from_ps_) {
      asked_ = packet.culprit();
    }
    asked_end_ = std::max(asked_end_, sending.at + span_of(packet.headers, flow.mtu));
    timer_from_ps_ = timer_from_ps_.value_or(packet.time_ps);
  }
}

void RetryRules::on_request_damaged(const Packet& packet, Position at) {
  loss_ = loss_.value_or(Loss{packet.culprit(), at});
  if (packet.wants_answer()) {
    asked_end_ = std::max(asked_end_, at + 1);
    timer_from_ps_ = loss_->frame.frame == packet.frame ? timer_from_ps_.value_or(packet.time_ps)
                                                        : packet.time_ps;
  }
}

void RetryRules::on_response_delivered(const Packet& packet, Position settled,
                                       const FlowContext& flow) {
  const Position at = flow.log.position_of(packet.headers.psn);
  const wire::Syndrome syndrome = packet.headers.aeth.syndrome;
  if (packet.covered(at) > flow.log.next() || packet.covered(at) < settled_) {
    return;
  }
  timeouts_ = 0;
  retries_ = settled > settled_ && !packet.is_nak() ? 0 : retries_;
  settled_ = settled;
  timer_from_ps_ = asked_end_ > settled ? std::optional(packet.time_ps) : std::nullopt;
  if (packet.is_fatal_nak()) {
    fatal_nak_ = packet.culprit();
    timer_from_ps_.reset();
  } else if (!packet.is_nak()) {
    loss_ = loss_ && loss_->at > at ? loss_ : std::nullopt;
  } else if (is_rnr_nak(syndrome) || !loss_ || loss_->at != at || !loss_->nak) {
    loss_ = Loss{packet.culprit(), at, syndrome};
  }
  if (loss_ && loss_->nak && !fatal_nak_) {
    timer_from_ps_ = packet.time_ps + (is_rnr_nak(*loss_->nak) ? rnr_wait_ps(*loss_->nak) : 0);
  }
}

bool RetryRules::may_have_given_up(const Endpoint& requester) const {
  const bool was_refused = loss_ && loss_->nak && is_rnr_nak(*loss_->nak);
  return was_refused ? rnr_retries_ >= requester.rnr_retry.value_or(0) &&
                           requester.rnr_retry != most_retries
                     : timeouts_ >= requester.retry_count.value_or(1) ||
                           retries_ >= requester.retry_count.value_or(most_retries);
}

void RetryRules::finish(std::uint64_t now_ps, const FlowContext& flow) {
  // A capture does not show whether the QP is still there.
  if (flow.findings.on_bench() && !fatal_nak_ && !may_have_given_up(flow.requester)) {
    judge_wait(now_ps, flow);
    if (loss_ && loss_->nak && flow.requester.is_judged) {
      flow.findings.leave_open(
          fmt::format("no resend has yet followed the NAK in frame {}", loss_->frame.frame));
    }
  }
}

void RetryRules::judge_wait(std::uint64_t now_ps, const FlowContext& flow, bool ends_in_resend) {
  const Endpoint& requester = flow.requester;
  const std::uint64_t delay_ps = flow.findings.options.device_delay_ps;
  if (loss_ && loss_->nak == wire::Syndrome::sequence_error && flow.findings.drops_nothing() &&
      now_ps > loss_->frame.time_ps + time_to_act_ps(flow.findings)) {
    flow.findings.add(against(requester.is_judged, loss_->frame), Rule::nak_ignored,
                      "PSN {} is not sent again in the next {} ns", on_wire(loss_->at),
                      (now_ps - loss_->frame.time_ps) / 1000);
    loss_.reset();
    timer_from_ps_.reset();
  }
  // At a tap, an ACK that was missed would explain the silence, unless a resend ends it. Then the
  // tap may still have missed all the retries before that.
  const std::uint64_t tries = ends_in_resend && flow.findings.may_miss()
                                  ? requester.retry_count.value_or(most_retries) + 1
                                  : 1;
  const std::uint64_t timeout_ps = requester.ack_timeout_ps.value_or(0);
  if (timeout_ps == 0 || !timer_from_ps_ ||
      (!loss_ && !ends_in_resend && !flow.findings.on_bench()) ||
      now_ps <= *timer_from_ps_ + delay_ps +
                    tries * timeouts_allowed * std::max(timeout_ps, requester.least_timeout_ps)) {
    return;
  }
  flow.findings.add(against(requester.is_judged, loss_ ? loss_->frame : asked_),
                    Rule::timeout_missing, "PSN {} is not sent again for {} timeouts of {} ns",
                    on_wire(loss_ ? loss_->at : settled_), (now_ps - *timer_from_ps_) / timeout_ps,
                    timeout_ps / 1000);
  loss_.reset();
  timer_from_ps_.reset();
}

// One NAK may have been lost beyond the tap. The same fault after the next is the requester's.
void RetryRules::judge_reaction(const Packet& packet, const Loss& loss, const FlowContext& flow) {
  if (flow.findings.drops_nothing() && loss.nak == wire::Syndrome::sequence_error &&
      packet.time_ps > loss.frame.time_ps) {
    const std::uint64_t waited_ps = packet.time_ps - loss.frame.time_ps;
    if (waited_ps > time_to_act_ps(flow.findings)) {
      flow.findings.add(against(packet.is_judged, loss.frame), Rule::nak_ignored,
                        "PSN {} is sent again only after {} ns", on_wire(loss.at),
                        waited_ps / 1000);
      return;
    }
  }
  if (!flow.findings.at_tap() || !flow.shows_reactions() || packet.time_ps < loss.frame.time_ps) {
    return;
  }
  const wire::Syndrome nak = loss.nak.value_or(wire::Syndrome::sequence_error);
  const std::uint64_t waited_ps = packet.time_ps - loss.frame.time_ps;
  if (is_rnr_nak(nak) && waited_ps < rnr_wait_ps(nak) / 4 * 3) {
    early_.raise(flow.findings.breach(packet, Rule::rnr_wait, "frame {} asked for {} ns, not {}",
                                      loss.frame.frame, rnr_wait_ps(nak) / 1000, waited_ps / 1000),
                 0, Inference::Kind::lost_beyond_tap, flow.findings);
  } else if (is_rnr_nak(nak)) {
    early_.dispel();
  } else if (waited_ps >= time_to_act_ps(flow.findings)) {
    late_.raise(flow.findings.breach(loss.frame, Rule::nak_ignored,
                                     "only the timer brings PSN {} again", on_wire(loss.at)),
                0, Inference::Kind::lost_beyond_tap, flow.findings);
  } else {
    late_.dispel();
  }
}

void RetryRules::count_retry(const Packet& packet, Position to, const FlowContext& flow) {
  if (std::exchange(retried_, to) != to) {
    timeouts_ = rnr_retries_ = 0;
  }
  if (!flow.shows_reactions()) {
    return;
  }
  if (loss_ && loss_->nak && is_rnr_nak(*loss_->nak)) {
    const unsigned limit = flow.requester.rnr_retry.value_or(most_retries);
    if (++rnr_retries_ > limit && limit != most_retries) {
      flow.findings.add(packet, Rule::retries_exceeded, "retry {} after RNR NAKs; the limit is {}",
                        rnr_retries_, limit);
    }
    return;
  }
  ++retries_;
  if (const std::optional<unsigned> limit = flow.requester.retry_count;
      ++timeouts_ > limit.value_or(most_retries) && (limit || flow.findings.drops_nothing())) {
    flow.findings.add(packet,
                      limit.value_or(most_retries) == most_retries ? Rule::retries_unlimited
                                                                   : Rule::retries_exceeded,
                      "retry {} with no answer; the limit is {}", timeouts_,
                      limit.value_or(most_retries));
  }
}

}  // namespace nim::checker
