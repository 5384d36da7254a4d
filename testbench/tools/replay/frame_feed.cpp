#include "testbench/tools/replay/frame_feed.hpp"

#include <isa-l/crc64.h>

#include <algorithm>

#include <boost/endian/conversion.hpp>

#include "nim/wire/icrc.hpp"
#include "testbench/capture/outer_headers.hpp"

namespace nim::replay {
namespace {

using boost::endian::load_big_u16;

/// A record that is further back than this has a clock that stepped, not a place that is wrong.
constexpr Time most_disorder = 100_us;
constexpr std::size_t ip_checksum_offset = 10;

std::size_t ip_offset_of(const wire::Route& route) {
  constexpr std::size_t tag_bytes = 4;
  return capture::ethernet_header_bytes + (route.vlan ? tag_bytes : 0) +
         (route.inner_vlan ? tag_bytes : 0);
}

void put_ip_checksum_right(std::span<std::uint8_t> ip) {
  boost::endian::store_big_u16(&ip[ip_checksum_offset], 0);
  std::uint32_t sum = 0;
  for (std::size_t at = 0; at < std::size_t{ip[0] & 0x0FU} * 4; at += 2) {
    sum += load_big_u16(&ip[at]);
    sum = (sum & 0xFFFFU) + (sum >> 16U);
  }
  boost::endian::store_big_u16(&ip[ip_checksum_offset], static_cast<std::uint16_t>(~sum));
}

// The IP id tells a resend from a copy, where the sender counts it. The last bytes are the ICRC.
std::uint32_t fingerprint_of(const wire::ParsedFrame& parsed, std::span<const std::uint8_t> bytes) {
  constexpr std::size_t id_offset = 4;
  constexpr std::size_t tail_bytes = 32;
  const std::uint32_t id = load_big_u16(&bytes[ip_offset_of(parsed.route) + id_offset]);
  const auto tail = bytes.last(std::min(bytes.size(), tail_bytes));
  // Not the ICRC's own CRC, under which a field and the ICRC would cancel out.
  return static_cast<std::uint32_t>(crc64_ecma_refl(
      std::uint64_t{id} << 24U | parsed.transport.psn.value(), tail.data(), tail.size()));
}

}  // namespace

std::optional<std::pair<std::uint32_t, std::uint32_t>> icrcs_of(
    const wire::ParsedFrame& parsed, std::span<const std::uint8_t> bytes) {
  constexpr std::size_t udp_and_bth_bytes = 20;
  const std::optional<capture::IpPacket> ip = capture::outer_headers_of(bytes).ip;
  if (!ip || ip->end > bytes.size() ||
      ip->end < ip->payload + udp_and_bth_bytes + wire::icrc_bytes) {
    return std::nullopt;
  }
  const std::size_t icrc_offset = ip->end - wire::icrc_bytes;
  return std::pair(
      boost::endian::load_little_u32(&bytes[icrc_offset]),
      wire::compute_icrc(parsed.route.source_ip.version,
                         bytes.first(icrc_offset).subspan(ip_offset_of(parsed.route))));
}

std::span<const std::uint8_t> FrameFeed::parse(const capture::CapturedFrame& captured,
                                               FrameInfo& frame) {
  const auto parse_bytes = [&](std::span<const std::uint8_t> bytes) {
    return wire::parse_frame(bytes, frame.length.value,
                             settings_.max_frame.value - wire::fcs_bytes);
  };
  std::span<const std::uint8_t> bytes = captured.bytes;
  if (bytes.size() < wire::min_frame_bytes && bytes.size() >= captured.original_length) {
    mended_.assign(bytes.begin(), bytes.end());
    mended_.resize(wire::min_frame_bytes);
    bytes = mended_;
  }
  wire::ParsedFrame& parsed = frame.parsed = parse_bytes(bytes);
  if (parsed.defect == wire::Defect::bad_ip_checksum) {
    mended_ = std::vector(bytes.begin(), bytes.end());
    const auto ip = std::span(mended_).subspan(ip_offset_of(parsed.route));
    frame.has_offloaded_checksum = load_big_u16(&ip[ip_checksum_offset]) == 0;
    put_ip_checksum_right(ip);
    bytes = mended_;
    parsed = parse_bytes(bytes);
    parsed.defect = frame.has_offloaded_checksum ? parsed.defect : wire::Defect::bad_ip_checksum;
  }
  frame.is_damaged =
      parsed.defect == wire::Defect::bad_icrc || parsed.defect == wire::Defect::bad_ip_checksum;
  // The parser stops short of the ICRC, which alone says whether the sender made it so.
  if (parsed.defect == wire::Defect::bad_udp_length && parsed.kind == wire::FrameKind::roce) {
    const auto icrcs = icrcs_of(parsed, bytes);
    frame.is_damaged = icrcs && icrcs->first != icrcs->second;
  }
  return bytes;
}

Time FrameFeed::time_of(const capture::CapturedFrame& captured) {
  // Whole seconds keep the phase of the model's clocks in its own captures.
  const std::chrono::nanoseconds origin =
      origin_.value_or(std::chrono::floor<std::chrono::seconds>(captured.timestamp));
  origin_ = origin;
  constexpr std::chrono::nanoseconds longest = std::chrono::days{50};
  return 1_ns *
         static_cast<std::uint64_t>(std::clamp(captured.timestamp - origin, {}, longest).count());
}

bool FrameFeed::read() {
  const auto captured = reader_.next();
  if (!captured) {
    return false;
  }
  const sim::Ref<StoredFrame> frame = sim::make_pooled<StoredFrame>();
  static_cast<FrameInfo&>(*frame) = {
      .number = ++records_,
      .lost = settings_.lost.contains(records_),
      .length = {std::max(captured->original_length, wire::min_frame_bytes)}};
  std::span<const std::uint8_t> bytes;
  if (!captured->bytes.empty()) {
    bytes = parse(*captured, *frame);
    frame->time = time_of(*captured);
  }
  if (settings_.on_read) {
    settings_.on_read(*frame, *captured);
  }
  const wire::ParsedFrame& parsed = frame->parsed;
  if (!parsed.names_qp() && parsed.kind != wire::FrameKind::pause) {
    return true;
  }
  bytes = bytes.first(std::min(bytes.size(), frame->length.value));
  frame->fingerprint = frame->is_connected() ? fingerprint_of(parsed, bytes) : 0;
  frame->stored = settings_.keeps_payload || frame->opcode().deth ? sim::Payload::copy_of(bytes)
                                                                  : sim::Payload{};
  auto place = ahead_.end();
  while (place != ahead_.begin() && (*std::prev(place))->time > frame->time &&
         (*std::prev(place))->time <= frame->time + most_disorder) {
    --place;
  }
  ahead_.insert(place, frame);
  bytes_ahead_ += frame->length;
  order_.admit(frame);
  return true;
}

bool FrameFeed::has_read_enough() const {
  // As far as a resend may lie behind the gap that it fills.
  constexpr std::size_t most_frames = 1U << 15U;
  constexpr Bytes most_bytes = 48_MiB;
  return order_.is_in_use() ? ahead_.size() > most_frames || bytes_ahead_ > most_bytes
                            : ahead_.size() > settings_.depth;
}

sim::Ref<StoredFrame> FrameFeed::next() {
  while (!has_ended_ && !has_read_enough()) {
    has_ended_ = !read();
  }
  if (ahead_.empty()) {
    return {};
  }
  if (order_.is_in_use()) {
    order_.arrange(ahead_);
  }
  sim::Ref<StoredFrame> frame = std::move(ahead_.front());
  ahead_.pop_front();
  bytes_ahead_ -= frame->turn == Turn::stands_in ? 0_B : frame->length;
  frame->time = latest_ = std::max(latest_, frame->time);
  return frame;
}

}  // namespace nim::replay
