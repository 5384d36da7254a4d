#include "testbench/tests/wire/frames.hpp"

#include <zlib.h>

#include <algorithm>
#include <boost/algorithm/hex.hpp>
#include <iterator>
#include <string>

#include "nim/wire/build.hpp"

namespace nim::wire::test {
namespace {

Frame::iterator at(Frame& frame, std::size_t offset) {
  return frame.begin() + static_cast<std::ptrdiff_t>(offset);
}

IpAddress address(IpVersion version, std::string_view digits) {
  IpAddress result{.version = version};
  std::ranges::copy(hex(digits), result.bytes.begin());
  return result;
}

unsigned word_at(const Frame& frame, std::size_t offset) {
  return (frame.at(offset) * 256U) + frame.at(offset + 1);
}

}  // namespace

Frame hex(std::string_view digits) {
  std::string packed{digits};
  std::erase(packed, ' ');
  Frame bytes;
  boost::algorithm::unhex(packed, std::back_inserter(bytes));
  return bytes;
}

Frame padded(Frame frame) {
  frame.resize(std::max<std::size_t>(frame.size(), 60));
  return frame;
}

void put(Frame& frame, std::size_t offset, std::string_view digits) {
  for (const std::uint8_t byte : hex(digits)) {
    frame.at(offset++) = byte;
  }
}

void insert(Frame& frame, std::size_t offset, std::string_view digits) {
  const Frame bytes = hex(digits);
  frame.insert(at(frame, offset), bytes.begin(), bytes.end());
}

Route example_route(IpVersion version) {
  const bool v4 = version == IpVersion::v4;
  return {.destination_mac = {2, 0, 0, 0, 0, 2},
          .source_mac = {2, 0, 0, 0, 0, 1},
          .source_ip = address(version, v4 ? "c0000201" : "20010db8000000000000000000000001"),
          .destination_ip = address(version, v4 ? "c0000202" : "20010db8000000000000000000000002"),
          .dscp = 26,
          .source_port = 0xC123};
}

Frame build(const Route& route, const TransportHeaders& transport,
            std::span<const std::uint8_t> payload) {
  // Not zeros: pooled buffers come back dirty, so every byte has to be written.
  Frame frame(roce_frame_length(route, transport, payload.size()), 0xEE);
  const std::size_t payload_offset = roce_header_length(route, transport);
  write_roce_headers(frame, route, transport, payload.size());
  std::ranges::copy(payload, at(frame, payload_offset));
  seal_roce_frame(frame, payload_offset + payload.size());
  return frame;
}

ParsedFrame parse(const Frame& frame) { return parse_frame(frame, frame.size(), jumbo_bytes); }

ParsedFrame parse_first(const Frame& frame, std::size_t stored) {
  // A copy of exactly this size, so that a memory checker sees any read beyond it.
  const auto first = std::span{frame}.first(stored);
  return parse_frame(Frame{first.begin(), first.end()}, frame.size(), jumbo_bytes);
}

Frame zlib_icrc(Frame packet) {
  const bool v4 = packet.at(0) / 16 == 4;
  if (v4) {
    put(packet, 1, "ff");
    put(packet, 8, "ff");
    put(packet, 10, "ffff");
  } else {
    put(packet, 0, "6fffffff");
    put(packet, 7, "ff");
  }
  const std::size_t udp = v4 ? 20 : 40;
  put(packet, udp + 6, "ffff");
  put(packet, udp + 8 + 4, "ff");
  insert(packet, 0, "ffffffff ffffffff");
  uLong crc = crc32_z(0, packet.data(), packet.size());
  Frame bytes(4);
  for (std::uint8_t& byte : bytes) {
    byte = static_cast<std::uint8_t>(crc % 256);
    crc /= 256;
  }
  return bytes;
}

void mend_ip_checksum(Frame& frame) {
  put(frame, ip_start + 10, "0000");
  unsigned sum = 0;
  for (std::size_t word = 0; word < std::size_t{2} * (frame.at(ip_start) % 16U); ++word) {
    sum += word_at(frame, ip_start + (2 * word));
    sum -= sum > 0xFFFF ? 0xFFFF : 0;
  }
  frame.at(ip_start + 10) = static_cast<std::uint8_t>((0xFFFF - sum) / 256);
  frame.at(ip_start + 11) = static_cast<std::uint8_t>((0xFFFF - sum) % 256);
}

void mend_icrc(Frame& frame) {
  const auto icrc = at(frame, ip_start + word_at(frame, ip_start + 2) - 4);
  std::ranges::copy(zlib_icrc({at(frame, ip_start), icrc}), icrc);
}

}  // namespace nim::wire::test
