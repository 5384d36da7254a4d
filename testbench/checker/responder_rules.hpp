// Judges the responses of one QP against the requests that were delivered to it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>

#include "testbench/checker/gap_rules.hpp"
#include "testbench/checker/msn_rules.hpp"
#include "testbench/checker/reply_rules.hpp"
#include "testbench/checker/request_log.hpp"

namespace nim::checker {

class ResponderRules {
 public:
  void start(Position first) {
    first_ = answered_ = reachable_ = covered_without_ = first;
    gaps_.start(first);
  }
  void on_request_delivered(const Packet& packet, const FlowContext& flow);
  /// The requests in the log's newest gap may have arrived unseen.
  void on_requests_missed(const FlowContext& flow);
  void on_going_back(Position to);
  /// False if it answers nothing that the log holds, so that no other rule can judge it.
  bool on_response_sent(const Packet& packet, const FlowContext& flow);
  void finish(const FlowContext& flow) { flow.findings.confirm(data_passed_); }

  [[nodiscard]] Position answered() const { return answered_; }
  [[nodiscard]] Position reachable() const { return reachable_; }
  /// The first frame of the newest message that was answered whole.
  [[nodiscard]] std::uint64_t answered_frame() const { return answered_frame_; }

 private:
  struct Acknowledge {
    Position at = 0;
    wire::Syndrome syndrome{};
    friend bool operator==(const Acknowledge&, const Acknowledge&) = default;
  };

  /// The request is the next in sequence, or a duplicate.
  void take_request(const Packet& packet, Position at, const FlowContext& flow);
  /// Goes on through the requests that were kept, or not seen.
  void take_early(const FlowContext& flow);
  void judge_ack(const Packet& packet, Position at, const FlowContext& flow);
  void judge_rnr_nak(const Packet& packet, Position at, const FlowContext& flow);
  void judge_fatal_nak(const Packet& packet, Position at, const FlowContext& flow);
  void judge_reply(const Packet& packet, Position at, const FlowContext& flow);
  /// An ACK or NAK with a receipt has a priority of its own, so it may pass one that has none.
  [[nodiscard]] bool was_overtaken(const Packet& packet, Position at);
  /// All that holds of a response whatever was sent before it.
  void judge_unordered(const Packet& packet, Position at, const FlowContext& flow);
  /// A response says that all before `position` is done. False if earlier ones said more.
  bool advance(const Packet& packet, Position position, const FlowContext& flow);
  void report_data_passed(const Packet& packet, Position unanswered, const FlowContext& flow);
  void judge_msn(const Packet& packet, Position covered, bool is_repeat, const FlowContext& flow) {
    msns_.judge(packet, {covered, reachable_, is_repeat}, flow);
  }
  /// Whether the refused packet at `at` may have come again, unseen.
  [[nodiscard]] bool may_have_come_again(Position at, const FlowContext& flow) const;

  ReplyRules replies_;
  GapRules gaps_;
  MsnRules msns_;
  Position first_ = 0;
  // The responder may lag or drop a request, so its expected PSN lies between these two.
  Position answered_ = 0;                  ///< One past the newest PSN that a response has covered.
  Position reachable_ = 0;                 ///< One past the requests delivered in sequence.
  std::multimap<Position, Packet> early_;  ///< Beyond `reachable_`, if the responder reorders.
  std::optional<Acknowledge> last_ack_;
  std::optional<Position> covered_with_receipt_;
  Position covered_without_ = 0;
  std::uint64_t refused_turn_ = 0;
  std::uint64_t answered_frame_ = 0;
  std::uint64_t duplicates_to_ack_ = 0;
  std::uint64_t duplicates_not_to_ack_ = 0;
  /// The data at `missing_` were not seen. They were lost on the way if they are asked for again.
  Doubt no_data_;  ///< A tap does not miss the data alone, time after time.
  std::optional<Breach> data_passed_;
  Position missing_ = 0;
  bool has_duplicates_ = false;
  bool failed_ = false;
};

}  // namespace nim::checker
