// One scenario, elaborated and ready to run. SystemC allows one for each process.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "testbench/scenario/scenario.hpp"
#include "testbench/system/cage.hpp"
#include "testbench/workloads/life.hpp"

namespace nim::system {

struct Progress {
  Time now;
  double fraction_done = 0;
};

/// Sees each frame at node 0's cages, whole and without FCS, in the order of their first bits.
using FrameSink = std::function<void(Time first_bit, std::span<const std::uint8_t> frame)>;

using SampleSink =
    std::function<void(Time time, std::string_view source, std::string_view metric, double value)>;

/// Sees each frame at every node's cages, ahead of its time and in order only cage by cage.
using CrossingSink = std::function<void(const Cage& cage, const FrameTransfer& frame)>;

struct Observers {
  FrameSink on_frame;
  std::function<void(const Progress&)> on_step;  ///< Called after each bounded step of time.
  SampleSink on_sample;                          ///< Every `sim.sample_interval`.
  CrossingSink on_crossing;
  workloads::LifeSink on_life;        ///< Each message of a flow that succeeds.
  std::function<bool()> should_stop;  ///< Asked before each step.
  /// Called before a step that begins with a wait: no counter changes before this time.
  std::function<void(Time)> on_idle_until;
};

class Bench;
class CageRecorder;

class Simulation {
 public:
  /// Whether the scenario's own workloads are all that runs, with no software or tap of the owner's
  /// that joins two nodes. They can then run ahead of one another, with the same results.
  enum class Nodes : std::uint8_t { in_step, may_run_apart };

  explicit Simulation(const scenario::Scenario& scenario, Nodes nodes = Nodes::in_step);
  ~Simulation();
  Simulation(const Simulation&) = delete;
  Simulation& operator=(const Simulation&) = delete;

  void run(const Observers& observers = {});

  /// Whether `run` ended because all work was done. If not, this says what was left.
  [[nodiscard]] bool finished() const { return ending_ == Ending::finished; }
  [[nodiscard]] const std::vector<std::string>& unfinished() const { return unfinished_; }

  /// The moment up to which the last `run` is measured.
  [[nodiscard]] Time end() const { return end_; }

  /// Back to time zero, as if newly built with this seed.
  void reset(std::uint64_t seed);

  /// What has been measured. Before `run` it has every path, with null where there is no sample.
  [[nodiscard]] nlohmann::ordered_json measurements();

  [[nodiscard]] Bench& bench() { return *bench_; }

 private:
  enum class Ending : std::uint8_t { finished, limit, stuck, deadlock, interrupted };

  [[nodiscard]] bool finds_deadlock();
  void part_if_possible();
  void observe(const Observers& observers);
  void conclude(Ending ending);

  std::unique_ptr<Bench> bench_;
  std::unique_ptr<CageRecorder> recorder_;
  CrossingSink on_crossing_;
  Nodes nodes_;
  bool may_part_ = false;
  bool taps_cages_ = false;
  Ending ending_ = Ending::finished;
  Time end_;
  Time next_deadlock_search_;
  std::vector<std::string> deadlocked_ports_;
  std::vector<std::string> unfinished_;
};

}  // namespace nim::system
