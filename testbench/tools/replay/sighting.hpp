// A frame of a capture, and what it stands for once the frames behind it are known.
#pragma once

#include <optional>

#include "testbench/tools/replay/setup.hpp"

namespace nim::replay {

struct Sighting {
  sim::Ref<StoredFrame> frame;
  Time time;  ///< Earlier than the frame's, if it is taken out of its turn.
  /// Only for a request or response that the rules of that connection are to follow.
  std::optional<std::size_t> connection;
  Position at = 0;
  /// A frame may come twice: where it was sent, and where it was seen.
  bool is_sent = true;
  bool may_arrive = true;
  bool arrives = true;            ///< As far as what follows shows.
  bool is_new = false;            ///< A request with a PSN that was never sent before.
  Position unseen = 0;            ///< The PSNs before a new request that no frame shows.
  bool is_inferred = false;       ///< A resend, in the place of its original.
  bool has_wrong_psn = false;     ///< The frames around it say that `at` is its place.
  bool has_later_number = false;  ///< RC's own resend, out of the turn of its delivery number.
  /// With no `connection`: a late copy or a selective resend of a packet that had one.
  bool is_of_followed = false;
};

}  // namespace nim::replay
