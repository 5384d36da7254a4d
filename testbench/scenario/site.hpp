// Finds the setting to blame for a conflict.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

#include <fmt/core.h>

#include "nim/sim/input_error.hpp"
#include "nim/sim/quantity_text.hpp"
#include "testbench/scenario/settings.hpp"

namespace nim::scenario {

using KeysAtFault = std::initializer_list<std::string_view>;

/// Where a check is made: at the top level, or for one node, one table, or both.
struct Site {
  const Document* document = nullptr;
  std::uint32_t node = 0;
  const Table* table = nullptr;
  std::string table_path;

  /// Refuses whichever of `keys` was set last, unless the `rule` holds. A key is the table's,
  /// unless it has a dot and the table does not set it.
  void require(bool holds, KeysAtFault keys, std::string_view rule) const {
    if (holds) {
      return;
    }
    const Setting* culprit = nullptr;
    std::string_view path;
    for (const std::string_view key : keys) {
      const bool top_level = key.find('.') != std::string_view::npos &&
                             (table == nullptr || last_setting(table->settings, key) == nullptr);
      const Setting* setting =
          top_level ? top_level_setting(key) : last_setting(table->settings, key);
      if (setting != nullptr && (culprit == nullptr || setting->order > culprit->order)) {
        culprit = setting;
        path = top_level ? std::string_view{} : table_path;
      }
    }
    if (culprit != nullptr) {
      culprit->refuse(path, fmt::format("does not fit: {}", rule));
    }
    // The top level's defaults agree with each other, so it is a table's that do not fit.
    throw InputError(fmt::format("{}: {} does not fit: {}", table->where,
                                 table_path.substr(0, table_path.size() - 1), rule));
  }

  void at_most(std::string_view low_key, Bytes low, std::string_view high_key, Bytes high) const {
    require(low <= high, {low_key, high_key},
            fmt::format("{} ({}) must not exceed {} ({})", low_key, to_text(low), high_key,
                        to_text(high)));
  }

  void at_most(std::string_view low_key, std::uint64_t low, std::string_view high_key,
               std::uint64_t high) const {
    require(low <= high, {low_key, high_key},
            fmt::format("{} ({}) must not exceed {} ({})", low_key, low, high_key, high));
  }

  template <class Quantity>
  void below(std::string_view low_key, Quantity low, std::string_view high_key,
             Quantity high) const {
    require(low < high, {low_key, high_key},
            fmt::format("{} ({}) must be below {} ({})", low_key, to_text(low), high_key,
                        to_text(high)));
  }

  [[nodiscard]] const Setting* top_level_setting(std::string_view key) const {
    const Setting* own = last_setting(document->settings, fmt::format("node.{}.{}", node, key));
    return own != nullptr ? own : last_setting(document->settings, key);
  }
};

}  // namespace nim::scenario
