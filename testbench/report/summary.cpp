#include "testbench/report/summary.hpp"

#include <algorithm>
#include <cstdint>
#include <ranges>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "testbench/report/jobs.hpp"
#include "testbench/report/ladder.hpp"
#include "testbench/report/outcome.hpp"
#include "testbench/scenario/user_text.hpp"

namespace nim::report {
namespace {

using scenario::printable;

/// A place in the report. It knows its path, and so which budgets its figures must respect.
struct Place {
  const Json* report;
  const Json* value;
  std::string path;

  /// Null where the report has no such key.
  [[nodiscard]] Place operator[](const std::string& key) const {
    static const Json absent;
    return {report, value->contains(key) ? &value->at(key) : &absent,
            path.empty() ? key : path + "." + key};
  }

  [[nodiscard]] std::vector<std::pair<std::string, Place>> children() const {
    std::vector<std::pair<std::string, Place>> places;
    if (value->is_structured()) {
      for (const auto& item : value->items()) {
        places.emplace_back(item.key(), Place{report, &item.value(), path + "." + item.key()});
      }
    }
    return places;
  }

  [[nodiscard]] bool is_positive() const { return value->is_number() && *value > 0; }
  [[nodiscard]] std::string text() const { return figure(*value, path, *report); }
};

std::string row(std::string_view label, std::string_view text) {
  return fmt::format("  {:<23} {}\n", label, text);
}

std::string latency_row(std::string_view label, const Place& latency) {
  if (latency["max"].value->is_null()) {
    return "";
  }
  return row(label,
             fmt::format("p50 {} ns, p99 {} ns, p99.9 {} ns, max {} ns, jitter {} ns",
                         latency["p50"].text(), latency["p99"].text(), latency["p999"].text(),
                         latency["max"].text(), latency["jitter"].text()));
}

/// Shown only where a budget is on that latency. Picoseconds are kept, so that the stages add up.
std::string breakdown_rows(const Place& owner) {
  const std::string prefix = owner.path + ".port_to_port_";
  const bool budgeted = std::ranges::any_of(owner.report->at("budgets"), [&](const Json& budget) {
    return budget.at("metric").get<std::string>().starts_with(prefix);
  });
  const Place breakdown = owner["port_to_port_breakdown_ps"];
  if (!budgeted || !breakdown["total"].is_positive()) {
    return "";
  }
  std::string text = "  slowest port to port, by stage:\n";
  for (const auto& [stage, time] : breakdown.children()) {
    if (time.is_positive()) {
      const auto picoseconds = time.value->get<std::uint64_t>();
      text +=
          fmt::format("    {:<26} {:>6}.{:03} ns\n", stage, picoseconds / 1000, picoseconds % 1000);
    }
  }
  return text;
}

/// Of a flow, or of a workload that posts work requests.
std::string message_rows(const Place& flow) {
  std::string text =
      row("messages",
          fmt::format("{} completed, {} failed, {} bytes", flow["messages_completed"].text(),
                      flow["messages_failed"].text(), flow["bytes"].text()));
  if (flow["messages_unposted"].is_positive()) {
    text += row("never posted", flow["messages_unposted"].text());
  }
  if (flow["messages_stopped"].is_positive()) {
    text += row("stopped", flow["messages_stopped"].text());
  }
  if (flow["messages_lost"].is_positive() || flow["messages_duplicated"].is_positive()) {
    text +=
        row("at the receiver",
            fmt::format("{} delivered, {} lost, {} duplicated", flow["messages_delivered"].text(),
                        flow["messages_lost"].text(), flow["messages_duplicated"].text()));
  }
  if (!flow["goodput_gbps"].value->is_null()) {
    const Place wire = flow["wire_gbps"];
    text +=
        row("rate", fmt::format("{} Gb/s goodput, {}{} messages/s", flow["goodput_gbps"].text(),
                                wire.value->is_null() ? "" : wire.text() + " Gb/s on the wire, ",
                                flow["messages_per_s"].text()));
  }
  const bool is_open_loop = flow["arrival_to_completion_ns"]["samples"].is_positive();
  return text +
         latency_row(is_open_loop ? "arrival to completion" : "post to completion",
                     flow["latency_ns"]) +
         latency_row("post to memory", flow["post_to_memory_ns"]) +
         latency_row("port to port", flow["port_to_port_ns"]) + breakdown_rows(flow);
}

std::string slowdown_rows(const Place& workload) {
  const Place load = workload["offered_load"];
  std::string text = load.value->is_null() ? "" : row("offered load", load.text());
  const auto figures = [](const Place& slowdown) {
    return fmt::format("mean {}, p50 {}, p99 {}", slowdown["mean"].text(), slowdown["p50"].text(),
                       slowdown["p99"].text());
  };
  if (const Place all = workload["slowdown"]; all["max"].is_positive()) {
    text += row("slowdown", fmt::format("{}, max {}", figures(all), all["max"].text()));
  }
  for (const auto& [place, sizes] : workload["slowdown_by_size"].children()) {
    if (sizes["messages"].is_positive()) {
      text += row(fmt::format("  up to {} B", sizes["max_bytes"].text()),
                  fmt::format("{}; {} messages", figures(sizes), sizes["messages"].text()));
    }
  }
  return text;
}

/// Any figures, under their own names.
std::string figure_rows(const Place& table, const std::string& prefix) {
  std::string text;
  for (const auto& [key, place] : table.children()) {
    if (key == "bottleneck" || key == "failures") {
      continue;
    }
    if (place.value->contains("p999")) {
      text += latency_row(prefix + key.substr(0, key.rfind("_ns")), place);
    } else if (place.value->is_object()) {
      text += figure_rows(place, prefix + key + ".");
    } else if (place.value->is_number()) {
      text += row(prefix + key, place.text());
    } else if (place.value->is_string()) {
      text += row(prefix + key, printable(place.value->get<std::string>()));
    }
  }
  return text;
}

std::string completion_row(const Place& workload) {
  const Place completion = workload["completion_time_ns"];
  if (completion["max"].value->is_null()) {
    return "";
  }
  return row("completion time", fmt::format("{} ns in all; of a sender, mean {} ns, max {} ns",
                                            workload["time_ns"].text(), completion["mean"].text(),
                                            completion["max"].text()));
}

std::string frame_rows(const Place& workload) {
  std::string text =
      row("frames",
          fmt::format("{} sent, {} delivered, {} dropped", workload["frames_sent"].text(),
                      workload["frames_delivered"].text(), workload["frames_dropped"].text()));
  if (!workload["frames_per_s"].value->is_null()) {
    text += row("rate", fmt::format("{} frames/s, {} Gb/s on the wire",
                                    workload["frames_per_s"].text(), workload["wire_gbps"].text()));
  }
  return text + latency_row("port to port", workload["port_to_port_ns"]) + breakdown_rows(workload);
}

/// Two sets of figures have words of their own, whichever kind of workload reports them.
std::string workload_rows(const Place& workload) {
  if (workload.value->contains("slowdown_by_size")) {
    return message_rows(workload) + slowdown_rows(workload) + completion_row(workload);
  }
  return workload.value->contains("frames_per_s") && workload.value->contains("frames_sent")
             ? frame_rows(workload)
             : figure_rows(workload, "") + job_table(*workload.value);
}

/// With only one flow or workload, the run's line says it.
std::string bottleneck_row(const Place& top, const Place& entry) {
  const Place bottleneck = entry["bottleneck"];
  if (top["flows"].value->size() + top["workloads"].value->size() < 2 ||
      bottleneck.value->is_null()) {
    return "";
  }
  const auto settings = bottleneck["try"].value->get<std::vector<std::string>>();
  return row("bottleneck", printable(fmt::format(
                               "{}{}{}", bottleneck["cause"].value->get<std::string>(),
                               settings.empty() ? "" : "; try ", fmt::join(settings, " with "))));
}

std::string setup_section(const Place& setup) {
  const auto nodes = setup["nodes"].children();
  if (nodes.empty()) {
    return "";
  }
  const auto& [number, busiest] = *std::ranges::max_element(
      nodes, {}, [](const auto& node) { return node.second.value->value("time_ns", 0.0); });
  return "\nSet-up\n" + row("Traffic starts at", setup["traffic_start_ns"].text() + " ns") +
         row("Busiest node", fmt::format("{} ns on node {}", busiest["time_ns"].text(), number));
}

std::string functions_section(const Place& functions) {
  std::string rows;
  for (const auto& [name, function] : functions.children()) {
    for (const auto& [node, at] : function["nodes"].children()) {
      rows +=
          row(name,
              fmt::format("node {}: sent {} Gb/s; misses: {} QP, {} region, {} translation", node,
                          at["tx_gbps"].text(), at["qp_cache_misses"].text(),
                          at["region_cache_misses"].text(), at["translation_cache_misses"].text()));
    }
  }
  return rows.empty() ? rows : "\nFunctions\n" + rows;
}

std::string faults_section(const Place& faults) {
  std::string rows;
  for (const auto& [name, fault] : faults.children()) {
    rows +=
        row(printable(name), fmt::format("frames: {} hit, {} matched", fault["frames_hit"].text(),
                                         fault["frames_matched"].text()));
  }
  return rows.empty() ? rows : "\nFaults\n" + rows;
}

std::string failures_section(const Place& failures) {
  std::string rows;
  for (const auto& [name, failure] : failures.children()) {
    std::string text = fmt::format("{} at {} ns", failure["effect"].value->get<std::string>(),
                                   failure["at_ns"].text());
    for (const std::string event : {"converged", "repaired"}) {
      const Place time = failure[event + "_ns"];
      text += time.value->is_null() ? "" : fmt::format(", {} at {} ns", event, time.text());
    }
    rows += row(printable(name),
                fmt::format("{}; {} frames lost", text, failure["frames_lost"].text()));
  }
  return rows.empty() ? rows : "\nFailures\n" + rows;
}

std::string failure_rows(const Place& entry) {
  std::string rows;
  for (const auto& [name, lost] : entry["failures"]["by_failure"].children()) {
    if (!lost["frames_lost"].is_positive()) {
      continue;
    }
    rows += row(
        "lost to " + printable(name),
        fmt::format("{} frames, {} bytes", lost["frames_lost"].text(), lost["bytes_lost"].text()));
  }
  return rows;
}

/// Every count under a table called `drops`, at any depth, that is not zero.
std::string drop_rows(const Place& place) {
  if (place.is_positive() && place.path.find(".drops.") != std::string::npos) {
    return row("", fmt::format("{} {}", place.text(), place.path));
  }
  std::string text;
  for (const auto& [name, child] : place.children()) {
    text += drop_rows(child);
  }
  return text;
}

/// Of the host that uses the most.
std::string cores_row(const Place& nodes) {
  const auto all = nodes.children();
  const auto cores = [](const auto& node) { return node.second["cores_used"]; };
  const auto most =
      std::ranges::max_element(all, {}, [&](const auto& node) { return *cores(node).value; });
  if (most == all.end() || !cores(*most).is_positive()) {
    return "";
  }
  return row("host cores used", fmt::format("{} on node {}", cores(*most).text(), most->first));
}

std::string totals_section(const Place& top) {
  const Place totals = top["totals"];
  std::string text = "\nTotals\n";
  if (top["tester"].value->is_null()) {
    text += row("packets",
                fmt::format("{} with data, {} sent again, {} NAKs", totals["data_packets"].text(),
                            totals["retransmitted_packets"].text(), totals["naks"].text()));
    text += row("data check",
                fmt::format("{} bytes, {} mismatches", top["data_check"]["bytes_checked"].text(),
                            top["data_check"]["mismatches"].text()));
    text += cores_row(top["nodes"]);
  }
  if (!top["switches"].value->is_null()) {
    text += row("longest switch queue", totals["switch_peak_queue_bytes"].text() + " bytes");
  }
  if (totals["timeouts"].is_positive()) {
    text +=
        row("timeouts", fmt::format("{}, which one module sat out for {} ns",
                                    totals["timeouts"].text(), totals["timeout_wait_ns"].text()));
  }
  if (totals["probes"].is_positive()) {
    text += row("probes", totals["probes"].text());
  }
  if (totals["trims"].is_positive()) {
    text += row("trimmed in switches", totals["trims"].text());
  }
  if (totals["cnps"].is_positive()) {
    text += row("CNPs", totals["cnps"].text());
  }
  return text + row("pause frames", totals["pfc_pauses"].text()) +
         row("drops", totals["drops"].text()) + drop_rows(top["nodes"]) +
         drop_rows(top["switches"]);
}

/// Of the node that draws the most.
std::string price_section(const Place& nodes) {
  const auto all = nodes.children();
  const auto most = std::ranges::max_element(
      all, {}, [](const auto& node) { return *node.second["power"]["total_w"].value; });
  if (most == all.end() || most->second["power"].value->is_null()) {
    return "";
  }
  const Place power = most->second["power"];
  const Place area = most->second["area"];
  const auto parts = [](const Place& table, std::string_view unit) {
    std::vector<std::string> words;
    for (const auto& [key, part] : table.children()) {
      if (key.ends_with(unit) && !key.starts_with("total") && key != "logic_w") {
        words.push_back(fmt::format("{} {:.2f}", key.substr(0, key.size() - unit.size()),
                                    part.value->get<double>()));
      }
    }
    return fmt::format("{}", fmt::join(words, ", "));
  };
  return fmt::format("\nPower and area of node {}{}\n", most->first,
                     all.size() > 1 ? ", which draws the most" : "") +
         row("power",
             fmt::format("{} W over {} ns, with {} Gb/s sent and received: {} pJ/bit",
                         power["total_w"].text(), power["span_ns"].text(),
                         power["traffic_gbps"].text(), power["energy_pj_per_bit"].text())) +
         row("  logic, a fitted term",
             fmt::format("{:.2f}", power["logic_w"].value->get<double>())) +
         row("  other parts", parts(power, "_w")) +
         row("area", fmt::format("{} mm2: {}", area["total_mm2"].text(), parts(area, "_mm2"))) +
         row("SRAM", area["sram_bytes"].text() + " bytes");
}

std::string count_section(std::string_view title, const Place& counts) {
  std::string rows;
  for (const auto& [name, count] : counts.children()) {
    rows += count.is_positive() ? row(name, count.text()) : "";
  }
  return fmt::format("\n{}\n{}", title, rows.empty() ? "  none\n" : rows);
}

std::string responses_section(const Place& replay) {
  std::string text =
      "\nResponses\n" + row("connections", replay["connection_count"].text()) +
      row("compared", fmt::format("{}, with {} bytes of data", replay["responses_compared"].text(),
                                  replay["data_bytes_compared"].text())) +
      row("mismatches", replay["mismatch_count"].text()) +
      latency_row("time, as captured", replay["captured_response_ns"]) +
      latency_row("port to port, model", replay["port_to_port_ns"]);
  for (const auto& [place, region] : replay["regions"].children()) {
    const Json& crc = *region["crc32"].value;
    text += row(fmt::format("CRC-32 of key {:#x}", region["key"].value->get<std::uint32_t>()),
                crc.is_null() ? "unknown" : crc.get<std::string>());
  }
  return text;
}

std::string assumptions_section(const Place& assumed) {
  std::string rows;
  for (const auto& [place, assumption] : assumed.children()) {
    rows += fmt::format("  {}\n", assumption.value->get<std::string>());
  }
  return rows.empty() ? rows : "\nAssumed\n" + rows;
}

std::string inferences_section(const Place& replay) {
  constexpr std::size_t most_shown = 5;
  std::string rows;
  const auto listed = replay["inferences"].children();
  for (const auto& [place, inference] : listed | std::views::take(most_shown)) {
    rows += fmt::format("  frame {}: {}\n", inference["frame"].value->dump(),
                        printable(inference["text"].value->get<std::string>()));
  }
  return count_section("Inferred", replay["inferred"]) + rows +
         (listed.size() > most_shown ? "  replay.inferences has more\n" : "");
}

std::string replay_sections(const Place& replay) {
  return ladder_text(*replay.value) + "\nFrames\n" +
         row("in the capture", replay["frames"].text()) +
         (replay["lost"].is_positive() ? row("marked as lost", replay["lost"].text()) : "") +
         row("by kind", fmt::format("{} RoCEv2, {} pause, {} other", replay["roce_frames"].text(),
                                    replay["pause_frames"].text(), replay["other_frames"].text())) +
         (replay["receipts"].is_positive() || replay["trimmed_frames"].is_positive()
              ? row("delivery",
                    fmt::format("{} receipts, {} trimmed, {} resent selectively",
                                replay["receipts"].text(), replay["trimmed_frames"].text(),
                                replay["selective_resends"].text()))
              : "") +
         row("ICRC", fmt::format("{} good, {} bad, {} unchecked", replay["icrc_good"].text(),
                                 replay["icrc_bad"].text(), replay["icrc_unchecked"].text())) +
         count_section("Opcodes", replay["opcodes"]) + count_section("Drops", replay["drops"]) +
         responses_section(replay) + count_section("Not judged", replay["not_judged"]) +
         count_section("Tolerated departures of Soft-RoCE", replay["tolerated"]) +
         (replay["waived"].value->empty() ? "" : count_section("Waived", replay["waived"])) +
         inferences_section(replay) + assumptions_section(replay["assumed"]);
}

}  // namespace

std::string summary_of(const std::string& name, const Json& report, const std::string& command) {
  const Place top{&report, &report, ""};
  const Outcome outcome = outcome_of(name, report, command);
  std::string text = verdict_lines(outcome);
  for (const auto& [flow_name, flow] : top["flows"].children()) {
    text += fmt::format("\nFlow {}\n{}{}", printable(flow_name), message_rows(flow),
                        failure_rows(flow) + bottleneck_row(top, flow));
  }
  for (const auto& [workload_name, workload] : top["workloads"].children()) {
    text += fmt::format("\nWorkload {}\n{}{}", printable(workload_name), workload_rows(workload),
                        failure_rows(workload) + bottleneck_row(top, workload));
  }
  text += setup_section(top["setup"]);
  text += functions_section(top["functions"]);
  text += faults_section(top["faults"]);
  text += failures_section(top["failures"]);
  text += report.contains("replay") ? replay_sections(top["replay"]) : totals_section(top);
  text += price_section(top["nodes"]);
  text += fmt::format("\nSimulated time: {} ns\nBottleneck: {}\n", top["sim_time_ns"].text(),
                      printable(outcome.bottleneck));
  for (const std::string& warning : outcome.warnings) {
    text += fmt::format("Warning: {}\n", printable(warning));
  }
  return text;
}

}  // namespace nim::report
