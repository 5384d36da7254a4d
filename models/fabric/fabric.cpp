#include "models/fabric/fabric.hpp"

#include <utility>

namespace nim::fabric {

Fabric::Fabric(const sc_core::sc_module_name& name, sim::Context& context, Plan plan,
               const std::vector<wire::MacAddress>& macs)
    : sc_module(name), plan_(std::move(plan)) {
  for (const std::vector<Place>& node : plan_.nodes) {
    for (const Place place : node) {
      directory_.emplace(wire::number_of(macs.at(directory_.size())).value, place);
    }
  }
  for (const SwitchPlan& each : plan_.switches) {
    const SwitchId id{static_cast<std::uint16_t>(switches_.size())};
    switches_.emplace_back(each.name.c_str(), context, plan_, id, directory_);
  }
  for (std::size_t at = 0; at < plan_.switches.size(); ++at) {
    for (std::size_t port = 0; port < plan_.switches[at].ports.size(); ++port) {
      const Place here{{static_cast<std::uint16_t>(at)}, {static_cast<std::uint16_t>(port)}};
      if (const std::optional<Place>& peer = plan_.port_at(here).peer) {
        sockets_at(here).to_cable.bind(sockets_at(*peer).cable_in.in);
        trunk_ports_.push_back(here);
      }
    }
  }
}

// SystemC looks for a socket that ends from the last one made, so the last must go first.
Fabric::~Fabric() {
  while (!switches_.empty()) {
    switches_.pop_back();
  }
}

FailureTally Fabric::failure_tally() const {
  FailureTally sum;
  for (const Switch& each : switches_) {
    for (const auto& [whose, harm] : each.failure_tally()) {
      sum[whose] += harm;
    }
  }
  return sum;
}

}  // namespace nim::fabric
