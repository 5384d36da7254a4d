#include "testbench/system/run/watchdog.hpp"

#include <algorithm>
#include <optional>
#include <vector>

#include <fmt/core.h>

#include "models/fabric/fabric.hpp"
#include "nim/sim/clock.hpp"
#include "nim/sim/quantity_text.hpp"

namespace nim::system {
namespace {

/// Picoseconds wrap round after 18,446,744 s, which the sum of these two must stay below.
constexpr Time end_of_time = 10'000'000_s;
constexpr Time longest_timeout = 8'000'000_s;

/// A link draws every outage, even while nothing crosses it.
constexpr std::uint64_t most_outages = 10'000'000;

/// The lowest rate to which a cap, a pacer or congestion control may hold a frame.
Rate slowest_pace(const Bench& bench) {
  const scenario::Scenario& scenario = bench.scenario();
  Rate slowest = Rate::never();
  const auto admit = [&slowest](const std::optional<Rate>& rate) {
    slowest = std::min(slowest, rate.value_or(Rate::never()));
  };
  std::ranges::for_each(scenario.switches.ets.caps, admit);
  for (const scenario::NodeConfig& node : scenario.nodes) {
    std::ranges::for_each(node.nim.ets.caps, admit);
    admit(node.nim.cc.min_rate());
  }
  for (const scenario::FailureConfig& failure : scenario.failures) {
    admit(failure.rate);
  }
  for (const Function& function : scenario.functions.declared) {
    admit(function.cap);
  }
  for (const auto& workload : bench.workloads()) {
    admit(workload->rate_limit());
  }
  return slowest;
}

/// How long the settings may keep one packet from being answered, whatever its workload.
Time longest_hold_up(const scenario::Scenario& scenario, Rate pace) {
  constexpr Bytes longest_frame = 17_KiB;
  constexpr std::uint64_t most_tries = 8;
  Time in_nodes;
  Time gap;
  std::uint32_t frames_in_a_try = 0;  // The ACK timer starts only once an ACK has been asked for.
  for (const scenario::NodeConfig& node : scenario.nodes) {
    in_nodes += node.host.memory.stall;
    gap = std::max(gap, node.nim.reorder.gap_timeout);
    frames_in_a_try = std::max(frames_in_a_try, node.nim.rdma.ack_interval);
  }
  Time on_link;
  for (const port::Fault& fault : scenario.faults) {
    on_link = std::max(on_link, fault.delay.value_or(Time{}));
  }
  on_link += scenario.link.propagation() + scenario.random_faults.skew;
  const Time frame = std::max(1_ps, sim::time_to_send(longest_frame, pace));
  const Time paced = frame * std::min(most_tries * frames_in_a_try, longest_timeout / frame);
  return in_nodes + gap + (on_link * 2) + paced;
}

/// How long failures may keep traffic from a path that it will get in the end.
Time longest_outage(const scenario::Scenario& scenario) {
  Time sum;
  for (const scenario::FailureConfig& failure : scenario.failures) {
    if (!failure.rate) {
      sum +=
          failure.until.value_or(failure.at) - failure.at + scenario.topology.routing.convergence;
    }
  }
  return sum;
}

}  // namespace

Time horizon_of(const scenario::Scenario& scenario) {
  const port::RandomFaults& faults = scenario.random_faults;
  const Time cycle = faults.mean_time_up.value_or(end_of_time) + faults.mean_time_down;
  return cycle < end_of_time / most_outages ? 1_s * ceil_div(cycle * most_outages, 1_s)
                                            : end_of_time;
}

Time limit_of(const scenario::Scenario& scenario) {
  return std::min(scenario.run.limit.value_or(Time::never()), horizon_of(scenario));
}

std::string describe_horizon(Time horizon) {
  return fmt::format(
      "whatever sim.limit is, simulated time ends at {}{}", to_text(horizon),
      horizon == end_of_time
          ? ""
          : fmt::format(", after some {} outages of each link (link.mean_time_up)", most_outages));
}

Time watchdog_timeout_of(const Bench& bench) {
  Time timeout;
  for (const auto& workload : bench.workloads()) {
    timeout = std::max(timeout, workload->longest_silence());
  }
  timeout += bench.scenario().run.watchdog + longest_hold_up(bench.scenario(), slowest_pace(bench));
  timeout += longest_outage(bench.scenario());
  if (const fabric::Fabric* const fabric = bench.fabric()) {
    const fabric::PfcConfig& pfc = fabric->plan().config.pfc;
    const Time watchdog = pfc.watchdog.value_or(Time{});
    timeout +=
        fabric->plan().longest_round_trip() + watchdog + pfc.watchdog_restore.value_or(watchdog);
  }
  return std::min(timeout, longest_timeout);
}

std::uint64_t hardware_progress(Bench& bench) {
  if (bench.workloads().empty()) {
    return 0;  // Only the owner's software knows what it waits for.
  }
  const sim::Statistics tree = bench.context().statistics(bench.context().now());
  std::uint64_t sum = tree.total("first_transmissions");
  for (const sim::Statistics& owner : tree.groups) {
    sum += owner.name.starts_with("node") ? owner.at("nim.dma.bytes_written") : 0;
  }
  std::vector<std::string> work_left;
  for (const auto& workload : bench.workloads()) {
    workload->describe_unfinished(work_left);
  }
  // Repeats can go on for ever only while there is work. After that the queues are draining.
  return sum + (work_left.empty() ? tree.total("roce_frames") : 0);
}

}  // namespace nim::system
