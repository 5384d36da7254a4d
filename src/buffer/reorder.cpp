#include "nim/buffer/reorder.hpp"

#include <algorithm>
#include <utility>

#include "nim/sim/log_text.hpp"

namespace nim::buffer {

Reorder::Reorder(const sc_core::sc_module_name& name, sim::Context& context, sim::Clock clock,
                 const PacketBuffer& queues)
    : Clocked(name, context, clock), queues_(queues) {}

void Reorder::step(Cycles now) {
  while (state_.orders.due(now)) {
    carry_out(state_.orders.pop(), now);
  }
  for (const Destination half : {Destination::responder, Destination::requester}) {
    sim::QpTimers& timers = state_.timers.at(static_cast<std::size_t>(half));
    while (const sim::QpTimer* timer = timers.expired(now)) {
      look_at_gap({timer->qp, half}, now);
    }
    timers.tidy();
  }
}

Cycles Reorder::next_work() const {
  return std::min({state_.orders.next(), state_.timers[0].next(), state_.timers[1].next()});
}

void Reorder::carry_out(ReorderOrder order, Cycles now) {
  using enum ReorderOrder::Kind;
  Held& held = state_.streams[order.stream];
  switch (order.kind) {
    case hold:
      log().debug(clock().edge(now), "holds {}", *order.packet);
      state_.used += order.packet->reorder.room;
      state_.peak = std::max(state_.peak, state_.used);
      ++state_.held;
      state_.placed += order.packet->reorder.placed ? 1U : 0U;
      held.packets.emplace(order.place, std::move(order.packet));
      if (!held.timer.running()) {
        start_timer(order.stream, held, order.patience, now);
      }
      return;
    case progress:
      start_timer(order.stream, held, order.patience, now);
      return;
    case evict:  // The timer runs on, for the packet that takes its room.
      ++state_.overflows;
      state_.used -= std::exchange(held.packets.rbegin()->second->reorder.room, 0_B);
      release(held, held.packets.rbegin()->first, now);
      return;
    case overflow:
    case duplicate:
      ++(order.kind == overflow ? state_.overflows : state_.duplicates);
      return;
    case taken:
      state_.used -= order.packet->reorder.room;
      state_.waits.add(clock().edge(now - 1_cycles) - clock().edge(order.packet->reorder.since));
      return;
    case release_first:
    case release_all:
    case give_up:
      state_.timeouts += order.kind == give_up ? 1U : 0U;
      do {
        release(held, held.packets.begin()->first, now);
      } while (order.kind != release_first && !held.packets.empty());
  }
  if (held.packets.empty()) {
    held.timer.stop();
  }
}

void Reorder::release(Held& held, ReorderPlace place, Cycles now) {
  sim::Ref<Packet> packet = std::move(held.packets.extract(place).mapped());
  log().debug(clock().edge(now), "releases {}", *packet);
  released.send({now + 1_cycles, std::move(packet)});
}

// The timeout runs from the engine's step to the first in which it can take what was given up.
void Reorder::start_timer(Stream stream, Held& held, Time patience, Cycles now) {
  constexpr Cycles in_messages = 4_cycles;
  held.timer.qp = stream.qp;
  held.patience = patience;
  held.overdue_since.reset();
  state_.timers.at(static_cast<std::size_t>(stream.half))
      .start(held.timer, now + excess(clock().at_or_after(patience), in_messages));
}

void Reorder::look_at_gap(Stream stream, Cycles now) {
  constexpr std::uint64_t looks_per_timeout = 16;
  Held& held = state_.streams.at(stream);
  const Cycles since = held.overdue_since.emplace(held.overdue_since.value_or(now));
  if (!queues_.holds_earlier(*held.packets.begin()->second, since)) {
    overdue.send({now + 1_cycles, stream, since});
  }
  state_.timers.at(static_cast<std::size_t>(stream.half))
      .start(held.timer,
             now + std::max(1_cycles, clock().at_or_after(held.patience / looks_per_timeout)));
}

void Reorder::report(sim::Statistics& out, Time /*end*/) const {
  sim::Statistics& own = out.group("reorder");
  own.count("held_packets", state_.held);
  own.count("placed_packets", state_.placed);
  own.count("duplicates", state_.duplicates);
  own.count("overflows", state_.overflows);
  own.count("gap_timeouts", state_.timeouts);
  own.count("peak_bytes", state_.peak.value);
  state_.waits.report(own, "held");
}

void Reorder::sample(sim::Samples& out) {
  if (state_.held > 0) {
    out.add("reorder", "queue_bytes", static_cast<double>(state_.used.value));
  }
}

}  // namespace nim::buffer
