// What a module finds in its flash and its fuses when it is switched on.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>

#include "nim/sim/parameters.hpp"

namespace nim::trust {

inline constexpr std::uint32_t image_bytes = 4096;

enum class Signer : std::uint8_t { vendor, other };

struct Config {
  std::uint32_t firmware = 1;
  std::uint32_t security_version = 1;
  std::uint32_t rollback_counter = 1;
  Signer signer = Signer::vendor;
  std::optional<std::uint32_t> flipped_bit;

  friend auto operator<=>(const Config&, const Config&) = default;

  void declare(Parameters p) {
    constexpr Bounds<std::uint32_t> versions{0, 128};
    p.add("firmware", firmware, {1, 1'000'000}, Origin::assumed,
          "Release of the runtime firmware; each has other bytes, and is signed");
    p.add("security_version", security_version, versions, Origin::assumed,
          "What the image's signed header states");
    p.add("rollback_counter", rollback_counter, versions, Origin::assumed,
          "In the fuses: the least security version that boots");
    p.add_choice("signer", signer, {{"vendor", Signer::vendor}, {"other", Signer::other}},
                 Origin::assumed, "Whose key signed the image; the fuses name the vendor's");
    p.add_optional("flipped_bit", flipped_bit, {0, (8 * image_bytes) - 1}, "none", Origin::assumed,
                   "A bit of the image that is changed after it was signed");
  }
};

}  // namespace nim::trust
