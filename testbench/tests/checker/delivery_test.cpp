// Delivery headers, selective repeat and probes: what they allow, and the rules that they add.
#include "testbench/tests/checker/link.hpp"

namespace nim::checker::test {
namespace {

using enum wire::Opcode;
using wire::DeliveryHeader;
using wire::Receipt;

// It wraps within a few packets, and not with the PSN.
constexpr wire::DeliveryNumber first_number{0xFF'FFFD};
constexpr std::uint32_t whole_write = 4 * mtu;

/// Each first copy leaves at the time of its number, and each resend 100 ns later.
Frame numbered(Frame frame, std::uint32_t number, std::uint16_t behind, bool selective = true) {
  frame.transport.delivery = {
      .selective = selective, .number = first_number + number, .sent_ns = number, .behind = behind};
  return frame;
}

template <class Value>
Frame with_field(Frame frame, Value DeliveryHeader::* field, std::type_identity_t<Value> value) {
  frame.transport.delivery.value().*field = value;  // NOLINT(bugprone-unchecked-optional-access)
  return frame;
}

template <class Value>
Frame with_field(Frame frame, Value Receipt::* field, std::type_identity_t<Value> value) {
  frame.transport.receipt.value().*field = value;  // NOLINT(bugprone-unchecked-optional-access)
  return frame;
}

Frame resent(const Frame& frame) {
  const std::uint32_t sent_ns = frame.transport.delivery.value_or(DeliveryHeader{}).sent_ns + 100;
  return with_field(with_field(frame, &DeliveryHeader::resent, true), &DeliveryHeader::sent_ns,
                    sent_ns);
}

Frame trimmed(Frame frame) {
  frame.kind = wire::FrameKind::trimmed;
  frame.payload_length = 0;
  return frame;
}

/// One of the four packets of a WRITE, none of which has had a receipt.
Frame piece(std::uint16_t place) {
  const Opcode opcode = wire::rc_segment_opcode(wire::Operation::write, place == 0, place == 3);
  return numbered(with_reth(packet(opcode, place, mtu), whole_write - (place * mtu),
                            std::uint64_t{place} * mtu),
                  place, place);
}

Frame receipt_for(const Frame& cause, std::uint32_t cumulative, std::uint64_t bitmap = 0) {
  const DeliveryHeader header = cause.transport.delivery.value_or(DeliveryHeader{});
  const bool of_responses = wire::info(cause.transport.opcode).is_response();
  Frame frame = packet(of_responses ? rc_send_first : rc_ack, 0);
  frame.kind = wire::FrameKind::receipt;
  frame.transport.opcode = receipt;
  frame.transport.receipt = {.of_responses = of_responses,
                             .trimmed = cause.kind == wire::FrameKind::trimmed,
                             .resent = header.resent,
                             .number = header.number,
                             .sent_ns = header.sent_ns,
                             .cumulative = first_number + cumulative,
                             .window = 8,
                             .bitmap = bitmap};
  return frame;
}

Frame riding(Frame answer, const Frame& cause, std::uint32_t cumulative) {
  answer.transport.receipt = receipt_for(cause, cumulative).transport.receipt;
  return answer;
}

Link probing_link() {
  Link link;
  link.pairing.a.ack_timeout_ps = 1000 * us;
  link.pairing.a.probes = true;
  return link;
}

Link selective_link() {
  Link link = probing_link();
  link.pairing.a.reorders = link.pairing.b.reorders = true;
  return link;
}

/// The second packet of the WRITE is missing, and its sender knows.
Link with_gap() {
  Link link = selective_link();
  link.pass({piece(0)}).lose({piece(1)}).pass({piece(2), piece(3)});
  return link.pass({receipt_for(piece(3), 1, 0b110)});
}

TEST(Delivery, AResendAloneFillsAGap) {
  const Link link = with_gap();
  EXPECT_EQ(link.verdict({resent(piece(1)), riding(ack(3, 1), resent(piece(1)), 4),
                          numbered(write(4), 4, 0), ack(4, 2)}),
            legal);
  EXPECT_EQ(link.verdict({ack(3, 1)}), "response_to_undelivered");
}

TEST(Delivery, ATrimmedPacketHasNotArrived) {
  Link link = selective_link();
  link.lose({piece(0)}).deliver({trimmed(piece(0))});
  EXPECT_EQ(link.verdict({receipt_for(trimmed(piece(0)), 0), resent(piece(0)), ack(0, 0)}), legal);
  EXPECT_EQ(link.verdict({receipt_for(trimmed(piece(0)), 1)}), "receipt_overstated");
  EXPECT_EQ(link.verdict({receipt_for(piece(0), 0)}), "receipt_echo");
  EXPECT_EQ(link.verdict({ack(0, 0)}), "response_to_undelivered");
  EXPECT_EQ(link.verdict({trimmed(piece(1))}), "frame_defect");
}

TEST(Delivery, NumbersHaveNoGapUnlessRcGoesBack) {
  Link link = selective_link();
  link.pass({piece(0)});
  EXPECT_EQ(link.verdict({numbered(piece(1), 2, 2)}), "number_skipped");
  EXPECT_EQ(link.verdict({numbered(piece(1), 2, 0)}), "number_skipped");
  EXPECT_EQ(link.verdict({packet(rc_write_middle, 1, mtu)}), "number_skipped");
  EXPECT_EQ(link.verdict({numbered(piece(1), 0, 0)}), "number_reused");
  link.wait(1000 * us);
  EXPECT_EQ(link.verdict({numbered(piece(0), 3, 0), receipt_for(numbered(piece(0), 3, 0), 4)}),
            legal);
  EXPECT_EQ(link.verdict({numbered(piece(0), 3, 1)}), "number_skipped");
}

TEST(Delivery, AResendIsWhatItsNumberFirstWas) {
  const Link link = with_gap();
  EXPECT_EQ(link.verdict({resent(numbered(piece(2), 1, 0))}), "resend_differs");
  EXPECT_EQ(link.verdict({with_reth(resent(piece(0)), mtu)}), "resend_differs write_placement");
}

TEST(Delivery, BehindReachesAllThatMayBeResent) {
  Link link = with_gap();
  EXPECT_EQ(link.verdict({numbered(write(4), 4, 3)}), legal);
  EXPECT_EQ(link.verdict({numbered(write(4), 4, 2)}), "behind_unsound");
  EXPECT_EQ(link.verdict({numbered(write(4), 4, 3, false)}), "behind_unsound");
  // It has forgotten its packets.
  EXPECT_EQ(link.verdict({numbered(write(4), 4, 0)}), legal);
  EXPECT_EQ(link.verdict({numbered(write(4), 4, 0), resent(piece(1))}), "behind_unsound");
  link.pass({resent(piece(1)), numbered(write(4), 4, 3), ack(3, 1)});
  EXPECT_EQ(link.verdict({numbered(write(5), 5, 1)}), legal);
}

TEST(Delivery, ASenderHeedsWhatReceiptsSayOnceItsPipelineHasEmptied) {
  Link link = selective_link();
  const Frame narrow = with_field(receipt_for(piece(2), 0, 0b110), &Receipt::window, 3);
  link.lose({piece(0)}).pass({piece(1), piece(2), narrow});
  // In a simulation a device may drop one receipt.
  EXPECT_EQ(Link(link).wait(60 * us).verdict({resent(piece(2)), piece(3)}), legal);
  link.pass({narrow});
  EXPECT_EQ(link.verdict({resent(piece(2)), piece(3)}), legal);
  link.wait(60 * us);
  EXPECT_EQ(link.verdict({resent(piece(0))}), legal);
  EXPECT_EQ(link.verdict({resent(piece(2))}), "resend_after_receipt");
  EXPECT_EQ(link.verdict({piece(3)}), "window_exceeded");
}

TEST(Delivery, EachPacketSaysWhereItsBytesGo) {
  Link link = selective_link();
  EXPECT_EQ(link.verdict({piece(0), with_reth(piece(1), 3 * mtu, mtu + 4)}), "write_placement");
  EXPECT_EQ(link.verdict({piece(0), with_reth(piece(1), whole_write, mtu)}), "write_placement");
  const auto part = [](Opcode opcode, std::uint16_t psn, std::uint16_t receive,
                       std::uint32_t offset) {
    const Frame frame = numbered(packet(opcode, psn, mtu), psn, psn);
    return with_field(with_field(frame, &DeliveryHeader::receive, receive), &DeliveryHeader::offset,
                      offset);
  };
  link.pass({numbered(with_reth(packet(rc_write_only_imm, 0), 0), 0, 0), numbered(write(1), 1, 1),
             part(rc_send_first, 2, 1, 0)});
  EXPECT_EQ(link.verdict({part(rc_send_last, 3, 1, mtu), part(rc_send_only, 4, 2, 0)}), legal);
  EXPECT_EQ(link.verdict({part(rc_send_last, 3, 1, 0)}), "send_placement");
  EXPECT_EQ(link.verdict({part(rc_send_last, 3, 2, mtu)}), "send_placement");
}

TEST(Delivery, AReceiptTellsOnlyOfWhatArrived) {
  const Link link = with_gap();
  const Frame right = receipt_for(piece(2), 1, 0b10);
  EXPECT_EQ(link.verdict({right}), legal);
  EXPECT_EQ(link.verdict({receipt_for(piece(2), 2)}), "receipt_overstated");
  EXPECT_EQ(link.verdict({receipt_for(piece(2), 4)}), "receipt_overstated");
  EXPECT_EQ(link.verdict({receipt_for(piece(2), 1, 0b11)}), "receipt_overstated");
  EXPECT_EQ(link.verdict({with_field(right, &Receipt::bitmap_offset, 2)}), "receipt_overstated");
  EXPECT_EQ(link.verdict({receipt_for(piece(1), 1)}), "receipt_echo");
  EXPECT_EQ(link.verdict({with_field(right, &Receipt::sent_ns, 7)}), "receipt_echo");
  EXPECT_EQ(link.verdict({with_field(right, &Receipt::of_responses, true)}), "receipt_echo");
  Frame other_path = right;
  ++other_path.route.source_port;
  EXPECT_EQ(link.verdict({other_path}), "receipt_echo");
}

TEST(Delivery, ATapDoubtsAReceiptOnlyIfThePacketComesLater) {
  Link link = with_gap();
  link.options.vantage = Vantage::tap;
  link.pass({receipt_for(piece(2), 4)}).wait(3 * us);
  EXPECT_EQ(link.verdict(), legal);
  EXPECT_EQ(link.deliver({piece(1)}).verdict(), "receipt_overstated");
}

TEST(Delivery, ATapSeesANumberReusedInWhatArrivesLate) {
  Link link = with_gap();
  link.options.vantage = Vantage::tap;
  EXPECT_EQ(link.deliver({piece(2)}).verdict(), legal);
  link.deliver({with_field(piece(2), &DeliveryHeader::sent_ns, 1)});
  EXPECT_EQ(link.verdict(), "number_reused");
}

TEST(Delivery, UnderGoBackNAReceiptGivesTheHighestNumberAndRcRepairs) {
  Link link;
  link.pairing.a.ack_timeout_ps = 1000 * us;
  const auto request = [](std::uint32_t psn, std::uint32_t number) {
    return numbered(write(psn), number, 0, false);
  };
  link.lose({request(0, 0)}).pass({request(1, 1)});
  EXPECT_EQ(link.verdict({riding(ack(0, 0, 0x60), request(1, 1), 2), request(0, 2), request(1, 3),
                          ack(1, 2)}),
            legal);
  EXPECT_EQ(link.verdict({receipt_for(request(1, 1), 3)}), "receipt_overstated");
  EXPECT_EQ(link.verdict({request(0, 2)}), "resend_without_cause");
  EXPECT_EQ(link.verdict({ack(0, 0, 0x60), resent(request(0, 0))}), "number_reused");
}

TEST(Delivery, ResponsesAreRepairedWithNoSecondRead) {
  const Frame request = numbered(read(0, 2 * mtu), 0, 0);
  const Frame first = numbered(data(rc_read_response_first, 0, 1), 0, 0);
  const Frame last = numbered(data(rc_read_response_last, 1, 1), 1, 1);
  Link link = selective_link();
  link.pairing.a.max_rd_atomic = 1;
  link.pass({request}).lose({first}).pass({last, receipt_for(last, 0, 0b10)});
  EXPECT_EQ(link.verdict({resent(first), numbered(read(2, 8), 1, 0)}), legal);
  EXPECT_EQ(link.verdict({numbered(read(2, 8), 1, 0)}), "max_rd_atomic");
  EXPECT_EQ(link.verdict({resent(request), numbered(first, 2, 2)}), "repeat_without_duplicate");
  EXPECT_EQ(selective_link().verdict({numbered(packet(rc_fetch_add, 0), 0, 0),
                                      numbered(atomic_ack(0, 1, 5), 0, 0),
                                      resent(numbered(atomic_ack(0, 1, 6), 0, 0))}),
            "atomic_result_changed");
}

TEST(Delivery, OnlyAnAckWithAReceiptOvertakes) {
  Link link = selective_link();
  const Frame third = numbered(write(2), 2, 2);
  link.pass({numbered(write(0), 0, 0), numbered(write(1), 1, 1), third});
  EXPECT_EQ(link.verdict({riding(ack(2, 3), third, 3), ack(0, 1), ack(1, 2)}), legal);
  EXPECT_EQ(link.verdict({riding(ack(2, 3), third, 3), ack(1, 2), ack(0, 1)}), "ack_went_back");
  EXPECT_EQ(link.verdict({ack(2, 3), riding(ack(1, 2), third, 3)}), "ack_went_back");
}

TEST(Probes, AreTheOldestAndTheNewestAndOnlyWhereAllowed) {
  const auto middle = [](std::uint32_t psn, bool asks) {
    return with(packet(rc_send_middle, psn, mtu), &wire::TransportHeaders::ack_request, asks);
  };
  Link link = probing_link();
  link.pass({packet(rc_send_first, 0, mtu), ack(0, 0)});
  link.lose({middle(1, false), middle(2, false), middle(3, false), middle(4, false)});
  EXPECT_EQ(link.verdict({middle(1, true), middle(4, true), middle(5, false)}), legal);
  EXPECT_EQ(link.verdict({middle(1, true), middle(4, true), ack(2, 0, 0x60), middle(2, false)}),
            legal);
  EXPECT_EQ(link.verdict({middle(1, false)}), "resend_without_cause");
  EXPECT_EQ(link.verdict({middle(1, true), middle(2, false)}), "resend_without_cause");
  EXPECT_EQ(link.verdict({middle(3, true)}), "psn_skipped");
  EXPECT_EQ(link.verdict({middle(1, true), middle(6, false)}), "psn_skipped");
  link.pairing.a.probes = false;
  EXPECT_EQ(link.verdict({middle(1, true), middle(4, true)}), "resend_without_cause psn_skipped");
}

TEST(Probes, GoBackToAReadAndUseNoRetry) {
  Link link = probing_link();
  link.options.vantage = Vantage::bench;
  link.pairing.a.retry_count = 1;
  link.lose({read(0, 8), send(1), send(2)});
  for (int round = 0; round < 3; ++round) {
    link.wait(5 * us).lose({read(0, 8), send(1), send(2)});
  }
  EXPECT_EQ(link.verdict(), legal);
  link.pairing.a.probes = false;
  EXPECT_TRUE(link.verdict().starts_with("resend_without_cause")) << link.verdict();
}

TEST(Spraying, NeedsToBeAllowed) {
  Link link;
  for (std::uint16_t psn = 0; psn < 3; ++psn) {
    Frame frame = send(psn);
    frame.route.source_port += psn;
    link.pass({frame});
  }
  EXPECT_EQ(link.verdict(), "source_port_changed");
  link.pairing.a.sprays = true;
  EXPECT_EQ(link.verdict(), legal);
}

}  // namespace
}  // namespace nim::checker::test
