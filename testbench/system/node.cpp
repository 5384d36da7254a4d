#include "testbench/system/node.hpp"

#include <algorithm>
#include <stdexcept>
#include <string>

#include "models/host/tcp/stack.hpp"
#include "models/trust/boot.hpp"
#include "nim/sim/per_port.hpp"

namespace nim::system {

Surroundings surroundings_of(const scenario::Scenario& scenario, NodeId node,
                             const scenario::Network& network) {
  Surroundings surroundings = scenario::surroundings_in(network, scenario, node.value);
  surroundings.macs = {mac_of(node, {0}), mac_of(node, {1})};
  return surroundings;
}

host::ConnectionManager& ConnectionManagers::on(Lane lane) {
  auto& manager = managers_.at(lane.port.value);
  if (!manager) {
    const auto route_to = [node = node_, lane](const wire::IpAddress& peer) {
      return std::optional(route_between(node, node_at(peer), lane, peer.version));
    };
    manager = std::make_unique<host::ConnectionManager>(
        host_,
        host::cm::Identity{lane,
                           mac_of(node_, lane.port),
                           {ip_of(node_, lane.port, wire::IpVersion::v4),
                            ip_of(node_, lane.port, wire::IpVersion::v6)},
                           route_to},
        config_);
  }
  return *manager;
}

void ConnectionManagers::report(sim::Statistics& node) const {
  for (std::size_t port = 0; port < port_count; ++port) {
    if (managers_.at(port)) {
      managers_.at(port)->report(node.group("host").group("cm" + std::to_string(port)));
    }
  }
}

void ConnectionManagers::reset() {
  managers_ = {};
  services_ = 0;
}

Node::Node(const sc_core::sc_module_name& name, sim::Context& context,
           const scenario::Scenario& scenario, NodeId node, const scenario::Network& network)
    : sc_module(name),
      id(node),
      config(scenario.nodes.at(node.value)),
      nim("nim", context, config.nim, surroundings_of(scenario, node, network)),
      dram("dram", context, config.dram),
      host("host", context, config.host, nim.control()),
      managers(host, node, config.cm),
      ports(sim::per_port<port::Port>("port", context,
                                      [&](PortId) { return scenario.link_of(node.value); })),
      cables_in(sim::per_port<port::Cable>("cable", context,
                                           [&](PortId) { return scenario.link_of(node.value); })),
      payload_(scenario.sim.payload) {
  nim.to_dram().bind(dram.accesses);
  nim.to_host().bind(host.root.from_module);
  // Another seed changes the keys, but not this verdict.
  if (trust::boot_of(config.boot, context.config().seed)->is_refused()) {
    isolation = std::make_unique<trust::Isolation>("boot", context);
    isolation->to_module.bind(nim.from_host());
  }
  host.root.to_module.bind(isolation ? isolation->from_host : nim.from_host());
  for (std::uint8_t port = 0; port < port_count; ++port) {
    if (isolation) {
      isolation->to_ports[port].bind(ports[port].from_cable);
    }
    cables_in[port].out.bind(isolation ? isolation->from_cables[port] : ports[port].from_cable);
    ports[port].to_module.bind(nim.from_port({port}));
    nim.to_port({port}).bind(ports[port].from_module);
  }
}

Node::~Node() = default;

host::tcp::Stack& Node::tcp() {
  if (!tcp_) {
    tcp_ = std::make_unique<host::tcp::Stack>(host, config.tcp, config.host.raw_ring, payload_);
  }
  return *tcp_;
}

void Node::report_software(sim::Statistics& node) const {
  managers.report(node);
  if (tcp_) {
    tcp_->report(node.group("host").group("tcp"));
  }
}

void Node::reset_software() {
  managers.reset();
  tcp_.reset();
  data_check = {};
}

Node& node_numbered(std::deque<Node>& nodes, std::size_t number) {
  const auto found = std::ranges::lower_bound(
      nodes, number, {}, [](const Node& node) -> std::size_t { return node.id.value; });
  if (found == nodes.end() || found->id.value != number) {
    throw std::out_of_range("there is no node " + std::to_string(number));
  }
  return *found;
}

}  // namespace nim::system
