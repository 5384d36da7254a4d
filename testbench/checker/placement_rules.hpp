// Under selective repeat, each packet of a WRITE or SEND says where its bytes go.
#pragma once

#include <cstdint>
#include <optional>

#include "testbench/checker/request_log.hpp"

namespace nim::checker {

class PlacementRules {
 public:
  /// A first copy or a resend, which the log holds at `at`.
  void on_request_sent(const Packet& packet, Position at, const FlowContext& flow);
  /// The messages in the log's newest gap may have taken receives.
  void on_gap(const FlowContext& flow);

 private:
  void judge_receive(const Packet& packet, std::uint16_t seen, const Message& message,
                     const FlowContext& flow);

  /// The receives that a tap has not seen taken, for the messages from `counted_from_` on.
  std::optional<std::uint16_t> unseen_receives_;
  Position counted_from_ = 0;
};

}  // namespace nim::checker
