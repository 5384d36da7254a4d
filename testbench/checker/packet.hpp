// A frame as the rules see it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "nim/wire/parse.hpp"

namespace nim::checker {

/// A PSN that does not wrap.
using Position = std::int64_t;

inline constexpr std::uint32_t longest_message = 1U << 31U;

/// The count nearest `reference` that reads as `serial` on the wire.
template <class Serial>
[[nodiscard]] constexpr std::int64_t unwrap(Serial serial, std::int64_t reference) {
  const std::int64_t ahead = serial.distance_from(Serial{static_cast<std::uint64_t>(reference)});
  return reference + (ahead < Serial::window ? ahead : ahead - Serial::modulus);
}

[[nodiscard]] constexpr std::uint32_t on_wire(std::int64_t count) {
  return Psn{static_cast<std::uint64_t>(count)}.value();
}

/// The PSNs that a READ or WRITE of `bytes` takes.
[[nodiscard]] constexpr Position span_of(std::uint32_t bytes, std::uint32_t mtu) {
  return std::max<Position>(1, (Position{bytes} + mtu - 1) / mtu);
}

/// The PSNs that one request takes.
[[nodiscard]] constexpr Position span_of(const wire::TransportHeaders& request, std::uint32_t mtu) {
  return request.opcode == wire::Opcode::rc_read_request ? span_of(request.reth.length, mtu) : 1;
}

/// What a violation says of the frame that it names.
struct Culprit {
  std::uint64_t frame = 0;
  std::uint64_t time_ps = 0;
  Qpn qp;
  Psn psn;
  bool is_judged = true;  ///< Of the end that is at fault, which need not have sent the frame.
};

struct Packet : Culprit {
  Packet(std::uint64_t number, std::uint64_t at_ps, const wire::ParsedFrame& parsed,
         std::span<const std::uint8_t> bytes = {})
      : Culprit{number, at_ps, parsed.transport.destination_qp, parsed.transport.psn},
        headers(parsed.transport),
        opcode(&wire::info(headers.opcode)),
        kind(parsed.kind),
        payload(parsed.payload_length),
        source_port(parsed.route.source_port),
        ecn(parsed.route.ecn),
        data(bytes.subspan(std::min<std::size_t>(parsed.payload_offset, bytes.size()))) {
    data = data.first(std::min<std::size_t>(data.size(), payload));
  }

  wire::TransportHeaders headers;
  const wire::OpcodeInfo* opcode;
  wire::FrameKind kind;
  std::uint32_t payload;
  std::uint16_t source_port;
  wire::Ecn ecn;
  /// A later copy, in the place of an original that the tap did not see.
  bool is_inferred = false;
  std::span<const std::uint8_t> data;  ///< What was seen of the payload. It lasts for one call.

  [[nodiscard]] const Culprit& culprit() const { return *this; }
  [[nodiscard]] bool is(wire::Operation operation) const { return opcode->operation == operation; }
  /// Whether this packet takes a receive WQE.
  [[nodiscard]] bool needs_receive() const {
    return is(wire::Operation::send) ? opcode->first : opcode->immediate;
  }
  [[nodiscard]] bool fetches() const {
    return is(wire::Operation::read_request) || opcode->atomic_eth;
  }
  [[nodiscard]] bool wants_answer() const { return headers.ack_request || fetches(); }
  [[nodiscard]] bool is_nak() const { return opcode->aeth && !is_ack(headers.aeth.syndrome); }
  [[nodiscard]] bool is_fatal_nak() const {
    return is_nak() && headers.aeth.syndrome > wire::Syndrome::sequence_error;
  }
  /// One past the newest PSN that this response, at `at`, says was carried out.
  [[nodiscard]] Position covered(Position at) const { return is_nak() ? at : at + 1; }
};

/// `frame`, as evidence against another end than its sender.
[[nodiscard]] inline Culprit against(bool is_judged, const Culprit& frame) {
  return {frame.frame, frame.time_ps, frame.qp, frame.psn, is_judged};
}

}  // namespace nim::checker
