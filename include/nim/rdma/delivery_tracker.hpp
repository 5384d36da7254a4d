// The sender's side of the layer beneath RC: numbers packets, takes their receipts, finds what is
// lost, and tells the pacer what it learns of the path.
#pragma once

#include <optional>
#include <string_view>

#include "nim/rdma/engine_sockets.hpp"
#include "nim/rdma/qp_table.hpp"
#include "nim/rdma/tail_prober.hpp"

namespace nim::rdma {

/// All but `expire` take only QPs that have a `Delivery`.
class DeliveryTracker {
 public:
  using Role = Sender::Role;

  DeliveryTracker(EngineCore& core, EngineSockets& sockets, const QpTable& table,
                  std::uint64_t seed, std::string_view name);

  sim::Inbox<WindowUpdate> windows;

  /// Gives a packet that has no number yet its delivery headers, if the module tracks delivery.
  void number(QueuePair& qp, Role role, Segment& segment) const;
  /// The resend or probe that goes ahead of new packets, if there is one.
  [[nodiscard]] std::optional<Segment> next_repair(QueuePair& qp, Role role) const;
  /// That one's memory has gone, so it is left to RC.
  static void forget_repair(QueuePair& qp, Role role);
  /// Of any packet but an ACK. It also picks the path.
  void on_begun(QueuePair& qp, const Segment& segment, Outgoing& packet, Cycles cycle);
  void on_repair_begun(QueuePair& qp, const Segment& repair, Outgoing& packet, Cycles cycle);

  void on_left(QueuePair& qp, const RequestSent& sent, Cycles now);
  void on_receipt(QueuePair& qp, const wire::TransportHeaders& headers, Cycles now);
  /// Takes in what an event has done to RC, and sets the QP's timer.
  void follow_up(QueuePair& qp, Cycles at);

  /// A QP whose timer has run out, and which may now have something to send; or null.
  [[nodiscard]] QueuePair* expire(Cycles now);
  void tidy() { timers_.tidy(); }
  [[nodiscard]] Cycles next_work() const { return std::min(timers_.next(), windows.next()); }

 private:
  [[nodiscard]] Time least_reorder_window(const Delivery& delivery) const;
  [[nodiscard]] Time probe_time(const QueuePair& qp, Role role) const;
  void choose_path(QueuePair& qp, Outgoing& packet, Cycles cycle);
  void judge(QueuePair& qp, Flight& flight, Time now);
  void probe(QueuePair& qp, Role role, Time now);
  void forget_paths(QueuePair& qp) const;
  void report_loss(QueuePair& qp, sim::LossReport loss, Time now);
  void set_timer(QueuePair& qp, Cycles at);

  EngineCore& core_;
  EngineSockets& sockets_;
  const QpTable& table_;
  TailProber tail_;
  sim::RandomStream random_;
  sim::QpTimers timers_;
};

}  // namespace nim::rdma
