// How long a full packet and its receipt take through a fabric with empty queues.
#pragma once

#include "models/fabric/plan.hpp"

namespace nim::fabric {

/// What a link and one switch add to such a round trip.
[[nodiscard]] Time round_trip_of_hop(const port::LinkConfig& link, const SwitchConfig& config);

/// The most, over all routes between two nodes, that the hops of a route's links come to. That is
/// one switch too many.
[[nodiscard]] Time longest_sum_of_hops(const Plan& plan);

}  // namespace nim::fabric
