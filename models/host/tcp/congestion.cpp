#include "models/host/tcp/congestion.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace nim::host::tcp {
namespace {

/// RFC 8257. It meets a loss as Reno does.
class Dctcp final : public CongestionControl {
 public:
  void observe(Bytes delivered, bool is_marked, bool ends_window) override {
    delivered_ += delivered;
    marked_ += is_marked ? delivered : 0_B;
    if (ends_window && delivered_ > 0_B) {
      const auto marked = static_cast<double>(std::exchange(marked_, {}).value);
      alpha_ +=
          gain * ((marked / static_cast<double>(std::exchange(delivered_, {}).value)) - alpha_);
    }
  }

 private:
  static constexpr double gain = 1.0 / 16;

  [[nodiscard]] double share_kept(const Window& /*window*/, Signal signal) override {
    return 1 - ((signal == Signal::mark ? alpha_ : 1) / 2);
  }

  double alpha_ = 1;
  Bytes delivered_;
  Bytes marked_;
};

/// RFC 9438, with fast convergence.
class Cubic final : public CongestionControl {
 public:
  void rest(Time now) override {
    // Time in which the window was not the limit does not count.
    if (epoch_ != Time::never()) {
      epoch_ += excess(now, std::exchange(last_ack_, std::max(now, last_ack_)));
    }
  }
  void undo() override {
    w_max_ = w_max_before_;
    epoch_ = Time::never();
  }

 private:
  static constexpr double c = 0.4;
  static constexpr double beta = 0.7;
  static constexpr double reno_alpha = 3 * (1 - beta) / (1 + beta);

  [[nodiscard]] double w_cubic(Time since_epoch) const {
    const double from_k = (to_ns(since_epoch) / 1e9) - k_;
    return (c * from_k * from_k * from_k) + w_max_;
  }

  void avoid_congestion(Window& window, double segments, Time now, Time round_trip) override {
    double& cwnd = window.cwnd;
    if (epoch_ == Time::never()) {
      epoch_ = now;
      w_est_ = cwnd;
      w_max_ = std::max(w_max_, cwnd);
      k_ = std::cbrt((w_max_ - cwnd) / c);
    }
    last_ack_ = now;
    const Time t = excess(now, epoch_);
    w_est_ += (w_est_ >= cwnd_prior_ ? 1 : reno_alpha) * segments / cwnd;
    if (w_cubic(t) < w_est_) {
      cwnd = std::max(cwnd, w_est_);
    } else {
      const double target = std::clamp(w_cubic(t + round_trip), cwnd, 1.5 * cwnd);
      cwnd += (target - cwnd) * std::min(1.0, segments / cwnd);
    }
  }

  [[nodiscard]] double share_kept(const Window& window, Signal signal) override {
    w_max_before_ = w_max_;
    w_max_ = window.cwnd < w_max_ ? window.cwnd * (1 + beta) / 2 : window.cwnd;
    if (signal == Signal::timeout) {
      w_max_ = 0;  // The next curve is then level where it begins.
    }
    cwnd_prior_ = window.cwnd;
    epoch_ = Time::never();
    return beta;
  }

  double w_max_ = 0;
  double w_max_before_ = 0;
  double cwnd_prior_ = 0;
  double w_est_ = 0;
  double k_ = 0;
  Time epoch_ = Time::never();
  Time last_ack_;
};

}  // namespace

void CongestionControl::grow(Window& window, double segments, Time now, Time round_trip) {
  const double in_slow_start = std::clamp(window.ssthresh - window.cwnd, 0.0, segments);
  window.cwnd += in_slow_start;
  if (segments > in_slow_start) {
    avoid_congestion(window, segments - in_slow_start, now, round_trip);
  }
}

void CongestionControl::avoid_congestion(Window& window, double segments, Time /*now*/,
                                         Time /*round_trip*/) {
  window.cwnd += segments / std::floor(window.cwnd);
}

double CongestionControl::back_off(const Window& window, Signal signal) {
  return std::max(2.0, std::floor(window.cwnd * share_kept(window, signal)));
}

std::unique_ptr<CongestionControl> make_congestion_control(Algorithm algorithm) {
  switch (algorithm) {
    case Algorithm::dctcp:
      return std::make_unique<Dctcp>();
    case Algorithm::cubic:
      return std::make_unique<Cubic>();
    case Algorithm::reno:
      break;
  }
  return std::make_unique<CongestionControl>();
}

}  // namespace nim::host::tcp
