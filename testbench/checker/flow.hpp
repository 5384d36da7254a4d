// The requests of one QP and the responses to them, and which rules each goes to.
#pragma once

#include <cstdint>
#include <optional>

#include "testbench/checker/coverage_sampler.hpp"
#include "testbench/checker/data_rules.hpp"
#include "testbench/checker/deadline_rules.hpp"
#include "testbench/checker/placement_rules.hpp"
#include "testbench/checker/refusal_rules.hpp"
#include "testbench/checker/responder_rules.hpp"
#include "testbench/checker/retry_rules.hpp"
#include "testbench/checker/silence_rules.hpp"

namespace nim::checker {

class Flow {
 public:
  RequestLog log;
  SilenceRules silence;

  void start(Psn psn);
  /// `fits_mtu` is false if its payload has a wrong size.
  Sending on_request_sent(const Packet& packet, bool fits_mtu, const FlowContext& flow);
  void on_request_delivered(const Packet& packet, const FlowContext& flow);
  void on_request_damaged(const Packet& packet);
  void on_response_sent(const Packet& packet, const FlowContext& flow);
  void on_response_delivered(const Packet& packet, const FlowContext& flow);
  /// A request or response that the delivery layer sends again.
  void on_resend(const Packet& packet, const FlowContext& flow);
  void finish(std::uint64_t now_ps, const FlowContext& flow);

  [[nodiscard]] std::uint64_t answered_frame() const { return responses_.answered_frame(); }
  /// No delivered response acknowledges this PSN or a later one.
  [[nodiscard]] Psn heard() const { return Psn{on_wire(requests_.heard())}; }

 private:
  void judge_payload(const Packet& request, const Sending& sending, const FlowContext& flow);
  void judge_first_psn(const Packet& request, const FlowContext& flow);
  /// Takes the PSNs before a request for unseen, where a tap can have missed so many.
  void bridge_gap(const Packet& request, const FlowContext& flow);
  [[nodiscard]] FlowSampler::Progress progress() const {
    return {requests_.settled(), responses_.reachable()};
  }

  RequesterRules requests_;
  PlacementRules placements_;
  RetryRules retries_;
  ResponderRules responses_;
  RefusalRules refusals_;
  DeadlineRules deadlines_;
  DataRules data_;
  FlowSampler sampler_;
  std::optional<std::uint64_t> last_request_ps_;
  std::uint64_t settled_ps_ = 0;
};

}  // namespace nim::checker
