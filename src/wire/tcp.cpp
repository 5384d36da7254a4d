#include "nim/wire/tcp.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include <boost/container_hash/hash.hpp>

#include "ip_headers.hpp"
#include "layout.hpp"

namespace nim::wire {
namespace {

using boost::endian::load_big_u16;
using boost::endian::load_big_u32;
using boost::endian::store_big_u16;
using View = std::span<const std::uint8_t>;

constexpr std::size_t plain_tcp_bytes = 20;

namespace tcp_field {
constexpr std::size_t sequence = 4;
constexpr std::size_t length = 12;
constexpr std::size_t flags = 13;
constexpr std::size_t checksum = 16;
}  // namespace tcp_field

namespace tcp_flag {
constexpr unsigned fin = 0x01;
constexpr unsigned syn = 0x02;
constexpr unsigned push = 0x08;
constexpr unsigned ack = 0x10;
constexpr unsigned ece = 0x40;
constexpr unsigned cwr = 0x80;
}  // namespace tcp_flag

namespace tcp_option {
constexpr unsigned end = 0;
constexpr unsigned nothing = 1;
constexpr unsigned mss = 2;
constexpr unsigned window_scale = 3;
constexpr unsigned sack_permitted = 4;
constexpr unsigned sack = 5;
constexpr unsigned timestamps = 8;
constexpr std::size_t opening_bytes = 2;
constexpr std::size_t block_bytes = 8;
}  // namespace tcp_option

std::size_t tcp_bytes(const TcpHeader& header) {
  constexpr std::size_t offer_bytes = 8;
  const std::size_t blocks = header.sacks.size();
  return TcpHeader::usual_bytes + (header.syn ? offer_bytes : 0) +
         (blocks > 0 ? word_bytes + (blocks * tcp_option::block_bytes) : 0);
}

/// The source address, and the destination behind it.
View addresses_in(View stored, const TcpLayout& layout) {
  return layout.version == IpVersion::v4 ? stored.subspan(layout.ip + 12, 8)
                                         : stored.subspan(layout.ip + 8, 32);
}

void read_option(unsigned kind, View value, TcpHeader& header) {
  FieldReader in{value};
  if (kind == tcp_option::timestamps && value.size() == tcp_option::block_bytes) {
    header.timestamps = {in.u32(), in.u32()};
  } else if (kind == tcp_option::mss && value.size() == 2 && header.syn) {
    header.syn->mss = in.u16();
  } else if (kind == tcp_option::window_scale && value.size() == 1 && header.syn) {
    header.syn->window_scale = in.u8();
  } else if (kind == tcp_option::sack) {
    header.sacks.resize(
        std::min(value.size() / tcp_option::block_bytes, TcpHeader::most_sack_blocks));
    for (TcpHeader::SackBlock& block : header.sacks) {
      block = {in.u32(), in.u32()};
    }
  }
}

/// In Linux's order, and with its padding.
void write_options(FieldWriter& out, const TcpHeader& header) {
  const auto open = [&out](unsigned kind, std::size_t value_bytes) {
    out.u8(kind);
    out.u8(tcp_option::opening_bytes + value_bytes);
  };
  const auto pad = [&out] { out.u16((tcp_option::nothing << 8U) | tcp_option::nothing); };
  if (header.syn) {
    open(tcp_option::mss, 2);
    out.u16(header.syn->mss);
    open(tcp_option::sack_permitted, 0);
  } else {
    pad();
  }
  open(tcp_option::timestamps, tcp_option::block_bytes);
  out.u32(header.timestamps.value);
  out.u32(header.timestamps.echo);
  if (header.syn) {
    out.u8(tcp_option::nothing);
    open(tcp_option::window_scale, 1);
    out.u8(header.syn->window_scale);
  }
  if (!header.sacks.empty()) {
    pad();
    open(tcp_option::sack, header.sacks.size() * tcp_option::block_bytes);
    for (const TcpHeader::SackBlock& block : header.sacks) {
      out.u32(block.begin);
      out.u32(block.end);
    }
  }
}

/// Of 16-bit words, with their carries folded in, which works in either byte order (RFC 1071).
std::uint16_t ones_complement_sum(View bytes) {
  std::uint64_t sum = 0;
  const std::size_t whole = bytes.size() / word_bytes * word_bytes;
  for (std::size_t at = 0; at < whole; at += word_bytes) {
    sum += boost::endian::load_little_u32(&bytes[at]);
  }
  for (std::size_t at = whole; at < bytes.size(); ++at) {
    sum += std::uint64_t{bytes[at]} << (8 * (at % 2));
  }
  return boost::endian::endian_reverse(static_cast<std::uint16_t>(~ip_checksum(sum)));
}

std::uint16_t tcp_checksum(View frame, const TcpLayout& layout) {
  const std::size_t length = layout.payload + layout.payload_length - layout.tcp;
  return ip_checksum(length + ip_protocol::tcp + ones_complement_sum(addresses_in(frame, layout)) +
                     ones_complement_sum(frame.subspan(layout.tcp, length)));
}

}  // namespace

std::size_t TcpFlow::Hash::operator()(const TcpFlow& flow) const {
  const auto words = std::bit_cast<std::array<std::uint32_t, 9>>(flow.bytes);
  return boost::hash_range(words.begin(), words.end());
}

std::optional<TcpLayout> find_tcp(View stored) {
  const View rest = behind_tags(stored);
  if (rest.size() < ether_type_bytes + ipv4_header_bytes + plain_tcp_bytes) {
    return std::nullopt;
  }
  const std::uint16_t type = load_big_u16(rest.data());
  const View ip = rest.subspan(ether_type_bytes);
  TcpLayout layout{.ip = stored.size() - ip.size()};
  std::size_t end = 0;
  if (type == ether_type::ipv4 && ip[9] == ip_protocol::tcp &&
      (load_big_u16(&ip[6]) & (ipv4_flags::more_fragments | ipv4_flags::offset_mask)) == 0) {
    layout.tcp = layout.ip + std::max((ip[0] & 0x0FU) * word_bytes, ipv4_header_bytes);
    end = layout.ip + load_big_u16(&ip[2]);
  } else if (type == ether_type::ipv6 && ip[6] == ip_protocol::tcp) {
    layout.version = IpVersion::v6;
    layout.tcp = layout.ip + ipv6_header_bytes;
    end = layout.tcp + load_big_u16(&ip[4]);
  }
  if (end == 0 || layout.tcp + plain_tcp_bytes > stored.size()) {
    return std::nullopt;
  }
  layout.payload = layout.tcp + ((stored[layout.tcp + tcp_field::length] >> 4U) * word_bytes);
  if (layout.payload < layout.tcp + plain_tcp_bytes ||
      layout.payload > std::min(end, stored.size())) {
    return std::nullopt;
  }
  layout.payload_length = end - layout.payload;
  return layout;
}

TcpHeader read_tcp(View stored, const TcpLayout& layout) {
  FieldReader in{stored.subspan(layout.tcp)};
  TcpHeader header{.source_port = in.u16(), .destination_port = in.u16(), .sequence = in.u32()};
  const std::uint32_t acknowledgement = in.u32();
  const unsigned flags = in.u16();
  header.window = in.u16();
  if ((flags & tcp_flag::ack) != 0) {
    header.acknowledgement = acknowledgement;
  }
  if ((flags & tcp_flag::syn) != 0) {
    header.syn.emplace(TcpHeader::Offer{});
  }
  header.fin = (flags & tcp_flag::fin) != 0;
  header.push = (flags & tcp_flag::push) != 0;
  header.ece = (flags & tcp_flag::ece) != 0;
  header.cwr = (flags & tcp_flag::cwr) != 0;

  View options = stored.first(layout.payload).subspan(layout.tcp + plain_tcp_bytes);
  while (options.size() >= tcp_option::opening_bytes && options[0] != tcp_option::end) {
    if (options[0] == tcp_option::nothing) {
      options = options.subspan(1);
      continue;
    }
    const std::size_t length = options[1];
    if (length < tcp_option::opening_bytes || length > options.size()) {
      break;
    }
    read_option(options[0], options.first(length).subspan(tcp_option::opening_bytes), header);
    options = options.subspan(length);
  }
  return header;
}

Ecn ecn_of(View stored, const TcpLayout& layout) {
  const unsigned second = stored[layout.ip + 1];
  return static_cast<Ecn>((layout.version == IpVersion::v4 ? second : second >> 4U) & 0x3U);
}

TcpFlow flow_of(View stored, const TcpLayout& layout) {
  TcpFlow flow;
  FieldWriter out{flow.bytes};
  out.copy(addresses_in(stored, layout));
  out.copy(stored.subspan(layout.tcp, word_bytes));
  return flow;
}

std::uint32_t rss_hash(const TcpFlow& flow) {
  constexpr std::array<std::uint8_t, 40> key{
      0x6D, 0x5A, 0x56, 0xDA, 0x25, 0x5B, 0x0E, 0xC2, 0x41, 0x67, 0x25, 0x3D, 0x43, 0xA3,
      0x8F, 0xB0, 0xD0, 0xCA, 0x2B, 0xCB, 0xAE, 0x7B, 0x30, 0xB4, 0x77, 0xCB, 0x2D, 0xA3,
      0x80, 0x30, 0xF2, 0x0C, 0x6A, 0x42, 0xB7, 0x3B, 0xBE, 0xAC, 0x01, 0xFA};
  std::uint32_t hash = 0;
  for (std::size_t at = 0; at < flow.bytes.size(); ++at) {
    const std::uint64_t window = boost::endian::load_big_u40(&key.at(at));
    for (unsigned bits = flow.bytes.at(at); bits != 0; bits &= bits - 1) {
      hash ^= static_cast<std::uint32_t>(window >>
                                         (1U + static_cast<unsigned>(std::countr_zero(bits))));
    }
  }
  return hash;
}

std::size_t tcp_headers_length(const Route& route, const TcpHeader& header) {
  return ip_route_length(route) + tcp_bytes(header);
}

void write_tcp_headers(std::span<std::uint8_t> frame, const Route& route, const TcpHeader& header) {
  const auto flag = [](bool is_set, unsigned bit) { return is_set ? bit : 0U; };
  const std::size_t length = tcp_bytes(header);
  FieldWriter out{frame};
  write_ip_route(out, route, ip_protocol::tcp, length);
  out.u16(header.source_port);
  out.u16(header.destination_port);
  out.u32(header.sequence);
  out.u32(header.acknowledgement.value_or(0));
  out.u8((length / word_bytes) << 4U);
  out.u8(flag(header.fin, tcp_flag::fin) | flag(header.syn.has_value(), tcp_flag::syn) |
         flag(header.push, tcp_flag::push) |
         flag(header.acknowledgement.has_value(), tcp_flag::ack) | flag(header.ece, tcp_flag::ece) |
         flag(header.cwr, tcp_flag::cwr));
  out.u16(header.window);
  out.u32(0);  // The checksum and the urgent pointer.
  write_options(out, header);
}

void cut_tcp_segment(std::span<std::uint8_t> headers, const TcpLayout& layout, std::size_t offset,
                     std::size_t length, bool is_last) {
  const std::span<std::uint8_t> ip = headers.first(layout.tcp).subspan(layout.ip);
  const std::span<std::uint8_t> tcp = headers.first(layout.payload).subspan(layout.tcp);
  if (layout.version == IpVersion::v4) {
    store_big_u16(&ip[2], static_cast<std::uint16_t>(ip.size() + tcp.size() + length));
    store_big_u16(&ip[10], 0);
    store_big_u16(&ip[10], ip_checksum(ones_complement_sum(ip)));
  } else {
    store_big_u16(&ip[4], static_cast<std::uint16_t>(tcp.size() + length));
  }
  std::uint8_t* const sequence = &tcp[tcp_field::sequence];
  boost::endian::store_big_u32(sequence,
                               static_cast<std::uint32_t>(load_big_u32(sequence) + offset));
  const unsigned dropped =
      (offset > 0 ? tcp_flag::cwr : 0U) | (is_last ? 0U : tcp_flag::push | tcp_flag::fin);
  tcp[tcp_field::flags] &= static_cast<std::uint8_t>(~dropped);
}

void seal_tcp_frame(std::span<std::uint8_t> frame, const TcpLayout& layout) {
  std::uint8_t* const checksum = &frame[layout.tcp + tcp_field::checksum];
  store_big_u16(checksum, 0);
  store_big_u16(checksum, tcp_checksum(frame, layout));
  std::ranges::fill(frame.subspan(layout.payload + layout.payload_length), 0);
}

bool has_good_tcp_checksum(View frame, const TcpLayout& layout) {
  return tcp_checksum(frame, layout) == 0;
}

}  // namespace nim::wire
