#include "testbench/system/bottleneck/recovery_limits.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "models/fabric/fabric.hpp"
#include "nim/rdma/transport.hpp"
#include "nim/sim/quantity_text.hpp"
#include "testbench/system/bottleneck/failure_limits.hpp"

namespace nim::system::bottleneck {
namespace {

using Wait = rdma::QpWait;

Key key_for_a_longer_queue(const Survey& survey) {
  if (survey.bench.scenario().switches.queue_limit) {
    return survey.keys.keys({"switch.queue_limit"})[0];
  }
  Key key = survey.keys.keys({"switch.buffer"})[0];
  key.present = to_text(survey.bench.fabric()->plan().switches.front().buffer);
  return key;
}

/// Selective repeat needs no PFC, so a full queue is no fault of its settings.
std::optional<Losses> overflows_under_selective_repeat(const Survey& survey,
                                                       const PathLimits& path) {
  const auto trims = [&survey](std::size_t link) { return survey.link(link).trims; };
  const auto most = std::ranges::max_element(path.way(), {}, trims);
  if (most != path.way().end() && trims(*most) > 0) {
    const fabric::Plan& plan = survey.bench.fabric()->plan();
    Losses losses{"trimming in a switch", survey.keys.keys({"switch.trim_queue"}), true};
    losses.keys[0].present = to_text(plan.trim_queue_at({.link = path.config_of(*most)}));
    return losses;
  }
  if (std::ranges::none_of(path.way(), [&](auto link) { return survey.link(link).drops > 0; })) {
    return std::nullopt;
  }
  Losses losses{"drops in a switch", {key_for_a_longer_queue(survey)}, true};
  if (!survey.bench.scenario().switches.trimming) {
    losses.keys.push_back(survey.keys.set_to("switch.trimming", "true"));
  }
  return losses;
}

std::optional<Losses> losses_but_to_failures(const Survey& survey, const PathLimits& path) {
  const scenario::Scenario& scenario = survey.bench.scenario();
  const Priority priority = survey.priorities.at(survey.traffic.value);
  const auto lossy_node = std::ranges::find_if(survey.nodes, [&](std::uint32_t node) {
    return !scenario.nodes[node].nim.pfc.lossless().contains(priority);
  });
  const fabric::PfcConfig& pfc = scenario.switches.pfc;
  const bool switch_drops =
      std::ranges::any_of(path.way(), [&](auto link) { return survey.link(link).drops > 0; });
  const auto drops_in_a_switch = [&](std::vector<Key> keys) {
    keys.push_back(key_for_a_longer_queue(survey));
    return Losses{"drops in a switch", std::move(keys), true};
  };
  if (switch_drops && !pfc.lossless().contains(priority)) {
    return drops_in_a_switch(survey.keys.keys({"switch.pfc.enabled"}));
  }
  if (switch_drops && lossy_node != survey.nodes.end()) {
    return drops_in_a_switch(survey.keys.keys({"nim.pfc.enabled"}, *lossy_node));
  }
  if (switch_drops && pfc.headroom) {
    return drops_in_a_switch(
        {{.name = "switch.pfc.headroom", .spelling = "switch.pfc.headroom", .wanted = "auto"}});
  }
  const auto node = node_that_counts(survey, NodeReading::Count::buffer_drops);
  if (node && !scenario.nodes[*node].nim.pfc.lossless().contains(priority)) {
    return Losses{fmt::format("drops in the buffer of node {}", *node),
                  survey.keys.keys({"nim.pfc.enabled"}, node), true};
  }
  // With PFC and its own headroom, a buffer overflows only after a pause was lost.
  const port::RandomFaults& random = scenario.random_faults;
  if (random.loss > 0 || random.bit_error_rate > 0) {
    return Losses{"losses on a link",
                  survey.keys.keys({random.loss > 0 ? "link.loss" : "link.bit_error_rate"})};
  }
  if (random.mean_time_up) {
    return Losses{"a link went down", survey.keys.keys({"link.mean_time_down"})};
  }
  if (!scenario.faults.empty()) {
    return Losses{"injected faults"};
  }
  if (!node) {
    return switch_drops ? std::optional(drops_in_a_switch({})) : std::nullopt;
  }
  const bool has_own_headroom = scenario.nodes[*node].nim.pfc.headroom.has_value();
  Losses losses{fmt::format("drops in the buffer of node {}", *node),
                survey.keys.keys({has_own_headroom ? "nim.pfc.headroom" : "nim.buffer.size"}, node),
                true};
  losses.keys[0].wanted = has_own_headroom ? "auto" : "";
  return losses;
}

bool keeps_order(const scenario::Scenario& scenario) {
  return scenario.random_faults.skew == Time{} &&
         scenario.topology.routing.mode == fabric::Routing::ecmp &&
         !scenario.any_module(
             [](const Config& nim) { return nim.multipath != rdma::Multipath::off; });
}

/// What another transport would lose less time to. `is_silence` if a timeout had to tell the loss.
std::vector<Key> keys_for_other_transports(const Survey& survey, const Losses& why,
                                           bool is_silence) {
  const Config& nim = survey.bench.scenario().nodes[survey.nodes.front()].nim;
  std::vector<Key> keys;
  if (is_silence && !nim.rdma.adapts()) {
    keys.push_back(survey.keys.set_to("nim.rdma.adaptive_retransmission", "true"));
  }
  if (!nim.rdma.is_selective()) {
    keys.push_back(survey.keys.set_to("nim.rdma.recovery", "selective"));
  }
  if (why.has_way_around && nim.multipath != rdma::Multipath::reps &&
      survey.bench.scenario().topology.routing.mode == fabric::Routing::ecmp) {
    keys.push_back(survey.keys.set_to("nim.multipath", "reps"));
  }
  return keys;
}

/// With nothing lost on the way, a receiver threw away packets that came too early.
std::optional<Losses> disorder_of(const Survey& survey, const PathLimits& path) {
  const scenario::Scenario& scenario = survey.bench.scenario();
  const std::uint32_t gapped = node_with_most(survey, Wait::gap_timeout);
  Losses why{.words = "reordering", .blackout = Time::never()};
  if (const auto node = node_that_counts(survey, NodeReading::Count::reorder_overflows)) {
    why.words = "the reorder buffer overflowed";
    why.keys = survey.keys.keys({"nim.reorder.size"}, node);
  } else if (!scenario.is_selective() && survey.node(gapped).account[Wait::gap_timeout] > Time{}) {
    why.words = "the reorder buffer gave up on late packets";
    why.keys = survey.keys.keys({"nim.reorder.gap_timeout"}, gapped);
    why.keys[0].wanted = to_text(scenario.nodes[gapped].nim.reorder.gap_timeout * 2);
  } else if (scenario.nodes[gapped].nim.reorder_in_effect().mode == ReorderMode::off &&
             !keeps_order(scenario)) {
    why.keys = survey.keys.keys({"nim.reorder.mode"}, gapped);
  } else {
    return std::nullopt;
  }
  if (scenario.random_faults.skew > Time{}) {
    why.keys.push_back(survey.keys.keys({"link.skew"})[0]);
  }
  Blame blame = blame_for_skew(survey, path.way());
  why.words += blame.words;
  std::ranges::move(blame.keys, std::back_inserter(why.keys));
  return why;
}

/// With nothing lost or thrown away, answers came too late.
Losses lateness_of(const Survey& survey) {
  const rdma::QpAccount& timed = survey.node(node_with_most(survey, Wait::ack_timeout)).account;
  if (timed[Wait::ack_timeout] == Time{}) {
    const std::uint32_t node = node_with_most(survey, Wait::probe);
    if (survey.node(node).account[Wait::probe] == Time{}) {
      return {"reordering"};
    }
    const Time floor = survey.bench.scenario().nodes[node].nim.rdma.least_probe_wait;
    return {
        "probes for what was only late",
        {survey.keys.set_to("nim.rdma.least_probe_wait", to_text(std::min(floor * 2, 1_s)), node)}};
  }
  Losses why{"timeouts that were shorter than the wait for an ACK", survey.keys.keys({"timeout"})};
  for (Key& key : why.keys) {
    key.wanted = std::to_string(timed.timeout_code + 1);
  }
  return why;
}

Limit halt_of(const Survey& survey, Wait wait, std::string words, const std::string& key) {
  const std::uint32_t node = node_with_most(survey, wait);
  Time time = survey.node(node).account[wait];
  for (const std::uint32_t other : survey.nodes) {
    const bool adds = survey.own.nodes_wait_for_one_another && other != node;
    time += adds ? survey.node(other).account[wait] : Time{};
  }
  return {.kind = Limit::Kind::halt,
          .place = {fmt::format("node {}", node), "rdma"},
          .words = std::move(words),
          .keys = survey.keys.keys({key}, node),
          .in_full_use = survey.span.share(time)};
}

Limit repeats_of(const Survey& survey, const PathLimits& path, const Losses& losses) {
  port::Carried sent;
  Bytes arrived;
  std::size_t busiest = path.way().front();
  std::size_t most = path.way().front();
  const auto repeated = [&](std::size_t link) {
    return survey.link(link).carried.of(survey.traffic).repeated;
  };
  for (const std::size_t link : path.way()) {
    if (survey.bench.directions()[link].from) {
      sent += survey.link(link).carried.of(survey.traffic);
      most = repeated(link) > repeated(most) ? link : most;
    }
    if (survey.bench.directions()[link].to) {
      arrived += survey.link(link).carried.of(survey.traffic).with_payload;
    }
    busiest = survey.link(link).busy > survey.link(busiest).busy ? link : busiest;
  }
  const bool is_selective = survey.bench.scenario().is_selective();
  Limit repeats{.kind = Limit::Kind::repeats,
                .place = {path.place_of(most).owner, "rdma"},
                .words = (is_selective ? "resending after " : "going back N after ") + losses.words,
                .keys = losses.keys,
                .in_full_use = fraction_of(sent.repeated, sent.all)};
  // Behind the loss, a resend only takes the place of the packet that went missing.
  if (is_selective && survey.bench.directions()[busiest].from_switch && arrived > 0_B) {
    const Bytes twice = excess(arrived, excess(sent.with_payload, sent.repeated));
    repeats.in_full_use = std::min(repeats.in_full_use, fraction_of(twice, arrived));
  }
  std::ranges::move(keys_for_other_transports(survey, losses, false),
                    std::back_inserter(repeats.keys));
  return repeats;
}

/// On a path that keeps order, waiting for a lost packet only delays the NAK.
std::vector<Key> keys_to_skip_the_gap_timer(const Survey& survey) {
  const scenario::Scenario& scenario = survey.bench.scenario();
  const std::uint32_t node = node_with_most(survey, Wait::gap_timeout);
  const bool waits = !scenario.is_selective() &&
                     scenario.nodes[node].nim.reorder.mode != ReorderMode::off &&
                     (survey.node(node).account[Wait::gap_timeout] > Time{} ||
                      node_that_counts(survey, NodeReading::Count::reorder_overflows));
  return keeps_order(scenario) && waits ? survey.keys.keys({"nim.reorder.mode"}, node)
                                        : std::vector<Key>{};
}

/// Of what is not sent again.
void add_losses(WaitGraph& graph, const Survey& survey, const PathLimits& path,
                const std::optional<Losses>& losses) {
  const auto add = [&graph](Place place, std::string words, std::vector<Key> keys, double share) {
    graph.add({Limit::Kind::loss, std::move(place), std::move(words), std::move(keys), 1, share});
  };
  const OwnLoss& own = survey.own.loss;
  add({fmt::format("node {}", own.node), "host"}, own.words, survey.keys.keys(own.keys, own.node),
      own.share);
  if (const auto node = node_that_counts(survey, NodeReading::Count::no_receive)) {
    std::vector<std::string> keys{"recv_depth"};
    if (const std::string start = survey.keys.own_value("recv_start");
        !start.empty() && parse_time(start) > Time{}) {
      keys.insert(parse_time(start) * 4 > survey.whole ? keys.begin() : keys.end(), "recv_start");
    }
    add({fmt::format("node {}", *node), "rdma"}, "messages that found no receive",
        survey.keys.keys(keys), survey.own.lost_on_the_way);
  } else if (losses && !losses->is_overflow && !path.way().empty()) {
    add(path.place_of(path.way().front()), "what did not arrive, after " + losses->words,
        losses->keys, survey.own.lost_on_the_way);
  }
}

}  // namespace

std::optional<Losses> losses_of(const Survey& survey, const PathLimits& path) {
  const bool is_selective = survey.bench.scenario().is_selective() && !survey.own.tcp;
  std::optional<Losses> others =
      is_selective ? overflows_under_selective_repeat(survey, path) : std::nullopt;
  if (!others) {
    others = losses_but_to_failures(survey, path);
  }
  // Selective repeat drops what it cannot hold, so one loss can then cost many.
  if (const auto node = node_that_counts(survey, NodeReading::Count::reorder_overflows);
      node && others && is_selective) {
    others->words += ", and overflows of the reorder buffer behind them";
    others->keys.insert(others->keys.begin(), survey.keys.keys({"nim.reorder.size"}, node)[0]);
  }
  Blame blame = blame_for_losses(survey);
  if (blame.words.empty()) {
    return others;
  }
  if (others) {
    blame.words += " and " + others->words;
    std::ranges::move(others->keys, std::back_inserter(blame.keys));
  }
  return Losses{std::move(blame.words), std::move(blame.keys), false, blame.blackout,
                blame.has_way_around};
}

std::optional<std::uint32_t> node_that_counts(const Survey& survey, NodeReading::Count count) {
  const auto counted = [&](std::uint32_t node) { return survey.node(node)[count]; };
  const auto found = std::ranges::max_element(survey.nodes, {}, counted);
  return found != survey.nodes.end() && counted(*found) > 0 ? std::optional(*found) : std::nullopt;
}

std::uint32_t node_with_most(const Survey& survey, rdma::QpWait wait) {
  return *std::ranges::max_element(
      survey.nodes, {}, [&](std::uint32_t node) { return survey.node(node).account[wait].value; });
}

void add_recovery(WaitGraph& graph, const Survey& survey, const PathLimits& path, LimitId group) {
  const auto account_with_most = [&survey](Wait wait) -> const rdma::QpAccount& {
    return survey.node(node_with_most(survey, wait)).account;
  };
  Limit rnr = halt_of(survey, Wait::rnr, "RNR waits, for receives that the peer had not posted",
                      "min_rnr_timer");
  for (Key& key : rnr.keys) {
    unsigned code = 31;
    while (code > 0 && rdma::rnr_delay(code) != account_with_most(Wait::rnr).rnr_delay) {
      --code;
    }
    key.present = std::to_string(code);
  }
  const bool has_rnr_waits = rnr.in_full_use > 0;
  // Receives that come sooner are of no use until the requester tries again.
  for (const LimitId id : graph[group].waits_on) {
    if (Limit& late = graph[id];
        has_rnr_waits && !late.keys.empty() && late.keys[0].name == "recv_start") {
      late.keys.insert(late.keys.end(), rnr.keys.begin(), rnr.keys.end());
      late.keys_together = late.keys.size();
    }
  }
  std::ranges::move(survey.keys.keys({"recv_depth"}), std::back_inserter(rnr.keys));
  graph.add(std::move(rnr), group);

  std::optional<Losses> losses = losses_of(survey, path);
  add_losses(graph, survey, path, losses);
  const auto add_halt = [&](Limit halt, const Losses& why, bool is_silence) {
    const bool is_outlasted =
        why.blackout >
        4096_ns * (std::uint64_t{1} << account_with_most(Wait::ack_timeout).timeout_code);
    halt.keys.insert(is_outlasted ? halt.keys.begin() : halt.keys.end(), why.keys.begin(),
                     why.keys.end());
    std::ranges::move(keys_for_other_transports(survey, why, is_silence),
                      std::back_inserter(halt.keys));
    graph.add(std::move(halt), group);
  };
  if (losses) {
    std::ranges::move(keys_to_skip_the_gap_timer(survey), std::back_inserter(losses->keys));
  }
  const std::optional<Losses> cause = losses ? losses : disorder_of(survey, path);
  if (cause) {
    Limit probes = halt_of(survey, Wait::probe, "the silence before probes, after " + cause->words,
                           "nim.rdma.least_probe_wait");
    // That key is only a floor, below which the round trip sets the wait.
    probes.keys.insert(probes.keys.begin(), cause->keys.begin(), cause->keys.end());
    add_halt(std::move(probes), {.has_way_around = cause->has_way_around}, false);
    Limit timeouts =
        halt_of(survey, Wait::ack_timeout, "ACK timeouts after " + cause->words, "timeout");
    for (Key& key : timeouts.keys) {
      key.present = std::to_string(account_with_most(Wait::ack_timeout).timeout_code);
    }
    add_halt(std::move(timeouts), *cause, true);
  }
  if (losses && !survey.bench.scenario().is_selective()) {
    add_halt(
        halt_of(survey, Wait::gap_timeout, "the reorder buffer's timer, for packets that were lost",
                "nim.reorder.gap_timeout"),
        *losses, false);
  }
  if (!path.way().empty() && (losses || !has_rnr_waits)) {
    graph.add(repeats_of(survey, path, cause ? *cause : lateness_of(survey)));
  }
}

}  // namespace nim::system::bottleneck
