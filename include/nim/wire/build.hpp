// Writes frames. A buffer that is too small, or a packet too long for IP, throws
// `std::length_error`; a route whose addresses differ in IP version throws `std::invalid_argument`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "nim/wire/headers.hpp"

namespace nim::wire {

/// Bytes ahead of the payload.
[[nodiscard]] std::size_t roce_header_length(const Route& route, Opcode opcode);

/// The whole frame: headers, payload, pad, ICRC, and Ethernet padding up to the minimum.
[[nodiscard]] std::size_t roce_frame_length(const Route& route, Opcode opcode,
                                            std::size_t payload_length);

/// The same two, with any delivery headers.
[[nodiscard]] std::size_t roce_header_length(const Route& route, const TransportHeaders& transport);
[[nodiscard]] std::size_t roce_frame_length(const Route& route, const TransportHeaders& transport,
                                            std::size_t payload_length);

/// Fills the first `roce_header_length` bytes of `frame`.
void write_roce_headers(std::span<std::uint8_t> frame, const Route& route,
                        const TransportHeaders& transport, std::size_t payload_length);

/// Completes a whole frame whose headers and payload are in place, the payload ending at
/// `payload_end`: writes the pad, the ICRC and any Ethernet padding.
void seal_roce_frame(std::span<std::uint8_t> frame, std::size_t payload_end);

void write_pfc_frame(std::span<std::uint8_t, min_frame_bytes> frame, const MacAddress& source,
                     const Pause& pause);

/// An IEEE 802.3 PAUSE, which stops every priority.
void write_pause_frame(std::span<std::uint8_t, min_frame_bytes> frame, const MacAddress& source,
                       std::uint16_t quanta);

/// Ethernet, IP and UDP headers for a datagram that fills a frame of `frame.size()` bytes, and a
/// zero payload. Returns the payload's offset. The UDP checksum is zero.
std::size_t write_udp_frame(std::span<std::uint8_t> frame, const Route& route,
                            std::uint16_t destination_port);

}  // namespace nim::wire
