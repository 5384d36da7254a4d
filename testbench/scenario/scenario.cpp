#include "testbench/scenario/scenario.hpp"

#include "testbench/scenario/topology_file.hpp"

namespace nim::scenario {

bool Scenario::has_node(std::uint32_t number) const {
  return number < nodes.size() && (!topology.file || topology.file->is_node.at(number));
}

std::vector<std::uint32_t> Scenario::node_numbers() const {
  std::vector<std::uint32_t> numbers;
  for (std::uint32_t number = 0; number < nodes.size(); ++number) {
    if (has_node(number)) {
      numbers.push_back(number);
    }
  }
  return numbers;
}

std::vector<Traffic> Scenario::traffic() const {
  std::vector<Traffic> all;
  for (const AnySpec& spec : workloads) {
    for (Traffic& each : spec->traffic(*this)) {
      each.carrier = spec->carrier();
      each.owner = spec->title();
      all.push_back(std::move(each));
    }
  }
  return all;
}

std::vector<Traffic> Scenario::traffic_between_nodes() const {
  std::vector<Traffic> all = traffic();
  std::erase_if(all, [](const Traffic& each) { return each.carrier == Carrier::tester; });
  return all;
}

bool Scenario::uses(Carrier carrier) const {
  return std::ranges::any_of(workloads,
                             [carrier](const AnySpec& spec) { return spec->carrier() == carrier; });
}

}  // namespace nim::scenario
