// When a completion queue interrupts the host. See docs/model/tcp.md.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <unordered_map>

#include "nim/sim/clock.hpp"
#include "nim/sim/control.hpp"
#include "nim/sim/queues.hpp"

namespace nim::rdma {

class Interrupts {
 public:
  /// It begins armed.
  void open(CqNumber cq, const InterruptSetup& setup, const sim::Clock& clock) {
    vectors_[cq.value] = {setup.vector, clock.at_or_after(setup.interval), setup.completions};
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

  [[nodiscard]] Cycles next_work() const { return alarms_.next(); }
  /// Where to write an interrupt that is due.
  [[nodiscard]] std::optional<Address> expire(Cycles now) {
    while (alarms_.due(now)) {
      const Alarm alarm = alarms_.pop();
      if (Vector& vector = *alarm.vector; vector.due == alarm.at) {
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
      alarms_.push({due, &vector});
    }
  }

  std::unordered_map<std::uint32_t, Vector> vectors_;
  sim::Inbox<Alarm> alarms_;
};

}  // namespace nim::rdma
