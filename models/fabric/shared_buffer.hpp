// Who may hold how much of a switch's buffer, by dynamic thresholds, and who must be paused.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "models/fabric/plan.hpp"

namespace nim::fabric {

enum class Drop : std::uint8_t {
  headroom_overflow,
  queue_limit,
  buffer_full,
  pause_watchdog,
  oversize,
  no_route,
  lost_to_failure,
  bad_mac_control
};
inline constexpr std::size_t drop_count = static_cast<std::size_t>(Drop::bad_mac_control) + 1;

/// A lossless frame is charged to the port and priority that it came in by. A lossy one is held
/// against the egress queue that it joins.
class SharedBuffer {
 public:
  SharedBuffer(const SwitchPlan& plan, const SwitchConfig& config);

  /// Each returns why the frame is refused, if it is.
  [[nodiscard]] std::optional<Drop> admit_lossless(SwitchPort from, Priority priority, Bytes size);
  [[nodiscard]] std::optional<Drop> admit_lossy(Bytes queued, Bytes size);
  void release_lossless(SwitchPort from, Priority priority, Bytes size);
  void release_lossy(Bytes size) { shared_used_ -= size; }

  /// The priorities on which this port's peer should stop.
  [[nodiscard]] PrioritySet to_pause(SwitchPort port) const { return ports_[port.value].paused; }

  [[nodiscard]] Bytes used() const { return shared_used_ + headroom_used_; }
  [[nodiscard]] Bytes peak() const { return peak_; }
  /// Of any one priority.
  [[nodiscard]] Bytes headroom_peak(SwitchPort port) const {
    return ports_[port.value].headroom_peak;
  }

 private:
  struct Holding {
    Bytes shared;
    Bytes headroom;
  };
  struct Ingress {
    Bytes headroom_limit;
    Bytes headroom_peak;
    PrioritySet paused;
    std::array<Holding, priority_count> held{};
  };

  [[nodiscard]] Bytes shared_free() const { return shared_size_ - shared_used_; }
  [[nodiscard]] Bytes threshold(double alpha) const {
    return {static_cast<std::uint64_t>(alpha * static_cast<double>(shared_free().value))};
  }

  double lossless_alpha_;
  double lossy_alpha_;
  std::optional<Bytes> queue_limit_;
  Bytes xon_offset_;
  Bytes shared_size_;
  Bytes headroom_size_;
  Bytes shared_used_;
  Bytes headroom_used_;
  Bytes peak_;
  std::vector<Ingress> ports_;
};

}  // namespace nim::fabric
