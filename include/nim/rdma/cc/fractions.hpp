// Between whole quantities and the real numbers in which the controls' equations are written.
#pragma once

#include <cstdint>

#include "nim/sim/units.hpp"

namespace nim::rdma::cc {

template <class Tag>
[[nodiscard]] constexpr double as_real(Quantity<Tag> amount) {
  return static_cast<double>(amount.value);
}

template <class Tag>
[[nodiscard]] constexpr double fraction_of(Quantity<Tag> part, Quantity<Tag> whole) {
  return as_real(part) / as_real(whole);
}

/// Rounded down. The factor must not be negative.
template <class Tag>
[[nodiscard]] constexpr Quantity<Tag> scaled_by(Quantity<Tag> amount, double factor) {
  return {static_cast<std::uint64_t>(as_real(amount) * factor)};
}

}  // namespace nim::rdma::cc
