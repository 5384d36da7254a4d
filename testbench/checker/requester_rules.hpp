// Judges the requests of one QP against the responses that were delivered to it.
#pragma once

#include <set>

#include "testbench/checker/credit_rules.hpp"
#include "testbench/checker/probes.hpp"
#include "testbench/checker/request_log.hpp"
#include "testbench/checker/resend_causes.hpp"

namespace nim::checker {

/// Where a request stands among those before it.
struct Sending {
  Position at = 0;
  bool goes_back = false;
  bool is_new = false;
  bool is_malformed = false;  ///< So that a responder must refuse it.
  bool may_be_probe = false;  ///< If so, it needs no cause and uses up no retry.
};

/// Holds a request that was sent before to the log.
void judge_resent(const Packet& packet, Position at, const FlowContext& flow);

class RequesterRules {
 public:
  void start(Position first) { first_ = cursor_ = heard_ = passed_ = settled_ = first; }
  Sending on_request_sent(const Packet& packet, const FlowContext& flow);
  void on_response_delivered(const Packet& packet, const FlowContext& flow);
  /// The log has skipped requests that were not seen.
  void on_gap(const FlowContext& flow);

  /// The oldest PSN that the requester must still be waiting for.
  [[nodiscard]] Position settled() const { return settled_; }
  [[nodiscard]] Position heard() const { return heard_; }

 private:
  void doubt_skip(Breach breach, Position due, Findings& findings);
  void judge_skip(const Packet& packet, Position to, const FlowContext& flow);
  void judge_going_back(const Packet& packet, Position to, const FlowContext& flow);
  /// False if it is malformed.
  [[nodiscard]] bool judge_new(const Packet& packet, Position at, const FlowContext& flow);
  void judge_open_fetches(const Packet& packet, const FlowContext& flow);
  void take_data(Message& message, Position at, const FlowContext& flow);
  void settle(const FlowContext& flow);

  CreditRules credits_;
  ResendCauses causes_;
  Probes probes_;
  Position first_ = 0;
  Position cursor_ = 0;  ///< What follows the packet sent last.
  // Upper bounds on what the requester knows: it may lag, and it may drop a response.
  Position heard_ = 0;    ///< One past the newest PSN that a delivered response covers.
  Position settled_ = 0;  ///< The same, but stopping at READ or atomic data that is missing.
  Position passed_ = 0;   ///< As `heard_`, but a response with data does not pass its own PSN.
  std::uint64_t waiting_since_ps_ = 0;
  unsigned open_fetches_ = 0;
  std::set<Position> early_;  ///< READ data beyond a gap, if the requester reorders.
  Doubt skip_;
  std::optional<Position> skipped_;
  bool is_lossy_ = false;  ///< Other requests have gone unseen.
  /// One fetch too many, unless the tap missed the response at `awaited_`.
  std::optional<Breach> excess_;
  Position awaited_ = 0;
};

}  // namespace nim::checker
