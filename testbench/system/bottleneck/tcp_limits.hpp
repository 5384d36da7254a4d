// What a flow or workload over TCP waits for: its windows, its losses and the kernel's cores.
#pragma once

#include "testbench/system/bottleneck/path_limits.hpp"

namespace nim::system::bottleneck {

/// The halts join `below_sockets`, and the windows wait on `below_software`.
void add_tcp_waits(WaitGraph& graph, const Survey& survey, const TcpWaits& waits,
                   const PathLimits& path, LimitId below_sockets, LimitId below_software);
/// The busiest core of a node, if that runs the kernel's TCP.
[[nodiscard]] Limit kernel_core_limit(const Survey& survey, std::uint32_t node);

}  // namespace nim::system::bottleneck
