// NSCC, by the rules of Ultra Ethernet's htsim: a window from delay, ECN marks and trimmed packets.
#pragma once

#include "nim/rdma/cc/rate_control.hpp"
#include "nim/sim/parameters.hpp"

namespace nim::rdma::cc {

struct NsccConfig {
  std::optional<Time> target_delay;
  double max_window = 1.5;

  void declare(Parameters p);
};

class Nscc final : public RateControl {
 public:
  static constexpr Bytes state_size = (4_B * 2)    // The window, and the increase that is due.
                                      + (4_B * 2)  // The least round trip, and the mean delay.
                                      + (4_B * 4)  // The counts of bytes below.
                                      + (4_B * 3)  // The times below.
                                      + 1_B;       // Flags.

  Nscc(const NsccConfig& config, Rate line_rate) : config_(config), line_rate_(line_rate) {}

  [[nodiscard]] Rate rate() const override { return line_rate_; }
  /// The whole packets of `window`: one begins only if it fits.
  [[nodiscard]] std::optional<Bytes> congestion_window() const override;
  [[nodiscard]] double window() const { return window_; }

  void on_path(Time now, const PathFacts& path) override;
  void on_round_trip(Time now, const RoundTripSample& sample) override;
  void on_packets_lost(Time now, const LossReport& loss) override;

 private:
  [[nodiscard]] double max_window() const;
  void set_window(double bytes);
  void average(Time delay);
  /// True if the window is to heed nothing else of this signal.
  bool quick_adapt(Time now, bool congested, bool severe, Bytes in_flight);
  void increase(Bytes acknowledged, Time delay);
  void decrease(Time now);
  void apply_increase(Time now);

  NsccConfig config_;
  Rate line_rate_;
  PathFacts path_;
  Time target_;
  double scale_ = 1;  ///< The network's BDP, over that for which the gains were chosen.

  double window_ = 0;
  double increase_due_ = 0;  ///< Times the window.
  Time least_rtt_;
  Time mean_delay_;
  Bytes since_applied_;
  Bytes undelayed_;  ///< In a row.
  Bytes achieved_;   ///< In this period of quick adapt.
  Bytes to_ignore_;
  Time last_bonus_;
  Time next_decrease_;
  std::optional<Time> period_end_;
  bool increases_fast_ = false;
  bool was_trimmed_ = false;
};

}  // namespace nim::rdma::cc
