// What holds traffic back when a congestion control does, and the keys that would ease that.
#pragma once

#include "testbench/system/bottleneck/path_limits.hpp"

namespace nim::system::bottleneck {

/// `wait` is for its rate or for its window. Its place is the port that it reacts to.
void describe_congestion_control(Limit& control, rdma::QpWait wait, const Survey& survey,
                                 const PathLimits& path);

}  // namespace nim::system::bottleneck
