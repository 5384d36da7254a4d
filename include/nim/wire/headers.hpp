// The fields of a RoCEv2 or MAC control frame, in host byte order.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "nim/wire/delivery.hpp"
#include "nim/wire/ids.hpp"
#include "nim/wire/opcode.hpp"

namespace nim::wire {

// Frame lengths never include the FCS.
inline constexpr std::size_t min_frame_bytes = 60;
inline constexpr std::size_t fcs_bytes = 4;
inline constexpr std::size_t preamble_bytes = 8;
inline constexpr std::size_t gap_bytes = 12;
inline constexpr std::size_t icrc_bytes = 4;
inline constexpr std::size_t pause_quantum_bytes = 64;
inline constexpr std::uint16_t roce_udp_port = 4791;

using MacAddress = std::array<std::uint8_t, 6>;

enum class IpVersion : std::uint8_t { v4 = 4, v6 = 6 };

struct IpAddress {
  IpVersion version = IpVersion::v4;
  std::array<std::uint8_t, 16> bytes{};  ///< IPv4 takes the first four; the rest are zero.
  friend bool operator==(const IpAddress&, const IpAddress&) = default;
};

struct VlanTag {
  std::uint16_t id = 0;
  Priority pcp;
  friend bool operator==(const VlanTag&, const VlanTag&) = default;
};

enum class Ecn : std::uint8_t { not_capable = 0, ect1 = 1, ect0 = 2, congestion = 3 };

/// Everything ahead of the BTH.
struct Route {
  MacAddress destination_mac{};
  MacAddress source_mac{};
  std::optional<VlanTag> vlan;        ///< The only tag, or the outer of two.
  std::optional<VlanTag> inner_vlan;  ///< The second of two.
  IpAddress source_ip;
  IpAddress destination_ip;
  std::uint8_t dscp = 0;
  Ecn ecn = Ecn::ect0;
  std::uint8_t hop_limit = 64;
  std::uint32_t flow_label = 0;  ///< IPv6 only.
  std::uint16_t source_port = 0xC000;
  friend bool operator==(const Route&, const Route&) = default;
};

struct Reth {
  std::uint64_t address = 0;
  MemoryKey key;
  std::uint32_t length = 0;
  friend bool operator==(const Reth&, const Reth&) = default;
};

/// The AETH syndrome. ACKs and RNR NAKs carry a code in their low five bits.
enum class Syndrome : std::uint8_t {
  ack = 0x00,
  ack_no_credit_info = 0x1F,
  rnr_nak = 0x20,
  sequence_error = 0x60,
  invalid_request = 0x61,
  remote_access_error = 0x62,
  remote_operational_error = 0x63,
};

[[nodiscard]] constexpr bool is_ack(Syndrome syndrome) { return syndrome < Syndrome::rnr_nak; }
[[nodiscard]] constexpr bool is_rnr_nak(Syndrome syndrome) {
  return (static_cast<unsigned>(syndrome) & 0xE0U) == static_cast<unsigned>(Syndrome::rnr_nak);
}
[[nodiscard]] constexpr unsigned code_of(Syndrome syndrome) {
  return static_cast<unsigned>(syndrome) & 0x1FU;
}
[[nodiscard]] constexpr Syndrome rnr_nak_with(unsigned timer_code) {
  return static_cast<Syndrome>(static_cast<unsigned>(Syndrome::rnr_nak) | (timer_code & 0x1FU));
}

struct Aeth {
  Syndrome syndrome = Syndrome::ack_no_credit_info;
  Msn msn;
  friend bool operator==(const Aeth&, const Aeth&) = default;
};

struct AtomicEth {
  std::uint64_t address = 0;
  MemoryKey key;
  std::uint64_t swap_or_add = 0;
  std::uint64_t compare = 0;
  friend bool operator==(const AtomicEth&, const AtomicEth&) = default;
};

struct Deth {
  std::uint32_t queue_key = 0;
  Qpn source_qp;
  friend bool operator==(const Deth&, const Deth&) = default;
};

/// The BTH and every extension header. The opcode says which extensions are on the wire; the pad
/// count follows from the payload's length.
struct TransportHeaders {
  Opcode opcode{};
  bool solicited = false;
  bool migrated = true;
  bool fecn = false;
  bool becn = false;
  bool ack_request = false;
  std::uint16_t partition_key = 0xFFFF;
  Qpn destination_qp;
  Psn psn;

  Deth deth;
  Reth reth;
  AtomicEth atomic;
  Aeth aeth;
  std::uint64_t atomic_original = 0;
  std::uint32_t immediate = 0;
  MemoryKey invalidate_key;

  // Beneath RC. An ACK can have only the receipt, and any other packet only the header.
  std::optional<DeliveryHeader> delivery;
  std::optional<Receipt> receipt;
  std::optional<Telemetry> telemetry;  ///< Only beside one of those.

  [[nodiscard]] bool has_delivery_headers() const { return delivery || receipt; }
  /// Every packet of a WRITE then has a `reth`, for what is left of the message.
  [[nodiscard]] bool is_selective() const { return delivery && delivery->selective; }
  friend bool operator==(const TransportHeaders&, const TransportHeaders&) = default;
};

/// A PFC frame. A global PAUSE reads as the same time on every priority.
struct Pause {
  std::uint8_t priorities = 0;  ///< Bit n: `quanta[n]` applies.
  std::array<std::uint16_t, priority_count> quanta{};

  /// A bit for each priority that it stops.
  [[nodiscard]] constexpr std::uint8_t stopped() const {
    unsigned bits = 0;
    for (std::size_t priority = 0; priority < priority_count; ++priority) {
      bits |= quanta[priority] > 0 ? 1U << priority : 0U;
    }
    return static_cast<std::uint8_t>(bits & priorities);
  }
  friend bool operator==(const Pause&, const Pause&) = default;
};

}  // namespace nim::wire
