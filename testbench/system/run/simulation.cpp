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
#include "testbench/system/boots.hpp"
#include "testbench/system/bottleneck/watch.hpp"
#include "testbench/system/cage_recorder.hpp"
#include "testbench/system/partitions.hpp"
#include "testbench/system/run/large_pages.hpp"
#include "testbench/system/run/measurements.hpp"
#include "testbench/system/run/watchdog.hpp"

namespace nim::system {
namespace {

/// Time advances from one multiple of this to another, whatever the clocking.
constexpr Time step = 2_us;

constexpr Time deadlock_search_interval = 100_us;

Time end_of_step_with(Time time) {
  return time == Time::never() ? time : step * ((time / step) + 1);
}

std::unique_ptr<Bench> make_bench(const scenario::Scenario& scenario, Simulation::Nodes nodes,
                                  checker::Coverage* coverage) {
  // Only a program that is all ours has a heap for us to arrange.
  constexpr std::uint32_t many = 16;
  const std::uint32_t count = scenario.topology.node_count();
  if (nodes == Simulation::Nodes::may_run_apart && count >= many) {
    advise_large_pages(1_MiB * count);
  }
  const bool is_in_part = nodes == Simulation::Nodes::detached_in_part;
  const sim::Kernel kernel = is_in_part || nodes == Simulation::Nodes::detached
                                 ? sim::Kernel::detached
                                 : sim::Kernel::attached;
  auto bench =
      std::make_unique<Bench>(scenario, kernel, coverage,
                              is_in_part ? Bench::Extent::nodes_with_work : Bench::Extent::whole);
  bench->context().set_alone(nodes != Simulation::Nodes::with_kernel);
  return bench;
}

void end_workloads(Bench& bench, bottleneck::Watch& watch, Time end, bool is_sampled) {
  const bool needs_effort = is_sampled || bench.scenario().run.warmup;
  for (std::size_t index = 0; index < bench.workloads().size(); ++index) {
    bench.workloads()[index]->on_run_end(end,
                                         needs_effort ? watch.effort_for(index, end) : Effort{});
  }
}

/// Takes the time series of a run, between its steps.
class Sampler final : private sim::Samples {
 public:
  Sampler(Bench& bench, const SampleSink& sink)
      : bench_(bench),
        sink_(sink),
        interval_(bench.scenario().run.sample_interval),
        due_(interval_ * ceil_div(bench.context().now(), interval_)) {}

  /// Runs to each sample that is due by `time`. A spell in which nothing happens gets only two.
  void advance_to(Time time) {
    while (sink_ && due_ <= time) {
      bench_.context().run_until(due_);
      bench_.settle(due_);
      bench_.sample(*this, due_);
      const Time quiet_until = std::min(bench_.context().next_work(), time);
      due_ = std::max(due_ + interval_, interval_ * (quiet_until / interval_));
    }
  }

  /// What can be worked out only from all the samples of a run.
  void finish() const {
    if (!sink_) {
      return;
    }
    for (const auto& workload : bench_.workloads()) {
      workload->drain_samples(sink_);
    }
  }

 private:
  void begin(std::string_view block) override { block_ = block; }
  void add(std::string_view part, std::string_view metric, double value) override {
    sink_(due_, block_ + "." + std::string(part), metric, value);
  }

  Bench& bench_;
  const SampleSink& sink_;
  Time interval_;
  Time due_;
  std::string block_;
};

}  // namespace

Simulation::Simulation(const scenario::Scenario& scenario, Nodes nodes, checker::Coverage* coverage)
    : bench_(make_bench(scenario, nodes, coverage)),
      recorder_(std::make_unique<CageRecorder>()),
      watch_(std::make_unique<bottleneck::Watch>(*bench_, step)),
      nodes_(nodes) {
  for (port::Port& port : bench_->nodes().front().ports) {
    recorder_->watch(port);
  }
}

Simulation::~Simulation() = default;

bool Simulation::finds_deadlock() {
  const fabric::Fabric* const fabric = bench_->fabric();
  const Time now = bench_->context().now();
  // Frames that are on their way when routes change may go down and up again.
  if (fabric == nullptr || !(fabric->plan().has_detours || fabric->plan().failures) ||
      fabric->plan().config.pfc.watchdog || now < next_deadlock_search_) {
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

void Simulation::split_if_possible() {
  if (may_split_ && std::ranges::all_of(bench_->workloads(), &Workload::leaves_nodes_apart)) {
    may_split_ = false;
    if (const std::optional<sim::PartitionPlan> partitions = plan_partitions(*bench_)) {
      bench_->context().split(*partitions);
    }
  }
}

void Simulation::observe(const Observers& observers) {
  recorder_->record_to(observers.on_frame);
  for (const auto& workload : bench_->workloads()) {
    workload->show_traces(observers.on_message);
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
  for (const std::uint32_t node : bench_->scenario().node_numbers()) {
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
  const Time watchdog_timeout = watchdog_timeout_of(*bench_);

  unfinished_.clear();
  deadlocked_ports_.clear();
  next_deadlock_search_ = {};
  // Stepping on every cycle is the check on all short cuts. Traces and logs are in order of time.
  may_split_ = nodes_ == Nodes::may_run_apart &&
               context.config().clocking == sim::Clocking::skip_idle && !observers.on_crossing &&
               !observers.on_message && sim::log_rules().empty();
  observe(observers);
  bench_->hold_threads_for_setup();
  Sampler sampler(*bench_, observers.on_sample);
  const auto stop = [&](Ending ending) {
    conclude(ending);
    end_workloads(*bench_, *watch_, end_, observers.on_sample != nullptr);
    sampler.finish();
  };
  std::uint64_t progress = bench_->progress();
  std::uint64_t progress_of_hardware = 0;
  Time give_up = context.now() + watchdog_timeout;
  for (Time next = context.next_work(); next != Time::never(); next = context.next_work()) {
    if (context.now() >= give_up) {
      const std::uint64_t before = std::exchange(progress_of_hardware, hardware_progress(*bench_));
      give_up = progress_of_hardware == before ? give_up : context.now() + watchdog_timeout;
      give_up = std::max(give_up, bench_->setup_busy_until() + watchdog_timeout);
    }
    if (context.now() >= std::min(limit, give_up)) {
      stop(context.now() >= limit ? Ending::limit : Ending::stuck);
      return;
    }
    if (observers.on_idle_until) {
      observers.on_idle_until(std::min({next, limit, give_up}));
    }
    if (observers.should_stop && observers.should_stop()) {
      stop(Ending::interrupted);
      return;
    }
    if (finds_deadlock()) {
      stop(Ending::deadlock);
      return;
    }
    const Time until = std::min(limit, end_of_step_with(std::min(next, give_up)));
    split_if_possible();
    watch_->before_step(until);
    sampler.advance_to(until);
    context.run_until(until);
    bench_->settle(context.now());
    recorder_->flush(context.now());
    watch_->after_step(context.now());
    if (bench_->progress() != progress) {
      progress = bench_->progress();
      give_up = context.now() + watchdog_timeout;
    }
    if (observers.on_step) {
      observers.on_step({context.now(), bench_->fraction_done()});
    }
  }
  // Blocks that work within a call may have booked time beyond the limit.
  stop(context.busy_until() > limit ? Ending::limit : Ending::finished);
}

void Simulation::conclude(Ending ending) {
  sim::Context& context = bench_->context();
  context.merge();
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

  for (const auto& workload : bench_->workloads()) {
    workload->describe_unfinished(unfinished_);
  }
  std::ranges::move(context.unfinished(), std::back_inserter(unfinished_));
  ending_ = ending == Ending::finished && !unfinished_.empty() ? Ending::stuck : ending;
  if (ending_ == Ending::finished) {
    context.audit_credits();
    std::ranges::for_each(bench_->workloads(), &Workload::finish);
  } else if (unfinished_.empty()) {
    unfinished_.push_back("frames or DMA writes were still on their way at " + to_text(end_));
  }
}

void Simulation::reset(std::uint64_t seed) {
  bench_->reset(seed);
  watch_ = std::make_unique<bottleneck::Watch>(*bench_, step);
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
  if (const auto refused = refused_boots(*bench_, bench_->scenario().node_numbers());
      !refused.empty()) {
    report["refused_boots"] = refused;
  }
  const bool is_stuck = ending_ == Ending::stuck || ending_ == Ending::deadlock;
  measure(*bench_, *watch_, end_, is_stuck ? unfinished_.front() : "", report);
  if (ending_ == Ending::deadlock) {
    report["bottleneck"] = unfinished_.front();
    report["bottleneck_at"] = nullptr;
    report["deadlock_cycle"] = deadlocked_ports_;
  }
  return report;
}

}  // namespace nim::system
