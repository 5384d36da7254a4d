// What all units of one engine have in common.
#pragma once

#include <cstdint>

#include "nim/rdma/cc/config.hpp"
#include "nim/rdma/config.hpp"
#include "nim/rdma/multipath.hpp"
#include "nim/rdma/transport.hpp"
#include "nim/rdma/wait_ledger.hpp"
#include "nim/sim/log.hpp"
#include "nim/sim/reorder_config.hpp"

namespace nim::rdma {

struct DeliverySetup {
  bool tracks = false;   ///< Its packets have delivery headers.
  bool answers = false;  ///< Its peers' may.
  Multipath multipath = Multipath::off;
  std::uint32_t entropies = 1;
  sim::PathFacts path;
};

struct EngineSetup {
  Config config;
  sim::Datapath datapath;
  Bytes write_buffer;           ///< What the DMA engine can hold.
  std::uint32_t ack_queue = 0;  ///< ACKs that the egress can hold for each lane.
  Bytes dram_size = 8_GiB;
  ReorderConfig reorder;
  cc::Config cc;
  Rate line_rate = 400_Gbps;
  Cycles grant_latency;
  Functions functions;
  DeliverySetup delivery;
  Bytes qp_context = qp_context_size;

  /// Its RC QPs need a `Delivery`.
  [[nodiscard]] bool extends_rc() const {
    return delivery.answers || delivery.multipath != Multipath::off || config.adapts();
  }
};

struct EngineCore {
  EngineSetup setup;
  const sim::Log& log;
  Shared shared{.ack_interval = setup.config.ack_interval,
                .own_recovery = setup.config.own_recovery};
  WaitLedger waits;
  /// The first in which another block can hear of what is being done.
  Cycles next_cycle;

  [[nodiscard]] const sim::Clock& clock() const { return setup.datapath.clock; }
};

}  // namespace nim::rdma
