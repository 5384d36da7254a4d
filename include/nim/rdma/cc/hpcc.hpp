// HPCC, by the rules of its authors' simulator: a rate and a window from the switches' telemetry.
#pragma once

#include "nim/rdma/cc/rate_control.hpp"
#include "nim/rdma/cc/rounds.hpp"
#include "nim/sim/parameters.hpp"

namespace nim::rdma::cc {

struct HpccConfig {
  double eta = 0.95;
  std::uint32_t max_stage = 5;
  std::optional<Rate> additive_step;
  Rate min_rate = 1_Gbps;

  [[nodiscard]] Rate step_for(Rate line_rate) const {
    return additive_step.value_or(line_rate / 2500);
  }
  void declare(Parameters p);
};

class Hpcc final : public RateControl {
 public:
  static constexpr Bytes state_size = (8_B * wire::Telemetry::most_hops)  // The last records.
                                      + (4_B * 3)  // The rate, the reference rate and U.
                                      + (4_B * 2)  // The times of the round and the last sample.
                                      + 2_B;       // The stage, and the count of records.

  Hpcc(const HpccConfig& config, Rate line_rate);

  [[nodiscard]] Rate rate() const override { return rate_; }
  [[nodiscard]] std::optional<Bytes> congestion_window() const override;
  [[nodiscard]] double utilization() const { return utilization_; }

  void on_path(Time /*now*/, const PathFacts& path) override { path_ = path; }
  void on_round_trip(Time now, const RoundTripSample& sample) override;

 private:
  /// A hop's u, and the time that this stands for.
  struct Load {
    double utilization = 0;
    Time span;
  };

  [[nodiscard]] Load load_between(const wire::HopRecord& before, const wire::HopRecord& after,
                                  Time since_last_sample) const;
  [[nodiscard]] Load heaviest_load(const wire::Telemetry& telemetry, Time since_last_sample) const;

  HpccConfig config_;
  Rate line_rate_;
  PathFacts path_;

  wire::Telemetry last_;
  Time last_sample_;
  Rounds rounds_;
  Rate rate_;
  Rate reference_;
  double utilization_ = 1;
  std::uint32_t stage_ = 0;
};

}  // namespace nim::rdma::cc
