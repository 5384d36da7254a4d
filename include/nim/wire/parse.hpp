// Reads and checks one Ethernet frame.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "nim/wire/headers.hpp"

namespace nim::wire {

enum class FrameKind : std::uint8_t {
  other,
  roce,
  pause,
  cnm,
  receipt,  ///< One that travels alone. With an ACK it is `roce`.
  trimmed,  ///< The headers of a packet whose payload a switch has cut off.
};

/// Why a frame must be dropped. The first check to fail names it.
enum class Defect : std::uint8_t {
  none,
  runt,
  oversize,
  headers_not_captured,
  too_many_vlan_tags,
  unsupported_mac_control,
  unsupported_rocev1,
  bad_ip_header,
  bad_ip_length,
  bad_ip_checksum,
  roce_ip_options,
  roce_ip_fragment,
  bad_udp_length,
  bad_transport_length,
  bad_icrc,
  bad_transport_version,
  reserved_opcode,
};
inline constexpr std::size_t defect_count = static_cast<std::size_t>(Defect::reserved_opcode) + 1;

/// The enumerator's spelling, as reports use it.
[[nodiscard]] std::string_view name_of(Defect defect);

enum class IcrcResult : std::uint8_t { unchecked, good, bad };

struct ParsedFrame {
  FrameKind kind = FrameKind::other;  ///< `roce` once UDP port 4791 is seen, whatever follows.
  Defect defect = Defect::none;
  IcrcResult icrc = IcrcResult::unchecked;
  bool is_ip = false;    ///< The IP fields of `route` are filled in.
  bool has_bth = false;  ///< The BTH fields of `transport` are filled in.
  Route route;
  TransportHeaders transport;
  Pause pause;
  /// A CNM counts as one only if it quotes a RoCEv2 packet, whose destination IP address and QP
  /// then stand in `route` and `transport`.
  std::uint8_t cnm_feedback = 0;
  std::uint32_t payload_offset = 0;
  std::uint32_t payload_length = 0;  ///< Without the pad.

  /// It goes to the QP that its BTH names.
  [[nodiscard]] bool names_qp() const {
    return kind == FrameKind::roce || kind == FrameKind::receipt || kind == FrameKind::trimmed;
  }
};

/// Parses a frame of `length` bytes, of which `stored` holds the first. Where the ICRC is not among
/// them (virtual payload, a short snap length) it is unchecked. Bytes past the IP packet, such as
/// Ethernet padding or a captured FCS, are ignored.
[[nodiscard]] ParsedFrame parse_frame(std::span<const std::uint8_t> stored, std::size_t length,
                                      std::size_t max_length);

}  // namespace nim::wire
