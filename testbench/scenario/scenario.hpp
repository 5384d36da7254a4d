// A whole, checked description of one run.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "models/dram/config.hpp"
#include "models/host/cm/config.hpp"
#include "models/host/config.hpp"
#include "models/host/tcp/config.hpp"
#include "models/port/config.hpp"
#include "models/port/fault_config.hpp"
#include "models/trust/config.hpp"
#include "nim/config.hpp"
#include "nim/sim/sim_config.hpp"
#include "testbench/scenario/failure_config.hpp"
#include "testbench/scenario/price_config.hpp"
#include "testbench/scenario/topology.hpp"
#include "testbench/scenario/workload_spec.hpp"

namespace nim::scenario {

struct RunConfig {
  std::optional<Time> warmup;
  std::optional<Time> limit;
  Time watchdog = 100_ms;
  bool protocol_check = false;
  Time device_delay = 1_ms;
  Time sample_interval = 10_us;

  void declare(Parameters p) {
    p.add_optional("warmup", warmup, {0_ns, 1'000'000_s}, "none", Origin::assumed,
                   "Rates and latencies leave out what comes before this time");
    p.add_optional("limit", limit, {1_ns, 1'000'000_s}, "none", Origin::assumed,
                   "The run stops unfinished at this time");
    p.add("watchdog", watchdog, {1_us, 1'000'000_s}, Origin::assumed,
          "Time without progress, beyond timeouts and planned gaps, that counts as stuck");
    p.add("protocol_check", protocol_check, Origin::assumed,
          "Hold every frame against the transport's rules; a broken rule fails the run");
    p.add("device_delay", device_delay, {1_ns, 1000_s}, Origin::assumed,
          "For that check: the longest that a frame may wait inside a module");
    p.add("sample_interval", sample_interval, {1_ns, 1000_s}, Origin::assumed,
          "Time between the samples that --series writes");
  }
};

struct NodeConfig {
  Config nim;
  dram::Config dram;
  host::Config host;
  host::cm::Config cm;
  host::tcp::Config tcp;
  PriceConfig price;
  trust::Config boot;

  /// If so, payload may land in any order, and twice.
  [[nodiscard]] bool places_directly() const {
    return nim.reorder_in_effect().mode == ReorderMode::direct_placement;
  }

  void declare(Parameters p) {
    nim.declare(p.scope("nim"));
    dram.declare(p.scope("nim.dram"));
    price.declare(p.scope("nim"));
    boot.declare(p.scope("nim.boot"));
    host.declare(p.scope("host"));
    cm.declare(p.scope("host.cm"));
    tcp.declare(p.scope("host.tcp"));
  }
};

struct Budget {
  std::string metric;  ///< A dotted path into the report, in which `*` stands for any name.
  std::optional<double> min;
  std::optional<double> max;
  std::string where;  ///< File and line of `metric`, for messages.
};

struct Scenario {
  sim::Config sim;
  RunConfig run;  ///< Its keys are under `sim` too.
  TopologyConfig topology;
  port::LinkConfig link;
  port::RandomFaults random_faults;  ///< Its keys are under `link` too.
  std::vector<NodeConfig> nodes{2};  ///< By number. One that is no node's has a copy of the first.
  fabric::SwitchConfig switches;
  fabric::UplinkConfig uplink;
  std::vector<port::LinkConfig> file_links;  ///< Of the nodes, as the topology's file has them.
  /// The links that differ from the rest: by node, and by leaf and spine.
  std::map<std::uint32_t, port::LinkConfig> own_links;
  std::map<std::pair<std::uint32_t, std::uint32_t>, fabric::UplinkConfig> own_uplinks;
  std::set<std::string> own_keys;  ///< Those that were set for one node or uplink alone.
  Functions functions;             ///< Loading copies them to each node.
  std::vector<AnySpec> workloads;  ///< Each `[[flow]]`, and then each `[[workload]]`.
  std::vector<port::Fault> faults;
  std::vector<FailureConfig> failures;
  std::vector<Budget> budgets;
  std::vector<std::string> warnings;  ///< About input that runs, but may not be what was meant.
  std::vector<std::string> files;     ///< That it was read from: the one named, its bases, traces.

  [[nodiscard]] bool has_traffic() const { return !workloads.empty(); }
  /// A topology's file may give some numbers to switches.
  [[nodiscard]] bool has_node(std::uint32_t number) const;
  /// In rising order.
  [[nodiscard]] std::vector<std::uint32_t> node_numbers() const;
  template <class Predicate>
  [[nodiscard]] bool any_module(Predicate holds) const {
    return std::ranges::any_of(nodes, holds, &NodeConfig::nim);
  }
  [[nodiscard]] bool uses(rdma::cc::Algorithm algorithm) const {
    return any_module([algorithm](const Config& nim) { return nim.cc.algorithm == algorithm; });
  }
  /// The nodes agree on it.
  [[nodiscard]] bool is_selective() const { return nodes.front().nim.rdma.is_selective(); }
  /// Of every workload.
  [[nodiscard]] std::vector<Traffic> traffic() const;
  [[nodiscard]] std::vector<Traffic> traffic_between_nodes() const;
  /// Whether some workload has it.
  [[nodiscard]] bool uses(Carrier carrier) const;
  template <class Spec>
  [[nodiscard]] std::vector<const Spec*> all_of_type() const {
    std::vector<const Spec*> found;
    for (const AnySpec& spec : workloads) {
      if (const auto* const same = dynamic_cast<const Spec*>(&*spec)) {
        found.push_back(same);
      }
    }
    return found;
  }
  [[nodiscard]] const port::LinkConfig& link_of(std::uint32_t node) const {
    const auto own = own_links.find(node);
    return own == own_links.end() ? usual_link_of(node) : own->second;
  }
  /// Without the keys of that node alone.
  [[nodiscard]] const port::LinkConfig& usual_link_of(std::uint32_t node) const {
    return node < file_links.size() ? file_links[node] : link;
  }

  /// The keys that belong to no node, flow, workload or fault.
  void declare(Parameters p) {
    sim.declare(p.scope("sim"));
    run.declare(p.scope("sim"));
    topology.declare(p.scope("topology"));
    link.declare(p.scope("link"));
    random_faults.declare(p.scope("link"));
    uplink.declare(p.scope("uplink"));
    switches.declare(p.scope("switch"));
    for (Function& function : functions.declared) {
      function.declare(p.scope("function." + function.name));
    }
  }
};

}  // namespace nim::scenario
