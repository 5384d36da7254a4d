// Holds the delivery headers to bytes written out from docs/reference/delivery-headers.md.
#include <gtest/gtest.h>

#include <algorithm>
#include <string>

#include "nim/wire/switch_headers.hpp"
#include "testbench/tests/wire/frames.hpp"

namespace nim::wire::test {
namespace {

constexpr std::size_t bth_in_frame = 42;
constexpr std::size_t delivery_start = bth_in_frame + 12;

constexpr DeliveryHeader some_header{
    .number = DeliveryNumber{0xA1A2A3}, .sent_ns = 0xB1B2B3B4, .behind = 0xC1C2};
constexpr Receipt some_receipt{.number = DeliveryNumber{0xA1A2A3},
                               .sent_ns = 0xB1B2B3B4,
                               .cumulative = DeliveryNumber{0xC1C2C3},
                               .window = 0x0200,
                               .bitmap_offset = 0x0040,
                               .bitmap = 0x8000'0000'0000'0006,
                               .lateness = 0xD1D2,
                               .entropy_count = 2,
                               .entropies{{{0xC001}, {0xC002}}}};
constexpr Telemetry two_hops{.count = 2, .hops{{{0x12345, 0x6789A, 0xBCDE, 0xF0}, {1, 2, 3, 4}}}};

std::string receipt_digits(const std::string& flags) {
  return flags + "a1a2a3 b1b2b3b4 02c1c2c3 0200 0040 8000000000000006 d1d2 0000 c001c002 00000000";
}

std::string telemetry_digits() {
  return "02000000 123456789abcdef0 0000100002000304" + std::string(48, '0');
}

TransportHeaders to_qp(Opcode opcode) {
  return {.opcode = opcode, .destination_qp = {0x11}, .psn = Psn{0x070809}};
}

TransportHeaders numbered(Opcode opcode, bool selective) {
  TransportHeaders headers = to_qp(opcode);
  headers.delivery.emplace(some_header).selective = selective;
  return headers;
}

Frame frame_with(const TransportHeaders& headers, std::string_view payload = "") {
  return build(example_route(IpVersion::v4), headers, hex(payload));
}

/// `digits` run from the BTH through the pad.
void expect_bytes(const TransportHeaders& headers, std::string_view payload,
                  const std::string& digits) {
  const Frame frame = frame_with(headers, payload);
  EXPECT_EQ(Frame(frame.begin() + bth_in_frame, frame.end() - 4), hex(digits));
  const ParsedFrame parsed = parse(frame);
  EXPECT_EQ(parsed.defect, Defect::none);
  EXPECT_EQ(parsed.kind, headers.opcode == Opcode::receipt ? FrameKind::receipt : FrameKind::roce);
  EXPECT_EQ(parsed.transport, headers);
  EXPECT_EQ(parsed.payload_length, hex(payload).size());
  EXPECT_EQ(parsed.payload_offset + ((parsed.payload_length + 3) / 4 * 4) + 4, frame.size());
}

TEST(DeliveryLayout, UnderGoBackNTheHeaderIsAllThatIsAdded) {
  TransportHeaders headers = to_qp(Opcode::rc_write_last);
  headers.delivery.emplace(some_header).wants_receipt = true;
  expect_bytes(headers, "55", "c871ffff 00000011 00070809  10a1a2a3 b1b2b3b4 c1c20000  55000000");
}

TEST(DeliveryLayout, ASelectiveWriteHasOneRethInEachPacket) {
  TransportHeaders headers = numbered(Opcode::rc_write_first, true);
  headers.reth = {0x1112131415161718, {0x21222324}, 0x31323334};
  const std::string rest =
      "41ffff 00000011 00070809  40a1a2a3 b1b2b3b4 c1c20000  1112131415161718 21222324 31323334";
  expect_bytes(headers, "", "c6" + rest);
  headers.opcode = Opcode::rc_write_last_imm;
  headers.immediate = 0x41424344;
  expect_bytes(headers, "", "c9" + rest + "41424344");
}

TEST(DeliveryLayout, ASelectiveSendHasItsReceiveAndBehindAnyTelemetryItsOffset) {
  TransportHeaders headers = to_qp(Opcode::rc_send_middle);
  DeliveryHeader& header = headers.delivery.emplace(some_header);
  header.selective = header.resent = true;
  header.receive = 0xD1D2;
  header.offset = 0xE1E2E3E4;
  const std::string bth = "c141ffff 00000011 00070809";
  expect_bytes(headers, "", bth + "60a1a2a3 b1b2b3b4 c1c2d1d2 e1e2e3e4");
  headers.telemetry = two_hops;
  expect_bytes(headers, "", bth + "e0a1a2a3 b1b2b3b4 c1c2d1d2" + telemetry_digits() + "e1e2e3e4");
}

TEST(DeliveryLayout, AReceiptTravelsAloneOrAheadOfAnAeth) {
  TransportHeaders headers = to_qp(Opcode::receipt);
  const std::string bth = "41ffff 00000011 00070809";
  for (const auto& [flag, digits] : {std::pair(&Receipt::of_responses, "40"),
                                     {&Receipt::resent, "20"},
                                     {&Receipt::marked, "10"},
                                     {&Receipt::trimmed, "08"}}) {
    headers.receipt.emplace(some_receipt).*flag = true;
    expect_bytes(headers, "", "dc" + bth + receipt_digits(digits));
  }
  headers.opcode = Opcode::rc_ack;
  headers.receipt = some_receipt;
  headers.telemetry = two_hops;
  headers.aeth = {Syndrome::sequence_error, Msn{0x515253}};
  expect_bytes(headers, "", "d1" + bth + receipt_digits("80") + telemetry_digits() + "60515253");
}

TEST(DeliveryIcrc, CoversAllButTheTelemetry) {
  TransportHeaders ack = to_qp(Opcode::rc_ack);
  ack.receipt = some_receipt;
  for (auto [headers, before] :
       {std::pair(numbered(Opcode::rc_write_middle, true), 12), {ack, 36}}) {
    const std::string_view payload = headers.receipt ? "" : "01020304";
    const Frame bare = frame_with(headers, payload);
    EXPECT_EQ(zlib_icrc({bare.begin() + ip_start, bare.end() - 4}),
              Frame(bare.end() - 4, bare.end()));

    headers.telemetry = two_hops;
    const Frame frame = frame_with(headers, payload);
    const std::ptrdiff_t first = std::ptrdiff_t{delivery_start} + before;
    const std::ptrdiff_t end = first + 44;
    Frame covered(frame.begin() + ip_start, frame.begin() + first);
    covered.insert(covered.end(), frame.begin() + end, frame.end() - 4);
    EXPECT_EQ(zlib_icrc(covered), Frame(frame.end() - 4, frame.end()));
    for (std::ptrdiff_t at = delivery_start; at < std::ssize(frame); ++at) {
      Frame damaged = frame;
      *(damaged.begin() + at) ^= 0x81U;
      EXPECT_EQ(parse(damaged).defect, at >= first && at < end ? Defect::none : Defect::bad_icrc)
          << at;
    }
  }
}

TEST(DeliveryDefects, OnlyVersionOneOfAnRcOpcodeHasTheHeaders) {
  const auto defect_with = [](std::string_view opening) {
    Frame frame = frame_with(numbered(Opcode::rc_write_first, true));
    put(frame, bth_in_frame, opening);
    mend_icrc(frame);
    return name_of(parse(frame).defect);
  };
  EXPECT_EQ(defect_with("c641"), "none");
  EXPECT_EQ(defect_with("c640"), "reserved_opcode");  // MRC's WRITE First.
  EXPECT_EQ(defect_with("dc40"), "reserved_opcode");
  EXPECT_EQ(defect_with("d541"), "reserved_opcode");
  EXPECT_EQ(defect_with("c642"), "bad_transport_version");
  EXPECT_EQ(defect_with("0641"), "bad_transport_version");
  EXPECT_EQ(defect_with("e641"), "bad_transport_version");
}

TEST(DeliveryDefects, HeadersThatDoNotFitThePacketAreAWrongLength) {
  TransportHeaders alone = to_qp(Opcode::receipt);
  alone.receipt = some_receipt;
  for (const TransportHeaders& headers : {numbered(Opcode::rc_send_only, false), alone}) {
    Frame frame = frame_with(headers);
    put(frame, delivery_start, "80");  // It announces telemetry, and has none.
    mend_icrc(frame);
    EXPECT_EQ(parse(frame).defect, Defect::bad_transport_length);
  }
  EXPECT_EQ(parse(frame_with(alone, "01020304")).defect, Defect::bad_transport_length);
}

TEST(DeliveryDefects, ACaptureThatEndsInsideThemStillNamesThePacket) {
  const Frame frame = frame_with(numbered(Opcode::rc_read_response_middle, true), "01020304");
  for (const std::size_t stored : {delivery_start, delivery_start + 11}) {
    const ParsedFrame parsed = parse_first(frame, stored);
    EXPECT_EQ(parsed.defect, Defect::headers_not_captured);
    EXPECT_EQ(parsed.transport.opcode, Opcode::rc_read_response_middle);
  }
}

TEST(DeliveryTrimming, TheDscpTellsATrimmedPacketWhoseIcrcIsThenNotChecked) {
  Route route = example_route(IpVersion::v4);
  route.dscp = 49;
  const TransportHeaders headers = numbered(Opcode::rc_send_first, true);
  Frame frame = build(route, headers);
  frame.back() ^= 1U;
  const ParsedFrame parsed = parse(frame);
  EXPECT_EQ(parsed.kind, FrameKind::trimmed);
  EXPECT_EQ(parsed.defect, Defect::none);
  EXPECT_EQ(parsed.transport, headers);
  EXPECT_FALSE(read_switch_headers(frame).trimmable);
  EXPECT_TRUE(read_switch_headers(frame_with(headers, "01020304")).trimmable);
  EXPECT_EQ(parse(build(route, to_qp(Opcode::rc_send_only))).kind, FrameKind::roce);
}

}  // namespace
}  // namespace nim::wire::test
