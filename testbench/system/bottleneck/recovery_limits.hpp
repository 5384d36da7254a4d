// What losses cost: timers, probes and repeats.
#pragma once

#include <cstdint>
#include <optional>

#include "testbench/system/bottleneck/path_limits.hpp"

namespace nim::system::bottleneck {

/// Why packets went missing, with the keys that would lose fewer.
struct Losses {
  std::string words;
  std::vector<Key> keys;
  bool is_overflow = false;  ///< What is too slow behind the buffer is then the root.
  /// Of a failure, or without end. Timeouts that are shorter than this only come more often.
  Time blackout;
  bool has_way_around = false;
};

/// None if nothing that could lose a packet is on the way.
[[nodiscard]] std::optional<Losses> losses_of(const Survey& survey, const PathLimits& path);
[[nodiscard]] std::uint32_t node_with_most(const Survey& survey, rdma::QpWait wait);
[[nodiscard]] std::optional<std::uint32_t> node_that_counts(const Survey& survey,
                                                            NodeReading::Count count);

/// The halts join `group`.
void add_recovery(WaitGraph& graph, const Survey& survey, const PathLimits& path, LimitId group);

}  // namespace nim::system::bottleneck
