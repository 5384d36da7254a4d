// Carries out what an event on a QP asks of the other units.
#pragma once

#include "nim/rdma/completion_queues.hpp"
#include "nim/rdma/delivery_tracker.hpp"
#include "nim/rdma/gap_tracker.hpp"
#include "nim/rdma/notification_point.hpp"
#include "nim/rdma/retry_timers.hpp"
#include "nim/rdma/wqe_fetcher.hpp"

namespace nim::rdma {

class QpEffects {
 public:
  struct Units {
    CompletionQueues& completions;
    EgressLink& egress;
    GapTracker& gaps;
    NotificationPoint& notifications;
    RetryTimers& timers;
    WqeFetcher& fetcher;
    DeliveryTracker& delivery;
  };

  QpEffects(EngineCore& core, Units units) : core_(core), units_(units) {}

  /// With effect from `at`.
  void follow_up(QueuePair& qp, Cycles at, Cycles completions_at);
  void follow_up(QueuePair& qp, Cycles at) { follow_up(qp, at, at); }
  void after_fetch(const WqeFetcher::Fetch& fetch, Cycles at);
  void on_request_sent(const RequestSent& sent, QueuePair& qp, Cycles now);
  void change_state(QueuePair& qp, QpState state, Cycles at);
  /// Dates the entries that the QP's send log has gained and that have no date yet.
  void note_finished(const QueuePair& qp, Cycles at, const sim::Ref<Timeline>& response) const;

 private:
  void complete(QueuePair& qp, Cycles at);
  void follow_up_sends(QueuePair& qp, SendSide& side, Cycles at);
  void follow_up_responses(QueuePair& qp, const Responses& responses, Cycles at);

  EngineCore& core_;
  Units units_;
};

}  // namespace nim::rdma
