// The rings that the module writes and software polls: completions, events and raw frames.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>

#include "models/host/cpu.hpp"
#include "models/host/memory.hpp"
#include "models/host/verbs_types.hpp"

namespace nim::host {

/// A part of `Verbs`, which says what each call does.
class CompletionQueues {
 public:
  CompletionQueues(DeviceControl& device, Memory& memory, Cpu& cpu, const Config& config)
      : device_(device),
        memory_(memory),
        cpu_(cpu),
        poll_cost_(config.cpu.poll_cost),
        raw_slots_(config.raw_ring) {}

  [[nodiscard]] CompletionQueue& create(std::uint64_t entries, Thread* poller,
                                        std::optional<InterruptSetup> interrupt = {});
  void open_event_queue(Thread& poller);
  void open_raw_queue(Thread& poller);
  void require_own(const CompletionQueue& cq) const;
  /// Takes a QP's name off its unpolled completions, but for receives that a shared queue must get
  /// back.
  void strike_out(Qpn qp, bool shares_receives);

  /// Empty if the module has not written it yet.
  [[nodiscard]] sim::Payload next_entry(Thread& thread, CompletionQueue& queue);
  [[nodiscard]] std::optional<Event> poll_event(Thread& thread);
  [[nodiscard]] std::optional<sim::Payload> poll_raw(Thread& thread);

  [[nodiscard]] bool has_event_queue() const { return events_.has_value(); }
  [[nodiscard]] std::uint64_t raw_frames_polled() const;
  [[nodiscard]] std::uint64_t entries_polled() const { return entries_polled_; }
  void reset();

 private:
  DeviceControl& device_;
  Memory& memory_;
  Cpu& cpu_;
  Time poll_cost_;
  std::uint32_t raw_slots_;

  std::uint64_t entries_polled_ = 0;
  std::deque<CompletionQueue> cqs_;
  std::optional<CompletionQueue> events_;
  RawQueueSetup raw_;
  CompletionQueue* raw_cq_ = nullptr;
};

}  // namespace nim::host
