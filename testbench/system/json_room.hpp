#pragma once

#include <cstddef>

#include <nlohmann/json.hpp>

namespace nim::system {

/// An ordered table copies all that it holds, to any depth, each time that it outgrows its room.
inline void make_room(nlohmann::ordered_json& table, std::size_t entries) {
  table.get_ref<nlohmann::ordered_json::object_t&>().reserve(entries);
}

/// Enough for the top level of a report.
inline constexpr std::size_t most_sections = 32;

}  // namespace nim::system
