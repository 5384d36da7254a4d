#include "testbench/scenario/cross_checks.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include <fmt/core.h>

#include "nim/sim/quantity_text.hpp"
#include "testbench/applications/application.hpp"
#include "testbench/scenario/fabric.hpp"
#include "testbench/scenario/hardware_checks.hpp"
#include "testbench/scenario/site.hpp"
#include "testbench/workloads/flow_layout.hpp"
#include "testbench/workloads/qp_numbers.hpp"

namespace nim::scenario {
namespace {

using workloads::FlowConfig;
using workloads::FlowOp;
using workloads::FramesConfig;
using workloads::TraceConfig;
using workloads::Traffic;

__extension__ using Wide = unsigned __int128;

constexpr Time longest_schedule = 1'000'000_s;
constexpr std::uint64_t most_flows_per_node = 8192;
/// Each costs the simulator up to 300 B, and they are all posted in no time.
constexpr std::uint64_t most_posted_receives = 32'000'000;
constexpr Bytes most_bytes_per_sender{1ULL << 48U};

Wide picoseconds_to_send(Bytes size, Rate rate) {
  return Wide{size.value} * 8 * picoseconds_per_second / rate.value;
}

void check_schedule(Time start, std::uint64_t count, Wide gap, const Site& site) {
  site.require(start.value + (gap * count) <= longest_schedule.value,
               {"start", "count", "interval", "rate", "size"},
               fmt::format("start + count ({}) x the time from one to the next must not exceed {}",
                           count, to_text(longest_schedule)));
}

void check_ends(const FlowConfig& flow, const Scenario& scenario, const Site& site) {
  site.require(scenario.topology.kind != TopologyKind::tester, {"topology.kind"},
               R"(a [[flow]] needs topology.kind = "direct", "star" or "leaf-spine")");
  const std::size_t last = scenario.nodes.size() - 1;
  const std::string nodes = fmt::format("the nodes of this topology are 0 to {}", last);
  site.require(flow.from.last <= last, {"from"}, nodes);
  site.require(flow.to <= last, {"to"}, nodes);
  site.require(!flow.from.contains(flow.to), {"from", "to"},
               fmt::format("from and to must differ, but both have node {}", flow.to));
}

/// Ethernet, IPv4, UDP, BTH, RETH, ICRC and FCS around a full payload.
Bytes largest_frame(const FlowConfig& flow) {
  return flow.mtu + 78_B + (flow.ip_version == wire::IpVersion::v6 ? 20_B : 0_B) +
         (flow.vlan ? 4_B : 0_B) + (flow.op == FlowOp::write_imm ? 4_B : 0_B);
}

/// `frame` is the largest that the traffic has.
void check_path(const Traffic& flow, Bytes frame, const fabric::Plan& plan, const Site& site) {
  site.require(flow.lane.port.value == 0, {"port"}, "only port 0 of a node is cabled to a switch");
  site.require(frame <= plan.config.max_frame, {"mtu", "ip_version", "vlan", "switch.max_frame"},
               fmt::format("the largest frame of {} ({}, from its mtu) must not exceed "
                           "switch.max_frame ({})",
                           flow.owner, to_text(frame), to_text(plan.config.max_frame)));
  for (std::uint32_t from = flow.from.first; from <= flow.from.last; ++from) {
    site.require(
        plan.connects(from, flow.to), {"from", "to", "uplink.failed"},
        fmt::format("failed uplinks leave no path between node {} on leaf {} and node {} "
                    "on leaf {}",
                    from, plan.nodes[from].at.value, flow.to, plan.nodes[flow.to].at.value));
  }
}

void check_operation(const FlowConfig& flow, const Site& site) {
  const WorkOpcode opcode = flow.opcode();
  const bool datagram = flow.transport == QpType::ud;
  if (datagram) {
    site.require(flow.connect == workloads::Connecting::preset, {"transport", "connect"},
                 R"(transport = "ud" has no connection for connect = "cm" to make)");
    site.require(is_send(opcode), {"transport", "op"},
                 R"(transport = "ud" has only op = "send" and "send_imm")");
    site.require(flow.size <= flow.mtu, {"transport", "size", "mtu"},
                 fmt::format("a datagram is one packet, so size ({}) must not exceed mtu ({})",
                             to_text(flow.size), to_text(flow.mtu)));
  } else if (flow.transport == QpType::uc) {
    site.require(!flow.pulls(), {"transport", "op"},
                 R"(transport = "uc" has no READ and no atomics)");
    site.require(flow.op != FlowOp::write || flow.size > 0_B, {"transport", "op", "size"},
                 "nothing shows whether an empty UC WRITE arrived, so size must be above 0");
  }
  if (is_atomic(opcode)) {
    site.require(flow.size == atomic_size, {"op", "size"}, "the size of an atomic is 8B");
    site.require(flow.sges == 1, {"op", "sges"}, "an atomic has one buffer, so sges must be 1");
  }
  site.require(flow.sges == 1 || flow.sges <= flow.size.value, {"sges", "size"},
               fmt::format("each of sges ({}) entries needs a byte of size ({})", flow.sges,
                           to_text(flow.size)));
  site.require(!flow.inline_data || (!flow.pulls() && flow.size <= max_inline(opcode, datagram)),
               {"inline", "op", "size", "transport"},
               "inline is for a write or datagram of up to 220B, or another send of up to 236B");
}

void check_posting(const FlowConfig& flow, const Site& site) {
  site.require(!flow.rate || !flow.interval, {"rate", "interval"},
               "give rate or interval, not both");
  if (flow.rate) {
    site.require(flow.size > 0_B, {"rate", "size"}, "rate counts payload, so size must be above 0");
    check_schedule(flow.start, flow.count, picoseconds_to_send(flow.size, *flow.rate), site);
  } else if (flow.interval) {
    check_schedule(flow.start, flow.count, flow.interval->value, site);
  }
  site.at_most("batch", flow.batch, "depth", flow.depth);
  site.at_most("threads", flow.threads, "qps", flow.qps);
  if (flow.window) {
    site.require(flow.workers() * flow.batch <= *flow.window, {"window", "threads", "batch"},
                 fmt::format("the threads share out the window, so threads ({}) x batch ({}) must "
                             "not exceed window ({})",
                             flow.workers(), flow.batch, *flow.window));
  }
  site.require(Wide{flow.size.value} * flow.count <= most_bytes_per_sender.value, {"size", "count"},
               fmt::format("size ({}) x count ({}) must not exceed {}", to_text(flow.size),
                           flow.count, to_text(most_bytes_per_sender)));
}

/// `posted` counts those of earlier flows, and then this one's too.
void check_receives(const FlowConfig& flow, std::uint64_t& posted, const Site& site) {
  if (!takes_a_receive(flow.opcode())) {
    return;
  }
  const std::uint64_t queues =
      std::uint64_t{flow.from.size()} * (flow.srq ? flow.workers() : flow.lanes());
  const std::uint64_t messages = flow.srq ? flow.messages_of_worker(0) : flow.messages_of_lane(0);
  const std::uint64_t each =
      std::min<std::uint64_t>(flow.recv_depth, workloads::receives_for(flow, messages));
  posted += queues * each;
  site.require(posted <= most_posted_receives, {"recv_depth", "qps", "threads", "count", "from"},
               fmt::format("it would keep {} receives posted on each of {} queues, but all flows "
                           "together may keep {}; lower recv_depth, or set srq = true",
                           each, queues, most_posted_receives));
}

/// What the flows so far ask of one node.
struct NodeLoad {
  std::uint64_t flows = 0;
  ContextNeed context;
  std::array<bool, port_count> has_manager{};
  workloads::QpNumbers numbers;
};

void check_context(const ContextNeed& need, const NodeConfig& node, const Site& site) {
  site.require(node.nim.rdma.context == rdma::ContextHome::host || need.size() <= node.dram.size,
               {"qps", "regions", "page_size", "size", "count", "file", "nim.dram.size"},
               fmt::format("the context of node {} is {}, but nim.dram.size is {} B", site.node,
                           need.arithmetic(), node.dram.size.value));
}

void check_capacity(const FlowConfig& flow, const NodeConfig& node, std::uint32_t copies,
                    NodeLoad& load, const Site& site) {
  ContextNeed& need = load.context;
  const auto add = [&](std::uint64_t& sum, std::string_view key, std::uint64_t each,
                       std::uint64_t most, std::string_view what) {
    const std::uint64_t own = each * copies;
    site.require(
        sum + own <= most, {key},
        fmt::format("node {} would have {} + {} of other flows = {} {}, but 24 bits number {}",
                    site.node, own, sum, sum + own, what, most));
    sum += own;
  };
  if (flow.connect == workloads::Connecting::cm &&
      !std::exchange(load.has_manager.at(flow.port), true)) {
    need.regions += node.cm.context_need().regions;
    need.pages += node.cm.context_need().pages;
  }
  add(need.qps, "qps", flow.qps, max_qps, "QPs");
  add(need.regions, "regions", flow.regions, max_regions, "regions");
  for (std::uint32_t copy = 0; copy < copies; ++copy) {
    site.require(
        load.numbers.take(flow, copy).has_value(), {"first_qp", "qps"},
        fmt::format("node {} has no {} QP numbers in a row from {} on that earlier flows leave "
                    "free; 24 bits number QPs from {} to {}",
                    site.node, flow.qps,
                    flow.first_qp.value_or(first_qpn.value) + (copy * flow.qps), first_qpn.value,
                    last_qpn.value));
  }

  const workloads::Layout layout =
      site.node == flow.to ? workloads::responder_layout(flow) : workloads::requester_layout(flow);
  need.pages += layout.pages() * copies;
  check_context(need, node, site);
}

void check_frame_size(std::string_view owner, Bytes frame, const NodeConfig& node,
                      const Site& site) {
  const Bytes max_frame = node.nim.ingress.max_frame;
  site.require(frame <= max_frame, {"mtu", "ip_version", "vlan", "nim.ingress.max_frame"},
               fmt::format("the largest frame of {} ({}, from its mtu) must not exceed "
                           "nim.ingress.max_frame of node {} ({})",
                           owner, to_text(frame), site.node, to_text(max_frame)));
}

void check_end(const FlowConfig& flow, const NodeConfig& node, NodeLoad& load, const Site& site) {
  check_frame_size(flow.traffic().owner, largest_frame(flow), node, site);
  const std::uint32_t copies = site.node == flow.to ? flow.from.size() : 1;
  load.flows += copies;
  site.require(
      load.flows <= most_flows_per_node, {},
      fmt::format("node {} may take part in {} flows at most", site.node, most_flows_per_node));
  check_capacity(flow, node, copies, load, site);
}

/// What a workload must fit into.
struct Ground {
  const Scenario& scenario;
  const std::optional<fabric::Plan>& plan;
  std::vector<NodeLoad>& loads;
};

void check(const TraceConfig& trace, const Ground& ground, Site site) {
  site.require(ground.scenario.topology.kind != TopologyKind::tester, {"topology.kind"},
               R"(a flow list or a trace needs topology.kind = "direct", "star" or "leaf-spine")");
  site.require(trace.timing != workloads::TraceTiming::as_recorded || trace.content->has_times,
               {"timing"}, "the file has no column time_ns");
  FlowConfig flow = trace.as_flow();
  for (const workloads::TraceQp& qp : trace.content->qps) {
    if (std::ranges::count(qp.rows, WorkOpcode::write_immediate, &workloads::TraceRow::opcode) >
        0) {
      flow.op = FlowOp::write_imm;  // It has the longest headers.
    }
  }
  if (ground.plan) {
    for (const Traffic& traffic : trace.traffic()) {
      check_path(traffic, largest_frame(flow), *ground.plan, site);
    }
  }
  for (const auto& [number, share] : trace.shares_by_node()) {
    const NodeConfig& node = ground.scenario.nodes[number];
    NodeLoad& load = ground.loads[number];
    site.node = number;
    check_frame_size("workload " + trace.name, largest_frame(flow), node, site);
    site.require(share.memory <= most_bytes_per_sender, {"file"},
                 fmt::format("the messages of node {} must not exceed {}", number,
                             to_text(most_bytes_per_sender)));
    load.context.qps += share.qps;
    load.context.pages += pages_touched({}, share.memory, flow.page_size);
    site.require(++load.context.regions <= max_regions && load.numbers.take({.qps = share.qps}, 0),
                 {"file"},
                 fmt::format("node {} has no room left for a region and {} QP numbers in a row",
                             number, share.qps));
    check_context(load.context, node, site);
  }
}

void check(const workloads::ApplicationConfig& config, const Ground& ground, Site site) {
  Bytes frame;
  for (const applications::Need& need : config.application().needs(ground.scenario)) {
    const NodeConfig& node = ground.scenario.nodes.at(need.node);
    NodeLoad& load = ground.loads[need.node];
    site.node = need.node;
    frame = std::max(frame, need.largest_frame);
    check_frame_size("workload " + config.name, need.largest_frame, node, site);
    load.context.qps += need.qps;
    load.context.regions += need.regions;
    load.context.pages += need.pages;
    site.require(load.context.regions <= max_regions && load.numbers.take({.qps = need.qps}, 0), {},
                 fmt::format("node {} has no room left for {} regions and {} QP numbers in a row",
                             need.node, need.regions, need.qps));
    check_context(load.context, node, site);
  }
  if (ground.plan) {
    for (const Traffic& traffic : applications::traffic_of(config, ground.scenario)) {
      check_path(traffic, frame, *ground.plan, site);
    }
  }
}

/// Ahead of all that asks where their traffic goes.
void check_applications(const Scenario& scenario, const Document& document) {
  for (std::size_t i = 0; i < scenario.workloads.size(); ++i) {
    if (const auto* const config = workloads::as_application(scenario.workloads[i])) {
      const Site site{&document, 0, &document.workloads[i], "workload." + config->name + "."};
      site.require(scenario.topology.kind != TopologyKind::tester, {"topology.kind"},
                   R"(an application needs topology.kind = "direct", "star" or "leaf-spine")");
      config->application().check(scenario,
                                  [&site](bool holds, KeysAtFault keys, std::string_view rule) {
                                    site.require(holds, keys, rule);
                                  });
    }
  }
}

void check(const FramesConfig& frames, const Ground& ground, const Site& site) {
  const Scenario& scenario = ground.scenario;
  site.require(scenario.topology.kind == TopologyKind::tester, {"topology.kind"},
               "a frames workload needs topology.kind = \"tester\"");
  const ingress::Forwarding forward = scenario.nodes.front().nim.ingress.forward;
  if (frames.to == workloads::FrameTarget::other_port) {
    site.require(forward != ingress::Forwarding::none, {"to", "nim.ingress.forward"},
                 R"(to = "other-port" needs nim.ingress.forward = "other-mac" or "non-roce")");
  } else {
    site.require(forward != ingress::Forwarding::non_roce, {"to", "nim.ingress.forward"},
                 R"(to = "host" needs nim.ingress.forward = "none" or "other-mac")");
  }
  constexpr Bytes preamble_and_gap = 20_B;
  const Wide back_to_back = picoseconds_to_send(frames.size + preamble_and_gap, scenario.link.rate);
  const Wide interval = frames.interval.value_or(Time{}).value;
  check_schedule(frames.start, frames.count, interval > back_to_back ? interval : back_to_back,
                 site);
}

}  // namespace

void refuse_conflicts(const Scenario& scenario, const Document& document) {
  check_top_level(scenario, {&document});
  std::uint64_t managers_receives = 0;
  for (std::uint32_t node = 0; node < scenario.nodes.size(); ++node) {
    const Site site{&document, node};
    check_node(scenario.nodes[node], site);
    managers_receives += scenario.nodes[node].cm.receive_depth;
    site.require(managers_receives <= most_posted_receives,
                 {"host.cm.receive_depth", "topology.nodes"},
                 fmt::format("host.cm.receive_depth, summed over the nodes, must not exceed {}",
                             most_posted_receives));
  }
  check_applications(scenario, document);
  std::optional<fabric::Plan> plan;
  if (scenario.topology.has_switches()) {
    check_switches(plan.emplace(plan_of(scenario)), {&document});
  }
  std::vector<NodeLoad> loads(scenario.nodes.size());
  std::uint64_t receives = 0;
  for (std::size_t i = 0; i < scenario.flows.size(); ++i) {
    const FlowConfig& flow = scenario.flows[i];
    Site site{&document, 0, &document.flows[i], "flow." + flow.name + "."};
    check_ends(flow, scenario, site);
    if (plan) {
      check_path(flow.traffic(), largest_frame(flow), *plan, site);
    }
    check_operation(flow, site);
    check_posting(flow, site);
    for (; site.node < scenario.nodes.size(); ++site.node) {
      if (site.node == flow.to || flow.from.contains(site.node)) {
        check_end(flow, scenario.nodes[site.node], loads[site.node], site);
      }
    }
    check_receives(flow, receives, site);
  }
  for (std::size_t i = 0; i < scenario.workloads.size(); ++i) {
    const Table& table = document.workloads[i];
    const Site site{&document, 0, &table, "workload." + table.name + "."};
    std::visit([&](const auto& config) { check(config, {scenario, plan, loads}, site); },
               scenario.workloads[i]);
  }
}

}  // namespace nim::scenario
