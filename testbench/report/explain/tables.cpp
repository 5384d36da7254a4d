#include "testbench/report/explain/tables.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "testbench/report/metrics.hpp"
#include "testbench/scenario/user_text.hpp"
#include "testbench/system/message_trace.hpp"

namespace nim::explain {
namespace {

using Json = nlohmann::ordered_json;
using scenario::printable;

/// What would be printed as 0.0% is left out.
constexpr double least_share = 0.0005;

std::string block_table(const std::string& owner, const Json& unsorted, const Json& bottleneck) {
  std::multimap<std::string, const Json*> loads;
  for (const Json& load : unsorted) {
    loads.emplace(load.at("block").get<std::string>(), &load);
  }
  std::string rows;
  for (const auto& [block, entry] : loads) {
    const Json& load = *entry;
    const auto share = load.at("share").get<double>();
    if (share < least_share) {
      continue;
    }
    const bool limits =
        !bottleneck.is_null() && bottleneck.at("owner") == owner && bottleneck.at("block") == block;
    const auto keys = load.at("keys").get<std::vector<std::string>>();
    rows += fmt::format("{} {:<8} {:<6} {:>5.1f}%  {}{}\n", limits ? '*' : ' ', block,
                        load.at("kind").get<std::string>(), 100 * share,
                        printable(load.at("resource").get<std::string>()),
                        keys.empty() ? "" : fmt::format(" ({})", fmt::join(keys, ", ")));
  }
  return rows.empty() ? rows : fmt::format("\nBlocks of {}\n{}", printable(owner), rows);
}

std::string wait_tables(const std::string& title, const Json& bottleneck) {
  const auto share = [](const Json& step) { return 100 * step.at("share").get<double>(); };
  const auto cause = [](const Json& step) {
    return printable(step.at("cause").get<std::string>());
  };
  std::string text =
      fmt::format("\nWhat {} waited for, from the first wait to its root\n", printable(title));
  for (const Json& step : bottleneck.at("chain")) {
    text += fmt::format("  {:<6} {:>5.1f}%  {}\n", step.at("kind").get<std::string>(), share(step),
                        cause(step));
  }
  if (bottleneck.at("chain").empty()) {
    return text + fmt::format("  {}\n", cause(bottleneck));
  }
  text += "Its time, by root\n";
  for (const Json& charge : bottleneck.at("time")) {
    text += fmt::format("  {:>12.1f}%  {}\n", share(charge), cause(charge));
  }
  const auto keys = bottleneck.at("keys").get<std::vector<std::string>>();
  return keys.empty()
             ? text
             : text + printable(fmt::format("Keys, best first: {}", fmt::join(keys, ", "))) + "\n";
}

double time_in(const Json& life, std::string_view phase) {
  for (const Json& stage : life.at("stages")) {
    if (stage.at("stage") == phase) {
      return stage.at("ns").get<double>();
    }
  }
  return 0;
}

/// The stages that account for most of what `slow` took beyond the median.
std::string difference(std::string_view title, const Json& slow, const Json& median) {
  constexpr std::size_t most_named = 3;
  const double extra = slow.at("total_ns").get<double>() - median.at("total_ns").get<double>();
  if (extra <= 0) {
    return "";
  }
  std::vector<std::pair<double, std::string>> gains;
  for (const Json& stage : slow.at("stages")) {
    const auto name = stage.at("stage").get<std::string>();
    gains.emplace_back(stage.at("ns").get<double>() - time_in(median, name), name);
  }
  std::ranges::sort(gains, std::greater{});
  gains.resize(std::min(gains.size(), most_named));
  std::vector<std::string> named;
  for (const auto& [gain, name] : gains) {
    if (named.empty() || gain >= extra / 10) {
      named.push_back(fmt::format("{} +{:.3f}", name, gain));
    }
  }
  return fmt::format("  {} is {:.3f} ns above the median: {}\n", title, extra,
                     fmt::join(named, "; "));
}

std::string life_table(const std::string& flow, const Json& lives) {
  const Json& median = lives.at("median");
  if (median.is_null()) {
    return fmt::format(
        "\nFlow {} has no message to show: none succeeded by RDMA after the warm-up\n",
        printable(flow));
  }
  std::vector<std::pair<std::string, const Json*>> columns{{"median", &median},
                                                           {"p99.9", &lives.at("p999")}};
  for (const Json& life : lives.at("slowest")) {
    columns.emplace_back(fmt::format("slowest {}", columns.size() - 1), &life);
  }
  const auto row = [&columns](std::string_view label, const auto& cell) {
    std::string text = fmt::format("  {:<28}", label);
    for (const auto& [title, life] : columns) {
      text += fmt::format(" {:>13}", cell(title, *life));
    }
    return text + "\n";
  };
  const auto in_ns = [](double ns) { return fmt::format("{:.3f}", ns); };

  std::string text = fmt::format("\nMessages of flow {}, in ns\n", printable(flow));
  text += row("", [](const std::string& title, const Json&) { return title; });
  for (const char* key : {"message", "node", "qp"}) {
    text += row(key, [key](const std::string&, const Json& life) { return life.at(key).dump(); });
  }
  text += row("posted at", [&](const std::string&, const Json& life) {
    return in_ns(life.at("posted_ns").get<double>());
  });
  for (std::size_t index = 0; index < system::phase_count; ++index) {
    const std::string_view phase = name_of(static_cast<system::Phase>(index));
    if (std::ranges::any_of(
            columns, [phase](const auto& column) { return time_in(*column.second, phase) > 0; })) {
      text += row(phase, [&](const std::string&, const Json& life) {
        const double ns = time_in(life, phase);
        return ns > 0 ? in_ns(ns) : "-";
      });
    }
  }
  text += row("total", [&](const std::string&, const Json& life) {
    return in_ns(life.at("total_ns").get<double>());
  });
  return text + difference("p99.9", lives.at("p999"), median) +
         difference("The slowest", lives.at("slowest").front(), median);
}

}  // namespace

std::string tables_of(const Json& report) {
  std::string text;
  nim::report::for_each_source(report, [&](const auto& kind, const auto& name, const Json& entry) {
    text += wait_tables(kind + " " + name, entry.at("bottleneck"));
  });
  for (const auto& owner : report.at("blocks").items()) {
    text += block_table(owner.key(), owner.value(), report.at("bottleneck_at"));
  }
  for (const auto& flow : report.at("flows").items()) {
    text += life_table(flow.key(), flow.value().at("life"));
  }
  return text;
}

}  // namespace nim::explain
