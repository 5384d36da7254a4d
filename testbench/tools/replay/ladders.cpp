#include "testbench/tools/replay/ladders.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <ranges>
#include <vector>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "nim/wire/delivery_text.hpp"
#include "testbench/tools/replay/frame_counts.hpp"

namespace nim::replay {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::size_t most_ladders = 10;
constexpr std::size_t rungs_before = 6;
constexpr std::size_t rungs_after = 4;
/// How far to look for them, among the frames of other connections.
constexpr std::size_t search_depth = 4096;

std::string pause_text(const wire::Pause& pause) {
  std::string text = "PFC";
  for (std::size_t priority = 0; priority < priority_count; ++priority) {
    if ((pause.priorities >> priority & 1U) != 0) {
      text += fmt::format(" {}:{}", priority, pause.quanta.at(priority));
    }
  }
  return text;
}

std::string rung_text(const FrameInfo& frame) {
  const wire::TransportHeaders& headers = frame.headers();
  if (frame.parsed.kind == wire::FrameKind::pause) {
    return pause_text(frame.parsed.pause);
  }
  if (!frame.parsed.has_bth) {
    return std::string(name_of(frame.parsed.defect));
  }
  std::string text =
      frame.is_nak() ? checker::to_text(headers.aeth.syndrome) : name_of(headers.opcode);
  if (headers.opcode != wire::Opcode::cnp && headers.opcode != wire::Opcode::receipt) {
    text += fmt::format(" PSN {}", headers.psn.value());
  }
  if (frame.parsed.defect != wire::Defect::none) {
    return fmt::format("{} ({})", text, name_of(frame.parsed.defect));
  }
  text += frame.opcode().aeth ? fmt::format(" MSN {}", headers.aeth.msn.value()) : "";
  if (headers.opcode == wire::Opcode::rc_read_request) {
    text += fmt::format(" for {} B", headers.reth.length);
  } else if (frame.parsed.kind == wire::FrameKind::trimmed) {
    text += " trimmed";
  } else if (frame.opcode().payload) {
    text += fmt::format(" {} B", frame.parsed.payload_length);
  }
  return text + (headers.ack_request ? " AckReq" : "") + delivery_text(headers) +
         (frame.lost ? " (lost)" : "");
}

/// The view from one frame. The requester stands on the left.
class Ladder {
 public:
  Ladder(const FrameInfo& centre, const ConnectionIndex& directory)
      : centre_(centre), directory_(directory), left_(centre.parsed.route) {
    if (centre.is_from_responder()) {
      std::swap(left_.source_ip, left_.destination_ip);
      std::swap(left_.source_mac, left_.destination_mac);
    }
  }

  [[nodiscard]] bool shows(const FrameInfo& frame) const {
    const wire::Route& route = frame.parsed.route;
    if (frame.turn == Turn::stands_in) {
      return false;
    }
    if (frame.parsed.kind == wire::FrameKind::pause) {
      return true;
    }
    const bool is_between =
        (route.source_ip == left_.source_ip && route.destination_ip == left_.destination_ip) ||
        (route.source_ip == left_.destination_ip && route.destination_ip == left_.source_ip);
    const auto own = centre_.is_from_responder() ? directory_.to_requester(centre_)
                                                 : directory_.to_responder(centre_);
    return is_between &&
           (!own || own == directory_.to_requester(frame) || own == directory_.to_responder(frame));
  }

  [[nodiscard]] Json rung(const FrameInfo& frame) const {
    const wire::Route& route = frame.parsed.route;
    const bool is_from_left = frame.parsed.kind == wire::FrameKind::pause
                                  ? route.source_mac == left_.source_mac
                                  : route.source_ip == left_.source_ip;
    return {{"frame", frame.number},
            {"time_ns", frame.time / 1_ns},
            {"from", is_from_left ? "left" : "right"},
            {"text", rung_text(frame)}};
  }

  [[nodiscard]] Json draw(const std::deque<sim::Ref<StoredFrame>>& behind,
                          const std::deque<sim::Ref<StoredFrame>>& ahead) const {
    const auto is_shown = [this](const sim::Ref<StoredFrame>& frame) { return shows(*frame); };
    std::deque<Json> rungs{rung(centre_)};
    for (const auto& frame : behind | std::views::reverse | std::views::filter(is_shown) |
                                 std::views::take(rungs_before)) {
      rungs.push_front(rung(*frame));
    }
    for (const auto& frame : ahead | std::views::filter(is_shown) | std::views::take(rungs_after)) {
      rungs.push_back(rung(*frame));
    }
    return {{"frame", centre_.number},
            {"left", to_text(left_.source_ip)},
            {"right", to_text(left_.destination_ip)},
            {"frames", rungs}};
  }

 private:
  const FrameInfo& centre_;
  const ConnectionIndex& directory_;
  wire::Route left_;
};

}  // namespace

Json ladders_of(std::span<const checker::Violation> violations, FrameFeed::Settings feed,
                const Setup& setup) {
  std::map<FrameNumber, Json> wanted;
  for (const checker::Violation& violation : violations) {
    if (violation.follows == 0 && wanted.size() < most_ladders) {
      wanted.try_emplace(violation.frame);
    }
  }
  Json ladders = Json::array();
  if (wanted.empty()) {
    return ladders;
  }
  feed.depth = search_depth;
  FrameFeed frames(std::move(feed));
  const ConnectionIndex directory(setup);
  std::deque<sim::Ref<StoredFrame>> behind;
  std::size_t left = wanted.size();
  for (auto frame = frames.next(); frame && left > 0; frame = frames.next()) {
    if (const auto entry = wanted.find(frame->number);
        entry != wanted.end() && frame->turn != Turn::stands_in) {
      entry->second = Ladder(*frame, directory).draw(behind, frames.ahead());
      --left;
    }
    behind.push_back(frame);
    if (behind.size() > search_depth) {
      behind.pop_front();
    }
  }
  for (const auto& [frame, ladder] : wanted) {
    ladders.push_back(ladder);
  }
  return ladders;
}

}  // namespace nim::replay
