#include "nim/wire/build.hpp"

#include <algorithm>
#include <boost/endian/conversion.hpp>
#include <limits>
#include <stdexcept>

#include "cursor.hpp"
#include "delivery_fields.hpp"
#include "ip_headers.hpp"
#include "layout.hpp"
#include "nim/wire/icrc.hpp"

namespace nim::wire {
namespace {

constexpr MacAddress pause_destination{0x01, 0x80, 0xC2, 0x00, 0x00, 0x01};

constexpr std::size_t pad_after(std::size_t length) {
  return (word_bytes - (length % word_bytes)) % word_bytes;
}

constexpr std::uint32_t bit_if(bool condition, std::uint32_t bit) { return condition ? bit : 0; }

void require_room(std::span<const std::uint8_t> frame, std::size_t needed) {
  if (frame.size() < needed) {
    throw std::length_error("the buffer is too small for the frame");
  }
}

std::size_t tag_count(const Route& route) {
  if (!route.vlan) {
    return 0;
  }
  return route.inner_vlan ? 2 : 1;
}

/// Bytes ahead of the UDP payload.
std::size_t route_length(const Route& route) { return ip_route_length(route) + udp_header_bytes; }

void write_tag(FieldWriter& out, std::uint16_t type, VlanTag tag) {
  out.u16(type);
  out.u16((unsigned{tag.pcp.value} << pcp_shift) | (tag.id & vlan_id_mask));
}

std::uint32_t traffic_class(const Route& route) {
  return ((route.dscp & 0x3FU) << 2U) | static_cast<unsigned>(route.ecn);
}

std::uint16_t ip_length_field(std::size_t length) {
  if (length > std::numeric_limits<std::uint16_t>::max()) {
    throw std::length_error("the packet is too long for IP");
  }
  return static_cast<std::uint16_t>(length);
}

void write_ipv4(FieldWriter& out, const Route& route, std::uint8_t protocol, std::size_t length) {
  constexpr std::uint32_t version_and_length = 0x45;
  const std::uint32_t opening = (version_and_length << 24U) | (traffic_class(route) << 16U) |
                                ip_length_field(ipv4_header_bytes + length);
  const std::uint32_t id_and_flags = ipv4_flags::dont_fragment;
  const std::uint32_t ttl_and_protocol =
      (std::uint32_t{route.hop_limit} << 24U) | (std::uint32_t{protocol} << 16U);
  const std::uint32_t source = FieldReader{route.source_ip.bytes}.u32();
  const std::uint32_t destination = FieldReader{route.destination_ip.bytes}.u32();
  const std::uint64_t sum =
      std::uint64_t{opening} + id_and_flags + ttl_and_protocol + source + destination;
  out.u16(ether_type::ipv4);
  out.u32(opening);
  out.u32(id_and_flags);
  out.u32(ttl_and_protocol | ip_checksum(sum));
  out.u32(source);
  out.u32(destination);
}

void write_ipv6(FieldWriter& out, const Route& route, std::uint8_t protocol, std::size_t length) {
  out.u16(ether_type::ipv6);
  out.u32((6U << 28U) | (traffic_class(route) << 20U) | (route.flow_label & flow_label_mask));
  out.u16(ip_length_field(length));
  out.u8(protocol);
  out.u8(route.hop_limit);
  out.copy(route.source_ip.bytes);
  out.copy(route.destination_ip.bytes);
}

void write_route(std::span<std::uint8_t> frame, const Route& route, std::uint16_t destination_port,
                 std::size_t udp_payload_length) {
  const std::size_t udp_length = udp_header_bytes + udp_payload_length;
  FieldWriter out{frame};
  write_ip_route(out, route, ip_protocol::udp, udp_length);
  out.u16(route.source_port);
  out.u16(destination_port);
  out.u16(udp_length);
  out.u16(0);  // No UDP checksum: the ICRC covers the same bytes.
}

void write_bth(FieldWriter& out, const TransportHeaders& headers, std::size_t pad) {
  constexpr std::uint32_t delivery_marks =
      (delivery::opcode_bits << 24U) | (delivery::version << bth::version_shift);
  out.u32((static_cast<std::uint32_t>(headers.opcode) << 24U) |
          bit_if(headers.has_delivery_headers(), delivery_marks) |
          bit_if(headers.solicited, bth::solicited) | bit_if(headers.migrated, bth::migrated) |
          (pad << bth::pad_shift) | headers.partition_key);
  out.u32(bit_if(headers.fecn, bth::fecn) | bit_if(headers.becn, bth::becn) |
          (headers.destination_qp.value & qpn_mask));
  out.u32(bit_if(headers.ack_request, bth::ack_request) | headers.psn.value());
}

void write_extensions(FieldWriter& out, const TransportHeaders& headers, const OpcodeInfo& opcode) {
  if (opcode.deth) {
    out.u32(headers.deth.queue_key);
    out.u32(headers.deth.source_qp.value & qpn_mask);
  }
  if (opcode.reth) {
    out.u64(headers.reth.address);
    out.u32(headers.reth.key.value);
    out.u32(headers.reth.length);
  }
  if (opcode.atomic_eth) {
    out.u64(headers.atomic.address);
    out.u32(headers.atomic.key.value);
    out.u64(headers.atomic.swap_or_add);
    out.u64(headers.atomic.compare);
  }
  if (opcode.aeth) {
    out.u32((static_cast<std::uint32_t>(headers.aeth.syndrome) << 24U) | headers.aeth.msn.value());
  }
  if (opcode.atomic_ack_eth) {
    out.u64(headers.atomic_original);
  }
  if (opcode.immediate) {
    out.u32(headers.immediate);
  }
  if (opcode.ieth) {
    out.u32(headers.invalidate_key.value);
  }
  if (opcode.operation == Operation::cnp) {
    out.zeros(cnp_reserved_bytes);
  }
}

std::size_t frame_length(std::size_t header_length, std::size_t payload_length) {
  return std::max(min_frame_bytes,
                  header_length + payload_length + pad_after(payload_length) + icrc_bytes);
}

std::size_t transport_length(const TransportHeaders& transport) {
  const std::size_t plain = info(transport.opcode).header_bytes;
  return transport.has_delivery_headers() ? plain + delivery::length_of(transport) : plain;
}

/// Returns where its parameters go.
FieldWriter begin_mac_control(std::span<std::uint8_t> frame, const MacAddress& source,
                              std::uint16_t opcode) {
  std::ranges::fill(frame, 0);
  FieldWriter out{frame};
  out.copy(pause_destination);
  out.copy(source);
  out.u16(ether_type::mac_control);
  out.u16(opcode);
  return out;
}

}  // namespace

std::size_t ip_route_length(const Route& route) {
  return mac_addresses_bytes + (tag_count(route) * vlan_tag_bytes) + ether_type_bytes +
         ip_header_bytes(route.source_ip.version);
}

void write_ip_route(FieldWriter& out, const Route& route, std::uint8_t protocol,
                    std::size_t length) {
  if (route.source_ip.version != route.destination_ip.version) {
    throw std::invalid_argument("the route mixes IPv4 and IPv6 addresses");
  }
  out.copy(route.destination_mac);
  out.copy(route.source_mac);
  if (route.vlan && route.inner_vlan) {
    write_tag(out, ether_type::service_tag, *route.vlan);
    write_tag(out, ether_type::customer_tag, *route.inner_vlan);
  } else if (route.vlan) {
    write_tag(out, ether_type::customer_tag, *route.vlan);
  }
  if (route.source_ip.version == IpVersion::v4) {
    write_ipv4(out, route, protocol, length);
  } else {
    write_ipv6(out, route, protocol, length);
  }
}

std::size_t roce_header_length(const Route& route, Opcode opcode) {
  return route_length(route) + info(opcode).header_bytes;
}

std::size_t roce_frame_length(const Route& route, Opcode opcode, std::size_t payload_length) {
  return frame_length(roce_header_length(route, opcode), payload_length);
}

std::size_t roce_header_length(const Route& route, const TransportHeaders& transport) {
  return route_length(route) + transport_length(transport);
}

std::size_t roce_frame_length(const Route& route, const TransportHeaders& transport,
                              std::size_t payload_length) {
  return frame_length(roce_header_length(route, transport), payload_length);
}

void write_roce_headers(std::span<std::uint8_t> frame, const Route& route,
                        const TransportHeaders& transport, std::size_t payload_length) {
  const OpcodeInfo& opcode = info(transport.opcode);
  const std::size_t transport_offset = route_length(route);
  const std::size_t pad = pad_after(payload_length);
  const std::size_t header_bytes = transport_length(transport);
  require_room(frame, transport_offset + header_bytes);
  write_route(frame, route, roce_udp_port, header_bytes + payload_length + pad + icrc_bytes);
  FieldWriter out{frame.subspan(transport_offset)};
  write_bth(out, transport, pad);
  if (transport.has_delivery_headers()) [[unlikely]] {
    delivery::write(out, transport);
  }
  write_extensions(out, transport, opcode);
}

void seal_roce_frame(std::span<std::uint8_t> frame, std::size_t payload_end) {
  require_room(frame, min_frame_bytes);
  std::size_t type_offset = mac_addresses_bytes;
  const auto type = [&] { return FieldReader{frame.subspan(type_offset)}.u16(); };
  for (int tags = 0; tags < 2 && ether_type::is_tag(type()); ++tags) {
    type_offset += vlan_tag_bytes;
  }
  const IpVersion version = type() == ether_type::ipv4 ? IpVersion::v4 : IpVersion::v6;
  const std::size_t ip_offset = type_offset + ether_type_bytes;
  if (payload_end < ip_offset) {
    throw std::length_error("the payload cannot end inside the headers");
  }

  // Every header from IP on is whole words, so the pad follows from the distance alone.
  const std::size_t icrc_offset = payload_end + pad_after(payload_end - ip_offset);
  require_room(frame, icrc_offset + icrc_bytes);
  std::ranges::fill(frame.first(icrc_offset).subspan(payload_end), 0);
  boost::endian::store_little_u32(
      &frame[icrc_offset], compute_icrc(version, frame.first(icrc_offset).subspan(ip_offset)));
  std::ranges::fill(frame.subspan(icrc_offset + icrc_bytes), 0);
}

void write_pause_frame(std::span<std::uint8_t, min_frame_bytes> frame, const MacAddress& source,
                       std::uint16_t quanta) {
  begin_mac_control(frame, source, mac_control::global_pause).u16(quanta);
}

void write_pfc_frame(std::span<std::uint8_t, min_frame_bytes> frame, const MacAddress& source,
                     const Pause& pause) {
  FieldWriter out = begin_mac_control(frame, source, mac_control::priority_pause);
  out.u16(pause.priorities);
  for (const std::uint16_t quanta : pause.quanta) {
    out.u16(quanta);
  }
}

std::size_t write_udp_frame(std::span<std::uint8_t> frame, const Route& route,
                            std::uint16_t destination_port) {
  const std::size_t payload_offset = route_length(route);
  require_room(frame, payload_offset);
  write_route(frame, route, destination_port, frame.size() - payload_offset);
  std::ranges::fill(frame.subspan(payload_offset), 0);
  return payload_offset;
}

}  // namespace nim::wire
