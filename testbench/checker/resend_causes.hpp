// Asks of each step back in PSN what could have caused it. A NAK accounts for one step.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "testbench/checker/request_log.hpp"

namespace nim::checker {

/// The wait that an RNR NAK asks for.
[[nodiscard]] std::uint64_t rnr_wait_ps(wire::Syndrome syndrome);

class ResendCauses {
 public:
  struct Step {
    Position to = 0;
    /// A delivered response has passed each PSN before this without carrying its data.
    Position passed = 0;
    bool may_be_naked = false;
    Position start = 0;  ///< `to`, or before it if its first packets looked like probes.
  };

  /// A sequence NAK, an RNR NAK or a response that passes missing READ data was delivered.
  void on_nak_delivered(const Packet& nak, Position at);
  void on_going_back(const Packet& packet, const Step& step, const FlowContext& flow);
  [[nodiscard]] bool has_cause_before(Position to) const {
    return std::ranges::any_of(causes_, [to](const Cause& each) { return each.at < to; });
  }

 private:
  struct Cause {
    Position at = 0;
    std::uint64_t ready_ps = 0;  ///< Zero, but for an RNR NAK.
    std::uint64_t uses = 1;
  };

  /// What the newest NAK asked for, if it was an RNR NAK and no step back has followed.
  struct Wait {
    Position at = 0;
    std::uint64_t from_ps = 0;
    std::uint64_t ready_ps = 0;
  };

  [[nodiscard]] bool may_have_timed_out(std::uint64_t now_ps, const Message& message,
                                        const FlowContext& flow) const;

  std::vector<Cause> causes_;
  std::optional<Wait> wait_;
  std::uint64_t timer_restarted_ps_ = 0;
  Doubt missed_nak_;
};

}  // namespace nim::checker
