// A `[[flow]]` over TCP: what it asks of a scenario, and how it starts.
#pragma once

#include "testbench/system/start_context.hpp"
#include "testbench/workloads/flow/flow_config.hpp"

namespace nim::workloads {

void check_tcp_flow(const FlowConfig& flow, const scenario::Site& site);
void reserve_tcp_flow(const scenario::WorkloadSpec& spec, const FlowConfig& flow,
                      scenario::Resources& resources, const scenario::Site& site);
[[nodiscard]] std::vector<scenario::IdleKey> idle_keys_on_tcp();
/// `flow` must outlive it.
[[nodiscard]] std::unique_ptr<system::Workload> start_tcp_flow(const scenario::WorkloadSpec& spec,
                                                               const FlowConfig& flow,
                                                               system::StartContext& context);

}  // namespace nim::workloads
