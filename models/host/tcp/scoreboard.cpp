#include "models/host/tcp/scoreboard.hpp"

#include <algorithm>

namespace nim::host::tcp {

void Scoreboard::add(Range range, Bytes mss, Time now) {
  for (Bytes begin = range.begin; begin < range.end; begin += mss) {
    segments_.push({{begin, std::min(begin + mss, range.end)}, now});
  }
}

void Scoreboard::set_state(Segment& segment, State state) {
  const auto count = [this](State of, int change) {
    if (of != State::in_flight) {
      (of == State::sacked ? sacked_ : lost_) += static_cast<std::uint32_t>(change);
    }
  };
  count(std::exchange(segment.state, state), -1);
  count(state, 1);
}

void Scoreboard::resend(Segment& segment, Time now) {
  set_state(segment, State::in_flight);
  segment.sent = now;
  segment.was_resent = true;
}

Range Scoreboard::resend_lost(std::uint32_t most, Bytes mss, Time now) {
  std::size_t at = 0;
  while (segments_[at].state != State::lost) {
    ++at;
  }
  Range range{segments_[at].range.begin, segments_[at].range.begin};
  // The module must cut them where they were cut before.
  for (; most > 0 && at < segments_.size() && segments_[at].state == State::lost &&
         range.size() % mss == 0_B;
       --most, ++at) {
    resend(segments_[at], now);
    range.end = segments_[at].range.end;
  }
  return range;
}

Range Scoreboard::resend_last(Time now) {
  resend(segments_.back(), now);
  return segments_.back().range;
}

std::optional<Range> Scoreboard::resend_overtaken(Time now) {
  for (std::size_t at = 0; at < segments_.size() && segments_[at].range.end < furthest_; ++at) {
    if (Segment& segment = segments_[at]; segment.is_first_try()) {
      resend(segment, now);
      return segment.range;
    }
  }
  return std::nullopt;
}

std::optional<Range> Scoreboard::resend_tail(Time now) {
  return !empty() && segments_.back().is_first_try() ? std::optional(resend_last(now))
                                                     : std::nullopt;
}

void Scoreboard::deliver(Segment& segment, Time now, Time least_rtt, News& news) {
  if (segment.state == State::sacked) {
    return;
  }
  set_state(segment, State::sacked);
  ++news.segments;
  news.bytes += segment.range.size();
  const Time taken = excess(now, segment.sent);
  if (!segment.was_resent) {
    news.round_trip = std::min(taken, news.round_trip.value_or(Time::never()));
    has_seen_reordering_ = has_seen_reordering_ || segment.range.end < furthest_;
  }
  // An answer that comes this soon is to the earlier copy.
  if ((!segment.was_resent || taken >= least_rtt) && latest_.was_sent_before(segment)) {
    latest_ = segment;
    latest_rtt_ = taken;
  }
}

Scoreboard::News Scoreboard::acknowledge(Bytes through, const Sacks& sacks, Time now,
                                         Time least_rtt) {
  News news;
  Bytes furthest = std::max(furthest_, through);
  for (; !empty() && segments_.front().range.end <= through; segments_.pop()) {
    deliver(segments_.front(), now, least_rtt, news);
    --sacked_;
  }
  for (const Range block : sacks) {
    for (std::size_t at = partition_point(
             segments_, [block](const Segment& each) { return each.range.begin < block.begin; });
         at < segments_.size() && segments_[at].range.end <= block.end; ++at) {
      deliver(segments_[at], now, least_rtt, news);
    }
    furthest = std::max(furthest, block.end);
  }
  furthest_ = furthest;
  return news;
}

void Scoreboard::on_duplicate_reported() {
  constexpr std::uint32_t recoveries = 16;
  has_seen_reordering_ = true;
  recoveries_to_keep_ = recoveries;
  if (empty() || segments_.front().range.begin >= widened_until_) {
    ++quarters_;
    widened_until_ = empty() ? furthest_ : segments_.back().range.end;
  }
}

void Scoreboard::on_recovery_ended() {
  if (recoveries_to_keep_ > 1) {
    --recoveries_to_keep_;
  } else {
    recoveries_to_keep_ = 0;
    quarters_ = 1;
  }
}

Time Scoreboard::mark_overdue(Time now, const RoundTrip& round_trip, bool is_recovering) {
  const bool is_sure = !has_seen_reordering_ && (is_recovering || sacked_ >= duplicate_threshold);
  const Time slack =
      is_sure ? Time{} : std::min(round_trip.least() * quarters_ / 4, round_trip.smoothed());
  Time next = Time::never();
  for (std::size_t at = 0; at < segments_.size(); ++at) {
    Segment& segment = segments_[at];
    if (!segment.was_sent_before(latest_) && !segment.was_resent) {
      break;  // All behind it left later still.
    }
    if (segment.state == State::in_flight && segment.was_sent_before(latest_)) {
      const Time overdue = segment.sent + latest_rtt_ + slack;
      if (overdue <= now) {
        set_state(segment, State::lost);
      } else {
        next = std::min(next, overdue);
      }
    }
  }
  return next;
}

void Scoreboard::mark_outnumbered() {
  std::uint32_t beyond = sacked_;
  for (std::size_t at = 0; beyond >= duplicate_threshold; ++at) {
    if (Segment& segment = segments_[at]; segment.state == State::sacked) {
      --beyond;
    } else if (!segment.was_resent) {
      set_state(segment, State::lost);
    }
  }
}

void Scoreboard::mark_all() {
  for (std::size_t at = 0; at < segments_.size(); ++at) {
    if (segments_[at].state == State::in_flight) {
      set_state(segments_[at], State::lost);
    }
  }
}

void Scoreboard::unmark_all() {
  for (std::size_t at = 0; lost_ > 0; ++at) {
    if (segments_[at].state == State::lost) {
      set_state(segments_[at], State::in_flight);
    }
  }
}

}  // namespace nim::host::tcp
