#include "testbench/checker/kit/framing.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include <boost/endian/conversion.hpp>

#include "nim/wire/build.hpp"
#include "nim/wire/icrc.hpp"

namespace nim::checker::kit {
namespace {

constexpr std::size_t bth_bytes = 12;
constexpr std::size_t udp_bytes = 8;

std::size_t bth_offset(const wire::Route& route) {
  return wire::roce_header_length(route, wire::Opcode::rc_send_only) - bth_bytes;
}

}  // namespace

Octets Framing::to_frame(OctetView bytes, Sender sender) const {
  Octets frame(bytes.begin(), bytes.end());
  if (edge != Edge::ethernet) {
    const bool adds_icrc = edge == Edge::udp_payload_without_icrc;
    const std::size_t start = bth_offset(route);
    const std::size_t end = start + bytes.size();
    frame.resize(end + (adds_icrc ? wire::icrc_bytes : 0));
    wire::write_udp_frame(frame, sender == Sender::device ? route : reversed(route),
                          wire::roce_udp_port);
    std::ranges::copy(bytes, std::span(frame).subspan(start).begin());
    if (adds_icrc && bytes.size() >= bth_bytes) {
      const wire::IpVersion version = route.source_ip.version;
      const std::size_t ip = start - udp_bytes - (version == wire::IpVersion::v4 ? 20 : 40);
      boost::endian::store_little_u32(
          &frame[end], wire::compute_icrc(version, OctetView(frame).first(end).subspan(ip)));
    }
  }
  frame.resize(std::max(frame.size(), wire::min_frame_bytes));
  return frame;
}

Octets Framing::to_edge(OctetView frame) const {
  if (edge == Edge::ethernet) {
    return {frame.begin(), frame.end()};
  }
  const wire::ParsedFrame parsed = parse(frame);
  if (!parsed.has_bth) {
    throw std::invalid_argument("only a RoCEv2 packet can cross an edge at the UDP payload");
  }
  const std::size_t start = bth_offset(parsed.route);
  const std::size_t length = boost::endian::load_big_u16(&frame[start - 4]) - udp_bytes;
  const OctetView bytes =
      frame.subspan(start, length - (edge == Edge::udp_payload ? 0 : wire::icrc_bytes));
  return {bytes.begin(), bytes.end()};
}

wire::Route reversed(wire::Route route) {
  std::swap(route.source_mac, route.destination_mac);
  std::swap(route.source_ip, route.destination_ip);
  return route;
}

Octets build_frame(const wire::Route& route, const wire::TransportHeaders& headers,
                   OctetView payload) {
  Octets frame(wire::roce_frame_length(route, headers, payload.size()));
  const std::size_t start = wire::roce_header_length(route, headers);
  wire::write_roce_headers(frame, route, headers, payload.size());
  std::ranges::copy(payload, std::span(frame).subspan(start).begin());
  wire::seal_roce_frame(frame, start + payload.size());
  return frame;
}

wire::ParsedFrame parse(OctetView frame) {
  constexpr std::size_t longest_frame = 16384;
  wire::ParsedFrame parsed = wire::parse_frame(frame, frame.size(), longest_frame);
  // The kit is for RoCEv2 devices, to which the BTH before delivery headers is of a wrong version.
  if (parsed.transport.has_delivery_headers()) {
    parsed.kind = wire::FrameKind::roce;
    parsed.defect = wire::Defect::bad_transport_version;
  }
  return parsed;
}

}  // namespace nim::checker::kit
