// The sizes, type codes, bit positions and checksum that building and parsing must agree on.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include <boost/endian/conversion.hpp>

#include "nim/wire/headers.hpp"

namespace nim::wire {

inline constexpr std::size_t mac_addresses_bytes = 12;
inline constexpr std::size_t ether_type_bytes = 2;
inline constexpr std::size_t vlan_tag_bytes = 4;
inline constexpr std::size_t ipv4_header_bytes = 20;
inline constexpr std::size_t ipv6_header_bytes = 40;
inline constexpr std::size_t udp_header_bytes = 8;
inline constexpr std::size_t bth_bytes = 12;
inline constexpr std::size_t cnp_reserved_bytes = 16;
inline constexpr std::size_t cnm_header_bytes = 24;
inline constexpr std::size_t cnm_quoted_bytes = 64;
inline constexpr unsigned cnm_feedback_mask = 0x3F;
/// Transport headers and padded payloads are whole numbers of these.
inline constexpr std::size_t word_bytes = 4;

[[nodiscard]] constexpr std::size_t ip_header_bytes(IpVersion version) {
  return version == IpVersion::v4 ? ipv4_header_bytes : ipv6_header_bytes;
}

/// Of a header whose 32-bit words add up to `sum` (RFC 1071). Zero if they include a right one.
[[nodiscard]] constexpr std::uint16_t ip_checksum(std::uint64_t sum) {
  // Three folds are enough for the words of the longest frame.
  sum = (sum & 0xFFFFU) + (sum >> 16U);
  sum = (sum & 0xFFFFU) + (sum >> 16U);
  sum = (sum & 0xFFFFU) + (sum >> 16U);
  return static_cast<std::uint16_t>(~sum);
}

namespace ether_type {
inline constexpr std::uint16_t ipv4 = 0x0800;
inline constexpr std::uint16_t ipv6 = 0x86DD;
inline constexpr std::uint16_t customer_tag = 0x8100;
inline constexpr std::uint16_t service_tag = 0x88A8;
inline constexpr std::uint16_t legacy_service_tag = 0x9100;
inline constexpr std::uint16_t mac_control = 0x8808;
inline constexpr std::uint16_t cnm = 0x22E7;
inline constexpr std::uint16_t rocev1 = 0x8915;

[[nodiscard]] constexpr bool is_tag(std::uint16_t type) {
  return type == customer_tag || type == service_tag || type == legacy_service_tag;
}
}  // namespace ether_type

/// From the EtherType behind any tags; empty if the frame ends first.
template <class Byte>
[[nodiscard]] std::span<Byte> behind_tags(std::span<Byte> frame) {
  for (std::size_t at = mac_addresses_bytes; at + ether_type_bytes <= frame.size();
       at += vlan_tag_bytes) {
    if (!ether_type::is_tag(boost::endian::load_big_u16(&frame[at]))) {
      return frame.subspan(at);
    }
  }
  return {};
}

namespace mac_control {
inline constexpr std::uint16_t global_pause = 0x0001;
inline constexpr std::uint16_t priority_pause = 0x0101;
}  // namespace mac_control

namespace ip_protocol {
inline constexpr std::uint8_t hop_by_hop_options = 0;
inline constexpr std::uint8_t tcp = 6;
inline constexpr std::uint8_t udp = 17;
inline constexpr std::uint8_t routing = 43;
inline constexpr std::uint8_t fragment = 44;
inline constexpr std::uint8_t destination_options = 60;
}  // namespace ip_protocol

namespace ipv4_flags {
inline constexpr unsigned dont_fragment = 0x4000;
inline constexpr unsigned more_fragments = 0x2000;
inline constexpr unsigned offset_mask = 0x1FFF;
}  // namespace ipv4_flags

/// The BTH as three big-endian words.
namespace bth {
inline constexpr std::uint32_t solicited = 1U << 23U;
inline constexpr std::uint32_t migrated = 1U << 22U;
inline constexpr unsigned pad_shift = 20;
inline constexpr unsigned version_shift = 16;
inline constexpr std::uint32_t version_mask = 0xFU << version_shift;
inline constexpr std::uint32_t fecn = 1U << 31U;
inline constexpr std::uint32_t becn = 1U << 30U;
inline constexpr std::uint32_t ack_request = 1U << 31U;
}  // namespace bth

inline constexpr unsigned pcp_shift = 13;
inline constexpr unsigned vlan_id_mask = 0x0FFF;
inline constexpr std::uint32_t flow_label_mask = 0xF'FFFF;
inline constexpr std::uint32_t qpn_mask = 0xFF'FFFF;

}  // namespace nim::wire
