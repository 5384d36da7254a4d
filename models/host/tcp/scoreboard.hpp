// The segments that are not yet acknowledged, and which of them are lost: by RACK (RFC 8985), or
// by the count of RFC 6675.
#pragma once

#include <cstdint>
#include <optional>

#include "models/host/tcp/round_trip.hpp"
#include "models/host/tcp/stream.hpp"

namespace nim::host::tcp {

class Scoreboard {
 public:
  /// What one ACK has told for the first time.
  struct News {
    std::uint32_t segments = 0;
    Bytes bytes;
    std::optional<Time> round_trip;  ///< Of the latest that was sent only once.
  };

  [[nodiscard]] bool empty() const { return segments_.empty(); }
  [[nodiscard]] std::size_t size() const { return segments_.size(); }
  [[nodiscard]] std::uint32_t sacked() const { return sacked_; }
  /// That have yet to be sent again.
  [[nodiscard]] std::uint32_t lost() const { return lost_; }
  /// The segments that are thought to be in the network.
  [[nodiscard]] std::uint32_t pipe() const {
    return static_cast<std::uint32_t>(segments_.size()) - sacked_ - lost_;
  }

  [[nodiscard]] bool has_seen_reordering() const { return has_seen_reordering_; }

  void add(Range range, Bytes mss, Time now);
  /// Up to `most` lost segments in a row, from the first. There must be one.
  [[nodiscard]] Range resend_lost(std::uint32_t most, Bytes mss, Time now);
  [[nodiscard]] Range resend_last(Time now);
  // RFC 6675's third and fourth choice, for a recovery that has nothing else to send.
  /// The first segment that a later one has overtaken, and that has gone only once.
  [[nodiscard]] std::optional<Range> resend_overtaken(Time now);
  /// The last segment, if it is neither SACKed nor resent.
  [[nodiscard]] std::optional<Range> resend_tail(Time now);

  [[nodiscard]] News acknowledge(Bytes through, const Sacks& sacks, Time now, Time least_rtt);
  /// Something was sent again for nothing, so RACK waits longer. Once in a round trip.
  void on_duplicate_reported();
  void on_recovery_ended();

  /// Returns when one more will be overdue.
  [[nodiscard]] Time mark_overdue(Time now, const RoundTrip& round_trip, bool is_recovering);
  void mark_outnumbered();
  void mark_all();
  void unmark_all();

 private:
  static constexpr std::uint32_t duplicate_threshold = 3;

  enum class State : std::uint8_t { in_flight, sacked, lost };

  struct Segment {
    Range range;
    Time sent;
    State state = State::in_flight;
    bool was_resent = false;

    [[nodiscard]] bool is_first_try() const { return state == State::in_flight && !was_resent; }
    [[nodiscard]] bool was_sent_before(const Segment& other) const {
      return sent < other.sent || (sent == other.sent && range.end < other.range.end);
    }
  };

  void set_state(Segment& segment, State state);
  void resend(Segment& segment, Time now);
  void deliver(Segment& segment, Time now, Time least_rtt, News& news);

  sim::LentFifo<Segment> segments_;
  std::uint32_t sacked_ = 0;
  std::uint32_t lost_ = 0;
  Segment latest_;  ///< The last to be sent, of those delivered.
  Time latest_rtt_;
  Bytes furthest_;              ///< That has been delivered.
  Bytes widened_until_;         ///< The wait grows again once this is acknowledged.
  std::uint32_t quarters_ = 1;  ///< Of the least round trip, that a segment may be late by.
  std::uint32_t recoveries_to_keep_ = 0;
  bool has_seen_reordering_ = false;
};

}  // namespace nim::host::tcp
