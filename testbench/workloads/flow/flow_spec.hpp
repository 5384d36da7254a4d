// A `[[flow]]`: a stream of messages from each sender.
#pragma once

#include "testbench/system/start_context.hpp"
#include "testbench/workloads/flow/flow_config.hpp"

namespace nim::workloads {

[[nodiscard]] std::vector<scenario::IdleKey> idle_keys_of(const FlowConfig& flow);

class FlowSpec final : public system::Startable {
 public:
  FlowConfig config;

  void declare(Parameters p) override { config.declare(p); }
  void complete(scenario::Scenario& scenario, const scenario::Site& site) override;
  void check(const scenario::Scenario& scenario, const scenario::Site& site) const override;
  [[nodiscard]] std::vector<scenario::Traffic> traffic(
      const scenario::Scenario& /*scenario*/) const override {
    return {{config.from, config.to, config.lane(), config.op == WorkOpcode::read, config.qps}};
  }
  /// Its QPs may ask for their numbers, and its refusals name the key that is to blame.
  void reserve(scenario::Resources& resources, const scenario::Site& site) const override;
  [[nodiscard]] std::vector<scenario::IdleKey> idle_keys() const override {
    return idle_keys_of(config);
  }
  [[nodiscard]] bool uses_connection_managers() const override {
    return config.connect == Connecting::cm && !config.is_tcp;
  }
  [[nodiscard]] scenario::Carrier carrier() const override {
    return config.is_tcp ? scenario::Carrier::tcp : scenario::Carrier::rdma;
  }
  void warn(const scenario::Scenario& scenario, scenario::Warnings& warnings) const override;
  void postpone(Time delay) override {
    config.start += delay;
    config.recv_start += config.recv_start > Time{} ? delay : Time{};
  }
  [[nodiscard]] std::unique_ptr<system::Workload> start(
      system::StartContext& context) const override;
};

}  // namespace nim::workloads
