#include "testbench/workloads/collective/job.hpp"

#include <bit>

#include "nim/sim/quantity_text.hpp"

namespace nim::workloads::collective {

Time longest_wait(const Cluster& cluster, const scenario::Scenario& scenario, Bytes in_flight) {
  const Config& config = cluster.config;
  const ServerLinkConfig link = cluster.server_link.value_or(ServerLinkConfig{Rate::never(), {}});
  Rate slowest = std::min(config.reduce_rate, link.rate);
  Time posting;
  for (std::uint32_t rank = 0; rank < cluster.ranks(); ++rank) {
    slowest = std::min(slowest, scenario.link_of(cluster.node_of(rank)).rate);
    posting = std::max(posting, scenario.nodes[cluster.node_of(rank)].host.cpu.post_cost);
  }
  // Headers add less than the payload again.
  return config.start + config.reduce_latency + link.latency +
         ((posting + config.slice_cost) * config.channels) +
         (sim::time_to_send(in_flight, slowest) * 2) +
         (config.tcp.is_tcp() ? tcp::patience_in(scenario)
                              : waits_of(all_set(config.retries), Connecting::preset).sum());
}

Trips trips_of(const Call& call) {
  const Team& team = *call.team;
  const Kind kind = call.operation.kind;
  const std::uint64_t width = call.entrances();
  const std::uint64_t servers = team.size() / width;
  const auto spread = [&](std::uint64_t crossings, std::uint64_t hops) {
    return team.servers() == 1 ? Trips{0, hops} : Trips{crossings, hops - crossings};
  };
  if (call.algorithm() == Algorithm::tree) {
    const std::uint64_t height = std::bit_width(servers - 1);
    return spread(2 * height, 2 * (height + width - 1));
  }
  if (call.algorithm() == Algorithm::nccl_ring) {
    const std::uint64_t hops = (kind == Kind::allreduce ? 2 : 1) * (team.size() - std::uint64_t{1});
    return spread((hops + width - 1) / width, hops);
  }
  const Schedule first(call, 0, {0, {0_B, call.operation.size}});
  // In an all-to-all no round waits for another.
  const std::uint64_t rounds = kind == Kind::alltoall ? 1 : first.rounds();
  Trips trips;
  for (std::uint64_t round = 0; round < rounds; ++round) {
    const std::uint32_t peer = team.ranks[first.at(round).out.peer];
    ++(call.cluster->uses_network(team.ranks[0], peer) ? trips.over_the_network : trips.in_servers);
  }
  return trips;
}

system::OwnLimits limits_of(const Cluster& cluster, Trips trips) {
  using enum system::OwnLimit::Kind;
  const Time in_server = cluster.server_link ? cluster.server_link->latency : Time{};
  return {.limits = {{delay,
                      cluster.node_of(0),
                      "the latency of summing or copying a slice",
                      {"reduce_latency"},
                      cluster.config.reduce_latency * (trips.over_the_network + trips.in_servers)},
                     {delay,
                      cluster.node_of(0),
                      "the latency of the link inside a server",
                      {"server_link_latency"},
                      in_server * trips.in_servers,
                      {},
                      to_text(in_server)}},
          .trips_in_a_row = trips.over_the_network,
          .waits_for_answers = false,
          .nodes_wait_for_one_another = true,
          .cost_keys = [](std::uint32_t) { return std::vector<std::string>{"slice_cost"}; }};
}

}  // namespace nim::workloads::collective
