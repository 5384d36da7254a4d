#include "testbench/workloads/trace/trace_spec.hpp"

#include <algorithm>
#include <set>
#include <tuple>

#include <fmt/core.h>

#include "testbench/workloads/common/checks.hpp"
#include "testbench/workloads/trace/slowdown_meter.hpp"

namespace nim::workloads {
namespace {

void check_rows_for_tcp(const TraceFile& file, const scenario::Site& site) {
  tcp::check_connections(file.qps.size(), site, {"transport"});
  for (const TraceQp& qp : file.qps) {
    const auto require = [&](bool holds, std::string_view what) {
      if (!holds) {
        site.require(
            false, {"transport", "op"},
            fmt::format(
                "TCP carries only bytes that are written, but from node {} to node {} there is {}",
                qp.from, qp.to, what));
      }
    };
    require(qp.transport == QpType::rc, "a message on UC");
    require(std::ranges::none_of(qp.rows, pulls, &TraceRow::opcode), "a READ or an atomic");
    require(std::ranges::count(qp.rows, 0_B, &TraceRow::size) == 0, "a message of 0 B");
  }
}

std::vector<scenario::Need> needs_on_tcp(const TraceConfig& config,
                                         const scenario::Scenario& scenario) {
  std::set<std::size_t> lanes;
  for (const TraceQp& qp : config.content->qps) {
    lanes.insert(config.qp_settings(qp).lane().index());
  }
  std::vector<scenario::Need> all;
  for (const auto& [node, share] : config.shares_by_node()) {
    const std::uint32_t threads = std::min(2 * config.threads, share.qps);
    all.push_back(tcp::need_of(scenario, node, threads * static_cast<std::uint32_t>(lanes.size())));
  }
  return all;
}

}  // namespace

void TraceSpec::settle_transport(const scenario::Scenario& scenario, const scenario::Site& site) {
  if (!config.tcp.is_tcp()) {
    return;
  }
  constexpr std::uint32_t threads_to_fill_a_link = 16;
  constexpr Bytes ipv4_and_tcp_headers = 52_B;
  if (!site.sets("threads")) {
    config.threads = threads_to_fill_a_link;
    config.threads_follow_cores = true;
  }
  for (const scenario::NodeConfig& node : scenario.nodes) {
    config.mss = std::min(config.mss.value_or(Bytes::never()), node.tcp.mtu - ipv4_and_tcp_headers);
  }
}

void TraceSpec::check(const scenario::Scenario& scenario, const scenario::Site& site) const {
  require_network(scenario, site, "a flow list or a trace");
  site.require(config.timing != TraceTiming::as_recorded || config.content->has_times, {"timing"},
               "the file has no column time_ns");
  if (config.tcp.is_tcp()) {
    check_rows_for_tcp(*config.content, site);
  }
  for (const auto& [node, share] : config.shares_by_node()) {
    site.require(share.memory <= most_bytes_per_sender, {"file"},
                 fmt::format("the messages of node {} must not exceed {}", node,
                             to_text(most_bytes_per_sender)));
  }
}

std::vector<scenario::Traffic> TraceSpec::traffic(const scenario::Scenario& /*scenario*/) const {
  std::vector<scenario::Traffic> all;
  std::set<std::tuple<std::uint32_t, std::uint32_t, std::optional<std::uint8_t>, PortId, bool>>
      seen;
  for (const TraceQp& qp : config.content->qps) {
    for (const bool reads : {false, true}) {
      if ((reads ? qp.has_reads : qp.has_others) &&
          seen.emplace(qp.from, qp.to, qp.priority, qp.port, reads).second) {
        all.push_back({{qp.from, qp.from}, qp.to, config.qp_settings(qp).lane(), reads});
      }
    }
  }
  return all;
}

std::vector<scenario::Need> TraceSpec::needs(const scenario::Scenario& scenario) const {
  if (config.tcp.is_tcp()) {
    return needs_on_tcp(config, scenario);
  }
  const bool writes_with_immediate =
      std::ranges::any_of(config.content->qps, [](const TraceQp& qp) {
        return std::ranges::count(qp.rows, WorkOpcode::write_immediate, &TraceRow::opcode) > 0;
      });
  std::vector<scenario::Need> all;
  for (const auto& [node, share] : config.shares_by_node()) {
    all.push_back({node, share.qps, 1, pages_touched({}, share.memory, TraceConfig::page_size),
                   config.qp_settings({}).largest_frame(writes_with_immediate)});
  }
  return all;
}

std::vector<scenario::IdleKey> TraceSpec::idle_retry_keys() const {
  std::vector<scenario::IdleKey> keys;
  config.tcp.add_idle_keys(keys);
  if (config.tcp.is_tcp()) {
    return keys;
  }
  bool has_rc = false;
  for (const TraceQp& qp : config.content->qps) {
    if (qp.transport == QpType::rc && qp.receives > 0) {
      return keys;
    }
    has_rc = has_rc || qp.transport == QpType::rc;
  }
  const std::string_view reason =
      has_rc ? "none of its messages on RC takes a receive" : "none of its messages is on RC";
  add_idle(keys, {"rnr_retry", "min_rnr_timer"}, reason);
  if (!has_rc) {
    add_idle(keys, {"timeout", "retry_cnt"}, reason);
  }
  return keys;
}

std::vector<scenario::IdleKey> TraceSpec::idle_keys() const {
  std::vector<scenario::IdleKey> keys = idle_retry_keys();
  if (!config.tcp.is_tcp() && std::ranges::none_of(config.content->qps, [](const TraceQp& qp) {
        return std::ranges::any_of(qp.rows, pulls, &TraceRow::opcode);
      })) {
    keys.push_back({"max_rd_atomic", "none of its messages is a READ or an atomic"});
  }
  if (config.content->qps.front().priority) {
    keys.push_back({"priority", "the file gives each flow its own"});
  }
  return keys;
}

ProbeSets TraceSpec::probes(const IdealTimes& ideal, const fabric::Plan* /*plan*/) const {
  // With more sizes of one kind than this, a ladder of sizes is measured in their place.
  constexpr std::size_t most_exact_sizes = 64;
  ProbeSets sets;
  for (const TraceQp& qp : config.content->qps) {
    if (qp.is_cut_off) {
      continue;
    }
    for (const TraceRow& row : qp.rows) {
      ProbeSet& wanted = sets[ideal.kind_of(qp, row.opcode)];
      wanted.examples.try_emplace(ideal.distance_of(qp), TraceQp{.from = qp.from,
                                                                 .to = qp.to,
                                                                 .transport = qp.transport,
                                                                 .priority = qp.priority,
                                                                 .port = qp.port});
      for (const Bytes size : sizes_to_probe(row)) {
        wanted.sizes.insert(size);
      }
    }
  }
  for (auto& [key, wanted] : sets) {
    if (wanted.sizes.size() > most_exact_sizes) {
      wanted.sizes =
          size_ladder(*wanted.sizes.begin(), *wanted.sizes.rbegin(), config.packet_payload());
    }
  }
  return sets;
}

void TraceSpec::prepare(const scenario::Scenario& scenario) {
  if (config.timing == TraceTiming::as_recorded && !config.on_success) {
    config.ideal =
        measure_idle_latency(config, scenario, std::bind_front(&TraceSpec::probes, this));
  }
}

}  // namespace nim::workloads
