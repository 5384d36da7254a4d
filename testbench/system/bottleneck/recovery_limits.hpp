// What losses cost: timers, probes and repeats.
#pragma once

#include <cstdint>
#include <optional>

#include "testbench/system/bottleneck/path_limits.hpp"

namespace nim::system::bottleneck {

[[nodiscard]] std::uint32_t node_with_most(const Survey& survey, rdma::QpWait wait);
[[nodiscard]] std::optional<std::uint32_t> node_that_counts(const Survey& survey,
                                                            NodeReading::Count count);

/// The halts join `group`.
void add_recovery(WaitGraph& graph, const Survey& survey, const PathLimits& path, LimitId group);

}  // namespace nim::system::bottleneck
