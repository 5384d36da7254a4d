#include "testbench/tools/sweep/plan.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include <fmt/format.h>
#include <boost/crc.hpp>

#include "nim/sim/input_error.hpp"
#include "testbench/scenario/load.hpp"
#include "testbench/scenario/resolved.hpp"
#include "testbench/scenario/user_text.hpp"
#include "testbench/tools/sweep/cancellation.hpp"
#include "testbench/tools/sweep/values.hpp"

namespace nim::sweep {
namespace {

/// `label` only names its points, and `unchanged` leaves a key as the scenario has it.
void add_setting(Words& settings, const std::string& key, const std::string& value) {
  if (key != "label" && value != "unchanged") {
    settings.push_back(key + "=" + value);
  }
}

/// One that shows what kind each key is. The file alone need not be valid, nor its first point.
scenario::Scenario some_scenario(const Study& study) {
  Words settings = study.overrides;
  for (const Axis& axis : study.axes) {
    add_setting(settings, axis.key, first_value_of(axis.items.front()));
  }
  try {
    return scenario::load(study.file, settings);
  } catch (const InputError& first) {
    try {
      return scenario::load(study.file, study.overrides);
    } catch (const InputError&) {
      throw first;
    }
  }
}

Words metrics_and_goals(const Plan& plan) {
  Words all = plan.metrics;
  for (const Objective& objective : plan.objectives) {
    all.push_back(objective.metric);
  }
  return all;
}

std::string without_suffix(const std::string& metric) {
  return metric.ends_with(ratio_suffix) ? metric.substr(0, metric.size() - ratio_suffix.size())
                                        : metric;
}

}  // namespace

std::string fingerprint_of(const scenario::Scenario& scenario) {
  boost::crc_32_type crc;
  for (const std::string& warning : scenario.warnings) {
    crc.process_bytes(warning.data(), warning.size());
  }
  return scenario::hash_of(scenario) +
         (scenario.warnings.empty() ? "" : fmt::format("w{:08x}", crc.checksum()));
}

std::vector<Run> Plan::runs() const {
  std::vector<Run> all;
  std::set<std::string_view> hashes;
  for (const Point& point : points) {
    if (point.invalid.empty() && hashes.insert(point.hash).second) {
      for (std::uint32_t repeat = 0; repeat < seeds; ++repeat) {
        all.push_back({&point, repeat});
      }
    }
  }
  return all;
}

Words Plan::named_metrics() const {
  Words paths = metrics_and_goals(*this);
  std::ranges::transform(paths, paths.begin(), without_suffix);
  return paths;
}

Words Plan::metrics_in_ratio() const {
  std::set<std::string> paths;
  for (const std::string& metric : metrics_and_goals(*this)) {
    if (metric.ends_with(ratio_suffix)) {
      paths.insert(without_suffix(metric));
    }
  }
  return {paths.begin(), paths.end()};
}

Words Plan::settings_of(const Point& point) const {
  Words all = overrides;
  all.insert(all.end(), point.settings.begin(), point.settings.end());
  return all;
}

std::string Plan::command_for(const Run& run) const {
  Words settings = settings_of(*run.point);
  if (run.repeat > 0) {
    settings.push_back(fmt::format("sim.seed={}", run.seed()));
  }
  return scenario::command_to_run(file, settings);
}

Point Plan::resolve(Words values, Words settings) const {
  Cancellation::check();
  Point point{std::move(values), std::move(settings)};
  try {
    const scenario::Scenario scenario = scenario::load(file, settings_of(point));
    scenario::require_traffic(scenario);
    point.hash = fingerprint_of(scenario);
    point.first_seed = scenario.sim.seed;
  } catch (const InputError& error) {
    point.invalid = error.what();
  }
  return point;
}

Grid::Grid(const Study& study)
    : plan{.file = study.file,
           .overrides = study.overrides,
           .question = study.question,
           .metrics = study.metrics,
           .objectives = study.objectives,
           .seeds = study.seeds} {
  const scenario::Scenario scenario = some_scenario(study);
  for (const Axis& axis : study.axes) {
    Key key = key_in(scenario, axis.key);
    key.value.clear();
    try {
      values.push_back(expand(axis.items, key.unit,
                              axis.goal == Goal::none ? Step::required : Step::fine_by_default));
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}", axis.where, error.what()));
    }
    if (axis.together && values.back().size() != values[values.size() - 2].size()) {
      throw InputError(fmt::format("{}: {} has {} values, but moves together with {}, which has {}",
                                   axis.where, scenario::excerpt(axis.key), values.back().size(),
                                   scenario::excerpt(plan.keys.back().name),
                                   values[values.size() - 2].size()));
    }
    plan.keys.push_back(std::move(key));
  }
}

std::vector<Words> Grid::combinations(const Study& study, std::size_t keys) const {
  std::vector<Words> all{{}};
  for (std::size_t key = 0; key < keys; ++key) {
    const Words& own = values[key];
    if (study.axes[key].together) {
      for (std::size_t place = 0; place < all.size(); ++place) {
        all[place].push_back(own[place % own.size()]);
      }
      continue;
    }
    if (all.size() * own.size() * study.seeds > most_runs) {
      throw InputError(fmt::format("{}: this makes {} runs or more; allowed: {}",
                                   study.axes[key].where, all.size() * own.size() * study.seeds,
                                   most_runs));
    }
    for (const Words& head : std::exchange(all, {})) {
      for (const std::string& value : own) {
        all.emplace_back(head).push_back(value);
      }
    }
  }
  return all;
}

Point Grid::point_at(const Words& combination) const {
  Words settings;
  for (std::size_t key = 0; key < combination.size(); ++key) {
    add_setting(settings, plan.keys[key].name, combination[key]);
  }
  return plan.resolve(combination, std::move(settings));
}

Plan plan_grid(const Study& study) {
  Grid grid(study);
  for (const Words& combination : grid.combinations(study, study.axes.size())) {
    grid.plan.points.push_back(grid.point_at(combination));
  }
  if (!study.skip_invalid || grid.plan.runs().empty()) {
    refuse_invalid(grid.plan.points, true);
  }
  return std::move(grid.plan);
}

void refuse_invalid(const std::vector<Point>& points, bool may_be_skipped) {
  constexpr std::size_t most_shown = 5;
  std::size_t count = 0;
  std::set<std::string> causes;
  std::string lines;
  for (const Point& point : points) {
    count += point.invalid.empty() ? 0U : 1U;
    if (!point.invalid.empty() && causes.size() < most_shown &&
        causes.insert(point.invalid).second) {
      lines +=
          fmt::format("\n  at {}: {}", scenario::printable(scenario::shell_words(point.settings)),
                      point.invalid);
    }
  }
  if (count > 0) {
    throw InputError(fmt::format(
        "{} of {} points are invalid{}:{}", count, points.size(),
        may_be_skipped && count < points.size() ? " (--skip-invalid runs the others)" : "", lines));
  }
}

}  // namespace nim::sweep
