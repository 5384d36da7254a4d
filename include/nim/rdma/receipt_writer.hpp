// The receiver's side of the layer beneath RC: notes numbered packets, and sends their receipts.
#pragma once

#include "nim/rdma/egress_link.hpp"

namespace nim::rdma {

/// It takes only packets that have a delivery header, and QPs that have a `Delivery`.
class ReceiptWriter {
 public:
  ReceiptWriter(EngineCore& core, EngineSockets& sockets, EgressLink& egress)
      : core_(core), sockets_(sockets), egress_(egress) {}

  /// Why the packet must not reach RC, if so. A duplicate then has its receipt.
  [[nodiscard]] std::optional<Drop> screen(const Packet& packet, QueuePair& qp, Cycles now);
  /// No ICRC vouches for its header, so nothing is noted of it.
  void on_trimmed(const Packet& packet, QueuePair& qp, Cycles now);
  /// The packet has been carried out or held. If it has drawn an ACK, that may leave too.
  void on_taken(const Packet& packet, QueuePair& qp, bool has_ack, Cycles now);

 private:
  [[nodiscard]] Arrivals& arrivals_of(const Packet& packet, QueuePair& qp) const;
  [[nodiscard]] static bool ack_may_ride(const QueuePair& qp);
  void send(const Packet& packet, QueuePair& qp, bool with_ack, Cycles now);

  EngineCore& core_;
  EngineSockets& sockets_;
  EgressLink& egress_;
};

}  // namespace nim::rdma
