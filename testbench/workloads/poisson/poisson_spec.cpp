#include "testbench/workloads/poisson/poisson_spec.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <memory>
#include <vector>

#include <fmt/core.h>

#include "nim/sim/quantity_text.hpp"
#include "nim/sim/random.hpp"
#include "testbench/scenario/workload_file.hpp"

namespace nim::workloads {
namespace {

using scenario::Scenario;
using scenario::Site;

constexpr double most_messages = 1e7;
constexpr Time longest_expected = 100'000_s;

double bytes_per_ps(Rate rate) { return static_cast<double>(rate.value) / 8e12; }

/// Those from one sender to one peer, by their places in the file.
struct Connections {
  std::vector<std::size_t> places;
  std::size_t messages = 0;

  /// They take turns. Until there are `most`, each message gets a new one at `fresh`.
  std::size_t next(std::size_t most, std::size_t fresh) {
    if (places.size() < most) {
      places.push_back(fresh);
    }
    return places[messages++ % most];
  }
};

std::uint32_t draw_peer(const PoissonSpec& poisson, std::uint32_t sender,
                        sim::RandomStream& random) {
  const std::size_t place = random.up_to(poisson.peers_of(sender) - 1);
  const bool skips_itself = poisson.to.contains(sender) && poisson.receivers[place] >= sender;
  return poisson.receivers[skips_itself ? place + 1 : place];
}

/// From one of a sender's messages to the next, in picoseconds.
double mean_gap_ps(const PoissonSpec& poisson, Rate link) {
  return poisson.sizes().mean_bytes() / (poisson.load * bytes_per_ps(link));
}

/// Each sender has a random stream of its own.
std::shared_ptr<const TraceFile> draw_messages(const PoissonSpec& poisson, const Scenario& scenario,
                                               std::uint64_t seed) {
  const auto file = std::make_shared<TraceFile>();
  file->has_times = true;
  const SizeDistribution sizes = poisson.sizes();
  const std::uint64_t count = poisson.count.value_or(std::numeric_limits<std::uint64_t>::max());
  const auto duration = static_cast<double>(poisson.duration.value);
  double offered = 0;
  double capacity = 0;
  for (const std::uint32_t sender : poisson.senders) {
    sim::RandomStream random(seed, fmt::format("workload.{}.node{}", poisson.name, sender));
    std::map<std::uint32_t, Connections> by_peer;
    const Rate link = scenario.link_of(sender).rate;
    const double mean_gap = mean_gap_ps(poisson, link);
    double time = 0;
    for (std::uint64_t message = 0; message < count; ++message) {
      time -= std::log1p(-random.fraction()) * mean_gap;
      if (!poisson.count && time >= duration) {
        break;
      }
      const Bytes size = sizes.quantile(random.fraction());
      const std::uint32_t peer = draw_peer(poisson, sender, random);
      const std::size_t fresh = file->qps.size();
      const std::size_t place = poisson.qps ? by_peer[peer].next(*poisson.qps, fresh) : fresh;
      if (place == fresh) {
        file->qps.push_back({sender, peer});
      }
      file->qps[place].add({Time{static_cast<std::uint64_t>(time)},
                            static_cast<std::uint32_t>(size.value), poisson.op});
      ++file->rows;
      offered += static_cast<double>(size.value);
    }
    capacity += bytes_per_ps(link) * (poisson.count ? time : duration);
  }
  file->spread_over(scenario.topology.planes);
  file->offered_for = poisson.count ? Time{} : poisson.duration;
  file->offered_load = offered / capacity;
  return file;
}

void settle_nodes(PoissonSpec& poisson, const Scenario& scenario, const Site& site) {
  const std::vector<std::uint32_t> all = scenario.node_numbers();
  site.require(all.size() > 1, {},
               "Poisson traffic needs 2 nodes, and a topology without a tester");
  const auto settle = [&](std::string_view key, IndexRange& range) {
    range = site.sets(key) ? range : IndexRange{all.front(), all.back()};
    site.require_node(range.last, all.back() + 1, {key});
    for (const std::uint32_t end : {range.first, range.last}) {
      site.require(scenario.has_node(end), {key},
                   fmt::format("{} is a switch of this topology, and no node", end));
    }
    return std::vector(std::ranges::lower_bound(all, range.first),
                       std::ranges::upper_bound(all, range.last));
  };
  poisson.senders = settle("from", poisson.from);
  poisson.receivers = settle("to", poisson.to);
  site.require(
      poisson.to.size() > 1 || !poisson.from.contains(poisson.to.first), {"to"},
      fmt::format("node {} is also in from, and has no other to send to", poisson.to.first));
}

/// The amount of traffic is to blame before its load.
std::string_view key_to_blame(std::string_view amount, const Site& site) {
  return site.sets(amount) ? amount : "load";
}

void check_amount(const PoissonSpec& poisson, const Scenario& scenario, const Site& site) {
  const auto count = static_cast<double>(poisson.count.value_or(0));
  double messages = 0;
  double longest = 0;
  for (const std::uint32_t node : poisson.senders) {
    const double gap = mean_gap_ps(poisson, scenario.link_of(node).rate);
    messages += poisson.count ? count : static_cast<double>(poisson.duration.value) / gap;
    longest = std::max(longest, count * gap);
  }
  site.require(messages <= most_messages,
               {key_to_blame(poisson.count ? "count" : "duration", site)},
               fmt::format("it would draw about {:.0f} messages, and {:.0f} is the most", messages,
                           most_messages));
  site.require(
      longest <= static_cast<double>(longest_expected.value), {"count"},
      fmt::format("at this load, count messages take more than {}", to_text(longest_expected)));
}

void warn_of_busy_threads(const PoissonSpec& poisson, const Scenario& scenario,
                          std::vector<std::string>& warnings) {
  for (const std::uint32_t node : poisson.senders) {
    const host::CpuConfig& cpu = scenario.nodes[node].host.cpu;
    const double needed =
        static_cast<double>((cpu.post_cost + cpu.doorbell_cost + cpu.poll_cost).value) /
        mean_gap_ps(poisson, scenario.link_of(node).rate);
    if (needed >= poisson.config.threads) {
      warnings.push_back(
          fmt::format("workload.{}.threads is {}, but posting and polling at this load would keep "
                      "{:.3g} busy on node {}, so slowdown grows with the length of the run",
                      poisson.name, poisson.config.threads, needed, node));
      return;
    }
  }
}

void warn_of_busy_peers(const PoissonSpec& poisson, const Scenario& scenario,
                        std::vector<std::string>& warnings) {
  const auto rate_of = [&](std::uint32_t node) {
    return static_cast<double>(scenario.link_of(node).rate.value);
  };
  const auto to_each_peer = [&](std::uint32_t node) {
    return poisson.from.contains(node) ? poisson.load * rate_of(node) / poisson.peers_of(node) : 0;
  };
  double from_all = 0;
  for (const std::uint32_t node : poisson.senders) {
    from_all += to_each_peer(node);
  }
  for (const std::uint32_t node : poisson.receivers) {
    // With its headers, a load that is 1 but for rounding is too much as well.
    if (const double load =
            (from_all - to_each_peer(node)) / (rate_of(node) * scenario.topology.planes);
        load > 0.999) {
      warnings.push_back(
          fmt::format("workload.{}.load is {} for each sender, which is {:.3g} of the link of node "
                      "{}, so slowdown grows with the length of the run",
                      poisson.name, poisson.load, load, node));
      return;
    }
  }
}

}  // namespace

void PoissonSpec::complete(Scenario& scenario, const Site& site) {
  settle_transport(scenario, site);
  settle_nodes(*this, scenario, site);
  if (site.sets(file_key())) {
    file = read_workload_file(file_key(), site, scenario, distribution_kind, [&](auto& rows) {
      distribution = std::make_shared<SizeDistribution>(
          read_distribution(rows, size_unit, format, key_prefix()));
      return digest_of(*distribution);
    });
  } else {
    site.require(!site.sets("digest"), {"digest"}, "there is no distribution");
  }
  check_amount(*this, scenario, site);
  config.content = draw_messages(*this, scenario, scenario.sim.seed);
  site.require(config.content->rows > 0, {key_to_blame("duration", site)},
               "no message arrives in this duration at this load; give more of either, or a count");
}

std::vector<scenario::IdleKey> PoissonSpec::idle_keys() const {
  std::vector<scenario::IdleKey> keys = idle_retry_keys();
  keys.push_back(distribution ? scenario::IdleKey{"size", "the distribution overrides it"}
                              : scenario::IdleKey{"size_unit", "there is no distribution"});
  if (!distribution) {
    keys.push_back({"format", "there is no distribution"});
  }
  if (count) {
    keys.push_back({"duration", "count overrides it"});
  }
  if (!qps) {
    keys.push_back({"depth", "each message has a QP of its own"});
  }
  if (!config.tcp.is_tcp() && (!qps || op != WorkOpcode::read)) {
    keys.push_back({"max_rd_atomic", "no QP has more than one READ"});
  }
  return keys;
}

void PoissonSpec::warn(const Scenario& scenario, scenario::Warnings& warnings) const {
  TraceSpec::warn(scenario, warnings);
  if (distribution && distribution->wrong_mean) {
    warnings.push_back(fmt::format(
        "workload.{}.distribution states a mean of {:.2f} B, but its rows have one of {:.2f} B, "
        "which sets the load here",
        name, *distribution->wrong_mean, distribution->mean_bytes()));
  }
  warn_of_busy_threads(*this, scenario, warnings);
  warn_of_busy_peers(*this, scenario, warnings);
}

ProbeSets PoissonSpec::probes(const IdealTimes& ideal, const fabric::Plan* plan) const {
  const SizeDistribution drawn = sizes();
  ProbeSets sets;
  for (const std::uint32_t sender : senders) {
    for (const std::uint32_t receiver : receivers) {
      for (TraceQp qp{sender, receiver}; sender != receiver && qp.port.value < port_count;
           ++qp.port.value) {
        if (plan == nullptr ? qp.port.value == 0
                            : plan->connects(sender, receiver, qp.port.value)) {
          sets[ideal.kind_of(qp, op)].examples.try_emplace(ideal.distance_of(qp), qp);
        }
      }
    }
  }
  for (auto& [key, wanted] : sets) {
    wanted.sizes = size_ladder(drawn.quantile(0), drawn.largest(), config.packet_payload());
  }
  return sets;
}

std::unique_ptr<system::Workload> PoissonSpec::start(system::StartContext& context) const {
  TraceConfig drawn = config;
  if (context.seed() != context.scenario.sim.seed) {
    drawn.content = draw_messages(*this, context.scenario, context.seed());
  }
  drawn.contexts = qps ? TraceContexts::at_start : TraceContexts::at_first_post;
  return start_with(std::move(drawn), context);
}

}  // namespace nim::workloads
