#include "nim/rdma/notification_point.hpp"

#include <memory>

#include "nim/sim/log_text.hpp"

namespace nim::rdma {

void NotificationPoint::on_connected(QueuePair& qp) {
  if (qp.connection.rate_limit) {
    qp.pacing = std::make_unique<Pacing>();
  }
  const bool has_peer = qp.type == QpType::rc || qp.type == QpType::uc;
  if (core_.setup.cc.heeds(cc::Notification::Kind::cnm) && has_peer) {
    qps_by_peer_[{qp.connection.route.destination_ip.bytes, qp.connection.peer}] = &qp;
  }
}

void NotificationPoint::on_reset(QueuePair& qp) {
  qps_by_peer_.erase({qp.connection.route.destination_ip.bytes, qp.connection.peer});
  qp.next_cnp_allowed = {};
  // Before the run the sockets are not bound, and the pacer has heard of no QP.
  if (std::exchange(qp.pacing, nullptr) && sc_core::sc_start_of_simulation_invoked()) {
    sockets_.feedback.send({core_.next_cycle, qp.number, Feedback::Kind::reset});
  }
}

QueuePair* NotificationPoint::sender_of_sample(const Packet& cnm) const {
  const auto found = qps_by_peer_.find(
      {cnm.parsed.route.destination_ip.bytes, cnm.parsed.transport.destination_qp});
  return found == qps_by_peer_.end() ? nullptr : found->second;
}

void NotificationPoint::answer_mark(QueuePair& qp, Cycles now) {
  ++core_.shared.counters.np_ecn_marked_roce_packets;
  notify_sender(qp, now);
}

void NotificationPoint::notify_sender(QueuePair& qp, Cycles now) {
  Counters& counters = core_.shared.counters;
  if (qp.type == QpType::ud || !core_.setup.cc.heeds(cc::Notification::Kind::cnp)) {
    return;
  }
  Time& allowed = core_.setup.cc.dcqcn.spaces_cnps_by_port()
                      ? next_cnp_allowed_.at(qp.connection.lane.port.value)
                      : qp.next_cnp_allowed;
  if (core_.clock().edge(now) < allowed) {
    return;
  }
  if (!egress_.claim_ack_room(egress_.notice_lane(qp), now)) {
    ++counters.np_cnp_no_room;
    return;
  }
  allowed = core_.clock().edge(now) + core_.setup.cc.dcqcn.time_between_cnps();
  ++counters.np_cnp_sent;

  sim::Ref<Outgoing> cnp = egress_.notice(qp, wire::Opcode::cnp);
  cnp->transport.migrated = false;
  cnp->transport.becn = true;
  core_.log.debug(core_.clock().edge(now), "answers an ECN mark with {}", *cnp);
  sockets_.acks.send({now + core_.setup.config.rx_latency, std::move(cnp)});
}

void NotificationPoint::pass_on(const wire::ParsedFrame& notification, QueuePair& qp) {
  using Kind = cc::Notification::Kind;
  Counters& counters = core_.shared.counters;
  const bool is_cnp = notification.kind != wire::FrameKind::cnm;
  if (qp.type == QpType::ud || !core_.setup.cc.heeds(is_cnp ? Kind::cnp : Kind::cnm)) {
    ++(is_cnp ? counters.rp_cnp_ignored : counters.rp_cnm_ignored);
    return;
  }
  ++(is_cnp ? counters.rp_cnp_handled : counters.rp_cnm_handled);
  if (!qp.pacing) {
    qp.pacing = std::make_unique<Pacing>();
  }
  sockets_.feedback.send({core_.next_cycle, qp.number,
                          is_cnp ? Feedback::Kind::cnp : Feedback::Kind::cnm,
                          notification.cnm_feedback});
}

}  // namespace nim::rdma
