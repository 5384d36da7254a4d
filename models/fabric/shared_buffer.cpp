#include "models/fabric/shared_buffer.hpp"

#include <algorithm>

namespace nim::fabric {

SharedBuffer::SharedBuffer(const SwitchPlan& plan, const SwitchConfig& config)
    : lossless_alpha_(config.pfc.alpha),
      lossy_alpha_(config.lossy_alpha),
      queue_limit_(config.queue_limit),
      xon_offset_(config.pfc.xon_offset),
      shared_size_(excess(plan.buffer, plan.headroom)),
      headroom_size_(plan.buffer - shared_size_) {
  for (const PortPlan& port : plan.ports) {
    ports_.push_back({.headroom_limit = port.headroom});
  }
}

std::optional<Drop> SharedBuffer::admit_lossless(SwitchPort from, Priority priority, Bytes size) {
  Ingress& port = ports_[from.value];
  Holding& held = port.held[priority.value];
  if (size <= shared_free() && held.shared + size <= threshold(lossless_alpha_)) {
    held.shared += size;
    shared_used_ += size;
  } else {
    const bool over_limit = held.headroom + size > port.headroom_limit;
    const bool fits = !over_limit && headroom_used_ + size <= headroom_size_;
    // Only a departure ends a pause, so a port that holds nothing must not be paused.
    if (fits || held.shared + held.headroom > 0_B) {
      port.paused.insert(priority);
    }
    if (!fits) {
      return over_limit ? Drop::headroom_overflow : Drop::buffer_full;
    }
    held.headroom += size;
    headroom_used_ += size;
    port.headroom_peak = std::max(port.headroom_peak, held.headroom);
  }
  peak_ = std::max(peak_, used());
  return std::nullopt;
}

std::optional<Drop> SharedBuffer::admit_lossy(Bytes queued, Bytes size) {
  if (size > shared_free()) {
    return Drop::buffer_full;
  }
  if (queued + size > threshold(lossy_alpha_) ||
      (queue_limit_ && queued > 0_B && queued + size > *queue_limit_)) {
    return Drop::queue_limit;
  }
  shared_used_ += size;
  peak_ = std::max(peak_, used());
  return std::nullopt;
}

void SharedBuffer::release_lossless(SwitchPort from, Priority priority, Bytes size) {
  Ingress& port = ports_[from.value];
  Holding& held = port.held[priority.value];
  const Bytes of_headroom = std::min(size, held.headroom);
  held.headroom -= of_headroom;
  headroom_used_ -= of_headroom;
  held.shared -= size - of_headroom;
  shared_used_ -= size - of_headroom;
  if (port.paused.contains(priority) && held.headroom == 0_B &&
      held.shared <= excess(threshold(lossless_alpha_), xon_offset_)) {
    port.paused.erase(priority);
  }
}

}  // namespace nim::fabric
