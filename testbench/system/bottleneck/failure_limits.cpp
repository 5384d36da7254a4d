#include "testbench/system/bottleneck/failure_limits.hpp"

#include <algorithm>
#include <optional>
#include <set>
#include <utility>

#include "models/fabric/fabric.hpp"
#include "models/fabric/failure_schedule.hpp"
#include "nim/sim/quantity_text.hpp"
#include "testbench/scenario/failures.hpp"

namespace nim::system::bottleneck {
namespace {

using fabric::FailureId;

/// A failure that cost less of the time than this is not named for a link's load.
constexpr double least_blame = 2 * tolerance;

const scenario::FailureConfig& failure_as_given(const Survey& survey, FailureId id) {
  return survey.bench.scenario_as_given().failures.at(id.value);
}

/// The times that the survey covers.
std::pair<Time, Time> window_of(const Survey& survey) {
  const Time end =
      survey.bench.workloads().at(survey.traffic.value - 1)->active().first + survey.whole;
  return {excess(end, survey.span.taken), end};
}

Time time_within(const Survey& survey, Time from, Time until) {
  const auto [begin, end] = window_of(survey);
  return excess(std::min(until, end), std::max(from, begin));
}

/// A repair after half of the time for which the traffic bore it.
Key sooner_repair(const Survey& survey, FailureId id) {
  const scenario::FailureConfig& given = failure_as_given(survey, id);
  const fabric::Failure& failure = survey.bench.fabric()->plan().failures->failures()[id.value];
  const Time borne = excess(std::min(failure.until, window_of(survey).second), failure.at);
  const std::string key = "failure." + given.name + ".until";
  const Time step = borne > 20_us ? 1_us : 1_ps;
  const Time until =
      std::min(given.at + (step * std::max<std::uint64_t>(borne / 2 / step, 1)), 1000_s);
  return {.name = key, .spelling = key, .wanted = to_text(until)};
}

Blame blame_for_slowness(const Survey& survey, fabric::Place end) {
  const fabric::Plan& plan = survey.bench.fabric()->plan();
  const port::LinkSchedule* const schedule = plan.failures->of_link(end);
  if (schedule == nullptr) {
    return {};
  }
  const Rate full = plan.port_at(end).link.rate;
  std::vector<double> costs(plan.failures->failures().size());
  for (const port::LinkSchedule::Spell& spell : schedule->spells) {
    if (spell.slowed && !spell.down) {
      costs[spell.slowed->value] +=
          survey.span.share(time_within(survey, spell.from, schedule->next_change(spell.from))) *
          (1 - fraction_of(spell.rate, full));
    }
  }
  const auto worst = std::ranges::max_element(costs);
  if (*worst < least_blame) {
    return {};
  }
  const FailureId id{static_cast<std::uint32_t>(worst - costs.begin())};
  const scenario::FailureConfig& given = failure_as_given(survey, id);
  const std::string key = "failure." + given.name + ".rate";
  const Rate doubled = std::min(given.rate.value_or(full) * 2, full);
  return {" under " + title_of(given),
          {{.name = key, .spelling = key, .wanted = to_text(doubled)}, sooner_repair(survey, id)}};
}

/// Whether at that time the port stands in for another, on the way to any switch.
bool stands_in(const fabric::Plan& plan, fabric::Place place, Time time) {
  const fabric::NextHops& whole = plan.switches[place.at.value].towards;
  const fabric::NextHops& left = plan.failures->towards(plan, place.at, time);
  for (std::size_t target = 0; target < whole.size() && &whole != &left; ++target) {
    if (left[target] != whole[target] && std::ranges::count(left[target], place.port) > 0) {
      return true;
    }
  }
  return false;
}

/// A link that is no busier than the nodes' own holds nothing up.
bool is_busier_than_the_nodes(const Survey& survey, std::size_t link) {
  const double share = survey.span.share(survey.link(link).busy);
  return std::ranges::all_of(survey.nodes, [&](std::uint32_t node) {
    return std::ranges::all_of(survey.wiring.out_of_node[node], [&](std::size_t own) {
      return survey.span.share(survey.link(own).busy) + least_blame < share;
    });
  });
}

Blame blame_for_crowding(const Survey& survey, std::size_t link, fabric::Place from,
                         fabric::Place to) {
  const fabric::Fabric& fabric = *survey.bench.fabric();
  const fabric::Plan& plan = fabric.plan();
  if (!is_busier_than_the_nodes(survey, link)) {
    return {};
  }
  for (const auto& [whose, harm] : fabric.failure_tally()) {
    const auto [traffic, id] = whose;
    const fabric::Failure& failure = plan.failures->failures()[id.value];
    const Time converged = failure.at + plan.routing.convergence;
    const Time restored =
        failure.until == Time::never() ? failure.until : failure.until + plan.routing.convergence;
    if (harm.displaced && survey.link(link).carried.of(traffic).with_payload > 0_B &&
        survey.span.share(time_within(survey, converged, restored)) >= least_blame &&
        (stands_in(plan, from, converged) || stands_in(plan, to, converged))) {
      return {" with the traffic moved by " + title_of(failure_as_given(survey, id)),
              {sooner_repair(survey, id)}};
    }
  }
  return {};
}

/// Whether the traffic's nodes all keep their links, and their routes to one another.
bool is_routed_around(const Survey& survey, const fabric::Failure& failure) {
  const fabric::Plan& plan = survey.bench.fabric()->plan();
  std::set<fabric::SwitchId> edge;
  for (const std::uint32_t node : survey.nodes) {
    for (const std::size_t link : survey.wiring.out_of_node[node]) {
      if (const std::optional<fabric::Place> place = survey.bench.directions()[link].to_switch) {
        if (std::ranges::count(failure.ports, *place) > 0) {
          return false;
        }
        edge.insert(place->at);
      }
    }
  }
  return std::ranges::all_of(edge, [&](fabric::SwitchId from) {
    const fabric::NextHops& left =
        plan.failures->towards(plan, from, failure.at + plan.routing.convergence);
    return std::ranges::all_of(edge, [&](fabric::SwitchId to) {
      return left[to.value].empty() == plan.switches[from.value].towards[to.value].empty();
    });
  });
}

/// A switch's end of a link, in a scenario that has failures.
std::optional<fabric::Place> end_that_may_fail(const Survey& survey, std::size_t link) {
  const Bench::Direction& direction = survey.bench.directions()[link];
  const std::optional<fabric::Place> end =
      direction.from_switch ? direction.from_switch : direction.to_switch;
  return end && survey.bench.fabric()->plan().failures ? end : std::nullopt;
}

}  // namespace

Blame blame_for_skew(const Survey& survey, const std::vector<std::size_t>& links) {
  for (const std::size_t link : links) {
    const std::optional<fabric::Place> end = end_that_may_fail(survey, link);
    if (Blame blame = end ? blame_for_slowness(survey, *end) : Blame{}; !blame.words.empty()) {
      return blame;
    }
  }
  return {};
}

std::string blame_for_outage(const Survey& survey, std::size_t link) {
  const std::optional<fabric::Place> end = end_that_may_fail(survey, link);
  const port::LinkSchedule* const schedule =
      end ? survey.bench.fabric()->plan().failures->of_link(*end) : nullptr;
  const auto [first, last] = window_of(survey);
  const std::optional<FailureId> id =
      schedule != nullptr ? schedule->down_during(first, last) : std::nullopt;
  return id ? " to " + title_of(failure_as_given(survey, *id)) : "";
}

Blame blame_for_losses(const Survey& survey) {
  const fabric::Fabric* const fabric = survey.bench.fabric();
  if (fabric == nullptr || !fabric->plan().failures) {
    return {};
  }
  std::optional<FailureId> worst;
  std::uint64_t most = 0;
  for (const auto& [whose, harm] : fabric->failure_tally()) {
    if (whose.first == survey.traffic && harm.frames_lost > most) {
      most = harm.frames_lost;
      worst = whose.second;
    }
  }
  if (!worst) {
    return {};
  }
  const fabric::Plan& plan = fabric->plan();
  const fabric::Failure& failure = plan.failures->failures()[worst->value];
  Blame blame{title_of(failure_as_given(survey, *worst)), {sooner_repair(survey, *worst)}};
  blame.blackout = failure.until - failure.at;
  blame.has_way_around = is_routed_around(survey, failure);
  if (plan.routing.convergence < blame.blackout && blame.has_way_around) {
    blame.blackout = plan.routing.convergence;
    if (blame.blackout > Time{}) {
      blame.keys.insert(blame.keys.begin(), survey.keys.keys({"topology.convergence"})[0]);
    }
  }
  return blame;
}

void blame_for_load(Limit& limit, const Survey& survey, std::size_t link) {
  const Bench::Direction& direction = survey.bench.directions()[link];
  const std::optional<fabric::Place> end = end_that_may_fail(survey, link);
  if (!end) {
    return;
  }
  Blame blame = blame_for_slowness(survey, *end);
  if (blame.words.empty() && direction.from_switch && direction.to_switch) {
    blame = blame_for_crowding(survey, link, *direction.from_switch, *direction.to_switch);
  }
  limit.words += blame.words;
  limit.keys.insert(limit.keys.begin(), blame.keys.begin(), blame.keys.end());
}

}  // namespace nim::system::bottleneck
