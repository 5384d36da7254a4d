#include "testbench/system/bottleneck/tcp_limits.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "models/fabric/fabric.hpp"
#include "nim/sim/quantity_text.hpp"
#include "testbench/system/bottleneck/recovery_limits.hpp"

namespace nim::system::bottleneck {
namespace {

Place in_host_of(std::uint32_t node) { return {fmt::format("node {}", node), "host"}; }

void append(std::vector<Key>& keys, const std::vector<Key>& more) {
  keys.insert(keys.end(), more.begin(), more.end());
}

std::optional<Losses> tcp_losses_of(const Survey& survey, const PathLimits& path) {
  if (const auto node = node_that_counts(survey, NodeReading::Count::ring_drops)) {
    return Losses{fmt::format("drops at a full receive ring of node {}", *node),
                  survey.keys.keys({"host.raw_ring"}, node), true};
  }
  return losses_of(survey, path);
}

/// Says what has kept the congestion window small.
void explain(Limit& window, const Survey& survey, const PathLimits& path, std::uint32_t node,
             const std::optional<Losses>& losses) {
  const auto marks = [&survey](std::size_t link) { return survey.link(link).marks; };
  const auto most = std::ranges::max_element(path.way(), {}, marks);
  if (losses) {
    window.words += ", after " + losses->words;
    window.keys = losses->keys;
  } else if (most != path.way().end() && marks(*most) > 0) {
    window.words += ", after ECN marks";
    window.keys = survey.keys.keys({"switch.ecn.kmin"});
    window.keys[0].present =
        to_text(survey.bench.fabric()->plan().ecn_at({.link = path.config_of(*most)}).kmin);
  } else {
    window.words += ", as it first opens";
    window.keys = survey.keys.keys({"host.tcp.initial_window"}, node);
  }
}

/// Each of the node on which it is longest.
void add_interrupt_delays(WaitGraph& graph, const Survey& survey) {
  const auto add = [&](const char* words, const char* key, const auto& share_on) {
    const std::uint32_t node = *std::ranges::max_element(survey.nodes, {}, share_on);
    graph.add({Limit::Kind::delay, in_host_of(node), words, survey.keys.keys({key}, node), 1,
               share_on(node)});
  };
  add("the latency of interrupts", "host.tcp.interrupt_latency", [&](std::uint32_t node) {
    const host::tcp::Costs& costs = survey.bench.scenario().nodes[node].tcp.costs;
    return Span{survey.whole, survey.whole}.share(costs.interrupt_latency) * costs.scale *
           static_cast<double>(survey.own.trips_in_a_row) * (survey.own.waits_for_answers ? 2 : 1);
  });
  add("the moderation of interrupts", "host.tcp.interrupt_interval", [&](std::uint32_t node) {
    return survey.span.share(1_ns * survey.node(node)[NodeReading::Count::interrupts_held_ns]);
  });
}

}  // namespace

void add_tcp_waits(WaitGraph& graph, const Survey& survey, const TcpWaits& waits,
                   const PathLimits& path, LimitId below_sockets, LimitId below_software) {
  const Span span{survey.whole, survey.whole};
  const auto limit_of = [&](Limit::Kind kind, TcpWaits::Longest wait, std::string words,
                            const char* key) {
    return Limit{.kind = kind,
                 .place = in_host_of(wait.node),
                 .words = std::move(words),
                 .keys = survey.keys.keys({key}, wait.node),
                 .in_full_use = span.share(wait.time),
                 .waited = span.share(wait.time)};
  };
  const std::optional<Losses> losses = tcp_losses_of(survey, path);
  const Losses why = losses.value_or(Losses{"ACKs that were late"});
  for (Limit halt :
       {limit_of(Limit::Kind::halt, waits.timeouts, "TCP's timeouts after " + why.words,
                 "host.tcp.min_rto"),
        limit_of(Limit::Kind::halt, waits.probes,
                 "the silence before TCP's probes, after " + why.words, "host.tcp.probe_slack")}) {
    append(halt.keys, why.keys);
    graph.add(std::move(halt), below_sockets);
  }

  Limit congestion =
      limit_of(Limit::Kind::pool, waits.congestion_window, "TCP's congestion window", "");
  explain(congestion, survey, path, waits.congestion_window.node, losses);
  const LimitId windows = graph.add({});
  for (Limit window : {std::move(congestion),
                       limit_of(Limit::Kind::pool, waits.receive_window, "TCP's receive window",
                                "host.tcp.receive_buffer"),
                       limit_of(Limit::Kind::pool, waits.send_buffer, "a socket's send buffer",
                                "host.tcp.send_buffer")}) {
    if (window.in_full_use > 0) {
      append(window.keys, survey.keys.keys({waits.connections_key}));
      window.waits_on = graph[below_software].waits_on;
      graph.add(std::move(window), windows);
    }
  }
  Limit queue = limit_of(Limit::Kind::pool, waits.transmit_queue, "a core's transmit queue",
                         "host.tcp.transmit_queue");
  queue.waits_on = graph[below_software].waits_on;
  graph.add(std::move(queue), windows);
  graph.connect(below_software, windows);
  add_interrupt_delays(graph, survey);
}

Limit kernel_core_limit(const Survey& survey, std::uint32_t node) {
  using host::Work;
  const host::CoreTimes& times = survey.node(node).core;
  const std::array<std::pair<Time, std::string_view>, 6> uses{{
      {times[Work::copies], "copying"},
      {times[Work::packets] + times[Work::post] + times[Work::doorbell] + times[Work::poll],
       "the driver"},
      {times[Work::protocol], "TCP itself"},
      {times[Work::system_calls], "system calls"},
      {times[Work::interrupts], "interrupts"},
      {times[Work::own], "its program"},
  }};
  const auto& [most, use] =
      *std::ranges::max_element(uses, {}, [](const auto& each) { return each.first.value; });

  // More cores help only together with the threads and connections that would use them.
  const scenario::NodeConfig& config = survey.bench.scenario().nodes[node];
  const std::string connections = survey.own.tcp ? survey.own.tcp->connections_key : "";
  std::vector<std::string> names;
  if (times.programs == 0) {
    names = {"host.tcp.rss_queues"};
  } else if (survey.own.has_work_for_more_threads) {
    names = {"threads"};
  } else if (!connections.empty()) {
    names = {connections, "threads"};
  }
  if (config.host.cpu.cores && (times.programs > 1 || !names.empty())) {
    names.insert(names.begin(), "host.cpu.cores");
  }
  std::vector<Key> keys = survey.keys.keys(names, node);
  const std::size_t together = std::max<std::size_t>(keys.size(), 1);
  for (const auto& [key, is_on] :
       {std::pair("host.tcp.flow_steering", config.tcp.flow_steering),
        std::pair("host.tcp.gro", config.tcp.gro), std::pair("host.tcp.tso", config.tcp.tso)}) {
    if (!is_on) {
      keys.push_back(survey.keys.set_to(key, "true", node));
    }
  }
  append(keys, survey.keys.keys({"host.tcp.cost_scale"}, node));
  return {.kind = Limit::Kind::server,
          .place = in_host_of(node),
          .words = fmt::format("host CPU, its busiest core, most of all for {}", use),
          .keys = std::move(keys),
          .keys_together = together,
          .in_full_use = survey.span.share(times.busy())};
}

}  // namespace nim::system::bottleneck
