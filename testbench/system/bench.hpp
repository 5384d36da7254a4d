// The nodes, cables and workloads of one scenario.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "models/fabric/plan.hpp"
#include "testbench/system/link_watch.hpp"
#include "testbench/system/node.hpp"
#include "testbench/system/start_context.hpp"
#include "testbench/system/tester.hpp"

namespace nim::fabric {
class Fabric;
}  // namespace nim::fabric

namespace nim::system {

class Bench {
 public:
  /// One direction of a link. Neither the tester nor a switch has a node number.
  struct Direction {
    port::Cable* cable = nullptr;
    const sc_core::sc_object* sender = nullptr;
    std::optional<std::uint32_t> from;
    std::optional<std::uint32_t> to;
    std::uint32_t port = 0;
    std::size_t link = 0;  ///< The same for both directions.
    std::optional<fabric::Place> from_switch;
    std::optional<fabric::Place> to_switch;
  };

  /// Only a detached bench can leave out the nodes that have no work, as it needs no socket bound.
  enum class Extent : std::uint8_t { whole, nodes_with_work };

  explicit Bench(const scenario::Scenario& scenario, sim::Kernel kernel = sim::Kernel::attached,
                 checker::Coverage* coverage = nullptr, Extent extent = Extent::whole);
  ~Bench();
  Bench(const Bench&) = delete;
  Bench& operator=(const Bench&) = delete;

  [[nodiscard]] const scenario::Scenario& scenario() const { return scenario_; }
  [[nodiscard]] sim::Context& context() { return context_; }
  [[nodiscard]] Node& node(std::size_t number) { return node_numbered(nodes_, number); }
  /// In rising order of their numbers, which may have gaps.
  [[nodiscard]] std::deque<Node>& nodes() { return nodes_; }
  /// Null unless the topology has switches.
  [[nodiscard]] const fabric::Fabric* fabric() const { return fabric_.get(); }
  [[nodiscard]] const std::vector<std::unique_ptr<Workload>>& workloads() const {
    return workloads_;
  }
  /// Of one of those: what its frames carry, and the nodes that hold its QPs or threads, in order.
  [[nodiscard]] static TrafficId id_of(std::size_t workload) {
    return {static_cast<std::uint32_t>(workload + 1)};
  }
  [[nodiscard]] const std::vector<std::uint32_t>& nodes_of(std::size_t workload) const {
    return nodes_of_.at(workload);
  }
  /// Null unless the topology has one.
  [[nodiscard]] const Tester* tester() const { return tester_.get(); }
  [[nodiscard]] const std::vector<Direction>& directions() const { return directions_; }
  /// Over all nodes.
  [[nodiscard]] DataCheck data_check() const;

  /// Null unless `sim.protocol_check` is set. It has seen all up to the last `settle`.
  [[nodiscard]] const checker::Checker* checker() const {
    return scenario_.run.protocol_check ? &watch_->checker() : nullptr;
  }

  /// Applies the DMA writes that have landed by `time`, in every host, and checks the frames.
  void settle(Time time);
  void sample(sim::Samples& out, Time now);
  /// Changes whenever a workload or other software gets somewhere.
  [[nodiscard]] std::uint64_t progress() const;
  [[nodiscard]] double fraction_done() const;
  void reset(std::uint64_t seed);

  /// Whether `host.setup` has a cost on any node.
  [[nodiscard]] bool times_setup() const;
  /// When the workloads' first set-up ends. Each moment in `scenario()` has been put back by this.
  [[nodiscard]] Time traffic_start() const { return traffic_start_; }
  /// Before that, and so with the values that advice must start from.
  [[nodiscard]] const scenario::Scenario& scenario_as_given() const {
    return as_given_ ? *as_given_ : scenario_;
  }
  /// All threads wait for the set-up that was done outside any, on every node, as at a barrier.
  void hold_threads_for_setup();
  /// When the last call of set-up so far returns, on any node.
  [[nodiscard]] Time setup_busy_until();

  /// Replaces the scenario's faults, between runs. Call it once before the first run if any later
  /// call is to bring in faults that reorder. PFC headroom stays as it was built.
  void set_faults(const port::RandomFaults& random, std::vector<port::Fault> exact);
  /// What the fault of this name has done, on all cables.
  [[nodiscard]] port::FaultTally tally(std::string_view fault) const;

 private:
  struct Prepared {
    scenario::Scenario scenario;
    Time traffic_start;
    std::optional<scenario::Scenario> as_given;
  };

  [[nodiscard]] static Prepared prepare(scenario::Scenario scenario);
  Bench(Prepared prepared, sim::Kernel kernel, checker::Coverage* coverage, Extent extent);

  void cable_up();
  void cable_to_switches();
  void hand_out_faults();
  void start_traffic();
  void on_sent(const FrameTransfer& transfer);

  scenario::Scenario scenario_;
  Time traffic_start_;
  std::optional<scenario::Scenario> as_given_;  ///< Only if it differs.
  sim::Context context_;
  std::deque<Node> nodes_;
  std::unique_ptr<Tester> tester_;
  std::unique_ptr<fabric::Fabric> fabric_;
  std::vector<Direction> directions_;
  std::unique_ptr<LinkWatch> watch_;

  std::optional<StartContext> start_;
  std::vector<std::unique_ptr<Workload>> workloads_;
  std::vector<std::vector<std::uint32_t>> nodes_of_;
};

}  // namespace nim::system
