#include "testbench/scenario/resources.hpp"

#include <fmt/core.h>

#include "nim/wire/build.hpp"
#include "testbench/scenario/topology_load.hpp"

namespace nim::scenario {
namespace {

void check_path(const Traffic& flow, Bytes frame, const Scenario& scenario,
                const fabric::Plan& plan, const Site& site) {
  const std::size_t plane = flow.lane.port.value;
  site.require(plane < scenario.topology.planes, {"port"},
               "only port 0 of a node is cabled to a switch, unless topology.planes is 2");
  site.require(frame <= plan.config.max_frame,
               {"mtu", "host.tcp.mtu", "ip_version", "vlan", "switch.max_frame"},
               fmt::format("the largest frame of {} ({}, from its mtu) must not exceed "
                           "switch.max_frame ({})",
                           site.title(), to_text(frame), to_text(plan.config.max_frame)));
  for (std::uint32_t from = flow.from.first; from <= flow.from.last; ++from) {
    if (plan.connects(from, flow.to, plane) || !scenario.has_node(from) ||
        !scenario.has_node(flow.to)) {
      continue;
    }
    const auto place_of = [&](std::uint32_t node) {
      const std::uint16_t at = plan.nodes[node][plane].at.value;
      return scenario.topology.file ? plan.switches[at].name
                                    : fmt::format("leaf {}", at / scenario.topology.planes);
    };
    site.require(false, {"from", "to", "uplink.failed"},
                 fmt::format("{} no path between node {} on {} and node {} on {}",
                             scenario.topology.file ? "topology.file has" : "failed uplinks leave",
                             from, place_of(from), flow.to, place_of(flow.to)));
  }
}

/// The most that they add. Where a packet gains a RETH or an offset, a first one is longer still.
Bytes delivery_headers_in(const Scenario& scenario) {
  const auto length = [](const wire::TransportHeaders& headers) {
    return Bytes{wire::roce_header_length({}, headers)};
  };
  const wire::TransportHeaders plain{.opcode = wire::Opcode::rc_write_first};
  wire::TransportHeaders full = plain;
  if (scenario.any_module(&Config::tracks_delivery)) {
    full.delivery.emplace();
  }
  if (scenario.uses(rdma::cc::Algorithm::hpcc)) {
    full.telemetry.emplace();
  }
  return length(full) - length(plain);
}

}  // namespace

Resources::Resources(const Scenario& whole, const fabric::Plan* plan)
    : scenario(whole),
      nodes(whole.nodes.size()),
      plan_(plan),
      delivery_headers_(delivery_headers_in(whole)) {}

void Resources::take(const Need& need, Site site) {
  require_nodes(scenario, site, {need.node, need.node}, {"topology.nodes"});
  site.node = need.node;
  check_frame(as_sent(need.largest_frame), site);
  OfNode& node = nodes[need.node];
  node.context.qps += need.qps;
  node.context.regions += need.regions;
  node.context.pages += need.pages;
  site.require(node.context.regions <= max_regions && node.numbers.take(need.qps), {"file"},
               fmt::format("node {} has no room left for {} and {} QP numbers in a row", need.node,
                           need.regions == 1 ? "a region" : fmt::format("{} regions", need.regions),
                           need.qps));
  check_context(site);
}

void Resources::check_context(const Site& site) const {
  const NodeConfig& node = scenario.nodes[site.node];
  const ContextNeed& need = nodes[site.node].context;
  const Bytes each = node.nim.qp_context();
  site.require(
      node.nim.rdma.context == rdma::ContextHome::host || need.size(each) <= node.dram.size,
      {"qps", "regions", "page_size", "working_set", "size", "count", "file", "nim.dram.size",
       "nim.rdma.recovery", "nim.rdma.bitmap"},
      fmt::format("the context of node {} is {}, but nim.dram.size is {} B", site.node,
                  need.arithmetic(each), node.dram.size.value));
}

void Resources::check_frame(Bytes frame, const Site& site) const {
  const Bytes max_frame = scenario.nodes[site.node].nim.ingress.max_frame;
  site.require(frame <= max_frame,
               {"mtu", "host.tcp.mtu", "ip_version", "vlan", "nim.ingress.max_frame"},
               fmt::format("the largest frame of {} ({}, from its mtu) must not exceed "
                           "nim.ingress.max_frame of node {} ({})",
                           site.title(), to_text(frame), site.node, to_text(max_frame)));
  // The class buffer and the fetch window hold a grant at least.
  const Bytes grant = scenario.nodes[site.node].nim.egress.grant;
  const Bytes built = excess(frame, Bytes{wire::fcs_bytes});
  site.require(built <= grant, {"mtu", "host.tcp.mtu", "ip_version", "vlan", "nim.egress.grant"},
               fmt::format("the largest frame of {} ({} with its delivery headers, less the FCS) "
                           "must not exceed nim.egress.grant of node {} ({})",
                           site.title(), to_text(built), site.node, to_text(grant)));
}

void Resources::check_paths(const WorkloadSpec& spec, Bytes frame, const Site& site) const {
  if (plan_ != nullptr) {
    for (const Traffic& traffic : spec.traffic(scenario)) {
      check_path(traffic, frame, scenario, *plan_, site);
    }
  }
}

}  // namespace nim::scenario
