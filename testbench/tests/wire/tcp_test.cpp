#include "nim/wire/tcp.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "testbench/tests/wire/frames.hpp"

namespace nim::wire::test {
namespace {

TcpLayout layout_of(const Frame& frame) { return find_tcp(frame).value_or(TcpLayout{}); }

Frame headers_of(IpVersion version, const TcpHeader& header) {
  Frame frame(tcp_headers_length(example_route(version), header));
  write_tcp_headers(frame, example_route(version), header);
  return frame;
}

/// What the module makes of bytes `offset` on of a large send.
Frame segment_of(Frame frame, std::size_t offset, const Frame& payload, bool is_last) {
  cut_tcp_segment(frame, layout_of(frame), offset, payload.size(), is_last);
  frame.insert(frame.end(), payload.begin(), payload.end());
  seal_tcp_frame(frame, layout_of(frame));
  return frame;
}

// The vectors of Microsoft's "Verifying the RSS Hash Calculation".
TEST(Tcp, TheHashIsThatOfRss) {
  const auto hash = [](std::string_view addresses_and_ports) {
    TcpFlow flow;
    std::ranges::copy(hex(addresses_and_ports), flow.bytes.begin());
    return rss_hash(flow);
  };
  EXPECT_EQ(hash("420995bb a18e6450 0aea 06e6"), 0x51ccc178U);
  EXPECT_EQ(hash("c75c6f02 41458c53 3796 1283"), 0xc626b0eaU);
  EXPECT_EQ(hash("3ffe250102001fff0000000000000007 3ffe2501020000030000000000000001 0aea 06e6"),
            0x40207d3dU);
}

TEST(Tcp, SegmentsOfALargeSendCountOnAndShareItsFlags) {
  const TcpHeader whole{.sequence = 0xFFFF'FFFE,
                        .acknowledgement = 7,
                        .fin = true,
                        .push = true,
                        .cwr = true,
                        .timestamps = {5, 6},
                        .sacks = {{100, 200}}};
  for (const IpVersion version : {IpVersion::v4, IpVersion::v6}) {
    const Frame first = segment_of(headers_of(version, whole), 0, hex("010203"), false);
    const Frame last = segment_of(headers_of(version, whole), 3, hex("04"), true);
    TcpHeader expected = whole;
    expected.fin = expected.push = false;
    EXPECT_EQ(read_tcp(first, layout_of(first)), expected);
    EXPECT_EQ(layout_of(first).payload_length, 3);
    expected = whole;
    expected.sequence = 1;
    expected.cwr = false;
    EXPECT_EQ(read_tcp(last, layout_of(last)), expected);
  }
}

TEST(Tcp, TheChecksumCoversEveryBitFromTheAddressesOn) {
  const Frame frame =
      segment_of(headers_of(IpVersion::v4, {.acknowledgement = 1}), 0, hex("0102030405"), true);
  const TcpLayout layout = layout_of(frame);
  ASSERT_TRUE(has_good_tcp_checksum(frame, layout));
  for (std::size_t bit = (ip_start + 12) * 8; bit < frame.size() * 8; ++bit) {
    Frame damaged = frame;
    damaged[bit / 8] ^= 1U << (bit % 8);
    EXPECT_FALSE(has_good_tcp_checksum(damaged, layout)) << bit;
  }
}

TEST(Tcp, HeadersThatAreCutShortAreNoSegment) {
  const Frame frame = headers_of(IpVersion::v6, {.syn = {{8948, 7}}});
  ASSERT_TRUE(find_tcp(frame));
  for (std::size_t stored = 0; stored < frame.size(); ++stored) {
    EXPECT_FALSE(find_tcp(std::span(frame).first(stored))) << stored;
  }
}

}  // namespace
}  // namespace nim::wire::test
