#include "nim/rdma/cc/timely.hpp"

#include <algorithm>

#include "nim/rdma/cc/fractions.hpp"
#include "nim/rdma/cc/recovery.hpp"

namespace nim::rdma::cc {
namespace {

constexpr double newest_gradient_weight = 0.875;
constexpr std::uint32_t increases_before_hyper = 5;
constexpr std::uint64_t steps_in_hyper_increase = 5;

}  // namespace

void TimelyConfig::declare(Parameters p) {
  constexpr Bounds<Time> round_trips{100_ns, 1_s};
  p.add("t_low", t_low, round_trips, Origin::assumed,
        "A round trip below this always raises the rate");
  p.add("t_high", t_high, round_trips, Origin::assumed, "Any other above this always cuts it");
  p.add("min_rtt", min_rtt, round_trips, Origin::assumed,
        "A round trip that grows by this much in one round is a gradient of 1");
  p.add("beta", beta, {0, 1}, Origin::assumed,
        "The share of the rate that a gradient of 1 takes off");
  p.add_optional("additive_step", additive_step, rates, "auto", Origin::assumed,
                 "Rise of the rate in a round, fivefold after five; auto is 0.1% of the line rate");
  p.add("min_rate", min_rate, rates, Origin::assumed, "The rate is never cut below this");
}

void Timely::on_round_trip(Time now, const RoundTripSample& sample) {
  const bool first = !rounds_.have_begun();
  if (!rounds_.turn(now, sample, path_)) {
    return;
  }
  if (!first) {
    adjust(sample.rtt);
  }
  last_rtt_ = sample.rtt;
}

void Timely::adjust(Time rtt) {
  const double newest = (as_real(rtt) - as_real(last_rtt_)) / as_real(config_.min_rtt);
  gradient_ += newest_gradient_weight * (newest - gradient_);
  if (rtt < config_.t_low || (rtt <= config_.t_high && gradient_ <= 0)) {
    increase();
  } else {
    decrease(rtt > config_.t_high ? 1 - fraction_of(config_.t_high, rtt) : gradient_);
  }
}

void Timely::increase() {
  const Rate step = config_.step_for(line_rate_);
  const bool hyper = increases_ == increases_before_hyper;
  rate_ = std::min(rate_ + (hyper ? step * steps_in_hyper_increase : step), line_rate_);
  increases_ += hyper ? 0 : 1;
}

void Timely::decrease(double excess_share) {
  const Rate lower = scaled_by(rate_, std::max(1 - (config_.beta * excess_share), 0.0));
  rate_ = std::min(std::max(lower, config_.min_rate), line_rate_);
  increases_ = 0;
}

}  // namespace nim::rdma::cc
