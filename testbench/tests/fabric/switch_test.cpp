// One switch between scripted senders and recording receivers. Times follow from
// docs/model/fabric.md: at 400G a byte takes 20 ps, the cable 10 ns, the MAC 137.5 ns in and 62.5
// ns out, the pipeline 500.
#include <deque>

#include "models/fabric/fabric.hpp"
#include "models/fabric/topologies.hpp"
#include "nim/wire/parse.hpp"
#include "testbench/tests/support/rig.hpp"

namespace nim::test {
namespace {

/// A test frame has 1000 B with its FCS: 1008 B from first to last bit, and 1020 B with the gap.
constexpr Bytes frame_size = 1000_B;
constexpr Time frame_time = 20'160_ps;
constexpr Time slot = 20'400_ps;
constexpr Time start = 100_ns;
/// When a frame that is sent at `start` joins its queue, and when it then leaves an idle port.
constexpr Time queued = start + frame_time + 10_ns + 137'500_ps + 500_ns;
constexpr Time mac_out = 62'500_ps;
constexpr Time leaves = queued + mac_out;
constexpr Time pause_frame_time = 1440_ps;

wire::MacAddress mac(std::size_t node) { return {2, 0, 0, 0, 0, static_cast<std::uint8_t>(node)}; }

wire::ParsedFrame fields_of(const FrameTransfer& transfer) {
  const Frame& frame = transfer.frame;
  return wire::parse_frame(frame.stored.bytes(), frame.length.value, frame.length.value);
}

struct Star {
  static constexpr std::size_t nodes = 3;

  Star(sim::Context& context, const fabric::Settings& settings, Rate last_rate = 400_Gbps,
       PrioritySet lossless = PrioritySet::all())
      : fabric("fabric", context,
               {settings,
                fabric::star({{{}, lossless}, {{}, lossless}, {{.rate = last_rate}, lossless}})},
               {mac(0), mac(1), mac(2)}) {
    for (std::size_t node = 0; node < nodes; ++node) {
      senders.emplace_back(fabric.sockets_of_node(node).cable_in.in);
      receivers.emplace_back(fabric.sockets_of_node(node).to_cable);
    }
  }

  /// Back to back, from `start` on.
  void send(std::size_t from, std::size_t to, std::uint64_t count, std::uint8_t priority = 3) {
    const wire::Route route{.destination_mac = mac(to),
                            .source_mac = mac(from),
                            .dscp = static_cast<std::uint8_t>(priority * 8)};
    for (std::uint64_t index = 0; index < count; ++index) {
      Frame frame = make_roce_frame(route, {.opcode = wire::Opcode::rc_ack}, {});
      frame.length = frame_size - 4_B;
      frame.tag.source = static_cast<std::uint32_t>(from);
      const Time at = start + (slot * index);
      senders[from].send({at, at + frame_time, std::move(frame)});
    }
  }

  /// The same, of selective repeat and with room for telemetry, which makes 126 B of headers.
  void send_selective(std::size_t from, std::size_t to, std::uint64_t count) {
    const wire::Route route{.destination_mac = mac(to), .source_mac = mac(from), .dscp = 26};
    const wire::TransportHeaders headers{.opcode = wire::Opcode::rc_write_middle,
                                         .delivery = wire::DeliveryHeader{.selective = true},
                                         .telemetry = wire::Telemetry{}};
    for (std::uint64_t index = 0; index < count; ++index) {
      Frame frame = make_roce_frame(route, headers, sim::Payload::described({1, 0_B}, 864_B));
      frame.length = frame_size - 4_B;
      const Time at = start + (slot * index);
      senders[from].send({at, at + frame_time, std::move(frame)});
    }
  }

  /// A PFC frame for priority 3 that leaves the switch's MAC at `acts`.
  void pause(std::size_t from, Time acts, std::uint16_t quanta) {
    Frame frame{.length = 60_B, .stored = sim::Payload::allocate(60_B)};
    wire::write_pfc_frame(frame.stored.writable().first<60>(), mac(from),
                          {.priorities = 1U << 3U, .quanta{0, 0, 0, quanta}});
    const Time end = acts - 147'500_ps;
    senders[from].send({end - pause_frame_time, end, std::move(frame)});
  }

  [[nodiscard]] Numbers sources_at(std::size_t node) const {
    return each(receivers[node].seen, [](const auto& seen) { return seen.frame.tag.source; });
  }
  [[nodiscard]] Numbers lengths_at(std::size_t node) const {
    return each(receivers[node].seen, [](const auto& seen) { return seen.frame.length.value; });
  }
  [[nodiscard]] Numbers marks_at(std::size_t node) const {
    return each(receivers[node].seen,
                [](const auto& seen) { return (seen.frame.stored.bytes()[15] & 3U) == 3; });
  }

  fabric::Fabric fabric;
  std::deque<Source<FrameTransfer>> senders;
  std::deque<Sink<FrameTransfer>> receivers;
};

Numbers times(std::initializer_list<Time> moments) { return each(moments, std::identity{}); }

/// 12,000 B are shared, so with alpha 1 one port may hold 6 frames: the 7th finds 6000 B free.
fabric::Settings small_buffer(Bytes headroom) {
  fabric::Settings settings{.in_use{1U << 3U}};
  settings.config.buffer = 12'000_B + (headroom * Star::nodes);
  settings.config.pfc.alpha = 1;
  settings.config.pfc.xon_offset = 3000_B;
  settings.config.pfc.headroom = headroom;
  return settings;
}

NIM_TIMING_SUITE(SwitchTiming);

TEST_P(SwitchTiming, StoresAFrameWholeAndKeepsLineRate) {
  Star star(context, {});
  star.send(0, 1, 3);
  run_until(2_us);
  EXPECT_EQ(leaves, 830'160_ps);
  EXPECT_EQ(star.receivers[1].stamps(), times({leaves, leaves + slot, leaves + (slot * 2)}));
  EXPECT_EQ(star.receivers[1].seen[0].end, leaves + frame_time);
  EXPECT_EQ(counter("fabric.switch0.peak_queue_bytes"), 1000);
  EXPECT_TRUE(star.receivers[2].seen.empty());
}

TEST_P(SwitchTiming, TwoSendersTakeTurnsAndBuildAQueue) {
  Star star(context, {});
  star.send(1, 2, 3);
  star.send(0, 2, 3);
  run_until(2_us);
  EXPECT_EQ(star.sources_at(2), Numbers({0, 1, 0, 1, 0, 1}));
  EXPECT_EQ(star.receivers[2].seen.back().at, leaves + (slot * 5));
  // Six have come when two have left, and the last waits three slots.
  EXPECT_EQ(counter("fabric.switch0.port2.prio3_peak_bytes"), 4000);
  EXPECT_EQ(counter("fabric.switch0.port2.prio3_max_wait_ns"), 62);
}

TEST_P(SwitchTiming, ARecordTellsTheTimeTheWiresUseAndTheQueueLeftBehind) {
  Star star(context, {}, 10_Gbps);
  star.send_selective(0, 2, 3);
  run_until(4_us);
  const auto field = [&](auto member) {
    return each(star.receivers[2].seen, [&](const auto& seen) {
      return fields_of(seen).transport.telemetry.value_or(wire::Telemetry{}).hops[0].*member;
    });
  };
  // At 10G each takes 816 ns, which is 51 units of queue. The first leaves before the others come.
  EXPECT_EQ(field(&wire::HopRecord::time_ns), Numbers({767, 1583, 2399}));
  EXPECT_EQ(field(&wire::HopRecord::busy_ns), Numbers({0, 816, 1632}));
  EXPECT_EQ(field(&wire::HopRecord::queue), Numbers({0, 51, 0}));
}

TEST_P(SwitchTiming, WhatFindsALongQueueIsTrimmedAndGoesFirst) {
  fabric::Settings settings;
  settings.config.trimming = true;
  settings.config.trim_queue = 1500_B;
  Star star(context, settings, 10_Gbps);
  star.send_selective(0, 2, 5);
  star.send(1, 2, 1);
  run_until(8_us);
  // One is on the wire, and two are queued, one of them node 1's.
  EXPECT_EQ(star.lengths_at(2), Numbers({996, 130, 130, 130, 996, 996}));
  EXPECT_EQ(counter("fabric.switch0.port2.tx_trimmed"), 3);
  EXPECT_EQ(counter("fabric.switch0.port2.tx_prio6_packets"), 3);
  EXPECT_EQ(counter("fabric.switch0.port0.pfc_pauses"), 0);
}

TEST_P(SwitchTiming, AFloodOfTrimmedPacketsLeavesDataHalfOfThePort) {
  fabric::Settings settings;
  settings.config.trimming = true;
  settings.config.trim_queue = 4000_B;
  settings.config.max_frame = frame_size;
  Star star(context, settings, 10_Gbps);
  star.send_selective(0, 2, 2000);
  run_until(40_us);
  // Headers come at six times the port's rate. It has had time for 48 frames.
  EXPECT_NEAR(static_cast<double>(counter("fabric.switch0.port2.tx_prio3_packets")), 24, 1);
}

TEST_P(SwitchTiming, AQueueLimitDropsWhatHasNoPfc) {
  fabric::Settings settings;
  settings.config.queue_limit = 2500_B;
  Star star(context, settings, 10_Gbps, {});
  star.send(0, 2, 5);
  run_until(8_us);
  EXPECT_EQ(star.receivers[2].seen.size(), 3);
  EXPECT_EQ(counter("fabric.switch0.drops.queue_limit"), 2);
}

TEST_P(SwitchTiming, ASlowPortSendsAtItsOwnRate) {
  Star star(context, {}, 10_Gbps);
  star.send(0, 2, 2);
  run_until(4_us);
  EXPECT_EQ(star.receivers[2].stamps(), times({leaves, leaves + (slot * 40)}));
  EXPECT_EQ(star.receivers[2].seen[0].end, leaves + (frame_time * 40));
}

TEST_P(SwitchTiming, AStrictClassGoesFirstAndACapSpacesFrames) {
  fabric::Settings settings;
  settings.config.ets.caps[3] = 100_Gbps;
  settings.config.ets.cap_burst = 0_B;
  Star star(context, settings);
  star.send(0, 2, 2, 3);
  star.send(1, 2, 2, 6);
  run_until(2_us);
  EXPECT_EQ(star.sources_at(2), Numbers({1, 1, 0, 0}));
  EXPECT_EQ(star.receivers[2].stamps(),
            times({leaves, leaves + slot, leaves + (slot * 2), leaves + (slot * 6)}));
}

TEST_P(SwitchTiming, APauseHoldsOnlyItsPriorityUntilItRunsOutOrIsLifted) {
  Star star(context, {});
  star.pause(2, 500_ns, 1000);  // 1280 ns
  star.pause(0, 200_ns, 0xFFFF);
  star.send(0, 2, 1, 4);
  star.pause(0, 3_us, 0);
  star.send(1, 2, 1, 3);
  star.send(2, 0, 1, 3);
  run_until(4_us);
  EXPECT_EQ(star.receivers[2].stamps(), times({leaves, 1780_ns + mac_out}));
  EXPECT_EQ(star.receivers[0].stamps(), times({3_us + mac_out}));
}

TEST_P(SwitchTiming, PausesAtTheThresholdRefreshesAndResumes) {
  Star star(context, small_buffer(2000_B));
  star.pause(1, 500_ns, 0xFFFF);
  star.pause(1, 50_us, 0);
  star.send(0, 1, 9);
  run_until(60_us);
  // Frames 7 and 8 fill the headroom. With four left, 4000 B <= 8000 B free - 3000 B.
  const Time xoff = leaves + (slot * 6);
  const Time half_a_pause = 1280_ps * 0xFFFF / 2;
  EXPECT_EQ(star.receivers[0].stamps(),
            times({xoff, xoff + half_a_pause, 50_us + (slot * 3) + mac_out}));
  EXPECT_EQ(
      each(star.receivers[0].seen, [](auto& seen) { return fields_of(seen).pause.quanta[3]; }),
      Numbers({0xFFFF, 0xFFFF, 0}));
  EXPECT_EQ(star.receivers[1].seen.size(), 8);
  EXPECT_EQ(counter("fabric.switch0.drops.headroom_overflow"), 1);
  EXPECT_EQ(counter("fabric.switch0.port0.headroom_peak_bytes"), 2000);
  context.audit_credits();
}

TEST_P(SwitchTiming, TheWatchdogEmptiesAQueueAndThenDiscardsForAWhile) {
  fabric::Settings settings;
  settings.config.pfc.watchdog = 1_us;
  settings.config.pfc.watchdog_restore = 100_ns;
  Star star(context, settings);
  star.pause(1, 500_ns, 2000);  // Until 3060 ns.
  star.send(0, 1, 60);
  run_until(4_us);
  // 50 wait for 1 us and 4 come in the next 100 ns. The last 6 meet the watchdog again.
  EXPECT_EQ(counter("fabric.switch0.drops.pause_watchdog"), 54 + 6);
  EXPECT_EQ(counter("fabric.switch0.port1.pause_watchdog_events"), 2);
  EXPECT_EQ(counter("fabric.switch0.port1.prio3_peak_bytes"), 50'000);
  context.audit_credits();
}

fabric::Settings marking_beyond_two_frames(fabric::Marking marking) {
  fabric::Settings settings;
  settings.config.ecn = {.kmin = 2000_B, .kmax = 2000_B, .mark_at = marking};
  return settings;
}

TEST_P(SwitchTiming, MarksAtDequeueByWhatIsLeftBehind) {
  Star star(context, marking_beyond_two_frames(fabric::Marking::dequeue));
  star.pause(1, 500_ns, 1000);
  star.send(0, 1, 5);
  run_until(4_us);
  EXPECT_EQ(star.marks_at(1), Numbers({1, 1, 0, 0, 0}));
}

TEST_P(SwitchTiming, MarksAtEnqueueByWhatIsFound) {
  Star star(context, marking_beyond_two_frames(fabric::Marking::enqueue));
  star.pause(1, 500_ns, 1000);
  star.send(0, 1, 5);
  run_until(4_us);
  EXPECT_EQ(star.marks_at(1), Numbers({0, 0, 0, 1, 1}));
}

TEST_P(SwitchTiming, WithoutPfcALongQueueDropsAndPausesAreIgnored) {
  fabric::Settings settings;
  settings.config.buffer = 12'000_B;
  Star star(context, settings, 1_Gbps, {});
  star.pause(2, 500_ns, 0xFFFF);
  star.send(0, 2, 10);
  run_until(100_us);
  // One goes at once, and six fit in half of the buffer.
  EXPECT_EQ(star.receivers[2].seen.size(), 7);
  EXPECT_EQ(counter("fabric.switch0.drops.queue_limit"), 3);
  EXPECT_TRUE(star.receivers[0].seen.empty());
}

TEST_P(SwitchTiming, AFrameForNobodyIsCounted) {
  Star star(context, {});
  star.send(0, 9, 1);
  run_until(2_us);
  EXPECT_EQ(counter("fabric.switch0.drops.no_route"), 1);
}

TEST_P(SwitchTiming, ASampledFrameBringsACnmToItsSender) {
  fabric::Settings settings{.qcn = true};
  settings.config.qcn = {.set_point = 2000_B, .sample_bytes = 3000_B};
  Star star(context, settings);
  star.pause(1, 500_ns, 1000);
  star.send(0, 1, 3);
  run_until(4_us);
  ASSERT_EQ(star.receivers[0].stamps(), times({leaves + (slot * 2)}));
  const wire::ParsedFrame cnm = fields_of(star.receivers[0].seen[0]);
  EXPECT_EQ(cnm.kind, wire::FrameKind::cnm);
  EXPECT_EQ(cnm.cnm_feedback, 44);  // (1000 + 2 x 3000) / (5 x 2000), in 64ths.
}

}  // namespace
}  // namespace nim::test
