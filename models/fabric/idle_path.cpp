#include "models/fabric/idle_path.hpp"

#include <algorithm>
#include <optional>
#include <set>
#include <vector>

#include "nim/sim/path_signals.hpp"

namespace nim::fabric {
namespace {

/// The two longest hops from one switch to its nodes; zero where it has no such node.
struct NodeHops {
  Time longest;
  Time second;
};

/// The longest routes to one edge switch.
class LongestRoutes {
 public:
  /// `hops` are by switch and port.
  LongestRoutes(const Plan& plan, const std::vector<std::vector<Time>>& hops, std::size_t target)
      : plan_(plan), hops_(hops), target_(target), known_(plan.switches.size()) {}

  Time from(std::size_t start) {
    if (const std::optional<Time> known = known_[start]) {
      return *known;
    }
    const SwitchPlan& here = plan_.switches[start];
    Time longest;
    for (const SwitchPort port : here.towards[target_]) {
      if (const std::optional<Place> next = here.ports[port.value].peer) {
        longest = std::max(longest, hops_[start][port.value] + from(next->at.value));
      }
    }
    return known_[start].emplace(longest);
  }

 private:
  const Plan& plan_;
  const std::vector<std::vector<Time>>& hops_;
  std::size_t target_;
  std::vector<std::optional<Time>> known_;
};

Time longest_by_search(const Plan& plan, const std::vector<std::vector<Time>>& hops,
                       const std::vector<NodeHops>& ends) {
  Time longest;
  for (std::size_t to = 0; to < plan.switches.front().towards.size(); ++to) {
    if (ends[to].longest == Time{}) {
      continue;
    }
    longest = std::max(longest, ends[to].longest + ends[to].second);
    LongestRoutes routes_to(plan, hops, to);
    for (std::size_t from = 0; from < ends.size(); ++from) {
      if (from != to && ends[from].longest > Time{} && routes_to.from(from) > Time{}) {
        longest = std::max(longest, ends[from].longest + routes_to.from(from) + ends[to].longest);
      }
    }
  }
  return longest;
}

}  // namespace

Time round_trip_of_hop(const port::LinkConfig& link, const SwitchConfig& config) {
  const Bytes awaited = config.forwarding == Forwarding::cut_through
                            ? SwitchConfig::cut_through_header * 2
                            : sim::full_packet_on_wire + sim::receipt_on_wire;
  return link.round_trip() + sim::time_to_send(awaited, link.rate) + (config.latency * 2);
}

Time longest_sum_of_hops(const Plan& plan) {
  std::vector<std::vector<Time>> hops(plan.switches.size());
  std::vector<NodeHops> ends(plan.switches.size());
  std::set<Time> to_nodes;
  std::set<Time> to_switches;
  for (std::size_t at = 0; at < hops.size(); ++at) {
    for (const PortPlan& port : plan.switches[at].ports) {
      const Time hop = hops[at].emplace_back(round_trip_of_hop(port.link, plan.config));
      (port.peer ? to_switches : to_nodes).insert(hop);
      if (!port.peer) {
        ends[at] = {std::max(ends[at].longest, hop),
                    std::max(ends[at].second, std::min(ends[at].longest, hop))};
      }
    }
  }
  // The largest fabrics have links that are all alike, and need no search.
  if (to_nodes.size() == 1 && to_switches.size() == 1) {
    return (*to_nodes.begin() * 2) + (*to_switches.begin() * plan.most_hops);
  }
  return longest_by_search(plan, hops, ends);
}

}  // namespace nim::fabric
