#include "testbench/checker/resend_causes.hpp"

#include <array>
#include <utility>

namespace nim::checker {
namespace {

constexpr std::size_t most_causes = 8;
/// How far two times in a capture may be off, one against the other.
constexpr std::uint64_t clock_grain_ps = 2'000'000;
constexpr std::uint64_t rnr_unit_ps = 10'000'000;
constexpr std::array<std::uint64_t, 32> rnr_units_of_code{
    65536, 1,    2,    3,    4,    6,     8,     12,    16,    24,   32,
    48,    64,   96,   128,  192,  256,   384,   512,   768,   1024, 1536,
    2048,  3072, 4096, 6144, 8192, 12288, 16384, 24576, 32768, 49152};

}  // namespace

std::uint64_t rnr_wait_ps(wire::Syndrome syndrome) {
  return rnr_units_of_code.at(code_of(syndrome)) * rnr_unit_ps;
}

void ResendCauses::on_nak_delivered(const Packet& nak, Position at) {
  Cause cause{.at = at};
  if (const wire::Syndrome syndrome = nak.headers.aeth.syndrome;
      nak.opcode->aeth && is_rnr_nak(syndrome)) {
    cause.ready_ps = nak.time_ps + rnr_wait_ps(syndrome);
  }
  if (cause.ready_ps == 0) {
    wait_.reset();
  } else if (wait_ && wait_->at == at) {
    wait_->ready_ps = std::min(wait_->ready_ps, cause.ready_ps);
  } else {
    wait_ = Wait{at, nak.time_ps, cause.ready_ps};
  }
  if (causes_.size() < most_causes) {
    causes_.push_back(cause);
    return;
  }
  // Merged so that it excuses whatever either would.
  Cause& last = causes_.back();
  last = {std::max(last.at, at), std::min(last.ready_ps, cause.ready_ps), last.uses + 1};
}

bool ResendCauses::may_have_timed_out(std::uint64_t now_ps, const Message& message,
                                      const FlowContext& flow) const {
  const std::optional<std::uint64_t>& timeout_ps = flow.requester.ack_timeout_ps;
  if (!timeout_ps) {
    return true;
  }
  // An ACK that was delivered may have been dropped, so it need not have restarted the timer.
  const std::uint64_t started_ps = std::max(
      timer_restarted_ps_, flow.findings.judges_silence() ? message.waiting_since_ps
                                                          : flow.log.messages().front().sent_ps);
  // A capture's times are those at which software got round to each frame.
  const std::uint64_t jitter_ps = flow.findings.at_tap() ? *timeout_ps / 4 : 0;
  return *timeout_ps != 0 &&
         now_ps + flow.findings.options.device_delay_ps + jitter_ps >= started_ps + *timeout_ps;
}

void ResendCauses::on_going_back(const Packet& packet, const Step& step, const FlowContext& flow) {
  const Position to = step.to;
  const Message* message = flow.log.find(to);
  const std::optional<Wait> wait = std::exchange(wait_, std::nullopt);
  // A response dropped inside the requester makes the next one an implied NAK.
  if (message == nullptr || message->is_partial || (message->fetches() && step.passed > to)) {
    return;
  }
  const std::uint64_t now_ps = packet.time_ps + (flow.findings.at_tap() ? clock_grain_ps : 0);
  const auto is_ready = [now_ps](const Cause& cause) { return cause.ready_ps <= now_ps; };
  const auto cause = std::ranges::min_element(
      causes_, {}, [&](const Cause& each) { return std::pair{!is_ready(each), each.at}; });
  const bool by_timer = may_have_timed_out(packet.time_ps, *message, flow);
  if (std::ranges::none_of(causes_, [](const Cause& each) { return each.ready_ps == 0; })) {
    timer_restarted_ps_ = packet.time_ps;
  }
  const auto report_wait = [&](Position at, std::uint64_t ready_ps) {
    flow.findings.add(packet, Rule::rnr_wait, "{} ns of the wait for PSN {} remain",
                      (ready_ps - packet.time_ps) / 1000, on_wire(at));
  };
  if (by_timer) {
    // Any NAK keeps its use: it may yet cause a step of its own. But an RNR NAK that the requester
    // must have taken in has stopped its timer.
    if (flow.findings.on_bench() && wait && wait->at == to && step.passed <= to &&
        now_ps > wait->from_ps + flow.findings.options.device_delay_ps && now_ps < wait->ready_ps) {
      report_wait(to, wait->ready_ps);
    }
  } else if (cause == causes_.end()) {
    Breach breach =
        flow.findings.breach(packet, Rule::resend_without_cause,
                             "no NAK accounts for it, and the ACK timer cannot have run out");
    if (flow.findings.may_miss() && (step.may_be_naked || message->fetches())) {
      missed_nak_.raise(std::move(breach), to, Inference::Kind::response_missed, flow.findings);
    } else {
      flow.findings.add(std::move(breach));
    }
  } else {
    if (!is_ready(*cause)) {
      report_wait(cause->at, cause->ready_ps);
    }
    --cause->uses;
  }
  std::erase_if(causes_,
                [&step](const Cause& each) { return each.uses == 0 || each.at < step.start; });
}

}  // namespace nim::checker
