#include "testbench/workloads/flow/flow_spec.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "testbench/scenario/resources.hpp"
#include "testbench/workloads/common/checks.hpp"
#include "testbench/workloads/flow/flow_layout.hpp"
#include "testbench/workloads/flow/tcp_flow.hpp"

namespace nim::workloads {
namespace {

using scenario::Scenario;
using scenario::Site;

constexpr std::uint64_t most_flows_per_node = 8192;

Bytes largest_frame(const FlowConfig& flow, const scenario::Resources& resources) {
  const Bytes plain = flow.largest_frame(flow.op == WorkOpcode::write_immediate);
  return flow.is_reliable() ? resources.as_sent(plain) : plain;
}

void check_operation(const FlowConfig& flow, const Site& site) {
  const WorkOpcode opcode = flow.op;
  const bool datagram = flow.transport == QpType::ud;
  if (datagram) {
    site.require(flow.connect == Connecting::preset, {"transport", "connect"},
                 R"(transport = "ud" has no connection for connect = "cm" to make)");
    site.require(is_send(opcode), {"transport", "op"},
                 R"(transport = "ud" has only op = "send" and "send_imm")");
    site.require(flow.size <= flow.mtu, {"transport", "size", "mtu"},
                 fmt::format("a datagram is one packet, so size ({}) must not exceed mtu ({})",
                             to_text(flow.size), to_text(flow.mtu)));
  } else if (flow.transport == QpType::uc) {
    site.require(!pulls(flow.op), {"transport", "op"},
                 R"(transport = "uc" has no READ and no atomics)");
    site.require(flow.op != WorkOpcode::write || flow.size > 0_B, {"transport", "op", "size"},
                 "nothing shows whether an empty UC WRITE arrived, so size must be above 0");
  }
  if (is_atomic(opcode)) {
    site.require(flow.size == atomic_size, {"op", "size"}, "the size of an atomic is 8B");
    site.require(flow.sges == 1, {"op", "sges"}, "an atomic has one buffer, so sges must be 1");
  }
  site.require(flow.sges == 1 || flow.sges <= flow.size.value, {"sges", "size"},
               fmt::format("each of sges ({}) entries needs a byte of size ({})", flow.sges,
                           to_text(flow.size)));
  site.require(!flow.inline_data || (!pulls(flow.op) && flow.size <= max_inline(opcode, datagram)),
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
  site.require(sim::Wide{flow.size.value} * flow.count <= most_bytes_per_sender.value,
               {"size", "count"},
               fmt::format("size ({}) x count ({}) must not exceed {}", to_text(flow.size),
                           flow.count, to_text(most_bytes_per_sender)));
}

/// `posted` counts those of earlier flows, and then this one's too.
void check_receives(const FlowConfig& flow, std::uint64_t& posted, const Site& site) {
  if (!takes_a_receive(flow.op)) {
    return;
  }
  const std::uint64_t queues = std::uint64_t{flow.from.size()} * flow.queues();
  const std::uint64_t messages = flow.messages_of_queue(0);
  const std::uint64_t each = std::min<std::uint64_t>(flow.recv_depth, receives_for(flow, messages));
  posted += queues * each;
  site.require(posted <= scenario::most_posted_receives,
               {"recv_depth", "qps", "threads", "count", "from"},
               fmt::format("it would keep {} receives posted on each of {} queues, but all flows "
                           "together may keep {}; lower recv_depth, or set srq = true",
                           each, queues, scenario::most_posted_receives));
}

void check_working_set(const FlowConfig& flow, const Scenario& scenario, const Site& site) {
  if (!flow.working_set) {
    return;
  }
  const auto require = [&site, has = *flow.working_set](Bytes least, scenario::KeysAtFault keys,
                                                        std::string_view what) {
    site.require(has >= least, keys,
                 fmt::format("working_set ({}) must be {} at least, to hold {}", to_text(has),
                             to_text(least), what));
  };
  require(flow.size * flow.lanes(), {"working_set", "size", "qps"}, "a message for each QP");
  const Layout near = requester_layout(flow);
  const Layout far = responder_layout(flow);
  if (near.cycles() && near.buffers() < flow.regions) {
    require(near.working_set_for(share_of(flow.regions, near.qps(), 0)),
            {"working_set", "size", "regions"}, "a message for each region");
  }
  if (receives_are_anonymous(flow) && far.cycles()) {
    require(far.working_set_for(flow.recv_depth), {"working_set", "size", "recv_depth"},
            "recv_depth receives for each queue, as they are in use together on UC, UD or an SRQ");
  }
  const IndexRange landing = pulls(flow.op) ? flow.from : IndexRange{flow.to, flow.to};
  bool is_placed_directly = false;
  for (std::uint32_t node = landing.first; node <= landing.last; ++node) {
    is_placed_directly = is_placed_directly || scenario.nodes[node].places_directly();
  }
  const bool may_land_out_of_turn =
      is_placed_directly && (is_write(flow.op) || flow.op == WorkOpcode::read ||
                             (is_send(flow.op) && scenario.is_selective()));
  if (near.cycles() && (!flow.is_reliable() || may_land_out_of_turn)) {
    require(near.working_set_for(flow.depth), {"working_set", "size", "depth"},
            "depth messages for each QP: on UC and UD, and with direct placement or selective "
            "repeat, messages that "
            "share a buffer could not be told apart");
  }
}

void reserve_end(const FlowConfig& flow, scenario::Resources& resources, const Site& site) {
  resources.check_frame(largest_frame(flow, resources), site);
  const scenario::NodeConfig& node = resources.scenario.nodes[site.node];
  scenario::Resources::OfNode& load = resources.nodes[site.node];
  const std::uint32_t copies = site.node == flow.to ? flow.from.size() : 1;
  load.flows += copies;
  site.require(
      load.flows <= most_flows_per_node, {},
      fmt::format("node {} may take part in {} flows at most", site.node, most_flows_per_node));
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
  if (flow.connect == Connecting::cm && !std::exchange(load.has_manager.at(flow.port), true)) {
    need.regions += node.cm.context_need().regions;
    need.pages += node.cm.context_need().pages;
  }
  add(need.qps, "qps", flow.qps, max_qps, "QPs");
  add(need.regions, "regions", flow.regions, max_regions, "regions");
  for (std::uint32_t copy = 0; copy < copies; ++copy) {
    site.require(
        load.numbers.take(flow.qps, flow.first_qp_of(copy)).has_value(), {"first_qp", "qps"},
        fmt::format("node {} has no {} QP numbers in a row from {} on that earlier flows leave "
                    "free; 24 bits number QPs from {} to {}",
                    site.node, flow.qps,
                    flow.first_qp.value_or(first_qpn.value) + (copy * flow.qps), first_qpn.value,
                    last_qpn.value));
  }

  const Layout layout = site.node == flow.to ? responder_layout(flow) : requester_layout(flow);
  need.pages += layout.pages() * copies;
  resources.check_context(site);
}

}  // namespace

std::vector<scenario::IdleKey> idle_keys_of(const FlowConfig& flow) {
  if (flow.is_tcp) {
    return idle_keys_on_tcp();
  }
  std::vector<scenario::IdleKey> keys;
  constexpr std::string_view only_rc = R"(only transport = "rc" uses it)";
  if (!takes_a_receive(flow.op)) {
    add_idle(keys, {"recv_depth", "recv_start", "srq", "credits", "rnr_retry", "min_rnr_timer"},
             R"(only op = "send", "send_imm" or "write_imm" uses it)");
  } else if (!flow.is_reliable()) {
    add_idle(keys, {"credits", "rnr_retry", "min_rnr_timer"}, only_rc);
  } else if (flow.srq) {
    add_idle(keys, {"credits"}, "a shared receive queue gives none");
  }
  if (!flow.is_reliable()) {
    add_idle(keys, {"timeout", "retry_cnt"}, only_rc);
  }
  if (!pulls(flow.op)) {
    add_idle(keys, {"max_rd_atomic", "fence"},
             R"(only op = "read", "fetch_add" or "cmp_swap" uses it)");
  }
  if (flow.working_set && !requester_layout(flow).cycles() && !responder_layout(flow).cycles()) {
    add_idle(keys, {"working_set"}, "the flow ends before it has been through that many bytes");
  }
  if (flow.inline_data && is_write(flow.op)) {
    add_idle(keys, {"sges"}, "an inline WRITE has no list");
  }
  return keys;
}

void FlowSpec::complete(Scenario& scenario, const Site& site) {
  if (scenario.topology.file) {
    const std::vector<std::uint32_t> nodes = scenario.node_numbers();
    config.from = site.sets("from") ? config.from : IndexRange{nodes[0], nodes[0]};
    config.to = site.sets("to") ? config.to : nodes[1];
  }
  if (config.is_tcp && !site.sets("op")) {
    config.op = WorkOpcode::send;
  }
  if (is_atomic(config.op) && !site.sets("size")) {
    config.size = atomic_size;
  }
}

void FlowSpec::check(const Scenario& scenario, const Site& site) const {
  require_network(scenario, site, "a [[flow]]");
  require_nodes(scenario, site, config.from, {"from"});
  require_nodes(scenario, site, {config.to, config.to}, {"to"});
  site.require(!config.from.contains(config.to), {"from", "to"},
               fmt::format("from and to must differ, but both have node {}", config.to));
  (config.is_tcp ? check_tcp_flow : check_operation)(config, site);
  check_posting(config, site);
}

void FlowSpec::reserve(scenario::Resources& resources, const Site& site) const {
  if (config.is_tcp) {
    reserve_tcp_flow(*this, config, resources, site);
    return;
  }
  resources.check_paths(*this, largest_frame(config, resources), site);
  for (Site end = site; end.node < resources.nodes.size(); ++end.node) {
    if (end.node == config.to || config.from.contains(end.node)) {
      reserve_end(config, resources, end);
    }
  }
  check_receives(config, resources.posted_receives, site);
  check_working_set(config, resources.scenario, site);
}

void FlowSpec::warn(const Scenario& scenario, scenario::Warnings& warnings) const {
  // A batch's last message is signalled if the next batch could not be posted behind it.
  const std::uint64_t batches = std::max<std::uint64_t>(config.assured_depth(0) / config.batch, 1);
  if (const std::uint64_t most = batches * config.batch;
      config.signal_every > most && !config.is_tcp) {
    warnings.push_back(fmt::format(
        "{}signal_every is {}, but depth, batch and window make a QP signal every {} at least",
        key_prefix(), config.signal_every, most));
  }
  if (!config.vlan) {
    warn_of_lost_priority(scenario, Ends::both, warnings);
  }
}

}  // namespace nim::workloads
