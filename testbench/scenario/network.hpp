// What each module is told of the network that it is plugged into.
#pragma once

#include <cstdint>

#include "models/fabric/plan.hpp"
#include "nim/surroundings.hpp"
#include "testbench/scenario/scenario.hpp"

namespace nim::scenario {

/// What takes a look at every node or link, and so is worked out once for all nodes.
struct Network {
  Time longest_hops;  ///< `fabric::longest_sum_of_hops`; zero if no node has a use for it.
  bool tracks_delivery = false;
};

[[nodiscard]] Network network_of(const Scenario& scenario);

/// All but its addresses.
[[nodiscard]] Surroundings surroundings_in(const Network& network, const Scenario& scenario,
                                           std::uint32_t node);

/// The greatest `nim.cc.base_rtt` of any node.
[[nodiscard]] Time longest_base_rtt(const Scenario& scenario, const fabric::Plan& plan);

}  // namespace nim::scenario
