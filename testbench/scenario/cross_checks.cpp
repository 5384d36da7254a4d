#include "testbench/scenario/cross_checks.hpp"

#include <optional>
#include <string>
#include <utility>

#include <fmt/core.h>

#include "nim/sim/quantity_text.hpp"
#include "nim/wire/opcode.hpp"
#include "testbench/scenario/fabric.hpp"
#include "testbench/scenario/resources.hpp"
#include "testbench/scenario/topology_load.hpp"

namespace nim::scenario {
namespace {

void check_reach(const port::LinkConfig& link, const Site& site) {
  const Length reach = port::reach_of(link.medium);
  site.require(link.delay || link.length <= reach, {"link.length", "link.medium"},
               fmt::format("link.length ({}) must not exceed the reach of link.medium ({})",
                           to_text(link.length), to_text(reach)));
}

void check_caches(const rdma::Config& rdma, const Site& site) {
  for (const auto& [key, entries] :
       {std::pair("nim.rdma.qp_cache", rdma.qp_cache),
        std::pair("nim.rdma.region_cache", rdma.region_cache),
        std::pair("nim.rdma.translation_cache", rdma.translation_cache)}) {
    site.require(entries <= rdma.cache_ways || entries % rdma.cache_ways == 0,
                 {key, "nim.rdma.cache_ways"},
                 fmt::format("{} ({}) must be a multiple of nim.rdma.cache_ways ({}), or less", key,
                             entries, rdma.cache_ways));
  }
}

/// `owner` is the table that has them.
void check_sharing(const std::string& owner, const sim::EtsConfig& ets, const sim::EcnConfig& ecn,
                   const Site& site) {
  site.at_most(owner + ".ecn.kmin", ecn.kmin, owner + ".ecn.kmax", ecn.kmax);
  for (const Priority priority : ets.strict_classes()) {
    site.require(!ets.shares || ets.shares->at(priority.value) == 0,
                 {owner + ".ets.strict", owner + ".ets.shares"},
                 fmt::format("priority {} is strict, so its share must be 0", priority.value));
  }
}

void check_top_level(const Scenario& scenario, const Site& site) {
  if (scenario.run.warmup && scenario.run.limit) {
    site.below("sim.warmup", *scenario.run.warmup, "sim.limit", *scenario.run.limit);
  }
  const std::uint32_t nodes = scenario.topology.node_count();
  site.require(scenario.topology.nodes.value_or(nodes) == nodes,
               {"topology.nodes", "topology.kind"},
               fmt::format("topology.nodes must be {} for this topology.kind", nodes));
  site.require(nodes >= 2 || !scenario.topology.has_switches(), {"topology.nodes", "topology.kind"},
               "a topology with switches needs 2 nodes at least");
  site.require(scenario.topology.leaf_count() <= nodes, {"topology.nodes", "topology.leaves"},
               fmt::format("each of topology.leaves ({}) needs one of topology.nodes ({})",
                           scenario.topology.leaf_count(), nodes));
  // No node has this number, so that no node's own key is blamed.
  check_reach(scenario.usual_link_of(0), {site.document, max_nodes});
  for (const auto& [node, link] : scenario.own_links) {
    check_reach(link, {site.document, node});
  }
}

void check_transports(const Scenario& scenario, const Document& document) {
  const std::vector<std::uint32_t> nodes = scenario.node_numbers();
  for (const std::uint32_t node : nodes) {
    if (scenario.nodes[node].nim.rdma.is_selective() != scenario.is_selective()) {
      Site{&document, node}.require(
          false, {"nim.rdma.recovery", fmt::format("node.{}.nim.rdma.recovery", nodes.front())},
          fmt::format("all nodes must have the same nim.rdma.recovery, but {} and {} differ",
                      nodes.front(), node));
    }
  }
  Site{&document}.require(scenario.switches.telemetry || !scenario.topology.has_switches() ||
                              !scenario.uses(rdma::cc::Algorithm::hpcc),
                          {"switch.telemetry"},
                          R"(nim.cc.algorithm = "hpcc" learns of congestion from nothing else)");
}

void check_switches(const fabric::Plan& plan, const Site& site) {
  const fabric::SwitchConfig& config = plan.config;
  check_sharing("switch", config.ets, config.ecn.for_port(400_Gbps), site);
  for (const fabric::SwitchPlan& each : plan.switches) {
    site.require(
        each.buffer >= each.headroom + config.max_frame, {"switch.buffer"},
        fmt::format("{} sets aside {} B of PFC headroom for its {} ports (switch.pfc.headroom, for "
                    "each lossless priority in use), and must have switch.max_frame ({}) left to "
                    "share",
                    each.name, each.headroom.value, each.ports.size(), to_text(config.max_frame)));
  }
}

void check_node(const NodeConfig& node, const Site& site) {
  const Config& nim = node.nim;
  const ingress::Config& ingress = nim.ingress;
  site.below("nim.pfc.xon", nim.pfc.xon, "nim.pfc.xoff", nim.pfc.xoff);
  site.at_most("nim.pfc.xoff", nim.pfc.xoff, "nim.buffer.size", nim.buffer.size);
  site.below("nim.ingress.fifo_xon", ingress.fifo_xon, "nim.ingress.fifo_xoff", ingress.fifo_xoff);
  if (ingress.fifo_size) {
    site.at_most("nim.ingress.fifo_xoff", ingress.fifo_xoff, "nim.ingress.fifo_size",
                 *ingress.fifo_size);
  }
  site.at_most("nim.egress.grant", nim.egress.grant, "nim.egress.class_buffer",
               nim.egress.class_buffer);
  site.require(ingress.forward == ingress::Forwarding::none ||
                   ingress.max_frame <= nim.egress.forward_buffer,
               {"nim.ingress.forward", "nim.ingress.max_frame", "nim.egress.forward_buffer"},
               fmt::format("with forwarding on, nim.ingress.max_frame ({}) must not exceed "
                           "nim.egress.forward_buffer ({})",
                           to_text(ingress.max_frame), to_text(nim.egress.forward_buffer)));
  site.at_most("nim.ingress.max_frame", ingress.max_frame, "nim.dma.write_buffer",
               nim.dma.write_buffer);
  const Bytes context = stored_size_of(nim.qp_context());
  site.require(nim.rdma.context != rdma::ContextHome::host || context <= nim.dma.write_buffer,
               {"nim.rdma.context", "nim.rdma.bitmap", "nim.dma.write_buffer"},
               fmt::format("a QP's context ({}) that is written back to the host must not exceed "
                           "nim.dma.write_buffer ({})",
                           to_text(context), to_text(nim.dma.write_buffer)));
  check_caches(nim.rdma, site);
  site.at_most("nim.egress.grant", nim.egress.grant, "nim.egress.fetch_window",
               nim.egress.fetch_window.value_or(nim.egress.grant));
  check_sharing("nim", nim.ets, nim.ecn, site);

  const pcie::Config& pcie = node.host.pcie;
  site.require(16_B * pcie.posted_data_credits >= pcie.max_payload,
               {"host.pcie.posted_data_credits", "host.pcie.max_payload"},
               fmt::format("host.pcie.posted_data_credits ({}) of 16B each must cover "
                           "host.pcie.max_payload ({})",
                           pcie.posted_data_credits, to_text(pcie.max_payload)));
  site.require(pcie.tags <= pcie.most_tags(), {"host.pcie.tags", "host.pcie.generation"},
               fmt::format("host.pcie.tags ({}) must not exceed {} at host.pcie.generation {}: "
                           "14-bit tags need generation 6",
                           pcie.tags, pcie.most_tags(), pcie.generation));
  site.at_most("host.pcie.completion_boundary", pcie.completion_boundary,
               "host.pcie.completion_size", pcie.completion_size);
}

void check_sender(const port::Fault& fault, const Scenario& scenario, const Site& site) {
  site.require(fault.from || scenario.topology.kind == TopologyKind::tester, {"from"},
               R"(only topology.kind = "tester" has a tester)");
  require_nodes(scenario, site, {fault.from.value_or(0), fault.from.value_or(0)}, {"from"});
  site.require(
      !scenario.topology.has_switches() || fault.port.value_or(0) < scenario.topology.planes,
      {"port"}, "only port 0 of a node is cabled to a switch, unless topology.planes is 2");
}

void check_match(const port::Fault& fault, const Site& site) {
  using enum port::FrameClass;
  constexpr auto rc_ack = static_cast<std::uint32_t>(wire::Opcode::rc_ack);
  if (fault.frame == ack || fault.frame == nak) {
    site.require(fault.opcode.value_or(rc_ack) == rc_ack, {"frame", "opcode"},
                 "an ACK or a NAK has opcode 17, RC_ACK");
  } else if (fault.frame != receipt) {
    site.require(fault.frame == data || !fault.needs_bth(), {"frame", "opcode", "psn", "qp"},
                 "a PFC frame has no opcode, psn or qp");
  }
}

}  // namespace

void refuse_conflicts(const Scenario& scenario, const Document& document) {
  check_top_level(scenario, {&document});
  check_transports(scenario, document);
  std::uint64_t managers_receives = 0;
  for (const std::uint32_t node : scenario.node_numbers()) {
    const Site site{&document, node};
    check_node(scenario.nodes[node], site);
    managers_receives += scenario.nodes[node].cm.receive_depth;
    site.require(managers_receives <= most_posted_receives,
                 {"host.cm.receive_depth", "topology.nodes"},
                 fmt::format("host.cm.receive_depth, summed over the nodes, must not exceed {}",
                             most_posted_receives));
  }
  // Ahead of all that asks where their traffic goes.
  for (std::size_t i = 0; i < scenario.workloads.size(); ++i) {
    scenario.workloads[i]->check(scenario, Site::of_workload(document, i));
  }
  std::optional<fabric::Plan> plan;
  if (scenario.topology.has_switches()) {
    check_switches(plan.emplace(plan_of(scenario)), {&document});
  }
  Resources resources(scenario, plan ? &*plan : nullptr);
  for (std::size_t i = 0; i < scenario.workloads.size(); ++i) {
    scenario.workloads[i]->reserve(resources, Site::of_workload(document, i));
  }
  for (std::size_t i = 0; i < scenario.faults.size(); ++i) {
    check_sender(scenario.faults[i], scenario, Site::of_fault(document, i));
    check_match(scenario.faults[i], Site::of_fault(document, i));
  }
}

}  // namespace nim::scenario
