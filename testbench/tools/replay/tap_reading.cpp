#include "testbench/tools/replay/tap_reading.hpp"

#include <utility>

namespace nim::replay {

StreamReading& TapReading::stream(std::size_t connection) {
  std::unique_ptr<StreamReading>& stream = streams_[connection];
  if (!stream) {
    stream = std::make_unique<StreamReading>(setup_.connections[connection]);
  }
  return *stream;
}

void TapReading::read_ahead() {
  // The same whatever is kept of each frame, so that every pass reads the capture alike.
  constexpr std::size_t most_frames = 1U << 14U;
  constexpr Bytes most_bytes = 24_MiB;
  while (window_.size() < most_frames && stored_ < most_bytes) {
    const sim::Ref<StoredFrame> frame = feed_.next();
    if (!frame) {
      return;
    }
    stored_ += frame->length;
    Upcoming& upcoming = window_.emplace_back(Upcoming{frame});
    if (const auto place = frame->is_in_turn() ? directory_.find(*frame) : std::nullopt;
        place && !setup_.connections[*place].is_blind) {
      upcoming.connection = place;
      stream(*place).admit(upcoming);
    }
  }
}

const Sighting* TapReading::next() {
  while (ready_.empty()) {
    read_ahead();
    if (window_.empty()) {
      return nullptr;
    }
    const Upcoming& upcoming = window_.front();
    const FrameInfo& frame = *upcoming.frame;
    if (upcoming.connection) {
      stream(*upcoming.connection).take(upcoming, {ready_, findings_});
    } else {
      const auto own = frame.turn == Turn::past ? directory_.find(frame) : std::nullopt;
      const bool is_followed = own && stream(*own).has_followed(frame);
      ready_.push({.frame = upcoming.frame, .time = frame.time, .is_of_followed = is_followed});
    }
    if (const auto place =
            frame.is_damaged_request() ? directory_.find_or_next(frame) : std::nullopt) {
      stream(*place).on_damaged_request(frame);
    }
    stored_ -= frame.length;
    window_.pop_front();
  }
  current_ = ready_.pop();
  return &current_;
}

}  // namespace nim::replay
