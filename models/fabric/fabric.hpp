// The switches of a plan, cabled to one another.
#pragma once

#include <deque>
#include <vector>

#include "models/fabric/switch.hpp"

namespace nim::fabric {

class Fabric final : public sc_core::sc_module {
 public:
  /// `macs` has the address of each cabled port, node by node. The caller cables the nodes to
  /// `sockets_of_node`.
  Fabric(const sc_core::sc_module_name& name, sim::Context& context, Plan plan,
         const std::vector<wire::MacAddress>& macs);
  ~Fabric() override;

  [[nodiscard]] const Plan& plan() const { return plan_; }
  [[nodiscard]] const std::deque<Switch>& switches() const { return switches_; }
  [[nodiscard]] Switch::Sockets& sockets_at(Place place) {
    return switches_.at(place.at.value).sockets(place.port);
  }
  [[nodiscard]] Switch::Sockets& sockets_of_node(std::size_t node, std::size_t plane = 0) {
    return sockets_at(plan_.nodes.at(node).at(plane));
  }
  /// Of all switches.
  [[nodiscard]] FailureTally failure_tally() const;
  /// Both ends of every link between two switches.
  [[nodiscard]] const std::vector<Place>& trunk_ports() const { return trunk_ports_; }

 private:
  Plan plan_;
  Directory directory_;
  std::deque<Switch> switches_;
  std::vector<Place> trunk_ports_;
};

}  // namespace nim::fabric
