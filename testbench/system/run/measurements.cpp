#include "testbench/system/run/measurements.hpp"

#include <algorithm>
#include <bitset>
#include <limits>
#include <map>
#include <set>
#include <utility>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "nim/sim/quantity_text.hpp"
#include "testbench/system/bench.hpp"
#include "testbench/system/boots.hpp"
#include "testbench/system/bottleneck/watch.hpp"
#include "testbench/system/json_room.hpp"
#include "testbench/system/loads.hpp"
#include "testbench/system/run/failure_report.hpp"
#include "testbench/system/run/links.hpp"
#include "testbench/system/run/price.hpp"
#include "testbench/system/run/totals.hpp"

namespace nim::system {
namespace {

using Json = nlohmann::ordered_json;

using Spans = std::vector<std::pair<Time, Time>>;

/// When each workload had work to do: of them all, and of those on each node.
struct Activities {
  Spans all;
  std::vector<Spans> by_node;

  explicit Activities(const Bench& bench) : by_node(bench.scenario().nodes.size()) {
    for (std::size_t index = 0; index < bench.workloads().size(); ++index) {
      const Workload& workload = *bench.workloads()[index];
      const auto [start, finish] = workload.active();
      all.emplace_back(start, finish);
      // One that connects before it starts also disconnects after it has finished.
      std::pair span(workload.first_work(), workload.first_work() < start ? Time::never() : finish);
      // Where set-up takes time, both are mostly waits, which would thin its power out.
      if (bench.traffic_start() > Time{}) {
        span = {std::max(span.first, start), finish};
      }
      for (const std::uint32_t node : bench.nodes_of(index)) {
        by_node.at(node).push_back(span);
      }
    }
  }
};

/// The time before `end` that the spans cover.
Time active_time(Spans spans, Time end) {
  std::ranges::sort(spans, {}, [](const auto& span) { return span.first.value; });
  Time idle;
  Time covered;
  for (const auto& [from, until] : spans) {
    idle += excess(std::min(from, end), covered);
    covered = std::max({covered, from, until});
  }
  return spans.empty() ? end : excess(std::min(end, covered), idle);
}

/// The end of a node's last frame, if it had one before `end`.
Time end_of_frames(const Node& node, Time end) {
  const Time last = std::max(node.ports[0].busy_until(), node.ports[1].busy_until());
  return last == Time{} ? end : std::min(last, end);
}

/// The mean while its workloads were at work, set-up apart.
double cores_used(const Node& node, const sim::Statistics& counters, Time span) {
  const Time busy = excess(1_ns * counters.at("host.cpu.busy_ns"), node.host.cpu.spent_on_setup());
  // The work of closing connections lies just beyond the span.
  const double cores =
      node.config.host.cpu.cores.value_or(std::numeric_limits<std::uint32_t>::max());
  return span > Time{} ? std::min(to_ns(busy) / to_ns(span), cores) : 0;
}

/// The lanes on which bulk traffic reaches each node, and PFC is to keep it whole.
std::vector<std::bitset<Lane::count>> lossless_lanes_of(const scenario::Scenario& scenario) {
  std::vector<std::bitset<Lane::count>> lanes(scenario.nodes.size());
  for (const scenario::Traffic& traffic : scenario.traffic()) {
    const IndexRange landing = traffic.lands_at();
    for (std::uint32_t node = landing.first; node <= landing.last; ++node) {
      if (scenario.nodes[node].nim.pfc.lossless().contains(traffic.lane.priority)) {
        lanes[node].set(traffic.lane.index());
      }
    }
  }
  return lanes;
}

Json warnings(const scenario::Scenario& scenario) {
  Json all = Json::array();
  const auto lossless_lanes = lossless_lanes_of(scenario);
  for (const std::uint32_t node : scenario.node_numbers()) {
    const Config& nim = scenario.nodes[node].nim;
    const Bytes each = nim.pfc.xoff + headroom(nim, surroundings_of(scenario, {node}));
    if (const Bytes needed = needed_headroom(nim, surroundings_of(scenario, {node}));
        nim.pfc.enabled && nim.pfc.headroom.value_or(needed) < needed) {
      all.push_back(fmt::format(
          "node {}: nim.pfc.headroom is {}, but this rate, cable and nim.ingress.max_frame need {} "
          "B, so PFC may not prevent drops",
          node, to_text(nim.pfc.headroom.value_or(needed)), needed.value));
    }
    const std::size_t lanes = lossless_lanes[node].count();
    if (each * lanes > nim.buffer.size) {
      all.push_back(
          fmt::format("node {}: nim.buffer.size is {}, but xoff and headroom come to {} for each "
                      "lossless priority in use ({}), so PFC may not prevent drops",
                      node, to_text(nim.buffer.size), to_text(each), lanes));
    }
  }
  return all;
}

/// The counters of each switch; its loads join `loads`.
Json switches_of(sim::Statistics& fabric, Time span, const scenario::Scenario& scenario,
                 std::vector<Utilisation>& loads) {
  for (sim::Statistics& each : fabric.groups) {
    std::ranges::move(utilisation_of(each, each.name, span), std::back_inserter(loads));
    if (!scenario.random_faults.any() && scenario.faults.empty()) {
      each.groups.remove_if([](const auto& group) { return group.name.starts_with("cable"); });
    }
  }
  return counters_of(fabric);
}

Json findings_of(const checker::Checker& checker) {
  Json first = Json::array();
  for (const checker::Violation& violation : checker.violations()) {
    first.push_back(to_text(violation));
  }
  return {{"frames_judged", checker.frames_judged()},
          {"frames_unjudged", checker.frames_unjudged()},
          {"violations", checker.violation_count()},
          {"first_violations", std::move(first)}};
}

/// For a key that is new: an ordered table would look through all that it has.
Json& append(Json& table, std::string key, Json value) {
  Json::object_t::Container& rows = table.get_ref<Json::object_t&>();
  return rows.emplace_back(std::move(key), std::move(value)).second;
}

using GroupsByName = std::map<std::string_view, sim::Statistics*>;

GroupsByName groups_of(sim::Statistics& tree) {
  GroupsByName groups;
  for (sim::Statistics& group : tree.groups) {
    groups.emplace(group.name, &group);
  }
  return groups;
}

/// The servers and windows of the workloads' own software join the loads of their hosts.
void add_own_loads(const Bench& bench, const GroupsByName& groups) {
  using enum OwnLimit::Kind;
  std::map<std::uint32_t, std::vector<sim::Load>> by_node;
  for (std::size_t index = 0; index < bench.workloads().size(); ++index) {
    const bottleneck::KeyBook book(bench.scenario(), index);
    for (const OwnLimit& own : bench.workloads()[index]->own_limits().limits) {
      if (own.node && (own.kind == server || own.kind == window)) {
        std::vector<std::string> keys;
        std::ranges::transform(book.keys(own.keys), std::back_inserter(keys),
                               &bottleneck::Key::spelling);
        by_node[*own.node].push_back(
            {fmt::format("{} ({})", own.words, fmt::join(keys, ", ")),
             own.kind == server ? sim::Load::Kind::busy : sim::Load::Kind::exhausted, own.time});
      }
    }
  }
  for (auto& [node, loads] : by_node) {
    std::ranges::move(
        loads, std::back_inserter(groups.at(fmt::format("node{}", node))->group("host").loads));
  }
}

void measure_workloads(const Bench& bench, Json& report) {
  report["flows"] = Json::object();
  make_room(report["flows"], bench.workloads().size());
  report["workloads"] = Json::object();
  for (const auto& workload : bench.workloads()) {
    const scenario::WorkloadSpec& spec = workload->spec();
    scenario::Warnings own;
    workload->measure(report[spec.table() + "s"][spec.name], own);
    for (const std::string& warning : own) {
      report["warnings"].push_back(fmt::format("{}: {}", spec.title(), warning));
    }
  }
}

void measure_setup(Bench& bench, Json& report) {
  if (!bench.times_setup()) {
    return;
  }
  Json nodes = Json::object();
  make_room(nodes, bench.scenario().topology.node_count());
  for (const std::uint32_t index : bench.scenario().node_numbers()) {
    if (Node& node = bench.node(index); node.config.host.setup.takes_time()) {
      append(nodes, std::to_string(index),
             {{"time_ns", to_ns(node.host.verbs.setup_time().spent())}});
    }
  }
  report["setup"] = {{"traffic_start_ns", to_ns(bench.traffic_start())},
                     {"nodes", std::move(nodes)}};
}

std::string why_idle(const port::Fault& fault, std::uint64_t matched) {
  if (fault.action == port::FaultAction::link_down) {
    return "no frame was lost to it";
  }
  const std::string sender = fault.from ? fmt::format("node {}", *fault.from) : "the tester";
  if (matched == 0) {
    return fmt::format("no frame from {} matched it", sender);
  }
  return fmt::format("it waits for occurrence {} on a port, and matches from {} came to {}",
                     fault.occurrence, sender, matched);
}

/// Adds what each `[[fault]]` did, and a warning for each that did nothing.
void measure_faults(const Bench& bench, Json& report) {
  report["faults"] = Json::object();
  for (const port::Fault& fault : bench.scenario().faults) {
    const port::FaultTally tally = bench.tally(fault.name);
    report["faults"][fault.name] = {{"frames_matched", tally.matched}, {"frames_hit", tally.hit}};
    if (tally.hit == 0) {
      report["warnings"].push_back(
          fmt::format("fault {} never fired: {}", fault.name, why_idle(fault, tally.matched)));
    }
  }
}

/// Moves what a node's blocks have counted by function to `functions`, if it has work there.
void take_functions(const Bench& bench, std::uint32_t number, sim::Statistics& node, Time end,
                    Json& functions) {
  for (const FunctionId id : bench.scenario().functions.ids()) {
    const Function& function = bench.scenario().functions.at(id);
    Json entry = Json::object();
    for (const char* name : {"egress", "rdma", "dma"}) {
      sim::Statistics& block = node.group("nim").group(name);
      entry.update(counters_of(block.group(function.group())));
      block.groups.remove_if([&](const auto& group) { return group.name == function.group(); });
    }
    Spans spans;
    for (std::size_t index = 0; index < bench.workloads().size(); ++index) {
      const Workload& workload = *bench.workloads()[index];
      if (workload.spec().function == id &&
          std::ranges::binary_search(bench.nodes_of(index), number)) {
        spans.push_back(workload.active());
      }
    }
    if (!spans.empty()) {
      const Time active = std::max(active_time(spans, end), 1_ps);
      entry["tx_gbps"] = 8 * entry.at("tx_wire_bytes").get<double>() / to_ns(active);
      functions[function.name]["nodes"][std::to_string(number)] = std::move(entry);
    }
  }
}

}  // namespace

Json counters_of(const sim::Statistics& tree, std::size_t spare_room) {
  Json object = Json::object();
  make_room(object, tree.counters.size() + tree.groups.size() + spare_room);
  for (const auto& [name, value] : tree.counters) {
    object[name] = value;
  }
  for (const sim::Statistics& group : tree.groups) {
    object[group.name] = counters_of(group);
  }
  return object;
}

void measure(Bench& bench, bottleneck::Watch& watch, Time end, const std::string& stuck,
             Json& report) {
  const scenario::Scenario& scenario = bench.scenario();
  sim::Statistics tree = bench.context().statistics(end);
  const Activities activities(bench);
  const Time span = active_time(activities.all, end);
  const GroupsByName groups = groups_of(tree);
  add_own_loads(bench, groups);
  Totals totals;
  std::vector<Utilisation> loads;
  Json functions = Json::object();
  Json nodes = Json::object();
  make_room(nodes, scenario.topology.node_count());
  make_room(report, most_sections);
  report["warnings"] = warnings(scenario);
  for (const std::uint32_t index : scenario.node_numbers()) {
    sim::Statistics& node = *groups.at(bench.node(index).name());
    bench.node(index).report_software(node);
    const std::string owner = fmt::format("node {}", index);
    std::ranges::move(utilisation_of(node, owner, span), std::back_inserter(loads));
    take_functions(bench, index, node, end, functions);
    Json& entry = append(nodes, std::to_string(index), counters_of(node, 4));
    describe_boot(*boot_of(bench, index), entry["boot"]);
    const Spans& own = activities.by_node[index];
    add_price(scenario, index, node,
              own.empty() ? span : active_time(own, end_of_frames(bench.node(index), end)), entry);
    entry["cores_used"] =
        cores_used(bench.node(index), node, own.empty() ? span : active_time(own, end));
    if (ports_to_price(scenario.nodes[index], node) > scenario.nodes[index].price.ports_fitted) {
      report["warnings"].push_back(
          owner + ": nim.ports_fitted is 1, but both ports carried frames, so both are priced");
    }
    totals.add_node(node);
    // The report takes their room.
    node.groups.clear();
    node.counters.clear();
  }
  Json switches = switches_of(tree.group("switches"), span, scenario, loads);

  const sim::Statistics& fabric = tree.group("switches");
  if (scenario.nodes.front().nim.cc.algorithm == rdma::cc::Algorithm::dcqcn &&
      (scenario.uses(scenario::Carrier::rdma) || !scenario.uses(scenario::Carrier::tcp)) &&
      scenario.switches.ecn.enabled && fabric.total("pfc_pauses") > 0 &&
      fabric.total("ecn_marked") == 0) {
    report["warnings"].push_back(
        "the switches paused but never marked, so DCQCN did nothing: PFC holds the queues below "
        "switch.ecn.kmin");
  }
  report["sim_time_ns"] = to_ns(end);
  measure_workloads(bench, report);
  if (!scenario.functions.empty()) {
    report["functions"] = std::move(functions);
  }
  measure_faults(bench, report);
  measure_failures(bench, end, report);
  measure_setup(bench, report);
  if (const checker::Checker* const checker = bench.checker()) {
    report["protocol_check"] = findings_of(*checker);
  }
  const DataCheck checked = bench.data_check();
  report["data_check"] = {{"bytes_checked", checked.bytes_checked.value},
                          {"mismatches", checked.mismatches}};
  report["totals"] = totals.with_the_rest_of(tree);
  watch.report(end, stuck, report);
  Json utilisation = utilisation_table(loads);
  std::ranges::move(utilisation_of(tree.group("tester"), "tester", span, "tester"),
                    std::back_inserter(loads));
  report["blocks"] = blocks_table(loads, report.at("bottleneck_at"));
  report["utilisation"] = std::move(utilisation);
  report["nodes"] = std::move(nodes);
  if (scenario.topology.has_switches()) {
    report["switches"] = std::move(switches);
    report["links"] = links_of(bench, end, span);
    report["totals"]["fabric_utilisation"] = mean_utilisation(report["links"]);
  }
  if (scenario.topology.kind == scenario::TopologyKind::tester) {
    report["tester"] = counters_of(tree.group("tester"));
  }
  report["provenance"] = {{"wake_ups", bench.context().wake_ups()},
                          {"kernel_wake_ups", bench.context().kernel_wake_ups()}};
}

}  // namespace nim::system
