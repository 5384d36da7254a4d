#include "testbench/workloads/collective/wiring.hpp"

#include "testbench/workloads/collective/tcp_pipe.hpp"

namespace nim::workloads::collective {

Wiring::Wiring(const Shared& shared, const Demand& demand, std::vector<Rank*> ranks,
               system::StartContext& context)
    : shared_(shared), ranks_(std::move(ranks)), seed_(context.seed()) {
  const std::vector<std::uint32_t> counts = demand.connections(shared.cluster);
  for (std::size_t number = 0; number < ranks_.size(); ++number) {
    if (Rank& rank = *ranks_[number]; shared.config().tcp.is_tcp()) {
      socket_threads_.push_back(std::make_unique<SocketThreads>(shared.cluster, rank, rank.wire,
                                                                counts[number], context));
    } else if (counts[number] > 0) {
      const std::uint32_t qps = counts[number] * shared.cluster.lanes();
      rank.endpoint.open(rank.thread, context.take_qps(rank.node.id.value, qps).first_qp,
                         counts[number]);
    }
  }
}

Wiring::~Wiring() = default;

Pipe& Wiring::connect_over_network(std::uint32_t from, std::uint32_t to, PipeLoad load) {
  if (!shared_.config().tcp.is_tcp()) {
    return add<RdmaPipe>(shared_, ranks_[from]->endpoint, ranks_[to]->endpoint, load);
  }
  auto& pipe = add<TcpPipe>(shared_, *socket_threads_[from], *socket_threads_[to], load, seed_);
  tcp_pipes_.push_back(&pipe);
  return pipe;
}

Pipe& Wiring::connect(std::uint32_t from, std::uint32_t to, PipeLoad load) {
  const Cluster& cluster = shared_.cluster;
  Rank& sender = *ranks_[from];
  if (sender.server_link && !cluster.uses_network(from, to)) {
    return add<ServerPipe>(cluster.config.slots, *sender.server_link, sender, *ranks_[to]);
  }
  const std::uint32_t gateway = cluster.gateway(from, to);
  Pipe& onward = connect_over_network(gateway, to, load);
  if (gateway == from) {
    return onward;
  }
  auto& relay = add<RelayPipe>(connect(from, gateway, load), onward, sender,
                               cluster.server_link.value_or(ServerLinkConfig{}).latency);
  ranks_[gateway]->relays.push_back(&relay);
  return relay;
}

void Wiring::connect(const Team& team, std::span<Member* const> members, std::uint32_t from,
                     std::uint32_t channel, Route to, PipeLoad load) {
  if (!team.has_two_legs()) {
    load.largest = shared_.config().slice;  // Only segments make a large vector's slices small.
  }
  Pipe& pipe = connect(team.ranks[from], team.ranks[to.peer], load);
  members[from]->channels[channel].pipes.out[to] = &pipe;
  members[to.peer]->channels[channel].pipes.in[{from, to.for_results}] = &pipe;
  of_collectives_.push_back(&pipe);
}

std::optional<system::TcpWaits> Wiring::tcp_waits() const {
  if (!shared_.config().tcp.is_tcp()) {
    return std::nullopt;
  }
  system::TcpWaits waits{.connections_key = "qps"};
  for (const TcpPipe* const pipe : tcp_pipes_) {
    pipe->add_waits(waits);
  }
  return waits;
}

void Wiring::add_flow_rows(const system::FlowRows& rows) const {
  for (const Pipe* const pipe : of_collectives_) {
    for (const Crossing& crossing : pipe->history(rows)) {
      rows.add(crossing.row);
    }
  }
}

}  // namespace nim::workloads::collective
