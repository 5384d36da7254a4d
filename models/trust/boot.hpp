// Secure and measured boot: what the ROM and the loader check, and what they record.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "models/trust/config.hpp"
#include "models/trust/crypto.hpp"

namespace nim::trust {

/// In the order of the checks. NC-SI shows the number.
enum class BootStatus : std::uint8_t {
  booted,
  no_image,
  wrong_key,
  bad_signature,
  rolled_back,
  altered_loader,
  altered_runtime
};

[[nodiscard]] std::string_view name_of(BootStatus status);

struct Fuses {
  Digest vendor_key{};  ///< The digest of its public point.
  std::uint32_t rollback_counter = 0;
};

struct Measurements {
  Digest rom{};
  Digest fuses{};  ///< Of the rollback counter.
  Digest loader{};
  Digest runtime{};
};

/// A layer that is refused is not measured, so what would follow from it stays zero.
struct Boot {
  BootStatus status = BootStatus::booted;
  std::string reason;  ///< For a refusal, in words.
  std::uint32_t release = 0;
  std::uint32_t security_version = 0;
  Measurements measured;
  Digest loader_register{};   ///< Extended with the ROM, the fuses and the loader.
  Digest runtime_register{};  ///< With the runtime and the security version.

  [[nodiscard]] bool is_refused() const { return status != BootStatus::booted; }
};

/// `flash` has `image_bytes`.
[[nodiscard]] Boot boot_from(ByteView flash, const Fuses& fuses);

/// Of a module that is configured so. Modules that are alike share one, so it is verified once.
[[nodiscard]] std::shared_ptr<const Boot> boot_of(const Config& config, std::uint64_t seed);

}  // namespace nim::trust
