#include "models/host/tcp/recovery.hpp"

#include <algorithm>
#include <cmath>

namespace nim::host::tcp {

std::uint32_t Recovery::room(std::uint32_t pipe) const {
  constexpr double plenty = 1 << 30;
  return static_cast<std::uint32_t>(std::clamp(window_.cwnd - pipe, 0.0, plenty));
}

void Recovery::on_sent(std::uint32_t segments, bool is_repeat, Time now) {
  sent_ += segments;
  if (is_repeat && repairs() && !first_repeat_) {
    first_repeat_ = timestamp_at(now);
  }
}

void Recovery::note_use(std::uint32_t pipe, bool is_limited, Range outstanding) {
  if (is_limited || outstanding.begin >= use_end_ || (!was_limit_ && pipe > most_used_)) {
    was_limit_ = is_limited;
    most_used_ = pipe;
    use_end_ = outstanding.end;
  }
}

void Recovery::begin(Signal signal, Bytes next) {
  // One round trip's marks and losses are one signal.
  if (phase_ == Phase::open) {
    before_ = window_;
    window_.ssthresh = control_->back_off(window_, signal);
    delivered_ = sent_ = 0;
    first_repeat_.reset();
    may_undo_ = signal != Signal::mark;
    owes_cwr_ = true;
  }
  phase_end_ = next;
  if (signal == Signal::timeout) {
    window_.cwnd = 1;
    phase_ = Phase::timed_out;
  } else {
    phase_ = signal == Signal::mark ? Phase::reducing : Phase::recovering;
  }
}

void Recovery::cut() {
  if (phase_ == Phase::open) {
    window_.cwnd = window_.ssthresh = control_->back_off(window_, Signal::loss);
    owes_cwr_ = true;
  }
}

bool Recovery::undo_if_spurious(std::uint32_t echoed_timestamp) {
  if (!repairs() || !std::exchange(may_undo_, false) ||
      (first_repeat_ && static_cast<std::int32_t>(echoed_timestamp - *first_repeat_) >= 0)) {
    return false;
  }
  window_ = {std::max(window_.cwnd, before_.cwnd), before_.ssthresh};
  control_->undo();
  phase_ = Phase::open;
  return true;
}

bool Recovery::end_if_past(Bytes acknowledged) {
  // The ACK for the end of a marked window may still echo its marks.
  if (phase_ == Phase::open || acknowledged < phase_end_ ||
      (phase_ == Phase::reducing && acknowledged == phase_end_)) {
    return false;
  }
  if (phase_ != Phase::timed_out) {
    window_.cwnd = window_.ssthresh;
  }
  return std::exchange(phase_, Phase::open) != Phase::reducing;
}

void Recovery::observe(const Delivery& delivery) {
  const bool ends_round = delivery.outstanding.begin > round_end_;
  if (ends_round) {
    round_end_ = delivery.outstanding.end;
  }
  control_->observe(delivery.news.bytes, delivery.is_marked, ends_round);
}

void Recovery::adjust(const Delivery& delivery, Time now, Time round_trip) {
  const double segments = delivery.news.segments;
  if (phase_ == Phase::open || phase_ == Phase::timed_out) {
    if (was_limit_ || (window_.cwnd < window_.ssthresh && window_.cwnd < 2.0 * most_used_)) {
      control_->grow(window_, delivery.may_grow ? segments : 0, now, round_trip);
    } else {
      control_->rest(now);
    }
    return;
  }
  delivered_ += delivery.news.segments;
  const auto delivered = static_cast<double>(delivered_);
  const auto sent = static_cast<double>(sent_);
  const double pipe = delivery.pipe;
  const double allowed =
      pipe > window_.ssthresh
          ? std::ceil(delivered * window_.ssthresh / before_.cwnd) - sent
          : std::min(window_.ssthresh - pipe,
                     std::max(delivered - sent, segments) + (delivery.moves_on_unharmed ? 1 : 0));
  // With nothing in flight, no ACK would come to allow more.
  window_.cwnd = pipe + std::max(allowed, sent_ == 0 || delivery.pipe == 0 ? 1.0 : 0.0);
}

}  // namespace nim::host::tcp
