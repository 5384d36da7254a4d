#include "models/fabric/plan.hpp"

#include <algorithm>
#include <bit>
#include <stdexcept>
#include <utility>

#include <fmt/core.h>

#include "nim/sim/pause_control.hpp"

namespace nim::fabric {
namespace {

/// A link is lossless on the priorities that both ends have, as DCBX would settle it.
void cable_up(Plan& plan, const Graph& graph, const LinkSet& down) {
  const auto port_at = [&plan](Place place) -> PortPlan& {
    return plan.switches[place.at.value].ports[place.port.value];
  };
  const PrioritySet own = plan.config.pfc.lossless();
  PrioritySet of_any_node;
  for (const auto& [place, link, number] : graph.nodes()) {
    port_at(place) = {.link = link.config,
                      .leads_to = fmt::format("node {}", number),
                      .lossless = own & link.lossless};
    plan.nodes.resize(std::max<std::size_t>(plan.nodes.size(), number + 1));
    plan.nodes[number].push_back(place);
    of_any_node.bits |= link.lossless.bits;
  }
  for (LinkId id; id.value < graph.links().size(); ++id.value) {
    const Graph::Link& link = graph.links()[id.value];
    const bool failed = down.contains(id);
    for (const auto& [here, there] : {std::pair(link.a, link.b), std::pair(link.b, link.a)}) {
      port_at(here) = {.link = link.config,
                       .leads_to = plan.switches[there.at.value].name,
                       .peer = there,
                       .failed = failed,
                       .lossless = failed ? PrioritySet{} : own & of_any_node};
    }
  }
}

void size_buffer(SwitchPlan& plan, const Settings& settings) {
  const SwitchConfig& config = settings.config;
  for (PortPlan& port : plan.ports) {
    port.round_trip = port.link.round_trip() + settings.skew + config.latency;
    if (!port.lossless.empty()) {
      // The frame that crosses the threshold goes into the headroom whole.
      port.needed_headroom =
          config.max_frame +
          sim::bytes_until_pause_acts(port.link.rate, port.round_trip, config.max_frame);
      port.headroom = config.pfc.headroom.value_or(port.needed_headroom);
      const PrioritySet lanes = port.lossless & settings.in_use;
      plan.headroom += port.headroom * static_cast<std::uint64_t>(std::popcount(lanes.bits));
    }
  }
  plan.buffer = config.buffer.value_or(plan.headroom + SwitchConfig::usual_shared_buffer);
}

}  // namespace

Bytes Settings::trim_queue_at(const PortPlan& port) const {
  return config.trim_queue.value_or(sim::sent_in(base_rtt, port.link.rate));
}

sim::EcnConfig Settings::ecn_at(const PortPlan& port) const {
  const Rate rate = port.link.rate;
  // A queue that is cut short of the usual thresholds would never mark.
  Bytes span = nscc ? sim::sent_in(base_rtt, rate) : sim::sent_in(160_us, rate);
  const Bytes usual = span;
  if (config.trimming) {
    span = std::min(span, trim_queue_at(port));
  }
  if (config.queue_limit && (port.lossless & in_use).empty()) {
    span = std::min(span, *config.queue_limit);
  }
  sim::EcnConfig ecn =
      config.ecn.for_port(rate, nscc || span < usual ? std::optional(span) : std::nullopt);
  ecn.pmax = nscc ? config.ecn.pmax.value_or(1) : ecn.pmax;
  // DCTCP wants a step, where the others want a slope.
  ecn.kmax = tcp_alone ? config.ecn.kmax.value_or(ecn.kmin) : ecn.kmax;
  return ecn;
}

Plan::Plan(const Settings& settings, const Graph& graph, const LinkSet& down) : Settings(settings) {
  Routes found = routes(graph, down);
  most_hops = found.most_hops;
  has_detours = found.has_detours;
  const std::vector<std::uint32_t> tiers = graph.tiers();
  for (const Graph::Switch& each : graph.switches()) {
    if (each.ports == 0) {
      throw std::invalid_argument(each.name + " has neither a node nor a link");
    }
    switches.push_back({.name = each.name,
                        .ports = std::vector<PortPlan>(each.ports),
                        .towards = std::move(found.tables[switches.size()]),
                        .tier = tiers[switches.size()]});
  }
  cable_up(*this, graph, down);
  for (SwitchPlan& each : switches) {
    size_buffer(each, settings);
  }
}

bool Plan::connects(std::uint32_t from_node, std::uint32_t to_node, std::size_t plane) const {
  if (plane >= std::min(nodes.at(from_node).size(), nodes.at(to_node).size())) {
    return false;
  }
  const SwitchId from = nodes[from_node][plane].at;
  const SwitchId to = nodes[to_node][plane].at;
  return from == to || !switches[from.value].towards[to.value].empty();
}

std::size_t Plan::hops(SwitchId from, SwitchId to) const {
  const std::vector<SwitchPort>& ways = switches[from.value].towards[to.value];
  const std::optional<Place> next = ways.empty() ? std::nullopt : port_at({from, ways[0]}).peer;
  return next ? 1 + hops(next->at, to) : 0;
}

std::string Plan::name_of(Place place) const {
  return fmt::format("{}.port{}", switches[place.at.value].name, place.port.value);
}

Time Plan::longest_round_trip() const {
  Time longest;
  for (const SwitchPlan& each : switches) {
    for (const PortPlan& port : each.ports) {
      longest = std::max(longest, port.round_trip + config.latency);
    }
  }
  const std::size_t links = has_detours ? switches.size() + 1 : most_hops + 2;
  return longest * std::max<std::size_t>(links, 4);
}

}  // namespace nim::fabric
