// What the engine asks of the egress stage: turns, and the packets and ACKs to send.
#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include "nim/rdma/engine_sockets.hpp"
#include "nim/rdma/qp_table.hpp"

namespace nim::rdma {

class EgressLink {
 public:
  EgressLink(EngineCore& core, EngineSockets& sockets, const QpTable& table);

  /// `may_wait` unless the turn is needed for an ACK or a fetch of WQEs, which are not paced.
  void ask_for_turn(QueuePair& qp, Sender::Role role, bool may_wait, Cycles at) {
    Turn& turn = qp.turn(role);
    if (turn.own_pace && may_wait) [[unlikely]] {
      at = std::max(at, turn.own_pace->asks_at());
    }
    if (qp.pacing) [[unlikely]] {
      ask_pacer(qp, role, may_wait, at);
    } else if (!std::exchange(turn.asked, true)) {
      turn.asked_at = at;
      sockets_.demands.send({at, qp.sender(role)});
    }
  }
  void discard(const Sender& sender, Cycles at) {
    sockets_.discards.send({at, sender, described_[sender.lane.index()]});
  }

  [[nodiscard]] Bytes frame_length(const QueuePair& qp, const Segment& segment) const;
  [[nodiscard]] sim::Ref<Outgoing> outgoing(QueuePair& qp, Sender::Role role,
                                            const Segment& segment, Bytes length) const;
  /// Starts one packet down the pipeline in `cycle`, and returns the number of its lane's next.
  PacketNumber describe(sim::Ref<Outgoing> packet, const ExtentList& sources,
                        std::uint64_t after_writes, Cycles cycle);

  /// An ACK or CNP needs no grant, but a place in its lane's queue.
  [[nodiscard]] bool claim_ack_room(Lane lane, Cycles now);
  /// That of CNPs and receipts.
  [[nodiscard]] Lane notice_lane(const QueuePair& qp) const {
    return {qp.connection.lane.port, {static_cast<std::uint8_t>(core_.setup.cc.cnp_priority)}};
  }
  /// One of those, to the QP's peer.
  [[nodiscard]] sim::Ref<Outgoing> notice(const QueuePair& qp, wire::Opcode opcode) const;
  void try_quick_ack(QueuePair& qp, Cycles now, Cycles at);
  void take_ack_credit(const sim::Credit<Cycles>& credit) {
    ack_room_[credit.lane].give_back(credit.room, credit.at);
  }
  [[nodiscard]] bool is_at_rest() const {
    return std::ranges::all_of(ack_room_, &sim::Credits<Cycles>::is_whole);
  }

 private:
  [[nodiscard]] Bytes full_packet(const QueuePair& qp) const;
  void ask_pacer(QueuePair& qp, Sender::Role role, bool may_wait, Cycles at);
  [[nodiscard]] const wire::Route& route_of(const QueuePair& qp, const Segment& segment) const {
    return segment.address ? table_.addresses.at(segment.address->value) : qp.connection.route;
  }

  EngineCore& core_;
  EngineSockets& sockets_;
  const QpTable& table_;
  std::array<sim::Credits<Cycles>, Lane::count> ack_room_;
  std::array<PacketNumber, Lane::count> described_{};
};

}  // namespace nim::rdma
