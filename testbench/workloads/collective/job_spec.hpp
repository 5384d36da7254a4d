// What any job of ranks asks of a scenario: its nodes, servers and QPs.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "testbench/scenario/topology.hpp"
#include "testbench/system/start_context.hpp"
#include "testbench/workloads/collective/demand.hpp"

namespace nim::workloads::collective {

class JobSpec : public system::Startable {
 public:
  void complete(scenario::Scenario& scenario, const scenario::Site& site) final;
  void check(const scenario::Scenario& scenario, const scenario::Site& site) const final;
  [[nodiscard]] std::vector<scenario::IdleKey> idle_keys() const override;
  [[nodiscard]] std::vector<scenario::Need> needs(const scenario::Scenario& scenario) const final;
  [[nodiscard]] std::vector<scenario::Traffic> traffic(
      const scenario::Scenario& scenario) const final;
  void warn(const scenario::Scenario& scenario, scenario::Warnings& warnings) const override;
  [[nodiscard]] scenario::Carrier carrier() const final { return config.tcp.transport; }
  void postpone(Time delay) final { config.start += delay; }

 protected:
  Config config;

  [[nodiscard]] Cluster cluster_on(const scenario::Scenario& scenario) const;

 private:
  /// Reads its files.
  virtual void load(scenario::Scenario& /*scenario*/, const scenario::Site& /*site*/) {}
  /// Without a value, there is a rank on every node that it may use.
  [[nodiscard]] virtual std::optional<std::uint32_t> ranks_wanted() const = 0;
  /// Its own checks. `demand_on` is called only once they have passed.
  virtual void check_work(const Cluster& cluster, const scenario::Site& site) const = 0;
  [[nodiscard]] virtual Demand demand_on(const Cluster& cluster) const = 0;

  [[nodiscard]] std::vector<std::uint32_t> nodes_to_use(const scenario::Scenario& scenario) const;
  [[nodiscard]] std::uint32_t threads_within_cores(const scenario::Scenario& scenario) const;
  [[nodiscard]] std::uint32_t rails() const { return config.rails.value_or(servers_.modules); }
  [[nodiscard]] std::optional<ServerLinkConfig> server_link() const;
  void check_nodes(const scenario::Scenario& scenario, const scenario::Site& site) const;

  scenario::Servers servers_;  ///< The topology's.
};

}  // namespace nim::workloads::collective
