// The bytes of the delivery headers, which follow the BTH.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "cursor.hpp"
#include "layout.hpp"

namespace nim::wire::delivery {

/// A packet has them if its opcode has these bits and its BTH is of this version.
inline constexpr unsigned opcode_bits = 0xC0;
inline constexpr unsigned opcode_mask = 0xE0;
inline constexpr unsigned version = 1;

inline constexpr std::size_t header_bytes = 12;
inline constexpr std::size_t receipt_bytes = 36;
inline constexpr std::size_t hop_bytes = 8;
inline constexpr std::size_t telemetry_bytes = word_bytes + (Telemetry::most_hops * hop_bytes);
inline constexpr std::size_t reth_bytes = 16;

// Of the first byte behind the BTH.
inline constexpr unsigned telemetry_flag = 0x80;
inline constexpr unsigned selective_flag = 0x40;

/// `bth` is whole, and may be all that was captured.
[[nodiscard]] inline bool is_announced(std::span<const std::uint8_t> bth) {
  return (bth[0] & opcode_mask) == opcode_bits && (bth[1] & 0x0FU) == version;
}

/// Their first byte is there too.
[[nodiscard]] inline bool follows(std::span<const std::uint8_t> bth) {
  return bth.size() > bth_bytes && is_announced(bth);
}

/// The opcode that it has in RC, or `Opcode::receipt`.
[[nodiscard]] constexpr Opcode plain_opcode(unsigned on_wire) {
  return Opcode{static_cast<std::uint8_t>(
      on_wire == static_cast<unsigned>(Opcode::receipt) ? on_wire : on_wire & ~opcode_bits)};
}

[[nodiscard]] constexpr bool has_receipt(Opcode plain) {
  return plain == Opcode::rc_ack || plain == Opcode::receipt;
}

/// From the BTH's first byte; zero if the packet has none.
[[nodiscard]] inline std::size_t telemetry_offset(std::span<const std::uint8_t> bth) {
  if (!follows(bth) || (bth[bth_bytes] & telemetry_flag) == 0) {
    return 0;
  }
  const std::size_t offset =
      bth_bytes + (has_receipt(plain_opcode(bth[0])) ? receipt_bytes : header_bytes);
  return offset + telemetry_bytes <= bth.size() ? offset : 0;
}

/// All of them, between the BTH and RC's own extensions.
[[nodiscard]] std::size_t length_of(Opcode plain, bool selective, bool telemetry);
[[nodiscard]] std::size_t length_of(const TransportHeaders& headers);

void write(FieldWriter& out, const TransportHeaders& headers);
void write(FieldWriter& out, const HopRecord& hop);
/// The opcode must be in `headers` already.
void read(FieldReader in, TransportHeaders& headers);

}  // namespace nim::wire::delivery
