#include "testbench/scenario/fabric.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

#include <fmt/core.h>

#include "models/fabric/topologies.hpp"
#include "nim/sim/quantity_text.hpp"
#include "testbench/scenario/network.hpp"
#include "testbench/scenario/quickest_paths.hpp"
#include "testbench/scenario/topology_file.hpp"
#include "testbench/scenario/topology_load.hpp"

namespace nim::scenario {
namespace {

using fabric::Routing;
using rdma::cc::Algorithm;

std::optional<std::size_t> first_that_cannot_reorder(const Scenario& scenario) {
  for (const std::uint32_t node : scenario.node_numbers()) {
    if (scenario.nodes[node].nim.reorder_in_effect().mode == ReorderMode::off) {
      return node;
    }
  }
  return std::nullopt;
}

Routing routing_of(const Scenario& scenario) {
  const fabric::RoutingConfig& asked = scenario.topology.routing;
  const bool falls_back =
      asked.mode == Routing::per_packet && !asked.forced && first_that_cannot_reorder(scenario);
  return falls_back ? Routing::flowlet : asked.mode;
}

/// With no flow or workload, the traffic comes from a program, which may use any.
PrioritySet priorities_in_use(const Scenario& scenario) {
  PrioritySet used;
  for (const Traffic& traffic : scenario.traffic_between_nodes()) {
    used.insert(traffic.lane.priority);
  }
  return used.empty() ? PrioritySet::all() : used;
}

/// As DCBX would arrange, unless the switches are given classes of their own.
void adopt_classes_of_nodes(const Scenario& scenario, sim::EtsConfig& ets) {
  const sim::EtsConfig& first = scenario.nodes.front().nim.ets;
  if (!ets.shares && !ets.strict && std::ranges::all_of(scenario.nodes, [&](const auto& node) {
        return node.nim.ets.shares == first.shares && node.nim.ets.strict == first.strict;
      })) {
    ets.shares = first.shares;
    ets.strict = first.strict;
  }
}

const fabric::UplinkConfig& uplink_of(const Scenario& scenario, std::uint32_t leaf,
                                      std::uint32_t spine) {
  const auto own = scenario.own_uplinks.find({leaf, spine});
  return own == scenario.own_uplinks.end() ? scenario.uplink : own->second;
}

port::LinkConfig link_between_switches(const Scenario& scenario, const fabric::UplinkConfig& config,
                                       std::uint32_t steps) {
  constexpr Rate grain = 1_Gbps / 1000;
  port::LinkConfig link = scenario.link;
  if (const double share = scenario.topology.uplink_share(); share < 1) {
    const double grains = std::round(static_cast<double>(link.rate / grain) * share);
    link.rate = grain * static_cast<std::uint64_t>(grains);
  }
  link.rate = config.rate.value_or(link.rate);
  link.delay = config.delay.value_or(link.propagation()) + (config.delay_step * steps);
  return link;
}

fabric::Graph graph_from_file(const Scenario& scenario,
                              const std::vector<fabric::NodeLink>& nodes) {
  const fabric::Graph& given = scenario.topology.file->graph;
  fabric::Graph graph;
  for (const fabric::Graph::Switch& each : given.switches()) {
    graph.add_switch(each.name);
  }
  for (const fabric::Graph::Node& node : given.nodes()) {
    graph.add_node(node.place.at, nodes.at(node.number), node.number);
  }
  for (const fabric::Graph::Link& link : given.links()) {
    graph.add_link(link.a.at, link.b.at, link_from_file(scenario, link.config));
  }
  return graph;
}

fabric::Graph plane_of(const Scenario& scenario) {
  std::vector<fabric::NodeLink> nodes(scenario.nodes.size());
  for (std::uint32_t node = 0; node < nodes.size(); ++node) {
    nodes[node] = {scenario.link_of(node), scenario.nodes[node].nim.pfc.lossless()};
  }
  const TopologyConfig& topology = scenario.topology;
  if (!topology.has_spines()) {
    return topology.file ? graph_from_file(scenario, nodes) : fabric::star(nodes);
  }
  const auto uplink = [&scenario](std::uint32_t leaf, std::uint32_t spine) {
    return link_between_switches(scenario, uplink_of(scenario, leaf, spine), spine);
  };
  if (topology.kind == TopologyKind::fat_tree) {
    const std::uint32_t half = topology.switch_radix() / 2;
    return fabric::fat_tree(nodes, {half, half, topology.spine_count(), half}, uplink,
                            link_between_switches(scenario, scenario.uplink, 0));
  }
  return fabric::leaf_spine(nodes, topology.leaf_count(), topology.spine_count(), uplink,
                            topology.servers.modules);
}

fabric::Graph graph_of(const Scenario& scenario) {
  const TopologyConfig& topology = scenario.topology;
  const bool is_copied = topology.planes > (topology.file ? topology.file->links_per_node : 1);
  return is_copied ? fabric::in_two_planes(plane_of(scenario)) : plane_of(scenario);
}

fabric::LinkSet failed_uplinks(const Scenario& scenario, const fabric::Graph& graph) {
  const TopologyConfig& topology = scenario.topology;
  const std::uint32_t spines = topology.spine_count();
  const auto per_plane = static_cast<std::uint32_t>(graph.links().size()) / topology.planes;
  fabric::LinkSet down;
  for (std::uint32_t link = 0; link < topology.leaf_count() * spines; ++link) {
    if (uplink_of(scenario, link / spines, link % spines).failed) {
      down.insert(fabric::LinkId{link});
      down.insert(fabric::LinkId{link + (per_plane * (topology.planes - 1))});
    }
  }
  return down;
}

/// Of the keys under `topology` and `uplink`, those that the kind does not use.
std::string_view why_idle_in_kind(const TopologyConfig& topology, std::string_view key) {
  using enum TopologyKind;
  const auto unless = [](bool is_used, std::string_view reason) { return is_used ? "" : reason; };
  const std::string_view name = key.substr(key.find('.') + 1);
  if (key.starts_with("uplink.")) {
    return unless(topology.has_spines(),
                  R"(topology.kind is not "leaf-spine", "fat-tree" or "rail")");
  }
  if (name == "leaves" || name == "spines") {
    return unless(topology.kind == leaf_spine || topology.kind == rail,
                  R"(topology.kind is not "leaf-spine" or "rail")");
  }
  if (name == "oversubscription") {
    return topology.has_spines()
               ? unless(topology.kind == fat_tree || !topology.spines, "topology.spines is set")
               : R"(topology.kind is not "leaf-spine", "fat-tree" or "rail")";
  }
  if (name == "radix") {
    return unless(topology.kind == fat_tree, R"(topology.kind is not "fat-tree")");
  }
  if (name == "rails") {
    return unless(topology.kind == rail, R"(topology.kind is not "rail")");
  }
  if (name.starts_with("server_")) {
    return unless(topology.servers.modules > 1, "this topology has no servers of several modules");
  }
  if (name == "format" || name.ends_with("_scale") || is_of_topology_file(key)) {
    return unless(topology.kind == file, R"(topology.kind is not "file")");
  }
  if (name == "planes") {
    return unless(topology.has_switches(), "this topology.kind has no switch");
  }
  return unless(name == "kind" || name == "nodes" || topology.has_spines() || topology.kind == file,
                R"(topology.kind is not "leaf-spine", "fat-tree", "rail" or "file")");
}

std::string_view why_idle_for_transport(const Scenario& scenario, std::string_view key) {
  if (key == "switch.ecn.pmax" && scenario.uses(Carrier::tcp) && !scenario.uses(Carrier::rdma) &&
      !scenario.switches.ecn.kmax) {
    return "for TCP alone, switches mark in one step unless switch.ecn.kmax is set";
  }
  if (key == "switch.telemetry" && !scenario.uses(Algorithm::hpcc)) {
    return R"(no node has nim.cc.algorithm = "hpcc")";
  }
  if (key.starts_with("switch.trim_") && !scenario.switches.trimming) {
    return "switch.trimming is false";
  }
  if (key.starts_with("switch.trim") && scenario.switches.trimming && !scenario.is_selective()) {
    return R"(only packets of nim.rdma.recovery = "selective" can be trimmed)";
  }
  if (key == "switch.queue_limit" && scenario.switches.pfc.lossless() == PrioritySet::all() &&
      !scenario.switches.trimming && !scenario.any_module([](const Config& nim) {
        return nim.pfc.lossless() != PrioritySet::all();
      })) {
    return "PFC covers every priority; nim.pfc.enabled = false turns it off";
  }
  return {};
}

std::string_view why_idle_in_switch(const Scenario& scenario, std::string_view key) {
  const fabric::SwitchConfig& config = scenario.switches;
  if (!scenario.topology.has_switches()) {
    return "this topology.kind has no switch";
  }
  if (key.starts_with("switch.pfc.") && key != "switch.pfc.enabled") {
    if (!config.pfc.enabled) {
      return "switch.pfc.enabled is false";
    }
    if (std::ranges::none_of(scenario.nodes,
                             [](const auto& node) { return node.nim.pfc.enabled; })) {
      return "nim.pfc.enabled is false on every node, so no link has PFC";
    }
  }
  if (key == "switch.pfc.priorities" && config.pfc.mode == sim::PauseMode::global) {
    return R"(switch.pfc.mode is "global")";
  }
  if (key == "switch.pfc.watchdog_restore" && !config.pfc.watchdog) {
    return "switch.pfc.watchdog is none";
  }
  if (key.starts_with("switch.ecn.") && key != "switch.ecn.enabled" && !config.ecn.enabled) {
    return "switch.ecn.enabled is false";
  }
  if (key.starts_with("switch.qcn.") && !scenario.uses(Algorithm::qcn)) {
    return R"(no node has nim.cc.algorithm = "qcn")";
  }
  return why_idle_for_transport(scenario, key);
}

void warn_of_headroom(const fabric::Plan& plan, std::vector<std::string>& warnings) {
  const fabric::PortPlan* neediest = &plan.switches.front().ports.front();
  for (const fabric::SwitchPlan& each : plan.switches) {
    for (const fabric::PortPlan& port : each.ports) {
      neediest = port.needed_headroom > neediest->needed_headroom ? &port : neediest;
    }
  }
  if (neediest->headroom < neediest->needed_headroom) {
    warnings.push_back(fmt::format(
        "switch.pfc.headroom is {}, but the link from {} needs {} B for its rate, cable and "
        "switch.max_frame, so PFC may not prevent drops",
        to_text(neediest->headroom), neediest->leads_to, neediest->needed_headroom.value));
  }
}

}  // namespace

fabric::Plan plan_of(const Scenario& scenario) {
  fabric::Settings settings{
      .config = scenario.switches,
      .routing = scenario.topology.routing,
      .qcn = scenario.uses(Algorithm::qcn),
      .in_use = priorities_in_use(scenario),
      .exact_every{
          std::gcd(scenario.run.sample_interval.value, scenario.run.limit.value_or(Time{}).value)},
      .skew = scenario.random_faults.skew,
      .nscc = scenario.uses(Algorithm::nscc),
      .tcp_alone = scenario.uses(Carrier::tcp) && !scenario.uses(Carrier::rdma)};
  settings.config.trimming = settings.config.trimming && scenario.is_selective();
  settings.routing.mode = routing_of(scenario);
  adopt_classes_of_nodes(scenario, settings.config.ets);
  const fabric::Graph graph = graph_of(scenario);
  fabric::Plan plan{settings, graph, failed_uplinks(scenario, graph)};
  if (plan.nscc || plan.config.trimming) {
    plan.base_rtt = longest_base_rtt(scenario, plan);
  }
  if (scenario.topology.takes_quickest_paths) {
    keep_quickest_paths(plan);
  }
  return plan;
}

std::string_view why_idle_in_fabric(const Scenario& scenario, std::string_view key) {
  if (key.starts_with("switch.")) {
    return why_idle_in_switch(scenario, key);
  }
  if (key.starts_with("topology.") || key.starts_with("uplink.")) {
    if (const std::string_view reason = why_idle_in_kind(scenario.topology, key); !reason.empty()) {
      return reason;
    }
  }
  if (scenario.topology.file && key == "link.rate") {
    return "topology.file gives each link its rate, which topology.rate_scale multiplies";
  }
  if (scenario.topology.file && (key == "link.delay" || key == "link.length")) {
    return "topology.file gives each link its delay, which topology.delay_scale multiplies";
  }
  if (key == "topology.convergence" && std::ranges::all_of(scenario.failures, [](const auto& each) {
        return each.rate.has_value();
      })) {
    return "no [[failure]] takes anything down";
  }
  if (key.starts_with("topology.flowlet_") && routing_of(scenario) != Routing::flowlet) {
    return "routing is not by flowlets";
  }
  if (key == "topology.load_tolerance" && routing_of(scenario) != Routing::per_packet) {
    return "routing is not per packet";
  }
  if (key == "topology.force_routing" && scenario.topology.routing.mode != Routing::per_packet) {
    return R"(topology.routing is not "per-packet")";
  }
  return {};
}

void warn_of_fabric(const Scenario& scenario, std::vector<std::string>& warnings) {
  if (!scenario.topology.has_switches()) {
    return;
  }
  const fabric::Plan plan = plan_of(scenario);
  if (plan.switches.size() > scenario.topology.planes &&
      plan.routing.mode != scenario.topology.routing.mode) {
    warnings.push_back(fmt::format(
        R"(node {} has nim.reorder.mode = "off", so per-packet routing falls back to flowlet )"
        "routing; topology.force_routing = true keeps it",
        first_that_cannot_reorder(scenario).value_or(0)));
  }
  if (plan.has_detours && scenario.topology.file) {
    warnings.emplace_back(
        "some shortest paths of topology.file do not go up and then down, which lets PFC deadlock");
  } else if (plan.has_detours) {
    warnings.emplace_back(
        "failed uplinks leave some leaves with no spine in common; their frames detour through "
        "another leaf, which lets PFC deadlock");
  }
  warn_of_headroom(plan, warnings);
}

}  // namespace nim::scenario
