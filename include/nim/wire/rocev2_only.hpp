// Frames as a device reads them that knows nothing of delivery headers.
#pragma once

#include "nim/wire/parse.hpp"

namespace nim::wire {

/// A packet that has them is of a bad version, and its ICRC covers any telemetry.
[[nodiscard]] ParsedFrame parse_as_rocev2(std::span<const std::uint8_t> stored, std::size_t length,
                                          std::size_t max_length);
[[nodiscard]] std::uint32_t icrc_as_rocev2(IpVersion version, std::span<const std::uint8_t> packet);

}  // namespace nim::wire
