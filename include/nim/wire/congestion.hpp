// What a congested queue does to frames: ECN marks, telemetry, trimming, and QCN's message.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "nim/wire/headers.hpp"

namespace nim::wire {

/// Sets ECN to "congestion" and mends the IPv4 checksum; the ICRC does not cover either. False,
/// with nothing changed, if the frame is not IP or not ECN-capable.
bool mark_congestion(std::span<std::uint8_t> frame);

/// Does nothing to a frame with no room for it. With no slot left, it replaces the last record.
void add_hop_record(std::span<std::uint8_t> frame, const HopRecord& hop);

/// What trimming leaves: all headers, and 4 bytes for the ICRC. Zero unless `frame` has delivery
/// headers, and holds all of its headers.
[[nodiscard]] std::size_t trimmed_length(std::span<const std::uint8_t> frame);
/// `kept` is the first `trimmed_length` bytes of a frame that had `length`.
void finish_trimming(std::span<std::uint8_t> kept, std::size_t length);

/// The fields of an 802.1Qau CNM that a congestion point chooses.
struct Cnm {
  MacAddress source{};
  Priority priority;          ///< Of the CNM itself, which is sent with a priority tag.
  std::uint8_t feedback = 0;  ///< 1 to 63.
  std::uint64_t congestion_point = 0;
  std::int16_t queue_offset = 0;  ///< In units of 64 B, as the next is.
  std::int16_t queue_delta = 0;
  Priority sampled_priority;
};

inline constexpr std::size_t cnm_frame_bytes = 106;

/// To the source of the sampled frame, of which it quotes 64 B from the EtherType on.
void write_cnm_frame(std::span<std::uint8_t, cnm_frame_bytes> frame, const Cnm& cnm,
                     std::span<const std::uint8_t> sampled);

}  // namespace nim::wire
