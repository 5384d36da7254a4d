// A congestion control of one's own that measures its path: Swift, with htsim's rules and values.
#include <algorithm>
#include <cmath>
#include <exception>
#include <memory>

#include <fmt/core.h>
#include <nlohmann/json.hpp>
#include <systemc>

#include "nim/rdma/cc/fractions.hpp"
#include "nim/rdma/cc/rate_control.hpp"
#include "testbench/scenario/load.hpp"
#include "testbench/system/simulation.hpp"

namespace {

using namespace nim;
using namespace nim::rdma::cc;

/// What the example prints, over all QPs.
struct Tally {
  Time round_trips;
  Time targets;
  std::uint64_t samples = 0;
};

class Swift final : public RateControl {
 public:
  /// The window, the last round trip and the time of the last cut; and a count of timeouts.
  static constexpr Bytes state_size = (4_B * 3) + 1_B;

  Swift(Rate line_rate, Tally& tally) : line_rate_(line_rate), tally_(&tally) {}

  void on_path(Time /*now*/, const PathFacts& path) override {
    path_ = path;
    rtt_ = path.base_rtt;
    window_ = path.bandwidth_delay(path.base_rtt) / as_real(path.packet);
  }

  [[nodiscard]] std::optional<Bytes> congestion_window() const override {
    return scaled_by(path_.packet, window_);
  }
  /// A window of less than a packet is one packet in several round trips.
  [[nodiscard]] Rate rate() const override {
    const double share = window_ * as_real(path_.packet) / path_.bandwidth_delay(rtt_);
    return window_ < 1 ? std::max(scaled_by(line_rate_, share), 1_Mbps) : line_rate_;
  }

  void on_round_trip(Time now, const RoundTripSample& sample) override {
    rtt_ = sample.rtt;
    timeouts_ = 0;
    const Time goal = target();
    if (rtt_ < goal) {
      const double packets = fraction_of(sample.acknowledged, path_.packet);
      const double most = path_.bandwidth_delay(goal) / as_real(path_.packet);
      window_ = std::min(window_ + (packets / std::max(window_, 1.0)), most);
    } else {
      cut(now, std::min(beta * fraction_of(rtt_ - goal, rtt_), deepest_cut));
    }
    tally_->round_trips += rtt_;
    tally_->targets += goal;
    ++tally_->samples;
  }

  void on_packets_lost(Time now, const LossReport& loss) override {
    timeouts_ += loss.kind == LossReport::Kind::timeout ? 1 : 0;
    cut(now, deepest_cut);
    window_ = timeouts_ >= 5 ? least_window : window_;
  }

 private:
  static constexpr Time fixed_target = 23_us;  // 20 us, and 3 us for the one switch.
  static constexpr Time flow_range = 100_us;
  static constexpr double beta = 0.8;
  static constexpr double deepest_cut = 0.5;
  static constexpr double least_window = 0.001;

  /// A small window means many flows, which are allowed a longer queue.
  [[nodiscard]] Time target() const {
    const auto crowding = [](double window) { return (1 / std::sqrt(window)) - 0.1; };
    return fixed_target +
           scaled_by(flow_range, std::clamp(crowding(window_) / crowding(0.1), 0.0, 1.0));
  }

  void cut(Time now, double share) {
    if (now >= last_cut_ + rtt_) {
      window_ = std::max(window_ * (1 - share), least_window);
      last_cut_ = now;
    }
  }

  Rate line_rate_;
  Tally* tally_;
  PathFacts path_;
  double window_ = 1;  ///< In packets.
  Time rtt_;
  Time last_cut_;
  int timeouts_ = 0;
};

int run_example() {
  // The algorithm chooses the signals: timely's are round trips, marks and losses.
  scenario::Scenario incast = scenario::parse(R"(
    sim.payload = "virtual"
    nim.cc.algorithm = "timely"
    topology = { kind = "star", nodes = 9 }
    flow = [{ name = "incast", from = "1-8", to = 0, count = 8 }])");
  Tally tally;
  for (scenario::NodeConfig& node : incast.nodes) {
    node.nim.cc.own_state = Swift::state_size;
    node.nim.cc.own_algorithm = [&tally](Rate line_rate) {
      return std::make_unique<Swift>(line_rate, tally);
    };
  }

  system::Simulation simulation(incast);
  simulation.run();

  const auto goodput = simulation.measurements()["flows"]["incast"]["goodput_gbps"].get<double>();
  const auto samples = static_cast<double>(tally.samples);
  const double rtt_us = to_ns(tally.round_trips) / samples / 1e3;
  const double target_us = to_ns(tally.targets) / samples / 1e3;
  fmt::print("{:.1f} Gb/s in all, with a mean round trip of {:.1f} us for a target of {:.1f} us\n",
             goodput, rtt_us, target_us);
  return simulation.finished() && goodput > 370 && std::abs(rtt_us / target_us - 1) < 0.1 ? 0 : 1;
}

}  // namespace

int sc_main(int /*argc*/, char** /*argv*/) {
  try {
    return run_example();
  } catch (const std::exception& error) {
    fmt::print(stderr, "swift_example: {}\n", error.what());
    return 1;
  }
}
