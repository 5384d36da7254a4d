#include "nim/rdma/cc/nscc.hpp"

#include <algorithm>

#include "nim/rdma/cc/fractions.hpp"

namespace nim::rdma::cc {
namespace {

// The gains are for 100G and this round trip, and scale from there.
constexpr Time nscc_reference_rtt = 12_us;
constexpr double nscc_reference_bdp = 150'000;

// In MTUs for each window that is acknowledged.
constexpr double proportional_gain = 4;
constexpr double fair_gain = 5;
constexpr double bonus_gain = 0.15;

constexpr double fast_gain = 0.25;
constexpr Time negligible_delay = 1_us;
constexpr double decrease_gain = 0.8;
constexpr double newest_delay_weight = 0.0125;
constexpr std::uint64_t packets_between_increases = 8;
constexpr std::uint64_t targets_in_severe_delay = 4;
/// Quick adapt is for a QP that gets less than this share of its largest window through.
constexpr double starved_share = 1.0 / 8;

}  // namespace

void NsccConfig::declare(Parameters p) {
  p.add_optional("target_delay", target_delay, {100_ns, 1_s}, "auto", Origin::assumed,
                 "Queueing that it aims for; auto is base_rtt, or 3/4 of it where switches trim");
  p.add("max_window", max_window, {0.1, 100}, Origin::assumed,
        "The first and largest window, in bandwidth-delay products");
}

void Nscc::on_path(Time now, const PathFacts& path) {
  path_ = path;
  target_ = config_.target_delay.value_or(path.trims ? path.base_rtt * 3 / 4 : path.base_rtt);
  scale_ = path.bandwidth_delay(path.base_rtt) / nscc_reference_bdp;
  least_rtt_ = path.base_rtt;
  last_bonus_ = now;
  set_window(max_window());
}

std::optional<Bytes> Nscc::congestion_window() const {
  return path_.packet * static_cast<std::uint64_t>(window_ / std::max(as_real(path_.packet), 1.0));
}

double Nscc::max_window() const { return config_.max_window * path_.bandwidth_delay(least_rtt_); }

void Nscc::set_window(double bytes) {
  window_ = std::max(std::min(bytes, max_window()), as_real(path_.packet));
}

void Nscc::average(Time delay) {
  mean_delay_ =
      scaled_by(mean_delay_, 1 - newest_delay_weight) + scaled_by(delay, newest_delay_weight);
}

void Nscc::on_round_trip(Time now, const RoundTripSample& sample) {
  achieved_ += sample.acknowledged;
  since_applied_ += sample.acknowledged;
  to_ignore_ = excess(to_ignore_, sample.acknowledged);
  least_rtt_ = std::min(least_rtt_, sample.rtt);
  const Time delay = sample.rtt - least_rtt_;
  // Delay with no mark is of a queue that has since drained, or of one bad path among many.
  average(!sample.marked && delay > target_ ? least_rtt_ / 4 : delay);

  const bool severe = delay > target_ * targets_in_severe_delay;
  if (quick_adapt(now, sample.marked, severe, sample.in_flight)) {
    return;
  }
  if (!sample.marked) {
    increase(sample.acknowledged, delay);
  } else if (delay >= target_) {
    decrease(now);
  }
  set_window(window_);  // Its bound falls with the least round trip.
  if (since_applied_ > path_.packet * packets_between_increases ||
      now - last_bonus_ > path_.base_rtt) {
    apply_increase(now);
  }
}

void Nscc::on_packets_lost(Time now, const LossReport& loss) {
  to_ignore_ = excess(to_ignore_, loss.bytes);
  if (loss.kind == LossReport::Kind::trimmed) {
    least_rtt_ = loss.rtt > 0_ns ? std::min(least_rtt_, loss.rtt) : least_rtt_;
    average(path_.base_rtt);
    was_trimmed_ = true;
    if (quick_adapt(now, true, true, loss.in_flight)) {
      return;
    }
  }
  set_window(window_ - as_real(loss.bytes));
}

bool Nscc::quick_adapt(Time now, bool congested, bool severe, Bytes in_flight) {
  bool settled = congested && to_ignore_ > 0_B;
  if (!settled && (!period_end_ || now > *period_end_)) {
    settled = period_end_ && (was_trimmed_ || severe) &&
              as_real(achieved_) < max_window() * starved_share;
    if (settled) {
      set_window(as_real(achieved_));
      to_ignore_ = in_flight;
      was_trimmed_ = false;
    }
    achieved_ = {};
    period_end_ = now + least_rtt_ + target_;
  }
  if (settled) {
    increase_due_ = 0;
    since_applied_ = {};
  }
  return settled;
}

void Nscc::increase(Bytes acknowledged, Time delay) {
  const double scaled = scale_ * as_real(acknowledged);
  if (delay >= target_) {
    increase_due_ += fair_gain * as_real(path_.mtu) * scaled;
    return;
  }
  const bool undelayed = delay < negligible_delay;
  undelayed_ = undelayed ? undelayed_ + acknowledged : 0_B;
  increases_fast_ = undelayed && (increases_fast_ || as_real(undelayed_) > window_);
  if (increases_fast_) {
    set_window(window_ + (fast_gain * scaled));
  } else {
    increase_due_ += proportional_gain * as_real(path_.mtu) * scaled *
                     fraction_of(target_ - delay, nscc_reference_rtt);
  }
}

void Nscc::decrease(Time now) {
  increases_fast_ = false;
  undelayed_ = {};
  if (mean_delay_ > target_ && now > next_decrease_) {
    const double kept = 1 - (decrease_gain * fraction_of(mean_delay_ - target_, mean_delay_));
    set_window(window_ * std::max(kept, 0.5));
    next_decrease_ = now + least_rtt_;
  }
}

void Nscc::apply_increase(Time now) {
  double rise = increase_due_ / window_;
  if (now - last_bonus_ >= path_.base_rtt) {
    rise += bonus_gain * as_real(path_.mtu) * scale_;
    last_bonus_ = now;
  }
  set_window(window_ + rise);
  increase_due_ = 0;
  since_applied_ = {};
}

}  // namespace nim::rdma::cc
