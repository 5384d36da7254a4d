// How much room the module's context takes, and how much of it can be numbered.
#pragma once

#include <cstdint>
#include <string>

#include "nim/sim/units.hpp"
#include "nim/wire/ids.hpp"

namespace nim {

/// The datasheet's. `Config::qp_context` adds what other transports need.
inline constexpr Bytes qp_context_size = 256_B;
inline constexpr Bytes region_entry_size = 64_B;
inline constexpr Bytes page_entry_size = 8_B;
/// Page entries are cached by the line, and each region's table starts on one.
inline constexpr Bytes translation_line = 64_B;

/// Lower numbers are for management, and the highest of 24 bits is for multicast.
inline constexpr Qpn first_qpn{0x10};
inline constexpr Qpn last_qpn{0xFFFFFE};
inline constexpr std::uint64_t max_qps = last_qpn.value - first_qpn.value + 1;
/// A key has 24 bits of index.
inline constexpr std::uint64_t max_regions = std::uint64_t{1} << 24U;

/// Where the host keeps the context of a module that has no memory of its own.
inline constexpr Address host_context_base{std::uint64_t{1} << 63U};
inline constexpr Bytes host_context_size{std::uint64_t{1} << 62U};

[[nodiscard]] constexpr std::uint64_t pages_touched(Address address, Bytes size, Bytes page) {
  return size == 0_B ? 0 : ceil_div((Bytes{address.value} % page) + size, page);
}

/// In memory a context takes whole bursts.
[[nodiscard]] constexpr Bytes stored_size_of(Bytes qp_context) {
  return 64_B * ceil_div(qp_context, 64_B);
}

struct ContextNeed {
  std::uint64_t qps = 0;
  std::uint64_t regions = 0;
  std::uint64_t pages = 0;

  [[nodiscard]] Bytes size(Bytes qp_context = qp_context_size) const {
    return (stored_size_of(qp_context) * qps) + (region_entry_size * regions) +
           (page_entry_size * pages);
  }
  /// Such as "2 QPs x 256 B + 1 regions x 64 B + 3 pages x 8 B = 600 B".
  [[nodiscard]] std::string arithmetic(Bytes qp_context = qp_context_size) const {
    const auto term = [](std::uint64_t count, const char* what, Bytes each) {
      return std::to_string(count) + what + std::to_string(each.value) + " B";
    };
    return term(qps, " QPs x ", stored_size_of(qp_context)) + " + " +
           term(regions, " regions x ", region_entry_size) + " + " +
           term(pages, " pages x ", page_entry_size) + " = " +
           std::to_string(size(qp_context).value) + " B";
  }
};

}  // namespace nim
