// The few fields that a switch reads. Nothing is checked, so damage passes through.
#pragma once

#include <cstdint>
#include <span>

#include "nim/wire/headers.hpp"

namespace nim::wire {

/// A MAC address as a number, to look up.
using MacNumber = Id<struct MacNumberTag, std::uint64_t>;

[[nodiscard]] MacNumber number_of(const MacAddress& address);

struct SwitchHeaders {
  MacNumber destination;
  /// The same for frames with the same IP addresses and UDP ports, or without IP the same MACs.
  std::uint64_t flow = 0;
  Priority priority;  ///< From the DSCP, or without IP from the outer tag.
  bool mac_control = false;
  bool roce = false;
  bool reliable = false;      ///< An RC packet, whose order a reorder engine can restore.
  bool acknowledges = false;  ///< An ACK, a NAK or a receipt.
  bool trimmable = false;     ///< A packet of selective repeat, and not yet trimmed.
  bool trimmed = false;
  bool wants_record = false;  ///< A packet with room for telemetry, which is no echo.
};

/// `frame` holds at least the headers. What it is too short for stays as by default.
[[nodiscard]] SwitchHeaders read_switch_headers(std::span<const std::uint8_t> frame);

}  // namespace nim::wire
