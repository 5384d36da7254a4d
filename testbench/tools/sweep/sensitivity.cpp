#include "testbench/tools/sweep/sensitivity.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <tuple>

#include <fmt/format.h>

#include "nim/sim/input_error.hpp"
#include "testbench/scenario/load.hpp"
#include "testbench/scenario/settings.hpp"
#include "testbench/scenario/user_text.hpp"
#include "testbench/tools/sweep/values.hpp"

namespace nim::sweep {
namespace {

/// The scenario's keys at a node that has no setting of its own for them, and then those settings.
std::vector<Key> candidates_of(const Study& study, const scenario::Scenario& base) {
  std::set<std::string> own;
  for (const scenario::Setting& setting :
       scenario::layer(scenario::read_file(study.file, ""), study.file, study.overrides).settings) {
    if (setting.key.starts_with("node.") && setting.kind != scenario::ValueKind::empty_table) {
      own.insert(setting.key);
    }
  }
  std::vector<Key> keys;
  for (const Key& key : keys_of(base)) {
    std::size_t node = 0;
    while (own.contains(fmt::format("node.{}.{}", node, key.name))) {
      ++node;
    }
    if (node < base.nodes.size()) {
      keys.push_back(key);
      keys.back().value =
          node == 0 ? key.value : key_in(base, fmt::format("node.{}.{}", node, key.name)).value;
    }
  }
  for (const std::string& name : own) {
    keys.push_back(key_in(base, name));
  }
  return keys;
}

std::vector<Key> chosen_keys(const Study& study, const scenario::Scenario& base) {
  std::vector<Key> keys = candidates_of(study, base);
  for (const std::string& prefix : study.only) {
    if (std::ranges::none_of(keys, [&](const Key& key) { return key.name.starts_with(prefix); })) {
      throw InputError(
          fmt::format("--only {}: no key of this scenario begins so", scenario::excerpt(prefix)));
    }
  }
  const Words hardware{"nim.", "host.", "link.", "switch.", "uplink.", "node."};
  std::erase_if(keys, [&](const Key& key) {
    // The boot decides whether a module runs, not how fast.
    return (study.only.empty() && key.name.find("nim.boot.") != std::string::npos) ||
           std::ranges::none_of(
               study.only.empty() ? hardware : study.only,
               [&](const std::string& head) { return key.name.starts_with(head); });
  });
  return keys;
}

/// The first that is valid: by the given share, else by one, else by a factor of two.
std::optional<Point> neighbour(const Plan& plan, const Key& key, const Scale& scale, double by) {
  const double base = scale.parse(key.value);
  Words values{scale.text(base * (1 + by))};
  if (scale.unit == "integer" || scale.unit == "cycles") {
    values.push_back(scale.text(base + std::copysign(1, by)));
  }
  values.push_back(scale.text(by > 0 ? base * 2 : base / 2));
  for (const std::string& value : values) {
    if (scale.parse(value) != base) {
      if (Point point = plan.resolve({key.name, value}, {key.name + "=" + value});
          point.invalid.empty()) {
        return point;
      }
    }
  }
  return std::nullopt;
}

/// What the loader warns of when this key is set.
std::string why_idle(const Plan& plan, const Key& key) {
  const std::string head = key.name + " has no effect: ";
  Words settings = plan.overrides;
  settings.push_back(key.name + "=" + key.value);
  try {
    for (const std::string& warning : scenario::load(plan.file, settings).warnings) {
      if (warning.starts_with(head)) {
        return warning.substr(head.size());
      }
    }
  } catch (const InputError&) {
    return "this scenario has no use for it";
  }
  return {};
}

std::string add_points(Plan& plan, const Key& key, double by) {
  const Scale* const scale = Scale::of(key.unit);
  if (scale == nullptr || scale->number_in(key.value).value_or(0) == 0) {
    return fmt::format("it is {}, which has no proportion to move by", key.value);
  }
  if (std::string why = why_idle(plan, key); !why.empty()) {
    return why;
  }
  const std::size_t before = plan.points.size();
  for (const double change : {-by, by}) {
    if (auto point = neighbour(plan, key, *scale, change)) {
      plan.points.push_back(std::move(*point));
    }
  }
  return plan.points.size() == before ? "no nearby value is valid" : "";
}

}  // namespace

Plan plan_sensitivity(const Study& study) {
  Plan plan = Grid(study).plan;
  plan.sensitivity = study.sensitivity;
  plan.keys = {{"parameter", "text"}, {"value", "text"}};
  plan.points.push_back(plan.resolve({"none", ""}, {}));
  refuse_invalid(plan.points, false);
  if (plan.seeds == 1) {
    const std::string seed = std::to_string(plan.points.front().first_seed ^ 1U);
    plan.points.push_back(plan.resolve({"another seed", seed}, {"sim.seed=" + seed}));
  }
  for (const Key& key : chosen_keys(study, scenario::load(study.file, study.overrides))) {
    if (std::string why = add_points(plan, key, study.by); why.empty()) {
      plan.ranked.push_back(key);
    } else {
      plan.not_varied.push_back({key.name, std::move(why)});
    }
  }
  if (plan.ranked.empty()) {
    throw InputError(fmt::format("none of these keys can be moved; {}: {}",
                                 plan.not_varied.front().key, plan.not_varied.front().why));
  }
  return plan;
}

double seed_effect(const Plan& plan, const std::vector<Result>& results) {
  if (plan.seeds > 1 || results.size() < 2) {
    return 0;
  }
  const double base = results[0].metric(plan.sensitivity).mean.value_or(0);
  return std::abs(results[1].metric(plan.sensitivity).mean.value_or(base) - base);
}

std::vector<Effect> rank(const Plan& plan, const std::vector<Result>& results) {
  // A run that did not finish has measured something else.
  const auto estimate_at = [&](std::size_t place) {
    const Result& result = results[place];
    return result.exit_code <= report::ExitCode::failed ? result.metric(plan.sensitivity)
                                                        : Estimate{};
  };
  const Estimate base = estimate_at(0);
  const double noise = 2 * seed_effect(plan, results);
  std::vector<Effect> effects;
  for (const Key& key : plan.ranked) {
    Effect& effect = effects.emplace_back(Effect{key});
    for (std::size_t place = 1; place < plan.points.size(); ++place) {
      const Words& values = plan.points[place].values;
      if (values.front() != key.name) {
        continue;
      }
      const double step = (shown_number(key.unit, values.back()).value_or(0) /
                           shown_number(key.unit, key.value).value_or(1)) -
                          1;
      const Estimate moved = estimate_at(place);
      (step < 0 ? effect.low : effect.high) = {values.back(), moved.mean};
      if (!moved.mean || !base.mean || *base.mean == 0) {
        continue;
      }
      const double change = *moved.mean - *base.mean;
      const double elasticity = change == 0 ? 0 : change / *base.mean / step;
      if (std::abs(elasticity) >= std::abs(effect.elasticity.value_or(0))) {
        effect.elasticity = elasticity;
        effect.within_noise =
            std::abs(change) < noise + std::hypot(base.ci95.value_or(0), moved.ci95.value_or(0));
      }
    }
  }
  std::ranges::stable_sort(effects, std::greater(), [](const Effect& effect) {
    return std::tuple(effect.breaks_the_run(),
                      !effect.within_noise && effect.elasticity.value_or(0) != 0,
                      std::abs(effect.elasticity.value_or(0)));
  });
  return effects;
}

}  // namespace nim::sweep
