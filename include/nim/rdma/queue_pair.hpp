// All that the engine holds for one QP. Each side exists only once it has had work.
#pragma once

#include <array>
#include <map>
#include <memory>
#include <optional>

#include "nim/rdma/delivery.hpp"
#include "nim/rdma/gap_patience.hpp"
#include "nim/rdma/own_pace.hpp"
#include "nim/rdma/requester.hpp"
#include "nim/rdma/responder.hpp"
#include "nim/sim/qp_timers.hpp"

namespace nim::rdma {

/// A side's dealings with the egress scheduler.
struct Turn {
  bool asked = false;        ///< A demand or grant is outstanding.
  bool may_be_held = false;  ///< By the pacer.
  sim::Ref<SentSoFar> sent_so_far;
  std::unique_ptr<OwnPace> own_pace;  ///< If the module's QPs have a limit of their own.
  // For its account.
  Cycles asked_at;
  Cycles missing;
};

struct SendSide {
  RingReader ring;
  Requester requester;
  Turn turn;
  std::uint64_t fence_writes = 0;  ///< The DMA writes that its latest fence waited for.
  RequesterWaits waits;
  WqeRoom::Share share;
  /// With a send log: the doorbells whose WQEs have yet to come.
  struct Rung {
    std::uint32_t count = 0;
    Time at;
  };
  sim::LentFifo<Rung> doorbells;

  /// When the first doorbell to cover this fetched WQE was taken.
  [[nodiscard]] Time take_doorbell_of(const Wqe& wqe) {
    Time at;
    const std::uint32_t end = wqe.index + wqe.blocks();
    if (!doorbells.empty()) {
      at = doorbells.front().at;
    }
    while (!doorbells.empty() && static_cast<std::int32_t>(doorbells.front().count - end) <= 0) {
      doorbells.pop();
    }
    return at;
  }
  [[nodiscard]] std::uint64_t unbegun_blocks() const { return requester.window().unbegun_blocks(); }
  [[nodiscard]] bool wants_fetch() const { return ring.wants_fetch(unbegun_blocks()); }
};

struct ReceiveSide {
  ReceiveSide(const QpAttributes& qp, const ReceiveRing& ring, std::uint32_t wqe_window,
              ReceiveQueue* srq, Shared& shared)
      : own_queue(ring, wqe_window, qp.domain, false),
        queue(srq != nullptr ? srq : &own_queue),
        responder(qp, *queue, shared) {}

  ReceiveQueue own_queue;
  ReceiveQueue* queue;
  Responder responder;
  Turn turn;
  PacketNumber responses_end;  ///< Just past the last response that it was granted.
};

/// Of a QP whose demands go through the pacer.
struct Pacing {
  std::array<std::optional<Allowance>, 2> allowances;  ///< For the grant that each role awaits.
  // For its account: how long its packets take at the rates that it was allowed.
  Time at_own_limit;
  Time at_controlled_rate;

  [[nodiscard]] std::optional<Allowance>& allowance(Sender::Role role) {
    return allowances.at(static_cast<std::size_t>(role));
  }
};

/// What the reorder buffer has of one stream.
struct Gaps {
  struct Held {
    wire::TransportHeaders transport;
    Bytes room;
  };

  std::map<ReorderPlace, Held> held;
  std::map<Sequence, Buffer> writes;  ///< Those whose First came early, by its PSN.
  Sequence frontier = 0;              ///< How far the QP had got in `progressed`.
  Cycles progressed;
  std::uint32_t on_their_way = 0;  ///< Released, and not yet taken by the pipeline.
  GapPatience patience;
  Sequence reached = 0;  ///< How far the QP had got with its latest packet.
};

/// Its sides point into it, so it stays where it is made.
struct QueuePair : QpAttributes {
  QueuePair(Qpn qpn, const QpSetup& setup, ReceiveQueue* shared_receives, QpAccount& own_account)
      : QpAttributes{.number = qpn,
                     .type = setup.type,
                     .domain = setup.domain,
                     .send_log = setup.send_log},
        send_cq(setup.send_cq),
        receive_cq(setup.receive_cq),
        send_ring(setup.send),
        receive_ring(setup.receive),
        srq(shared_receives),
        account(&own_account),
        timer{.qp = qpn} {}

  [[nodiscard]] Sender sender(Sender::Role role) const {
    return {number, role, connection.lane, epoch, function};
  }

  /// That side must exist.
  [[nodiscard]] Turn& turn(Sender::Role role) const {
    return role == Sender::Role::requester ? sends->turn : receives->turn;
  }
  /// Whether its next new request may go, or its next response that is no ACK. That side must
  /// exist.
  [[nodiscard]] bool has_new(Sender::Role role) const {
    const bool is_there = role == Sender::Role::requester
                              ? sends->requester.can_send()
                              : receives->responder.responses.can_send() &&
                                    !receives->responder.responses.next_is_ack();
    return is_there && (!delivery || delivery->wait(role) == QpWait::none);
  }
  /// That, or a resend or a probe.
  [[nodiscard]] bool has_data(Sender::Role role) const {
    return has_new(role) || (delivery && delivery->has_repair(role));
  }
  /// Moves it to the state that its halves' errors call for, and flushes what that affects.
  void spread_errors();

  QpState state = QpState::reset;
  bool reports_drained = false;  ///< In SQD, until the event has been raised.
  // Events that come once between resets.
  bool reported_established = false;
  bool reported_last_wqe = false;
  CqNumber send_cq;
  CqNumber receive_cq;
  Ring send_ring;
  ReceiveRing receive_ring;
  ReceiveQueue* srq;
  QpAccount* account;
  sim::QpTimer timer;
  Time next_cnp_allowed;
  std::unique_ptr<SendSide> sends;
  std::unique_ptr<ReceiveSide> receives;
  std::unique_ptr<Pacing> pacing;
  /// With either side, if the module extends RC. Its timer outlasts a reset, in a heap of timers.
  std::unique_ptr<Delivery> delivery;
  std::unique_ptr<sim::QpTimer> probe_timer;
  /// Of requests, then responses. They outlast a reset, as released packets may still come.
  std::unique_ptr<std::array<Gaps, 2>> gaps;
};

/// Checks one change of state, and takes the attributes that belong to it. Throws
/// `std::invalid_argument`, having changed nothing, if either is not allowed.
void take_attributes(QueuePair& qp, QpState state, const Connection& given);

}  // namespace nim::rdma
