#include "testbench/scenario/functions.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include <fmt/format.h>

namespace nim::scenario {
namespace {

using Percent = std::optional<std::uint32_t> Function::*;

std::string function_key(const Function& function, std::string_view key) {
  return fmt::format("function.{}.{}", function.name, key);
}

/// The key of the share that was set last.
std::string latest_share(const Functions& functions, Percent percent, std::string_view key,
                         const Document& document) {
  std::pair<std::size_t, std::string> latest;
  for (const Function& function : functions.declared) {
    const Setting* const setting = last_setting(document.settings, function_key(function, key));
    if (setting != nullptr && (function.*percent) && setting->order >= latest.first) {
      latest = {setting->order, setting->key};
    }
  }
  return latest.second;
}

bool has_qps(const WorkloadSpec& spec) { return spec.carrier() != Carrier::tester; }

void check_sums(const Functions& functions, const Site& site) {
  const std::uint32_t cache = functions.sum_of(&Function::cache_percent);
  site.require(
      cache <= 100,
      {latest_share(functions, &Function::cache_percent, "cache_percent", *site.document)},
      fmt::format("the functions' cache_percent add up to {}, and must not exceed 100", cache));
  const std::uint32_t tags = functions.sum_of(&Function::tag_percent);
  site.require(
      tags < 100, {latest_share(functions, &Function::tag_percent, "tag_percent", *site.document)},
      fmt::format("the functions' tag_percent add up to {}, and must stay below 100: WQEs, "
                  "contexts and atomics use the rest",
                  tags));
}

/// `user` says who needs the part of the caches that is this function's.
void check_entries(const Scenario& scenario, FunctionId id, const std::string& user,
                   const Site& site) {
  const Functions& functions = scenario.functions;
  const rdma::Config& rdma = scenario.nodes[site.node].nim.rdma;
  const Function& function = functions.at(id);
  const std::string share =
      function.cache_percent
          ? function_key(function, "cache_percent")
          : latest_share(functions, &Function::cache_percent, "cache_percent", *site.document);
  for (const auto& [key, entries] :
       {std::pair("nim.rdma.qp_cache", rdma.qp_cache),
        std::pair("nim.rdma.region_cache", rdma.region_cache),
        std::pair("nim.rdma.translation_cache", rdma.translation_cache)}) {
    site.require(functions.entries_of(id, entries, rdma.cache_ways) > 0, {share, key},
                 fmt::format("the functions' cache_percent leave {} no entry of {} ({})", user, key,
                             entries));
  }
}

/// For each function that has QPs, the first that gives it some.
std::map<FunctionId, std::string> users_of_functions(const Scenario& scenario) {
  std::map<FunctionId, std::string> users;
  for (const AnySpec& spec : scenario.workloads) {
    if (has_qps(*spec)) {
      users.emplace(spec->function, spec->title());
    }
    if (spec->uses_connection_managers()) {
      users.emplace(FunctionId{}, "the connection manager, which is in no function,");
    }
  }
  return users;
}

void check_shares_at_node(const Scenario& scenario, const std::map<FunctionId, std::string>& users,
                          const Site& site) {
  const std::uint32_t tags = scenario.nodes[site.node].host.pcie.tags;
  for (const FunctionId id : scenario.functions.ids()) {
    const Function& function = scenario.functions.at(id);
    site.require(scenario.functions.tags_of(id, tags) > 0,
                 {function_key(function, "tag_percent"), "host.pcie.tags"},
                 fmt::format("function {}'s tag_percent leaves it none of host.pcie.tags ({})",
                             function.name, tags));
    if (function.cache_percent) {
      check_entries(scenario, id, "function " + function.name, site);
    }
  }
  for (const auto& [id, user] : users) {
    check_entries(scenario, id, user, site);
  }
}

void warn_of_idle_functions(Scenario& scenario) {
  std::vector<std::set<std::size_t>> lanes(scenario.functions.ids().size());
  std::set<FunctionId> in_use;
  for (const AnySpec& spec : scenario.workloads) {
    in_use.insert(spec->function);
    for (const Traffic& traffic : spec->traffic(scenario)) {
      lanes[spec->function.value].insert(traffic.lane.index());
    }
  }
  for (const FunctionId id : scenario.functions.ids()) {
    const Function& function = scenario.functions.at(id);
    const bool has_rival = std::ranges::any_of(lanes[id.value], [&lanes](std::size_t lane) {
      return std::ranges::count_if(lanes, [lane](const auto& of) { return of.contains(lane); }) > 1;
    });
    if (id != FunctionId{} && !in_use.contains(id)) {
      scenario.warnings.push_back(fmt::format(
          R"(function {0} has no QPs; give a flow or a workload function = "{0}")", function.name));
    } else if (function.weight != Function{}.weight && !has_rival) {
      scenario.warnings.push_back(fmt::format(
          "{} has no effect: no other function uses its port and priority, and between priorities "
          "nim.ets.shares decide",
          function_key(function, "weight")));
    }
  }
}

}  // namespace

Functions functions_named_in(const Settings& settings) {
  constexpr std::string_view prefix = "function.";
  Functions functions;
  for (const Setting& setting : settings) {
    if (setting.key != "function" && !setting.key.starts_with(prefix)) {
      continue;
    }
    const std::string rest = setting.key.substr(std::min(prefix.size(), setting.key.size()));
    const std::string name = rest.substr(0, rest.find('.'));
    if (name.empty() || (name == rest && setting.kind != ValueKind::empty_table)) {
      setting.refuse("", "is in no function's table; start each with [function.NAME]");
    }
    if (std::ranges::count(functions.declared, name, &Function::name) > 0) {
      continue;
    }
    if (setting.overrides) {
      setting.refuse("",
                     "names no function of the scenario; a file declares one as [function.NAME]");
    }
    if (name == Function::no_name || name.front() < 'a' ||
        name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos) {
      setting.refuse("",
                     "cannot name a function; allowed: a letter, then letters, digits and _, "
                     "but not none");
    }
    if (functions.declared.size() == max_functions) {
      setting.refuse("", fmt::format("is one function too many; allowed: {}", max_functions));
    }
    functions.declared.push_back({.name = name});
  }
  return functions;
}

void offer_functions(const Functions& functions, const Site& site, WorkloadSpec& spec) {
  for (const FunctionId id : functions.ids()) {
    spec.function_names.push_back(functions.at(id).name);
  }
  const Setting* const setting = last_setting(site.table->settings, "function");
  if (setting != nullptr && functions.empty()) {
    setting->refuse(site.key_prefix(),
                    "names no function, as the scenario has none; declare it as [function.NAME]");
  }
}

void check_functions(Scenario& scenario, const Document& document) {
  if (scenario.functions.empty()) {
    return;
  }
  for (std::size_t i = 0; i < scenario.workloads.size(); ++i) {
    const WorkloadSpec& spec = *scenario.workloads[i];
    Site::of_workload(document, i)
        .require(spec.function == FunctionId{} || has_qps(spec), {"function"},
                 "frames from the tester belong to no QP, and so to no function");
  }
  // The keys of a top-level site all have a dot.
  const Table no_table;
  check_sums(scenario.functions, {&document, 0, &no_table});
  const std::map<FunctionId, std::string> users = users_of_functions(scenario);
  for (const std::uint32_t node : scenario.node_numbers()) {
    check_shares_at_node(scenario, users, {&document, node, &no_table});
  }
  warn_of_idle_functions(scenario);
}

}  // namespace nim::scenario
