// DICE: the keys that a module derives as it boots, and the X.509 chain that vouches for them.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "models/trust/boot.hpp"
#include "models/trust/vendor.hpp"

namespace nim::trust {

struct Identity {
  /// In DER: the vendor's root, the device's identity, the loader's alias and the runtime's.
  std::vector<ByteString> chain;
  KeyPair alias;  ///< The runtime's, and the only key that the layers before it leave to it.
};

// Both give the same bytes whenever they are given the same.

/// `boot` must not have been refused. It takes milliseconds, so a run leaves it until it is asked.
[[nodiscard]] Identity identity_of(const Vendor& vendor, std::uint32_t node, const Boot& boot);
[[nodiscard]] ByteString root_certificate_of(const Vendor& vendor);

[[nodiscard]] std::string pem_of(ByteView certificate);

}  // namespace nim::trust
