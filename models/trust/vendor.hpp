// The maker of the modules, and all its secrets. They follow from the seed, so anybody can have
// them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "models/trust/crypto.hpp"

namespace nim::trust {

class Vendor {
 public:
  explicit Vendor(std::uint64_t seed)
      : seed_(seed), secret_(sha384(bytes_of("nimsim test keys, seed " + std::to_string(seed)))) {}

  [[nodiscard]] std::uint64_t seed() const { return seed_; }
  /// It certifies each module's identity.
  [[nodiscard]] KeyPair root_key() const { return KeyPair(secret_for("root")); }
  [[nodiscard]] KeyPair firmware_key() const { return KeyPair(secret_for("firmware")); }
  /// Somebody else's, which no module accepts.
  [[nodiscard]] KeyPair other_key() const { return KeyPair(secret_for("other")); }
  /// DICE's unique device secret, in the fuses of one module.
  [[nodiscard]] Digest device_secret(std::uint32_t node) const {
    return secret_for("device " + std::to_string(node));
  }

 private:
  [[nodiscard]] Digest secret_for(std::string_view purpose) const {
    return derive(secret_, bytes_of(purpose));
  }

  std::uint64_t seed_;
  Digest secret_;
};

}  // namespace nim::trust
