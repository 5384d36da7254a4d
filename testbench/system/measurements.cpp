#include "testbench/system/measurements.hpp"

#include <algorithm>
#include <functional>
#include <set>
#include <sstream>
#include <utility>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "nim/sim/quantity_text.hpp"
#include "testbench/system/bench.hpp"
#include "testbench/system/bottleneck.hpp"
#include "testbench/system/fault_report.hpp"
#include "testbench/system/json_room.hpp"

namespace nim::system {
namespace {

using Json = nlohmann::ordered_json;

/// The time before `end` in which some workload had work to do.
Time active_time(const Bench& bench, Time end) {
  std::vector<std::pair<Time, Time>> spans;
  spans.reserve(bench.workloads().size());
  for (const workloads::Workload* workload : bench.workloads()) {
    spans.push_back(workload->active());
  }
  std::ranges::sort(spans, {}, [](const auto& span) { return span.first.value; });
  Time idle;
  Time covered;
  for (const auto& [from, until] : spans) {
    idle += excess(std::min(from, end), covered);
    covered = std::max({covered, from, until});
  }
  return spans.empty() ? end : excess(std::min(end, covered), idle);
}

/// The lanes on which bulk traffic reaches a node, and PFC is to keep it whole.
std::size_t lossless_lanes_into(const scenario::Scenario& scenario,
                                const std::vector<workloads::Traffic>& all_traffic,
                                std::uint32_t node) {
  std::set<std::pair<std::uint32_t, std::uint32_t>> lanes;
  const auto add = [&](std::uint32_t port, std::uint32_t priority) {
    if (scenario.nodes[node].nim.pfc.lossless().contains({static_cast<std::uint8_t>(priority)})) {
      lanes.emplace(port, priority);
    }
  };
  for (const workloads::Traffic& traffic : all_traffic) {
    if (traffic.lands_at(node)) {
      add(traffic.lane.port.value, traffic.lane.priority.value);
    }
  }
  for (const workloads::WorkloadConfig& workload : scenario.workloads) {
    if (const auto* const frames = std::get_if<workloads::FramesConfig>(&workload)) {
      add(frames->port, frames->priority);
    }
  }
  return lanes.size();
}

Json warnings(const scenario::Scenario& scenario) {
  Json all = Json::array();
  const std::vector<workloads::Traffic> traffic = scenario.rdma_traffic();
  for (std::uint32_t node = 0; node < scenario.topology.node_count(); ++node) {
    const Config& nim = scenario.nodes[node].nim;
    const Bytes each = nim.pfc.xoff + headroom(nim, surroundings_of(scenario, {node}));
    if (const Bytes needed = needed_headroom(nim, surroundings_of(scenario, {node}));
        nim.pfc.enabled && nim.pfc.headroom.value_or(needed) < needed) {
      all.push_back(fmt::format(
          "node {}: nim.pfc.headroom is {}, but this rate, cable and nim.ingress.max_frame need {} "
          "B, so PFC may not prevent drops",
          node, to_text(nim.pfc.headroom.value_or(needed)), needed.value));
    }
    const std::size_t lanes = lossless_lanes_into(scenario, traffic, node);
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

std::uint64_t peak_queue_of(const sim::Statistics& fabric) {
  std::uint64_t peak = 0;
  for (const sim::Statistics& each : fabric.groups) {
    peak = std::max(peak, each.at("peak_queue_bytes"));
  }
  return peak;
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

/// The scenario keys among words such as "link.loss, drops; a flow's depth and batch".
std::vector<std::string> keys_in(const std::string& words) {
  std::vector<std::string> keys;
  std::istringstream stream(words);
  bool of_a_flow = false;
  for (std::string word; stream >> word;) {
    word.erase(word.find_last_not_of(",;)") + 1);
    if (word.find('.') != std::string::npos) {
      keys.push_back(word);
    } else if (of_a_flow && word != "and") {
      keys.push_back("flow.NAME." + word);
    }
    of_a_flow = of_a_flow || word == "flow's";
  }
  return keys;
}

Json entry_of(const Utilisation& load) {
  const std::size_t bracket = std::min(load.resource.rfind(" ("), load.resource.size());
  const bool in_use = load.is_busy_share() || load.kind == sim::Load::Kind::window;
  return {{"block", load.block},
          {"resource", load.resource.substr(0, bracket)},
          {"keys", keys_in(load.resource.substr(std::min(bracket + 2, load.resource.size())))},
          {"kind", in_use ? "busy" : "waited"},
          {"share", load.share}};
}

/// The bottleneck's owner and the most loaded others, so that a large fabric's report stays small.
std::set<std::string> owners_to_show(const std::vector<Utilisation>& loads,
                                     const Bottleneck& bottleneck) {
  constexpr std::size_t most_owners = 16;
  std::vector<const Utilisation*> ranked;
  ranked.reserve(loads.size());
  for (const Utilisation& load : loads) {
    ranked.push_back(&load);
  }
  std::ranges::stable_sort(ranked, std::greater{}, &Utilisation::share);
  std::set<std::string> owners;
  if (!bottleneck.owner.empty()) {
    owners.insert(bottleneck.owner);
  }
  for (std::size_t rank = 0; rank < ranked.size() && owners.size() < most_owners; ++rank) {
    owners.insert(ranked[rank]->owner);
  }
  return owners;
}

/// Collectives and storage report how full theirs is.
bool has_a_window(const workloads::WorkloadConfig& workload) {
  using Cameras = workloads::ApplicationOf<workloads::ApplicationKind::cameras>;
  return workloads::as_application(workload) != nullptr &&
         !std::holds_alternative<Cameras>(workload);
}

}  // namespace

void report_loads(const std::vector<Utilisation>& nodes, const std::vector<Utilisation>& sources,
                  const Bottleneck& bottleneck, Json& report) {
  std::vector<Utilisation> loads = nodes;
  loads.insert(loads.end(), sources.begin(), sources.end());
  const std::set<std::string> owners = owners_to_show(loads, bottleneck);
  Json blocks = Json::object();
  for (const Utilisation& load : loads) {
    if (owners.contains(load.owner) && (load.is_busy_share() || load.share > 0)) {
      blocks[load.owner].push_back(entry_of(load));
    }
  }
  report["bottleneck"] = bottleneck.words;
  report["bottleneck_at"] = bottleneck.owner.empty()
                                ? Json()
                                : Json{{"owner", bottleneck.owner}, {"block", bottleneck.block}};
  report["blocks"] = std::move(blocks);
}

Json counters_of(const sim::Statistics& tree) {
  Json object = Json::object();
  make_room(object, tree.counters.size() + tree.groups.size());
  for (const auto& [name, value] : tree.counters) {
    object[name] = value;
  }
  for (const sim::Statistics& group : tree.groups) {
    object[group.name] = counters_of(group);
  }
  return object;
}

Json utilisation_table(const std::vector<Utilisation>& loads) {
  Json table = Json::object();
  make_room(table, loads.size());
  Json::object_t::Container& rows = table.get_ref<Json::object_t&>();
  std::map<std::string, std::size_t> places;
  for (const Utilisation& load : loads) {
    if (load.is_busy_share()) {
      // Looking through the table for each of a large fabric's loads would take too long.
      std::string name = load.owner + ": " + load.resource.substr(0, load.resource.find(" ("));
      const auto [place, is_new] = places.try_emplace(name, rows.size());
      (is_new ? rows.emplace_back(std::move(name), nullptr) : rows[place->second]).second =
          load.share;
    }
  }
  return table;
}

void measure(Bench& bench, Time end, Json& report) {
  const scenario::Scenario& scenario = bench.scenario();
  sim::Statistics tree = bench.context().statistics(end);
  const Time span = active_time(bench, end);
  for (const workloads::Workload* workload : bench.workloads()) {
    workload->report_windows(tree);
  }
  Symptoms symptoms{.has_other_traffic = !std::ranges::all_of(scenario.workloads, has_a_window)};
  std::vector<Utilisation> loads;
  Json nodes = Json::object();
  make_room(nodes, scenario.topology.node_count());
  make_room(report, most_sections);
  for (std::uint32_t index = 0; index < scenario.topology.node_count(); ++index) {
    sim::Statistics& node = tree.group(bench.node(index).name());
    bench.node(index).managers.report(node);
    const std::string owner = fmt::format("node {}", index);
    std::ranges::move(utilisation_of(node, owner, span), std::back_inserter(loads));
    symptoms.examine(node, owner, scenario.nodes[index].nim,
                     surroundings_of(scenario, {index}).link_round_trip, span);
    nodes[std::to_string(index)] = counters_of(node);
  }
  if (!symptoms.loss.words.empty() && tree.total("overflows") + tree.total("gap_timeouts") > 0) {
    symptoms.loss.words += fmt::format(
        "; the reorder buffers overflowed {} times (nim.reorder.size) and gave up on {} gaps "
        "(nim.reorder.gap_timeout)",
        tree.total("overflows"), tree.total("gap_timeouts"));
  }
  Json switches = switches_of(tree.group("switches"), span, scenario, loads);

  report["warnings"] = warnings(scenario);
  const sim::Statistics& fabric = tree.group("switches");
  if (scenario.nodes.front().nim.cc.algorithm == rdma::cc::Algorithm::dcqcn &&
      scenario.switches.ecn.enabled && fabric.total("pfc_pauses") > 0 &&
      fabric.total("ecn_marked") == 0) {
    report["warnings"].push_back(
        "the switches paused but never marked, so DCQCN did nothing: PFC holds the queues below "
        "switch.ecn.kmin");
  }
  report["sim_time_ns"] = workloads::to_ns(end);
  report["flows"] = Json::object();
  make_room(report["flows"], scenario.flows.size());
  report["workloads"] = Json::object();
  for (const workloads::Workload* workload : bench.workloads()) {
    workload->measure(report);
  }
  measure_faults(bench, report);
  if (const checker::Checker* const checker = bench.checker()) {
    report["protocol_check"] = findings_of(*checker);
  }
  report["data_check"] = {{"bytes_checked", bench.data_check().bytes_checked.value},
                          {"mismatches", bench.data_check().mismatches}};
  for (const char* name :
       {"data_packets", "retransmitted_packets", "naks", "drops", "pfc_pauses", "cnps"}) {
    report["totals"][name] = tree.total(name);
  }
  report["totals"]["switch_peak_queue_bytes"] = peak_queue_of(tree.group("switches"));
  report["totals"]["reorder_overflows"] = tree.total("overflows");
  report["totals"]["reorder_gap_timeouts"] = tree.total("gap_timeouts");
  const std::vector<Utilisation> sources =
      utilisation_of(tree.group("tester"), "tester", span, "tester");
  report_loads(loads, sources, name_bottleneck(loads, sources, symptoms), report);
  report["utilisation"] = utilisation_table(loads);
  report["nodes"] = std::move(nodes);
  if (scenario.topology.has_switches()) {
    report["switches"] = std::move(switches);
  }
  if (scenario.topology.kind == scenario::TopologyKind::tester) {
    report["tester"] = counters_of(tree.group("tester"));
  }
  report["provenance"] = {{"wake_ups", bench.context().wake_ups()},
                          {"kernel_wake_ups", bench.context().kernel_wake_ups()}};
}

}  // namespace nim::system
