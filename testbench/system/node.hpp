// One module with all that surrounds it, up to the far ends of its incoming cables.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <memory>

#include "models/dram/dram.hpp"
#include "models/host/cm/connection_manager.hpp"
#include "models/host/host.hpp"
#include "models/port/cable.hpp"
#include "models/port/port.hpp"
#include "models/trust/isolation.hpp"
#include "nim/nim.hpp"
#include "testbench/scenario/network.hpp"
#include "testbench/scenario/scenario.hpp"
#include "testbench/system/addresses.hpp"
#include "testbench/system/data_check.hpp"

namespace nim::host::tcp {
class Stack;
}  // namespace nim::host::tcp

namespace nim::system {

/// Without `network`, it serves for sizing buffers alone.
[[nodiscard]] Surroundings surroundings_of(const scenario::Scenario& scenario, NodeId node,
                                           const scenario::Network& network = {});

/// The connection managers of one node, each started when a workload first asks for it.
class ConnectionManagers {
 public:
  ConnectionManagers(host::Host& host, NodeId node, const host::cm::Config& config)
      : host_(host), node_(node), config_(config) {}

  /// The one on the lane's port. Its messages have the priority that it was first asked for with.
  [[nodiscard]] host::ConnectionManager& on(Lane lane);
  [[nodiscard]] host::cm::ServicePort unused_service() { return {++services_}; }
  [[nodiscard]] const host::cm::Config& config() const { return config_; }

  void report(sim::Statistics& node) const;
  void reset();

 private:
  host::Host& host_;
  NodeId node_;
  host::cm::Config config_;
  std::array<std::unique_ptr<host::ConnectionManager>, port_count> managers_;
  std::uint16_t services_ = 0;
};

class Node final : public sc_core::sc_module {
 public:
  NodeId id;
  const scenario::NodeConfig& config;
  Nim nim;
  dram::Dram dram;
  host::Host host;
  ConnectionManagers managers;
  std::array<port::Port, port_count> ports;
  std::array<port::Cable, port_count> cables_in;
  std::unique_ptr<trust::Isolation> isolation;  ///< Only if its boot was refused.
  DataCheck data_check;  ///< For its software to count in. The report has the sum.

  Node(const sc_core::sc_module_name& name, sim::Context& context,
       const scenario::Scenario& scenario, NodeId node)
      : Node(name, context, scenario, node, scenario::network_of(scenario)) {}
  Node(const sc_core::sc_module_name& name, sim::Context& context,
       const scenario::Scenario& scenario, NodeId node, const scenario::Network& network);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node() override;

  /// Its host's TCP, which is started when a workload first asks for it.
  [[nodiscard]] host::tcp::Stack& tcp();
  [[nodiscard]] bool has_tcp() const { return tcp_ != nullptr; }
  /// Of the software that serves all workloads.
  void report_software(sim::Statistics& node) const;
  void reset_software();

 private:
  sim::PayloadMode payload_;
  std::unique_ptr<host::tcp::Stack> tcp_;
};

/// Among nodes in rising order. Throws `std::out_of_range` if none has the number.
[[nodiscard]] Node& node_numbered(std::deque<Node>& nodes, std::size_t number);

}  // namespace nim::system
