#include "testbench/tools/perftest/rig.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <string>

#include <fmt/format.h>

#include "nim/sim/input_error.hpp"
#include "nim/sim/quantity_text.hpp"
#include "testbench/scenario/load.hpp"
#include "testbench/scenario/settings.hpp"
#include "testbench/scenario/user_text.hpp"
#include "testbench/system/boots.hpp"
#include "testbench/workloads/flow/flow_spec.hpp"

namespace nim::perftest {
namespace {

constexpr auto connection_keys = std::to_array<std::string_view>(
    {"from", "to", "mtu", "page_size", "priority", "port", "start_psn", "timeout", "retry_cnt",
     "rnr_retry", "min_rnr_timer", "max_rd_atomic", "recv_depth", "credits", "rate_limit",
     "ip_version", "vlan"});

/// Empty unless the key is a flow's.
std::string_view within_flow(std::string_view key) {
  return key.starts_with("flow.") ? key.substr(key.rfind('.') + 1) : std::string_view{};
}

std::string flow_key_of(std::string_view setting) {
  return std::string(within_flow(scenario::key_of(setting)));
}

void refuse_traffic_keys(const std::vector<std::string>& overrides) {
  for (const std::string_view setting : overrides) {
    const std::string key = scenario::key_of(setting);
    if (!within_flow(key).empty() && std::ranges::count(connection_keys, within_flow(key)) == 0) {
      throw InputError(fmt::format(
          "--set {} would have no effect: perftest's flags give the traffic, and a flow only {}",
          scenario::excerpt(key), fmt::join(connection_keys, ", ")));
    }
  }
}

workloads::FlowSpec only_flow_of(const scenario::Scenario& scenario) {
  const auto flows = scenario.all_of_type<workloads::FlowSpec>();
  if (flows.size() > 1 || flows.size() < scenario.workloads.size()) {
    throw InputError("perftest runs alone: its scenario may have one flow, and no workload");
  }
  if (scenario.topology.node_count() < 2) {
    throw InputError("perftest needs two nodes, and this topology has one");
  }
  if (flows.empty()) {
    const std::vector<std::uint32_t> nodes = scenario.node_numbers();
    workloads::FlowSpec usual;
    usual.config.from = {nodes[0], nodes[0]};
    usual.config.to = nodes[1];
    return usual;
  }
  const workloads::FlowConfig& flow = flows.front()->config;
  if (flow.from.first != flow.from.last || !flow.is_reliable()) {
    throw InputError(fmt::format("perftest connects one client over RC, and flow {} does not",
                                 scenario::excerpt(flows.front()->name)));
  }
  return *flows.front();
}

Bytes mtu_of(std::string_view text) {
  const Bytes mtu = size_of_flag("-m", text, 256_B, 4_KiB);
  if (!std::has_single_bit(mtu.value)) {
    throw InputError(
        fmt::format("-m {} is no MTU; allowed: 256, 512, 1024, 2048 or 4096", mtu.value));
  }
  return mtu;
}

/// A flag that stands for one of the flow's keys.
struct KeyFlag {
  std::string_view flag;
  std::string_view key;
  std::optional<std::string> value;
};

/// DSCP is the byte's upper six bits, and the module takes DSCP / 8 for the priority.
std::optional<std::string> priority_of(std::string_view flag,
                                       const std::optional<std::string>& byte) {
  if (!byte) {
    return std::nullopt;
  }
  return std::to_string(scenario::value_of_flag(flag, *byte, parse_integer, 0, 255, "0 to 255") /
                        32);
}

std::vector<KeyFlag> key_flags_of(const Flags& flags) {
  if (flags.type_of_service && flags.traffic_class) {
    throw InputError("-T and --tclass set the same byte; give one of them");
  }
  std::vector<KeyFlag> given{
      {"-m", "mtu", flags.mtu ? std::optional(to_text(mtu_of(*flags.mtu))) : std::nullopt},
      {"-u", "timeout", flags.qp_timeout},
      {"-r", "recv_depth", flags.rx_depth},
      {"-o", "max_rd_atomic", flags.outstanding_reads},
      {"-T", "priority", priority_of("-T", flags.type_of_service)},
      {"--tclass", "priority", priority_of("--tclass", flags.traffic_class)}};
  std::erase_if(given, [](const KeyFlag& each) { return !each.value; });
  return given;
}

void set_keys(workloads::FlowConfig& flow, const Flags& flags) {
  const ParameterList keys = parameters_of(flow);
  for (const auto& [flag, key, value] : key_flags_of(flags)) {
    const Parameter& parameter = *keys.find(key);
    const std::string text = value.value_or("");
    scenario::in_context(
        fmt::format("{} \"{}\" ", flag, scenario::excerpt(text)), [&] { parameter.set(text); },
        "; allowed: " + parameter.allowed);
  }
}

/// The watchdog sees only completions. This is how long all that is outstanding may take, at a
/// hundredth of a gigabit a second and with every retry.
Time time_between_completions(const Plan& plan, const workloads::FlowConfig& flow) {
  constexpr Time slowest_byte = 800_ns;
  constexpr Time longest = 1'000'000_s;
  const Bytes outstanding = plan.steps.back().size * plan.tx_depth * plan.qps;
  const Time retries = waits_of(flow.retries, workloads::Connecting::preset).all_timeouts;
  return (slowest_byte * std::min(outstanding.value, longest / slowest_byte)) + retries;
}

/// Which of the flow's keys are idle depends on the test, and not on the traffic in the file.
void revise_flow_warnings(Rig& rig, const Flags& flags) {
  std::vector<std::string>& warnings = rig.scenario.warnings;
  std::erase_if(warnings, [](const std::string& warning) {
    return warning.starts_with("flow.") && warning.find(".priority ") == std::string::npos;
  });
  std::vector<scenario::IdleKey> idle = workloads::idle_keys_of(rig.flow);
  for (const KeyFlag& given : key_flags_of(flags)) {
    const auto found = std::ranges::find(idle, given.key, &scenario::IdleKey::key);
    if (found != idle.end()) {
      warnings.push_back(fmt::format("{} has no effect: {}", given.flag, found->reason));
    } else if (std::ranges::count(flags.overrides, given.key, flow_key_of) > 0) {
      warnings.push_back(fmt::format("flow.{}.{} has no effect: {} overrides it", rig.flow_name,
                                     given.key, given.flag));
    }
  }
  for (const std::string_view setting : flags.overrides) {
    const std::string key = scenario::key_of(setting);
    const auto found = std::ranges::find(idle, within_flow(key), &scenario::IdleKey::key);
    if (found != idle.end()) {
      warnings.push_back(fmt::format("{} has no effect: {}", key, found->reason));
    }
  }
}

void warn_of_idle_flags(Rig& rig, const Flags& flags, const Plan& plan) {
  const auto warn_if = [&rig](bool is_given, std::string_view flag, std::string_view reason) {
    if (is_given) {
      rig.scenario.warnings.push_back(fmt::format("{} has no effect: {}", flag, reason));
    }
  };
  for (std::size_t index = 0; index < idle_flags.size(); ++index) {
    const std::string_view names = idle_flags.at(index).names;
    warn_if(flags.has_idle.at(index),
            names.starts_with('-') ? names.substr(0, names.find(',')) : "the server's address",
            idle_flags.at(index).reason);
  }
  warn_if(flags.receive_list && !is_send(plan.test.opcode), "--recv_post_list",
          "only a SEND takes a receive");
  warn_if(flags.report_gbits && plan.test.measure == Measure::latency, "--report_gbits",
          "latency is in microseconds");
  if (plan.seconds > 0) {
    rig.scenario.warnings.push_back(
        fmt::format("-D {}: the steady part of a shorter run stands for that time, and shows "
                    "nothing that would happen later; give -n for a run of a set length",
                    plan.seconds));
  }
}

void warn_of_run_keys(scenario::Scenario& scenario) {
  if (scenario.run.warmup) {
    scenario.warnings.emplace_back("sim.warmup has no effect: perftest counts every message");
  }
  if (!scenario.budgets.empty()) {
    scenario.warnings.emplace_back("the scenario's budgets are not judged by perftest");
  }
}

}  // namespace

Rig rig_for(const Flags& flags, const Plan& plan) {
  refuse_traffic_keys(flags.overrides);
  Rig rig{flags.config ? scenario::load(*flags.config, flags.overrides)
                       : scenario::parse("[[flow]]\nname = \"bw\"\n", flags.overrides)};
  system::require_boots(rig.scenario);
  const workloads::FlowSpec flow = only_flow_of(rig.scenario);
  rig.flow = flow.config;
  rig.flow_name = flow.name;
  rig.flow.op = plan.test.opcode;
  set_keys(rig.flow, flags);
  if (is_send(plan.test.opcode) && plan.receive_list > rig.flow.recv_depth) {
    throw InputError(fmt::format("a list of {} receives does not fit in an RX depth of {}; give -r",
                                 plan.receive_list, rig.flow.recv_depth));
  }
  rig.scenario.workloads.clear();
  // Nothing reads the data, and no time depends on this.
  if (std::ranges::count(flags.overrides, "sim.payload", scenario::key_of) == 0) {
    rig.scenario.sim.payload = sim::PayloadMode::described;
  }
  rig.scenario.run.watchdog += time_between_completions(plan, rig.flow);
  revise_flow_warnings(rig, flags);
  warn_of_idle_flags(rig, flags, plan);
  warn_of_run_keys(rig.scenario);
  return rig;
}

}  // namespace nim::perftest
