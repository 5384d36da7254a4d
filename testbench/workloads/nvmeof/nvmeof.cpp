// What a workload of kind `nvmeof` asks of a scenario; see docs/guides/storage.md.
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <fmt/core.h>

#include "testbench/workloads/common/checks.hpp"
#include "testbench/workloads/flow/flow_spec.hpp"
#include "testbench/workloads/nvmeof/endpoint.hpp"
#include "testbench/workloads/nvmeof/storage.hpp"

namespace nim::workloads::nvmeof {
namespace {

/// Each takes about a kilobyte of the simulator's memory.
constexpr std::uint64_t most_entries = std::uint64_t{1} << 22U;

bool overlap(IndexRange a, IndexRange b) { return a.first <= b.last && b.first <= a.last; }

class Nvmeof final : public system::Startable {
 public:
  void declare(Parameters p) override { config_.declare(p); }

  [[nodiscard]] std::vector<scenario::IdleKey> idle_keys() const override {
    std::vector<scenario::IdleKey> keys;
    config_.tcp.add_idle_keys(keys);
    if (config_.duration) {
      keys.push_back({"count", "there is a duration"});
    }
    if (config_.read_share == 0) {
      keys.push_back({"read_latency", "read_share is 0"});
    }
    if (config_.read_share == 1) {
      keys.push_back({"write_latency", "read_share is 1"});
    }
    if (!config_.tcp.is_tcp() &&
        (config_.read_share == 1 || config_.block_size <= config_.in_capsule_size)) {
      keys.push_back({"max_rd_atomic", config_.read_share == 1 ? "read_share is 1"
                                                               : "a block fits in_capsule_size"});
    }
    return keys;
  }

  [[nodiscard]] bool uses_connection_managers() const override { return !config_.tcp.is_tcp(); }
  [[nodiscard]] scenario::Carrier carrier() const override { return config_.tcp.transport; }

  void complete(scenario::Scenario& scenario, const scenario::Site& site) override {
    if (scenario.topology.file) {
      const std::vector<std::uint32_t> nodes = scenario.node_numbers();
      config_.initiators =
          site.sets("initiators") ? config_.initiators : IndexRange{nodes[0], nodes[0]};
      config_.targets = site.sets("targets") ? config_.targets : IndexRange{nodes[1], nodes[1]};
    }
  }

  void check(const scenario::Scenario& scenario, const scenario::Site& site) const override {
    require_network(scenario, site, "an application");
    require_nodes(scenario, site, config_.initiators, {"initiators", "topology.nodes"});
    require_nodes(scenario, site, config_.targets, {"targets", "topology.nodes"});
    site.require(
        !overlap(config_.initiators, config_.targets), {"initiators", "targets"},
        "no node can be among both initiators and targets, as a module does not loop back");
    site.require(config_.block_size % sector_size == 0_B, {"block_size"},
                 "block_size must be a multiple of 512 B");
    site.require(config_.in_capsule_size % capsule_unit == 0_B, {"in_capsule_size"},
                 "in_capsule_size must be a multiple of 16 B");
    const std::uint64_t entries =
        std::uint64_t{config_.initiators.size()} * config_.targets.size() *
        (admin_entries + (std::uint64_t{config_.queues} * config_.entries_of({1})));
    site.require(
        entries <= most_entries, {"initiators", "targets", "queues", "queue_depth"},
        fmt::format("the queues of all initiators and targets would have {} entries, and {} is "
                    "the most",
                    entries, most_entries));
    check_service_port(scenario, site);
  }

  [[nodiscard]] std::vector<scenario::Need> needs(
      const scenario::Scenario& scenario) const override {
    std::vector<scenario::Need> all;
    const auto add = [&](IndexRange nodes, std::uint32_t peers, bool initiates) {
      ContextNeed each_peer;
      for (const QueueId queue : {admin_queue, QueueId{1}}) {
        const std::uint64_t queues = queue == admin_queue ? 1U : config_.queues;
        const EndpointShape shape = initiates ? shape_at_initiator(config_, queue)
                                              : shape_at_target(config_, config_.entries_of(queue));
        // Each of an initiator's buffers has a key of its own, and lies within a page.
        const std::uint64_t keys = initiates ? shape.buffers : 0U;
        each_peer.regions += queues * (1 + keys);
        each_peer.pages += queues * (pages_for(shape.memory()) + keys);
      }
      for (std::uint32_t node = nodes.first; node <= nodes.last; ++node) {
        if (config_.tcp.is_tcp()) {
          all.push_back(tcp::need_of(scenario, node, config_.threads_for(peers)));
          continue;
        }
        const ContextNeed manager = scenario.nodes.at(node).cm.context_need();
        all.push_back({.node = node,
                       .qps = peers * (config_.queues + 1),
                       .regions = (each_peer.regions * peers) + manager.regions,
                       .pages = (each_peer.pages * peers) + manager.pages,
                       .largest_frame = config_.qp_settings().largest_frame()});
      }
    };
    add(config_.initiators, config_.targets.size(), true);
    add(config_.targets, config_.initiators.size(), false);
    return all;
  }

  [[nodiscard]] std::vector<scenario::Traffic> traffic(
      const scenario::Scenario& /*scenario*/) const override {
    std::vector<scenario::Traffic> all;
    const auto add = [&](IndexRange from, IndexRange to) {
      for (std::uint32_t node = to.first; node <= to.last; ++node) {
        all.push_back({.from = from, .to = node, .lane = config_.qp_settings().lane()});
      }
    };
    add(config_.initiators, config_.targets);
    add(config_.targets, config_.initiators);
    return all;
  }

  void postpone(Time delay) override { config_.start += delay; }

  [[nodiscard]] std::unique_ptr<system::Workload> start(
      system::StartContext& context) const override {
    return std::make_unique<Storage>(*this, config_, context);
  }

 private:
  void check_service_port(const scenario::Scenario& scenario, const scenario::Site& site) const {
    const std::string rule =
        fmt::format("a target's service_port {} is taken", config_.service_port);
    for (const Nvmeof* const rival : scenario.all_of_type<Nvmeof>()) {
      if (rival == this) {
        break;
      }
      if (rival->config_.service_port == config_.service_port && rival->carrier() == carrier()) {
        site.require(!overlap(rival->config_.targets, config_.targets), {"service_port", "targets"},
                     fmt::format("{} by workload {}; give another", rule, rival->name));
      }
    }
    // Each sender of a flow takes the next port of its receiver, counting from 1.
    std::vector<std::uint64_t> taken(config_.targets.size());
    for (const FlowSpec* const spec : scenario.all_of_type<FlowSpec>()) {
      const FlowConfig& flow = spec->config;
      if (spec->uses_connection_managers() && uses_connection_managers() &&
          config_.targets.contains(flow.to)) {
        std::uint64_t& ports = taken[flow.to - config_.targets.first];
        ports += flow.from.size();
        site.require(ports < config_.service_port, {"service_port", "targets"},
                     fmt::format("{} by flow {}; give a higher one", rule, spec->name));
      }
    }
  }

  Config config_;
};

}  // namespace

scenario::AnySpec default_spec() { return scenario::AnySpec(Nvmeof{}); }

}  // namespace nim::workloads::nvmeof
