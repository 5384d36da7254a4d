#include "nim/rdma/cc/hpcc.hpp"

#include <algorithm>

#include "nim/rdma/cc/fractions.hpp"
#include "nim/rdma/cc/recovery.hpp"

namespace nim::rdma::cc {
namespace {

/// Over more than this, a record's times cannot be told from those of an earlier one.
constexpr Time longest_record_gap = 1_ns * (wire::HopRecord::wrap_ns / 2);
/// Rounding takes a full port's share a little over 1. Only a damaged record takes it far.
constexpr double most_busy_share = 2;

Time between_records(std::uint32_t before_ns, std::uint32_t after_ns) {
  return 1_ns * ((after_ns - before_ns) % wire::HopRecord::wrap_ns);
}

}  // namespace

void HpccConfig::declare(Parameters p) {
  p.add("eta", eta, {0.1, 1}, Origin::assumed, "The share of the busiest link that it aims to use");
  p.add("max_stage", max_stage, {0, 255}, Origin::assumed,
        "Rounds of additive increase before it takes all that is free at once");
  p.add_optional("additive_step", additive_step, rates, "auto", Origin::assumed,
                 "Rise of the rate in each round; auto is 0.04% of the line rate");
  p.add("min_rate", min_rate, rates, Origin::assumed, "The rate is never cut below this");
}

Hpcc::Hpcc(const HpccConfig& config, Rate line_rate)
    : config_(config), line_rate_(line_rate), rate_(line_rate), reference_(line_rate) {}

std::optional<Bytes> Hpcc::congestion_window() const {
  if (rounds_.have_begun() && last_.count == 0) {
    return std::nullopt;  // No switch lies on the path, so there is no queue to bound.
  }
  return Bytes{static_cast<std::uint64_t>(path_.bandwidth_delay(path_.base_rtt) *
                                          fraction_of(rate_, line_rate_))};
}

Hpcc::Load Hpcc::load_between(const wire::HopRecord& before, const wire::HopRecord& after,
                              Time since_last_sample) const {
  const Time queue = 1_ns * wire::HopRecord::queue_unit_ns * std::min(before.queue, after.queue);
  const double queued = fraction_of(queue, path_.base_rtt);
  const Time span = between_records(before.time_ns, after.time_ns);
  if (before.port != after.port || span == 0_ns || span > longest_record_gap) {
    return {queued, since_last_sample};
  }
  const double busy = fraction_of(between_records(before.busy_ns, after.busy_ns), span);
  return {std::min(busy, most_busy_share) + queued, span};
}

Hpcc::Load Hpcc::heaviest_load(const wire::Telemetry& telemetry, Time since_last_sample) const {
  const auto hops =
      std::min<std::size_t>({telemetry.count, last_.count, wire::Telemetry::most_hops});
  Load heaviest{0, since_last_sample};
  for (std::size_t hop = 0; hop < hops; ++hop) {
    const Load load = load_between(last_.hops.at(hop), telemetry.hops.at(hop), since_last_sample);
    heaviest = load.utilization > heaviest.utilization ? load : heaviest;
  }
  return heaviest;
}

void Hpcc::on_round_trip(Time now, const RoundTripSample& sample) {
  const Time since_last_sample = now - last_sample_;
  const bool comparable = last_.count > 0 && since_last_sample <= longest_record_gap;
  const Load load = heaviest_load(sample.telemetry, since_last_sample);
  const bool new_round = rounds_.turn(now, sample, path_);
  last_ = sample.telemetry;
  last_sample_ = now;
  if (!comparable) {
    return;
  }

  const double weight = std::min(fraction_of(load.span, path_.base_rtt), 1.0);
  utilization_ += weight * (load.utilization - utilization_);

  const bool scales = utilization_ >= config_.eta || stage_ >= config_.max_stage;
  const double factor = scales ? config_.eta / std::max(utilization_, 1e-6) : 1;
  const Rate step = config_.step_for(line_rate_);
  const Rate scaled = scaled_by(reference_, std::min(factor, fraction_of(line_rate_, reference_)));
  rate_ = std::min(std::max(scaled + step, config_.min_rate), line_rate_);
  if (new_round) {
    reference_ = rate_;
    stage_ = scales ? 0 : stage_ + 1;
  }
}

}  // namespace nim::rdma::cc
