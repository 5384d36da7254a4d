#include "nim/wire/parse.hpp"

#include <algorithm>
#include <boost/endian/conversion.hpp>

#include "cursor.hpp"
#include "delivery_fields.hpp"
#include "layout.hpp"
#include "nim/wire/icrc.hpp"
#include "nim/wire/rocev2_only.hpp"
#include "nim/wire/spelling.hpp"

namespace nim::wire {
namespace {

void read_extensions(FieldReader in, const OpcodeInfo& opcode, TransportHeaders& headers) {
  if (opcode.deth) {
    headers.deth = {.queue_key = in.u32(), .source_qp = {in.u32() & qpn_mask}};
  }
  if (opcode.reth) {
    headers.reth = {.address = in.u64(), .key = {in.u32()}, .length = in.u32()};
  }
  if (opcode.atomic_eth) {
    headers.atomic = {
        .address = in.u64(), .key = {in.u32()}, .swap_or_add = in.u64(), .compare = in.u64()};
  }
  if (opcode.aeth) {
    const std::uint32_t word = in.u32();
    headers.aeth = {.syndrome = static_cast<Syndrome>(word >> 24U), .msn = Msn{word}};
  }
  if (opcode.atomic_ack_eth) {
    headers.atomic_original = in.u64();
  }
  if (opcode.immediate) {
    headers.immediate = in.u32();
  }
  if (opcode.ieth) {
    headers.invalidate_key = {in.u32()};
  }
}

/// Walks one frame from the outside in. Each step reads a header, then calls the step for what that
/// header holds, and returns the first defect found.
class FrameParser {
 public:
  FrameParser(std::span<const std::uint8_t> stored, std::size_t length, bool knows_delivery,
              ParsedFrame& frame)
      : stored_(stored.first(std::min(stored.size(), length))),
        end_(length),
        knows_delivery_(knows_delivery),
        frame_(frame) {}

  Defect ethernet() {
    if (!captured(mac_addresses_bytes + ether_type_bytes)) {
      return Defect::headers_not_captured;
    }
    Route& route = frame_.route;
    FieldReader in = take(mac_addresses_bytes + ether_type_bytes);
    in.copy_to(route.destination_mac);
    in.copy_to(route.source_mac);
    std::uint16_t type = in.u16();
    while (ether_type::is_tag(type)) {
      if (route.inner_vlan) {
        return Defect::too_many_vlan_tags;
      }
      if (!captured(vlan_tag_bytes)) {
        return Defect::headers_not_captured;
      }
      in = take(vlan_tag_bytes);
      const unsigned control = in.u16();
      (route.vlan ? route.inner_vlan : route.vlan) =
          VlanTag{.id = static_cast<std::uint16_t>(control & vlan_id_mask),
                  .pcp = {static_cast<std::uint8_t>(control >> pcp_shift)}};
      type = in.u16();
    }
    switch (type) {
      case ether_type::ipv4:
        return ipv4();
      case ether_type::ipv6:
        return ipv6();
      case ether_type::mac_control:
        // A MAC acts only on untagged control frames.
        return route.vlan ? Defect::unsupported_mac_control : pause();
      case ether_type::cnm:
        cnm();
        return Defect::none;
      case ether_type::rocev1:
        return Defect::unsupported_rocev1;
      default:
        return Defect::none;
    }
  }

 private:
  void cnm() {
    if (!captured(cnm_header_bytes + cnm_quoted_bytes)) {
      return;
    }
    const unsigned feedback = take(cnm_header_bytes).u16() & cnm_feedback_mask;
    FieldReader in = take(cnm_quoted_bytes);
    const std::uint16_t type = in.u16();
    if (type != ether_type::ipv4 && type != ether_type::ipv6) {
      return;
    }
    const IpVersion version = type == ether_type::ipv4 ? IpVersion::v4 : IpVersion::v6;
    const std::size_t address_bytes = version == IpVersion::v4 ? 4 : 16;
    IpAddress destination{version};
    in.skip(ip_header_bytes(version) - address_bytes);
    in.copy_to(std::span{destination.bytes}.first(address_bytes));
    in.skip(2);  // source port
    if (in.u16() != roce_udp_port) {
      return;
    }
    in.skip(8);  // UDP length and checksum; the BTH's first word
    frame_.kind = FrameKind::cnm;
    frame_.cnm_feedback = static_cast<std::uint8_t>(feedback);
    frame_.route.destination_ip = destination;
    frame_.transport.destination_qp = {in.u32() & qpn_mask};
  }

  Defect pause() {
    if (!captured(2)) {
      return Defect::headers_not_captured;
    }
    const std::uint16_t opcode = take(2).u16();
    const bool global = opcode == mac_control::global_pause;
    if (!global && opcode != mac_control::priority_pause) {
      return Defect::unsupported_mac_control;
    }
    const std::size_t parameter_bytes = global ? 2 : 2 + (2 * priority_count);
    if (!captured(parameter_bytes)) {
      return Defect::headers_not_captured;
    }
    FieldReader in = take(parameter_bytes);
    frame_.kind = FrameKind::pause;
    if (global) {
      frame_.pause.priorities = 0xFF;
      frame_.pause.quanta.fill(in.u16());
    } else {
      frame_.pause.priorities = static_cast<std::uint8_t>(in.u16());
      for (std::uint16_t& quanta : frame_.pause.quanta) {
        quanta = in.u16();
      }
    }
    return Defect::none;
  }

  Defect ipv4() {
    if (!captured(ipv4_header_bytes)) {
      return Defect::headers_not_captured;
    }
    FieldReader in = peek(ipv4_header_bytes);
    const unsigned version_and_length = in.u8();
    const std::size_t header_length = (version_and_length & 0x0FU) * word_bytes;
    if (version_and_length >> 4U != 4 || header_length < ipv4_header_bytes) {
      return Defect::bad_ip_header;
    }
    set_traffic_class(in.u8());
    const std::size_t total_length = in.u16();
    in.skip(2);  // identification
    const unsigned flags = in.u16();
    frame_.route.hop_limit = in.u8();
    const std::uint8_t protocol = in.u8();
    in.skip(2);  // checksum
    read_addresses<IpVersion::v4>(in);

    if (total_length < header_length || total_length > remaining()) {
      return Defect::bad_ip_length;
    }
    if (!captured(header_length)) {
      return Defect::headers_not_captured;
    }
    enter_ip_packet(total_length);
    in = take(header_length);
    std::uint64_t sum = 0;
    for (std::size_t word = 0; word < header_length / word_bytes; ++word) {
      sum += in.u32();
    }
    if (ip_checksum(sum) != 0) {
      return Defect::bad_ip_checksum;
    }
    if (protocol != ip_protocol::udp || (flags & ipv4_flags::offset_mask) != 0) {
      return Defect::none;
    }
    if (header_length > ipv4_header_bytes) {
      return udp(Defect::roce_ip_options);
    }
    return udp((flags & ipv4_flags::more_fragments) != 0 ? Defect::roce_ip_fragment : Defect::none);
  }

  Defect ipv6() {
    if (remaining() < ipv6_header_bytes) {
      return Defect::bad_ip_length;
    }
    if (!captured(ipv6_header_bytes)) {
      return Defect::headers_not_captured;
    }
    FieldReader in = peek(ipv6_header_bytes);
    const std::uint32_t opening = in.u32();
    if (opening >> 28U != 6) {
      return Defect::bad_ip_header;
    }
    set_traffic_class(static_cast<std::uint8_t>(opening >> 20U));
    frame_.route.flow_label = opening & flow_label_mask;
    const std::size_t total_length = ipv6_header_bytes + in.u16();
    const std::uint8_t protocol = in.u8();
    frame_.route.hop_limit = in.u8();
    read_addresses<IpVersion::v6>(in);

    if (total_length > remaining()) {
      return Defect::bad_ip_length;
    }
    enter_ip_packet(total_length);
    take(ipv6_header_bytes);
    return protocol == ip_protocol::udp ? udp(Defect::none) : ipv6_extensions(protocol);
  }

  /// Looks behind extension headers only to name a RoCE packet that wrongly has them.
  Defect ipv6_extensions(std::uint8_t protocol) {
    constexpr std::size_t unit_bytes = 8;
    Defect if_roce = Defect::roce_ip_options;
    while (protocol == ip_protocol::hop_by_hop_options || protocol == ip_protocol::routing ||
           protocol == ip_protocol::fragment || protocol == ip_protocol::destination_options) {
      if (remaining() < unit_bytes) {
        return Defect::bad_ip_length;
      }
      if (!captured(unit_bytes)) {
        return Defect::headers_not_captured;
      }
      const bool is_fragment = protocol == ip_protocol::fragment;
      FieldReader in = take(unit_bytes);
      protocol = in.u8();
      const std::size_t further_bytes = in.u8() * unit_bytes;
      if (is_fragment) {
        if (const unsigned offset_and_flags = in.u16(); offset_and_flags >> 3U != 0) {
          return Defect::none;  // Only the first fragment holds the next header.
        }
        if_roce = Defect::roce_ip_fragment;
      } else if (further_bytes > remaining()) {
        return Defect::bad_ip_length;
      } else {
        offset_ += further_bytes;
      }
    }
    return protocol == ip_protocol::udp ? udp(if_roce) : Defect::none;
  }

  /// `if_roce` is what the IP layer found that other traffic may have and RoCE may not.
  Defect udp(Defect if_roce) {
    const std::size_t datagram_length = remaining();
    if (datagram_length < udp_header_bytes) {
      return Defect::bad_udp_length;
    }
    if (!captured(udp_header_bytes)) {
      return Defect::headers_not_captured;
    }
    FieldReader in = take(udp_header_bytes);
    frame_.route.source_port = in.u16();
    if (in.u16() != roce_udp_port) {
      return Defect::none;
    }
    frame_.kind = FrameKind::roce;
    if (if_roce != Defect::none) {
      return if_roce;
    }
    return in.u16() == datagram_length ? base_transport() : Defect::bad_udp_length;
  }

  Defect base_transport() {
    if (remaining() < bth_bytes + icrc_bytes) {
      return Defect::bad_transport_length;
    }
    if (!captured(bth_bytes)) {
      return Defect::headers_not_captured;
    }
    const bool has_delivery_headers =
        knows_delivery_ && delivery::is_announced(stored_.subspan(offset_));
    FieldReader in = take(bth_bytes);
    const std::uint32_t opening = in.u32();
    const std::uint32_t destination = in.u32();
    const std::uint32_t sequence = in.u32();
    TransportHeaders& headers = frame_.transport;
    headers.opcode = static_cast<Opcode>(opening >> 24U);
    headers.solicited = (opening & bth::solicited) != 0;
    headers.migrated = (opening & bth::migrated) != 0;
    headers.partition_key = static_cast<std::uint16_t>(opening);
    headers.fecn = (destination & bth::fecn) != 0;
    headers.becn = (destination & bth::becn) != 0;
    headers.destination_qp = {destination & qpn_mask};
    headers.ack_request = (sequence & bth::ack_request) != 0;
    headers.psn = Psn{sequence};
    frame_.has_bth = true;

    // Before any BTH field is trusted, so that damage to one is reported as damage.
    const bool trimmed = has_delivery_headers && frame_.route.dscp == trimmed_dscp;
    frame_.icrc = trimmed ? IcrcResult::unchecked : check_icrc();
    if (frame_.icrc == IcrcResult::bad) {
      return Defect::bad_icrc;
    }
    const std::size_t pad = (opening >> bth::pad_shift) % word_bytes;
    if (has_delivery_headers) [[unlikely]] {
      return delivery_headers(pad, trimmed);
    }
    return (opening & bth::version_mask) != 0 ? Defect::bad_transport_version
                                              : extensions_and_payload(pad);
  }

  Defect delivery_headers(std::size_t pad, bool trimmed) {
    TransportHeaders& headers = frame_.transport;
    const Opcode plain = delivery::plain_opcode(static_cast<unsigned>(headers.opcode));
    if (plain != Opcode::receipt && !info(plain).defined()) {
      return Defect::reserved_opcode;
    }
    headers.opcode = plain;
    const FrameKind whole = plain == Opcode::receipt ? FrameKind::receipt : FrameKind::roce;
    frame_.kind = trimmed ? FrameKind::trimmed : whole;
    const unsigned flags = captured(1) ? stored_[offset_] : 0;
    const std::size_t length = delivery::length_of(plain, (flags & delivery::selective_flag) != 0,
                                                   (flags & delivery::telemetry_flag) != 0);
    if (remaining() < length + icrc_bytes || (trimmed && delivery::has_receipt(plain))) {
      return Defect::bad_transport_length;
    }
    if (!captured(length)) {
      return Defect::headers_not_captured;
    }
    delivery::read(take(length), headers);
    if (plain == Opcode::receipt) {
      frame_.payload_offset = static_cast<std::uint32_t>(offset_);
      return remaining() == icrc_bytes ? Defect::none : Defect::bad_transport_length;
    }
    return extensions_and_payload(trimmed ? 0 : pad);
  }

  Defect extensions_and_payload(std::size_t pad) {
    const OpcodeInfo& opcode = info(frame_.transport.opcode);
    if (!opcode.defined()) {
      return Defect::reserved_opcode;
    }
    const std::size_t extension_bytes = opcode.header_bytes - bth_bytes;
    if (remaining() % word_bytes != 0 || remaining() < extension_bytes + pad + icrc_bytes) {
      return Defect::bad_transport_length;
    }
    const std::size_t padded_length = remaining() - extension_bytes - icrc_bytes;
    if (!opcode.payload && padded_length != 0) {
      return Defect::bad_transport_length;
    }
    if (!captured(extension_bytes)) {
      return Defect::headers_not_captured;
    }
    read_extensions(take(extension_bytes), opcode, frame_.transport);
    frame_.payload_offset = static_cast<std::uint32_t>(offset_);
    frame_.payload_length = static_cast<std::uint32_t>(padded_length - pad);
    return Defect::none;
  }

  [[nodiscard]] IcrcResult check_icrc() const {
    if (stored_.size() < end_) {
      return IcrcResult::unchecked;
    }
    const std::size_t icrc_offset = end_ - icrc_bytes;
    const auto icrc_of = knows_delivery_ ? compute_icrc : icrc_as_rocev2;
    const std::uint32_t expected =
        icrc_of(frame_.route.source_ip.version, stored_.first(icrc_offset).subspan(ip_offset_));
    return boost::endian::load_little_u32(&stored_[icrc_offset]) == expected ? IcrcResult::good
                                                                             : IcrcResult::bad;
  }

  void set_traffic_class(unsigned traffic_class) {
    frame_.route.dscp = static_cast<std::uint8_t>(traffic_class >> 2U);
    frame_.route.ecn = static_cast<Ecn>(traffic_class & 0x3U);
  }

  template <IpVersion Version>
  void read_addresses(FieldReader& in) {
    constexpr std::size_t address_bytes = Version == IpVersion::v4 ? 4 : 16;
    Route& route = frame_.route;
    route.source_ip.version = route.destination_ip.version = Version;
    in.copy_to(std::span{route.source_ip.bytes}.first(address_bytes));
    in.copy_to(std::span{route.destination_ip.bytes}.first(address_bytes));
    frame_.is_ip = true;
  }

  /// From here on, Ethernet padding and a captured FCS are out of sight.
  void enter_ip_packet(std::size_t total_length) {
    ip_offset_ = offset_;
    end_ = offset_ + total_length;
  }

  [[nodiscard]] std::size_t remaining() const { return end_ - offset_; }
  [[nodiscard]] bool captured(std::size_t count) const { return offset_ + count <= stored_.size(); }
  [[nodiscard]] FieldReader peek(std::size_t count) const {
    return FieldReader{stored_.subspan(offset_, count)};
  }
  FieldReader take(std::size_t count) {
    const FieldReader header = peek(count);
    offset_ += count;
    return header;
  }

  std::span<const std::uint8_t> stored_;
  std::size_t offset_ = 0;
  std::size_t ip_offset_ = 0;
  std::size_t end_;  ///< Of the frame, then of the IP packet.
  bool knows_delivery_;
  ParsedFrame& frame_;
};

ParsedFrame parse_whole(std::span<const std::uint8_t> stored, std::size_t length,
                        std::size_t max_length, bool knows_delivery) {
  ParsedFrame frame;
  if (length < min_frame_bytes) {
    frame.defect = Defect::runt;
  } else if (length > max_length) {
    frame.defect = Defect::oversize;
  } else {
    frame.defect = FrameParser{stored, length, knows_delivery, frame}.ethernet();
  }
  return frame;
}

}  // namespace

std::string_view name_of(Defect defect) { return spelling_among<defect_count>(defect); }

ParsedFrame parse_frame(std::span<const std::uint8_t> stored, std::size_t length,
                        std::size_t max_length) {
  return parse_whole(stored, length, max_length, true);
}

ParsedFrame parse_as_rocev2(std::span<const std::uint8_t> stored, std::size_t length,
                            std::size_t max_length) {
  return parse_whole(stored, length, max_length, false);
}

}  // namespace nim::wire
