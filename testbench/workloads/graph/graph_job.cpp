#include "testbench/workloads/graph/graph_job.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "testbench/workloads/graph/critical_path.hpp"

namespace nim::workloads::graph {

using collective::PipeLoad;

namespace {

Bytes bytes_from_each_module(const collective::Call& call) {
  const bool shares_the_vector = call.operation.kind != collective::Kind::alltoall;
  const Bytes own = call.operation.size / (shares_the_vector ? call.team->per_server : 1);
  return Bytes{static_cast<std::uint64_t>(static_cast<double>(own.value) * call.bus_factor())};
}

}  // namespace

GraphJob::GraphJob(const scenario::WorkloadSpec& spec, const Layout& layout,
                   const collective::Cluster& cluster, collective::Demand work,
                   std::vector<std::string> compute_keys, system::StartContext& context)
    : Job(spec, cluster, std::move(work),
          layout.longest_compute() + longest_wait(cluster, context.scenario, layout.largest()),
          context),
      layout_(layout),
      compute_keys_(std::move(compute_keys)) {
  for (std::uint32_t rank = 0; rank < cluster.ranks(); ++rank) {
    agents.emplace_back(shared, layout, rank, context);
  }
  collective::Wiring& wiring = open_endpoints(context);
  for (std::uint32_t group = 0; group < demand.teams.size(); ++group) {
    if (!demand.teams[group].operations.empty()) {
      connect(group, wiring);
    }
  }
  for (const auto& [from, to] : demand.messages) {
    collective::Pipe& pipe = wiring.connect(from, to, {PipeLoad::endless, cluster.config.slice});
    const std::uint64_t stream = context.take_streams(1);
    agents[from].outboxes.try_emplace(to, pipe, stream);
    agents[to].listen_to(from, pipe, stream);
  }
}

void GraphJob::connect(std::uint32_t group, collective::Wiring& wiring) {
  const collective::Team& team = demand.teams[group];
  PipeLoad load{.slices = PipeLoad::endless};
  for (const collective::Operation& operation : team.operations) {
    load.largest =
        std::max(load.largest, collective::Call{&shared.cluster, &team, operation}.largest_slice());
  }
  std::vector<collective::Member*> members;
  for (std::uint32_t place = 0; place < team.size(); ++place) {
    GraphRank& rank = agents[team.ranks[place]];
    const auto added =
        rank.groups.emplace(group, GraphRank::Membership{{shared, team, place, rank}}).first;
    members.push_back(&added->second.member);
  }
  for (std::uint32_t from = 0; from < team.size(); ++from) {
    const auto routes = routes_of(shared.cluster, team, from);
    for (std::uint32_t channel = 0; channel < routes.size(); ++channel) {
      for (const collective::Route to : routes[channel]) {
        wiring.connect(team, members, from, channel, to, load);
      }
    }
  }
}

void GraphJob::describe_unfinished(std::vector<std::string>& out) const {
  constexpr std::size_t most_named = 4;
  std::vector<std::string> named;
  for (std::uint32_t rank = 0; rank < agents.size() && named.size() < most_named; ++rank) {
    const Program& program = layout_.program_of(rank);
    for (std::uint32_t task = 0; task < program.size(); ++task) {
      if (agents[rank].progress_of(task).ended == Time::never()) {
        named.push_back(fmt::format("rank {} at {}", rank, program[task].name));
        break;
      }
    }
  }
  if (!named.empty()) {
    out.push_back(fmt::format("{}: {} of {} tasks have not ended, such as on {}{}", spec().title(),
                              items() - items_done(), items(), fmt::join(named, ", "),
                              first_error()));
  }
}

system::OwnLimits GraphJob::own_limits() const {
  collective::Trips trips;
  Bytes over_the_network;
  Time computing;
  for (const Stretch& each : critical_path(layout_, agents)) {
    const RankPlan& plan = layout_.graph().ranks[each.id.rank];
    const auto& what = layout_.program_of(each.id.rank)[each.id.task].work;
    if (const auto* const send = std::get_if<Send>(&what)) {
      const bool crosses = shared.cluster.uses_network(each.id.rank, plan.peers[send->peer]);
      ++(crosses ? trips.over_the_network : trips.in_servers);
      over_the_network += crosses ? send->size : 0_B;
    } else if (const auto* const work = std::get_if<Collective>(&what)) {
      const collective::Call call{&shared.cluster, &demand.teams[plan.groups[work->group]],
                                  work->operation};
      const collective::Trips more = collective::trips_of(call);
      trips.over_the_network += more.over_the_network;
      trips.in_servers += more.in_servers;
      over_the_network += more.over_the_network > 0 ? bytes_from_each_module(call) : 0_B;
    } else {
      computing += each.end - each.begin;
    }
  }
  for (const GraphRank& rank : agents) {
    // The path has only the tasks that have ended.
    computing = std::max(computing, rank.finished == Time::never() ? rank.computing() : Time{});
  }
  system::OwnLimits own = limits_for(trips);
  own.bytes_in_a_row = over_the_network / shared.cluster.planes;
  own.limits.push_back({.kind = system::OwnLimit::Kind::idle,
                        .words = "computing on the critical path",
                        .keys = compute_keys_,
                        .time = computing,
                        .advice = "try shorter tasks, as no faster network would help there"});
  for (const GraphRank& rank : agents) {
    rank.add_limits(own.limits, rank.time_without_slots());
  }
  return own;
}

void GraphJob::add_flow_rows(const system::FlowRows& rows) const {
  for (std::uint32_t rank = 0; rank < agents.size(); ++rank) {
    add_sends_of(rank, rows);
  }
  Job::add_flow_rows(rows);
}

void GraphJob::add_sends_of(std::uint32_t rank, const system::FlowRows& rows) const {
  using Status = system::FlowRow::Status;
  const Program& program = layout_.program_of(rank);
  std::map<std::uint32_t, system::FlowRow> by_task;
  for (std::uint32_t task = 0; task < program.size(); ++task) {
    if (const auto* const send = std::get_if<Send>(&program[task].work)) {
      const Progress progress = agents[rank].progress_of(task);
      const Status posted =
          progress.ended == Time::never() ? Status::unfinished : Status::completed;
      by_task[task] = {.name = program[task].name,
                       .from = shared.cluster.node_of(rank),
                       .to = shared.cluster.node_of(layout_.graph().ranks[rank].peers[send->peer]),
                       .size = send->size,
                       .status = progress.began == Time::never() ? Status::unposted : posted,
                       .start = progress.began,
                       .end = progress.ended,
                       .mishaps = system::Mishaps{}};
    }
  }
  for (const auto& [receiver, outbox] : agents[rank].outboxes) {
    for (const auto& [task, slice] : outbox.pipe().history(rows)) {
      by_task[task].take_in(slice);
    }
  }
  for (const auto& [task, row] : by_task) {
    rows.add(row);
  }
}

void GraphJob::measure(nlohmann::ordered_json& entry, scenario::Warnings& /*warnings*/) const {
  using Json = nlohmann::ordered_json;
  const collective::Meter meter = merged_meter();
  const bool succeeded = items_done() == items() && meter.errors.total() == 0;
  std::vector<Time> computing;
  std::vector<Time> exposed;
  for (const GraphRank& rank : agents) {
    if (succeeded && rank.items > 0) {
      computing.push_back(rank.computing());
      exposed.push_back(rank.finished - rank.started - rank.computing());
    }
  }
  const Census& census = layout_.census();
  entry["kind"] = spec().kind;
  entry["ranks"] = agents.size();
  entry["tasks_completed"] = items_done();
  entry["step_time_ns"] = succeeded ? Json(to_ns(active().second - shared.config().start)) : Json();
  entry["compute_ns"] = mean_and_max_ns(computing);
  entry["exposed_communication_ns"] = mean_and_max_ns(exposed);
  entry["critical_path"] =
      succeeded ? describe_path(layout_, critical_path(layout_, agents)) : Json();
  entry["graph"] = {{"tasks", census.tasks},
                    {"dependencies", census.dependencies},
                    {"sends", census.sends},
                    {"send_bytes", census.send_bytes},
                    {"receives", census.receives},
                    {"collectives", census.collectives},
                    {"collective_bytes", census.collective_bytes},
                    {"compute_ns", census.compute_ns}};
  meter.measure(entry);
}

}  // namespace nim::workloads::graph
