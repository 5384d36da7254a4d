// What the QPs of each flow or workload have waited for in one module. No decision reads it.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <map>

#include "nim/sim/clock.hpp"
#include "nim/sim/frame.hpp"
#include "nim/sim/messages.hpp"
#include "nim/wire/ids.hpp"

namespace nim::rdma {

enum class QpWait : std::uint8_t {
  // The most that any one QP has had. A pace counts the time that its packets take at that rate.
  receive_credits,
  read_slots,
  fence,
  wqes,
  window,  ///< Its congestion control's.
  bitmap,
  miss,
  rate_limit,
  congestion,
  own_pace,
  message_gaps,  ///< A part of `own_pace`.
  // The time in which some QP sat one out.
  ack_timeout,
  rnr,
  gap_timeout,
  probe,
  // Summed over QPs.
  grant,
  none,
};

struct QpAccount {
  TrafficId traffic;
  std::array<Time, static_cast<std::size_t>(QpWait::none)> waits{};
  std::array<Time, 4> timers_counted_until{};
  /// Of the latest such timer.
  std::uint8_t timeout_code = 0;
  Time rnr_delay;

  [[nodiscard]] Time& operator[](QpWait wait) { return waits[static_cast<std::size_t>(wait)]; }
  [[nodiscard]] Time operator[](QpWait wait) const { return waits[static_cast<std::size_t>(wait)]; }

  /// `total` is all that one QP has had of this wait.
  void raise(QpWait wait, Time total) { (*this)[wait] = std::max((*this)[wait], total); }
  /// They come in the order of their ends, and what they overlap counts once.
  void add_timer(QpWait wait, Time from, Time until) {
    Time& counted = timers_counted_until.at(static_cast<std::size_t>(wait) -
                                            static_cast<std::size_t>(QpWait::ack_timeout));
    (*this)[wait] += excess(until, std::max(from, counted));
    counted = std::max(counted, until);
  }
  /// A timer may outlast the traffic, as when only a last ACK is lost.
  void end_timers_at(Time end) {
    for (std::size_t timer = 0; timer < timers_counted_until.size(); ++timer) {
      Time& wait = waits.at(static_cast<std::size_t>(QpWait::ack_timeout) + timer);
      wait = excess(wait, excess(timers_counted_until.at(timer), end));
    }
  }
};

/// Times what holds back the next request of one QP.
class RequesterWaits {
 public:
  void note(QpWait wait, Cycles at, const sim::Clock& clock, QpAccount& account) {
    if (wait == present_) {
      return;
    }
    at = std::max(at, since_);
    if (present_ != QpWait::none) {
      account.raise(present_,
                    clock.edge(totals_[static_cast<std::size_t>(present_)] += at - since_));
    }
    present_ = wait;
    since_ = at;
  }

 private:
  std::array<Cycles, static_cast<std::size_t>(QpWait::miss)> totals_{};
  Cycles since_;
  QpWait present_ = QpWait::none;
};

class WaitLedger {
 public:
  /// Set it before the traffic starts. A reset empties it.
  MishapSink on_mishap;

  /// For the QPs with these numbers that are made from now on.
  void assign(Qpn first, std::uint32_t count, TrafficId traffic);
  /// It stays where it is.
  [[nodiscard]] QpAccount& account_for(Qpn qp);
  [[nodiscard]] bool has(TrafficId traffic) const { return accounts_.contains(traffic); }
  [[nodiscard]] QpAccount account_of(TrafficId traffic) const;

  /// Charges a timer to an account, and to the module.
  void add_timer(QpAccount& account, QpWait wait, Time from, Time until);
  /// Of all traffic together.
  [[nodiscard]] std::uint64_t ack_timeouts() const { return ack_timeouts_; }
  [[nodiscard]] Time longest(QpWait wait) const;

 private:
  std::map<TrafficId, QpAccount> accounts_;
  std::map<Qpn, TrafficId> owners_;  ///< From each number on.
  QpAccount timers_;
  std::uint64_t ack_timeouts_ = 0;
};

}  // namespace nim::rdma
