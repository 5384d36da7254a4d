// Random frames, whole, cut short and damaged.
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <tuple>

#include "nim/wire/build.hpp"
#include "testbench/tests/wire/frames.hpp"

namespace nim::wire::test {
namespace {

// RapidCheck starts with small values unless it is given a size.
template <class Number>
Number any() {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<Number>());
}

template <class Number>
Number below(std::size_t limit) {
  return static_cast<Number>(
      *rc::gen::resize(rc::kNominalSize, rc::gen::inRange<std::size_t>(0, limit)));
}

void randomise(std::span<std::uint8_t> bytes) { std::ranges::generate(bytes, any<std::uint8_t>); }

Route any_route() {
  const bool v4 = any<bool>();
  Route route{
      .dscp = *rc::gen::distinctFrom(
          rc::gen::resize(rc::kNominalSize, rc::gen::inRange<std::uint8_t>(0, 64)), trimmed_dscp),
      .ecn = below<Ecn>(4),
      .hop_limit = any<std::uint8_t>(),
      .flow_label = v4 ? 0 : below<std::uint32_t>(1U << 20U),
      .source_port = any<std::uint16_t>()};
  randomise(route.destination_mac);
  randomise(route.source_mac);
  for (IpAddress* address : {&route.source_ip, &route.destination_ip}) {
    address->version = v4 ? IpVersion::v4 : IpVersion::v6;
    randomise(std::span{address->bytes}.first(v4 ? 4 : 16));
  }
  for (auto tags = below<int>(3); tags > 0; --tags) {
    route.inner_vlan = route.vlan;
    route.vlan = VlanTag{.id = below<std::uint16_t>(4096), .pcp = {below<std::uint8_t>(8)}};
  }
  return route;
}

Opcode any_opcode() {
  std::vector<Opcode> opcodes;
  for (unsigned value = 0; value < 256; ++value) {
    if (info(static_cast<Opcode>(value)).defined()) {
      opcodes.push_back(static_cast<Opcode>(value));
    }
  }
  return opcodes.at(below<std::size_t>(opcodes.size()));
}

TransportHeaders any_plain_transport() {
  const auto u32 = any<std::uint32_t>;
  const auto u64 = any<std::uint64_t>;
  const auto qpn = [] { return Qpn{below<std::uint32_t>(1U << 24U)}; };
  const Opcode opcode = any_opcode();
  const OpcodeInfo& has = info(opcode);
  return {
      .opcode = opcode,
      .solicited = any<bool>(),
      .migrated = any<bool>(),
      .fecn = any<bool>(),
      .becn = any<bool>(),
      .ack_request = any<bool>(),
      .partition_key = any<std::uint16_t>(),
      .destination_qp = qpn(),
      .psn = Psn{u32()},
      .deth = has.deth ? Deth{.queue_key = u32(), .source_qp = qpn()} : Deth{},
      .reth = has.reth ? Reth{.address = u64(), .key = {u32()}, .length = u32()} : Reth{},
      .atomic =
          has.atomic_eth
              ? AtomicEth{.address = u64(), .key = {u32()}, .swap_or_add = u64(), .compare = u64()}
              : AtomicEth{},
      .aeth = has.aeth ? Aeth{.syndrome = below<Syndrome>(256), .msn = Msn{u32()}} : Aeth{},
      .atomic_original = has.atomic_ack_eth ? u64() : 0,
      .immediate = has.immediate ? u32() : 0,
      .invalidate_key = {has.ieth ? u32() : 0},
  };
}

Telemetry any_telemetry() {
  Telemetry telemetry{.count = below<std::uint8_t>(6)};
  for (HopRecord& hop : telemetry.hops) {
    hop = {below<std::uint32_t>(1U << 20U), below<std::uint32_t>(1U << 20U), any<std::uint16_t>(),
           any<std::uint8_t>()};
  }
  return telemetry;
}

Receipt any_receipt() {
  const auto flag = any<bool>;
  const auto u16 = any<std::uint16_t>;
  const auto u32 = any<std::uint32_t>;
  return {flag(),
          flag(),
          flag(),
          flag(),
          DeliveryNumber{u32()},
          u32(),
          DeliveryNumber{u32()},
          u16(),
          u16(),
          any<std::uint64_t>(),
          u16(),
          below<std::uint8_t>(5),
          {{{u16()}, {u16()}, {u16()}, {u16()}}}};
}

/// Half of those of RC have delivery headers.
TransportHeaders any_transport() {
  TransportHeaders transport = any_plain_transport();
  const OpcodeInfo& has = info(transport.opcode);
  if (has.transport != Transport::rc || any<bool>()) {
    return transport;
  }
  const auto u16 = any<std::uint16_t>;
  const auto u32 = any<std::uint32_t>;
  transport.telemetry = any<bool>() ? std::optional(any_telemetry()) : std::nullopt;
  if (has.operation == Operation::ack) {
    transport.receipt = any_receipt();
    if (any<bool>()) {
      transport.opcode = Opcode::receipt;
      transport.aeth = {};
    }
    return transport;
  }
  const bool selective = any<bool>();
  transport.delivery = {selective,   any<bool>(),
                        any<bool>(), DeliveryNumber{u32()},
                        u32(),       u16(),
                        u16(),       selective && has.operation == Operation::send ? u32() : 0};
  if (selective && has.operation == Operation::write) {
    transport.reth = {any<std::uint64_t>(), {u32()}, u32()};
  }
  return transport;
}

Frame any_payload(Opcode opcode) {
  return info(opcode).payload ? *rc::gen::arbitrary<Frame>() : Frame{};
}

/// Biased to the bytes that steer the parser, which random values would rarely hit.
Frame any_damaged_frame() {
  const TransportHeaders transport = any_transport();
  Frame frame = build(any_route(), transport, any_payload(transport.opcode));
  const Frame steering = hex("00 01 08 11 2b 2c 3c 45 4f 60 81 88 c4 c6 dc ff");
  for (auto changes = below<int>(4); changes >= 0; --changes) {
    frame.at(12 + below<std::size_t>(48)) =
        any<bool>() ? any<std::uint8_t>() : steering.at(below<std::size_t>(steering.size()));
  }
  if (any<bool>()) {
    frame.resize(60 + below<std::size_t>(frame.size()));
  }
  if (frame.size() >= ip_start + 60 && frame[12] == 0x08 && frame[13] == 0x00) {
    mend_ip_checksum(frame);
  }
  return frame;
}

bool same_but_for_icrc(const ParsedFrame& a, const ParsedFrame& b) {
  const auto fields = [](const ParsedFrame& frame) {
    return std::tie(frame.kind, frame.defect, frame.is_ip, frame.has_bth, frame.route,
                    frame.transport, frame.pause, frame.payload_offset, frame.payload_length);
  };
  return fields(a) == fields(b);
}

RC_GTEST_PROP(RandomFrames, ParseToWhatWasBuilt, ()) {
  const Route route = any_route();
  const TransportHeaders transport = any_transport();
  const Frame payload = any_payload(transport.opcode);
  const Frame frame = build(route, transport, payload);
  const ParsedFrame parsed = parse(frame);
  RC_ASSERT(name_of(parsed.defect) == "none");
  RC_ASSERT(parsed.icrc == IcrcResult::good);
  RC_ASSERT(parsed.route == route);
  RC_ASSERT(parsed.transport == transport);
  RC_ASSERT(std::ranges::equal(
      std::span{frame}.subspan(parsed.payload_offset, parsed.payload_length), payload));
}

RC_GTEST_PROP(RandomFrames, ParseTheSameFromTheirHeadersAlone, ()) {
  const Route route = any_route();
  const TransportHeaders transport = any_transport();
  const Frame payload = any_payload(transport.opcode);
  const Frame whole = build(route, transport, payload);
  Frame headers(roce_header_length(route, transport));
  write_roce_headers(headers, route, transport, payload.size());

  const ParsedFrame parsed = parse_frame(headers, whole.size(), jumbo_bytes);
  RC_ASSERT(parsed.icrc == IcrcResult::unchecked);
  RC_ASSERT(same_but_for_icrc(parsed, parse(whole)));
  for (std::size_t stored = 0; stored < headers.size(); ++stored) {
    RC_ASSERT(parse_first(whole, stored).defect == Defect::headers_not_captured);
  }
}

RC_GTEST_PROP(RandomFrames, StayInBoundsWhenDamagedAndCut, ()) {
  const Frame frame = any_damaged_frame();
  for (std::size_t stored = 0; stored <= frame.size(); ++stored) {
    // What lies beyond the stored bytes must not show in the result.
    Frame other_tail = frame;
    std::ranges::fill(std::span{other_tail}.subspan(stored), 0xA5);
    const ParsedFrame parsed = parse_first(frame, stored);
    const ParsedFrame again =
        parse_frame(std::span{other_tail}.first(stored), frame.size(), jumbo_bytes);
    RC_ASSERT(same_but_for_icrc(parsed, again));
    RC_ASSERT(parsed.icrc == again.icrc);
    RC_ASSERT(parsed.payload_offset <= stored);
    RC_ASSERT(std::size_t{parsed.payload_offset} + parsed.payload_length <= frame.size());
  }
}

}  // namespace
}  // namespace nim::wire::test
