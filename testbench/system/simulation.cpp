#include "testbench/system/simulation.hpp"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include <nlohmann/json.hpp>

#include "models/fabric/deadlock.hpp"
#include "models/fabric/fabric.hpp"
#include "nim/sim/quantity_text.hpp"
#include "testbench/system/bench.hpp"
#include "testbench/system/cage_recorder.hpp"
#include "testbench/system/islands.hpp"
#include "testbench/system/large_pages.hpp"
#include "testbench/system/measurements.hpp"
#include "testbench/system/patience.hpp"
#include "testbench/system/sampler.hpp"

namespace nim::system {
namespace {

/// Time advances from one multiple of this to another, whatever the clocking.
constexpr Time step = 2_us;

constexpr Time deadlock_search_interval = 100_us;

Time end_of_step_with(Time time) {
  return time == Time::never() ? time : step * ((time / step) + 1);
}

std::unique_ptr<Bench> make_bench(const scenario::Scenario& scenario, Simulation::Nodes nodes) {
  // Only a program that is all ours has a heap for us to arrange.
  constexpr std::uint32_t many = 16;
  const std::uint32_t count = scenario.topology.node_count();
  if (nodes == Simulation::Nodes::may_run_apart && count >= many) {
    advise_large_pages(1_MiB * count);
  }
  return std::make_unique<Bench>(scenario);
}

}  // namespace

Simulation::Simulation(const scenario::Scenario& scenario, Nodes nodes)
    : bench_(make_bench(scenario, nodes)),
      recorder_(std::make_unique<CageRecorder>()),
      nodes_(nodes) {
  for (port::Port& port : bench_->node(0).ports) {
    recorder_->watch(port);
  }
}

Simulation::~Simulation() = default;

bool Simulation::finds_deadlock() {
  const fabric::Fabric* const fabric = bench_->fabric();
  const Time now = bench_->context().now();
  if (fabric == nullptr || !fabric->plan().has_detours || fabric->plan().config.pfc.watchdog ||
      now < next_deadlock_search_) {
    return false;
  }
  next_deadlock_search_ = now + deadlock_search_interval;
  const std::vector<fabric::QueueId> cycle = find_deadlock(*fabric, now);
  if (cycle.empty()) {
    return false;
  }
  unfinished_.push_back(describe_deadlock(fabric->plan(), cycle));
  for (const fabric::QueueId& queue : cycle) {
    deadlocked_ports_.push_back(fabric->plan().name_of(queue.place));
  }
  return true;
}

void Simulation::part_if_possible() {
  if (may_part_ &&
      std::ranges::all_of(bench_->workloads(), &workloads::Workload::leaves_nodes_apart)) {
    may_part_ = false;
    if (const std::optional<sim::Archipelago> islands = islands_of(*bench_)) {
      bench_->context().part(*islands);
    }
  }
}

void Simulation::observe(const Observers& observers) {
  recorder_->record_to(observers.on_frame);
  for (workloads::Workload* workload : bench_->workloads()) {
    workload->show_lives(observers.on_life);
  }
  on_crossing_ = observers.on_crossing;
  if (!on_crossing_ || std::exchange(taps_cages_, true)) {
    return;
  }
  const auto watcher_at = [this](Cage cage) {
    return [this, cage](const FrameTransfer& transfer) {
      if (on_crossing_) {
        on_crossing_(cage, transfer);
      }
    };
  };
  for (std::uint32_t node = 0; node < bench_->scenario().topology.node_count(); ++node) {
    for (std::uint8_t index = 0; index < port_count; ++index) {
      port::Port& port = bench_->node(node).ports.at(index);
      port.received.attach(watcher_at({node, {index}, false}));
      port.sent.attach(watcher_at({node, {index}, true}));
    }
  }
}

void Simulation::run(const Observers& observers) {
  sim::Context& context = bench_->context();
  const Time limit = limit_of(bench_->scenario());
  const Time patience = patience_of(*bench_);

  unfinished_.clear();
  deadlocked_ports_.clear();
  next_deadlock_search_ = {};
  // Stepping on every cycle is the check on all short cuts. A trace is written in order of time.
  may_part_ = nodes_ == Nodes::may_run_apart &&
              context.config().clocking == sim::Clocking::skip_idle && !observers.on_crossing &&
              !observers.on_life;
  observe(observers);
  Sampler sampler(*bench_, observers.on_sample);
  std::uint64_t progress = bench_->progress();
  std::uint64_t progress_of_hardware = 0;
  Time give_up = context.now() + patience;
  for (Time next = context.next_work(); next != Time::never(); next = context.next_work()) {
    if (context.now() >= give_up) {
      const std::uint64_t before = std::exchange(progress_of_hardware, hardware_progress(*bench_));
      give_up = progress_of_hardware == before ? give_up : context.now() + patience;
    }
    if (context.now() >= std::min(limit, give_up)) {
      conclude(context.now() >= limit ? Ending::limit : Ending::stuck);
      return;
    }
    if (observers.on_idle_until) {
      observers.on_idle_until(std::min({next, limit, give_up}));
    }
    if (observers.should_stop && observers.should_stop()) {
      conclude(Ending::interrupted);
      return;
    }
    if (finds_deadlock()) {
      conclude(Ending::deadlock);
      return;
    }
    const Time until = std::min(limit, end_of_step_with(std::min(next, give_up)));
    part_if_possible();
    sampler.advance_to(until);
    context.run_until(until);
    bench_->settle(context.now());
    recorder_->flush(context.now());
    if (bench_->progress() != progress) {
      progress = bench_->progress();
      give_up = context.now() + patience;
    }
    if (observers.on_step) {
      observers.on_step({context.now(), bench_->fraction_done()});
    }
  }
  // Blocks that work within a call may have booked time beyond the limit.
  conclude(context.busy_until() > limit ? Ending::limit : Ending::finished);
}

void Simulation::conclude(Ending ending) {
  sim::Context& context = bench_->context();
  context.unite();
  if (ending == Ending::finished) {
    end_ = context.busy_until();
  } else {
    end_ = ending == Ending::limit ? limit_of(bench_->scenario()) : context.now();
  }
  if (ending == Ending::limit && end_ == horizon_of(bench_->scenario())) {
    unfinished_.push_back(describe_horizon(end_));
  }
  bench_->settle(end_);
  recorder_->flush(end_);
  observe({});

  for (const workloads::Workload* workload : bench_->workloads()) {
    workload->describe_unfinished(unfinished_);
  }
  std::ranges::move(context.unfinished(), std::back_inserter(unfinished_));
  ending_ = ending == Ending::finished && !unfinished_.empty() ? Ending::stuck : ending;
  if (ending_ == Ending::finished) {
    context.audit_credits();
    std::ranges::for_each(bench_->workloads(), &workloads::Workload::finish);
  } else if (unfinished_.empty()) {
    unfinished_.push_back("frames or DMA writes were still on their way at " + to_text(end_));
  }
}

void Simulation::reset(std::uint64_t seed) {
  bench_->reset(seed);
  ending_ = Ending::finished;
  end_ = {};
  deadlocked_ports_.clear();
  unfinished_.clear();
}

nlohmann::ordered_json Simulation::measurements() {
  constexpr std::array<const char*, 5> ending_names{"finished", "limit", "stuck", "deadlock",
                                                    "interrupted"};
  nlohmann::ordered_json report{{"ending", ending_names.at(static_cast<std::size_t>(ending_))},
                                {"unfinished", unfinished_}};
  measure(*bench_, end_, report);
  if (ending_ == Ending::deadlock) {
    report["bottleneck"] = unfinished_.front();
    report["bottleneck_at"] = nullptr;
    report["deadlock_cycle"] = deadlocked_ports_;
  }
  return report;
}

}  // namespace nim::system
