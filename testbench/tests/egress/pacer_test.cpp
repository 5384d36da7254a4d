#include "nim/egress/pacer.hpp"

#include "testbench/tests/support/rig.hpp"

namespace nim::test {
namespace {

struct PacerBench {
  using enum PacedDemand::Wait;

  explicit PacerBench(sim::Context& context)
      : pacer("pacer", context, {}, datapath.clock, {.line_rate = 400_Gbps}) {}

  /// At 8 Gb/s a byte takes a cycle.
  void demand(Cycles at, PacedDemand::Wait wait = for_rate) {
    paced_demands.send({at, {Qpn{16}}, wait, 8_Gbps});
  }
  /// It has had its turn in 11, and sent 1000 B in 20.
  void send_a_packet() {
    demand(10_cycles);
    feedback.send({21_cycles, Qpn{16}, Feedback::Kind::sent, 0, false, Bytes{1000}});
  }

  egress::Pacer pacer;
  Source<Demand> demands{pacer.demands};
  Source<PacedDemand> paced_demands{pacer.paced_demands};
  Source<Feedback> feedback{pacer.feedback};
  Sink<Demand> scheduler{pacer.to_scheduler};
  Sink<Allowance> allowances{pacer.allowances};
  Sink<WindowUpdate> windows{pacer.windows};
};

NIM_TIMING_SUITE(PacerTiming);

TEST_P(PacerTiming, HoldsADemandUntilThePacketBeforeIsPaidFor) {
  PacerBench bench(context);
  bench.send_a_packet();
  bench.demand(22_cycles);
  run_until(2_us);
  EXPECT_EQ(bench.scheduler.stamps(), Numbers({11, 1021}));
  EXPECT_EQ(bench.allowances.stamps(), Numbers({11, 1021}));
}

TEST_P(PacerTiming, AnUnpacedDemandLosesNoCycle) {
  PacerBench bench(context);
  bench.demands.send({10_cycles, {Qpn{17}}});
  EXPECT_EQ(bench.scheduler.stamps(), Numbers({10}));
}

TEST_P(PacerTiming, AFetchNeedNotWaitAndGetsNoAllowanceToSend) {
  PacerBench bench(context);
  bench.send_a_packet();
  bench.demand(22_cycles);
  bench.demand(50_cycles, PacedDemand::Wait::ended);
  bench.demand(60_cycles, PacedDemand::Wait::none);
  run_until(2_us);
  EXPECT_EQ(bench.scheduler.stamps(), Numbers({11, 51, 61}));
  EXPECT_EQ(bench.allowances.seen.back().spacing.open_at(), 1020_ns);
}

// NVIDIA's alpha begins at 1023/1024, and a cut keeps 1 - alpha / 2.
TEST_P(PacerTiming, ACnpCutsTheRateOfTheNextAllowance) {
  PacerBench bench(context);
  bench.feedback.send({10_cycles, Qpn{16}, Feedback::Kind::cnp});
  bench.paced_demands.send({10_cycles, {Qpn{16}}});
  run_until(1_us);
  EXPECT_EQ(bench.allowances.seen.at(0).spacing.rate, 400_Gbps / 2048 * 1025);
}

}  // namespace
}  // namespace nim::test
