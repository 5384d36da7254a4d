// Every parameter of the module.
#pragma once

#include "nim/buffer/config.hpp"
#include "nim/dma/config.hpp"
#include "nim/egress/config.hpp"
#include "nim/ingress/config.hpp"
#include "nim/rdma/cc/config.hpp"
#include "nim/rdma/config.hpp"
#include "nim/rdma/multipath.hpp"
#include "nim/sim/clock.hpp"
#include "nim/sim/ecn.hpp"
#include "nim/sim/ets.hpp"
#include "nim/sim/functions.hpp"
#include "nim/sim/parameters.hpp"
#include "nim/sim/reorder_config.hpp"

namespace nim {

struct Config {
  Frequency clock = 1_GHz;
  Bytes bus_width = 128_B;
  ingress::Config ingress;
  buffer::Config buffer;
  buffer::PfcConfig pfc;
  sim::EcnConfig ecn{.kmin = 32_KiB, .kmax = 96_KiB, .pmax = 0.2};
  ReorderConfig reorder;
  rdma::Config rdma;
  egress::Config egress;
  sim::EtsConfig ets;
  rdma::cc::Config cc;
  dma::Config dma;
  Functions functions;  ///< A scenario declares their keys, once for all nodes.
  rdma::Multipath multipath = rdma::Multipath::off;
  std::uint32_t entropies = 64;

  [[nodiscard]] sim::Datapath datapath() const { return {sim::Clock(clock), bus_width}; }
  /// Its RC packets have delivery headers, and draw receipts.
  [[nodiscard]] bool tracks_delivery() const {
    return rdma.is_selective() || multipath == rdma::Multipath::reps || cc.measures_path();
  }
  /// Selective repeat places what comes early, whatever `reorder.mode` says.
  [[nodiscard]] ReorderConfig reorder_in_effect() const {
    ReorderConfig effective = reorder;
    effective.mode = rdma.is_selective() ? ReorderMode::direct_placement : reorder.mode;
    return effective;
  }
  /// The datasheet's, and the state of each feature that is on.
  [[nodiscard]] Bytes qp_context() const;

  void declare(Parameters p) {
    p.add("clock", clock, {10_MHz, 10_GHz}, Origin::assumed, "Core clock");
    p.add("bus_width", bus_width, {8_B, 1_KiB}, Origin::assumed,
          "Bytes per cycle on each path between stages");
    p.add_choice("multipath", multipath,
                 {{"off", rdma::Multipath::off},
                  {"spray", rdma::Multipath::spray},
                  {"reps", rdma::Multipath::reps}},
                 Origin::datasheet,
                 "RC packets keep to one UDP port, take all in turn, or reuse those that did well");
    p.add("entropies", entropies, {2, 16'384}, Origin::assumed,
          "UDP source ports that one QP spreads its packets over");
    ingress.declare(p.scope("ingress"));
    buffer.declare(p.scope("buffer"));
    pfc.declare(p.scope("pfc"));
    ecn.declare(p.scope("ecn"));
    reorder.declare(p.scope("reorder"));
    rdma.declare(p.scope("rdma"));
    egress.declare(p.scope("egress"));
    ets.declare(p.scope("ets"));
    cc.declare(p.scope("cc"));
    dma.declare(p.scope("dma"));
  }
};

}  // namespace nim
