#include "testbench/system/bench.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "models/fabric/fabric.hpp"
#include "testbench/scenario/fabric.hpp"
#include "testbench/scenario/failures.hpp"

namespace nim::system {
namespace {

bool has_setup_costs(const scenario::Scenario& scenario) {
  return std::ranges::any_of(scenario.nodes, [](const scenario::NodeConfig& node) {
    return node.host.setup.takes_time();
  });
}

void postpone_all(scenario::Scenario& scenario, Time delay) {
  for (scenario::AnySpec& spec : scenario.workloads) {
    dynamic_cast<Startable&>(*spec).postpone(delay);
  }
  for (port::Fault& fault : scenario.faults) {
    fault.start += delay;
  }
  for (scenario::FailureConfig& failure : scenario.failures) {
    failure.at += delay;
    if (failure.until) {
      *failure.until += delay;
    }
  }
  for (scenario::NodeConfig& node : scenario.nodes) {
    node.host.memory.stall_start += delay;
  }
  // A warm-up of zero is none.
  if (std::optional<Time>& warmup = scenario.run.warmup; warmup && *warmup > Time{}) {
    *warmup += delay;
  }
  if (scenario.run.limit) {
    *scenario.run.limit += delay;
  }
}

std::vector<std::uint32_t> nodes_to_build(const scenario::Scenario& scenario,
                                          Bench::Extent extent) {
  if (extent == Bench::Extent::whole || !scenario.topology.has_switches()) {
    return scenario.node_numbers();
  }
  std::set<std::uint32_t> used;
  for (const scenario::AnySpec& spec : scenario.workloads) {
    for (const scenario::Need& need : spec->needs(scenario)) {
      used.insert(need.node);
    }
  }
  return {used.begin(), used.end()};
}

}  // namespace

// Only making the QPs and regions tells how long that takes, so a detached bench does it first.
Bench::Prepared Bench::prepare(scenario::Scenario scenario) {
  for (scenario::AnySpec& spec : scenario.workloads) {
    dynamic_cast<Startable&>(*spec).prepare(scenario);
  }
  Time delay;
  if (has_setup_costs(scenario) && !scenario.workloads.empty()) {
    delay =
        Bench({scenario, {}, {}}, sim::Kernel::detached, nullptr, Extent::whole).setup_busy_until();
  }
  std::optional<scenario::Scenario> as_given;
  if (delay > Time{}) {
    as_given = scenario;
    postpone_all(scenario, delay);
  }
  return {std::move(scenario), delay, std::move(as_given)};
}

Bench::Bench(const scenario::Scenario& scenario, sim::Kernel kernel, checker::Coverage* coverage,
             Extent extent)
    : Bench(prepare(scenario), kernel, coverage, extent) {}

Bench::Bench(Prepared prepared, sim::Kernel kernel, checker::Coverage* coverage, Extent extent)
    : scenario_(std::move(prepared.scenario)),
      traffic_start_(prepared.traffic_start),
      as_given_(std::move(prepared.as_given)),
      context_(scenario_.sim, kernel) {
  const scenario::Network network = scenario::network_of(scenario_);
  for (const std::uint32_t index : nodes_to_build(scenario_, extent)) {
    Node& node = nodes_.emplace_back(("node" + std::to_string(index)).c_str(), context_, scenario_,
                                     NodeId{index}, network);
    for (port::Port& port : node.ports) {
      port.sent.attach([this](const FrameTransfer& frame) { on_sent(frame); });
    }
  }
  if (scenario_.run.protocol_check || coverage != nullptr) {
    watch_ = std::make_unique<LinkWatch>(
        context_, checker::Options{.violations_kept = 10,
                                   .device_delay_ps = scenario_.run.device_delay.value,
                                   .coverage = coverage});
    for (Node& node : nodes_) {
      watch_->watch(node);
    }
  }
  cable_up();
  hand_out_faults();
  start_traffic();
}

// SystemC looks for a socket that ends from the last one made, so the last must go first.
Bench::~Bench() {
  workloads_.clear();
  watch_.reset();
  fabric_.reset();
  tester_.reset();
  while (!nodes_.empty()) {
    nodes_.pop_back();
  }
}

void Bench::cable_to_switches() {
  std::vector<wire::MacAddress> macs;
  const std::uint32_t planes = scenario_.topology.planes;
  for (const std::uint32_t node : scenario_.node_numbers()) {
    for (PortId port; port.value < static_cast<std::uint8_t>(planes); ++port.value) {
      macs.push_back(mac_of(NodeId{node}, port));
    }
  }
  fabric_ = std::make_unique<fabric::Fabric>("switches", context_,
                                             with_failures(plan_of(scenario_), scenario_), macs);
  std::size_t link = 0;
  for (Node& node : nodes_) {
    for (std::uint32_t port = 0; port < planes; ++port) {
      const fabric::Place place = fabric_->plan().nodes[node.id.value][port];
      fabric::Switch::Sockets& far = fabric_->sockets_at(place);
      node.ports[port].to_cable.bind(far.cable_in.in);
      far.to_cable.bind(node.cables_in[port].in);
      directions_.push_back({.cable = &far.cable_in,
                             .sender = &node,
                             .from = node.id.value,
                             .port = port,
                             .link = link,
                             .to_switch = place});
      directions_.push_back({.cable = &node.cables_in[port],
                             .sender = far.cable_in.get_parent_object(),
                             .to = node.id.value,
                             .port = port,
                             .link = link++,
                             .from_switch = place});
    }
    if (planes == 1) {  // Port 1 has no cable, but SystemC wants every socket bound.
      node.ports[1].to_cable.bind(node.cables_in[1].in);
      node.cables_in[1].filter = [](Frame& /*frame*/) { return false; };
    }
  }
  for (const fabric::Place near : fabric_->trunk_ports()) {
    const fabric::PortPlan& port = fabric_->plan().port_at(near);
    if (port.peer && near < *port.peer && !port.failed) {
      for (const auto& [from, to] : {std::pair(*port.peer, near), std::pair(near, *port.peer)}) {
        directions_.push_back({.cable = &fabric_->sockets_at(to).cable_in,
                               .sender = fabric_->sockets_at(from).cable_in.get_parent_object(),
                               .link = link,
                               .from_switch = from,
                               .to_switch = to});
      }
      ++link;
    }
  }
}

void Bench::cable_up() {
  if (scenario_.topology.has_switches()) {
    cable_to_switches();
    return;
  }
  const auto join = [this](Node& a, auto& b, std::optional<std::uint32_t> b_number) {
    for (std::uint32_t port = 0; port < port_count; ++port) {
      a.ports[port].to_cable.bind(b.cables_in[port].in);
      b.ports[port].to_cable.bind(a.cables_in[port].in);
      directions_.push_back({&b.cables_in[port], &a, a.id.value, b_number, port, port});
      directions_.push_back({&a.cables_in[port], &b, b_number, a.id.value, port, port});
    }
  };
  if (scenario_.topology.kind == scenario::TopologyKind::direct) {
    join(nodes_[0], nodes_[1], 1U);
    return;
  }
  tester_ = std::make_unique<Tester>("tester", context_, scenario_.link, nodes_[0]);
  join(nodes_[0], *tester_, std::nullopt);
}

void Bench::hand_out_faults() {
  for (const Direction& direction : directions_) {
    port::CableFaults faults{.random = scenario_.random_faults,
                             .link = "link" + std::to_string(direction.link)};
    for (const port::Fault& fault : scenario_.faults) {
      const bool both_ways = fault.action == port::FaultAction::link_down;
      if (fault.port.value_or(direction.port) == direction.port &&
          (fault.from == direction.from || (both_ways && fault.from == direction.to))) {
        faults.exact.push_back(fault);
      }
    }
    direction.cable->set_faults(std::move(faults));
    const std::optional<std::uint32_t> near = direction.from;
    if (const std::optional<fabric::Place> far = direction.to_switch; far && near) {
      node(*near)
          .ports.at(direction.port)
          .follow(fabric_->switches()[far->at.value].egress(far->port).schedule());
    }
  }
}

void Bench::set_faults(const port::RandomFaults& random, std::vector<port::Fault> exact) {
  scenario_.random_faults = random;
  scenario_.faults = std::move(exact);
  for (const Direction& direction : directions_) {
    direction.cable->allow_reordering();
  }
  hand_out_faults();
}

port::FaultTally Bench::tally(std::string_view fault) const {
  port::FaultTally sum;
  for (const Direction& direction : directions_) {
    sum += direction.cable->tally(fault);
  }
  return sum;
}

void Bench::start_traffic() {
  StartContext& start = start_.emplace(scenario_, context_, nodes_, tester_.get());
  nodes_of_.clear();
  for (const scenario::AnySpec& spec : scenario_.workloads) {
    workloads_.push_back(dynamic_cast<const Startable&>(*spec).start(start));
    nodes_of_.push_back(start.end_turn());
  }
  if (tester_) {
    tester_->listen_in_host();
  }
}

bool Bench::times_setup() const { return has_setup_costs(scenario_); }

void Bench::hold_threads_for_setup() {
  Time latest;
  for (Node& node : nodes_) {
    latest = std::max(latest, node.host.verbs.setup_time().main_program_done());
  }
  if (latest <= context_.now()) {
    return;
  }
  for (Node& node : nodes_) {
    node.host.cpu.hold_threads_until(latest);
  }
}

Time Bench::setup_busy_until() {
  Time latest;
  for (Node& node : nodes_) {
    latest = std::max(latest, node.host.verbs.setup_time().busy_until());
  }
  return latest;
}

void Bench::on_sent(const FrameTransfer& transfer) {
  const FrameTag& tag = transfer.frame.tag;
  if (tag.kind != FrameTag::Kind::none && tag.traffic != TrafficId{} &&
      tag.traffic.value <= workloads_.size()) {
    workloads_[tag.traffic.value - 1]->on_frame(transfer);
  }
}

DataCheck Bench::data_check() const {
  DataCheck sum;
  for (const Node& node : nodes_) {
    sum.bytes_checked += node.data_check.bytes_checked;
    sum.mismatches += node.data_check.mismatches;
  }
  return sum;
}

void Bench::settle(Time time) {
  for (Node& node : nodes_) {
    node.host.memory.settle(time);
  }
  if (watch_) {
    watch_->catch_up(time);
  }
}

void Bench::sample(sim::Samples& out, Time now) {
  context_.sample(out);
  for (const auto& workload : workloads_) {
    workload->sample(now);
  }
}

double Bench::fraction_done() const {
  double least = 1;
  for (const auto& workload : workloads_) {
    least = std::min(least, static_cast<double>(workload->items_done()) /
                                static_cast<double>(workload->items()));
  }
  return least;
}

std::uint64_t Bench::progress() const {
  std::uint64_t sum = 0;
  for (const auto& workload : workloads_) {
    sum += workload->items_done();
  }
  for (const Node& node : nodes_) {
    sum += node.host.verbs.entries_polled() + node.data_check.bytes_checked.value;
  }
  return sum;
}

void Bench::reset(std::uint64_t seed) {
  context_.reset(seed);
  if (watch_) {
    watch_->reset();
  }
  workloads_.clear();
  for (Node& node : nodes_) {
    node.reset_software();
  }
  start_traffic();
}

}  // namespace nim::system
