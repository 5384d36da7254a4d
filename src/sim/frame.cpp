#include "nim/sim/frame.hpp"

#include <algorithm>

#include "nim/wire/build.hpp"
#include "nim/wire/congestion.hpp"
#include "nim/wire/tcp.hpp"

namespace nim {
namespace {

void seal(std::span<std::uint8_t> frame, Bytes payload_end) {
  if (const std::optional<wire::TcpLayout> tcp = wire::find_tcp(frame)) {
    wire::seal_tcp_frame(frame, *tcp);
  } else {
    wire::seal_roce_frame(frame, payload_end.value);
  }
}

}  // namespace

wire::ParsedFrame Frame::headers() const {
  constexpr Bytes longest_headers = 192_B;
  return wire::parse_frame(stored.bytes().first(std::min(stored.size(), longest_headers).value),
                           length.value, length.value);
}

wire::ParsedFrame Frame::parsed() const {
  return wire::parse_frame(stored.bytes(), length.value, length.value);
}

sim::Payload Frame::as_captured() const {
  if (described.empty()) {
    return stored;
  }
  const Bytes payload_end = stored.size() + described.size();
  sim::Payload whole = sim::Payload(described).widened(stored.size(), length - payload_end);
  stored.copy_to(whole.writable());
  seal(whole.writable(), payload_end);
  return whole;
}

bool Frame::mark_congestion() {
  stored = std::move(stored).widened(0_B, 0_B);
  return wire::mark_congestion(stored.writable());
}

void Frame::add_hop_record(const wire::HopRecord& hop) {
  stored = std::move(stored).widened(0_B, 0_B);
  wire::add_hop_record(stored.writable(), hop);
}

bool Frame::trim() {
  const Bytes kept{wire::trimmed_length(stored.bytes())};
  if (kept == 0_B || kept > length) {
    return false;
  }
  sim::Payload rest = sim::Payload::allocate(kept);
  stored.slice(0_B, kept - Bytes{wire::icrc_bytes}).copy_to(rest.writable());
  wire::finish_trimming(rest.writable(), length.value);
  length = kept;
  stored = std::move(rest);
  described = {};
  tag.has_payload = false;
  timeline = {};
  return true;
}

Frame make_roce_frame(const wire::Route& route, const wire::TransportHeaders& transport,
                      sim::Payload payload) {
  const Bytes size = payload.size();
  const Bytes headers{wire::roce_header_length(route, transport)};
  Frame frame{.length{wire::roce_frame_length(route, transport, size.value)}};
  if (payload.is_described()) {
    frame.stored = sim::Payload::allocate(headers);
    frame.described = std::move(payload);
  } else {
    frame.stored = std::move(payload).widened(headers, frame.length - headers - size);
  }
  wire::write_roce_headers(frame.stored.writable(), route, transport, size.value);
  if (frame.described.empty()) {
    wire::seal_roce_frame(frame.stored.writable(), (headers + size).value);
  }
  return frame;
}

Frame make_tcp_frame(const sim::Payload& headers, sim::Payload payload) {
  const Bytes payload_end = headers.size() + payload.size();
  Frame frame{.length = std::max(payload_end, Bytes{wire::min_frame_bytes})};
  if (payload.is_described()) {
    frame.stored = headers;
    frame.described = std::move(payload);
    return frame;
  }
  frame.stored = std::move(payload).widened(headers.size(), frame.length - payload_end);
  headers.copy_to(frame.stored.writable());
  seal(frame.stored.writable(), payload_end);
  return frame;
}

}  // namespace nim
