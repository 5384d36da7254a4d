#include "nim/rdma/interrupts.hpp"

#include <gtest/gtest.h>

namespace nim::rdma {
namespace {

TEST(Interrupts, OneFollowsAnotherAfterTheIntervalOrEnoughCompletions) {
  constexpr CqNumber cq{1};
  const sim::Clock clock(1_GHz);
  Interrupts interrupts;
  interrupts.open(cq, {.vector = {0x40}, .interval = 100_ns, .completions = 3}, clock);
  interrupts.on_entry(cq, 10_cycles);
  EXPECT_EQ(interrupts.expire(10_cycles), Address{0x40});

  interrupts.on_entry(cq, 20_cycles);
  EXPECT_EQ(interrupts.next_work(), Cycles::never()) << "it is not armed";
  interrupts.arm(cq, 1, 30_cycles);
  EXPECT_FALSE(interrupts.expire(109_cycles));
  EXPECT_TRUE(interrupts.expire(110_cycles));

  interrupts.arm(cq, 2, 120_cycles);
  for (const Cycles at : {130_cycles, 140_cycles, 150_cycles}) {
    interrupts.on_entry(cq, at);
    EXPECT_EQ(interrupts.expire(at).has_value(), at == 150_cycles);
  }
  EXPECT_FALSE(interrupts.expire(1000_cycles));
  EXPECT_EQ(interrupts.longest_held(), 80_ns + 20_ns);
}

}  // namespace
}  // namespace nim::rdma
