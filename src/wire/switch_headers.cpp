#include "nim/wire/switch_headers.hpp"

#include <boost/endian/conversion.hpp>

#include "delivery_fields.hpp"
#include "layout.hpp"

namespace nim::wire {
namespace {

using boost::endian::load_big_u16;
using boost::endian::load_big_u32;
using boost::endian::load_big_u48;
using View = std::span<const std::uint8_t>;

/// FNV-1a over 32-bit words.
std::uint64_t folded(View words, std::uint64_t hash = 0xCBF29CE484222325) {
  for (std::size_t at = 0; at < words.size(); at += word_bytes) {
    hash = (hash ^ load_big_u32(&words[at])) * 0x100000001B3;
  }
  return hash;
}

void read_delivery(View bth, unsigned dscp, SwitchHeaders& headers) {
  const Opcode plain = delivery::plain_opcode(bth[0]);
  headers.reliable = true;
  headers.acknowledges = delivery::has_receipt(plain);
  headers.trimmed = !headers.acknowledges && dscp == trimmed_dscp;
  headers.trimmable = !headers.acknowledges && info(plain).payload && !headers.trimmed &&
                      (bth[bth_bytes] & delivery::selective_flag) != 0;
  headers.wants_record =
      !headers.acknowledges && !headers.trimmed && delivery::telemetry_offset(bth) != 0;
}

void read_udp(View udp, unsigned dscp, SwitchHeaders& headers) {
  if (udp.size() <= udp_header_bytes) {
    return;
  }
  constexpr unsigned transport_shift = 5;  // The top bits of an opcode are zero for RC.
  headers.flow = folded(udp.first(word_bytes), headers.flow);
  headers.roce = load_big_u16(&udp[2]) == roce_udp_port;
  headers.reliable = headers.roce && (udp[udp_header_bytes] >> transport_shift) == 0;
  headers.acknowledges = headers.roce && Opcode{udp[udp_header_bytes]} == Opcode::rc_ack;
  if (headers.roce && !headers.reliable && delivery::follows(udp.subspan(udp_header_bytes)))
      [[unlikely]] {
    read_delivery(udp.subspan(udp_header_bytes), dscp, headers);
  }
}

void read_tcp_ports(View tcp, SwitchHeaders& headers) {
  if (tcp.size() >= word_bytes) {
    headers.flow = folded(tcp.first(word_bytes), headers.flow);
  }
}

void read_ipv4(View ip, SwitchHeaders& headers) {
  headers.priority = {static_cast<std::uint8_t>(ip[1] >> 5U)};
  headers.flow = folded(ip.subspan(12, 8));
  const std::size_t header = (ip[0] & 0x0FU) * word_bytes;
  if (ip[9] == ip_protocol::udp && header <= ip.size()) {
    read_udp(ip.subspan(header), ip[1] >> 2U, headers);
  } else if (ip[9] == ip_protocol::tcp && header <= ip.size()) {
    read_tcp_ports(ip.subspan(header), headers);
  }
}

void read_ipv6(View ip, SwitchHeaders& headers) {
  headers.priority = {static_cast<std::uint8_t>((ip[0] & 0x0FU) >> 1U)};
  headers.flow = folded(ip.subspan(8, 32));
  if (ip[6] == ip_protocol::udp) {
    read_udp(ip.subspan(ipv6_header_bytes), (load_big_u16(ip.data()) >> 6U) & 0x3FU, headers);
  } else if (ip[6] == ip_protocol::tcp) {
    read_tcp_ports(ip.subspan(ipv6_header_bytes), headers);
  }
}

}  // namespace

MacNumber number_of(const MacAddress& address) { return {load_big_u48(address.data())}; }

SwitchHeaders read_switch_headers(View frame) {
  SwitchHeaders headers;
  std::size_t at = mac_addresses_bytes;
  if (frame.size() < at + vlan_tag_bytes) {
    return headers;
  }
  headers.destination = {load_big_u48(frame.data())};
  if (ether_type::is_tag(load_big_u16(&frame[at]))) {
    headers.priority = {static_cast<std::uint8_t>(load_big_u16(&frame[at + 2]) >> pcp_shift)};
  }
  while (at + vlan_tag_bytes + ether_type_bytes <= frame.size() &&
         ether_type::is_tag(load_big_u16(&frame[at]))) {
    at += vlan_tag_bytes;
  }
  const std::uint16_t type = load_big_u16(&frame[at]);
  const View ip = frame.subspan(at + ether_type_bytes);
  if (type == ether_type::ipv4 && ip.size() >= ipv4_header_bytes) {
    read_ipv4(ip, headers);
  } else if (type == ether_type::ipv6 && ip.size() >= ipv6_header_bytes) {
    read_ipv6(ip, headers);
  } else {
    headers.mac_control = type == ether_type::mac_control;
    headers.flow = folded(frame.first(mac_addresses_bytes));
  }
  return headers;
}

}  // namespace nim::wire
