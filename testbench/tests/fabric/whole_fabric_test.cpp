// Whole simulations over a fabric, for what the command line cannot reach.
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "testbench/scenario/load.hpp"
#include "testbench/system/bench.hpp"
#include "testbench/system/simulation.hpp"
#include "testbench/tools/isolated.hpp"

namespace nim::system {
namespace {

std::string finish(Simulation& simulation) {
  simulation.run();
  return simulation.measurements().dump();
}

TEST(WholeFabric, AResetEqualsAFreshStart) {
  const auto with_seed = [](int seed) {
    return scenario::parse(
        "topology = {kind = 'leaf-spine', nodes = 4, routing = 'flowlet'}\n"
        "switch = {buffer = '1MiB', ecn.kmin = '20KiB'}\n"
        "node.1.nim.cc.algorithm = 'qcn'\n"
        "link.loss = 0.001\n"
        "[[flow]]\nfrom = '1-3'\nto = 0\ncount = 2\nqps = 2\ntimeout = 6",
        {"sim.seed=" + std::to_string(seed)});
  };
  const std::string fresh = run_isolated([&] {
    Simulation simulation(with_seed(2), Simulation::Nodes::run_ahead);
    return finish(simulation);
  });
  Simulation simulation(with_seed(1), Simulation::Nodes::run_ahead);
  for (const Time interrupted : {Time{}, 23'456'789_ps}) {
    simulation.bench().context().run_until(interrupted);
    simulation.reset(2);
    EXPECT_EQ(finish(simulation), fresh);
    simulation.reset(1);
  }
  EXPECT_NE(finish(simulation), fresh);
  simulation.reset(1);
  EXPECT_EQ(sim::pooled_objects_in_use(), 0);
}

struct Timings {
  sim::PathFacts estimated;
  Time begun;
  sim::RoundTripSample measured;
};

class Stopwatch final : public rdma::cc::RateControl {
 public:
  explicit Stopwatch(Timings& out) : out_(&out) {}

  [[nodiscard]] Rate rate() const override { return 100_Gbps; }
  void on_path(Time /*now*/, const sim::PathFacts& path) override { out_->estimated = path; }
  void on_sent(Time now, Bytes /*wire_bytes*/) override { out_->begun = now; }
  void on_round_trip(Time /*now*/, const sim::RoundTripSample& sample) override {
    out_->measured = sample;
  }

 private:
  Timings* out_;
};

TEST(WholeFabric, AutomaticEstimatesAreWithinOnePercentOfAnIdlePacketsTimes) {
  const std::vector<std::vector<std::string>> cases{
      {},
      {"topology.kind=star", "nim.clock=250MHz", "host.pcie.generation=3"},
      {"topology.kind=leaf-spine", "uplink.rate=25G", "uplink.delay=1us"},
      {"topology.kind=leaf-spine", "switch.forwarding=cut-through", "node.0.link.length=90m"}};
  for (const std::vector<std::string>& settings : cases) {
    scenario::Scenario scenario = scenario::parse(
        "topology.nodes = 2\nnim.cc.algorithm = 'timely'\n[[flow]]\nsize = 4096\ncount = 1",
        settings);
    Timings seen;
    scenario.nodes[0].nim.cc.own_algorithm = [&seen](Rate /*line_rate*/) {
      return std::make_unique<Stopwatch>(seen);
    };
    Simulation(scenario, Simulation::Nodes::detached).run();
    const double rtt = to_ns(seen.measured.rtt);
    const double fetch = to_ns(seen.measured.sent_at - seen.begun);
    EXPECT_NEAR(to_ns(seen.estimated.base_rtt), rtt, rtt / 100);
    EXPECT_NEAR(to_ns(seen.estimated.fetch_delay), fetch, fetch / 100);
  }
}

}  // namespace
}  // namespace nim::system
