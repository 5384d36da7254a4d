// The engine's sockets, which outlast a reset of its units.
#pragma once

#include "nim/rdma/transport.hpp"
#include "nim/sim/channel.hpp"
#include "nim/sim/control.hpp"
#include "nim/sim/messages.hpp"
#include "nim/sim/tap.hpp"

namespace nim::rdma {

struct EngineSockets {
  // The buffer stage.
  sim::Input<PacketTransfer> packets;
  sim::Output<ReorderOrder> reorder_orders;
  sim::Input<Released> released;
  sim::Input<GapOverdue> overdue_gaps;

  // The egress stage.
  sim::Output<Demand> demands;
  sim::Output<PacedDemand> paced_demands;
  sim::Output<Feedback> feedback;
  sim::Input<Allowance> allowances;
  sim::Input<WindowUpdate> windows;
  sim::Input<Grant> grants;
  sim::Output<Descriptor> descriptors;
  sim::Output<QuickAck> acks;
  sim::Output<Discard> discards;
  sim::Input<RequestSent> requests_sent;

  // The DMA engine and the DDR4.
  sim::Output<DmaRead> reads;
  sim::Output<DmaWrite> writes;
  sim::Input<DmaData> fetched;
  sim::Input<RegisterWrite> registers;
  sim::Output<ContextAccess> to_dram;

  /// Each request that reaches a responder.
  sim::Tap<Packet, Verdict> decided;
};

}  // namespace nim::rdma
