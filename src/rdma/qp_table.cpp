#include "nim/rdma/qp_table.hpp"

#include <stdexcept>

#include <fmt/format.h>

namespace nim::rdma {
namespace {

std::unique_ptr<OwnPace> own_pace(const EngineSetup& setup) {
  return OwnPace::applies(setup) ? std::make_unique<OwnPace>(setup) : nullptr;
}

}  // namespace

QueuePair& QpTable::refuse(Qpn qp) {
  throw std::invalid_argument(fmt::format("the module has no QP {}", qp.value));
}

void QpTable::extend(QueuePair& qp) const {
  const EngineSetup& setup = core_.setup;
  if (qp.type != QpType::rc || qp.delivery || !setup.extends_rc()) {
    return;
  }
  qp.delivery = std::make_unique<Delivery>(
      RoundTrip(setup.delivery.path.base_rtt, setup.config.least_probe_wait),
      EntropyChooser(setup.delivery.multipath, setup.delivery.entropies));
  if (!qp.probe_timer) {
    qp.probe_timer = std::make_unique<sim::QpTimer>(qp.number);
  }
  if (setup.cc.measures_path() && !qp.pacing) {
    qp.pacing = std::make_unique<Pacing>();
  }
}

SendSide& QpTable::make_send_side(QueuePair& qp) const {
  qp.sends = std::make_unique<SendSide>(RingReader(qp.send_ring, core_.setup.config.wqe_window),
                                        Requester(qp, core_.shared));
  qp.sends->turn.own_pace = own_pace(core_.setup);
  qp.sends->requester.set_draining(qp.state == QpState::sqd);
  extend(qp);
  qp.spread_errors();
  return *qp.sends;
}

ReceiveSide& QpTable::make_receive_side(QueuePair& qp) const {
  qp.receives = std::make_unique<ReceiveSide>(qp, qp.receive_ring, core_.setup.config.wqe_window,
                                              qp.srq, core_.shared);
  qp.receives->turn.own_pace = own_pace(core_.setup);
  extend(qp);
  qp.spread_errors();
  return *qp.receives;
}

void QpTable::claim_context(const ContextNeed& more) {
  const ContextNeed& now = in_use_;
  const ContextNeed total{now.qps + more.qps, now.regions + more.regions, now.pages + more.pages};
  const Bytes qp_context = core_.setup.qp_context;
  if (core_.setup.config.context == ContextHome::dram &&
      total.size(qp_context) > core_.setup.dram_size) {
    throw std::length_error(fmt::format("{} is more than the DDR4's {} B",
                                        total.arithmetic(qp_context), core_.setup.dram_size.value));
  }
  in_use_ = total;
}

}  // namespace nim::rdma
