#include "testbench/scenario/network.hpp"

#include <algorithm>

#include "models/fabric/idle_path.hpp"
#include "testbench/scenario/fabric.hpp"

namespace nim::scenario {

Network network_of(const Scenario& scenario) {
  Network network{.tracks_delivery = scenario.any_module(&Config::tracks_delivery)};
  if (scenario.topology.has_switches() &&
      (network.tracks_delivery ||
       scenario.any_module([](const Config& nim) { return nim.rdma.adapts(); }))) {
    network.longest_hops = fabric::longest_sum_of_hops(plan_of(scenario));
  }
  return network;
}

Surroundings surroundings_in(const Network& network, const Scenario& scenario, std::uint32_t node) {
  const port::LinkConfig& link = scenario.link_of(node);
  const NodeConfig& config = scenario.nodes.at(node);
  // Skew holds back the data that a pause is to stop, but not the pause.
  return {.line_rate = link.rate,
          .link_round_trip = link.round_trip() + scenario.random_faults.skew,
          .pcie = config.host.pcie,
          .dram_size = config.dram.size,
          .fabric_round_trip =
              excess(network.longest_hops, fabric::round_trip_of_hop(link, scenario.switches)),
          .memory_latency = config.host.memory.read_latency,
          .switches_trim = scenario.topology.has_switches() && scenario.switches.trimming &&
                           config.nim.rdma.is_selective(),
          .peers_track_delivery = network.tracks_delivery};
}

Time longest_base_rtt(const Scenario& scenario, const fabric::Plan& plan) {
  const Network network{.longest_hops = fabric::longest_sum_of_hops(plan)};
  Time longest;
  for (const std::uint32_t node : scenario.node_numbers()) {
    const Surroundings around = surroundings_in(network, scenario, node);
    longest = std::max(longest, path_facts(scenario.nodes[node].nim, around).base_rtt);
  }
  return longest;
}

}  // namespace nim::scenario
