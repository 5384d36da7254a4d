#include "testbench/workloads/trace/idle_latency.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <iterator>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "testbench/scenario/fabric.hpp"
#include "testbench/system/simulation.hpp"
#include "testbench/workloads/trace/trace_spec.hpp"

namespace nim::workloads {
namespace {

using scenario::Scenario;
using Plan = std::optional<fabric::Plan>;

/// The same hardware, with no traffic and nothing that goes wrong.
Scenario at_rest(const Scenario& busy) {
  Scenario idle{.sim = {.payload = sim::PayloadMode::described},
                .topology = busy.topology,
                .link = busy.link,
                .nodes = busy.nodes,
                .switches = busy.switches,
                .uplink = busy.uplink,
                .file_links = busy.file_links,
                .own_links = busy.own_links,
                .own_uplinks = busy.own_uplinks};
  // Only a connection's fastest path counts, and hashing would take many tries to find it.
  idle.topology.takes_quickest_paths = busy.topology.routing.mode == fabric::Routing::ecmp;
  for (scenario::NodeConfig& node : idle.nodes) {
    node.host.memory.stall = {};
    node.host.setup = {};
    node.boot = {};
    node.nim.functions = {};
    // A message that follows another of its QP pays neither, and none may beat its ideal.
    node.host.memory.wake_time = {};
    node.nim.rdma.qp_switch = {};
  }
  return idle;
}

template <class Declared>
std::string values_of(Declared declared) {
  std::string values;
  for (const Parameter& parameter : parameters_of(declared)) {
    values += parameter.text() + '\n';
  }
  return values;
}

std::vector<IdealTimes::Node> sort_nodes(const Scenario& idle, const Plan& plan) {
  std::map<std::string, std::uint32_t> builds;
  std::vector<IdealTimes::Node> nodes(idle.nodes.size());
  for (const std::uint32_t node : idle.node_numbers()) {
    port::LinkConfig link = idle.link_of(node);
    const Time cable = link.propagation();
    link.length = {};
    link.delay.reset();
    const std::string values = values_of(idle.nodes[node]) + values_of(link);
    const auto next = static_cast<std::uint32_t>(builds.size());
    nodes[node] = {.build = builds.try_emplace(values, next).first->second, .cable = cable};
    for (std::size_t port = 0; plan && port < plan->nodes[node].size(); ++port) {
      nodes[node].leaves.at(port) = plan->nodes[node][port].at.value;
    }
  }
  return nodes;
}

/// Numbers the kinds of way from any switch to a leaf, each by its first hops and the ways beyond.
class WaySorter {
 public:
  WaySorter(const fabric::Plan& plan, std::vector<double>& odds) : plan_(plan), odds_(odds) {}

  /// From each leaf.
  [[nodiscard]] std::vector<std::uint32_t> ways_to(std::size_t leaf) {
    known_.assign(plan_.switches.size(), std::nullopt);
    std::vector<std::uint32_t> ways(plan_.switches.front().towards.size());
    for (std::size_t from = 0; from < ways.size(); ++from) {
      ways[from] = way(from, leaf);
    }
    return ways;
  }

 private:
  /// With the number of ports that are alike.
  using Hops = std::map<std::tuple<Rate, Time, std::uint32_t>, std::uint32_t>;

  std::uint32_t way(std::size_t from, std::size_t leaf) {
    if (const std::optional<std::uint32_t> known = known_[from]) {
      return *known;
    }
    const fabric::SwitchPlan& here = plan_.switches[from];
    Hops hops;
    for (const fabric::SwitchPort each : here.towards[leaf]) {
      if (const fabric::PortPlan& port = here.ports[each.value]; port.peer) {
        ++hops[{port.link.rate, port.link.propagation(), way(port.peer->at.value, leaf)}];
      }
    }
    const auto [entry, is_new] = kinds_.try_emplace(hops, static_cast<std::uint32_t>(odds_.size()));
    if (is_new) {
      const auto ports = static_cast<double>(here.towards[leaf].size());
      double rarest = 1;
      for (const auto& [hop, alike] : hops) {
        rarest = std::max(rarest, odds_[std::get<2>(hop)] * ports / alike);
      }
      odds_.push_back(rarest);
    }
    return known_[from].emplace(entry->second);
  }

  const fabric::Plan& plan_;
  std::vector<double>& odds_;
  std::map<Hops, std::uint32_t> kinds_{{{}, 0}};
  std::vector<std::optional<std::uint32_t>> known_;
};

IdealTimes unmeasured(const Scenario& idle, const Plan& plan) {
  IdealTimes ideal{.nodes = sort_nodes(idle, plan), .ways{{0}}, .odds{1}};
  if (plan) {
    WaySorter sorter(*plan, ideal.odds);
    ideal.ways.resize(plan->switches.front().towards.size());
    for (std::size_t leaf = 0; leaf < ideal.ways.size(); ++leaf) {
      ideal.ways[leaf] = sorter.ways_to(leaf);
    }
  }
  return ideal;
}

struct Probe {
  const ProbeSets::value_type* set = nullptr;
  Bytes size;
  Time distance;
};

/// A probe, and the measured distances on either side of it.
struct Stretch {
  Probe middle;
  Time near;
  Time far;
};

/// Adds the stretch, if some connection's distance lies inside it.
void split(Probe probe, Time near, Time far, std::vector<Stretch>& stretches) {
  const std::map<Time, TraceQp>& examples = probe.set->second.examples;
  auto middle = examples.lower_bound((near + far) / 2);
  if (middle->first == far && far > near) {
    --middle;
  }
  if (middle->first > near) {
    probe.distance = middle->first;
    stretches.push_back({probe, near, far});
  }
}

/// Whether the times at its three distances lie on a line, but for the edges of the clocks. A time
/// can only grow ever faster with the distance, so all between them then lie on it too.
bool is_straight(const Stretch& stretch, const IdealTimes::Times& times) {
  constexpr Time rounding = 8_ns;
  const IdealTimes::Times ends{*times.find(stretch.near), *times.find(stretch.far)};
  const Time expected = IdealTimes::at(ends, stretch.middle.distance);
  const Time measured = times.at(stretch.middle.distance);
  return std::max(expected, measured) - std::min(expected, measured) <= rounding;
}

/// A second, and the message's time at 8 Mb/s. Idle time costs nothing.
Time slot_for(const TraceRow& row) { return 1_s + (1_us * row.byte_count); }

/// Each message has a QP and a slot of time to itself.
std::shared_ptr<const TraceFile> one_at_a_time(const std::vector<Probe>& probes,
                                               const IdealTimes& ideal) {
  constexpr double most_tries = 4096;
  const auto file = std::make_shared<TraceFile>();
  Time time;
  for (const Probe& probe : probes) {
    const auto& [kind, wanted] = *probe.set;
    // Where the paths differ, further QPs are hashed onto others, and the fastest counts.
    const double odds = ideal.odds[kind.way];
    const double tries = odds > 1 ? std::min(8 * odds, most_tries) : 1;
    for (auto left = static_cast<std::uint32_t>(tries); left > 0; --left) {
      const TraceRow row{time, static_cast<std::uint32_t>(probe.size.value), kind.opcode};
      file->qps.emplace_back(wanted.examples.at(probe.distance)).add(row);
      time += slot_for(row);
    }
  }
  file->rows = file->qps.size();
  return file;
}

/// The time that each connection's message took, or `never`.
std::vector<Time> run_alone(TraceConfig probes, Scenario idle) {
  std::vector<Time> times(probes.content->qps.size(), Time::never());
  bool is_alone = true;
  probes.on_success = [&](std::uint32_t connection, const TraceRow& row, Time polled) {
    is_alone = is_alone && polled - row.time < slot_for(row);
    times[connection] = is_alone ? polled - row.time : Time::never();
  };
  TraceSpec spec;
  spec.kind = "trace";
  spec.config = std::move(probes);
  idle.workloads.emplace_back(std::move(spec));
  system::Simulation(idle, system::Simulation::Nodes::detached_in_part).run();
  return times;
}

void time_alone(const std::vector<Probe>& probes, const TraceConfig& config, const Scenario& idle,
                IdealTimes& ideal) {
  const TraceConfig spaced{.content = one_at_a_time(probes, ideal),
                           .timing = TraceTiming::as_recorded,
                           .mtu = config.mtu,
                           .priority = config.priority,
                           .tcp = config.tcp,
                           .contexts = TraceContexts::at_first_post};
  const std::vector<Time> times = run_alone(spaced, idle);
  for (std::size_t index = 0; index < times.size(); ++index) {
    const TraceQp& qp = spaced.content->qps[index];
    const TraceRow& row = qp.rows.front();
    Time& best = ideal.measured[ideal.kind_of(qp, row.opcode)][row.size()]
                     .try_emplace(ideal.distance_of(qp), Time::never())
                     .first->second;
    best = std::min(best, times[index]);
  }
}

/// Times the least and the greatest distance, and as many between them as show a bend.
void time_all(const ProbeSets& sets, const TraceConfig& config, const Scenario& idle,
              IdealTimes& ideal) {
  std::vector<Probe> probes;
  std::vector<Stretch> stretches;
  for (const auto& set : sets) {
    const Time near = set.second.examples.begin()->first;
    const Time far = set.second.examples.rbegin()->first;
    for (const Bytes size : set.second.sizes) {
      for (const Time distance : std::set{near, far}) {
        probes.push_back({&set, size, distance});
      }
      split(probes.back(), near, far, stretches);
    }
  }
  for (; !probes.empty() || !stretches.empty(); probes.clear()) {
    std::ranges::transform(stretches, std::back_inserter(probes), &Stretch::middle);
    time_alone(probes, config, idle, ideal);
    for (const Stretch& stretch : std::exchange(stretches, {})) {
      const Probe& middle = stretch.middle;
      if (!is_straight(stretch, ideal.measured.at(middle.set->first).at(middle.size))) {
        split(middle, stretch.near, middle.distance, stretches);
        split(middle, middle.distance, stretch.far, stretches);
      }
    }
  }
}

template <class Key, class Value>
Time interpolate(const std::map<Key, Value>& points, Key key, const auto& time_of) {
  const auto above = points.lower_bound(key);
  const Time high = time_of(above->second);
  if (above->first == key) {
    return high;
  }
  const auto below = std::prev(above);
  const Time low = time_of(below->second);
  if (low == Time::never() || high == Time::never()) {
    return Time::never();
  }
  const double along = static_cast<double>((key - below->first).value) /
                       static_cast<double>((above->first - below->first).value);
  return {static_cast<std::uint64_t>(std::round(
      std::lerp(static_cast<double>(low.value), static_cast<double>(high.value), along)))};
}

}  // namespace

Time IdealTimes::at(const Times& times, Time distance) {
  return interpolate(times, distance, std::identity{});
}

Time IdealTimes::of(const TraceQp& qp, const TraceRow& row) const {
  return interpolate(measured.at(kind_of(qp, row.opcode)), row.size(),
                     [&](const Times& times) { return at(times, distance_of(qp)); });
}

std::set<Bytes> size_ladder(Bytes least, Bytes most, Bytes mtu) {
  constexpr std::uint64_t steps = 64;
  std::set<Bytes> sizes{least, most};
  const auto add = [&](Bytes size) { sizes.insert(std::clamp(size, least, most)); };
  for (std::uint64_t size = 16; size < most.value; size += std::bit_floor(size) / 4) {
    add({size});
  }
  for (std::uint64_t packets = 1; packets <= steps; ++packets) {
    add(mtu * packets);
    add((mtu * packets) + 1_B);
  }
  return sizes;
}

std::shared_ptr<const IdealTimes> measure_idle_latency(
    const TraceConfig& config, const Scenario& scenario,
    const std::function<ProbeSets(const IdealTimes&, const fabric::Plan*)>& choose) {
  const Scenario idle = at_rest(scenario);
  const Plan plan = scenario.topology.has_switches() ? Plan{plan_of(idle)} : std::nullopt;
  const auto ideal = std::make_shared<IdealTimes>(unmeasured(idle, plan));
  time_all(choose(*ideal, plan ? &*plan : nullptr), config, idle, *ideal);
  return ideal;
}

}  // namespace nim::workloads
