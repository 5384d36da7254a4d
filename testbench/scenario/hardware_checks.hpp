// Conflicts between the keys that describe the hardware, whatever traffic it gets.
#pragma once

#include "models/fabric/plan.hpp"
#include "testbench/scenario/scenario.hpp"
#include "testbench/scenario/site.hpp"

namespace nim::scenario {

void check_top_level(const Scenario& scenario, const Site& site);
void check_switches(const fabric::Plan& plan, const Site& site);
void check_node(const NodeConfig& node, const Site& site);

}  // namespace nim::scenario
