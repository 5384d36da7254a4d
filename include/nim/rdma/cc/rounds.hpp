// "Once for each round trip", for a control that must see what one change did before the next.
#pragma once

#include "nim/sim/path_signals.hpp"

namespace nim::rdma::cc {

class Rounds {
 public:
  [[nodiscard]] bool have_begun() const { return began_ != Time::never(); }

  /// Begins the next round if this is the first sample, or its packet was begun in the present one.
  bool turn(Time now, const sim::RoundTripSample& sample, const sim::PathFacts& path) {
    if (have_begun() && sample.sent_at < began_ + path.fetch_delay) {
      return false;
    }
    began_ = now;
    return true;
  }

 private:
  Time began_ = Time::never();
};

}  // namespace nim::rdma::cc
