// What a boot has measured, as SPDM's measurement blocks.
#pragma once

#include <cstdint>
#include <vector>

#include "models/trust/boot.hpp"
#include "testbench/tools/telemetry/spdm/protocol.hpp"

namespace nim::telemetry::spdm {

enum class Measured : std::uint8_t {
  rom = 0,
  firmware = 1,
  hardware_configuration = 2,
  firmware_configuration = 3,
  security_version = 7  ///< Since 1.2.
};

struct Block {
  std::uint8_t index = 0;
  Measured type{};
  ByteString value;  ///< A digest, unless it is shorter.

  [[nodiscard]] bool is_raw() const { return value.size() != trust::digest_bytes; }
};

[[nodiscard]] inline std::vector<Block> blocks_of(const trust::Boot& boot, std::uint8_t version) {
  const auto copy = [](const trust::Digest& value) {
    return ByteString(value.begin(), value.end());
  };
  ByteString security_version;
  trust::append_number(security_version, boot.security_version, 8);
  return {
      {1, Measured::rom, copy(boot.measured.rom)},
      {2, Measured::hardware_configuration, copy(boot.measured.fuses)},
      {3, Measured::firmware, copy(boot.measured.loader)},
      {4, Measured::firmware, copy(boot.measured.runtime)},
      {5, version == version_1_1 ? Measured::firmware_configuration : Measured::security_version,
       security_version}};
}

/// One after another, as on the wire.
[[nodiscard]] inline ByteString record_of(const std::vector<Block>& blocks) {
  constexpr unsigned raw_flag = 0x80;
  constexpr std::size_t value_header_bytes = 3;
  ByteString record;
  for (const Block& block : blocks) {
    trust::append(record, ByteString{block.index, dmtf_measurements});
    trust::append_number(record, value_header_bytes + block.value.size(), 2);
    trust::append_number(record,
                         static_cast<unsigned>(block.type) | (block.is_raw() ? raw_flag : 0U), 1);
    trust::append_number(record, block.value.size(), 2);
    trust::append(record, block.value);
  }
  return record;
}

}  // namespace nim::telemetry::spdm
