#include "models/trust/boot.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <mutex>
#include <utility>

#include <fmt/core.h>

#include "models/trust/image.hpp"
#include "models/trust/vendor.hpp"

namespace nim::trust {
namespace {

constexpr std::size_t rom_bytes = 1024;

Digest digest_of_number(std::uint32_t number) {
  ByteString bytes;
  append_number(bytes, number, sizeof number);
  return sha384(bytes);
}

void extend(Digest& measurement_register, const Digest& measurement) {
  ByteString both;
  append(both, measurement_register);
  append(both, measurement);
  measurement_register = sha384(both);
}

Boot refused(Boot so_far, BootStatus status, std::string reason) {
  so_far.status = status;
  so_far.reason = std::move(reason);
  return so_far;
}

Boot run_rom(ByteView flash, const Fuses& fuses) {
  Boot boot{.measured = {.rom = sha384(image::code_of("nimsim test ROM", rom_bytes)),
                         .fuses = digest_of_number(fuses.rollback_counter)}};
  extend(boot.loader_register, boot.measured.rom);
  extend(boot.loader_register, boot.measured.fuses);
  if (!std::ranges::equal(image::marker.in(flash), bytes_of(image::marker_text))) {
    return refused(boot, BootStatus::no_image, "the flash does not begin with an image's marker");
  }
  if (sha384(image::key.in(flash)) != fuses.vendor_key) {
    return refused(boot, BootStatus::wrong_key,
                   "the key in the image is not the vendor's, which the fuses name");
  }
  if (!is_signed_by(image::key.in(flash), image::header.in(flash), image::signature.in(flash))) {
    return refused(boot, BootStatus::bad_signature,
                   "the signature of the image does not match the header");
  }
  // Only now can the header be believed.
  boot.release = number_in(image::release.in(flash));
  boot.security_version = number_in(image::security_version.in(flash));
  if (boot.security_version < fuses.rollback_counter) {
    return refused(
        boot, BootStatus::rolled_back,
        fmt::format("the image has security version {}, below the rollback counter of {}",
                    boot.security_version, fuses.rollback_counter));
  }
  const Digest loader = sha384(image::loader.in(flash));
  if (!std::ranges::equal(loader, image::loader_digest.in(flash))) {
    return refused(boot, BootStatus::altered_loader,
                   "the loader in the image does not match the signed digest");
  }
  boot.measured.loader = loader;
  extend(boot.loader_register, loader);
  return boot;
}

Boot run_loader(ByteView flash, Boot boot) {
  const Digest runtime = sha384(image::runtime.in(flash));
  if (!std::ranges::equal(runtime, image::runtime_digest.in(flash))) {
    return refused(boot, BootStatus::altered_runtime,
                   "the runtime in the image does not match the signed digest");
  }
  boot.measured.runtime = runtime;
  extend(boot.runtime_register, runtime);
  extend(boot.runtime_register, digest_of_number(boot.security_version));
  return boot;
}

Boot switch_on(const Config& config, const Vendor& vendor) {
  const KeyPair vendor_key = vendor.firmware_key();
  ByteString flash =
      image::build(config, config.signer == Signer::vendor ? vendor_key : vendor.other_key());
  if (const std::optional<std::uint32_t> bit = config.flipped_bit) {
    flash.at(*bit / 8) ^= static_cast<std::uint8_t>(1U << (*bit % 8));
  }
  return boot_from(flash, {sha384(vendor_key.public_point()), config.rollback_counter});
}

}  // namespace

std::string_view name_of(BootStatus status) {
  constexpr auto names =
      std::to_array<std::string_view>({"booted", "no_image", "wrong_key", "bad_signature",
                                       "rolled_back", "altered_loader", "altered_runtime"});
  return names.at(static_cast<std::size_t>(status));
}

Boot boot_from(ByteView flash, const Fuses& fuses) {
  const Boot boot = run_rom(flash, fuses);
  return boot.is_refused() ? boot : run_loader(flash, boot);
}

std::shared_ptr<const Boot> boot_of(const Config& config, std::uint64_t seed) {
  // For the process, as one run may build several systems. Only the latest seed's are kept.
  static std::mutex mutex;
  static std::uint64_t latest_seed = 0;
  static std::map<Config, std::shared_ptr<const Boot>> known;
  const std::scoped_lock lock(mutex);
  if (std::exchange(latest_seed, seed) != seed) {
    known.clear();
  }
  std::shared_ptr<const Boot>& boot = known[config];
  if (!boot) {
    boot = std::make_shared<const Boot>(switch_on(config, Vendor(seed)));
  }
  return boot;
}

}  // namespace nim::trust
