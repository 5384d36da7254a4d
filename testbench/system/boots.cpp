#include "testbench/system/boots.hpp"

#include <algorithm>
#include <map>
#include <span>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "nim/sim/input_error.hpp"
#include "testbench/system/bench.hpp"

namespace nim::system {
namespace {

std::string name_nodes(std::span<const std::uint32_t> nodes) {
  constexpr std::size_t most_named = 8;
  const std::size_t named = std::min(nodes.size(), most_named);
  return fmt::format("node{} {}{}", nodes.size() > 1 ? "s" : "",
                     fmt::join(nodes.first(named), ", "),
                     nodes.size() > named ? fmt::format(" and {} more", nodes.size() - named) : "");
}

}  // namespace

std::shared_ptr<const trust::Boot> boot_of(Bench& bench, std::uint32_t node) {
  return trust::boot_of(bench.scenario().nodes.at(node).boot, bench.context().config().seed);
}

std::vector<std::string> refused_boots(Bench& bench, const std::vector<std::uint32_t>& nodes) {
  std::map<std::string, std::vector<std::uint32_t>> by_reason;
  for (const std::uint32_t node : nodes) {
    if (bench.node(node).isolation) {
      by_reason[boot_of(bench, node)->reason].push_back(node);
    }
  }
  std::vector<std::string> sentences;
  sentences.reserve(by_reason.size());
  for (const auto& [reason, refused] : by_reason) {
    sentences.push_back(fmt::format("{} did not boot: {}", name_nodes(refused), reason));
  }
  return sentences;
}

void describe_boot(const trust::Boot& boot, nlohmann::ordered_json& entry) {
  entry["status"] = name_of(boot.status);
  entry["refused"] = boot.is_refused() ? 1U : 0U;
  if (boot.is_refused()) {
    entry["reason"] = boot.reason;
  }
  entry["loader_register"] = trust::hex_of(boot.loader_register);
  entry["runtime_register"] = trust::hex_of(boot.runtime_register);
}

void require_boots(const scenario::Scenario& scenario) {
  for (const std::uint32_t node : scenario.node_numbers()) {
    const auto boot = trust::boot_of(scenario.nodes[node].boot, scenario.sim.seed);
    if (boot->is_refused()) {
      throw InputError(fmt::format(
          "node {} does not boot, and so passes no traffic: {}; see nim.boot", node, boot->reason));
    }
  }
}

}  // namespace nim::system
