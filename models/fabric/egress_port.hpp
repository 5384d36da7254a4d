// The sending half of a switch port: its eight queues, who goes next, and both halves of PFC.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "models/fabric/plan.hpp"
#include "models/fabric/trim_share.hpp"
#include "models/port/link_schedule.hpp"
#include "nim/sim/frame.hpp"
#include "nim/sim/queues.hpp"
#include "nim/sim/wait_histogram.hpp"

namespace nim::fabric {

struct Queued {
  Frame frame;
  Time since;
  std::optional<SwitchPort> charged_to;  ///< The port that it came in by, if it is lossless.
  bool is_trimmed = false;
  bool wants_record = false;
};

class EgressPort {
 public:
  /// `schedule` is null for a link that never fails.
  EgressPort(const PortPlan& plan, const SwitchConfig& config, const port::LinkSchedule* schedule);

  [[nodiscard]] const port::LinkSchedule* schedule() const { return schedule_; }
  [[nodiscard]] bool has_change_due(Time now) const { return next_change_ <= now; }
  /// Takes in the link's next change. If it is then down, the caller must empty the queues.
  void take_change();
  [[nodiscard]] std::optional<port::FailureId> down() const { return down_; }
  [[nodiscard]] Time time_to_send(const Frame& frame) const {
    return wire_.duration(frame.length_on_wire());
  }

  void push(Priority priority, Queued&& queued);
  [[nodiscard]] Queued pop(Priority priority);
  [[nodiscard]] const sim::Fifo<Queued>& frames(Priority priority) const {
    return queues_[priority.value].frames;
  }
  [[nodiscard]] Bytes queued(Priority priority) const { return queues_[priority.value].bytes; }
  [[nodiscard]] Bytes peak(Priority priority) const { return queues_[priority.value].peak; }
  [[nodiscard]] PrioritySet occupied() const { return occupied_; }
  /// How long it will take to send all that it has, if nothing pauses it.
  [[nodiscard]] Time backlog(Time now) const {
    return excess(wire_.free_at(), now) + wire_.duration(wire_bytes_queued_);
  }

  /// A pause frame from the peer, ahead of the time `at` when it leaves the MAC.
  void hear(const wire::Pause& pause, Time at) { heard_.push({at + reaction_, pause}); }
  void obey_pauses(Time now);
  void ask_peer_to_stop(PrioritySet priorities) { pause_sender_.want(priorities); }
  /// Since when the queue has had frames and been paused, without a break; else `never`.
  [[nodiscard]] Time held_since(Priority priority, Time now) const;

  /// Whether the queue has been held for the watchdog's time. If so, the caller must empty it.
  [[nodiscard]] bool watchdog_fires(Priority priority, Time now);
  [[nodiscard]] bool discards(Priority priority, Time now) const {
    return now < queues_[priority.value].discards_until;
  }

  [[nodiscard]] bool is_free(Time now) const { return wire_.free_at() <= now; }
  [[nodiscard]] std::optional<Frame> pause_frame_due(const wire::MacAddress& source, Time now);
  /// The queue to send from, if any may.
  [[nodiscard]] std::optional<Priority> pick(Time now);
  /// Counts a frame that has just been popped against its class.
  void charge(Priority priority, const Queued& queued, Time now);
  /// For the frame that has just been popped, and is about to go. It leaves `port` open.
  [[nodiscard]] wire::HopRecord record(Priority priority, Time now) const;
  /// Puts a frame on the wire, and gives its times at the cage.
  [[nodiscard]] FrameTransfer transmit(Frame&& frame, Time now);
  /// The first moment from `now` on at which it has something to do.
  [[nodiscard]] Time next_service(Time now) const;

  [[nodiscard]] Time busy(Time end) const { return wire_.busy(end); }
  [[nodiscard]] const sim::PauseTimers& pauses() const { return pause_timers_; }
  /// How long the wire stood idle with a frame that only its cap held back.
  [[nodiscard]] Time time_capped() const { return time_capped_; }
  /// Queues that were never used are left out, but for those of `always`.
  void report(sim::Statistics& out, Time end, PrioritySet always) const;

 private:
  struct Queue {
    sim::Fifo<Queued> frames;
    Bytes bytes;
    Bytes peak;
    Time occupied_since;
    Time paused_since;
    Time discards_until;
    std::uint64_t packets_sent = 0;
    Bytes bytes_sent;
    sim::WaitHistogram waits;
  };
  struct HeardPause {
    Time at;
    wire::Pause pause;
  };

  [[nodiscard]] Time paused_until(Priority priority) const {
    return {pause_timers_.paused_until(priority).value};
  }

  const PfcConfig* pfc_;
  const port::LinkSchedule* schedule_;
  Time next_change_;
  std::optional<port::FailureId> down_;
  bool faces_switch_;
  bool must_retell_ = false;  ///< The link has come up, and its peer knows of no pause.
  Time mac_delay_;
  Time reaction_;
  sim::Serializer wire_;
  Bytes wire_bytes_queued_;
  PrioritySet occupied_;
  sim::Inbox<HeardPause> heard_;
  sim::PauseSender pause_sender_;
  sim::PauseTimers pause_timers_;
  sim::ClassArbiter arbiter_;
  sim::RateCaps caps_;
  TrimShare trim_share_;
  std::array<Queue, priority_count> queues_;
  Time time_capped_;
  std::uint64_t watchdog_events_ = 0;
};

}  // namespace nim::fabric
