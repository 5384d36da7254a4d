// The scenario keys of one flow or workload: how each is spelt, and what value would ease it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "testbench/scenario/scenario.hpp"
#include "testbench/system/bottleneck/limit.hpp"

namespace nim::system::bottleneck {

class KeyBook {
 public:
  /// `traffic` is a place among the scenario's workloads. With none, only hardware has keys.
  KeyBook(const scenario::Scenario& scenario, std::optional<std::size_t> traffic);
  // Its parameters point into it.
  KeyBook(const KeyBook&) = delete;
  KeyBook& operator=(const KeyBook&) = delete;

  /// The value of one of its own keys; empty if it has no such key.
  [[nodiscard]] std::string own_value(std::string_view name) const;

  [[nodiscard]] FunctionId function() const { return spec_ ? (*spec_)->function : FunctionId{}; }

  /// The traffic's own keys go by their bare names or as "flow.NAME.KEY", and those that it lacks
  /// are left out. The others are spelt for `node` where the scenario sets them for it alone.
  [[nodiscard]] std::vector<Key> keys(const std::vector<std::string>& names,
                                      std::optional<std::uint32_t> node = {}) const;

  /// A key of the hardware, with the value that would help.
  [[nodiscard]] Key set_to(const std::string& name, std::string value,
                           std::optional<std::uint32_t> node = {}) const;

  /// One step easier: double, half, or the next generation. None at the end of its range, nor
  /// beyond the tags and the link rate that suit the hosts' PCIe.
  [[nodiscard]] std::optional<std::string> eased(const Key& key) const;
  /// In words, for a key that `eased` leaves as it is.
  [[nodiscard]] std::string why_spent(const Key& key) const;

 private:
  struct Step {
    std::string from;
    std::optional<std::string> to;
  };

  [[nodiscard]] Step step_in_range(const Key& key) const;

  const scenario::Scenario& scenario_;
  std::string prefix_;
  std::optional<scenario::AnySpec> spec_;  ///< A copy, on which values are tried.
  ParameterList own_;
};

}  // namespace nim::system::bottleneck
