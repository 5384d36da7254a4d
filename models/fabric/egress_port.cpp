#include "models/fabric/egress_port.hpp"

#include <algorithm>
#include <limits>
#include <utility>

#include <fmt/core.h>

namespace nim::fabric {
namespace {

/// The pause timers count its cycles, so here a cycle is a picosecond.
constexpr sim::Clock picoseconds{Frequency{picoseconds_per_second}};

}  // namespace

EgressPort::EgressPort(const PortPlan& plan, const SwitchConfig& config,
                       const port::LinkSchedule* schedule)
    : pfc_(&config.pfc),
      schedule_(schedule),
      next_change_(schedule != nullptr ? Time{} : Time::never()),
      faces_switch_(plan.peer.has_value()),
      mac_delay_(plan.link.mac_pcs_delay),
      reaction_(sim::pause_time(config.pfc.reaction, plan.link.rate)),
      wire_(sim::Period::of_byte(plan.link.rate)),
      pause_sender_(picoseconds, plan.link.rate, config.pfc),
      pause_timers_(picoseconds, plan.link.rate, plan.lossless),
      arbiter_(config.ets),
      caps_(config.ets),
      trim_share_(config) {}

void EgressPort::take_change() {
  const Time at = next_change_;
  const port::LinkSchedule::Spell& spell = schedule_->at(at);
  next_change_ = schedule_->next_change(at);
  port::change_rate(wire_, spell.rate);
  // A module does not see its link fail, and would not repeat its pause when that comes up.
  if (spell.down && faces_switch_) {
    pause_timers_.load({.priorities = PrioritySet::all().bits}, Cycles{at.value});
  }
  must_retell_ = must_retell_ || (down_ && !spell.down);
  down_ = spell.down;
}

void EgressPort::push(Priority priority, Queued&& queued) {
  Queue& queue = queues_[priority.value];
  if (queue.frames.empty()) {
    queue.occupied_since = queued.since;
    occupied_.insert(priority);
  }
  queue.bytes += queued.frame.length_with_fcs();
  queue.peak = std::max(queue.peak, queue.bytes);
  wire_bytes_queued_ += queued.frame.wire_cost();
  queue.frames.push(std::move(queued));
}

Queued EgressPort::pop(Priority priority) {
  Queue& queue = queues_[priority.value];
  Queued queued = queue.frames.pop();
  queue.bytes -= queued.frame.length_with_fcs();
  wire_bytes_queued_ -= queued.frame.wire_cost();
  if (queue.frames.empty()) {
    occupied_.erase(priority);
  } else {
    queue.frames.front().frame.stored.prefetch();
  }
  return queued;
}

void EgressPort::obey_pauses(Time now) {
  while (heard_.due(now)) {
    const HeardPause heard = heard_.pop();
    if (down_ && faces_switch_) {
      continue;
    }
    for (const Priority priority : PrioritySet{heard.pause.priorities}) {
      if (paused_until(priority) <= heard.at) {
        queues_[priority.value].paused_since = heard.at;
      }
    }
    pause_timers_.load(heard.pause, Cycles{heard.at.value});
  }
}

Time EgressPort::held_since(Priority priority, Time now) const {
  const Queue& queue = queues_[priority.value];
  return occupied_.contains(priority) && paused_until(priority) > now
             ? std::max(queue.occupied_since, queue.paused_since)
             : Time::never();
}

bool EgressPort::watchdog_fires(Priority priority, Time now) {
  const Time since = held_since(priority, now);
  if (!pfc_->watchdog || since == Time::never() || now < since + *pfc_->watchdog) {
    return false;
  }
  queues_[priority.value].discards_until = now + pfc_->watchdog_restore.value_or(*pfc_->watchdog);
  ++watchdog_events_;
  return true;
}

std::optional<Frame> EgressPort::pause_frame_due(const wire::MacAddress& source, Time now) {
  const bool retells = std::exchange(must_retell_, false) && pause_sender_.due() != Cycles::never();
  if (pause_sender_.due() > Cycles{now.value} && !retells) {
    return std::nullopt;
  }
  return pause_sender_.send_frame(source, Cycles{now.value});
}

std::optional<Priority> EgressPort::pick(Time now) {
  PrioritySet ready;
  for (const Priority priority : occupied_) {
    if (std::max(paused_until(priority), caps_.open_at(priority)) <= now) {
      ready.insert(priority);
    }
  }
  if (ready.empty()) {
    return std::nullopt;
  }
  constexpr Priority of_trimmed = sim::EtsConfig::notification_priority;
  const Priority picked = arbiter_.pick(ready);
  ready.erase(of_trimmed);
  if (picked == of_trimmed && !ready.empty()) [[unlikely]] {
    const Queued& head = frames(picked).front();
    if (head.is_trimmed && !trim_share_.lets_pass(head.frame.wire_cost())) {
      return arbiter_.pick(ready);
    }
  }
  return picked;
}

wire::HopRecord EgressPort::record(Priority priority, Time now) const {
  using wire::HopRecord;
  const Bytes framing = wire_cost_of(0_B) - Bytes{wire::fcs_bytes};
  const Time left = wire_.duration(queued(priority) + (framing * frames(priority).size()));
  return {
      .time_ns = static_cast<std::uint32_t>((now / 1_ns) % HopRecord::wrap_ns),
      .busy_ns = static_cast<std::uint32_t>((busy(now) / 1_ns) % HopRecord::wrap_ns),
      .queue = static_cast<std::uint16_t>(std::min<std::uint64_t>(
          left / (1_ns * HopRecord::queue_unit_ns), std::numeric_limits<std::uint16_t>::max()))};
}

void EgressPort::charge(Priority priority, const Queued& queued, Time now) {
  Queue& queue = queues_[priority.value];
  ++queue.packets_sent;
  queue.bytes_sent += queued.frame.length_with_fcs();
  queue.waits.add(now - queued.since);
  if (queued.frame.timeline) {
    queued.frame.timeline->in_switch_queues += now - queued.since;
  }
  time_capped_ += excess(caps_.open_at(priority),
                         std::max({wire_.free_at(), queued.since, paused_until(priority)}));
  arbiter_.charge(priority, queued.frame.wire_cost());
  caps_.charge(priority, queued.frame.wire_cost(), now);
  if (priority != sim::EtsConfig::notification_priority) {
    trim_share_.on_other_class(queued.frame.wire_cost());
  }
}

FrameTransfer EgressPort::transmit(Frame&& frame, Time now) {
  const Time first_bit = wire_.occupy(now, frame.wire_cost()) + mac_delay_;
  return {first_bit, first_bit + wire_.duration(frame.length_on_wire()), std::move(frame)};
}

Time EgressPort::next_service(Time now) const {
  Time send{pause_sender_.due().value};
  Time other = heard_.next();
  for (const Priority priority : occupied_) {
    send = std::min(send, std::max(paused_until(priority), caps_.open_at(priority)));
    if (pfc_->watchdog && paused_until(priority) > now) {
      other = std::min(other, held_since(priority, now) + *pfc_->watchdog);
    }
  }
  if (schedule_ != nullptr) [[unlikely]] {
    send = must_retell_ && pause_sender_.due() != Cycles::never() ? now : send;
    // An idle port takes a change in when it next has work, so that none keeps a run going.
    bool is_idle = send == Time::never();
    for (const Priority priority : PrioritySet::all()) {
      is_idle = is_idle && paused_until(priority) <= next_change_;
    }
    other = is_idle ? other : std::min(other, next_change_);
  }
  return std::max(now, std::min(other, std::max(send, wire_.free_at())));
}

void EgressPort::report(sim::Statistics& out, Time end, PrioritySet always) const {
  out.count("busy_ns", busy(end) / 1_ns);
  out.count("pfc_pauses", pause_sender_.stop_frames());
  out.count("pfc_resumes", pause_sender_.resume_frames());
  out.count("pause_watchdog_events", watchdog_events_);
  for (const Priority priority : PrioritySet::all()) {
    const Queue& queue = queues_[priority.value];
    if (queue.peak == 0_B && !always.contains(priority)) {
      continue;
    }
    const std::string name = fmt::format("prio{}", priority.value);
    out.count("tx_" + name + "_packets", queue.packets_sent);
    out.count("tx_" + name + "_bytes", queue.bytes_sent.value);
    out.count("rx_" + name + "_pause_duration_ns", pause_timers_.time_paused(priority, end) / 1_ns);
    out.count(name + "_peak_bytes", queue.peak.value);
    queue.waits.report(out, name);
  }
}

}  // namespace nim::fabric
