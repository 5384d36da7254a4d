// HPCC, TIMELY and NSCC against values that were worked out from their equations.
#include <gtest/gtest.h>

#include <random>

#include "nim/rdma/cc/config.hpp"
#include "nim/rdma/cc/fractions.hpp"

namespace nim::rdma::cc {
namespace {

/// A BDP of 500,000 B.
constexpr PathFacts ten_us_path{.packet = 4000_B, .mtu = 4000_B, .base_rtt = 10_us};

double rate_in_gbps(const RateControl& control) { return as_real(control.rate()) / 1e9; }

class HpccTest : public testing::Test {
 protected:
  HpccTest() { hpcc.on_path(0_ns, ten_us_path); }

  void hear(Time now, std::initializer_list<wire::HopRecord> hops, Time rtt = 10_us) {
    RoundTripSample sample{.sent_at = now - rtt, .rtt = rtt};
    for (const wire::HopRecord& hop : hops) {
      sample.telemetry.hops.at(sample.telemetry.count++) = hop;
    }
    hpcc.on_round_trip(now, sample);
  }

  Hpcc hpcc{{}, 400_Gbps};
};

TEST_F(HpccTest, ScalesByTheBusiestHopFromARateThatMovesOncePerRound) {
  EXPECT_EQ(hpcc.congestion_window(), 500'000_B);
  hear(10_us, {{0, 0, 0, 1}, {0, 0, 625, 2}});
  EXPECT_EQ(hpcc.rate(), 400_Gbps);
  // The lesser queue is 10 us, so u = 2 for half of T. U = 1.5, and R = 400 x 0.95 / 1.5 + 0.16.
  hear(15_us, {{5000, 2500, 0, 1}, {5000, 5000, 900, 2}});
  EXPECT_NEAR(rate_in_gbps(hpcc), 253.4933, 1e-3);
  // U = 1.75, still from 400. This packet left as the round began, and ends it.
  hear(20_us, {{10'000, 5000, 0, 1}, {10'000, 10'000, 625, 2}});
  EXPECT_NEAR(rate_in_gbps(hpcc), 217.3029, 1e-3);
  EXPECT_NEAR(as_real(hpcc.congestion_window().value_or(0_B)), 271'629, 2);
  // More than T has passed, so U = u = 1.
  hear(40_us, {{30'000, 5000, 0, 1}, {30'000, 30'000, 0, 2}});
  EXPECT_NEAR(rate_in_gbps(hpcc), (217.3029 * 0.95) + 0.16, 1e-3);
}

TEST_F(HpccTest, AddsForFiveRoundsAndThenTakesWhatIsFree) {
  hear(10_us, {{0, 0, 1750, 1}});
  hear(20_us, {{10'000, 10'000, 1750, 1}});  // u = 3.8
  EXPECT_NEAR(rate_in_gbps(hpcc), 100.16, 1e-6);
  for (std::uint32_t round = 1; round <= 6; ++round) {
    hear(20_us + (10_us * round), {{10'000 * (round + 1), 10'000 + (4750 * round), 0, 1}});
    EXPECT_NEAR(rate_in_gbps(hpcc), round <= 5 ? 100.16 + (0.16 * round) : 202.08, 1e-6);
  }
}

TEST_F(HpccTest, ReadsRecordsAcrossTheirWrap) {
  constexpr std::uint32_t wrap = wire::HopRecord::wrap_ns;
  hear(10_us, {{wrap - 4000, wrap - 1000, 0, 1}});
  hear(20_us, {{6000, 6000, 0, 1}});
  EXPECT_DOUBLE_EQ(hpcc.utilization(), 0.7);
}

TEST_F(HpccTest, StartsAfreshAfterAGapThatRecordsCannotSpan) {
  hear(10_us, {{0, 0, 1750, 1}});
  hear(10_us + (1_ns * (wire::HopRecord::wrap_ns + 10'000)), {{10'000, 10'000, 1750, 1}});
  EXPECT_EQ(hpcc.rate(), 400_Gbps);
}

TEST_F(HpccTest, CountsOnlyTheQueueOfAnotherPortOrOfAnEarlierRecord) {
  hear(10_us, {{50'000, 0, 1250, 1}});
  hear(20_us, {{60'000, 10'000, 1250, 2}});
  EXPECT_DOUBLE_EQ(hpcc.utilization(), 2);
  hear(25_us, {{59'000, 9000, 625, 2}});
  EXPECT_DOUBLE_EQ(hpcc.utilization(), 1.5);
}

TEST_F(HpccTest, HoldsNothingBackWhereThereIsNoSwitch) {
  for (std::uint64_t round = 1; round < 10; ++round) {
    hear(10_us * round, {});
  }
  EXPECT_EQ(hpcc.rate(), 400_Gbps);
  EXPECT_EQ(hpcc.congestion_window(), std::nullopt);
}

TEST_F(HpccTest, RecoversFromRecordsOfNoise) {
  std::mt19937 dice(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the test must repeat
  const auto any = [&dice] { return static_cast<std::uint32_t>(dice()); };
  Time now = 10_us;
  for (int step = 0; step < 2000; ++step) {
    RoundTripSample sample{.sent_at = now};
    sample.telemetry.count = static_cast<std::uint8_t>(any());
    for (wire::HopRecord& hop : sample.telemetry.hops) {
      hop = {any(), any(), static_cast<std::uint16_t>(any()), static_cast<std::uint8_t>(any() % 2)};
    }
    hpcc.on_round_trip(now += 1_us, sample);
    ASSERT_TRUE(hpcc.rate() >= 1_Gbps && hpcc.rate() <= 400_Gbps);
  }
  for (std::uint32_t round = 0; round < 8; ++round) {
    hear(now += 10_us, {{10'000 * round, 0, 0, 1}});
  }
  EXPECT_EQ(hpcc.rate(), 400_Gbps);
}

TEST(Rounds, EndWithAPacketThatWasBegunAfterTheLastChange) {
  const PathFacts path{.fetch_delay = 1_us};
  Rounds rounds;
  EXPECT_TRUE(rounds.turn(10_us, {.sent_at = 1_us}, path));
  EXPECT_FALSE(rounds.turn(19_us, {.sent_at = 10'999_ns}, path));
  EXPECT_TRUE(rounds.turn(20_us, {.sent_at = 11_us}, path));
}

class TimelyTest : public testing::Test {
 protected:
  TimelyTest() { timely.on_path(0_ns, ten_us_path); }

  double after_round(Time rtt) {
    timely.on_round_trip(now + rtt, {.sent_at = now, .rtt = rtt});
    now += rtt;
    return rate_in_gbps(timely);
  }

  Timely timely{{}, 400_Gbps};
  Time now;
};

TEST_F(TimelyTest, FollowsTheGradientBetweenItsThresholds) {
  EXPECT_EQ(after_round(60_us), 400);
  EXPECT_NEAR(after_round(70_us), 260, 1e-6);                                // g = 0.875 x 10 / 20
  timely.on_round_trip(now + 1_us, {.sent_at = now - 1_us, .rtt = 900_us});  // In the same round.
  EXPECT_NEAR(after_round(70_us), 248.625, 1e-6);                            // g = 0.4375 / 8
  EXPECT_NEAR(after_round(60_us), 249.025, 1e-6);
  EXPECT_EQ(after_round(400_us), 1);
}

TEST_F(TimelyTest, IgnoresTheGradientBeyondThem) {
  after_round(2_ms);
  EXPECT_NEAR(after_round(1_ms), 240, 1e-6);  // 1 - 0.8 x (1 - 500 / 1000)
  for (std::uint64_t round = 1; round <= 5; ++round) {
    EXPECT_NEAR(after_round(7_us * round), 240 + (0.4 * static_cast<double>(round)), 1e-6);
  }
  EXPECT_NEAR(after_round(42_us), 244, 1e-6);
  EXPECT_NEAR(after_round(49_us), 246, 1e-6);
}

/// With trimming the target is 7.5 us, and a = 10 / 3.
class NsccTest : public testing::Test {
 protected:
  NsccTest() {
    PathFacts path = ten_us_path;
    path.trims = true;
    nscc.on_path(0_ns, path);
  }

  void hear(Time now, Time delay, Bytes bytes, bool marked = false) {
    nscc.on_round_trip(now, {.rtt = 10_us + delay, .acknowledged = bytes, .marked = marked});
  }
  void lose(Time now, LossReport::Kind kind, Bytes bytes, Bytes in_flight = 0_B) {
    nscc.on_packets_lost(now, {kind, bytes, in_flight, 10_us});
  }
  void fall_to_100_kb() { lose(0_ns, LossReport::Kind::missing, 650'000_B); }

  Nscc nscc{{}, 400_Gbps};
};

TEST_F(NsccTest, KeepsToOneAndAHalfOfTheLeastBdpInWholePackets) {
  EXPECT_EQ(nscc.congestion_window(), 748'000_B);
  nscc.on_round_trip(1_us, {.rtt = 8_us});
  EXPECT_NEAR(nscc.window(), 600'000, 1e-3);
  lose(2_us, LossReport::Kind::timeout, 1_MiB);
  EXPECT_EQ(nscc.congestion_window(), 4000_B);
}

TEST_F(NsccTest, RisesByItsDistanceFromTheTargetAfterEightPackets) {
  fall_to_100_kb();
  hear(1_us, 1500_ns, 32'000_B);
  EXPECT_NEAR(nscc.window(), 100'000, 1e-3);
  hear(2_us, 1500_ns, 4000_B);  // alpha = 4 x 4000 x a / 12 us, times 36,000 B and 6 us.
  EXPECT_NEAR(nscc.window(), 109'600, 1e-3);
}

TEST_F(NsccTest, RisesFairlyUnderDelayWithNoMarkAndOncePerRoundTripWithOne) {
  fall_to_100_kb();
  hear(1_us, 8_us, 36'000_B);  // fi = 5 x 4000 x a
  EXPECT_NEAR(nscc.window(), 124'000, 1e-3);
  hear(2_us, 2_us, 36'000_B, true);
  EXPECT_NEAR(nscc.window(), 124'000, 1e-3);
  hear(11_us, 2_us, 4000_B, true);  // eta = 0.15 x 4000 x a
  EXPECT_NEAR(nscc.window(), 126'000, 1e-3);
}

TEST_F(NsccTest, RisesFastAfterAWindowWithNoDelay) {
  fall_to_100_kb();
  hear(1_us, 0_ns, 120'000_B);  // a / 4 of each byte.
  hear(2_us, 0_ns, 12'000_B);
  EXPECT_NEAR(nscc.window(), 210'000, 1e-3);
  hear(3_us, 1_us, 4000_B);
  hear(4_us, 0_ns, 4000_B);
  EXPECT_NEAR(nscc.window(), 210'000, 1e-3);
}

TEST_F(NsccTest, CutsOncePerRoundTripWhenTheMeanDelayPassesTheTarget) {
  // 20 us x (1 - 0.9875^n) is 7.442 us for n = 37, and 7.599 us for 38.
  for (int sample = 0; sample < 37; ++sample) {
    hear(1_us, 20_us, 4000_B, true);
  }
  EXPECT_NEAR(nscc.window(), 750'000, 1e-3);
  hear(1_us, 20_us, 4000_B, true);
  hear(2_us, 20_us, 4000_B, true);
  EXPECT_NEAR(nscc.window(), 750'000 * (1 - (0.8 * 0.0994 / 7.5994)), 10);
}

TEST_F(NsccTest, FallsToWhatGotThroughAndIgnoresTheTrimsOfWhatWasInFlight) {
  lose(1_us, LossReport::Kind::trimmed, 4000_B);
  EXPECT_NEAR(nscc.window(), 746'000, 1e-3);
  hear(5_us, 2_us, 60'000_B, true);
  lose(19_us, LossReport::Kind::trimmed, 4000_B, 8000_B);  // The period was 17.5 us.
  lose(20_us, LossReport::Kind::trimmed, 4000_B);
  EXPECT_NEAR(nscc.window(), 60'000, 1e-3);
  lose(21_us, LossReport::Kind::trimmed, 4000_B);
  EXPECT_NEAR(nscc.window(), 56'000, 1e-3);
}

TEST_F(NsccTest, DoesNotFallSoFarIfAnEighthOfItsLargestWindowGotThrough) {
  lose(1_us, LossReport::Kind::trimmed, 4000_B);
  hear(5_us, 2_us, 96'000_B, true);
  lose(19_us, LossReport::Kind::trimmed, 4000_B);
  EXPECT_NEAR(nscc.window(), 742'000, 1e-3);
}

TEST(ControlState, IsTheAlgorithmsUnlessAnOwnOneGivesIts) {
  Config config;
  EXPECT_EQ(config.state_size(), 0_B);
  config.algorithm = Algorithm::hpcc;
  EXPECT_EQ(config.state_size(), 62_B);
  config.own_state = 13_B;
  EXPECT_EQ(config.state_size(), 13_B);
}

}  // namespace
}  // namespace nim::rdma::cc
