// What a switch does to the bytes of a packet with delivery headers, and where its thresholds are.
#include <gtest/gtest.h>

#include "models/fabric/idle_path.hpp"
#include "models/fabric/topologies.hpp"
#include "nim/sim/frame.hpp"

namespace nim::test {
namespace {

Frame selective_packet(wire::IpVersion version, sim::Payload payload) {
  wire::Route route{.dscp = 26};
  route.source_ip.version = route.destination_ip.version = version;
  route.vlan = wire::VlanTag{.id = 5};
  return make_roce_frame(
      route,
      {.opcode = wire::Opcode::rc_write_last_imm,
       .delivery = wire::DeliveryHeader{.selective = true, .number = wire::DeliveryNumber{77}},
       .telemetry = wire::Telemetry{}},
      std::move(payload));
}

TEST(Trimming, LeavesSoundHeadersAndSparesACopy) {
  for (const wire::IpVersion version : {wire::IpVersion::v4, wire::IpVersion::v6}) {
    for (const sim::Payload& payload :
         {sim::Payload::zeros(1001_B), sim::Payload::described({1, 0_B}, 4_KiB), sim::Payload{}}) {
      const Frame whole = selective_packet(version, payload);
      Frame cut = whole;
      ASSERT_TRUE(cut.trim());
      // Ethernet and a tag, IP, UDP, BTH, delivery, telemetry, RETH, immediate, and the ICRC's.
      const std::uint64_t ip = version == wire::IpVersion::v4 ? 20 : 40;
      EXPECT_EQ(cut.length.value, 18 + ip + 8 + 12 + 12 + 44 + 16 + 4 + 4);
      const wire::ParsedFrame fields = cut.parsed();
      EXPECT_EQ(fields.kind, wire::FrameKind::trimmed);
      EXPECT_EQ(fields.defect, wire::Defect::none);
      EXPECT_EQ(fields.payload_length, 0);
      EXPECT_EQ(fields.route.ecn, whole.parsed().route.ecn);
      EXPECT_EQ(fields.transport.delivery, whole.parsed().transport.delivery);
      EXPECT_EQ(whole.parsed().payload_length, payload.size().value);
    }
  }
}

TEST(Trimming, KeepsADamagedHeaderDamaged) {
  Frame frame = selective_packet(wire::IpVersion::v4, sim::Payload::zeros(1_KiB));
  constexpr std::size_t time_to_live = 18 + 8;
  frame.stored.writable()[time_to_live] ^= 1U;
  ASSERT_TRUE(frame.trim());
  EXPECT_EQ(frame.parsed().defect, wire::Defect::bad_ip_checksum);
}

TEST(Telemetry, KeepsTheFirstFourHopsAndTheLastUnderTheSameIcrc) {
  const Frame sent = selective_packet(wire::IpVersion::v6, sim::Payload::zeros(64_B));
  Frame frame = sent;
  for (std::uint8_t hop = 1; hop <= 7; ++hop) {
    frame.add_hop_record({.port = hop});
  }
  const wire::Telemetry expected{
      5, {{{.port = 1}, {.port = 2}, {.port = 3}, {.port = 4}, {.port = 7}}}};
  EXPECT_EQ(frame.parsed().transport.telemetry, expected);
  EXPECT_EQ(frame.parsed().icrc, wire::IcrcResult::good);
  EXPECT_EQ(sent.parsed().transport.telemetry, wire::Telemetry{});
}

TEST(AutomaticThresholds, FollowNsccOrAShortQueue) {
  fabric::Settings settings{.nscc = true, .base_rtt = 10_us};  // 500 kB at 400G
  const fabric::PortPlan port;
  EXPECT_EQ(settings.trim_queue_at(port).value, 500'000);
  EXPECT_EQ(settings.ecn_at(port).kmin.value, 100'000);
  EXPECT_EQ(settings.ecn_at(port).kmax.value, 400'000);
  EXPECT_EQ(settings.ecn_at(port).pmax, 1);
  settings.nscc = false;
  settings.config.queue_limit = 1'000'000_B;
  EXPECT_EQ(settings.ecn_at(port).kmax.value, 800'000);
  EXPECT_EQ(settings.ecn_at(port).pmax, 0.2);
  EXPECT_EQ(settings.ecn_at({.lossless = PrioritySet::all()}).kmin.value, 1'600'000);
}

TEST(IdlePath, IsTheLongestOfTheRoutes) {
  const std::vector<fabric::NodeLink> nodes(4);
  const auto longest = [&](Time step) {
    const auto uplink = [step](std::uint32_t /*leaf*/, std::uint32_t spine) {
      return port::LinkConfig{.delay = 10_ns + (step * spine)};
    };
    return fabric::longest_sum_of_hops({{}, fabric::leaf_spine(nodes, 2, 3, uplink, 1)});
  };
  // Each way 210 ns of link and 500 of switch, and 4300 B at 20 ps.
  constexpr Time hop = 1420_ns + 86_ns;
  EXPECT_EQ(longest(0_ns), hop * 4);
  EXPECT_EQ(longest(1_us), (hop * 4) + 8_us);
}

}  // namespace
}  // namespace nim::test
