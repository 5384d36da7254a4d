// A QP's estimate of its round trip, after RFC 6298, and how long a silence may last.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "nim/sim/units.hpp"

namespace nim::rdma {

class RoundTrip {
 public:
  RoundTrip(Time guess, Time least_wait)
      : smoothed_(guess), variation_(guess / 2), least_wait_(least_wait) {}

  void add(Time sample) {
    if (!std::exchange(is_measured_, true)) {
      smoothed_ = sample;
      variation_ = sample / 2;
      return;
    }
    const Time error = std::max(sample, smoothed_) - std::min(sample, smoothed_);
    variation_ = ((variation_ * 3) + error) / 4;
    smoothed_ = ((smoothed_ * 7) + sample) / 8;
  }

  [[nodiscard]] Time smoothed() const { return smoothed_; }
  /// After this many probes that have gone unanswered. It stops growing at `limit`.
  [[nodiscard]] Time probe_wait(std::uint8_t probes, Time limit) const {
    Time wait = std::max(least_wait_, smoothed_ + std::max(smoothed_, variation_ * 4));
    for (; probes > 0 && wait < limit; --probes) {
      wait = wait * 2;
    }
    return std::min(wait, limit);
  }

 private:
  Time smoothed_;
  Time variation_;
  Time least_wait_;
  bool is_measured_ = false;
};

}  // namespace nim::rdma
