// Turns a grant into packets, and has what they carry fetched.
#pragma once

#include "nim/rdma/context_lookup.hpp"
#include "nim/rdma/pipeline.hpp"
#include "nim/rdma/qp_effects.hpp"

namespace nim::rdma {

class TransmitPipeline : public Pipeline<Grant> {
 public:
  struct Units {
    QpTable& table;
    ContextLookup& context;
    HostWriter& writer;
    EgressLink& egress;
    WqeFetcher& fetcher;
    QpEffects& effects;
    DeliveryTracker& delivery;
  };

  TransmitPipeline(EngineCore& core, EngineSockets& sockets, Units units)
      : Pipeline(core.setup.config.miss_queue), core_(core), sockets_(sockets), units_(units) {}

  void step(Cycles now);
  /// It is stored ahead of its cycle, with no step. Nothing can see that: a role has one demand out
  /// at most, only that demand's grant reads the allowance, and the grant comes later still.
  void take(const Allowance& allowance) const;

 private:
  enum class Sent : std::uint8_t { packet, nothing, waits };

  /// Whether it spends this step on turning to the QP that is next.
  [[nodiscard]] bool changes_qp(Cycles now);
  /// Returns false if the grant, with what is left of its budget, must wait.
  [[nodiscard]] bool serve(Grant& grant, Lookups& lookups, Cycles now);
  void end_turn(const Grant& grant, QueuePair& qp, Cycles missing, Cycles at) const;
  [[nodiscard]] Sent send_request(QueuePair& qp, Bytes& budget, Lookups& lookups, Cycles cycle);
  [[nodiscard]] Sent send_response(QueuePair& qp, Bytes& budget, Lookups& lookups, Cycles cycle);
  [[nodiscard]] Sent send_next(QueuePair& qp, Grant& grant, Lookups& lookups, Cycles cycle);
  /// None if the QP has no resend or probe to send.
  [[nodiscard]] std::optional<Sent> send_repair(QueuePair& qp, Grant& grant, Lookups& lookups,
                                                Cycles cycle);
  /// A packet that is no ACK takes its part of the QP's pace.
  void spend(QueuePair& qp, Sender::Role role, const Segment& segment, Bytes length, Cycles cycle);
  [[nodiscard]] bool is_held(const QueuePair& qp, Sender::Role role, Cycles cycle) const;
  // These two need `qp.pacing`, and the second a packet that the first has allowed.
  [[nodiscard]] bool is_allowed(const QueuePair& qp, Sender::Role role, Cycles cycle) const;
  void pace(QueuePair& qp, Sender::Role role, Bytes length, Cycles cycle);

  EngineCore& core_;
  EngineSockets& sockets_;
  Units units_;
  sim::Ref<Outgoing> last_numbered_;  ///< Within the grant that it is serving.
};

}  // namespace nim::rdma
