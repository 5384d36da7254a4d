// What running jobs have in common, whatever their ranks do.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "testbench/workloads/collective/wiring.hpp"

namespace nim::workloads::collective {

/// The longest that the ranks of a healthy job may all wait, if no slices are more than
/// `in_flight`.
[[nodiscard]] Time longest_wait(const Cluster& cluster, const scenario::Scenario& scenario,
                                Bytes in_flight);

/// The rounds of a call that must follow one another.
struct Trips {
  std::uint64_t over_the_network = 0;
  std::uint64_t in_servers = 0;
};
[[nodiscard]] Trips trips_of(const Call& call);

/// What any job waits for, given the trips on its longest path.
[[nodiscard]] system::OwnLimits limits_of(const Cluster& cluster, Trips trips);

template <class SomeRank>
class Job : public system::AgentWorkload<SomeRank> {
 public:
  Job(const scenario::WorkloadSpec& spec, const Cluster& cluster, Demand work, Time silence,
      const system::StartContext& context)
      : system::AgentWorkload<SomeRank>(spec, silence),
        shared{cluster, context.scenario.sim.payload, context.warmup()},
        demand(std::move(work)) {}

  [[nodiscard]] std::vector<std::vector<std::uint32_t>> clusters() const override {
    return shared.cluster.linked_nodes();
  }
  [[nodiscard]] bool keep_flow_rows() override {
    shared.keeps_history = true;
    return true;
  }
  void add_flow_rows(const system::FlowRows& rows) const override {
    if (wiring_) {
      wiring_->add_flow_rows(rows);
    }
  }

 protected:
  Shared shared;
  Demand demand;

  /// Once all ranks are there.
  [[nodiscard]] Wiring& open_endpoints(system::StartContext& context) {
    std::vector<Rank*> ranks;
    ranks.reserve(this->agents.size());
    for (Rank& rank : this->agents) {
      ranks.push_back(&rank);
    }
    return wiring_.emplace(shared, demand, std::move(ranks), context);
  }
  /// What it waits for, given the trips on its longest path.
  [[nodiscard]] system::OwnLimits limits_for(Trips trips) const {
    system::OwnLimits own = limits_of(shared.cluster, trips);
    own.tcp = wiring_ ? wiring_->tcp_waits() : std::nullopt;
    own.has_work_for_more_threads =
        own.tcp && shared.cluster.lanes() >= 2 * shared.config().threads;
    return own;
  }
  /// For the end of a phrase.
  [[nodiscard]] std::string first_error() const {
    const std::string error = this->merged_meter().first_error;
    return error.empty() ? error : "; " + error;
  }

 private:
  std::optional<Wiring> wiring_;
};

}  // namespace nim::workloads::collective
