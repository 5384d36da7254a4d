// The passes over a capture, but for the one that judges it. The first four work out its set-up.
#pragma once

#include <functional>
#include <string_view>

#include "testbench/tools/replay/setup.hpp"

namespace nim::replay {

class TapReading;

/// Which connections it holds, how their QPs pair up, and their MTUs.
[[nodiscard]] Setup discover(FrameFeed& feed);

/// Where ports are sprayed and no receipt or RDMA CM pairs the QPs, only their PSNs can. Takes back
/// the pairing of those whose PSNs lie too close together.
void drop_guessed_pairs(Setup& setup);

/// A capture may open amid a recovery, with repeats of requests that the responder has carried out.
/// Moves the start of each such connection to its first new message. Reads no more than it needs.
void skip_opening_repeats(FrameFeed feed, Setup& setup);

/// Fills in whatever was not stated of what only a capture can tell of each responder, such as its
/// regions, its MSN and when it had no receive.
void infer(TapReading& reading, Setup& setup);

/// Its work requests, as the CSV that a trace workload runs: one row for each message that was seen
/// whole, however often. Hosts become nodes in order.
void extract_trace(TapReading& reading, const Setup& setup,
                   const std::function<void(std::string_view)>& write);

}  // namespace nim::replay
