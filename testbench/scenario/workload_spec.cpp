#include "testbench/scenario/workload_spec.hpp"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "testbench/scenario/resources.hpp"

namespace nim::scenario {

void WorkloadSpec::declare_function(Parameters p) {
  std::vector<Choice<int>> choices;
  choices.reserve(function_names.size());
  for (const std::string& each : function_names) {
    choices.push_back({each, static_cast<int>(choices.size())});
  }
  if (!choices.empty()) {
    p.add_numbered_choice(
        "function", choices, [this] { return function.value; },
        [this](int id) { function.value = static_cast<std::uint8_t>(id); }, Origin::assumed,
        "The function that its QPs belong to, at both ends. A workload has this key too");
  }
}

void WorkloadSpec::reserve(Resources& resources, const Site& site) const {
  Bytes frame;
  for (const Need& need : needs(resources.scenario)) {
    resources.take(need, site);
    frame = std::max(frame, need.largest_frame);
  }
  resources.check_paths(*this, carrier() == Carrier::rdma ? resources.as_sent(frame) : frame, site);
}

void WorkloadSpec::warn_of_lost_priority(const Scenario& scenario, Ends ends,
                                         Warnings& warnings) const {
  std::map<std::uint32_t, Priority> highest_by_node;
  for (const Traffic& each : traffic(scenario)) {
    const auto add = [&](std::uint32_t node) {
      if (scenario.nodes[node].nim.ingress.trust == ingress::Trust::pcp &&
          each.lane.priority.value != 0) {
        highest_by_node[node] = std::max(highest_by_node[node], each.lane.priority);
      }
    };
    add(each.to);
    for (std::uint32_t from = each.from.first; ends == Ends::both && from <= each.from.last;
         ++from) {
      add(from);
    }
  }
  for (const auto& [node, priority] : highest_by_node) {
    warnings.push_back(
        fmt::format("{}priority is {}, but its frames have no VLAN tag and node {} has "
                    "nim.ingress.trust = \"pcp\", so it takes them as priority 0",
                    key_prefix(), priority.value, node));
  }
}

}  // namespace nim::scenario
