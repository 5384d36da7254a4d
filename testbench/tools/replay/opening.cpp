#include <algorithm>
#include <vector>

#include "testbench/tools/replay/passes.hpp"

namespace nim::replay {
namespace {

struct Opening {
  Position sent_end = 0;
  std::uint64_t messages = 0;
  Position heard_end = 0;  ///< The responder had answered up to here without the capture's help.
  /// The requests before its start were an earlier attempt, and did not just overtake that frame.
  bool has_earlier_attempt = false;
  std::optional<Position> early_request;  ///< Until a response could explain a repeat of it.
  bool is_in_step = false;
  std::optional<Position> fresh_start;

  [[nodiscard]] bool is_known() const { return is_in_step && (heard_end == 0 || fresh_start); }

  void look_for_earlier_attempt(const FrameInfo& frame, Position at, bool precedes_start) {
    if (frame.is_response()) {
      has_earlier_attempt |= precedes_start && at >= 0;
      early_request.reset();
    } else if (precedes_start) {
      early_request = at;
    } else {
      has_earlier_attempt |= early_request == at;
    }
  }

  void on_request(const FrameInfo& frame, Position at, Bytes mtu) {
    if (frame.opcode().first && heard_end > 0 && at >= heard_end && !fresh_start) {
      fresh_start = at;
    }
    messages += frame.opcode().last && at >= sent_end ? 1U : 0U;
    sent_end = std::max(sent_end, at + span_of(frame.headers(), mtu));
  }

  void on_response(const FrameInfo& frame, Position at, bool precedes_start) {
    if (is_in_step || at < 0 || at >= sent_end + farthest_unseen) {
      return;
    }
    if (!precedes_start && at < sent_end) {
      is_in_step = true;
    } else if (precedes_start ||
               // No one wrong field can move both the PSN and the MSN beyond all that was asked.
               (frame.opcode().aeth && frame.headers().aeth.msn.value() > messages)) {
      heard_end = std::max(heard_end, at + 1);
      fresh_start = fresh_start >= heard_end ? fresh_start : std::nullopt;
    }
  }
};

bool may_open_late(const Connection& connection) {
  return connection.has_responses && !connection.from_cm;
}

}  // namespace

void skip_opening_repeats(FrameFeed feed, Setup& setup) {
  const ConnectionIndex directory(setup);
  std::vector<Opening> openings(setup.connections.size());
  auto unknown = std::ranges::count_if(setup.connections, may_open_late);
  for (auto frame = feed.next(); frame && unknown > 0; frame = feed.next()) {
    const auto place = frame->is_in_turn() ? directory.find_or_next(*frame) : std::nullopt;
    if (!place || !may_open_late(setup.connections[*place]) || openings[*place].is_known()) {
      continue;
    }
    const Connection& connection = setup.connections[*place];
    Opening& opening = openings[*place];
    const Position at = connection.position_of(frame->headers().psn, opening.sent_end);
    const bool precedes_start = frame->number < connection.start_frame;
    opening.look_for_earlier_attempt(*frame, at, precedes_start);
    if (frame->is_request() && !precedes_start) {
      opening.on_request(*frame, at, connection.mtu);
    } else if (frame->is_response() && !frame->is_nak()) {
      opening.on_response(*frame, at, precedes_start);
    }
    unknown -= opening.is_known() ? 1 : 0;
  }
  for (std::size_t place = 0; place < openings.size(); ++place) {
    const Opening& opening = openings[place];
    Connection& connection = setup.connections[place];
    connection.start_frame = opening.has_earlier_attempt ? connection.start_frame : 0;
    if (opening.heard_end > 0) {
      connection.first_psn = connection.psn_at(
          opening.fresh_start.value_or(std::max(opening.heard_end, opening.sent_end)));
      connection.has_earlier_requests = true;
    }
  }
}

}  // namespace nim::replay
