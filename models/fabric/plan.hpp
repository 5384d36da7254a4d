// A fabric on paper: its switches, cables, buffer sizes and routes. It needs no elaboration.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "models/fabric/config.hpp"
#include "models/fabric/routes.hpp"

namespace nim::fabric {

class FailureSchedule;

struct PortPlan {
  port::LinkConfig link;
  std::string leads_to;       ///< Such as "node 3" or "spine1".
  std::optional<Place> peer;  ///< If that is a switch.
  bool failed = false;
  PrioritySet lossless;
  Time round_trip;  ///< Of the link, and through this switch's pipeline.
  Bytes needed_headroom;
  Bytes headroom;  ///< For each lossless priority.
};

struct SwitchPlan {
  std::string name;
  std::vector<PortPlan> ports;
  NextHops towards;
  Bytes headroom;  ///< Set aside for all ports.
  Bytes buffer;
  std::uint32_t tier = 0;  ///< Its distance from the nearest switch that has a node.
};

struct Settings {
  SwitchConfig config;
  RoutingConfig routing;
  bool qcn = false;
  /// The priorities that carry traffic. Headroom is set aside for those that are lossless.
  PrioritySet in_use = PrioritySet::all();
  /// Counters and samples are exact at multiples of this. It changes no frame's time.
  Time exact_every = 1_us;
  Time skew;  ///< The most that a cable may hold a frame back.
  bool nscc = false;
  bool tcp_alone = false;
  Time base_rtt;  ///< The longest of the nodes'. Only trimming and NSCC need it.

  /// These two work out what is `auto`.
  [[nodiscard]] Bytes trim_queue_at(const PortPlan& port) const;
  [[nodiscard]] sim::EcnConfig ecn_at(const PortPlan& port) const;
};

struct Plan : Settings {
  /// Throws `std::invalid_argument` for a switch with no port.
  Plan(const Settings& settings, const Graph& graph, const LinkSet& down = {});

  std::vector<SwitchPlan> switches;
  /// By number, where each cabled port of a node is plugged in. Empty for a number that is none's.
  std::vector<std::vector<Place>> nodes;
  std::size_t most_hops = 0;  ///< This and the next are those of its `Routes`.
  bool has_detours = false;
  std::shared_ptr<const FailureSchedule> failures;  ///< Null if nothing fails during the run.

  [[nodiscard]] const PortPlan& port_at(Place place) const {
    return switches[place.at.value].ports[place.port.value];
  }
  [[nodiscard]] bool connects(std::uint32_t from_node, std::uint32_t to_node,
                              std::size_t plane = 0) const;
  /// The links between switches on a shortest path to one that has nodes; 0 if there is none.
  [[nodiscard]] std::size_t hops(SwitchId from, SwitchId to) const;
  /// Such as "leaf0.port2".
  [[nodiscard]] std::string name_of(Place place) const;
  /// No frame and its answer take longer through an idle fabric.
  [[nodiscard]] Time longest_round_trip() const;
};

}  // namespace nim::fabric
