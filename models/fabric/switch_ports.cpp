#include "models/fabric/switch_ports.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "models/fabric/failure_schedule.hpp"

namespace nim::fabric {

SwitchPorts::Port::Port(const Plan& plan, Place place)
    : egress(plan.port_at(place), plan.config,
             plan.failures ? plan.failures->of_link(place) : nullptr),
      marker(plan, place) {}

SwitchPorts::SwitchPorts(const Plan& plan, SwitchId id)
    : settings_(&plan),
      own_(&plan.switches.at(id.value)),
      count_(own_->ports.size()),
      deadlines_(2 * count_) {
  ports_.reserve(count_);
  for (std::size_t port = 0; port < count_; ++port) {
    ports_.emplace_back(plan, Place{id, {static_cast<std::uint16_t>(port)}});
  }
}

bool SwitchPorts::hear(SwitchPort port, const wire::Pause& pause, Time at) {
  ports_[port.value].egress.hear(pause, at);
  if (at >= deadlines_.of(service_slot(port))) {
    return false;
  }
  deadlines_.set(service_slot(port), at);
  return true;
}

SwitchPorts::Arrival SwitchPorts::pop_arrival(SwitchPort port) {
  sim::Inbox<Arrival>& pipeline = ports_[port.value].pipeline;
  Arrival arrival = pipeline.pop();
  arrival.frame.stored.prefetch();
  deadlines_.set(port.value, pipeline.next());
  return arrival;
}

void SwitchPorts::schedule(SwitchPort port, Time now) {
  if (const Time next = ports_[port.value].egress.next_service(now);
      next != deadlines_.of(service_slot(port))) {
    deadlines_.set(service_slot(port), next);
  }
}

std::optional<Drop> SwitchPorts::take_room(SharedBuffer& buffer, Queued& queued, Priority priority,
                                           std::optional<SwitchPort> from, SwitchPort to) {
  const Bytes size = queued.frame.length_with_fcs();
  if (ports_[to.value].egress.discards(priority, queued.since)) {
    return Drop::pause_watchdog;
  }
  if (!from || !own_->ports[from->value].lossless.contains(priority)) {
    return buffer.admit_lossy(ports_[to.value].egress.queued(priority), size);
  }
  queued.charged_to = from;
  const PrioritySet before = buffer.to_pause(*from);
  const std::optional<Drop> drop = buffer.admit_lossless(*from, priority, size);
  update_pause(buffer, *from, before, queued.since);
  return drop;
}

void SwitchPorts::release(SharedBuffer& buffer, const Queued& queued, Priority priority, Time now) {
  const Bytes size = queued.frame.length_with_fcs();
  if (!queued.charged_to) {
    buffer.release_lossy(size);
    return;
  }
  const PrioritySet before = buffer.to_pause(*queued.charged_to);
  buffer.release_lossless(*queued.charged_to, priority, size);
  update_pause(buffer, *queued.charged_to, before, now);
}

void SwitchPorts::update_pause(const SharedBuffer& buffer, SwitchPort port, PrioritySet before,
                               Time now) {
  if (const PrioritySet wanted = buffer.to_pause(port); wanted != before) {
    ports_[port.value].egress.ask_peer_to_stop(wanted);
    schedule(port, now);
  }
}

SwitchPorts::Work SwitchPorts::earliest_work() const {
  const std::size_t slot = deadlines_.earliest_slot();
  const bool is_arrival = slot < count_;
  return {{static_cast<std::uint16_t>(is_arrival ? slot : slot - count_)}, is_arrival};
}

Bytes SwitchPorts::peak_queue() const {
  Bytes peak;
  for (const Port& port : ports_) {
    for (const Priority priority : PrioritySet::all()) {
      peak = std::max(peak, port.egress.peak(priority));
    }
  }
  return peak;
}

std::uint64_t SwitchPorts::trims() const {
  std::uint64_t sum = 0;
  for (const Port& port : ports_) {
    sum += port.tx_trimmed;
  }
  return sum;
}

void SwitchPorts::report(sim::Statistics& out, Time end, const SharedBuffer& buffer) const {
  for (std::size_t index = 0; index < ports_.size(); ++index) {
    const Port& port = ports_[index];
    sim::Statistics& group = out.groups.emplace_back(fmt::format("port{}", index));
    group.count("rx_packets", port.rx_packets);
    group.count("rx_discards", port.rx_discards);
    group.count("tx_discards", port.tx_discards);
    group.count("lost_to_failure", port.lost_to_failure);
    group.count("headroom_bytes", own_->ports[index].headroom.value);
    group.count("headroom_peak_bytes",
                buffer.headroom_peak({static_cast<std::uint16_t>(index)}).value);
    group.count("ecn_marked", port.ecn_marked);
    group.count("cnms", port.cnms);
    group.count("tx_trimmed", port.tx_trimmed);
    port.egress.report(group, end, settings_->in_use);
  }
  report_loads(out, end);
}

// The report stays small with only the busiest port and the most capped.
void SwitchPorts::report_loads(sim::Statistics& out, Time end) const {
  const auto highest = [this](const auto& time_of) {
    const auto found = std::ranges::max_element(
        ports_, {}, [&](const Port& port) { return time_of(port.egress).value; });
    const auto index = static_cast<std::size_t>(found - ports_.begin());
    return std::pair(&own_->ports[index], time_of(found->egress));
  };
  const auto [busiest, busy] = highest([end](const EgressPort& port) { return port.busy(end); });
  out.load(fmt::format("line rate, on the wire to {} ({}.rate)", busiest->leads_to,
                       busiest->peer ? "uplink" : "link"),
           sim::Load::Kind::busy, busy);
  const auto [capped, time] = highest([](const EgressPort& port) { return port.time_capped(); });
  out.load(fmt::format("a class's rate cap, on the way to {} (switch.ets.caps)", capped->leads_to),
           sim::Load::Kind::timer, time);
}

void SwitchPorts::sample(sim::Samples& out) const {
  for (std::size_t index = 0; index < ports_.size(); ++index) {
    const EgressPort& port = ports_[index].egress;
    for (const Priority priority : PrioritySet::all()) {
      // Most queues of a large fabric never hold more than a frame or two.
      if (port.peak(priority) > settings_->config.max_frame) {
        out.add(fmt::format("port{}.prio{}", index, priority.value), "queue_bytes",
                static_cast<double>(port.queued(priority).value));
      }
    }
  }
}

void SwitchPorts::describe_unfinished(std::vector<std::string>& out, Time now) const {
  for (std::size_t index = 0; index < ports_.size(); ++index) {
    const EgressPort& port = ports_[index].egress;
    for (const Priority priority : port.occupied()) {
      const bool paused = port.held_since(priority, now) != Time::never();
      out.push_back(fmt::format("port {} priority {} holds {} B for {}{}", index, priority.value,
                                port.queued(priority).value, own_->ports[index].leads_to,
                                paused ? ", and is paused" : ""));
    }
  }
}

}  // namespace nim::fabric
