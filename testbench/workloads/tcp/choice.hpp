// What the keys of any workload say of TCP, and what that asks of a scenario.
#pragma once

#include <cstdint>
#include <vector>

#include "testbench/scenario/scenario.hpp"
#include "testbench/scenario/site.hpp"

namespace nim::workloads::tcp {

/// Each takes about 2 KB of the simulator's memory, at its two ends together.
inline constexpr std::uint64_t most_connections = 4'000'000;

struct Choice {
  scenario::Carrier transport = scenario::Carrier::rdma;
  bool handshake = false;

  [[nodiscard]] bool is_tcp() const { return transport == scenario::Carrier::tcp; }
  void declare_transport(Parameters p);
  /// For a kind whose QPs are connected before the run.
  void declare(Parameters p);
  /// Of `declare`, and on TCP those of RC's packets and retries.
  void add_idle_keys(std::vector<scenario::IdleKey>& keys) const;
};

/// `queues` is the sum, over the node's threads, of the lanes that each uses.
[[nodiscard]] scenario::Need need_of(const scenario::Scenario& scenario, std::uint32_t node,
                                     std::uint32_t queues, bool has_vlan_tag = false);
void check_connections(std::uint64_t connections, const scenario::Site& site,
                       scenario::KeysAtFault keys);
/// The longest that a healthy connection of any node may be silent.
[[nodiscard]] Time patience_in(const scenario::Scenario& scenario);

}  // namespace nim::workloads::tcp
