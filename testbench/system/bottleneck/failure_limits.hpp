// Where a `[[failure]]` is behind what a flow or workload waited for.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "testbench/system/bottleneck/survey.hpp"

namespace nim::system::bottleneck {

struct Blame {
  std::string words;  ///< Empty if no failure is to blame.
  std::vector<Key> keys;
  Time blackout;  ///< For how long it loses frames.
  bool has_way_around = false;
};

/// The failure that took the most of its frames.
[[nodiscard]] Blame blame_for_losses(const Survey& survey);

/// A failure that slowed one of these links, so that packets on it were overtaken.
[[nodiscard]] Blame blame_for_skew(const Survey& survey, const std::vector<std::size_t>& links);

/// Words for a failure that had the link down while the traffic ran, if one did.
[[nodiscard]] std::string blame_for_outage(const Survey& survey, std::size_t link);

/// For a limit that stands at a link: adds the failure that slowed the link, or that left it the
/// traffic of another.
void blame_for_load(Limit& limit, const Survey& survey, std::size_t link);

}  // namespace nim::system::bottleneck
