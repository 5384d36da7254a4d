// The firmware image: a signed header that holds the digests of two layers, and then those.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "models/trust/config.hpp"
#include "models/trust/crypto.hpp"

namespace nim::trust::image {

struct Part {
  std::size_t start = 0;
  std::size_t size = 0;

  [[nodiscard]] constexpr std::size_t end() const { return start + size; }
  [[nodiscard]] ByteView in(ByteView image) const { return image.subspan(start, size); }
};

inline constexpr std::string_view marker_text = "NIMF";

inline constexpr Part marker{0, marker_text.size()};
inline constexpr Part security_version{marker.end(), 4};
inline constexpr Part release{security_version.end(), 4};
inline constexpr Part loader_digest{release.end(), digest_bytes};
inline constexpr Part runtime_digest{loader_digest.end(), digest_bytes};
inline constexpr Part key{runtime_digest.end(), point_bytes};
inline constexpr Part header{0, key.end()};  ///< All the above, which is what is signed.
inline constexpr Part signature{header.end(), signature_bytes};
inline constexpr Part loader{signature.end(), 1024 - signature.end()};
inline constexpr Part runtime{loader.end(), image_bytes - loader.end()};

/// What stands for code, which is never run: one line, over and over.
[[nodiscard]] ByteString code_of(std::string_view line, std::size_t size);

/// With no bit flipped yet.
[[nodiscard]] ByteString build(const Config& config, const KeyPair& signer);

}  // namespace nim::trust::image
