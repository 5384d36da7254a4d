#include "testbench/workloads/collective/training.hpp"

#include <algorithm>
#include <map>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

namespace nim::workloads::collective {
namespace {

/// The slices of all a rank's QPs may end together.
Bytes side_by_side(const Cluster& cluster, const Team& team, const Operation& operation) {
  const std::uint64_t slices = std::uint64_t{Call{&cluster, &team, operation}.channels()} *
                               cluster.lanes() *
                               (operation.kind == Kind::alltoall ? team.size() : 1U);
  return std::min(operation.size, cluster.config.slice * slices);
}

/// What one step sends on each connection of a channel.
std::map<Route, PipeLoad> load_by_target(const Call& call, std::uint32_t member,
                                         std::uint32_t channel) {
  const Bytes slice = call.cluster->config.slice;
  std::map<Route, PipeLoad> all;
  for (const Piece& piece : call.pieces_of(channel, {})) {
    const Schedule schedule(call, member, piece);
    for (std::uint64_t number = 0; number < schedule.rounds(); ++number) {
      if (const Round round = schedule.at(number); !round.out.range.empty()) {
        PipeLoad& load = all[round.route_of(round.out)];
        load.slices += ceil_div(round.out.range.size(), slice);
        load.largest = std::max(load.largest, round.out.range.first(slice).size());
      }
    }
  }
  return all;
}

}  // namespace

SteppingRank::SteppingRank(const Shared& whole, const Steps& steps, const Team& team,
                           std::uint32_t place, system::StartContext& context)
    : Rank(whole, team.ranks[place], context), member(whole, team, place, *this), steps_(steps) {
  begin_step(whole.config().start);
}

void SteppingRank::begin_step(Time now) {
  computes_until_ = now + steps_.compute_time;
  member.begin(steps_.operation);
}

Time SteppingRank::work(Time woken) {
  if (woken < computes_until_) {
    return computes_until_;
  }
  member.claim(woken);
  items_done += absorb_due();
  const Time next = member.send(woken);
  if (!member.finish()) {
    return next;
  }
  const Time now = thread.now();
  if (computes_until_ >= shared.warmup) {
    ++steps_measured_;
    time_measured_ += now - computes_until_;
    meter.times.add(now - computes_until_);
  }
  if (++steps_done_ == steps_.count) {
    finished = now;
    return Time::never();
  }
  begin_step(now);
  return computes_until_;
}

Training::Training(const scenario::WorkloadSpec& spec, const Cluster& cluster, const Demand& groups,
                   const Steps& steps, system::StartContext& context)
    : Job(spec, cluster, groups,
          steps.compute_time +
              longest_wait(cluster, context.scenario,
                           side_by_side(cluster, groups.teams.front(), steps.operation)),
          context),
      steps_(steps) {
  std::map<std::uint32_t, std::pair<const Team*, std::uint32_t>> place_of_rank;
  for (const Team& team : demand.teams) {
    for (std::uint32_t place = 0; place < team.size(); ++place) {
      place_of_rank[team.ranks[place]] = {&team, place};
    }
  }
  for (const auto& [rank, place] : place_of_rank) {
    agents.emplace_back(shared, steps_, *place.first, place.second, context);
  }
  Wiring& wiring = open_endpoints(context);
  for (const Team& team : demand.teams) {
    connect(team, wiring);
  }
}

void Training::connect(const Team& team, Wiring& wiring) {
  const Call call = call_of(team);
  std::vector<Member*> members;
  members.reserve(team.size());
  for (const std::uint32_t rank : team.ranks) {
    members.push_back(&agents[rank].member);
  }
  for (std::uint32_t from = 0; from < team.size(); ++from) {
    for (std::uint32_t channel = 0; channel < call.channels(); ++channel) {
      for (auto [to, load] : load_by_target(call, from, channel)) {
        load.slices *= steps_.count;
        wiring.connect(team, members, from, channel, to, load);
        members[to.peer]->rank.items += load.slices;
      }
    }
  }
}

std::uint32_t Training::steps_done() const {
  return std::ranges::min_element(agents, {}, &SteppingRank::steps_done)->steps_done();
}

void Training::describe_unfinished(std::vector<std::string>& out) const {
  if (const std::uint32_t done = steps_done(); done < steps_.count) {
    out.push_back(fmt::format("{}: {} of {} ranks have not finished step {} of {}{}",
                              spec().title(),
                              std::ranges::count(agents, done, &SteppingRank::steps_done),
                              agents.size(), done + 1, steps_.count, first_error()));
  }
}

system::OwnLimits Training::own_limits() const {
  const Config& config = shared.config();
  const std::uint64_t steps = std::min(steps_done() + 1, steps_.count);
  const Call call = call_of(demand.teams.front());
  const Trips trips = trips_of(call);
  system::OwnLimits own = limits_for({trips.over_the_network * steps, trips.in_servers * steps});
  own.limits.insert(own.limits.begin(), {system::OwnLimit::Kind::idle,
                                         shared.cluster.node_of(0),
                                         "computing between collectives",
                                         {"compute_time"},
                                         steps_.compute_time * steps});
  const bool is_whole = call.is_chain() || call.algorithm() == Algorithm::tree;
  const Bytes slice = std::min(
      config.slice, steps_.operation.size / (is_whole ? 1 : call.team->size()) / call.channels());
  if (trips.over_the_network + trips.in_servers > 1 && slice >= config.mtu * 4) {
    own.slice = slice;
  }
  for (const SteppingRank& rank : agents) {
    rank.add_limits(own.limits, rank.member.time_without_slots());
  }
  return own;
}

void Training::measure(nlohmann::ordered_json& entry, scenario::Warnings& warnings) const {
  using Json = nlohmann::ordered_json;
  const Call call = call_of(demand.teams.front());
  const Meter meter = merged_meter();
  const bool succeeded = steps_done() == steps_.count && meter.errors.total() == 0;
  const bool is_measured =
      succeeded && std::ranges::count(agents, 0U, &SteppingRank::steps_measured) == 0;
  if (succeeded && !is_measured) {
    warnings.emplace_back(
        "its last collective began within sim.warmup, so it has no time or bandwidth");
  }
  const Time slowest = std::ranges::max_element(agents, {}, &SteppingRank::mean_time)->mean_time();
  const double time_ns = to_ns(slowest);
  const auto bandwidth = [&](double factor) {
    return is_measured && slowest > Time{}
               ? Json(factor * static_cast<double>(steps_.operation.size.value) / time_ns)
               : Json();
  };

  entry["kind"] = spec().kind;
  entry["ranks"] = agents.size();
  entry["group_size"] = call.team->size();
  entry["root"] = call.is_chain() ? Json(steps_.operation.root) : Json();
  entry["size_bytes"] = steps_.operation.size.value;
  entry["steps_completed"] = steps_done();
  entry["time_ns"] = is_measured ? Json(time_ns) : Json();
  entry["algorithm_bandwidth_gbytes_s"] = bandwidth(1);
  entry["bus_bandwidth_gbytes_s"] = bandwidth(call.bus_factor());
  entry["job_time_ns"] = succeeded ? Json(to_ns(active().second - shared.config().start)) : Json();
  entry["rank_time_ns"] = summarise_ns(meter.times);
  meter.measure(entry);
}

}  // namespace nim::workloads::collective
