#include "testbench/system/bottleneck/key_book.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "nim/sim/input_error.hpp"
#include "nim/sim/quantity_text.hpp"
#include "testbench/scenario/topology_file.hpp"
#include "testbench/scenario/user_text.hpp"
#include "testbench/system/bottleneck/function_limits.hpp"
#include "testbench/system/loads.hpp"

namespace nim::system::bottleneck {
namespace {

std::string_view last_word_of(std::string_view name) { return name.substr(name.rfind('.') + 1); }

std::string doubled_caps(const std::string& text) {
  std::vector<std::string> caps = scenario::pieces_of(text, ",");
  for (std::string& cap : caps) {
    cap = cap == "none" ? cap : to_text(std::min(parse_rate(cap) * 2, fastest_link));
  }
  return fmt::to_string(fmt::join(caps, ","));
}

/// Keys that are words, or numbers that stand for a time. Empty for all others.
std::string next_code(std::string_view word, const std::string& value) {
  static const std::map<std::string_view, const char*> words{
      {"fence", "false"},  {"timing", "closed-loop"}, {"routing", "per-packet"},
      {"context", "dram"}, {"algorithm", "none"},     {"enabled", "true"}};
  if (const auto found = words.find(word); found != words.end()) {
    return found->second;
  }
  if (word == "mode") {
    return value == "off" ? "buffer" : "off";
  }
  if (word == "ring_time") {
    return to_text(parse_time(value) * 2);
  }
  if (word == "wqe_room") {  // Twice nothing is no help.
    return to_text(std::max(parse_bytes(value) * 2, 2_KiB));
  }
  if (word == "page_size") {
    return value == "4KiB" ? "2MiB" : "1GiB";
  }
  if (word == "generation") {
    return std::to_string(parse_integer(value) + 1);
  }
  if (word == "quanta") {
    return std::to_string(parse_integer(value) / 2);
  }
  if (word == "timeout") {
    return std::to_string(std::max<std::uint64_t>(parse_integer(value), 2) - 1);
  }
  if (word == "min_rnr_timer") {  // Two codes halve the wait, and 0 follows 31.
    const std::uint64_t code = value == "0" ? 32 : parse_integer(value);
    return std::to_string(std::max<std::uint64_t>(code, 3) - 2);
  }
  return "";
}

std::string next_value(const Parameter& parameter, const std::string& value) {
  const std::string_view word = last_word_of(parameter.key);
  const std::string_view unit = parameter.unit;
  if (std::string code = next_code(word, value); !code.empty()) {
    return code;
  }
  if (unit == "time") {
    return to_text(parse_time(value) / 2);
  }
  if (unit == "number") {
    const bool is_better_high = word == "load" || word == "alpha" || word == "rate_scale" ||
                                word == "tflops" || word == "max_window";
    return fmt::to_string(std::stod(value) * (is_better_high ? 2 : 0.5));
  }
  if (unit == "cycles") {
    return to_text(parse_cycles(value) / 2);
  }
  if (unit == "length") {
    return to_text(parse_length(value) / 2);
  }
  if (unit == "bytes") {
    return to_text(parse_bytes(value) * 2);
  }
  if (unit == "rate") {
    return to_text(parse_rate(value) * 2);
  }
  if (unit == "frequency") {
    return to_text(parse_frequency(value) * 2);
  }
  return unit == "rates" ? doubled_caps(value) : std::to_string(parse_integer(value) * 2);
}

/// The value as the parameter writes it, if the parameter takes it.
std::optional<std::string> as_taken(const Parameter& parameter, std::string_view value) {
  try {
    parameter.set(value);
    return parameter.text();
  } catch (const InputError&) {
    return std::nullopt;
  }
}

std::optional<std::string> one_step_from(const Parameter& parameter, const std::string& present) {
  const std::string value = present.empty() ? parameter.text() : present;
  if (value == "auto" || value == "none" || value == "unlimited") {
    return std::nullopt;
  }
  std::optional<std::string> next = as_taken(parameter, next_value(parameter, value));
  // Where a whole step leaves the range, its upper end may still be ahead.
  constexpr std::string_view between = " to ";
  const std::size_t to = parameter.allowed.find(between);
  const std::string_view word = last_word_of(parameter.key);
  const bool rises = parameter.unit == "rate" || parameter.unit == "frequency" ||
                     (parameter.unit == "integer" && word != "quanta") || word == "load";
  if (!next && rises && to != std::string::npos) {
    const std::string rest = parameter.allowed.substr(to + between.size());
    next = as_taken(parameter, rest.substr(0, rest.find_first_of(" ,")));
  }
  return next == value ? std::nullopt : next;
}

/// Whether twice `topology.rate_scale` takes a node's link over `most`, or any link out of range.
bool doubles_beyond(Rate most, const scenario::Scenario& scenario) {
  const auto is_beyond = [&](const fabric::Graph::Link& link) {
    return 2 * scenario.topology.rate_scale > fraction_of(fastest_link, link.config.rate);
  };
  return std::ranges::any_of(scenario.topology.file->graph.links(), is_beyond) ||
         std::ranges::any_of(scenario.file_links,
                             [most](const auto& link) { return link.rate * 2 > most; });
}

/// Holds a step to what the hosts' PCIe can use: 10-bit tags and 400G, short of generation 6.
std::optional<std::string> within_pcie(const scenario::Scenario& scenario, const Key& key,
                                       const std::string& present, const std::string& next) {
  const auto has_flits = [](const scenario::NodeConfig& node) {
    return node.host.pcie.has_flits();
  };
  const bool is_of_one_node = key.node && key.spelling != key.name;
  if (is_of_one_node ? has_flits(scenario.nodes.at(*key.node))
                     : std::ranges::all_of(scenario.nodes, has_flits)) {
    return next;
  }
  const auto up_to = [](auto most, auto from, auto to) {
    return from > most ? to : std::min(to, most);
  };
  std::string held = next;
  if (key.name == "host.pcie.tags") {
    held = std::to_string(up_to(std::uint64_t{pcie::most_tags_without_flits},
                                parse_integer(present), parse_integer(next)));
  } else if (key.name == "link.rate" || key.name == "uplink.rate") {
    held = to_text(up_to(port::LinkConfig{}.rate, parse_rate(present), parse_rate(next)));
  } else if (key.name == "topology.rate_scale" &&
             doubles_beyond(port::LinkConfig{}.rate, scenario)) {
    held = present;
  }
  return held == present ? std::nullopt : std::optional(held);
}

}  // namespace

KeyBook::KeyBook(const scenario::Scenario& scenario, std::optional<std::size_t> traffic)
    : scenario_(scenario) {
  if (traffic) {
    own_ = parameters_of(spec_.emplace(scenario.workloads.at(*traffic)));
    prefix_ = scenario.workloads[*traffic]->key_prefix();
  }
}

std::string KeyBook::own_value(std::string_view name) const {
  const Parameter* const parameter = own_.find(name);
  return parameter != nullptr ? parameter->text() : "";
}

std::vector<Key> KeyBook::keys(const std::vector<std::string>& names,
                               std::optional<std::uint32_t> node) const {
  constexpr std::string_view of_any_flow = "flow.NAME.";
  std::vector<Key> found;
  for (const std::string& name : names) {
    const std::string own = name.starts_with(of_any_flow) ? name.substr(of_any_flow.size()) : name;
    if (own_.find(own) != nullptr) {
      found.push_back({own, prefix_ + own});
    } else if (own.find('.') != std::string::npos) {
      const std::string of_node = node ? fmt::format("node.{}.{}", *node, name) : name;
      found.push_back({name, scenario_.own_keys.contains(of_node) ? of_node : name, node});
    }
  }
  return found;
}

Key KeyBook::set_to(const std::string& name, std::string value,
                    std::optional<std::uint32_t> node) const {
  Key key = keys({name}, node).at(0);
  key.wanted = std::move(value);
  return key;
}

std::optional<std::string> KeyBook::eased(const Key& key) const {
  if (!key.wanted.empty()) {
    return key.wanted;
  }
  const Step step = step_in_range(key);
  if (step.to && key.name.starts_with("function.")) {
    return within_shares(scenario_.functions, key.name, step.from, *step.to);
  }
  return step.to ? within_pcie(scenario_, key, step.from, *step.to) : std::nullopt;
}

std::string KeyBook::why_spent(const Key& key) const {
  if (key.name.starts_with("function.") && step_in_range(key).to) {
    return key.spelling + " can rise only at another function's cost";
  }
  return key.spelling + (step_in_range(key).to ? " is as high as suits PCIe up to generation 5"
                                               : " is at the end of its range");
}

KeyBook::Step KeyBook::step_in_range(const Key& key) const {
  if (const Parameter* const parameter = own_.find(key.name)) {
    const std::string before = parameter->text();
    const std::optional<std::string> next = one_step_from(*parameter, key.present);
    parameter->set(before);
    return {before, next};
  }
  if (key.name == "topology.rate_scale" && doubles_beyond(fastest_link, scenario_)) {
    return {};
  }
  scenario::Scenario shared{.topology = scenario_.topology,
                            .link = key.node ? scenario_.link_of(*key.node) : scenario_.link,
                            .random_faults = scenario_.random_faults,
                            .nodes = {scenario_.nodes.at(key.node.value_or(0))},
                            .switches = scenario_.switches,
                            .uplink = scenario_.uplink,
                            .functions = scenario_.functions};
  ParameterList parameters = parameters_of(shared);
  // A node has hundreds of keys, and each flow's verdict comes here several times.
  if (parameters.find(key.name) == nullptr) {
    shared.nodes.front().declare(parameters.root());
  }
  const Parameter* const parameter = parameters.find(key.name);
  if (parameter == nullptr) {
    return {};
  }
  const std::string present = key.present.empty() ? parameter->text() : key.present;
  return {present, one_step_from(*parameter, present)};
}

}  // namespace nim::system::bottleneck
