// Holds each frame of a capture to the protocol's rules.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "testbench/checker/connection.hpp"
#include "testbench/checker/pause_rules.hpp"
#include "testbench/tools/replay/sighting.hpp"

namespace nim::replay {

class Judge {
 public:
  struct Tally {
    std::uint64_t responses_compared = 0;
    std::map<std::string_view, std::uint64_t> not_judged;  ///< Responses, by reason.
    std::uint64_t data_bytes_compared = 0;
    std::uint64_t times_forgotten = 0;  ///< How often the record of memory was full.
    /// Requests that a responder never answered, with nothing to show that it was still there.
    std::vector<checker::Culprit> unexplained;
  };

  /// `responders_reorder` is what the user has said, if anything.
  Judge(const Setup& setup, std::optional<bool> responders_reorder, checker::Findings& findings);

  void add(const Sighting& seen);
  [[nodiscard]] Tally finish();

 private:
  using Fate = checker::Connection::Fate;

  [[nodiscard]] checker::Connection& rules_of(std::size_t place);
  void follow(const Sighting& seen, std::size_t place, checker::Packet packet);
  /// What is for the delivery layer alone, or only arrives: a receipt, a trimmed frame, a copy.
  void follow_beneath(const Sighting& seen, checker::Packet packet);
  /// A frame of no connection that is followed.
  void judge_loose(const StoredFrame& frame, const checker::Packet& packet);
  void judge_loose_response(const FrameInfo& frame, const checker::Packet& packet);
  void on_loose_sound(const FrameInfo& frame, const checker::Packet& packet);
  void bound_memory();

  const Setup& setup_;
  ConnectionIndex directory_;
  std::optional<bool> responders_reorder_;
  checker::Findings& findings_;
  checker::PauseRules pauses_;
  std::vector<std::unique_ptr<checker::Connection>> connections_;
  // By host. A record is null where nothing reads the memory.
  std::vector<std::shared_ptr<checker::MemoryRecord>> memories_;
  std::vector<std::shared_ptr<checker::Regions>> regions_;
  Tally tally_;
  Time now_;
  std::uint64_t frames_ = 0;
};

}  // namespace nim::replay
