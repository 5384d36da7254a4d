#include "testbench/workloads/collective/job_spec.hpp"

#include <algorithm>
#include <ranges>
#include <set>
#include <utility>

#include <fmt/core.h>

#include "nim/sim/context_layout.hpp"
#include "nim/sim/quantity_text.hpp"
#include "testbench/workloads/collective/call.hpp"
#include "testbench/workloads/common/checks.hpp"

namespace nim::workloads::collective {
namespace {

using scenario::Scenario;

/// Each costs the simulator memory from the start.
constexpr std::uint64_t most_qps = 2 * Demand::most_counted;
constexpr std::uint64_t most_receives = 32'000'000;
constexpr Bytes most_held = 16_GiB;

/// The partial sums that the ranks of a job may hold at once.
Bytes held_with_real_bytes(const Cluster& cluster, const Demand& demand) {
  Bytes all;
  for (const Team& team : demand.teams) {
    Bytes most;
    for (const Operation& operation : team.operations) {
      const Algorithm algorithm = Call{&cluster, &team, operation}.algorithm();
      if (operation.kind == Kind::reducescatter ||
          (operation.kind == Kind::allreduce && algorithm != Algorithm::tree)) {
        const bool is_in_levels = team.has_two_legs() && algorithm != Algorithm::nccl_ring;
        const std::uint32_t halves = algorithm == Algorithm::halving_doubling ? team.size() / 2 : 1;
        most = std::max(most, operation.size * (is_in_levels ? team.servers() : halves));
      }
    }
    all += most;
  }
  return all;
}

/// Within one cycle, the order in which hosts run would decide what a rank sees.
void check_server_link(const Cluster& cluster, const Scenario& scenario,
                       const scenario::Site& site) {
  for (std::uint32_t rank = 0; cluster.server_link && rank < cluster.ranks(); ++rank) {
    const Frequency clock = scenario.nodes[cluster.node_of(rank)].host.clock;
    const Time cycle{(picoseconds_per_second + clock.value - 1) / clock.value};
    site.require(cluster.server_link->latency >= cycle, {"server_link_latency", "host.clock"},
                 fmt::format("server_link_latency must be a cycle of host.clock ({}) at least",
                             to_text(cycle)));
  }
}

}  // namespace

void JobSpec::complete(Scenario& scenario, const scenario::Site& site) {
  servers_ = scenario.topology.servers;
  site.require(servers_.modules == 1 || rails() == servers_.modules, {"rails", "topology.rails"},
               fmt::format("the topology has {} modules in a server; leave rails out, and use "
                           "nodes or group_size to take fewer",
                           servers_.modules));
  load(scenario, site);
  if (config.tcp.is_tcp()) {
    config.threads = site.sets("threads") ? config.threads : threads_within_cores(scenario);
    config.qps = site.sets("qps") ? config.qps : config.threads;
  }
}

// The ranks must agree on their sockets, so the host with the most cores decides.
std::uint32_t JobSpec::threads_within_cores(const Scenario& scenario) const {
  const std::vector<std::uint32_t> usable = nodes_to_use(scenario);
  std::uint32_t most = 1;
  for (const std::uint32_t node :
       usable | std::views::take(ranks_wanted().value_or(usable.size()))) {
    if (node < scenario.nodes.size()) {
      most = std::max(most, scenario.nodes[node].host.cpu.cores.value_or(config.threads));
    }
  }
  return std::min(most, config.threads);
}

std::optional<ServerLinkConfig> JobSpec::server_link() const {
  const std::optional<Rate> rate =
      config.server_link_rate ? config.server_link_rate : servers_.link_rate;
  if (!rate || rails() == 1) {
    return std::nullopt;
  }
  return ServerLinkConfig{
      *rate, config.server_link_latency.value_or(servers_.link_latency.value_or(1_us))};
}

std::vector<scenario::IdleKey> JobSpec::idle_keys() const {
  std::vector<scenario::IdleKey> keys;
  config.tcp.add_idle_keys(keys);
  if (!config.tcp.is_tcp()) {
    keys.push_back({"threads", R"(transport is not "tcp")"});
  }
  if (!config.nodes.empty()) {
    keys.push_back({"first_node", "nodes names them"});
  }
  if (rails() == 1) {
    add_idle(keys, {"placement", "server_link_rate", "server_link_latency", "rail_forwarding"},
             "rails is 1, so a server has one rank");
  } else if (!server_link()) {
    add_idle(keys, {"server_link_latency", "rail_forwarding"}, "server_link_rate is none");
    if (config.placement == Placement::by_server) {
      keys.push_back({"rails", R"(placement is "by-server" and server_link_rate is none)"});
    }
  }
  return keys;
}

std::vector<std::uint32_t> JobSpec::nodes_to_use(const Scenario& scenario) const {
  std::vector<std::uint32_t> nodes;
  if (config.nodes.empty()) {
    nodes = scenario.node_numbers();
    std::erase_if(nodes, [this](std::uint32_t node) { return node < config.first_node; });
  }
  for (const IndexRange range : config.nodes) {
    for (std::uint32_t node = range.first; node <= range.last; ++node) {
      nodes.push_back(node);
    }
  }
  return nodes;
}

Cluster JobSpec::cluster_on(const Scenario& scenario) const {
  const std::vector<std::uint32_t> all = scenario.node_numbers();
  const std::vector<std::uint32_t> usable = nodes_to_use(scenario);
  const std::uint32_t ranks = ranks_wanted().value_or(usable.size());
  std::vector<std::uint32_t> nodes;
  std::vector<Seat> seats;
  for (std::uint32_t rank = 0; rank < ranks; ++rank) {
    const std::uint32_t by_rail = (rank % rails() * (ranks / rails())) + (rank / rails());
    nodes.push_back(usable[config.placement == Placement::by_rail ? by_rail : rank]);
    const auto in_topology =
        static_cast<std::uint32_t>(std::ranges::lower_bound(all, nodes.back()) - all.begin());
    const std::uint32_t place = servers_.modules > 1 ? in_topology : rank;
    seats.push_back({place / rails(), place % rails()});
  }
  Cluster cluster(config, std::move(nodes), std::move(seats));
  cluster.server_link = server_link();
  cluster.planes = scenario.topology.planes;
  return cluster;
}

void JobSpec::check_nodes(const Scenario& scenario, const scenario::Site& site) const {
  std::set<std::uint32_t> named;
  for (const IndexRange range : config.nodes) {
    for (std::uint32_t node = range.first; node <= range.last; ++node) {
      site.require(scenario.has_node(node), {"nodes"},
                   fmt::format("the topology has no node {}", node));
      site.require(named.insert(node).second, {"nodes"},
                   fmt::format("node {} is named twice", node));
    }
  }
  const std::size_t usable = nodes_to_use(scenario).size();
  const std::size_t all = scenario.node_numbers().size();
  const std::uint32_t wanted = ranks_wanted().value_or(2);
  site.require(
      wanted <= usable,
      {"first_node", "nodes", "ranks", "file", "model.data_parallel", "topology.nodes"},
      named.empty()
          ? fmt::format("{} ranks from node {} on need {} nodes, but the topology has {}", wanted,
                        config.first_node,
                        wanted + (usable == 0 ? config.first_node : all - usable), all)
          : fmt::format("{} ranks need as many nodes, but nodes names {}", wanted, usable));
  const std::size_t ranks = ranks_wanted().value_or(usable);
  site.require(named.size() <= ranks, {"nodes", "ranks"},
               fmt::format("nodes names {} nodes for {} ranks", usable, ranks));
  if (servers_.modules > 1) {
    site.require(config.placement == Placement::by_server, {"placement"},
                 "the topology says which nodes share a server; nodes can set the ranks' order");
  } else {
    site.require(
        ranks % rails() == 0, {"rails", "ranks", "first_node", "nodes", "topology.nodes"},
        fmt::format("the ranks ({}) must fill whole servers of rails ({})", ranks, rails()));
  }
}

void JobSpec::check(const Scenario& scenario, const scenario::Site& site) const {
  require_network(scenario, site, "an application");
  check_nodes(scenario, site);
  const Cluster cluster = cluster_on(scenario);
  site.require(config.slice % element == 0_B, {"slice"}, "slice must be whole elements of 4 B");
  check_work(cluster, site);
  check_server_link(cluster, scenario, site);

  const Demand demand = demand_on(cluster);
  const Bytes held = held_with_real_bytes(cluster, demand);
  site.require(scenario.sim.payload != sim::PayloadMode::bytes || held <= most_held,
               {"size", "algorithm", "sim.payload"},
               fmt::format(R"(its partial sums would take {} GiB of memory, and may take {}; )"
                           R"(sim.payload = "virtual" gives the same report without them)",
                           ceil_div(held, 1_GiB), most_held / 1_GiB));
  const std::size_t hops = demand.hops(cluster).size();
  if (config.tcp.is_tcp()) {
    site.require(hops <= Demand::most_counted, {"ranks", "channels", "topology.nodes"},
                 fmt::format("a job may have {} connections between ranks", Demand::most_counted));
    tcp::check_connections(hops * cluster.lanes(), site,
                           {"ranks", "channels", "qps", "threads", "transport", "topology.nodes"});
    return;
  }
  const std::uint64_t qps = 2 * hops * cluster.lanes();
  site.require(qps <= most_qps && qps * config.slots <= most_receives,
               {"ranks", "channels", "qps", "slots", "topology.nodes"},
               fmt::format("it would have {}{} QPs of {} slots, but a job may have {} QPs, and {} "
                           "slots over them all",
                           hops > Demand::most_counted ? "at least " : "", qps, config.slots,
                           most_qps, most_receives));
}

std::vector<scenario::Need> JobSpec::needs(const Scenario& scenario) const {
  const Cluster cluster = cluster_on(scenario);
  const std::vector<std::uint32_t> counts = demand_on(cluster).connections(cluster);
  std::vector<scenario::Need> all;
  for (std::uint32_t rank = 0; rank < cluster.ranks(); ++rank) {
    if (const std::uint32_t connections = counts[rank]; connections > 0 && config.tcp.is_tcp()) {
      all.push_back(tcp::need_of(scenario, cluster.node_of(rank),
                                 cluster.socket_threads(connections) * cluster.planes));
    } else if (connections > 0) {
      all.push_back({.node = cluster.node_of(rank),
                     .qps = connections * cluster.lanes(),
                     .regions = 1,
                     .pages = pages_touched({}, config.slot_memory() * connections, page_size),
                     .largest_frame = config.qp_settings().largest_frame(true)});
    }
  }
  return all;
}

std::vector<scenario::Traffic> JobSpec::traffic(const Scenario& scenario) const {
  const Cluster cluster = cluster_on(scenario);
  std::set<std::pair<std::uint32_t, std::uint32_t>> receivers_and_senders;
  for (const auto& [from, to] : demand_on(cluster).hops(cluster)) {
    receivers_and_senders.emplace(cluster.node_of(to), cluster.node_of(from));
  }
  std::vector<scenario::Traffic> all;
  for (std::uint32_t plane = 0; plane < cluster.planes; ++plane) {
    const std::size_t first = all.size();
    for (const auto& [to, from] : receivers_and_senders) {
      if (all.size() > first && all.back().to == to && all.back().from.last + 1 == from) {
        all.back().from.last = from;
      } else {
        all.push_back({.from{from, from}, .to = to, .lane = config.qp_settings(plane).lane()});
      }
    }
  }
  return all;
}

void JobSpec::warn(const Scenario& scenario, scenario::Warnings& warnings) const {
  const Cluster cluster = cluster_on(scenario);
  const auto add = [&](const char* words) { warnings.push_back(title() + ": " + words); };
  if (cluster.server_link) {
    const Demand demand = demand_on(cluster);
    if (demand.hops(cluster).empty()) {
      add("the ranks that exchange data share a server, so nothing crosses the network");
    }
    if (std::ranges::any_of(demand.teams,
                            [&](const Team& team) { return cluster.is_uneven(team); })) {
      add("a group does not have the same number of ranks in a row in each of its servers, so its "
          "collectives do not spread over the rails");
    }
  } else if (servers_.modules > 1) {
    add("topology.server_link_rate is not set, so the ranks of one server reach one another over "
        "the network");
  }
  Startable::warn(scenario, warnings);
}

}  // namespace nim::workloads::collective
