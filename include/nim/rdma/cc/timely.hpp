// TIMELY, by the rules of the HPCC paper's simulator: a rate from the round trip and its gradient.
#pragma once

#include "nim/rdma/cc/rate_control.hpp"
#include "nim/rdma/cc/rounds.hpp"
#include "nim/sim/parameters.hpp"

namespace nim::rdma::cc {

struct TimelyConfig {
  Time t_low = 50_us;
  Time t_high = 500_us;
  Time min_rtt = 20_us;
  double beta = 0.8;
  std::optional<Rate> additive_step;
  Rate min_rate = 1_Gbps;

  [[nodiscard]] Rate step_for(Rate line_rate) const {
    return additive_step.value_or(line_rate / 1000);
  }
  void declare(Parameters p);
};

class Timely final : public RateControl {
 public:
  static constexpr Bytes state_size = 4_B          // The rate.
                                      + (4_B * 2)  // The last round trip, and its mean rise.
                                      + 4_B        // When the round began.
                                      + 1_B;       // Increases in a row.

  Timely(const TimelyConfig& config, Rate line_rate)
      : config_(config), line_rate_(line_rate), rate_(line_rate) {}

  [[nodiscard]] Rate rate() const override { return rate_; }
  void on_path(Time /*now*/, const PathFacts& path) override { path_ = path; }
  void on_round_trip(Time now, const RoundTripSample& sample) override;

 private:
  void adjust(Time rtt);
  void increase();
  void decrease(double excess_share);

  TimelyConfig config_;
  Rate line_rate_;
  PathFacts path_;

  Rounds rounds_;
  Rate rate_;
  Time last_rtt_;
  double gradient_ = 0;
  std::uint32_t increases_ = 0;
};

}  // namespace nim::rdma::cc
