#include "testbench/system/bench.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "models/fabric/fabric.hpp"
#include "testbench/applications/application.hpp"
#include "testbench/scenario/fabric.hpp"
#include "testbench/system/lone_messages.hpp"
#include "testbench/workloads/poisson.hpp"
#include "testbench/workloads/trace.hpp"

namespace nim::system {

Bench::Bench(const scenario::Scenario& scenario)
    : scenario_(with_ideal_times(scenario)), context_(scenario.sim) {
  context_.set_alone(true);
  for (std::uint32_t index = 0; index < scenario_.topology.node_count(); ++index) {
    Node& node = nodes_.emplace_back(("node" + std::to_string(index)).c_str(), context_, scenario_,
                                     NodeId{index});
    for (port::Port& port : node.ports) {
      port.sent.attach([this, index](const FrameTransfer& frame) { on_sent({index}, frame); });
    }
  }
  if (scenario_.run.protocol_check) {
    watch_ = std::make_unique<LinkWatch>(
        context_, checker::Options{.violations_kept = 10,
                                   .device_delay_ps = scenario_.run.device_delay.value});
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
  other_workloads_.clear();
  flows_.clear();
  watch_.reset();
  fabric_.reset();
  tester_.reset();
  while (!nodes_.empty()) {
    nodes_.pop_back();
  }
}

void Bench::cable_to_switches() {
  std::vector<wire::MacAddress> macs;
  macs.reserve(nodes_.size());
  for (const Node& node : nodes_) {
    macs.push_back(mac_of(node.id, {0}));
  }
  fabric_ = std::make_unique<fabric::Fabric>("switches", context_, plan_of(scenario_), macs);
  std::size_t link = 0;
  for (Node& node : nodes_) {
    fabric::Switch::Sockets& far = fabric_->sockets_of_node(node.id.value);
    node.ports[0].to_cable.bind(far.cable_in.in);
    far.to_cable.bind(node.cables_in[0].in);
    directions_.push_back(
        {.cable = &far.cable_in, .sender = &node, .from = node.id.value, .link = link});
    directions_.push_back({.cable = node.cables_in.data(),
                           .sender = far.cable_in.get_parent_object(),
                           .to = node.id.value,
                           .link = link++});
    // Port 1 has no cable, but SystemC wants every socket bound.
    node.ports[1].to_cable.bind(node.cables_in[1].in);
    node.cables_in[1].filter = [](Frame& /*frame*/) { return false; };
  }
  for (const fabric::Place near : fabric_->trunk_ports()) {
    const fabric::PortPlan& port = fabric_->plan().port_at(near);
    if (port.peer && near < *port.peer && !port.failed) {
      port::Cable& here = fabric_->sockets_at(near).cable_in;
      port::Cable& there = fabric_->sockets_at(*port.peer).cable_in;
      directions_.push_back({.cable = &here, .sender = there.get_parent_object(), .link = link});
      directions_.push_back({.cable = &there, .sender = here.get_parent_object(), .link = link++});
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
  tester_ = std::make_unique<workloads::Tester>(
      "tester", context_, scenario_.link,
      [this](std::span<const std::uint8_t> frame, Time arrival) { on_test_frame(frame, arrival); });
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

void Bench::start_flows(workloads::Stage& stage) {
  owners_.assign(nodes_.size(), {});
  for (const workloads::FlowConfig& config : scenario_.flows) {
    const std::uint32_t source =
        config.op == workloads::FlowOp::read ? config.to : config.from.first;
    workloads::Flow& flow =
        flows_.emplace_back(config, stage.warmup(), scenario_.link_of(source).rate);
    workloads_.push_back(&flow);
    for (std::uint32_t from = config.from.first; from <= config.from.last; ++from) {
      const auto end_at = [&](std::uint32_t at, std::uint32_t copies_before) {
        const std::optional<Qpn> first = stage.qp_numbers[at].take(config, copies_before);
        if (!first) {
          throw std::invalid_argument("the QP numbers of flow " + config.name + " are not free");
        }
        owners_[at][*first] = &flow;
        owners_[at].try_emplace(Qpn{first->value + config.qps}, nullptr);
        return workloads::FlowEnd{node(at), *first};
      };
      flow.add_copy(end_at(from, 0), end_at(config.to, from - config.from.first),
                    scenario_.sim.payload, ++stage.streams, data_check_);
    }
  }
}

void Bench::start(const workloads::FramesConfig& config, workloads::Stage& stage) {
  const auto number = static_cast<std::uint16_t>(streams_.size());
  workloads::FrameStream& stream =
      streams_.emplace_back(config, number, stage.warmup(), data_check_);
  workloads_.push_back(&stream);
  tester_->add(stream);
}

void Bench::adopt(std::unique_ptr<workloads::Workload> workload) {
  workloads_.push_back(other_workloads_.emplace_back(std::move(workload)).get());
}

void Bench::start(const workloads::TraceConfig& config, workloads::Stage& stage) {
  using enum workloads::Trace::Contexts;
  adopt(std::make_unique<workloads::Trace>(config, stage,
                                           config.on_success ? at_first_post : at_start));
}

void Bench::start(const workloads::FlowListConfig& config, workloads::Stage& stage) {
  adopt(
      std::make_unique<workloads::Trace>(config, stage, workloads::Trace::Contexts::at_first_post));
}

void Bench::start(workloads::PoissonConfig config, workloads::Stage& stage) {
  if (const std::uint64_t seed = context_.config().seed; seed != scenario_.sim.seed) {
    config.content = draw_messages(config, scenario_, seed);
  }
  using enum workloads::Trace::Contexts;
  adopt(std::make_unique<workloads::Trace>(config, stage, config.qps ? at_start : at_first_post));
}

void Bench::start(const workloads::ApplicationConfig& config, workloads::Stage& stage) {
  adopt(config.application().start(config.name, stage));
}

void Bench::start_traffic() {
  workloads::Stage stage{scenario_, nodes_, data_check_, context_.config().seed};
  start_flows(stage);
  for (const workloads::WorkloadConfig& workload : scenario_.workloads) {
    std::visit([&](const auto& config) { start(config, stage); }, workload);
  }
  if (!tester_) {
    return;
  }
  host::Host& host = nodes_[0].host;
  host.verbs.open_raw_queue(host.cpu.spawn(
      [this](host::Thread& thread) { return drain_raw_queue(thread); }, Time::never()));
}

Time Bench::drain_raw_queue(host::Thread& thread) {
  constexpr int burst = 64;
  host::Verbs& verbs = nodes_[0].host.verbs;
  int taken = 0;
  for (; taken < burst; ++taken) {
    const auto frame = verbs.poll_raw(thread);
    if (!frame) {
      break;
    }
    on_test_frame(frame->bytes(), thread.now());
  }
  if (taken > 0) {
    verbs.return_raw_slots(thread);
  }
  return taken == burst ? thread.now() : Time::never();
}

void Bench::on_test_frame(std::span<const std::uint8_t> frame, Time arrival) {
  const auto number = workloads::FrameStream::number_in(frame);
  if (number && *number < streams_.size()) {
    streams_[*number].on_delivered(frame, arrival);
  } else {
    ++data_check_.mismatches;
  }
}

void Bench::on_sent(NodeId node, const FrameTransfer& transfer) {
  const FrameTag& tag = transfer.frame.tag;
  if (tag.kind == FrameTag::Kind::test_frame) {
    streams_.at(tag.source).on_forwarded(transfer);
  } else if (tag.kind != FrameTag::Kind::none) {
    const auto& owners = owners_[node.value];
    const auto above = owners.upper_bound(Qpn{tag.source});
    if (above != owners.begin() && std::prev(above)->second != nullptr) {
      std::prev(above)->second->on_frame(transfer);
    }
  }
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
  for (workloads::Workload* workload : workloads_) {
    workload->sample(out, now);
  }
}

double Bench::fraction_done() const {
  double least = 1;
  for (const workloads::Workload* workload : workloads_) {
    least = std::min(least, static_cast<double>(workload->items_done()) /
                                static_cast<double>(workload->items()));
  }
  return least;
}

std::uint64_t Bench::progress() const {
  std::uint64_t sum = data_check_.bytes_checked.value;
  for (const workloads::Workload* workload : workloads_) {
    sum += workload->items_done();
  }
  for (const Node& node : nodes_) {
    sum += node.host.verbs.entries_polled();
  }
  return sum;
}

void Bench::reset(std::uint64_t seed) {
  context_.reset(seed);
  if (watch_) {
    watch_->reset();
  }
  workloads_.clear();
  flows_.clear();
  streams_.clear();
  other_workloads_.clear();
  for (Node& node : nodes_) {
    node.managers.reset();
  }
  data_check_ = {};
  start_traffic();
}

}  // namespace nim::system
