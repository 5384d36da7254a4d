#include "testbench/workloads/graph/graph_spec.hpp"

#include <algorithm>
#include <iterator>

#include "testbench/workloads/collective/job_spec.hpp"
#include "testbench/workloads/graph/graph_job.hpp"
#include "testbench/workloads/graph/source.hpp"

namespace nim::workloads::graph {
namespace {

class GraphSpec final : public collective::JobSpec {
 public:
  GraphSpec() { config.algorithm = collective::Algorithm::nccl_ring; }

  void declare(Parameters p) override {
    source_.declare(p);
    config.declare(p);
  }
  [[nodiscard]] std::string_view file_key() const override { return "file"; }
  [[nodiscard]] std::string_view side_file_key() const override { return "groups"; }

  [[nodiscard]] std::vector<scenario::IdleKey> idle_keys() const override {
    std::vector<scenario::IdleKey> keys = JobSpec::idle_keys();
    std::ranges::copy(source_.idle_keys(), std::back_inserter(keys));
    return keys;
  }

  void warn(const scenario::Scenario& scenario, scenario::Warnings& warnings) const override {
    if (scenario.run.warmup.value_or(Time{}) > config.start) {
      warnings.push_back(title() + ": its figures are of the whole graph, whatever sim.warmup is");
    }
    JobSpec::warn(scenario, warnings);
  }

  [[nodiscard]] std::unique_ptr<system::Workload> start(
      system::StartContext& context) const override {
    const collective::Cluster cluster = cluster_on(context.scenario);
    return std::make_unique<GraphJob>(*this, *layout_, cluster, demand_on(cluster),
                                      source_.compute_keys(), context);
  }

 private:
  void load(scenario::Scenario& scenario, const scenario::Site& site) override {
    layout_ = std::make_shared<const Layout>(source_.load(*this, scenario, site));
  }
  [[nodiscard]] std::optional<std::uint32_t> ranks_wanted() const override {
    return layout_->graph().ranks.size();
  }
  void check_work(const collective::Cluster& /*cluster*/,
                  const scenario::Site& /*site*/) const override {}

  [[nodiscard]] collective::Demand demand_on(const collective::Cluster& cluster) const override {
    const Graph& graph = layout_->graph();
    collective::Demand demand{.messages = layout_->senders_and_receivers()};
    for (std::size_t group = 0; group < graph.groups.size(); ++group) {
      demand.teams.push_back(cluster.team_of(graph.groups[group].ranks));
      demand.teams.back().operations = layout_->operations_of(group);
    }
    return demand;
  }

  Source source_;
  std::shared_ptr<const Layout> layout_;
};

}  // namespace

scenario::AnySpec default_spec() { return scenario::AnySpec(GraphSpec{}); }

}  // namespace nim::workloads::graph
