// One packet at a time, from the buffer stage to its QP.
#pragma once

#include "nim/rdma/context_lookup.hpp"
#include "nim/rdma/pipeline.hpp"
#include "nim/rdma/qp_effects.hpp"
#include "nim/rdma/raw_queues.hpp"
#include "nim/rdma/receipt_writer.hpp"

namespace nim::rdma {

class ReceivePipeline : public Pipeline<PacketTransfer, sim::Ref<Packet>> {
 public:
  struct Units {
    QpTable& table;
    ContextLookup& context;
    HostWriter& writer;
    CompletionQueues& completions;
    EgressLink& egress;
    GapTracker& gaps;
    NotificationPoint& notifications;
    QpEffects& effects;
    RawQueues& raw;
    DeliveryTracker& delivery;
    ReceiptWriter& receipts;
  };

  ReceivePipeline(EngineCore& core, EngineSockets& sockets, Units units)
      : Pipeline(core.setup.config.miss_queue, pipeline_stalls.size()),
        core_(core),
        sockets_(sockets),
        units_(units) {}

  sim::Inbox<Released> released;

  void step(Cycles now);
  [[nodiscard]] Cycles next_packet() const;
  /// Behind a slow host, what a gap lacks may have come in time and still wait here.
  [[nodiscard]] bool may_hold_filling(const GapOverdue& gap) const;

 private:
  [[nodiscard]] sim::Room write_room_for(const Packet& packet) const;
  [[nodiscard]] QueuePair* addressed_qp(const Packet& packet) const;
  /// Whether it spends this step on turning to the packet's QP.
  [[nodiscard]] bool changes_qp(const Packet& packet, Cycles now);
  void take_new_packet(Cycles now);
  void take_packet(sim::Ref<Packet> packet, Cycles now);
  // These return false if the packet must wait.
  [[nodiscard]] bool receive_roce(const sim::Ref<Packet>& taken, QueuePair& qp, Lookups& lookups,
                                  Cycles now);
  [[nodiscard]] bool is_ready_for(const Packet& request, QueuePair& qp, Lookups& lookups,
                                  Cycles now) const;
  [[nodiscard]] bool hold(const sim::Ref<Packet>& packet, QueuePair& qp, Sequence sequence,
                          Lookups& lookups, Cycles now);
  /// The layer beneath RC has its turn. Returns whether that is the end of the packet.
  [[nodiscard]] bool ends_beneath_rc(Packet& packet, QueuePair& qp, Cycles now);
  void note_taken(Packet& packet, QueuePair& qp, bool has_ack, Cycles now) const;
  void carry_out(Packet& packet, QueuePair& qp, Cycles now);
  void drop(const Packet& packet, Drop reason, Cycles now);
  [[nodiscard]] Cycles interval_of(const Packet& packet) const;
  /// Returns the cycle in which the packet's last beat leaves the pipeline.
  Cycles occupy(const Packet& packet, Cycles start);

  EngineCore& core_;
  EngineSockets& sockets_;
  Units units_;
  Cycles stalled_in_;  ///< Its latest step that found no room to write.
};

}  // namespace nim::rdma
