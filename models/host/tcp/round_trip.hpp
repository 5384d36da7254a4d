// The smoothed round trip and the timeout of RFC 6298.
#pragma once

#include <algorithm>

#include "nim/sim/units.hpp"

namespace nim::host::tcp {

class RoundTrip {
 public:
  void add(Time sample) {
    if (is_known()) {
      variation_ = ((variation_ * 3) + excess(sample, smoothed_) + excess(smoothed_, sample)) / 4;
      smoothed_ = ((smoothed_ * 7) + sample) / 8;
    } else {
      smoothed_ = sample;
      variation_ = sample / 2;
    }
    least_ = std::min(least_, sample);
  }

  [[nodiscard]] bool is_known() const { return least_ != Time::never(); }
  // Each is zero until it is known.
  [[nodiscard]] Time smoothed() const { return smoothed_; }
  [[nodiscard]] Time least() const { return is_known() ? least_ : Time{}; }
  [[nodiscard]] Time timeout() const { return smoothed_ + (variation_ * 4); }

 private:
  Time smoothed_;
  Time variation_;
  Time least_ = Time::never();
};

}  // namespace nim::host::tcp
