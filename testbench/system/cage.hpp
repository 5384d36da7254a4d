#pragma once

#include <cstdint>

#include "nim/sim/messages.hpp"

namespace nim::system {

/// One direction of one port.
struct Cage {
  std::uint32_t node = 0;
  PortId port;
  bool outward = false;
};

}  // namespace nim::system
