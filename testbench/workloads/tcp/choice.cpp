#include "testbench/workloads/tcp/choice.hpp"

#include <algorithm>

#include "testbench/workloads/common/checks.hpp"

namespace nim::workloads::tcp {

void Choice::declare_transport(Parameters p) {
  p.add_choice("transport", transport,
               {{"rc", scenario::Carrier::rdma}, {"tcp", scenario::Carrier::tcp}}, Origin::assumed,
               "RDMA's reliable connections, or the kernel's TCP as host.tcp sets it up");
}

void Choice::declare(Parameters p) {
  declare_transport(p);
  p.add("handshake", handshake, Origin::assumed,
        "A TCP connection opens as it is first used; otherwise it is open from the start, as a QP "
        "is");
}

void Choice::add_idle_keys(std::vector<scenario::IdleKey>& keys) const {
  if (is_tcp()) {
    add_idle(keys, {"mtu"}, "TCP has host.tcp.mtu");
    add_idle(keys, {"timeout", "retry_cnt"}, "TCP has host.tcp.min_rto and host.tcp.retries");
    add_idle(keys, {"rnr_retry", "min_rnr_timer", "max_rd_atomic"}, R"(transport is "tcp")");
  } else {
    add_idle(keys, {"handshake"}, R"(transport is not "tcp")");
  }
}

scenario::Need need_of(const scenario::Scenario& scenario, std::uint32_t node, std::uint32_t queues,
                       bool has_vlan_tag) {
  return {node, queues, queues, queues, scenario.nodes.at(node).tcp.largest_frame(has_vlan_tag)};
}

void check_connections(std::uint64_t connections, const scenario::Site& site,
                       scenario::KeysAtFault keys) {
  site.require(connections <= most_connections, keys,
               fmt::format("it would have {} TCP connections, and {} is the most", connections,
                           most_connections));
}

Time patience_in(const scenario::Scenario& scenario) {
  Time longest;
  for (const scenario::NodeConfig& node : scenario.nodes) {
    longest = std::max(longest, node.tcp.patience());
  }
  return longest;
}

}  // namespace nim::workloads::tcp
