// Writes what stands ahead of a UDP or TCP header.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cursor.hpp"
#include "nim/wire/headers.hpp"

namespace nim::wire {

/// Of the Ethernet and IP headers.
[[nodiscard]] std::size_t ip_route_length(const Route& route);
/// For an IP packet that carries `length` bytes of `protocol`.
void write_ip_route(FieldWriter& out, const Route& route, std::uint8_t protocol,
                    std::size_t length);

}  // namespace nim::wire
