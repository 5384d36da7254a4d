// TCP segments in Ethernet frames, and what the module's offloads do to them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

#include <boost/container/static_vector.hpp>

#include "nim/wire/headers.hpp"

namespace nim::wire {

struct TcpHeader {
  struct Timestamps {
    std::uint32_t value = 0;
    std::uint32_t echo = 0;
    friend bool operator==(const Timestamps&, const Timestamps&) = default;
  };
  struct SackBlock {
    std::uint32_t begin = 0;
    std::uint32_t end = 0;
    friend bool operator==(const SackBlock&, const SackBlock&) = default;
  };
  /// What a SYN offers. It permits SACK too.
  struct Offer {
    std::uint16_t mss = 0;
    std::uint8_t window_scale = 0;
    friend bool operator==(const Offer&, const Offer&) = default;
  };
  /// As many as fit beside the timestamps.
  static constexpr std::size_t most_sack_blocks = 3;
  /// With the timestamps, and no other option.
  static constexpr std::size_t usual_bytes = 32;

  std::uint16_t source_port = 0;
  std::uint16_t destination_port = 0;
  std::uint32_t sequence = 0;
  std::optional<std::uint32_t> acknowledgement;
  std::optional<Offer> syn;
  bool fin = false;
  bool push = false;
  bool ece = false;
  bool cwr = false;
  std::uint16_t window = 0;
  Timestamps timestamps;
  boost::container::static_vector<SackBlock, most_sack_blocks> sacks;

  friend bool operator==(const TcpHeader&, const TcpHeader&) = default;
};

/// Where the headers of a segment begin in its frame.
struct TcpLayout {
  IpVersion version = IpVersion::v4;
  std::size_t ip = 0;
  std::size_t tcp = 0;
  std::size_t payload = 0;
  std::size_t payload_length = 0;
};

/// One direction of a connection: source and destination address and port, as RSS hashes them.
struct TcpFlow {
  std::array<std::uint8_t, 36> bytes{};  ///< IPv4 takes the first twelve; the rest are zero.

  friend bool operator==(const TcpFlow&, const TcpFlow&) = default;
  struct Hash {
    [[nodiscard]] std::size_t operator()(const TcpFlow& flow) const;
  };
};

/// None unless `stored` begins with the whole headers of a TCP segment that is no fragment.
[[nodiscard]] std::optional<TcpLayout> find_tcp(std::span<const std::uint8_t> stored);
[[nodiscard]] TcpHeader read_tcp(std::span<const std::uint8_t> stored, const TcpLayout& layout);
[[nodiscard]] Ecn ecn_of(std::span<const std::uint8_t> stored, const TcpLayout& layout);
[[nodiscard]] TcpFlow flow_of(std::span<const std::uint8_t> stored, const TcpLayout& layout);
/// The Toeplitz hash, under the key of Microsoft's specification of RSS.
[[nodiscard]] std::uint32_t rss_hash(const TcpFlow& flow);

[[nodiscard]] std::size_t tcp_headers_length(const Route& route, const TcpHeader& header);
/// Fills `tcp_headers_length` bytes, as for a segment with no payload and no checksum yet.
void write_tcp_headers(std::span<std::uint8_t> frame, const Route& route, const TcpHeader& header);

/// Segmentation offload: makes the headers of a large send those of the segment that has `length`
/// bytes of it from `offset` on. CWR stays on the first alone, and PSH and FIN on the last.
void cut_tcp_segment(std::span<std::uint8_t> headers, const TcpLayout& layout, std::size_t offset,
                     std::size_t length, bool is_last);

// Checksum offload. Both need the whole frame.
void seal_tcp_frame(std::span<std::uint8_t> frame, const TcpLayout& layout);
[[nodiscard]] bool has_good_tcp_checksum(std::span<const std::uint8_t> frame,
                                         const TcpLayout& layout);

}  // namespace nim::wire
