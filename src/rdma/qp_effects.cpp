#include "nim/rdma/qp_effects.hpp"

#include <algorithm>
#include <utility>

namespace nim::rdma {
namespace {

// Each turn draws a receipt, so a QP that took one for every packet's room would stay at a receipt
// for every packet. Telemetry draws that many anyway.
QpWait wait_for_turn(const QueuePair& qp, Sender::Role role, const cc::Config& control) {
  const Delivery& delivery = *qp.delivery;
  const QpWait wait = delivery.wait(role);
  const Bytes own = delivery.in_flight(role);
  if (wait != QpWait::none || !delivery.window || control.wants_telemetry() || own == 0_B ||
      own != delivery.in_flight() || delivery.stream(role).may_pass_window) {
    return wait;
  }
  const Bytes spare =
      std::min(qp.connection.mtu * (wire::Receipt::most_entropies - 1), *delivery.window / 8);
  return own + spare < *delivery.window ? QpWait::none : QpWait::window;
}

bool wants_turn(const QueuePair& qp, Sender::Role role, const cc::Config& control) {
  return qp.has_data(role) && (!qp.delivery || qp.delivery->has_repair(role) ||
                               wait_for_turn(qp, role, control) == QpWait::none);
}

}  // namespace

void QpEffects::follow_up(QueuePair& qp, Cycles at, Cycles completions_at) {
  qp.spread_errors();
  if (qp.gaps && (qp.state == QpState::error || qp.state == QpState::reset)) {
    units_.gaps.release_all(qp);  // They are dropped, and counted, like any packet to such a QP.
  }
  complete(qp, completions_at);
  if (qp.delivery) [[unlikely]] {
    units_.delivery.follow_up(qp, at);
  }
  if (qp.sends) {
    follow_up_sends(qp, *qp.sends, at);
  }
  core_.shared.effects.clear();

  if (ReceiveSide* const side = qp.receives.get()) {
    follow_up_responses(qp, side->responder.responses, at);
    units_.fetcher.want_receives(qp.srq != nullptr ? nullptr : &qp, *side->queue, at);
  }
}

void QpEffects::follow_up_responses(QueuePair& qp, const Responses& responses, Cycles at) {
  constexpr Sender::Role role = Sender::Role::responder;
  const bool has_ack = responses.can_send() && responses.next_is_ack();
  if (has_ack || wants_turn(qp, role, core_.setup.cc)) {
    units_.egress.ask_for_turn(qp, role, !has_ack, at);
  }
  if (qp.delivery) [[unlikely]] {
    qp.delivery->response_waits.note(
        responses.can_send() && !has_ack ? wait_for_turn(qp, role, core_.setup.cc) : QpWait::none,
        at, core_.clock(), *qp.account);
  }
}

void QpEffects::complete(QueuePair& qp, Cycles at) {
  const Effects& effects = core_.shared.effects;
  CompletionQueues& completions = units_.completions;
  for (const Cqe& cqe : effects.completions) {
    core_.log.debug(core_.clock().edge(at), "QP {} completes a {} with {}", qp.number.value,
                    is_receive(cqe.opcode) ? "receive" : "request", name_of(cqe.status));
    if (cqe.status != CompletionStatus::success) {
      core_.shared.counters.count_error(cqe);
    }
    completions.add(is_receive(cqe.opcode) ? qp.receive_cq : qp.send_cq, cqe, at);
  }
  if (effects.event) {
    completions.add({*effects.event, qp.number.value}, at);
  }
  if (qp.reports_drained && qp.state == QpState::sqd &&
      (!qp.sends || qp.sends->requester.window().is_drained())) {
    qp.reports_drained = false;
    completions.add({Event::Kind::send_queue_drained, qp.number.value}, at);
  }
  if (qp.srq == nullptr) {
    return;
  }
  if (qp.srq->fell_below_limit()) {
    completions.add({Event::Kind::srq_limit_reached, qp.srq->number().value}, at);
  }
  // Behind the completion of any receive that the QP had taken.
  if (qp.state == QpState::error && !std::exchange(qp.reported_last_wqe, true)) {
    completions.add({Event::Kind::last_wqe_reached, qp.number.value}, at);
  }
}

void QpEffects::follow_up_sends(QueuePair& qp, SendSide& side, Cycles at) {
  if (core_.shared.effects.discard_requests) {
    core_.log.debug(core_.clock().edge(at), "QP {} {} PSN {}", qp.number.value,
                    side.requester.failed() ? "stops at" : "goes back to",
                    side.requester.window().oldest_unacknowledged().value());
    units_.egress.discard(qp.sender(Sender::Role::requester), at);
  }
  if (side.requester.failed()) {
    units_.fetcher.settle(side);
  }
  units_.timers.update(qp, at);
  if (const bool fetches = side.wants_fetch();
      fetches || wants_turn(qp, Sender::Role::requester, core_.setup.cc)) {
    units_.egress.ask_for_turn(qp, Sender::Role::requester, !fetches, at);
  }
  QpWait wait = side.requester.wait();
  if (qp.delivery && side.requester.can_send()) [[unlikely]] {
    wait = wait_for_turn(qp, Sender::Role::requester, core_.setup.cc);
  }
  side.waits.note(wait == QpWait::wqes && !side.ring.has_unrequested() ? QpWait::none : wait, at,
                  core_.clock(), *qp.account);
}

void QpEffects::after_fetch(const WqeFetcher::Fetch& fetch, Cycles at) {
  if (fetch.qp != nullptr) {
    follow_up(*fetch.qp, at);
  } else {
    units_.fetcher.want_receives(nullptr, *fetch.receives, at);
  }
}

void QpEffects::on_request_sent(const RequestSent& sent, QueuePair& qp, Cycles now) {
  if (qp.epoch != sent.epoch) {
    return;
  }
  if (sent.obliges_response && qp.sends) {
    qp.sends->requester.on_request_sent(sent.sequence_end);
    if (qp.type == QpType::rc) {
      units_.timers.update(qp, now);
    } else {
      note_finished(qp, now, {});
      follow_up(qp, now + 1_cycles, now);
    }
  }
  if (qp.delivery) [[unlikely]] {
    units_.delivery.on_left(qp, sent, now);
  }
}

void QpEffects::change_state(QueuePair& qp, QpState state, Cycles at) {
  const bool stops = state == QpState::reset || state == QpState::error;
  if (stops && qp.receives && qp.receives->responses_end != PacketNumber{}) {
    units_.egress.discard(qp.sender(Sender::Role::responder), at);
    core_.shared.effects.discard_responses = true;
  }
  if (state == QpState::reset) {
    if (qp.sends) {
      units_.egress.discard(qp.sender(Sender::Role::requester), at);
    }
    // The host takes back its own receives, but one from a shared queue would be lost to it.
    if (qp.receives && qp.srq != nullptr) {
      qp.receives->responder.flush();
    }
    units_.fetcher.release(qp);
    qp.sends.reset();
    qp.receives.reset();
    qp.timer.stop();
    if (std::exchange(qp.delivery, nullptr)) {
      qp.probe_timer->stop();
    }
    if (qp.gaps) {
      qp.gaps->front().patience = qp.gaps->back().patience = {};
    }
    units_.notifications.on_reset(qp);
    qp.connection = {};
    qp.reported_established = qp.reported_last_wqe = false;
    ++qp.epoch.value;
  } else if (qp.sends) {
    qp.sends->requester.set_draining(state == QpState::sqd);
    if (qp.state == QpState::sqe && state == QpState::rts) {
      qp.sends->requester.recover();
    }
  }
  if (state == QpState::sqd && qp.state != QpState::sqd) {
    qp.reports_drained = true;
  }
  qp.state = state;
  follow_up(qp, at);
}

void QpEffects::note_finished(const QueuePair& qp, Cycles at,
                              const sim::Ref<Timeline>& response) const {
  if (qp.send_log == nullptr) {
    return;
  }
  SendLog& log = *qp.send_log;
  for (std::size_t end = log.size(); end > 0 && log[end - 1].finished == Time{}; --end) {
    log[end - 1].finished = core_.clock().edge(at);
    if (response) {
      log[end - 1].last_packet = response;
    }
  }
}

}  // namespace nim::rdma
