// Reads one connection's frames as a tap shows them: copied, reordered, or with some missing.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "nim/sim/queues.hpp"
#include "testbench/checker/findings.hpp"
#include "testbench/tools/replay/direction.hpp"
#include "testbench/tools/replay/sighting.hpp"

namespace nim::replay {

class StreamReading {
 public:
  struct Output {
    sim::Fifo<Sighting>& sightings;
    checker::Findings& findings;  ///< For what is inferred.
  };

  bool requests_in_order = true;
  bool responses_in_order = true;
  bool keeps_early = false;

  explicit StreamReading(const Connection& connection)
      : requests_in_order(connection.requests_in_order),
        responses_in_order(connection.responses_in_order),
        connection_(connection) {}

  /// As it is read ahead.
  void admit(Upcoming& upcoming);
  /// In its turn.
  void take(const Upcoming& upcoming, const Output& out);
  void on_damaged_request(const FrameInfo& frame);
  /// Whether the requests so far reach over its PSN.
  [[nodiscard]] bool has_followed(const FrameInfo& frame) const {
    const Position at = connection_.position_of(frame.headers().psn, frontier_);
    return at >= 0 && at < frontier_;
  }

 private:
  void take_request(const Upcoming& request, const Output& out);
  void send_request(Sighting sighting, const Output& out);
  [[nodiscard]] bool takes_for_copy(const Upcoming& request, const Output& out);
  [[nodiscard]] bool is_misnumbered(const Upcoming& request) const;
  /// Takes the frames that fill the gap before this request out of their turn.
  void fill_gap(const Upcoming& request, const Output& out);
  [[nodiscard]] bool is_lost_beyond_tap(const Upcoming& request) const;

  void take_response(const Upcoming& response, const Output& out);
  /// For a response beyond all requests so far.
  [[nodiscard]] bool answers_unseen(const Upcoming& response) const;
  /// Since the newest answer.
  [[nodiscard]] std::uint32_t messages_counted_by(const FrameInfo& response) const;
  void take_overtaken_requests(const Upcoming& response, const Output& out);
  [[nodiscard]] bool is_late(const Upcoming& response) const;
  void note_answer(const Upcoming& response, Position at);

  const Connection& connection_;
  Direction requests_;
  Direction responses_;
  std::map<Position, FrameNumber> naks_ahead_;
  std::optional<Position> last_rnr_ahead_;

  Position cursor_ = 0;    ///< What follows the request sent last.
  Position frontier_ = 0;  ///< The first PSN never sent.
  Time last_request_;
  FrameNumber went_back_ = 0;
  std::optional<Position> damaged_;
  sim::Fifo<Position> message_ends_;  ///< Of those that are unanswered.
  bool is_mid_message_ = false;

  Position answered_ = 0;
  Position unseen_until_ = 0;          ///< Responses have shown requests up to here to be missed.
  std::optional<Position> next_data_;  ///< Of a READ's response that has begun.
  std::optional<Msn> msn_;
  Recent newest_answer_;
  FrameNumber last_nak_ = 0;
  FrameNumber last_response_ = 0;
};

}  // namespace nim::replay
