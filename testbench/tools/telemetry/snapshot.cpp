#include "testbench/tools/telemetry/snapshot.hpp"

#include <utility>

#include "testbench/system/bench.hpp"
#include "testbench/system/boots.hpp"

namespace nim::telemetry {
namespace {

/// A link is down at a moment if its time down grows in that moment.
bool is_in_outage(const port::Cable& cable, Time time) {
  const auto time_down = [&cable](Time end) {
    sim::Statistics counters;
    cable.report(counters, end);
    return counters.at("link_down_ps");
  };
  return time_down(time + 1_ps) > time_down(time);
}

}  // namespace

Snapshot snapshot_of(system::Bench& bench, Time time, bool is_final) {
  const scenario::Scenario& scenario = bench.scenario();
  sim::Statistics tree = bench.context().statistics(time);
  Snapshot snapshot{time, is_final};
  for (const std::uint32_t index : scenario.node_numbers()) {
    const system::Node& node = bench.node(index);
    ModuleView& module = snapshot.modules.emplace_back(
        ModuleView{.counters = std::move(tree.group(node.name())),
                   .pcie_generation = node.config.host.pcie.generation,
                   .pcie_lanes = node.config.host.pcie.lanes,
                   .node = index,
                   .boot = *system::boot_of(bench, index),
                   .seed = bench.context().config().seed});
    node.report_software(module.counters);
    // A module that has not booted brings up no link, which the other end of a cable sees too.
    const bool is_dark =
        node.isolation || (scenario.topology.kind == scenario::TopologyKind::direct &&
                           bench.node(1 - index).isolation);
    for (std::uint8_t port = 0; port < port_count; ++port) {
      const bool is_cabled = port < scenario.topology.planes || !scenario.topology.has_switches();
      module.ports.at(port) = {
          system::mac_of(node.id, {port}), scenario.link_of(index).rate,
          is_cabled && !is_dark && !is_in_outage(node.cables_in.at(port), time)};
    }
  }
  return snapshot;
}

}  // namespace nim::telemetry
