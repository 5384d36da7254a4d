// The engine's part in congestion control: it answers ECN marks, and tells the pacer of
// notifications.
#pragma once

#include <array>
#include <map>
#include <utility>

#include "nim/rdma/egress_link.hpp"

namespace nim::rdma {

class NotificationPoint {
 public:
  NotificationPoint(EngineCore& core, EngineSockets& sockets, EgressLink& egress)
      : core_(core), sockets_(sockets), egress_(egress) {}

  void on_connected(QueuePair& qp);
  void on_reset(QueuePair& qp);
  /// The QP that sent the packet which a CNM quotes, or null.
  [[nodiscard]] QueuePair* sender_of_sample(const Packet& cnm) const;
  void answer_mark(QueuePair& qp, Cycles now);
  /// Sends a CNP if one is due, as for a mark.
  void notify_sender(QueuePair& qp, Cycles now);
  /// Takes a CNP or a CNM.
  void pass_on(const wire::ParsedFrame& notification, QueuePair& qp);

 private:
  EngineCore& core_;
  EngineSockets& sockets_;
  EgressLink& egress_;
  /// For QCN, whose messages name a QP only by quoting a packet to its peer.
  std::map<std::pair<decltype(wire::IpAddress::bytes), Qpn>, QueuePair*> qps_by_peer_;
  std::array<Time, port_count> next_cnp_allowed_{};
};

}  // namespace nim::rdma
