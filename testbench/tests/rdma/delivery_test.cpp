// The plain classes beneath RC: a sender's flight, a receiver's bitmap, entropies and patience.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>
#include <set>
#include <vector>

#include "nim/rdma/delivery.hpp"
#include "nim/rdma/gap_patience.hpp"

namespace nim::rdma {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using wire::DeliveryHeader;
using wire::DeliveryNumber;

constexpr Bytes packet_cost = 100_B;
/// Ten packets before the numbers wrap.
constexpr DeliveryNumber first_number{DeliveryNumber::modulus - 10};

/// Both ends of one stream, with the test as the network.
struct Stream {
  explicit Stream(std::uint32_t bitmap = 128, Time lateness = {})
      : flight(first_number, bitmap, lateness), arrivals(first_number, bitmap) {}

  DeliveryHeader leave(const Segment& segment, bool wants_receipt) {
    DeliveryHeader header = segment.transport.delivery.value_or(DeliveryHeader{});
    now += 100_ns;
    header.sent_ns = static_cast<std::uint32_t>(now / 1_ns);
    header.wants_receipt = wants_receipt;
    flight.on_left(header, now);
    return header;
  }
  DeliveryHeader send(bool wants_receipt = true) {
    Segment segment{.transport{.opcode = wire::Opcode::rc_write_middle}, .sequence = sent++};
    flight.number(segment);
    flight.add(segment, packet_cost);
    return leave(segment, wants_receipt);
  }
  DeliveryHeader resend() {
    const Segment segment = flight.next_resend();
    flight.on_resent();
    return leave(segment, true);
  }
  std::optional<wire::Receipt> arrive(const DeliveryHeader& header) {
    if (arrivals.look_at(header) == Arrivals::Fit::beyond || !arrivals.note(header, {}, false)) {
      return std::nullopt;
    }
    return arrivals.take_receipt(header);
  }
  Flight::News hear(const wire::Receipt& receipt) {
    const Flight::News news = flight.on_receipt(receipt, 1_ns * receipt.sent_ns, now);
    static_cast<void>(flight.judge(now, {}));
    return news;
  }
  void deliver(const DeliveryHeader& header) {
    if (const std::optional<wire::Receipt> receipt = arrive(header)) {
      hear(*receipt);
    }
  }
  /// Sends all that is lost into nothing.
  std::vector<std::uint32_t> resend_all() {
    std::vector<std::uint32_t> counts;
    while (flight.has_lost()) {
      counts.push_back(resend().number.distance_from(first_number));
    }
    return counts;
  }

  Flight flight;
  Arrivals arrivals;
  Time now;
  Sequence sent = 0;
};

TEST(Flight, ResendsOnlyTheHolesAndTellsThatAResendWasLost) {
  Stream stream;
  for (std::uint32_t count = 0; count < 20; ++count) {
    const DeliveryHeader header = stream.send();
    if (count != 3 && count != 12) {
      stream.deliver(header);
    }
  }
  EXPECT_EQ(stream.flight.in_flight(), 0_B);
  EXPECT_THAT(stream.resend_all(), ElementsAre(3, 12));
  EXPECT_EQ(stream.flight.in_flight(), packet_cost * 2);
  stream.deliver(stream.send());
  EXPECT_THAT(stream.resend_all(), ElementsAre(3, 12));
}

TEST(Flight, GivesALatePacketTheLatenessThatItHasSeenAndAQuarterMore) {
  Stream stream(128, 400_ns);
  static_cast<void>(stream.send());
  const DeliveryHeader overtaker = stream.send();
  stream.deliver(overtaker);
  EXPECT_EQ(stream.flight.next_judgement({}), stream.now + 500_ns);
  EXPECT_EQ(stream.flight.judge(stream.now + 499_ns, {}), 0_B);
  EXPECT_EQ(stream.flight.judge(stream.now + 500_ns, {}), packet_cost);
}

TEST(Flight, KeepsWithinTheBitmapOfItsOldestPacket) {
  Stream stream(8);
  const DeliveryHeader oldest = stream.send();
  while (stream.flight.has_room()) {
    stream.deliver(stream.send());
  }
  EXPECT_EQ(stream.sent, 8U);
  stream.deliver(oldest);
  EXPECT_TRUE(stream.flight.empty());
}

TEST(Flight, ATrimmedHeaderLosesItsOwnPacketAndNoneThatItOvertook) {
  Stream stream;
  static_cast<void>(stream.send());
  wire::Receipt receipt = stream.arrivals.take_receipt(stream.send());
  receipt.trimmed = true;
  EXPECT_EQ(stream.hear(receipt).trimmed, packet_cost);
  EXPECT_THAT(stream.resend_all(), ElementsAre(1));
  EXPECT_EQ(stream.hear(receipt).trimmed, 0_B) << "a copy of the receipt is not of the resend";
}

TEST(Flight, AProbesReceiptShowsTheRestOfALostTail) {
  Stream stream;
  for (int count = 0; count < 4; ++count) {
    static_cast<void>(stream.send());
  }
  ASSERT_TRUE(stream.flight.awaits_receipt());
  stream.flight.probe();
  stream.deliver(stream.resend());
  EXPECT_THAT(stream.resend_all(), ElementsAre(1, 2, 3));
}

TEST(Arrivals, PassesOverWhatTheSenderHasForgotten) {
  Stream stream;
  static_cast<void>(stream.send());
  EXPECT_EQ(stream.flight.forget_all(), packet_cost);
  stream.deliver(stream.send());
  EXPECT_TRUE(stream.flight.empty());
  EXPECT_THAT(stream.resend_all(), IsEmpty());
}

TEST(Arrivals, EveryFourthPacketDrawsAReceipt) {
  Stream stream;
  std::vector<Sequence> drawn;
  for (int count = 0; count < 9; ++count) {
    if (stream.arrive(stream.send(false))) {
      drawn.push_back(stream.sent);
    }
  }
  EXPECT_THAT(drawn, ElementsAre(4, 8));
}

/// Returns the numbers that came, over a network that loses and delays packets and receipts.
std::set<std::uint32_t> run_to_the_end(Stream& stream, Sequence packets,
                                       sim::RandomStream& random) {
  std::multimap<Time, DeliveryHeader> forward;
  std::multimap<Time, wire::Receipt> back;
  std::set<std::uint32_t> came;
  const auto put = [&](auto& path, const auto& item) {
    if (!random.chance(0.1)) {
      path.emplace(stream.now + (1_ns * random.up_to(3000)), item);
    }
  };
  for (int steps = 0; steps < 100'000 && (stream.sent < packets || !stream.flight.empty());
       ++steps) {
    if (stream.flight.has_lost()) {
      put(forward, stream.resend());
    } else if (stream.sent < packets && stream.flight.has_room()) {
      put(forward, stream.send(random.chance(0.3)));
    } else if (forward.empty() && back.empty()) {
      stream.flight.probe();
    } else {
      stream.now += 100_ns;
    }
    while (!forward.empty() && forward.begin()->first <= stream.now) {
      const DeliveryHeader header = forward.extract(forward.begin()).mapped();
      came.insert(header.number.distance_from(first_number));
      if (const std::optional<wire::Receipt> receipt = stream.arrive(header)) {
        put(back, *receipt);
      }
    }
    while (!back.empty() && back.begin()->first <= stream.now) {
      stream.hear(back.extract(back.begin()).mapped());
    }
  }
  return came;
}

TEST(Flight, EndsOnlyOnceEveryPacketHasCome) {
  constexpr Sequence packets = 300;
  for (std::uint64_t seed = 0; seed < 50; ++seed) {
    sim::RandomStream random(seed, "network");
    Stream stream(static_cast<std::uint32_t>(8 + random.up_to(200)));
    EXPECT_EQ(run_to_the_end(stream, packets, random).size(), packets) << "seed " << seed;
    EXPECT_TRUE(stream.flight.empty()) << "seed " << seed;
    EXPECT_EQ(stream.flight.in_flight(), 0_B) << "seed " << seed;
  }
}

TEST(RoundTrip, FollowsRfc6298AndDoublesUpToItsLimit) {
  RoundTrip estimate(1_us, 4_us);
  EXPECT_EQ(estimate.probe_wait(0, 1_s), 4_us);
  estimate.add(8_us);
  EXPECT_EQ(estimate.probe_wait(0, 1_s), 24_us);
  estimate.add(16_us);  // SRTT 9, RTTVAR 5
  EXPECT_EQ(estimate.probe_wait(0, 1_s), 29_us);
  EXPECT_EQ(estimate.probe_wait(2, 1_s), 116_us);
  EXPECT_EQ(estimate.probe_wait(255, 100_us), 100_us);
}

TEST(Entropies, SprayingTakesEachPortOnceInARound) {
  sim::RandomStream random(1, "spray");
  EntropyChooser chooser(Multipath::spray, 4);
  for (int round = 0; round < 5; ++round) {
    std::set<std::uint16_t> ports;
    for (int packet = 0; packet < 4; ++packet) {
      ports.insert(chooser.next(0xFFFE, {}, random).value);
    }
    EXPECT_THAT(ports, ElementsAre(0xC000, 0xC001, 0xFFFE, 0xFFFF));
  }
}

TEST(Entropies, RepsReusesTheLastEightOnceAndAfterALossTriesNoOther) {
  sim::RandomStream random(1, "reps");
  EntropyChooser chooser(Multipath::reps, 64);
  for (std::uint16_t port = 1; port <= 10; ++port) {
    chooser.on_returned({port});
  }
  for (std::uint16_t port = 3; port <= 10; ++port) {
    EXPECT_EQ(chooser.next(0xC000, {}, random).value, port);
  }
  EXPECT_GE(chooser.next(0xC000, {}, random).value, 0xC000);
  chooser.on_loss(1_ms);
  for (int packet = 0; packet < 20; ++packet) {
    EXPECT_LE(chooser.next(0xC000, 10_ms, random).value, 10);
  }
  EXPECT_GE(chooser.next(0xC000, 11_ms, random).value, 0xC000);
}

TEST(GapPatience, FourLossesEndItAndALatePacketRestoresIt) {
  GapPatience patience;
  const auto lose = [&patience](Sequence gap) {
    patience.on_given_up(gap, Psn{gap}, gap + 1, 1_ms, 20_us);
    patience.on_given_up(gap, Psn{gap}, gap + 2, 1_ms, 20_us);
    patience.on_arrival(Psn{gap}, gap + 1, 1_ms + 3_us);
    return patience.wait(20_us);
  };
  std::vector<Time> waits;
  for (Sequence gap = 10; gap <= 40; gap += 10) {
    waits.push_back(lose(gap));
    patience.on_arrival(Psn{gap + 1}, gap + 2, 2_ms);
  }
  EXPECT_THAT(waits, ElementsAre(5_us, 1250_ns, 312'500_ps, 0_ps));
  static_cast<void>(lose(50));
  patience.on_arrival(Psn{50}, 51, 2_ms);
  EXPECT_EQ(patience.wait(20_us), 20_us);
}

}  // namespace
}  // namespace nim::rdma
