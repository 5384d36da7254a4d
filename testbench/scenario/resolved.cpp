#include "testbench/scenario/resolved.hpp"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "testbench/scenario/digest.hpp"
#include "testbench/scenario/fabric.hpp"
#include "testbench/scenario/topology_file.hpp"
#include "testbench/scenario/user_text.hpp"
#include "testbench/scenario/warnings.hpp"

namespace nim::scenario {
namespace {

struct Entry {
  std::string key;
  std::string literal;

  friend bool operator==(const Entry&, const Entry&) = default;
};
using Entries = std::vector<Entry>;

template <class Declared>
Entries entries_of(Declared declared) {
  Entries entries;
  for (const Parameter& parameter : parameters_of(declared)) {
    const std::string text = parameter.text();
    const bool is_word = text.front() >= 'a';  // Such as "auto", in place of a number.
    const bool bare = parameter.unit == "flag" || (parameter.unit == "number" && !is_word) ||
                      text.find_first_not_of("0123456789") == std::string::npos;
    entries.push_back({parameter.key, bare ? text : toml_string(text)});
  }
  return entries;
}

/// An idle key that holds its default is left out, as loading it would draw a warning.
template <class Declared>
Entries entries_in_use(const Declared& declared, const Declared& unset,
                       const std::vector<IdleKey>& idle_keys) {
  const Entries defaults = entries_of(unset);
  Entries entries = entries_of(declared);
  for (const IdleKey& idle : idle_keys) {
    // Kinds share their lists of idle keys, and need not have each.
    if (const auto unused = std::ranges::find(defaults, idle.key, &Entry::key);
        unused != defaults.end()) {
      std::erase(entries, *unused);
    }
  }
  return entries;
}

/// A value that all nodes share is written once, and any other for each node.
void append_nodes(const Scenario& scenario, Entries& entries) {
  const std::vector<NodeConfig>& nodes = scenario.nodes;
  const Entries defaults = entries_of(NodeConfig{});
  std::vector<Entries> each;
  each.reserve(nodes.size());
  for (const NodeConfig& node : nodes) {
    each.push_back(entries_of(node));
  }
  Entries own;
  for (std::size_t i = 0; i < each.front().size(); ++i) {
    const Entry& first = each.front()[i];
    const auto is_idle = [&](const NodeConfig& node) {
      return !why_idle(scenario, node, first.key).empty();
    };
    if (std::ranges::all_of(each, [&](const Entries& node) { return node[i] == first; })) {
      if (first != defaults[i] || !std::ranges::all_of(nodes, is_idle)) {
        entries.push_back(first);
      }
      continue;
    }
    for (const std::uint32_t node : scenario.node_numbers()) {
      if (each[node][i] != defaults[i] || !is_idle(nodes[node])) {
        own.push_back({fmt::format("node.{}.{}", node, first.key), each[node][i].literal});
      }
    }
  }
  entries.insert(entries.end(), own.begin(), own.end());
}

/// The keys in which one link differs from the rest.
template <class Link>
void append_link(const std::string& table, const Link& own, const Link& usual, Entries& entries) {
  const Entries usual_entries = entries_of(usual);
  for (const Entry& entry : entries_of(own)) {
    if (std::ranges::find(usual_entries, entry) == usual_entries.end()) {
      entries.push_back({table + entry.key, entry.literal});
    }
  }
}

void append_fabric(const Scenario& scenario, Entries& entries) {
  const Entries defaults = entries_of(Scenario{});
  std::erase_if(entries, [&](const Entry& entry) {
    return !why_idle_in_fabric(scenario, entry.key).empty() &&
           std::ranges::find(defaults, entry) != defaults.end();
  });
  for (const auto& [node, link] : scenario.own_links) {
    append_link(fmt::format("node.{}.link.", node), link, scenario.usual_link_of(node), entries);
  }
  for (const auto& [ends, uplink] : scenario.own_uplinks) {
    append_link(fmt::format("uplink.{}.{}.", ends.first, ends.second), uplink, scenario.uplink,
                entries);
  }
}

/// Each table once, in the order of its first key.
std::string tables_of(const Entries& entries) {
  using Section = std::pair<std::string, std::string>;
  std::vector<Section> sections;
  for (const Entry& entry : entries) {
    const std::size_t dot = entry.key.rfind('.');
    const std::string table = entry.key.substr(0, dot);
    auto section = std::ranges::find(sections, table, &Section::first);
    if (section == sections.end()) {
      section = sections.insert(section, {table, ""});
    }
    section->second += fmt::format("{} = {}\n", entry.key.substr(dot + 1), entry.literal);
  }
  std::string text;
  for (const auto& [table, lines] : sections) {
    text += fmt::format("{}[{}]\n{}", text.empty() ? "" : "\n", table, lines);
  }
  return text;
}

std::string named_table(std::string_view kind, std::string_view name, const Entries& entries) {
  std::string text = fmt::format("\n[[{}]]\nname = {}\n", kind, toml_string(name));
  for (const Entry& entry : entries) {
    text += fmt::format("{} = {}\n", entry.key, entry.literal);
  }
  return text;
}

enum class Paths : std::uint8_t { written, left_out };

std::string workload_table(const AnySpec& spec, Paths paths) {
  Entries entries;
  if (!spec->is_flow()) {
    entries.push_back({"kind", toml_string(spec->kind)});
  }
  if (const std::optional<WorkloadFile>& file = spec->file) {
    if (paths == Paths::written) {
      entries.push_back(
          {std::string(spec->file_key()), toml_string(absolute(file->path).string())});
    }
    if (paths == Paths::written && file->side_path) {
      entries.push_back(
          {std::string(spec->side_file_key()), toml_string(absolute(*file->side_path).string())});
    }
    entries.push_back({"digest", toml_string(digest_text(file->digest))});
  }
  std::ranges::move(entries_in_use(spec, spec.defaults(), spec->idle_keys()),
                    std::back_inserter(entries));
  return named_table(spec->table(), spec->name, entries);
}

std::string text_of(const Scenario& scenario, Paths paths) {
  Entries top_level = entries_in_use(scenario, {}, idle_keys(scenario));
  append_fabric(scenario, top_level);
  if (const auto& file = scenario.topology.file) {
    if (paths == Paths::written) {
      top_level.push_back({"topology.file", toml_string(absolute(file->path).string())});
    }
    top_level.push_back({"topology.digest", toml_string(digest_text(file->digest))});
  }
  append_nodes(scenario, top_level);
  std::string text = tables_of(top_level);
  for (const AnySpec& workload : scenario.workloads) {
    text += workload_table(workload, paths);
  }
  for (const port::Fault& fault : scenario.faults) {
    text += named_table("fault", fault.name, entries_in_use(fault, {}, idle_keys(fault)));
  }
  for (const FailureConfig& failure : scenario.failures) {
    Entries entries = entries_of(failure);
    entries.insert(
        entries.begin(),
        failure.link.empty()
            ? Entry{"switch", toml_string(failure.whole_switch)}
            : Entry{"link", fmt::format(R"(["{}"])", fmt::join(failure.link, R"(", ")"))});
    text += named_table("failure", failure.name, entries);
  }
  for (const Budget& budget : scenario.budgets) {
    text += fmt::format("\n[[budget]]\nmetric = {}\n", toml_string(budget.metric));
    text += budget.min ? fmt::format("min = {}\n", *budget.min) : "";
    text += budget.max ? fmt::format("max = {}\n", *budget.max) : "";
  }
  return text;
}

/// FNV-1a: unlike `std::hash`, it is the same on every platform.
std::string hash_of_text(std::string_view text) {
  std::uint64_t hash = 0xCBF29CE484222325;
  for (const char byte : text) {
    hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001B3;
  }
  return fmt::format("{:016x}", hash);
}

}  // namespace

std::string to_toml(const Scenario& scenario) { return text_of(scenario, Paths::written); }

std::string hash_of(const Scenario& scenario) {
  return hash_of_text(text_of(scenario, Paths::left_out));
}

std::string hash_of_toml(std::istream& toml) {
  std::string text;
  std::string held;
  for (std::string line; std::getline(toml, line); held = line + '\n') {
    if (!line.starts_with("digest = ")) {  // The line before that is a path.
      text += held;
    }
  }
  return hash_of_text(text + held);
}

}  // namespace nim::scenario
