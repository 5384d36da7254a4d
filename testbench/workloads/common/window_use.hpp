#pragma once

#include <algorithm>
#include <cstdint>

#include "nim/sim/divisor.hpp"
#include "nim/sim/units.hpp"

namespace nim::workloads {

/// By Little's law, the time that requests were outstanding, over the number that may be, is the
/// time for which that bound was in full use.
class WindowUse {
 public:
  void add(Time outstanding) {
    ++requests_;
    sum_ += outstanding.value;
    least_ = std::min(least_, outstanding);
  }

  WindowUse& operator+=(const WindowUse& other) {
    requests_ += other.requests_;
    sum_ += other.sum_;
    least_ = std::min(least_, other.least_);
    return *this;
  }

  [[nodiscard]] std::uint64_t requests() const { return requests_; }
  [[nodiscard]] Time in_full_use(std::uint64_t allowed) const {
    return {requests_ > allowed ? static_cast<std::uint64_t>(sum_ / allowed) : 0};
  }
  /// If each had been as quick as the quickest.
  [[nodiscard]] Time unqueued(std::uint64_t allowed) const {
    return {static_cast<std::uint64_t>(sim::Wide{least_.value} * requests_ / allowed)};
  }

 private:
  std::uint64_t requests_ = 0;
  sim::Wide sum_ = 0;
  Time least_ = Time::never();
};

}  // namespace nim::workloads
