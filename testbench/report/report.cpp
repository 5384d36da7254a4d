#include "testbench/report/report.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <fstream>
#include <iterator>
#include <system_error>
#include <utility>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "nim/sim/input_error.hpp"
#include "testbench/report/metrics.hpp"
#include "testbench/report/paths.hpp"
#include "testbench/scenario/metric_path.hpp"
#include "testbench/scenario/resolved.hpp"
#include "testbench/scenario/user_text.hpp"
#include "testbench/system/json_room.hpp"
#include "testbench/system/total_loss.hpp"

namespace nim::report {
namespace {

constexpr int schema = 1;

Json verdicts_on(const std::vector<scenario::Budget>& budgets, const Json& measurements) {
  Json verdicts = Json::array();
  Paths paths(measurements);
  const bool finished = measurements.at("ending") == "finished";
  for (const scenario::Budget& budget : budgets) {
    const std::vector<Match> matches = paths.matches(budget.metric);
    const std::optional<Match> worst = worst_of(matches, budget.min, budget.max);
    const std::optional<long double> measured = worst ? worst->number() : std::nullopt;
    const bool is_within = measured && *measured >= budget.min.value_or(-HUGE_VAL) &&
                           *measured <= budget.max.value_or(HUGE_VAL);
    verdicts.push_back({{"metric", budget.metric},
                        {"min", budget.min ? Json(*budget.min) : Json()},
                        {"max", budget.max ? Json(*budget.max) : Json()},
                        {"value", worst && measured ? *worst->value : Json()},
                        {"passed", finished && is_within}});
    if (worst && worst->path != budget.metric) {
      verdicts.back()["worst"] = worst->path;
    }
  }
  return verdicts;
}

void add_mismatches(const Json& replay, std::vector<std::string>& faults) {
  constexpr std::size_t most_shown = 10;
  const Json mismatches = replay.value("mismatches", Json::array());
  std::size_t shown = 0;
  for (const Json& each : mismatches) {
    if (!each.value("follows", Json()).is_null() || shown == most_shown) {
      continue;
    }
    ++shown;
    const auto text = [&each](const char* key) { return each.at(key).get<std::string>(); };
    const auto number = [&each](const char* key) { return each.at(key).get<std::uint64_t>(); };
    // With no one value to hold against another, `seen` is a sentence.
    const bool is_sentence = text("seen") == each.value("detail", "");
    faults.push_back(
        fmt::format("frame {} at {} ns, QP {:#x}, PSN {}: {}: expected {}{} {} (rule: {}){}{}",
                    number("frame"), number("time_ns"), number("qp"), number("psn"), text("field"),
                    text("expected"), is_sentence ? ":" : ", seen", text("seen"), text("rule"),
                    text("hint").empty() ? "" : "; ", text("hint")));
  }
  if (mismatches.size() > shown) {
    faults.push_back(
        fmt::format("{} mismatches in all{}", replay.at("mismatch_count").dump(),
                    shown < most_shown ? "; the others may only follow from these" : ""));
  }
}

/// Empty unless failures took frames of this flow or workload.
std::string losses_to_failures(const Json& report, const Json& entry) {
  std::string text;
  if (entry.contains("failures")) {
    for (const auto& each : entry.at("failures").at("by_failure").items()) {
      if (each.value().at("frames_lost") == 0) {
        continue;
      }
      text += fmt::format("; failure {} ({}) took {} of its frames", each.key(),
                          report.at("failures").at(each.key()).at("effect").get<std::string>(),
                          each.value().at("frames_lost").dump());
    }
  }
  return text;
}

/// Work requests that ended in error, and connections that were never made.
std::vector<std::string> errors_of(const Json& report) {
  std::vector<std::string> faults;
  for_each_poster(report, [&](const std::string& kind, const std::string& name, const Json& entry) {
    std::vector<std::string> errors;
    for (const auto& error : entry.at("errors").items()) {
      errors.push_back(fmt::format("{} {}", error.value().dump(), error.key()));
    }
    if (!errors.empty() || entry.at("messages_failed") != 0) {
      faults.push_back(fmt::format("{} {}: work requests ended in error: {}{}", kind, name,
                                   fmt::join(errors, ", "), losses_to_failures(report, entry)));
    } else if (const auto failed = entry.value("connections_failed", 0U); failed > 0) {
      faults.push_back(fmt::format("{} {}: {} connections failed{}", kind, name, failed,
                                   losses_to_failures(report, entry)));
    }
  });
  return faults;
}

/// Whether a budget judges this loss: on one of `counts`, or by asking for that many drops.
bool is_budgeted(const Json& report, const std::array<std::string, 2>& counts, double lost) {
  return std::ranges::any_of(report.at("budgets"), [&](const Json& budget) {
    const auto metric = budget.at("metric").get<std::string>();
    const Json& least = budget.at("min");
    // A `*` may stand for the traffic, but the count must be named.
    const auto names = [&metric](const std::string& count) {
      return scenario::matches_path(metric, count) &&
             metric.ends_with(count.substr(count.rfind('.')));
    };
    return std::ranges::any_of(counts, names) ||
           (metric.find(".drops") != std::string::npos && least.is_number() && least >= lost);
  });
}

/// Of a finished run: traffic of which nothing arrived.
void add_total_losses(const Json& report, std::vector<std::string>& faults) {
  for_each_source(report, [&](const std::string& kind, const std::string& name, const Json& entry) {
    const std::optional<system::TotalLoss> loss = system::total_loss_in(entry);
    if (!loss) {
      return;
    }
    const std::string path = fmt::format("{}s.{}.", kind, name);
    const Json& lost = entry.at(loss->lost_key);
    if (!is_budgeted(report, {path + loss->delivered_key, path + loss->lost_key},
                     lost.get<double>())) {
      faults.push_back(fmt::format("{} {}: nothing arrived; all {} {} were lost{}", kind, name,
                                   lost.dump(), loss->items, losses_to_failures(report, entry)));
    }
  });
}

void add_work_left(const Json& report, std::vector<std::string>& faults) {
  for (const Json& what : report.at("unfinished")) {
    faults.push_back("unfinished: " + what.get<std::string>());
  }
}

bool is_unfinished(const Json& report) {
  return report.at("status") != "passed" && report.at("status") != "failed";
}

}  // namespace

void require_metrics(const std::vector<scenario::Budget>& budgets, const Json& measurements) {
  Paths paths(measurements);
  for (const scenario::Budget& budget : budgets) {
    if (!paths.matches(budget.metric).empty()) {
      continue;
    }
    std::string_view problem = budget.metric.find('*') == std::string::npos
                                   ? "is not in the report"
                                   : "matches no number in the report, where * stands for no dot";
    if (const Json* const found = paths.find(budget.metric)) {
      problem = found->is_structured() ? "is a table, not a number" : "is text, not a number";
    }
    throw InputError(fmt::format(
        "{}: budget.metric = \"{}\" {} (the nearest is {}); allowed: the dotted path of a number "
        "that --json prints",
        budget.where, scenario::excerpt(budget.metric), problem,
        scenario::nearest(budget.metric, paths.metrics())));
  }
}

Json make_report(const scenario::Scenario& scenario, Json measurements) {
  const Json& ending = measurements.at("ending");
  Json report{{"schema", schema},
              {"status", ending == "finished" ? Json("passed") : ending},
              {"sim_time_ns", measurements.at("sim_time_ns")},
              {"bottleneck", measurements.at("bottleneck")},
              {"budgets", verdicts_on(scenario.budgets, measurements)},
              {"unfinished", measurements.at("unfinished")},
              {"warnings", scenario.warnings}};
  system::make_room(report, system::most_sections);
  for (const Json& warning : measurements.at("warnings")) {
    report["warnings"].push_back(warning);
  }
  if (measurements.contains("replay") &&
      (scenario.random_faults.any() || !scenario.faults.empty() || !scenario.failures.empty())) {
    report["warnings"].push_back("a replay injects no faults; --lost names frames to leave out");
  }
  for (const auto& item : measurements.items()) {
    if (!report.contains(item.key()) && item.key() != "ending" && item.key() != "inconclusive" &&
        item.key() != "provenance") {
      report[item.key()] = std::move(item.value());
    }
  }
  report["provenance"] = {{"version", NIMSIM_VERSION},
                          {"scenario_hash", scenario::hash_of(scenario)}};
  report["provenance"].update(measurements.at("provenance"));

  const bool budgets_met = std::ranges::all_of(
      report.at("budgets"), [](const Json& budget) { return budget.at("passed").get<bool>(); });
  if (!is_unfinished(report) && (!budgets_met || !faults_of(report).empty())) {
    report["status"] = "failed";
  }
  // An application cannot go on from a QP in error or a dead module, so that is why work is left.
  if ((ending == "stuck" || ending == "limit") &&
      (report.contains("refused_boots") || !errors_of(report).empty())) {
    report["status"] = "failed";
  }
  if (report.at("status") == "passed" && measurements.contains("inconclusive")) {
    report["status"] = "inconclusive";
    report["unfinished"].push_back(measurements.at("inconclusive"));
  }
  return report;
}

ExitCode exit_code_of(const Json& report) {
  if (is_unfinished(report)) {
    return ExitCode::unfinished;
  }
  return report.at("status") == "passed" ? ExitCode::passed : ExitCode::failed;
}

std::vector<std::string> faults_of(const Json& report) {
  auto faults = report.value("refused_boots", std::vector<std::string>());
  if (report.at("status") == "deadlock" || report.at("status") == "inconclusive") {
    faults.push_back(report.at("unfinished").front().get<std::string>());
  } else if (report.at("status") == "interrupted") {
    faults.emplace_back("the run was interrupted, so its figures are partial");
  } else if (is_unfinished(report)) {
    faults.emplace_back(report.at("status") == "limit" ? "the run reached sim.limit with work left"
                                                       : "the run stopped making progress");
    add_work_left(report, faults);
  }
  std::ranges::move(errors_of(report), std::back_inserter(faults));
  if (report.at("unfinished").empty()) {
    add_total_losses(report, faults);
  } else if (!is_unfinished(report) && !report.contains("refused_boots")) {
    add_work_left(report, faults);
  }
  if (report.contains("data_check") && report.at("data_check").at("mismatches") != 0) {
    faults.push_back(fmt::format("destination memory differs from the source (mismatches: {})",
                                 report.at("data_check").at("mismatches").dump()));
  }
  if (report.contains("replay")) {
    add_mismatches(report.at("replay"), faults);
  }
  if (report.contains("protocol_check")) {
    for (const Json& violation : report.at("protocol_check").at("first_violations")) {
      faults.push_back("protocol violation: " + violation.get<std::string>());
    }
  }
  return faults;
}

Json read_json(const std::string& file, void (*refuse)(std::string_view why)) {
  constexpr int deepest = 64;
  constexpr int utf16_mark = 0xFF;
  std::ifstream stream(file, std::ios::binary);
  const int first = stream.peek();
  if (stream.fail()) {
    throw InputError("cannot read it: " + std::generic_category().message(errno));
  }
  if (stream.eof() || first == utf16_mark) {
    refuse(stream.eof() ? "it is empty" : "it is not UTF-8");
  }
  try {
    return Json::parse(stream, [refuse](int depth, Json::parse_event_t, const Json&) {
      if (depth > deepest) {
        refuse("it is nested too deeply");
      }
      return true;
    });
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    refuse(fmt::format("it is not valid JSON ({})",
                       scenario::excerpt(what.substr(what.find(' ') + 1))));
  }
  return {};
}

std::string to_json_text(const Json& report) {
  return report.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace nim::report
