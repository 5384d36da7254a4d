// One scenario, elaborated and ready to run. SystemC allows one for each process,
// besides detached ones that have ended before it is built.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "testbench/scenario/scenario.hpp"
#include "testbench/system/workload.hpp"

namespace nim::checker {
class Coverage;
}  // namespace nim::checker

namespace nim::system {

struct Progress {
  Time now;
  double fraction_done = 0;
};

/// One direction of one port.
struct Cage {
  std::uint32_t node = 0;
  PortId port;
  bool outward = false;
};

/// Sees each frame at node 0's cages, whole and without FCS, in the order of their first bits.
using FrameSink = std::function<void(Time first_bit, std::span<const std::uint8_t> frame)>;

/// Sees each frame at every node's cages, ahead of its time and in order only cage by cage.
using CrossingSink = std::function<void(const Cage& cage, const FrameTransfer& frame)>;

struct Observers {
  FrameSink on_frame;
  std::function<void(const Progress&)> on_step;  ///< Called after each bounded step of time.
  SampleSink on_sample;                          ///< Every `sim.sample_interval`.
  CrossingSink on_crossing;
  MessageTraceSink on_message;        ///< Each message of a flow that succeeds.
  std::function<bool()> should_stop;  ///< Asked before each step.
  /// Called before a step that begins with a wait: no counter changes before this time.
  std::function<void(Time)> on_idle_until;
};

class Bench;
class CageRecorder;
namespace bottleneck {
class Watch;
}  // namespace bottleneck

class Simulation {
 public:
  /// How the nodes keep time. The results are the same, and the first is the slowest.
  enum class Nodes : std::uint8_t {
    /// `sc_time_stamp()` is always theirs, so the owner's SystemC processes may deal with them.
    with_kernel,
    /// The owner has no such process, so the kernel sees only the end of each step.
    run_ahead,
    /// Nor has it software or a tap that joins two nodes, so they may run ahead of one another too.
    may_run_apart,
    /// The kernel never starts. Once the simulation is destroyed, another may be built.
    detached,
    /// Nor are the nodes built that have no work, so there are no `measurements`.
    detached_in_part,
  };

  /// `coverage`, if given, counts what the links show in all its runs.
  explicit Simulation(const scenario::Scenario& scenario, Nodes nodes = Nodes::with_kernel,
                      checker::Coverage* coverage = nullptr);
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
  void split_if_possible();
  void observe(const Observers& observers);
  void conclude(Ending ending);

  std::unique_ptr<Bench> bench_;
  std::unique_ptr<CageRecorder> recorder_;
  std::unique_ptr<bottleneck::Watch> watch_;
  CrossingSink on_crossing_;
  Nodes nodes_;
  bool may_split_ = false;
  bool taps_cages_ = false;
  Ending ending_ = Ending::finished;
  Time end_;
  Time next_deadlock_search_;
  std::vector<std::string> deadlocked_ports_;
  std::vector<std::string> unfinished_;
};

}  // namespace nim::system
