// The engine's part in reordering: what is early, where its data belongs, and when it is due.
#pragma once

#include <optional>
#include <utility>

#include "nim/rdma/engine_sockets.hpp"
#include "nim/rdma/qp_table.hpp"

namespace nim::rdma {

class GapTracker {
 public:
  enum class Fate : std::uint8_t {
    held,     ///< It, or a copy before it.
    goes_on,  ///< It does not fit, and must go to its QP out of order.
    dropped,  ///< It does not fit, and selective repeat will make up for it.
  };

  GapTracker(EngineCore& core, EngineSockets& sockets, const QpTable& table)
      : core_(core), sockets_(sockets), table_(table) {}

  sim::Inbox<GapOverdue> overdue;

  [[nodiscard]] bool is_empty() const { return used_ == 0_B; }
  /// Its sequence, if it is to be held.
  [[nodiscard]] std::optional<Sequence> early(const Packet& packet, const QueuePair& qp) const;
  /// Empty unless its data can go to memory at once.
  [[nodiscard]] BufferList direct_targets(const Packet& packet, const QueuePair& qp,
                                          Sequence sequence) const;
  [[nodiscard]] static bool is_duplicate(const Packet& packet, const QueuePair& qp,
                                         Sequence sequence);
  [[nodiscard]] bool would_be_held_whole(const Packet& packet, const QueuePair& qp) const;

  [[nodiscard]] Fate hold(const sim::Ref<Packet>& packet, QueuePair& qp, Sequence sequence,
                          Cycles now);
  /// The QP has dealt with it.
  void on_carried_out(const Packet& packet, QueuePair& qp, Cycles now);
  void release_all(QueuePair& qp);
  /// For a gap of which nothing waits in the receive pipeline.
  void give_up(const GapOverdue& gap, Cycles now);
  [[nodiscard]] sim::Ref<Packet> take_released(sim::Ref<Packet> packet, Cycles now);

 private:
  using Kind = ReorderOrder::Kind;

  [[nodiscard]] Bytes room_for(const Packet& packet, bool placed) const;
  [[nodiscard]] Time patience_of(const QueuePair& qp, const Gaps& gaps) const;
  /// Evicts the stream's furthest packet, if that makes room for a nearer one.
  [[nodiscard]] bool make_room(Stream stream, Gaps& gaps, ReorderPlace place, Bytes room);
  [[nodiscard]] bool learns() const {
    return core_.setup.reorder.learns && !core_.setup.config.is_selective();
  }
  void learn_from(const Packet& packet, const QueuePair& qp, Gaps& gaps, Cycles now) const;
  [[nodiscard]] bool fits(Bytes more) const { return used_ + more <= core_.setup.reorder.size; }
  void order(Kind kind, Stream stream, sim::Ref<Packet> packet = {}, ReorderPlace place = 0,
             Time patience = {}) {
    sockets_.reorder_orders.send(
        {core_.next_cycle, kind, stream, std::move(packet), place, patience});
  }
  void release(Kind kind, Stream stream, Gaps& gaps);

  EngineCore& core_;
  EngineSockets& sockets_;
  const QpTable& table_;
  Bytes used_;  ///< Of the reorder buffer. A packet's room is free once it has been taken back.
};

}  // namespace nim::rdma
