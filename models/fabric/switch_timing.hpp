// When a switch must look at its work, and when it may begin on a frame.
#pragma once

#include "models/fabric/plan.hpp"
#include "nim/sim/clock.hpp"
#include "nim/sim/frame.hpp"

namespace nim::fabric {

/// The slowest whose cycle is over before a frame that is handed in during it can act.
[[nodiscard]] sim::Clock clock_for(const Plan& plan, const SwitchPlan& own);

/// By the frame's own pace, as its link may be slowed.
[[nodiscard]] Time time_after_header(const FrameTransfer& transfer, Rate full_rate);

}  // namespace nim::fabric
