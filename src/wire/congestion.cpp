#include "nim/wire/congestion.hpp"

#include <algorithm>

#include "cursor.hpp"
#include "delivery_fields.hpp"
#include "layout.hpp"

namespace nim::wire {
namespace {

struct RoceOffsets {
  std::size_t ip = 0;
  std::size_t bth = 0;  ///< Zero if the frame is too short to have one.
  bool is_ipv4 = false;
};

/// Of a frame that is taken to be RoCEv2.
RoceOffsets roce_offsets(std::span<const std::uint8_t> frame) {
  const std::span<const std::uint8_t> rest = behind_tags(frame);
  if (rest.size() < ether_type_bytes + ipv4_header_bytes) {
    return {};
  }
  const bool is_ipv4 = boost::endian::load_big_u16(rest.data()) == ether_type::ipv4;
  const std::size_t ip = frame.size() - rest.size() + ether_type_bytes;
  const std::size_t bth =
      ip + (is_ipv4 ? (frame[ip] & 0x0FU) * word_bytes : ipv6_header_bytes) + udp_header_bytes;
  return {ip, bth < frame.size() ? bth : 0, is_ipv4};
}

/// Returns what that adds to the sum behind a checksum (RFC 1624).
unsigned replace_field(std::uint8_t* field, unsigned kept_bits, std::size_t added) {
  const std::uint16_t before = boost::endian::load_big_u16(field);
  const auto after = static_cast<std::uint16_t>((before & kept_bits) + added);
  boost::endian::store_big_u16(field, after);
  return 0xFFFFU - before + after;
}

/// Updated, not computed afresh, so that a damaged header stays damaged.
void add_to_ipv4_checksum(std::span<std::uint8_t> ip, unsigned added) {
  std::uint8_t* const checksum = &ip[10];
  const unsigned sum = 0xFFFFU - boost::endian::load_big_u16(checksum);
  boost::endian::store_big_u16(checksum, ip_checksum(sum + added));
}

}  // namespace

bool mark_congestion(std::span<std::uint8_t> frame) {
  const std::span<std::uint8_t> rest = behind_tags(frame);
  if (rest.size() < ether_type_bytes + ipv4_header_bytes) {
    return false;
  }
  const std::uint16_t type = boost::endian::load_big_u16(rest.data());
  const std::span<std::uint8_t> ip = rest.subspan(ether_type_bytes);
  const std::uint8_t ecn_bits = type == ether_type::ipv4 ? 0x03 : 0x30;
  if ((type != ether_type::ipv4 && type != ether_type::ipv6) || (ip[1] & ecn_bits) == 0) {
    return false;
  }
  const unsigned added = ecn_bits & ~unsigned{ip[1]};
  ip[1] |= ecn_bits;
  if (type == ether_type::ipv4) {
    add_to_ipv4_checksum(ip, added);
  }
  return true;
}

void add_hop_record(std::span<std::uint8_t> frame, const HopRecord& hop) {
  const std::size_t bth = roce_offsets(frame).bth;
  const std::size_t offset = bth == 0 ? 0 : delivery::telemetry_offset(frame.subspan(bth));
  if (offset == 0) {
    return;
  }
  const std::span<std::uint8_t> telemetry = frame.subspan(bth + offset);
  const std::size_t slot = std::min<std::size_t>(telemetry[0], Telemetry::most_hops - 1);
  telemetry[0] = static_cast<std::uint8_t>(slot + 1);
  FieldWriter out{telemetry.subspan(word_bytes + (slot * delivery::hop_bytes))};
  delivery::write(out, hop);
}

std::size_t trimmed_length(std::span<const std::uint8_t> frame) {
  const std::size_t bth = roce_offsets(frame).bth;
  if (bth == 0 || !delivery::follows(frame.subspan(bth))) {
    return 0;
  }
  const Opcode plain = delivery::plain_opcode(frame[bth]);
  const unsigned flags = frame[bth + bth_bytes];
  const std::size_t headers = bth + info(plain).header_bytes +
                              delivery::length_of(plain, (flags & delivery::selective_flag) != 0,
                                                  (flags & delivery::telemetry_flag) != 0);
  return headers <= frame.size() ? headers + icrc_bytes : 0;
}

void finish_trimming(std::span<std::uint8_t> kept, std::size_t length) {
  const RoceOffsets offsets = roce_offsets(kept);
  const std::size_t change = kept.size() - length;  // It wraps, as the fields do.
  const std::span<std::uint8_t> ip = kept.subspan(offsets.ip);
  if (offsets.is_ipv4) {
    add_to_ipv4_checksum(ip, replace_field(ip.data(), 0xFF03, unsigned{trimmed_dscp} << 2U) +
                                 replace_field(&ip[2], 0xFFFF, change));
  } else {
    replace_field(ip.data(), 0xF03F, unsigned{trimmed_dscp} << 6U);
    replace_field(&ip[4], 0xFFFF, change);
  }
  replace_field(&kept[offsets.bth - word_bytes], 0xFFFF, change);
  std::ranges::fill(kept.last(icrc_bytes), 0);
}

void write_cnm_frame(std::span<std::uint8_t, cnm_frame_bytes> frame, const Cnm& cnm,
                     std::span<const std::uint8_t> sampled) {
  constexpr std::size_t mac_bytes = 6;
  std::span<const std::uint8_t> quoted = behind_tags(sampled);
  quoted = quoted.first(std::min(quoted.size(), cnm_quoted_bytes));
  std::ranges::fill(frame, 0);
  FieldWriter out{frame};
  out.copy(sampled.subspan(mac_bytes, mac_bytes));
  out.copy(cnm.source);
  out.u16(ether_type::customer_tag);
  out.u16(unsigned{cnm.priority.value} << pcp_shift);
  out.u16(ether_type::cnm);
  out.u16(cnm.feedback & cnm_feedback_mask);
  out.u64(cnm.congestion_point);
  out.u16(static_cast<std::uint16_t>(cnm.queue_offset));
  out.u16(static_cast<std::uint16_t>(cnm.queue_delta));
  out.u16(unsigned{cnm.sampled_priority.value} << pcp_shift);
  out.copy(sampled.first(mac_bytes));
  out.u16(quoted.size());
  out.copy(quoted);
}

}  // namespace nim::wire
