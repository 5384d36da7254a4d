#include "testbench/scenario/warnings.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <set>
#include <span>
#include <utility>

#include <fmt/core.h>

#include "testbench/scenario/fabric.hpp"
#include "testbench/scenario/site.hpp"

namespace nim::scenario {
namespace {

void warn_of_idle_keys(const std::vector<IdleKey>& keys, const Settings& settings,
                       std::string_view table, Warnings& warnings) {
  for (const IdleKey& idle : keys) {
    if (last_setting(settings, idle.key) != nullptr) {
      warnings.push_back(fmt::format("{}{} has no effect: {}", table, idle.key, idle.reason));
    }
  }
}

void warn_of_idle_node_keys(const Scenario& scenario, const Settings& settings,
                            Warnings& warnings) {
  for (const Setting& setting : settings) {
    std::span<const NodeConfig> nodes = scenario.nodes;
    std::string_view key = setting.key;
    if (constexpr std::string_view prefix = "node."; key.starts_with(prefix)) {
      std::size_t node = 0;
      const char* const dot = std::from_chars(&key[prefix.size()], key.end(), node).ptr;
      if (dot == key.end() || node >= nodes.size()) {
        continue;
      }
      nodes = nodes.subspan(node, 1);
      key = {dot + 1, key.end()};
    }
    const auto is_idle = [&](const NodeConfig& node) {
      return !why_idle(scenario, node, key).empty();
    };
    if (std::ranges::all_of(nodes, is_idle) && last_setting(settings, setting.key) == &setting) {
      warnings.push_back(
          fmt::format("{} has no effect: {}", setting.key, why_idle(scenario, nodes.front(), key)));
    }
  }
}

void warn_of_idle_fabric_keys(const Scenario& scenario, const Settings& settings,
                              Warnings& warnings) {
  for (const Setting& setting : settings) {
    const std::string_view reason = why_idle_in_fabric(scenario, setting.key);
    if (!reason.empty() && last_setting(settings, setting.key) == &setting) {
      warnings.push_back(fmt::format("{} has no effect: {}", setting.key, reason));
    }
  }
  for (const auto& [node, link] : scenario.own_links) {
    const std::string table = fmt::format("node.{}.link.", node);
    if (link.delay && last_setting(settings, table + "length") != nullptr) {
      warnings.push_back(table + "length has no effect: " +
                         (scenario.topology.file
                              ? "topology.file gives that link a delay; set " + table + "delay"
                              : "link.delay overrides it"));
    }
  }
}

void warn_of_beaten_overrides(const Settings& settings, std::size_t nodes, Warnings& warnings) {
  for (const Setting& setting : settings) {
    if (!setting.overrides || last_setting(settings, setting.key) != &setting) {
      continue;
    }
    std::size_t beaten_by_flags = 0;
    for (std::size_t node = 0; node < nodes; ++node) {
      const Setting* own = last_setting(settings, fmt::format("node.{}.{}", node, setting.key));
      if (own != nullptr && own->overrides && ++beaten_by_flags == nodes) {
        warnings.push_back(setting.key + " has no effect: every node is given its own");
      }
      if (own != nullptr && !own->overrides) {
        warnings.push_back(fmt::format("--set {} does not reach node {}: the file sets {}",
                                       setting.key, node, own->key));
      }
    }
  }
}

bool uses_connection_managers(const Scenario& scenario) {
  return std::ranges::any_of(scenario.workloads,
                             [](const AnySpec& spec) { return spec->uses_connection_managers(); });
}

using Warning = std::optional<std::string>;

Warning slow_reaction(const Scenario& scenario) {
  for (const std::uint32_t node : scenario.node_numbers()) {
    const Rate rate = scenario.link_of(node).rate;
    const std::uint32_t reaction =
        std::max(scenario.nodes[node].nim.pfc.reaction, scenario.switches.pfc.reaction);
    if (reaction > sim::allowed_reaction(rate)) {
      return fmt::format(
          "a pfc.reaction of {} quanta on the link of node {} is above the {} that IEEE 802.3 "
          "allows at {}, which is what automatic headroom covers",
          reaction, node, sim::allowed_reaction(rate), to_text(rate));
    }
  }
  return std::nullopt;
}

Warning one_sided_pfc(const Scenario& scenario, const Traffic& flow, std::uint32_t from) {
  const auto covers = [&](const sim::PauseConfig& pfc) {
    return pfc.lossless().contains(flow.lane.priority);
  };
  const bool requester = covers(scenario.nodes[from].nim.pfc);
  const bool responder = covers(scenario.nodes[flow.to].nim.pfc);
  const bool between = !scenario.topology.has_switches() || covers(scenario.switches.pfc);
  if ((requester || responder) && !(requester && responder && between)) {
    return fmt::format("{}: only part of its path has PFC on priority {}, so it is not lossless",
                       flow.owner, flow.lane.priority.value);
  }
  return std::nullopt;
}

Warning one_sided_dcqcn(const Scenario& scenario, const Traffic& flow, std::uint32_t from) {
  const auto has_dcqcn = [&](std::uint32_t node) {
    return scenario.nodes[node].nim.cc.heeds(rdma::cc::Notification::Kind::cnp);
  };
  const std::uint32_t sender = flow.reads ? flow.to : from;
  const std::uint32_t receiver = flow.reads ? from : flow.to;
  if (flow.carrier == Carrier::rdma && has_dcqcn(sender) && !has_dcqcn(receiver)) {
    return fmt::format("{}: node {} uses DCQCN, but node {} does not and so sends it no CNP",
                       flow.owner, sender, receiver);
  }
  return std::nullopt;
}

Warning sprays_without_reordering(const Scenario& scenario, const Traffic& flow,
                                  std::uint32_t from) {
  const std::uint32_t sender = flow.reads ? flow.to : from;
  const std::uint32_t receiver = flow.reads ? from : flow.to;
  if (flow.carrier == Carrier::rdma &&
      scenario.nodes[sender].nim.multipath != rdma::Multipath::off &&
      scenario.nodes[receiver].nim.reorder_in_effect().mode == ReorderMode::off) {
    return fmt::format(
        R"({}: node {} has nim.multipath, but node {} has nim.reorder.mode = "off", )"
        "so each packet that overtakes another makes it go back N",
        flow.owner, sender, receiver);
  }
  return std::nullopt;
}

Warning one_sided_dctcp(const Scenario& scenario, const Traffic& flow, std::uint32_t from) {
  if (flow.carrier == Carrier::tcp && scenario.nodes[from].tcp.uses_ecn() &&
      !scenario.nodes[flow.to].tcp.uses_ecn()) {
    return fmt::format("{}: node {} uses DCTCP, but node {} does not, so it works as Reno",
                       flow.owner, from, flow.to);
  }
  return std::nullopt;
}

Warning unsprayed_tcp(const Scenario& scenario, const Traffic& flow, std::uint32_t from) {
  if (flow.carrier == Carrier::tcp &&
      (scenario.topology.routing.mode == fabric::Routing::per_packet ||
       scenario.nodes[from].nim.multipath != rdma::Multipath::off)) {
    return fmt::format("{}: only RC is sprayed, so each of its TCP connections keeps to one path",
                       flow.owner);
  }
  return std::nullopt;
}

std::string_view why_tcp_key_is_idle(const Scenario& scenario, const host::tcp::Config& tcp,
                                     std::string_view key) {
  if (!scenario.uses(Carrier::tcp)) {
    return R"(nothing has transport = "tcp")";
  }
  if ((key == "rss_queues" || key == "far_core_factor") && tcp.flow_steering) {
    return "host.tcp.flow_steering is true";
  }
  return key == "probe_slack" && !tcp.rack ? "host.tcp.rack is false" : "";
}

void warn_of_blind_controls(const Scenario& scenario, Warnings& warnings) {
  using rdma::cc::Algorithm;
  if (scenario.any_module([](const Config& nim) {
        return nim.cc.algorithm == Algorithm::hpcc && nim.multipath != rdma::Multipath::off;
      })) {
    warnings.emplace_back(
        "hpcc compares records of one path, so with nim.multipath it learns little of the ports "
        "that only some packets pass");
  }
  if (scenario.uses(Algorithm::hpcc) && !scenario.topology.has_switches()) {
    warnings.emplace_back("hpcc learns of congestion from switches, and this topology has none");
  }
  if (scenario.uses(Algorithm::nscc) && scenario.topology.has_switches() &&
      !scenario.switches.ecn.enabled) {
    warnings.emplace_back("nscc eases off on ECN marks, but switch.ecn.enabled is false");
  }
}

void warn_of_idle_multipath(const Scenario& scenario, Warnings& warnings) {
  if (!scenario.any_module(
          [](const Config& nim) { return nim.multipath != rdma::Multipath::off; })) {
    return;
  }
  if (!scenario.topology.has_switches() || scenario.topology.kind == TopologyKind::star) {
    warnings.emplace_back("nim.multipath has no effect: this topology has one path between nodes");
  } else if (scenario.topology.routing.mode != fabric::Routing::ecmp) {
    warnings.emplace_back(
        R"(nim.multipath chooses paths only under topology.routing = "ecmp"; here the switches do)");
  }
}

/// Settings that are each allowed, but that together take PFC or congestion control away.
void warn_of_disagreements(const Scenario& scenario, Warnings& warnings) {
  if (const Warning warning = slow_reaction(scenario)) {
    warnings.push_back(*warning);
  }
  // Each check speaks once of a flow or a workload.
  std::set<std::pair<std::string, std::size_t>> warned;
  const std::array checks{one_sided_pfc, one_sided_dcqcn, sprays_without_reordering,
                          one_sided_dctcp, unsprayed_tcp};
  for (const Traffic& flow : scenario.traffic_between_nodes()) {
    for (std::size_t check = 0; check < checks.size(); ++check) {
      for (std::uint32_t from = flow.from.first; from <= flow.from.last; ++from) {
        const Warning warning = checks.at(check)(scenario, flow, from);
        if (warning && warned.emplace(flow.owner, check).second) {
          warnings.push_back(*warning);
        }
      }
    }
  }
}

std::string why_dram_is_idle(const NodeConfig& node, std::string_view key) {
  if (node.nim.rdma.context == rdma::ContextHome::host) {
    return R"(nim.rdma.context is "host")";
  }
  return key == "nim.dram.refresh_power" && !node.dram.refresh ? "nim.dram.refresh is false" : "";
}

std::string_view why_transport_key_is_idle(const Scenario& scenario, const Config& nim,
                                           std::string_view key) {
  const bool sets_routing =
      key == "nim.reorder.mode" && scenario.topology.routing.mode == fabric::Routing::per_packet;
  if (!sets_routing &&
      (key.starts_with("nim.cc.") || key.starts_with("nim.reorder.") ||
       key.starts_with("host.setup.") || key == "nim.rdma.ack_interval" ||
       key == "nim.rdma.recovery" || key == "nim.rdma.adaptive_retransmission") &&
      scenario.uses(Carrier::tcp) && !scenario.uses(Carrier::rdma)) {
    return "all traffic is TCP, which host.tcp sets up";
  }
  const bool selective = nim.rdma.is_selective();
  if (key.starts_with("nim.rdma.bitmap") && !selective) {
    return R"(nim.rdma.recovery is not "selective")";
  }
  if (key == "nim.rdma.adaptive_retransmission" && selective) {
    return "selective repeat always probes";
  }
  if ((key == "nim.rdma.least_probe_wait" || key == "nim.cc.base_rtt") && !nim.rdma.adapts() &&
      !nim.tracks_delivery()) {
    return "nothing measures round trips, as nim.rdma.adaptive_retransmission or selective repeat "
           "would";
  }
  if ((key == "nim.cc.fetch_delay" || key == "nim.cc.sample_cycles") && !nim.cc.measures_path() &&
      !nim.cc.own_algorithm) {
    return R"(nim.cc.algorithm is not "hpcc", "timely" or "nscc")";
  }
  if (key == "nim.entropies" && nim.multipath == rdma::Multipath::off) {
    return R"(nim.multipath is "off")";
  }
  if (selective && key.starts_with("nim.reorder.") && key != "nim.reorder.size" &&
      key != "nim.reorder.cell") {
    return "selective repeat places early packets, and finds losses by its own rules";
  }
  if (key.starts_with("nim.reorder.") && key != "nim.reorder.mode" &&
      nim.reorder_in_effect().mode == ReorderMode::off) {
    return R"(nim.reorder.mode is "off")";
  }
  return {};
}

bool sends_receipts(const Scenario& scenario, const Config& nim) {
  return nim.tracks_delivery() ||
         (!scenario.own_keys.empty() && scenario.any_module(&Config::tracks_delivery));
}

}  // namespace

std::vector<IdleKey> idle_keys(const Scenario& scenario) {
  std::vector<IdleKey> keys;
  if (scenario.link.delay && !scenario.topology.file) {
    keys = {{"link.length", "link.delay overrides it"}};
  }
  if (scenario.random_faults.skew == Time{}) {
    keys.push_back({"link.skew_share", "link.skew is 0"});
  }
  if (!scenario.random_faults.mean_time_up) {
    keys.push_back({"link.mean_time_down", "link.mean_time_up is none"});
  }
  return keys;
}

std::string why_idle(const Scenario& scenario, const NodeConfig& node, std::string_view key) {
  if (key.starts_with("nim.dram.")) {
    return why_dram_is_idle(node, key);
  }
  if (constexpr std::string_view tcp = "host.tcp."; key.starts_with(tcp)) {
    return std::string(why_tcp_key_is_idle(scenario, node.tcp, key.substr(tcp.size())));
  }
  const Config& nim = node.nim;
  if (const std::string_view reason = why_transport_key_is_idle(scenario, nim, key);
      !reason.empty()) {
    return std::string(reason);
  }
  if ((key == "nim.cc.cnp_priority" && !sends_receipts(scenario, nim)) ||
      key == "nim.cc.dcqcn.cnp_interval") {
    return nim.cc.heeds(rdma::cc::Notification::Kind::cnp) ? ""
                                                           : R"(nim.cc.algorithm is not "dcqcn")";
  }
  if (constexpr std::string_view cc = "nim.cc."; key.starts_with(cc)) {
    const std::string_view algorithm = key.substr(cc.size(), key.rfind('.') - cc.size());
    if (key.rfind('.') > cc.size() && algorithm != name_of(nim.cc.algorithm)) {
      return fmt::format(R"(nim.cc.algorithm is not "{}")", algorithm);
    }
  }
  if (key.starts_with("nim.ecn.") && key != "nim.ecn.enabled" && !nim.ecn.enabled) {
    return "nim.ecn.enabled is false";
  }
  // Without PFC, xoff and headroom still bound what a priority may hold.
  if (key.starts_with("nim.pfc.") && !nim.pfc.enabled && key != "nim.pfc.enabled" &&
      key != "nim.pfc.xoff" && key != "nim.pfc.headroom") {
    return "nim.pfc.enabled is false";
  }
  if (key == "nim.ets.cap_burst" && nim.ets.caps == Caps{}) {
    return "nim.ets.caps is none";
  }
  if (key == "nim.pfc.priorities" && nim.pfc.mode == sim::PauseMode::global) {
    return R"(nim.pfc.mode is "global")";
  }
  if (key == "host.memory.stall_start" && node.host.memory.stall == Time{}) {
    return "host.memory.stall is 0";
  }
  if (key.starts_with("host.cm.") && !uses_connection_managers(scenario)) {
    return R"(no flow has connect = "cm")";
  }
  return {};
}

std::vector<IdleKey> idle_keys(const port::Fault& fault) {
  std::vector<IdleKey> keys;
  if (fault.action == port::FaultAction::link_down) {
    for (const char* key : {"frame", "opcode", "psn", "qp", "occurrence", "count"}) {
      keys.push_back({key, "a link that is down loses every frame"});
    }
  }
  if (!fault.reorders()) {
    keys.push_back({"delay", R"(only action = "delay" or "duplicate" uses it)"});
  }
  return keys;
}

std::vector<std::string> warnings_about(const Scenario& scenario, const Document& document) {
  Warnings warnings;
  warn_of_beaten_overrides(document.settings, scenario.nodes.size(), warnings);
  warn_of_idle_keys(idle_keys(scenario), document.settings, "", warnings);
  warn_of_idle_node_keys(scenario, document.settings, warnings);
  warn_of_idle_fabric_keys(scenario, document.settings, warnings);
  warn_of_fabric(scenario, warnings);
  for (std::size_t i = 0; i < scenario.workloads.size(); ++i) {
    const WorkloadSpec& spec = *scenario.workloads[i];
    warn_of_idle_keys(spec.idle_keys(), Site::of_workload(document, i).table->settings,
                      spec.key_prefix(), warnings);
    spec.warn(scenario, warnings);
  }
  for (std::size_t i = 0; i < scenario.faults.size(); ++i) {
    const port::Fault& fault = scenario.faults[i];
    warn_of_idle_keys(idle_keys(fault), document.faults[i].settings, "fault." + fault.name + ".",
                      warnings);
  }
  warn_of_disagreements(scenario, warnings);
  warn_of_blind_controls(scenario, warnings);
  warn_of_idle_multipath(scenario, warnings);
  return warnings;
}

}  // namespace nim::scenario
