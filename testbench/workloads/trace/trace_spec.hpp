// A `[[workload]]` of kind `trace`: work requests from a CSV file. Other kinds derive from it, and
// get their rows in other ways.
#pragma once

#include "testbench/system/start_context.hpp"
#include "testbench/workloads/trace/idle_latency.hpp"

namespace nim::workloads {

class TraceSpec : public system::Startable {
 public:
  TraceConfig config;

  void declare(Parameters p) override { config.declare(p); }
  [[nodiscard]] std::string_view file_key() const override { return "file"; }
  void complete(scenario::Scenario& scenario, const scenario::Site& site) override;
  void check(const scenario::Scenario& scenario, const scenario::Site& site) const override;
  [[nodiscard]] std::vector<scenario::Traffic> traffic(
      const scenario::Scenario& scenario) const override;
  [[nodiscard]] std::vector<scenario::Need> needs(
      const scenario::Scenario& scenario) const override;
  [[nodiscard]] std::vector<scenario::IdleKey> idle_keys() const override;
  void warn(const scenario::Scenario& scenario, scenario::Warnings& warnings) const override {
    warn_of_lost_priority(scenario, Ends::both, warnings);
  }
  [[nodiscard]] scenario::Carrier carrier() const override { return config.tcp.transport; }
  void prepare(const scenario::Scenario& scenario) override;
  void postpone(Time delay) override { config.origin += delay; }
  [[nodiscard]] std::unique_ptr<system::Workload> start(
      system::StartContext& context) const override {
    return start_with(config, context);
  }

 protected:
  /// The part of `complete` that all kinds have.
  void settle_transport(const scenario::Scenario& scenario, const scenario::Site& site);
  [[nodiscard]] std::unique_ptr<system::Workload> start_with(TraceConfig rows,
                                                             system::StartContext& context) const;
  [[nodiscard]] std::vector<scenario::IdleKey> idle_retry_keys() const;
  /// The messages whose times on the idle system it needs.
  [[nodiscard]] virtual ProbeSets probes(const IdealTimes& ideal, const fabric::Plan* plan) const;
};

}  // namespace nim::workloads
