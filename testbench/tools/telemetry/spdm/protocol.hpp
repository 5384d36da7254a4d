// The numbers of SPDM 1.1 and 1.2 (DSP0274) that the module uses. Integers are little-endian.
#pragma once

#include <cstddef>
#include <cstdint>

#include "models/trust/crypto.hpp"

namespace nim::telemetry::spdm {

using trust::ByteString;
using trust::ByteView;

inline constexpr std::uint8_t mctp_type = 5;

inline constexpr std::uint8_t version_1_0 = 0x10;  ///< Only GET_VERSION speaks it.
inline constexpr std::uint8_t version_1_1 = 0x11;
inline constexpr std::uint8_t version_1_2 = 0x12;

/// The code of a response is that of its request without the top bit.
enum class Code : std::uint8_t {
  get_digests = 0x81,
  get_certificate = 0x82,
  challenge = 0x83,
  get_version = 0x84,
  get_measurements = 0xE0,
  get_capabilities = 0xE1,
  negotiate_algorithms = 0xE3,
  error = 0x7F
};

enum class Error : std::uint8_t {
  invalid_request = 0x01,
  unexpected_request = 0x04,
  unspecified = 0x05,
  unsupported_request = 0x07,
  response_too_large = 0x0D,
  version_mismatch = 0x41,
  request_resynch = 0x43
};

inline constexpr std::size_t header_bytes = 4;
inline constexpr std::size_t nonce_bytes = 32;
/// What fits an MCTP message behind its type.
inline constexpr std::size_t longest_message = 1023;

inline constexpr std::uint8_t dmtf_measurements = 0x01;
inline constexpr std::uint32_t ecdsa_p384 = 0x80;
inline constexpr std::uint32_t sha_384 = 0x02;
inline constexpr std::uint32_t sha_384_of_measurements = 0x04;

// For GET_MEASUREMENTS.
inline constexpr std::uint8_t wants_signature = 0x01;
inline constexpr std::uint8_t count_of_blocks = 0x00;
inline constexpr std::uint8_t all_blocks = 0xFF;

/// A view of at least a header.
struct Request {
  ByteView bytes;

  [[nodiscard]] std::uint8_t version() const { return bytes[0]; }
  [[nodiscard]] Code code() const { return static_cast<Code>(bytes[1]); }
  [[nodiscard]] std::uint8_t param1() const { return bytes[2]; }
  [[nodiscard]] std::uint8_t param2() const { return bytes[3]; }
  [[nodiscard]] std::uint32_t number(std::size_t at, std::size_t size) const {
    return trust::number_in(bytes.subspan(at, size));
  }
  /// The header of its response.
  [[nodiscard]] ByteString reply(std::uint8_t first = 0, std::uint8_t second = 0) const {
    return {version(), static_cast<std::uint8_t>(bytes[1] & 0x7FU), first, second};
  }
};

}  // namespace nim::telemetry::spdm
