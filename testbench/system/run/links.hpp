// The report's `links`: what each cable of a fabric joins, which no counter says.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "nim/sim/units.hpp"

namespace nim::system {

class Bench;

/// The bench must have switches. `span` is the time of which a wire's busy time is a share.
[[nodiscard]] nlohmann::ordered_json links_of(Bench& bench, Time end, Time span);
/// Over both directions of all of those.
[[nodiscard]] double mean_utilisation(const nlohmann::ordered_json& links);

}  // namespace nim::system
