// When a completion queue interrupts the host. See docs/model/tcp.md.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <unordered_map>
#include <utility>

#include "nim/sim/clock.hpp"
#include "nim/sim/control.hpp"
#include "nim/sim/queues.hpp"

namespace nim::rdma {

class Interrupts {
 public:
  /// It begins armed. The clock must outlive it.
  void open(CqNumber cq, const InterruptSetup& setup, const sim::Clock& clock) {
    vectors_[cq.value] = {setup.vector, clock.at_or_after(setup.interval), setup.completions};
    clock_ = &clock;
  }
  void on_entry(CqNumber cq, Cycles at) {
    Vector& vector = vectors_.at(cq.value);
    ++vector.written;
    consider(vector, at);
  }
  /// The host has taken `consumed` entries, modulo 2^32, and wants to hear of any beyond them.
  void arm(CqNumber cq, std::uint32_t consumed, Cycles at) {
    Vector& vector = vectors_.at(cq.value);
    vector.consumed = widen_count(vector.consumed, consumed);
    vector.is_armed = true;
    consider(vector, at);
  }

  /// The time that moderation has held interrupts back, on the queue that had the most.
  [[nodiscard]] Time longest_held() const { return longest_held_; }
  [[nodiscard]] Cycles next_work() const { return alarms_.next(); }
  /// Where to write an interrupt that is due.
  [[nodiscard]] std::optional<Address> expire(Cycles now) {
    while (alarms_.due(now)) {
      const Alarm alarm = alarms_.pop();
      if (Vector& vector = *alarm.vector; vector.due == alarm.at) {
        vector.held += now - std::exchange(vector.wanted, Cycles::never());
        longest_held_ = std::max(longest_held_, clock_->edge(vector.held));
        vector.is_armed = false;
        vector.due = Cycles::never();
        vector.quiet_until = now + vector.interval;
        return vector.address;
      }
    }
    return std::nullopt;
  }

 private:
  struct Vector {
    Address address;
    Cycles interval;
    std::uint32_t completions = 1;
    std::uint64_t written = 0;
    std::uint64_t consumed = 0;
    Cycles quiet_until;
    Cycles due = Cycles::never();
    Cycles wanted = Cycles::never();
    Cycles held;
    bool is_armed = true;
  };
  struct Alarm {
    Cycles at;
    Vector* vector = nullptr;
  };

  void consider(Vector& vector, Cycles at) {
    const std::uint64_t waiting = vector.written - vector.consumed;
    const Cycles due = waiting >= vector.completions ? at : std::max(at, vector.quiet_until);
    if (vector.is_armed && waiting > 0 && due < vector.due) {
      vector.due = due;
      vector.wanted = std::min(vector.wanted, at);
      alarms_.push({due, &vector});
    }
  }

  std::unordered_map<std::uint32_t, Vector> vectors_;
  sim::Inbox<Alarm> alarms_;
  const sim::Clock* clock_ = nullptr;
  Time longest_held_;
};

}  // namespace nim::rdma
