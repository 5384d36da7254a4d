#include "testbench/system/bottleneck/path_limits.hpp"

#include <algorithm>
#include <functional>

#include <fmt/format.h>

#include "models/fabric/fabric.hpp"
#include "nim/sim/quantity_text.hpp"
#include "testbench/system/bottleneck/failure_limits.hpp"
#include "testbench/system/bottleneck/function_limits.hpp"

namespace nim::system::bottleneck {
namespace {

/// Of a link between switches, the end that is nearer to the nodes, and then the other.
std::pair<fabric::Place, fabric::Place> lower_first(const fabric::Plan& plan, fabric::Place from,
                                                    fabric::Place to) {
  return plan.switches[to.at.value].tier < plan.switches[from.at.value].tier ? std::pair(to, from)
                                                                             : std::pair(from, to);
}

Key less_oversubscription(const scenario::TopologyConfig& topology, const KeyBook& book) {
  Key key = book.keys({"topology.oversubscription"})[0];
  key.wanted = fmt::to_string(std::max(1.0, topology.oversubscription / 2));
  return key;
}

/// What gives a leaf more ways up.
std::vector<Key> keys_to_widen(const scenario::TopologyConfig& topology, const KeyBook& book) {
  std::vector<Key> keys;
  if (topology.kind != scenario::TopologyKind::fat_tree && topology.has_spines()) {
    keys = book.keys({"topology.spines"});
    keys[0].present = std::to_string(topology.spine_count());
  } else if (topology.has_spines() && topology.oversubscription > 1) {
    keys = {less_oversubscription(topology, book)};
  }
  return keys;
}

}  // namespace

Wiring::Wiring(const Bench& bench)
    : out_of_node(bench.scenario().nodes.size()),
      into_node(out_of_node.size()),
      out_of_switch(bench.fabric() != nullptr ? bench.fabric()->switches().size() : 0) {
  for (std::size_t link = 0; link < bench.directions().size(); ++link) {
    const Bench::Direction& direction = bench.directions()[link];
    if (direction.from) {
      out_of_node[*direction.from].push_back(link);
    }
    if (direction.to) {
      into_node[*direction.to].push_back(link);
    }
    if (direction.from_switch) {
      out_of_switch[direction.from_switch->at.value].push_back(link);
    }
  }
}

PathLimits::PathLimits(WaitGraph& graph, const Survey& survey)
    : graph_(graph),
      survey_(survey),
      priority_(survey.priorities.at(survey.traffic.value)),
      hardware_(graph.add({})),
      memory_stall_(graph.add({})),
      lost_resume_(graph.add({})) {
  for (const std::uint32_t node : survey.nodes) {
    const std::vector<std::size_t>& out = survey.wiring.out_of_node[node];
    std::vector<std::size_t> both = survey.wiring.into_node[node];
    const Use receiving = use_of(both);
    both.insert(both.end(), out.begin(), out.end());
    nodes_[node] =
        add_node(graph, survey_of(node), {use_of(out), receiving, use_of(both)}, memory_stall_);
    graph.connect(hardware_, nodes_[node].all);
  }
  const std::vector<Bench::Direction>& links = survey.bench.directions();
  for (std::size_t link = 0; link < links.size(); ++link) {
    if (links[link].cable->carried().has(survey.traffic) && use_of({link}).is_on_the_way()) {
      way_.push_back(link);
    }
  }
  for (const std::size_t link : way_) {
    const LimitId group = link_group(link, 1);
    graph.connect(hardware_, group);
    if (const auto node = nodes_.find(links[link].from.value_or(scenario::max_nodes));
        node != nodes_.end()) {
      graph.connect(node->second.ports, group);
    }
  }
}

NodeSurvey PathLimits::survey_of(std::uint32_t node) const {
  const NodeReading& reading = survey_.node(node);
  return {node, survey_.bench.scenario().nodes.at(node), reading, survey_.keys,
          Span{survey_.span.taken, reading.time}};
}

Use PathLimits::use_of(const std::vector<std::size_t>& links) const {
  Bytes all;
  port::Carried own;
  for (const std::size_t link : links) {
    all += survey_.link(link).carried.total();
    own += survey_.link(link).carried.of(survey_.traffic);
  }
  // A node that has sent nothing has no other load either.
  return {all == 0_B ? 1 : fraction_of(own.all, all), own.with_payload > 0_B};
}

double PathLimits::occupancy_of(std::size_t link) const {
  const LinkReading& seen = survey_.link(link);
  return survey_.span.share(seen.busy + seen.paused.at(priority_.value), use_of({link}).own);
}

Place PathLimits::place_of(std::size_t link) const {
  const Bench::Direction& direction = survey_.bench.directions()[link];
  if (direction.from_switch) {
    return {survey_.bench.fabric()->plan().switches[direction.from_switch->at.value].name,
            "switch"};
  }
  return direction.from
             ? Place{fmt::format("node {}", *direction.from), fmt::format("port{}", direction.port)}
             : Place{"tester", "tester"};
}

std::string PathLimits::far_end_of(std::size_t link) const {
  const Bench::Direction& direction = survey_.bench.directions()[link];
  if (direction.to_switch) {
    return survey_.bench.fabric()->plan().switches[direction.to_switch->at.value].name;
  }
  return direction.to ? fmt::format("node {}", *direction.to) : "the tester";
}

port::LinkConfig PathLimits::config_of(std::size_t link) const {
  const Bench::Direction& direction = survey_.bench.directions()[link];
  return direction.from_switch ? survey_.bench.fabric()->plan().port_at(*direction.from_switch).link
                               : survey_.bench.scenario().link_of(direction.from.value_or(0));
}

Key PathLimits::key_of(std::size_t link, const std::string& name) const {
  const Bench::Direction& direction = survey_.bench.directions()[link];
  const scenario::Scenario& scenario = survey_.bench.scenario();
  const std::string of_file = fmt::format("topology.{}_scale", name);
  if (!direction.from_switch || !direction.to_switch) {
    const Key key =
        survey_.keys.keys({"link." + name}, direction.from ? direction.from : direction.to)[0];
    const bool is_of_file =
        scenario.topology.file && key.spelling == key.name && (name == "rate" || name == "delay");
    return is_of_file ? survey_.keys.keys({of_file})[0] : key;
  }
  if (scenario.topology.file) {
    return survey_.keys.keys({of_file})[0];
  }
  // A leaf's last ports are its uplinks, and switches above the leaves have no keys of their own.
  const fabric::Plan& plan = survey_.bench.fabric()->plan();
  const fabric::Place low = lower_first(plan, *direction.from_switch, *direction.to_switch).first;
  const std::string own = fmt::format(
      "uplink.{}.{}.{}", low.at.value / scenario.topology.planes,
      low.port.value + scenario.topology.spine_count() - plan.switches[low.at.value].ports.size(),
      name);
  if (name == "rate" && scenario.topology.is_oversubscribed() && !scenario.own_keys.contains(own)) {
    return less_oversubscription(scenario.topology, survey_.keys);
  }
  const port::LinkConfig config = config_of(link);
  return {.name = "uplink." + name,
          .spelling = scenario.own_keys.contains(own) ? own : "uplink." + name,
          .present = name == "rate" ? to_text(config.rate) : to_text(config.propagation())};
}

const sim::EtsConfig* PathLimits::ets_of(std::size_t link) const {
  const Bench::Direction& direction = survey_.bench.directions()[link];
  const scenario::Scenario& scenario = survey_.bench.scenario();
  if (direction.from) {
    return &scenario.nodes[*direction.from].nim.ets;
  }
  return direction.from_switch ? &scenario.switches.ets : nullptr;
}

std::optional<Rate> PathLimits::cap_on(std::size_t link) const {
  const sim::EtsConfig* const ets = ets_of(link);
  return ets != nullptr ? ets->caps.at(priority_.value) : std::nullopt;
}

std::vector<Key> PathLimits::keys_to_spread(std::size_t link) const {
  const std::vector<Bench::Direction>& links = survey_.bench.directions();
  const Bench::Direction& direction = links[link];
  if (!direction.from_switch || !direction.to_switch) {
    return {};
  }
  const scenario::TopologyConfig& topology = survey_.bench.scenario().topology;
  // Its twins join the same switch to others of the far end's tier, the same way.
  const fabric::Plan& plan = survey_.bench.fabric()->plan();
  const auto ends = lower_first(plan, *direction.from_switch, *direction.to_switch);
  const fabric::SwitchId low = ends.first.at;
  const auto is_twin = [&](const std::optional<fabric::Place>& far) {
    return far && plan.switches[far->at.value].tier == plan.switches[ends.second.at.value].tier;
  };
  Time of_twins;
  for (const std::size_t up : survey_.wiring.out_of_switch[low.value]) {
    // The two directions of a link are side by side.
    const std::size_t twin = low == direction.from_switch->at ? up : up ^ 1U;
    of_twins += is_twin(links[up].to_switch) ? survey_.link(twin).busy : Time{};
  }
  const auto twins = static_cast<std::uint64_t>(
      std::ranges::count_if(plan.switches[low.value].ports, is_twin, &fabric::PortPlan::peer));
  std::vector<Key> keys = keys_to_widen(topology, survey_.keys);
  const bool is_uneven = survey_.link(link).busy * twins * 3 > of_twins * 4;
  const rdma::Multipath multipath = survey_.bench.scenario().nodes.front().nim.multipath;
  // Switches that choose the path would undo what the senders do.
  if (is_uneven && topology.routing.mode != fabric::Routing::per_packet &&
      multipath == rdma::Multipath::off) {
    const std::string transport = survey_.keys.own_value("transport");
    if (transport.empty() || transport == "rc" || transport == "rdma") {
      keys.insert(keys.begin(), survey_.keys.set_to("nim.multipath", "spray"));
    }
    keys.insert(keys.begin(), survey_.keys.keys({"topology.routing"})[0]);
  }
  return keys;
}

std::vector<Key> PathLimits::keys_for_a_larger_share(std::size_t link) const {
  const sim::EtsConfig* const ets = ets_of(link);
  const port::TrafficTally& carried = survey_.link(link).carried;
  const auto rival = std::ranges::max_element(carried, {}, [this](const auto& each) {
    return survey_.priorities.at(each.first.value) == priority_ ? 0_B : each.second.with_payload;
  });
  if (ets == nullptr || rival == carried.end() || rival->second.all * 4 < carried.total()) {
    return {};
  }
  const Priority other = survey_.priorities.at(rival->first.value);
  const std::optional<std::uint32_t> node = survey_.bench.directions()[link].from;
  const auto key = [&](const char* name, std::string wanted) {
    std::vector<Key> keys =
        survey_.keys.keys({(node ? "nim.ets." : "switch.ets.") + std::string(name)}, node);
    keys[0].wanted = std::move(wanted);
    return keys;
  };
  if (other == priority_) {
    return {};
  }
  if (ets->strict_classes().contains(other)) {
    return key("strict", "none");
  }
  Shares shares;
  shares.fill(100.0 / priority_count);
  shares = ets->shares.value_or(shares);
  const double moved = shares.at(other.value) / 2;
  shares.at(other.value) -= moved;
  shares.at(priority_.value) += moved;
  return moved > 0 ? key("shares", fmt::to_string(fmt::join(shares, ","))) : std::vector<Key>{};
}

Limit PathLimits::wire_of(std::size_t link) const {
  const double own = use_of({link}).own;
  Limit wire{.kind = Limit::Kind::server,
             .place = place_of(link),
             .words = fmt::format("line rate, on the wire to {}", far_end_of(link)),
             .keys = {key_of(link, "rate")},
             .in_full_use = survey_.span.share(survey_.link(link).busy, own),
             .own = own};
  std::ranges::move(keys_to_spread(link), std::back_inserter(wire.keys));
  std::ranges::move(keys_for_a_larger_share(link), std::back_inserter(wire.keys));
  if (survey_.own.has_small_mtu) {
    std::ranges::move(survey_.keys.keys({"mtu"}), std::back_inserter(wire.keys));
  }
  const std::optional<std::uint32_t> sender = survey_.bench.directions()[link].from;
  if (sender && survey_.keys.function() != FunctionId{}) {
    name_share(survey_of(*sender), wire);
  }
  blame_for_load(wire, survey_, link);
  return wire;
}

std::optional<Limit> PathLimits::cap_of(std::size_t link) const {
  const Bench::Direction& direction = survey_.bench.directions()[link];
  const std::optional<Rate> cap = cap_on(link);
  if (!cap) {
    return std::nullopt;
  }
  const port::TrafficTally& carried = survey_.link(link).carried;
  Bytes in_class;
  for (const auto& [traffic, bytes] : carried) {
    in_class += survey_.priorities.at(traffic.value) == priority_ ? bytes.all : 0_B;
  }
  const double own = fraction_of(carried.of(survey_.traffic).all, in_class);
  return Limit{.kind = Limit::Kind::server,
               .place = {place_of(link).owner, direction.from ? "egress" : "switch"},
               .words = fmt::format("the rate cap of priority {}, on the way to {}",
                                    priority_.value, far_end_of(link)),
               .keys = survey_.keys.keys({direction.from ? "nim.ets.caps" : "switch.ets.caps"},
                                         direction.from),
               .in_full_use = survey_.span.share(sim::time_to_send(in_class, *cap), own),
               .own = own};
}

// It is the root only if the far end runs dry after a pause, for which its buffer is too small.
Limit PathLimits::pause_of(std::size_t link) const {
  const Bench::Direction& direction = survey_.bench.directions()[link];
  const double own = use_of({link}).own;
  Limit pause{
      .kind = Limit::Kind::pool,
      .words = fmt::format("room in its buffer, for which it pauses {}", place_of(link).owner),
      .in_full_use = occupancy_of(link),
      .waited = survey_.span.share(survey_.link(link).paused.at(priority_.value), own),
      .own = own};
  if (direction.to_switch) {
    const fabric::SwitchPlan& plan =
        survey_.bench.fabric()->plan().switches[direction.to_switch->at.value];
    pause.place = {plan.name, "switch"};
    pause.keys = survey_.keys.keys({"switch.buffer", "switch.pfc.alpha"});
    pause.keys.front().present = to_text(plan.buffer);
  } else if (direction.to) {
    const Config& nim = survey_.bench.scenario().nodes[*direction.to].nim;
    const bool by_fifo = survey_.node(*direction.to).fifo_peak >= nim.ingress.fifo_xoff;
    pause.place = {far_end_of(link), by_fifo ? fmt::format("parser{}", direction.port) : "buffer"};
    pause.keys = survey_.keys.keys({by_fifo ? "nim.ingress.fifo_xon" : "nim.pfc.xon",
                                    by_fifo ? "nim.ingress.fifo_xoff" : "nim.pfc.xoff"},
                                   direction.to);
    pause.keys_together = 2;
  }
  return pause;
}

void PathLimits::raise_lost_resume(std::size_t link) {
  const Bench::Direction& direction = survey_.bench.directions()[link];
  const double share = survey_.span.share(survey_.link(link).ran_out.at(priority_.value));
  if (share <= graph_[lost_resume_].in_full_use) {
    return;
  }
  Limit& lost = graph_[lost_resume_];
  lost = {.kind = Limit::Kind::halt,
          .place = {place_of(link).owner, direction.from ? "egress" : place_of(link).block},
          .words = fmt::format("a pause to run out, as the resume from {} was lost{}",
                               far_end_of(link), blame_for_outage(survey_, link)),
          .keys = survey_.keys.keys({direction.to ? "nim.pfc.quanta" : "switch.pfc.quanta"},
                                    direction.to),
          .in_full_use = share};
}

std::optional<LimitId> PathLimits::follow_pause(std::size_t link, double ceiling) {
  const Bench::Direction& direction = survey_.bench.directions()[link];
  if (direction.to) {
    if (!nodes_.contains(*direction.to)) {
      const Use others{.carries_payload = true};
      nodes_[*direction.to] =
          add_node(graph_, survey_of(*direction.to), {{}, others, others, ceiling}, memory_stall_);
    }
    return nodes_[*direction.to].receiving;
  }
  if (!direction.to_switch) {
    return std::nullopt;
  }
  const std::size_t at = direction.to_switch->at.value;
  const auto [entry, is_new] = fullest_first_.try_emplace(at, survey_.wiring.out_of_switch[at]);
  if (is_new) {
    std::ranges::stable_sort(entry->second, std::greater{},
                             [this](std::size_t each) { return occupancy_of(each); });
  }
  const port::TrafficTally& arrived = survey_.link(link).carried;
  const auto onward = std::ranges::find_if(entry->second, [&](std::size_t out) {
    return survey_.bench.directions()[out].link != direction.link &&
           std::ranges::any_of(survey_.link(out).carried, [&](const auto& each) {
             return survey_.priorities.at(each.first.value) == priority_ &&
                    each.second.with_payload > 0_B && arrived.of(each.first).with_payload > 0_B;
           });
  });
  return onward != entry->second.end() ? std::optional(link_group(*onward, ceiling)) : std::nullopt;
}

LimitId PathLimits::link_group(std::size_t link, double ceiling) {
  if (const auto known = links_.find(link); known != links_.end()) {
    return known->second;
  }
  const LimitId group = links_[link] = graph_.add({});
  ceiling = std::ranges::binary_search(way_, link) ? 1 : ceiling;
  const auto add = [&](Limit limit) {
    limit.in_full_use = std::min(limit.in_full_use, ceiling);
    return graph_.add(std::move(limit), group);
  };
  const LimitId wire = add(wire_of(link));
  if (std::optional<Limit> cap = cap_of(link)) {
    add(std::move(*cap));
  }
  if (survey_.link(link).paused.at(priority_.value) == Time{}) {
    return group;
  }
  const LimitId pause = add(pause_of(link));
  raise_lost_resume(link);
  graph_.connect(pause, wire);
  graph_.connect(pause, lost_resume_);
  if (graph_[pause].waited > tolerance) {
    if (const std::optional<LimitId> cause = follow_pause(link, graph_[pause].in_full_use)) {
      graph_.connect(pause, *cause);
    }
  }
  return group;
}

}  // namespace nim::system::bottleneck
