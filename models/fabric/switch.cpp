#include "models/fabric/switch.hpp"

#include <algorithm>
#include <limits>
#include <tuple>
#include <utility>

#include <fmt/core.h>

#include "models/fabric/switch_timing.hpp"
#include "nim/sim/log_text.hpp"
#include "nim/wire/parse.hpp"
#include "nim/wire/spelling.hpp"

namespace nim::fabric {

Switch::Sockets::Sockets(Switch& owner, SwitchPort port)
    : cable_in(fmt::format("cable{}", port.value).c_str(), owner.context(),
               owner.own_.ports[port.value].link),
      from_cable(sc_core::sc_gen_unique_name("from_cable"),
                 [&owner, port](FrameTransfer& transfer) { owner.receive(port, transfer); }),
      to_cable(sc_core::sc_gen_unique_name("to_cable")) {
  cable_in.out.bind(from_cable);
}

Switch::State::State(const Plan& plan, SwitchId id, std::uint64_t seed)
    : random(seed, plan.switches[id.value].name),
      buffer(plan.switches[id.value], plan.config),
      paths(plan.routing, plan.switches[id.value],
            random.up_to(std::numeric_limits<std::uint64_t>::max())),
      ports(plan, id),
      failures(plan, id) {}

Switch::Switch(const sc_core::sc_module_name& name, sim::Context& context, const Plan& plan,
               SwitchId id, const Directory& directory)
    : Clocked(name, context, clock_for(plan, plan.switches.at(id.value))),
      plan_(plan),
      own_(plan.switches[id.value]),
      id_(id),
      mac_{0x02,
           0,
           1,
           0,
           static_cast<std::uint8_t>(id.value >> 8U),
           static_cast<std::uint8_t>(id.value)},
      directory_(directory),
      state_(plan, id, context.config().seed) {
  for (std::size_t port = 0; port < own_.ports.size(); ++port) {
    sockets_.emplace_back(*this, SwitchPort{static_cast<std::uint16_t>(port)});
  }
}

void Switch::receive(SwitchPort port, FrameTransfer& transfer) {
  const port::LinkConfig& link = own_.ports[port.value].link;
  const Time received = transfer.end + link.receive_delay();
  const Time whole = received + plan_.config.latency;
  const wire::SwitchHeaders headers = wire::read_switch_headers(transfer.frame.stored.bytes());
  if (plan_.failures) [[unlikely]] {
    if (const auto failure = state_.failures.takes_coming_in(port, transfer, whole)) {
      lose(transfer.frame, *failure, port, transfer.end);
      return;
    }
  }
  ++state_.ports[port].rx_packets;
  if (headers.mac_control) {
    receive_mac_control(port, transfer.frame, received);
    return;
  }
  const bool cuts_through = plan_.config.forwarding == Forwarding::cut_through;
  const Time at = cuts_through ? whole - time_after_header(transfer, link.rate) : whole;
  if (state_.ports.push_arrival(port, {at, std::move(transfer.frame), headers, whole})) {
    wake_at(clock().containing(at));
  }
}

void Switch::receive_mac_control(SwitchPort port, const Frame& frame, Time at) {
  const wire::ParsedFrame fields =
      wire::parse_frame(frame.stored.bytes(), frame.length.value, plan_.config.max_frame.value);
  state_.last_bit = std::max(state_.last_bit, at);
  if (fields.kind != wire::FrameKind::pause || fields.defect != wire::Defect::none) {
    ++state_.ports[port].rx_discards;
    discard(frame, Drop::bad_mac_control, at);
  } else if (state_.ports.hear(port, fields.pause, at)) {
    wake_at(clock().containing(at));
  }
}

void Switch::step(Cycles now) {
  const Time end = clock().edge(now + 1_cycles);
  for (Time next = state_.ports.earliest(); next < end; next = state_.ports.earliest()) {
    if (const SwitchPorts::Work work = state_.ports.earliest_work(); work.is_arrival) {
      arrive(work.port, next);
    } else {
      serve(work.port, next);
    }
  }
}

void Switch::arrive(SwitchPort from, Time now) {
  SwitchPorts::Arrival arrival = state_.ports.pop_arrival(from);
  state_.last_bit = std::max(state_.last_bit, now);
  forward(std::move(arrival), from);
}

void Switch::forward(SwitchPorts::Arrival&& arrival, std::optional<SwitchPort> from) {
  const std::optional<SwitchPort> to = arrival.to ? arrival.to : route(arrival, from);
  if (!to) {
    return;
  }
  const Time now = arrival.at;
  const wire::SwitchHeaders& headers = arrival.headers;
  Frame& frame = arrival.frame;
  Port& port = state_.ports[*to];
  if (port.egress.schedule() != nullptr) [[unlikely]] {
    follow_link(*to, now);
    if (const std::optional<port::FailureId> failure = port.egress.down()) {
      lose(frame, *failure, to, now);
      return;
    }
  }
  // Toward a faster link, it joins the queue once its last bit can no longer come too late.
  if (arrival.whole > now && from && arrival.whole > now + port.egress.time_to_send(frame)) {
    arrival.at = arrival.whole - port.egress.time_to_send(frame);
    arrival.to = to;
    std::ignore = state_.ports.push_arrival(*from, std::move(arrival));
    return;
  }
  Queued queued{std::move(frame), now, {}, headers.trimmed, headers.wants_record};
  const std::optional<Priority> admitted = admit(queued, headers, from, *to);
  if (!admitted) {
    return;
  }
  const Priority priority = *admitted;
  if (plan_.config.ecn.mark_at == Marking::enqueue) {
    mark(queued.frame, port, priority, now);
  }
  std::optional<Frame> cnm;
  if (plan_.qcn && headers.roce && !queued.is_trimmed) {
    cnm = port.marker.cnm_for(queued.frame, priority, port.egress.queued(priority), mac_,
                              state_.random);
    port.cnms += cnm ? 1U : 0U;
  }
  const bool was_empty = !port.egress.occupied().contains(priority);
  port.egress.push(priority, std::move(queued));
  if (was_empty && !cnm && state_.ports.earliest() > now && port.egress.is_free(now)) {
    serve(*to, now);  // It would be next anyway.
  } else if (was_empty) {
    state_.ports.schedule(*to, now);
  }
  if (cnm) {
    const wire::SwitchHeaders cnm_headers = wire::read_switch_headers(cnm->stored.bytes());
    forward({now, std::move(*cnm), cnm_headers, now}, std::nullopt);
  }
}

std::optional<SwitchPort> Switch::route(const SwitchPorts::Arrival& arrival,
                                        std::optional<SwitchPort> from) {
  const auto refuse = [&](Drop reason) {
    discard(arrival.frame, reason, arrival.at);
    if (from) {
      ++state_.ports[*from].rx_discards;
    }
    return std::nullopt;
  };
  if (arrival.frame.length_with_fcs() > plan_.config.max_frame) {
    return refuse(Drop::oversize);
  }
  const auto found = directory_.find(arrival.headers.destination.value);
  if (found == directory_.end()) {
    return refuse(Drop::no_route);
  }
  const Place target = found->second;
  if (target.at == id_) {
    return target.port;
  }
  if (own_.towards[target.at.value].empty()) {
    return refuse(Drop::no_route);
  }
  const Time now = arrival.at;
  const auto backlog = [&](SwitchPort port) { return egress(port).backlog(now); };
  if (!plan_.failures) [[likely]] {
    return state_.paths.choose(target.at, arrival.headers, now, backlog);
  }
  const SwitchFailures::Way way =
      state_.failures.way_to(target.at, state_.paths, arrival.frame, arrival.headers, now);
  if (way.paths.empty()) {
    lose(arrival.frame, way.cut_by, from, now);
    return std::nullopt;
  }
  return state_.paths.choose_among(way.paths, target.at, arrival.headers, now, backlog);
}

std::optional<Priority> Switch::admit(Queued& queued, const wire::SwitchHeaders& headers,
                                      std::optional<SwitchPort> from, SwitchPort to) {
  Port& port = state_.ports[to];
  Priority priority = headers.priority;
  const bool may_trim = plan_.config.trimming && headers.trimmable;
  std::optional<Drop> drop =
      may_trim && port.marker.calls_for_trim(port.egress.queued(priority))
          ? Drop::queue_limit
          : state_.ports.take_room(state_.buffer, queued, priority, from, to);
  if (drop && may_trim && drop != Drop::pause_watchdog && queued.frame.trim()) {
    ++port.tx_trimmed;
    log().debug(queued.since, "trims {}", queued.frame);
    queued = {std::move(queued.frame), queued.since, {}, true};
    priority = sim::EtsConfig::notification_priority;
    drop = state_.ports.take_room(state_.buffer, queued, priority, std::nullopt,
                                  to);  // No pause would stop more from coming.
  }
  if (!drop) {
    return priority;
  }
  ++(queued.charged_to ? state_.ports[*queued.charged_to].rx_discards : port.tx_discards);
  discard(queued.frame, *drop, queued.since);
  return std::nullopt;
}

void Switch::mark(Frame& frame, Port& port, Priority priority, Time now) {
  if (port.marker.mark(frame, port.egress.queued(priority), state_.random)) {
    ++port.ecn_marked;
    log().debug(now, "marks {}", frame);
  }
}

void Switch::discard(const Frame& frame, Drop reason, Time now) {
  ++state_.drops.at(static_cast<std::size_t>(reason));
  log().debug(now, "drops {}: {}", frame, spelling_among<drop_count>(reason));
}

void Switch::serve(SwitchPort port, Time now) {
  Port& state = state_.ports[port];
  EgressPort& out = state.egress;
  if (out.has_change_due(now)) [[unlikely]] {
    follow_link(port, now);
  }
  out.obey_pauses(now);
  if (plan_.config.pfc.watchdog) {
    run_watchdog(port, now);
  }
  if (out.is_free(now)) {
    if (std::optional<Frame> pause = out.pause_frame_due(mac_, now)) {
      send(port, std::move(*pause), now);
    } else if (const std::optional<Priority> priority = out.pick(now)) {
      Queued queued = out.pop(*priority);
      out.charge(*priority, queued, now);
      state_.ports.release(state_.buffer, queued, *priority, now);
      if (plan_.config.ecn.mark_at == Marking::dequeue) {
        mark(queued.frame, state, *priority, now);
      }
      if (queued.wants_record && plan_.config.telemetry) {
        state.marker.add_record(queued.frame, out.record(*priority, now));
      }
      send(port, std::move(queued.frame), now);
    }
  }
  state_.ports.schedule(port, now);
}

void Switch::flush(SwitchPort port, Priority priority, Time now, const auto& drop) {
  EgressPort& out = state_.ports[port].egress;
  while (out.occupied().contains(priority)) {
    const Queued queued = out.pop(priority);
    state_.ports.release(state_.buffer, queued, priority, now);
    drop(queued.frame);
  }
}

void Switch::run_watchdog(SwitchPort port, Time now) {
  Port& state = state_.ports[port];
  for (const Priority priority : state.egress.occupied()) {
    if (!state.egress.watchdog_fires(priority, now)) {
      continue;
    }
    state_.last_bit = std::max(state_.last_bit, now);
    flush(port, priority, now, [&](const Frame& frame) {
      ++state.tx_discards;
      discard(frame, Drop::pause_watchdog, now);
    });
  }
}

void Switch::follow_link(SwitchPort port, Time now) {
  EgressPort& out = state_.ports[port].egress;
  while (out.has_change_due(now)) {
    out.take_change();
    if (const std::optional<port::FailureId> failure = out.down()) {
      for (const Priority priority : out.occupied()) {
        flush(port, priority, now,
              [&, id = *failure](const Frame& frame) { lose(frame, id, port, now); });
      }
    }
    state_.ports.schedule(port, now);
  }
}

void Switch::lose(const Frame& frame, port::FailureId failure, std::optional<SwitchPort> port,
                  Time now) {
  if (wire::read_switch_headers(frame.stored.bytes()).mac_control) {
    return;
  }
  state_.failures.count_loss(frame, failure);
  if (port) {
    ++state_.ports[*port].lost_to_failure;
  }
  state_.last_bit = std::max(state_.last_bit, now);
  discard(frame, Drop::lost_to_failure, now);
}

void Switch::send(SwitchPort port, Frame&& frame, Time now) {
  log().trace(now, "sends {} on port {}", frame, port.value);
  FrameTransfer transfer = state_.ports[port].egress.transmit(std::move(frame), now);
  state_.last_bit = std::max(state_.last_bit, transfer.end);
  if (egress(port).schedule() != nullptr) [[unlikely]] {
    if (const auto failure = state_.failures.takes_going_out(port, transfer)) {
      lose(transfer.frame, *failure, port, transfer.at);
      return;
    }
  }
  sockets_[port.value].to_cable.send(std::move(transfer));
}

void Switch::report(sim::Statistics& out, Time end) const {
  out.count("buffer_bytes", own_.buffer.value);
  out.count("headroom_bytes", own_.headroom.value);
  out.count("buffer_peak_bytes", state_.buffer.peak().value);
  out.count("peak_queue_bytes", state_.ports.peak_queue().value);
  out.count("flowlets", state_.paths.flowlets_begun());
  out.count("trims", state_.ports.trims());
  sim::Statistics& drops = out.group("drops");
  for (std::size_t reason = 0; reason < drop_count; ++reason) {
    drops.count(spelling_among<drop_count>(static_cast<Drop>(reason)), state_.drops.at(reason));
  }
  state_.ports.report(out, end, state_.buffer);
}

void Switch::sample(sim::Samples& out) {
  out.add("buffer", "queue_bytes", static_cast<double>(state_.buffer.used().value));
  state_.ports.sample(out);
}

}  // namespace nim::fabric
