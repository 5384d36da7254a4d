#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace nim::workloads::nvmeof {

/// A little-endian number in a structure.
struct Field {
  std::size_t offset = 0;
  std::size_t size = 0;

  void put(std::span<std::uint8_t> bytes, std::uint64_t value) const {
    for (std::uint8_t& byte : bytes.subspan(offset, size)) {
      byte = static_cast<std::uint8_t>(value);
      value >>= 8U;
    }
  }
  template <class Number>
  [[nodiscard]] Number get(std::span<const std::uint8_t> bytes) const {
    std::uint64_t value = 0;
    for (std::size_t index = size; index > 0; --index) {
      value = (value << 8U) | bytes[offset + index - 1];
    }
    return static_cast<Number>(value);
  }
};

}  // namespace nim::workloads::nvmeof
