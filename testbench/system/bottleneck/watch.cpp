#include "testbench/system/bottleneck/watch.hpp"

#include <algorithm>
#include <utility>

#include "nim/sim/quantity_text.hpp"
#include "testbench/system/boots.hpp"
#include "testbench/system/bottleneck/failure_limits.hpp"
#include "testbench/system/bottleneck/node_limits.hpp"
#include "testbench/system/total_loss.hpp"

namespace nim::system::bottleneck {
namespace {

/// That of its key `priority`, or else of its first traffic.
Priority priority_of(const scenario::Scenario& scenario, std::size_t index) {
  if (const std::string key = KeyBook(scenario, index).own_value("priority"); !key.empty()) {
    return {static_cast<std::uint8_t>(parse_integer(key))};
  }
  const std::vector<scenario::Traffic> traffic = scenario.workloads[index]->traffic(scenario);
  return traffic.empty() ? Priority{} : traffic.front().lane.priority;
}

/// For traffic that got nowhere, and so has no waits to rank.
Verdict dead_end(const std::string& cause, const std::string& advice, const Blame& blame) {
  if (blame.words.empty()) {
    return plain_verdict(cause, advice);
  }
  Verdict verdict = plain_verdict(cause + ", after " + blame.words, advice);
  for (const Key& key : blame.keys) {
    verdict.entry["keys"].push_back(key.spelling);
  }
  verdict.entry["keys_together"] = 1;
  return verdict;
}

/// Null if something did, or yet may.
const char* why_nothing_arrived(const nlohmann::ordered_json& entry, bool has_ended,
                                bool took_no_time) {
  if (has_ended && total_loss_in(entry)) {
    return "all that it sent was lost";
  }
  return took_no_time && entry.value("connections_failed", 0U) > 0 ? "it could not connect"
                                                                   : nullptr;
}

std::vector<std::string> refusals_in_the_way(Bench& bench, std::size_t workload) {
  // The tester's frames need no QP or thread on the module that they are sent to.
  return refused_boots(bench, bench.tester() != nullptr ? bench.scenario().node_numbers()
                                                        : bench.nodes_of(workload));
}

}  // namespace

Watch::Watch(Bench& bench, Time step)
    : bench_(bench),
      step_(step),
      warmup_(bench.scenario().run.warmup.value_or(Time{})),
      wiring_(bench),
      priorities_(1) {
  for (std::size_t index = 0; index < bench.workloads().size(); ++index) {
    priorities_.push_back(priority_of(bench.scenario(), index));
    traffic_.push_back({.start = bench.workloads()[index]->active().first});
  }
}

// Nothing happens between the last step and the beginning of the one that holds `time`.
Watch::Baseline Watch::baseline_of(std::size_t index, Time time) {
  Baseline baseline{.at = std::max(bench_.context().now(), time - (time % step_))};
  if (baseline.at == Time{}) {
    return baseline;
  }
  if (latest_.at != baseline.at) {
    LinkReadings links;
    for (const Bench::Direction& link : bench_.directions()) {
      links.push_back(read_link(bench_, link, baseline.at));
    }
    latest_.at = baseline.at;
    latest_.links = std::make_shared<const LinkReadings>(std::move(links));
  }
  baseline.links = latest_.links;
  for (const std::uint32_t node : bench_.nodes_of(index)) {
    latest_.nodes[node] = baseline.nodes[node] = std::make_shared<const NodeReading>(
        read_node(bench_.node(node), Bench::id_of(index), baseline.at));
  }
  return baseline;
}

void Watch::before_step(Time until) {
  for (std::size_t index = 0; index < traffic_.size(); ++index) {
    Traffic& traffic = traffic_[index];
    if (!traffic.at_start && traffic.start < until) {
      traffic.at_start = baseline_of(index, traffic.start);
    }
    if (traffic.start < warmup_ && warmup_ < until && !traffic.after_warmup && !traffic.verdict) {
      traffic.after_warmup = baseline_of(index, warmup_);
    }
  }
}

void Watch::after_step(Time now) {
  const auto& all = bench_.workloads();
  const auto is_done = [](const auto& each) { return each->items_done() >= each->items(); };
  // The last to end are judged at the end of the run, when all their data has landed.
  if (std::ranges::all_of(all, is_done)) {
    return;
  }
  for (std::size_t index = 0; index < traffic_.size(); ++index) {
    Traffic& traffic = traffic_[index];
    if (!traffic.verdict && is_done(all[index]) &&
        all[index]->active().second < excess(now, step_)) {
      traffic = {traffic.start, Baseline{}, std::nullopt, judge(index, now)};
    }
  }
}

auto Watch::survey(std::size_t index, const Baseline& baseline, Time now, const auto& use) {
  const Time begin = bench_.workloads()[index]->active().first;
  const Time last = bench_.workloads()[index]->active().second;
  const Time end = std::min(last, now);
  std::map<std::uint32_t, NodeReading> nodes;
  const auto change_at = [&](std::uint32_t node) -> const NodeReading& {
    const auto [entry, is_new] = nodes.try_emplace(node);
    if (is_new) {
      const bool is_own = std::ranges::binary_search(bench_.nodes_of(index), node);
      const auto& earlier = is_own ? baseline.nodes : latest_.nodes;
      const auto before = earlier.find(node);
      entry->second = read_node(bench_.node(node), Bench::id_of(index), now, last == Time::never())
                          .since(before != earlier.end() ? *before->second : NodeReading{});
      entry->second.account.end_timers_at(end);
    }
    return entry->second;
  };
  std::map<std::size_t, LinkReading> links;
  const auto change_on = [&](std::size_t link) -> const LinkReading& {
    const auto [entry, is_new] = links.try_emplace(link);
    if (is_new) {
      entry->second = read_link(bench_, bench_.directions()[link], now)
                          .since(baseline.links ? (*baseline.links)[link] : LinkReading{});
    }
    return entry->second;
  };
  const KeyBook keys(bench_.scenario_as_given(), index);
  const Span span{excess(end, std::max(begin, baseline.at)), excess(now, baseline.at)};
  return use(Survey{bench_, wiring_, keys, priorities_, Bench::id_of(index), bench_.nodes_of(index),
                    span, bench_.workloads()[index]->own_limits(), excess(end, begin), change_at,
                    change_on});
}

Effort Watch::effort_for(std::size_t index, Time now) { return survey(index, {}, now, effort_of); }

Verdict Watch::judge(std::size_t index, Time now) {
  const Traffic& traffic = traffic_[index];
  const auto [begin, last] = bench_.workloads()[index]->active();
  const Time end = std::min(last, now);
  if (!traffic.at_start || end <= begin || bench_.nodes_of(index).empty()) {
    return plain_verdict("it has not run", "try a later sim.limit");
  }
  const Baseline& baseline =
      traffic.after_warmup && end > warmup_ ? *traffic.after_warmup : *traffic.at_start;
  return survey(index, baseline, now,
                [](const Survey& seen) { return verdict_on(graph_of(seen), seen.keys); });
}

void Watch::report(Time end, const std::string& stuck, nlohmann::ordered_json& report) {
  const scenario::Scenario& scenario = bench_.scenario();
  // Of the run: one that is held back, before one that is not; then the last to end.
  std::optional<std::pair<bool, std::uint64_t>> latest;
  for (std::size_t index = 0; index < traffic_.size(); ++index) {
    const auto [begin, last] = bench_.workloads()[index]->active();
    const std::optional<Verdict>& earlier = traffic_[index].verdict;
    const scenario::WorkloadSpec& spec = *scenario.workloads[index];
    nlohmann::ordered_json& entry = report[spec.table() + "s"][spec.name];
    const Blame blame =
        scenario.failures.empty() ? Blame{} : survey(index, {}, end, blame_for_losses);
    Verdict verdict = dead_end(stuck, "try --explain, and see what is unfinished", blame);
    const std::vector<std::string> refused = refusals_in_the_way(bench_, index);
    if (!refused.empty()) {
      verdict = plain_verdict(refused.front(), "try other settings in nim.boot");
    } else if (const char* const cause = why_nothing_arrived(entry, last <= end, last <= begin)) {
      verdict = dead_end(cause, "try --explain, and see the drops", blame);
    } else if (stuck.empty() || last != Time::never()) {
      verdict = earlier ? *earlier : judge(index, end);
    }
    const std::pair order(!refused.empty() || (!verdict.is_as_offered && begin < end),
                          (refused.empty() ? last : Time::never()).value);
    if (order > latest) {
      latest = order;
      verdict.add_to(report, traffic_.size() > 1 ? spec.title() : "");
    }
    entry["bottleneck"] = std::move(verdict.entry);
  }
  if (traffic_.empty()) {
    std::vector<NodeReading> nodes(scenario.nodes.size());
    for (Node& node : bench_.nodes()) {
      nodes[node.id.value] = read_node(node, {}, end);
    }
    verdict_on_nodes(scenario, nodes, end, {}, {}).add_to(report);
  }
}

Verdict verdict_on_nodes(const scenario::Scenario& scenario, const std::vector<NodeReading>& nodes,
                         Time span, const std::vector<Utilisation>& sources, Time due) {
  const KeyBook keys(scenario, std::nullopt);
  WaitGraph graph;
  const LimitId memory_stall = graph.add({});
  const Use all{1, true};
  const auto add_server = [&](const Utilisation& load) {
    return graph.add({.kind = Limit::Kind::server,
                      .place = {load.owner, load.block},
                      .words = load.words(),
                      .keys = keys.keys(load.keys()),
                      .in_full_use = load.share});
  };
  for (std::uint32_t number = 0; number < nodes.size(); ++number) {
    const auto configured = std::min(number, static_cast<std::uint32_t>(scenario.nodes.size() - 1));
    const NodeSurvey node{
        configured, scenario.nodes[configured], nodes[number], keys, {span, span}};
    const NodeLimits limits = add_node(graph, node, {all, all, all}, memory_stall);
    for (const Utilisation& load : nodes[number].loads) {
      if (load.load.id == sim::Resource::wire || load.load.id == sim::Resource::thread) {
        graph.connect(limits.ports, add_server(load));
      }
    }
  }
  std::ranges::for_each(sources, add_server);
  graph.add({.kind = Limit::Kind::pace,
             .words = "the times at which its frames were due",
             .in_full_use = Span{span, span}.share(due)});
  return verdict_on(graph, keys);
}

}  // namespace nim::system::bottleneck
