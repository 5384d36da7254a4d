#include "nim/egress/pacer.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

namespace nim::egress {
namespace {

double in_gbps(Rate rate) { return static_cast<double>(rate.value) / 1e9; }

}  // namespace

Pacer::Pacer(const sc_core::sc_module_name& name, sim::Context& context, rdma::cc::Config config,
             sim::Clock clock, const sim::PathFacts& path)
    : Clocked(name, context, clock),
      config_(std::move(config)),
      path_(path),
      unpaced_(path.line_rate, config_.pacing_slack, config_.pacing_burst) {}

void Pacer::step(Cycles now) {
  while (state_.feedback.due(now)) {
    if (state_.feedback.front().kind == Feedback::Kind::path) {
      begin_computing(state_.feedback.pop(), now);
    } else {
      take(state_.feedback.pop(), now);
    }
  }
  while (state_.computing.due(now)) {
    finish_computing(state_.computing.pop(), now);
  }
  while (state_.demands.due(now)) {
    take(state_.demands.pop(), now);
  }
  while (const sim::QpTimer* timer = state_.timers.expired(now)) {
    review(caught_up(timer->qp, clock().edge(now)), now);
  }
  state_.timers.tidy();
}

Cycles Pacer::next_work() const {
  return std::min({state_.feedback.next(), state_.demands.next(), state_.timers.next(),
                   state_.computing.next()});
}

Pacer::PacedQp& Pacer::caught_up(Qpn number, Time now) {
  constexpr std::size_t most_sampled = 64;
  PacedQp* qp = state_.qps.find(number.value);
  if (qp == nullptr) {
    qp = &state_.qps.make(number.value, PacedQp{{unpaced_}, {number}});
    if (state_.sampled.size() < most_sampled) {
      state_.sampled.push_back(number);
    }
  }
  qp->throttle.catch_up(now);
  return *qp;
}

void Pacer::take(const Feedback& news, Cycles now) {
  using Kind = rdma::cc::Notification::Kind;
  const Time time = clock().edge(now);
  PacedQp& qp = caught_up(news.qp, time);
  Throttle& throttle = qp.throttle;
  if (news.kind == Feedback::Kind::sent) {
    throttle.spacing.on_packet(clock().edge(now - 1_cycles), news.wire_bytes, news.more_follow);
    if (throttle.control) {
      throttle.control->on_sent(time, news.wire_bytes);
    }
  } else if (news.kind == Feedback::Kind::reset) {
    throttle = {unpaced_};
    qp.window.reset();
    qp.skipped = {};
  } else {
    if (!throttle.control) {
      throttle.control = config_.make(unpaced_.line_rate());
      throttle.catch_up(time);
    }
    throttle.control->on_notification(
        time, {news.kind == Feedback::Kind::cnp ? Kind::cnp : Kind::cnm, news.cnm_feedback});
    throttle.catch_up(time);
    log().debug(time, "QP {} is notified, and may send {:.3f} Gb/s", news.qp.value,
                in_gbps(throttle.spacing.rate));
  }
  if (qp.timer.running()) {
    throttle.catch_up(time);
    review(qp, now);
  }
}

void Pacer::begin_computing(Feedback news, Cycles now) {
  constexpr std::size_t most_waiting = 16;
  if (state_.computing.size() >= most_waiting && !news.path->loss) {
    ++state_.samples_skipped;
    caught_up(news.qp, clock().edge(now)).skipped += news.path->round_trip.acknowledged;
    return;
  }
  news.at = state_.computes_until = std::max(now, state_.computes_until) + config_.sample_cycles;
  state_.computing.push(std::move(news));
}

void Pacer::finish_computing(const Feedback& news, Cycles now) {
  const Time time = clock().edge(now);
  PacedQp& qp = caught_up(news.qp, time);
  if (!qp.throttle.control) {
    return;  // The QP has been reset.
  }
  if (const std::optional<sim::LossReport>& loss = news.path->loss) {
    qp.throttle.control->on_packets_lost(time, *loss);
  } else {
    news.path->round_trip.acknowledged += std::exchange(qp.skipped, 0_B);
    qp.throttle.control->on_round_trip(time, news.path->round_trip);
  }
  qp.throttle.catch_up(time);
  tell_window(qp, now);
  log().trace(time, "QP {} may send {:.3f} Gb/s, in a window of {} B", news.qp.value,
              in_gbps(qp.throttle.spacing.rate), qp.window.value_or(0_B).value);
  if (qp.timer.running()) {
    review(qp, now);
  }
}

void Pacer::tell_window(PacedQp& qp, Cycles now) {
  const std::optional<Bytes> window = qp.throttle.control->congestion_window();
  if (std::exchange(qp.window, window) != window) {
    windows.send({now + 1_cycles, qp.timer.qp, qp.epoch, window});
  }
}

void Pacer::take(const PacedDemand& demand, Cycles now) {
  PacedQp& qp = caught_up(demand.sender.qp, clock().edge(now));
  if (demand.mtu > 0_B) {
    if (!qp.throttle.control || qp.epoch != demand.sender.epoch) {
      sim::PathFacts path = path_;
      path.mtu = demand.mtu;
      path.packet = demand.packet;
      qp.epoch = demand.sender.epoch;
      qp.window.reset();
      qp.throttle.control = config_.make(path.line_rate);
      qp.throttle.control->on_path(clock().edge(now), path);
      qp.throttle.catch_up(clock().edge(now));
    }
    tell_window(qp, now);  // Its timers may have changed it.
  }
  if (std::exchange(qp.throttle.limit, demand.limit) != demand.limit) {
    qp.throttle.catch_up(clock().edge(now));
  }
  std::optional<Sender>& held = qp.held.at(static_cast<std::size_t>(demand.sender.role));
  let_go(qp, held, now);  // Its wait has ended, or it is from before a reset.
  if (demand.wait != PacedDemand::Wait::ended) {
    held = demand.sender;
  }
  if (demand.wait == PacedDemand::Wait::none) {
    let_go(qp, held, now);
  }
  review(qp, now);
}

void Pacer::review(PacedQp& qp, Cycles now) {
  sim::Spacing& spacing = qp.throttle.spacing;
  if (spacing.open_at() > clock().edge(now) && (qp.held[0] || qp.held[1])) {
    spacing.hold();
    state_.timers.start(qp.timer, clock().at_or_after(qp.throttle.next_change()));
    return;
  }
  qp.timer.stop();
  for (std::optional<Sender>& held : qp.held) {
    let_go(qp, held, now);
  }
}

void Pacer::let_go(const PacedQp& qp, std::optional<Sender>& held, Cycles now) {
  if (const std::optional<Sender> sender = std::exchange(held, std::nullopt)) {
    const sim::Spacing& spacing = qp.throttle.spacing;
    log().trace(clock().edge(now), "lets QP {} ask for a grant, at {:.3f} Gb/s", sender->qp.value,
                in_gbps(spacing.rate));
    allowances.send({now + 1_cycles, *sender, spacing, qp.throttle.limit == spacing.rate});
    to_scheduler.send({now + 1_cycles, *sender, true});
  }
}

void Pacer::report(sim::Statistics& out, Time /*end*/) const {
  out.count("samples_skipped", state_.samples_skipped);
}

void Pacer::sample(sim::Samples& out) {
  for (const Qpn number : state_.sampled) {
    const Throttle& throttle = caught_up(number, context().now()).throttle;
    const std::string qp = fmt::format("qp{}", number.value);
    out.add(qp, "rate_gbps", in_gbps(throttle.spacing.rate));
    if (const auto window =
            throttle.control ? throttle.control->congestion_window() : std::nullopt) {
      out.add(qp, "window_bytes", static_cast<double>(window->value));
    }
    if (const auto alpha =
            throttle.control ? throttle.control->alpha(context().now()) : std::nullopt) {
      out.add(qp, "alpha", *alpha);
    }
  }
}

}  // namespace nim::egress
