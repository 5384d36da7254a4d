// SHA-384 and ECDSA on P-384, by OpenSSL, whose headers this one keeps from its users.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

struct evp_pkey_st;

namespace nim::trust {

using ByteString = std::vector<std::uint8_t>;
using ByteView = std::span<const std::uint8_t>;

inline constexpr std::size_t digest_bytes = 48;
inline constexpr std::size_t point_bytes = 1 + (2 * digest_bytes);  ///< Uncompressed.
inline constexpr std::size_t signature_bytes = 2 * digest_bytes;

using Digest = std::array<std::uint8_t, digest_bytes>;

void append(ByteString& out, ByteView bytes);
/// Little-endian, as in the image and in SPDM.
void append_number(ByteString& out, std::uint64_t value, std::size_t size);
[[nodiscard]] std::uint32_t number_in(ByteView bytes);
[[nodiscard]] ByteString bytes_of(std::string_view text);
[[nodiscard]] std::string hex_of(ByteView bytes);
[[nodiscard]] std::string base64_of(ByteView bytes);

[[nodiscard]] Digest sha384(ByteView bytes);
/// A secret for one purpose, from which the first cannot be found: HMAC-SHA-384.
[[nodiscard]] Digest derive(const Digest& secret, ByteView purpose);
/// From the operating system, not from the seed.
[[nodiscard]] ByteString random_bytes(std::size_t count);

class KeyPair {
 public:
  explicit KeyPair(const Digest& secret);

  [[nodiscard]] const ByteString& public_point() const { return point_; }
  /// `r` and then `s`, big-endian. It differs from call to call.
  [[nodiscard]] ByteString sign(ByteView message) const;
  [[nodiscard]] evp_pkey_st* native() const { return key_.get(); }

 private:
  ByteString point_;
  std::shared_ptr<evp_pkey_st> key_;
};

/// Throws `std::runtime_error` if the point is not on the curve.
[[nodiscard]] bool is_signed_by(ByteView public_point, ByteView message, ByteView signature);

}  // namespace nim::trust
