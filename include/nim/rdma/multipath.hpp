// Which path each RC packet asks the switches for.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "nim/sim/parameters.hpp"
#include "nim/sim/random.hpp"
#include "nim/wire/delivery.hpp"

namespace nim::rdma {

enum class Multipath : std::uint8_t { off, spray, reps };

}  // namespace nim::rdma
