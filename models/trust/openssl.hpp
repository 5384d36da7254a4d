// Ownership and errors of OpenSSL's calls, for the sources of this folder.
#pragma once

#include <openssl/err.h>

#include <array>
#include <memory>
#include <stdexcept>

#include <fmt/core.h>

namespace nim::trust {

inline void require_openssl(bool has_succeeded) {
  if (!has_succeeded) {
    std::array<char, 256> reason{};
    ERR_error_string_n(ERR_get_error(), reason.data(), reason.size());
    ERR_clear_error();
    throw std::runtime_error(fmt::format("OpenSSL failed the root of trust: {}", reason.data()));
  }
}

template <class Object>
using Owned = std::unique_ptr<Object, void (*)(Object*)>;

template <class Object>
[[nodiscard]] Owned<Object> owned(Object* made, void (*release)(Object*)) {
  require_openssl(made != nullptr);
  return {made, release};
}

}  // namespace nim::trust
