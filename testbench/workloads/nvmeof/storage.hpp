// A running workload of kind `nvmeof`.
#pragma once

#include <algorithm>
#include <deque>
#include <utility>
#include <vector>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "testbench/workloads/nvmeof/association.hpp"
#include "testbench/workloads/nvmeof/target.hpp"
#include "testbench/workloads/nvmeof/wire_share.hpp"

namespace nim::workloads::nvmeof {

class Storage final : public system::Workload {
 public:
  /// `config` must outlive it.
  Storage(const scenario::WorkloadSpec& spec, const Config& config, system::StartContext& context)
      : Workload(spec),
        config_(config),
        meter_(config, context.warmup()),
        setup_{config, meter_, context.node(config.targets.first).data_check,
               context.scenario.sim.payload,
               context.take_streams(std::uint64_t{2} * config.targets.size())},
        patience_(config.tcp.is_tcp() ? tcp::patience_in(context.scenario)
                                      : waits_of(config.retries, Connecting::cm).sum()) {
    for (std::uint32_t node = config.targets.first; node <= config.targets.last; ++node) {
      Station& station = add_station(context, node, config.initiators);
      targets_.push_back(config.tcp.is_tcp() ? make_tcp_target(station, context.seed())
                                             : make_rdma_target(station));
    }
    const std::uint64_t seed =
        sim::RandomStream(context.seed(), spec.name).up_to(~std::uint64_t{0});
    for (std::uint32_t node = config.initiators.first; node <= config.initiators.last; ++node) {
      Station& station = add_station(context, node, config.targets);
      for (const std::unique_ptr<Target>& target : targets_) {
        associations_.emplace_back(station, *target, seed, [this](Time now) { on_ready(now); });
      }
    }
  }

  /// With a duration, the items are its nanoseconds.
  [[nodiscard]] std::uint64_t items() const override {
    const auto duration = config_.duration;
    return duration ? *duration / 1_ns : config_.count * config_.io_queues();
  }
  [[nodiscard]] std::uint64_t items_done() const override {
    return config_.duration
               ? std::min(items(), excess(meter_.last_completion(), meter_.started()) / 1_ns)
               : meter_.commands();
  }

  [[nodiscard]] Time longest_silence() const override {
    const MediaConfig media = config_.media;
    Time connecting;
    for (const Station& station : stations_) {
      const host::cm::Config& cm = station.node().managers.config();
      connecting = std::max(connecting, cm.connect_timeout() + cm.message_cost);
    }
    // A thread fills its queues before it polls.
    const Time filling =
        config_.initiator_cost * config_.queue_depth * config_.queues * config_.targets.size();
    return config_.start + connecting + filling +
           std::max(media.read_latency, media.write_latency) +
           (media.bandwidth ? sim::time_to_send(config_.block_size, *media.bandwidth) : Time{}) +
           patience_;
  }

  [[nodiscard]] std::pair<Time, Time> active() const override {
    return {meter_.started() == Time::never() ? config_.start : meter_.started(),
            is_finished() ? meter_.last_completion() : Time::never()};
  }
  [[nodiscard]] Time first_work() const override { return config_.start; }
  /// The starting signal goes to all nodes.
  [[nodiscard]] bool leaves_nodes_apart() const override {
    return meter_.started() != Time::never();
  }

  void describe_unfinished(std::vector<std::string>& out) const override {
    std::vector<std::string> left;
    const bool has_started = meter_.started() != Time::never();
    for (const Association& association : associations_) {
      // Before the start, those that are connected only wait for the rest.
      if (std::string words = association.work_left();
          !words.empty() && (has_started || !association.is_connected())) {
        left.push_back(std::move(words));
      }
    }
    if (!left.empty()) {
      out.push_back(fmt::format(
          "workload {}: after {} commands, {}{}", spec().name, meter_.commands(), left.front(),
          left.size() > 1 ? fmt::format("; {} more pairs have work left", left.size() - 1) : ""));
    }
  }

  [[nodiscard]] bool keep_flow_rows() override {
    std::ranges::for_each(associations_, &Association::keep_rows);
    return true;
  }
  void add_flow_rows(const system::FlowRows& rows) const override {
    for (const Association& association : associations_) {
      for (const system::FlowRow& row : association.rows()) {
        rows.add(row);
      }
    }
  }

  [[nodiscard]] system::OwnLimits own_limits() const override {
    const std::uint64_t in_a_row =
        std::max<std::uint64_t>(1, meter_.commands() / config_.io_queues() / config_.queue_depth);
    const bool mostly_reads = config_.read_share * to_ns(config_.media.read_latency) >=
                              (1 - config_.read_share) * to_ns(config_.media.write_latency);
    const std::string latency_key = mostly_reads ? "read_latency" : "write_latency";
    const std::uint64_t queues_of_a_node =
        std::uint64_t{config_.queues} * std::min(config_.initiators.size(), config_.targets.size());
    system::OwnLimits own{
        .limits = {{system::OwnLimit::Kind::delay,
                    config_.targets.first,
                    "the latency of the storage media",
                    {latency_key},
                    (mostly_reads ? config_.media.read_latency : config_.media.write_latency) *
                        in_a_row}},
        .trips_in_a_row = in_a_row,
        .has_work_for_more_threads = queues_of_a_node >= std::uint64_t{2} * config_.threads,
        .cost_keys = [targets = config_.targets](std::uint32_t node) {
          return std::vector<std::string>{targets.contains(node) ? "target_cost"
                                                                 : "initiator_cost"};
        }};
    if (config_.tcp.is_tcp()) {
      own.tcp.emplace(system::TcpWaits{.connections_key = "queues"});
    }
    for (const std::unique_ptr<Target>& target : targets_) {
      target->media.add_limits(target->station.node().id.value, own.limits);
      if (own.tcp) {
        target->add_waits(*own.tcp);
      }
    }
    for (const Association& association : associations_) {
      own.limits.push_back(association.window(latency_key));
    }
    return own;
  }

  void measure(nlohmann::ordered_json& entry, scenario::Warnings& warnings) const override {
    const bool finished = is_finished();
    if (finished) {
      warnings = meter_.warnings();
    }
    entry["kind"] = spec().kind;
    meter_.measure(entry, finished, effort().of_busiest);
    const auto share = [&](IndexRange nodes, WireShare::Way way) {
      const std::optional<double> part = share_.of(nodes, way);
      return part && finished ? nlohmann::ordered_json(*part) : nlohmann::ordered_json();
    };
    using enum WireShare::Way;
    entry["wire_share"] = {{"into_initiators", share(config_.initiators, in)},
                           {"from_initiators", share(config_.initiators, out)},
                           {"into_targets", share(config_.targets, in)},
                           {"from_targets", share(config_.targets, out)}};
  }

 private:
  Station& add_station(system::StartContext& context, std::uint32_t node, IndexRange peers) {
    Station& station = stations_.emplace_back(setup_, node, peers, context);
    share_.watch(station, context);
    return station;
  }

  /// All queues start together, so that no figure holds another's set-up.
  void on_ready(Time now) {
    const std::optional<Time> start = signal_.on_ready(now);
    if (!start) {
      return;
    }
    const auto duration = config_.duration;
    meter_.on_start(*start);
    share_.open(meter_.begin(), duration ? *start + *duration : Time::never());
    for (Association& association : associations_) {
      association.begin_io(*start);
    }
  }

  [[nodiscard]] bool is_finished() const {
    return std::ranges::all_of(associations_,
                               [](const Association& each) { return each.work_left().empty(); });
  }

  const Config& config_;
  Meter meter_;
  Setup setup_;
  Time patience_;
  WireShare share_;
  std::deque<Station> stations_;
  std::vector<std::unique_ptr<Target>> targets_;
  std::deque<Association> associations_;
  StartingSignal signal_{config_.io_queues()};
};

}  // namespace nim::workloads::nvmeof
