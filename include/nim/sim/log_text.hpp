// How packets read in a log. A search for one's text finds its way through the stages.
#pragma once

#include <concepts>

#include <fmt/format.h>

#include "nim/sim/messages.hpp"
#include "nim/wire/delivery_text.hpp"

// NOLINTBEGIN(readability-convert-member-functions-to-static): fmt's interface
template <>
struct fmt::formatter<nim::wire::TransportHeaders> : fmt::formatter<fmt::string_view> {
  auto format(const nim::wire::TransportHeaders& packet, fmt::format_context& out) const {
    const nim::wire::OpcodeInfo& opcode = nim::wire::info(packet.opcode);
    const nim::wire::Syndrome syndrome = packet.aeth.syndrome;
    if (packet.receipt && packet.opcode == nim::wire::Opcode::receipt) {
      return fmt::format_to(out.out(), "RECEIPT to QP {}{}", packet.destination_qp.value,
                            delivery_text(packet));
    }
    const auto end =
        fmt::format_to(out.out(), "{} to QP {} PSN {}{}", opcode.name, packet.destination_qp.value,
                       packet.psn.value(), delivery_text(packet));
    return !opcode.aeth || is_ack(syndrome)
               ? end
               : fmt::format_to(end, " ({}NAK {:#04x})", is_rnr_nak(syndrome) ? "RNR " : "",
                                static_cast<unsigned>(syndrome));
  }
};

template <>
struct fmt::formatter<nim::wire::ParsedFrame> : fmt::formatter<fmt::string_view> {
  auto format(const nim::wire::ParsedFrame& fields, fmt::format_context& out) const {
    return fmt::format_to(out.out(), "{}{}", fields.transport,
                          fields.kind == nim::wire::FrameKind::trimmed ? " (trimmed)" : "");
  }
};

template <>
struct fmt::formatter<nim::Frame> : fmt::formatter<fmt::string_view> {
  auto format(const nim::Frame& frame, fmt::format_context& out) const {
    const nim::wire::ParsedFrame fields = frame.headers();
    return fields.has_bth
               ? fmt::format_to(out.out(), "{}", fields)
               : fmt::format_to(out.out(), "a frame of {} B", frame.length_with_fcs().value);
  }
};

// A pooled object is of a derived class.
template <std::derived_from<nim::Packet> Packet>
struct fmt::formatter<Packet> : fmt::formatter<fmt::string_view> {
  auto format(const nim::Packet& packet, fmt::format_context& out) const {
    return packet.parsed.has_bth ? fmt::format_to(out.out(), "{}", packet.parsed)
                                 : fmt::format_to(out.out(), "{}", packet.frame);
  }
};

template <std::derived_from<nim::Outgoing> Outgoing>
struct fmt::formatter<Outgoing> : fmt::formatter<fmt::string_view> {
  auto format(const nim::Outgoing& packet, fmt::format_context& out) const {
    return packet.is_raw ? fmt::format_to(out.out(), "a raw frame of QP {}", packet.sender.qp.value)
                         : fmt::format_to(out.out(), "{}", packet.transport);
  }
};
// NOLINTEND(readability-convert-member-functions-to-static)
