// The report's `totals`, added up a node at a time.
#pragma once

#include <cstdint>
#include <map>
#include <string_view>

#include <nlohmann/json_fwd.hpp>

#include "nim/sim/statistics.hpp"

namespace nim::system {

class Totals {
 public:
  void add_node(const sim::Statistics& node);
  /// `tree` has the switches and the tester, and nothing that was added.
  [[nodiscard]] nlohmann::ordered_json with_the_rest_of(sim::Statistics& tree);

 private:
  void add(const sim::Statistics& tree);

  std::map<std::string_view, std::uint64_t> sums_;
  std::uint64_t timeout_wait_ns_ = 0;
};

}  // namespace nim::system
