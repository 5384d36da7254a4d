#include "nim/rdma/doorbell_unit.hpp"

#include <utility>

namespace nim::rdma {
namespace {

Register target_of(const RegisterWrite& write) {
  return static_cast<Register>(write.address.value);
}

bool is_for_a_qp(Register target) {
  return target == Register::send_doorbell || target == Register::receive_doorbell ||
         target == Register::blueflame;
}

void note_doorbell(QueuePair& qp, std::uint32_t count, Time at) {
  if (qp.send_log != nullptr) {
    qp.sends->doorbells.push({count, at});
  }
}

}  // namespace

void DoorbellUnit::step(Cycles now) {
  const auto resume = [&](auto& write, Lookups& lookups) { return ring_qp(write, lookups, now); };
  if (!may_take_new(now, units_.context.caches.filled(), resume)) {
    return;
  }
  RegisterWrite write = inbox.pop();
  sockets_.registers.give_back({now + 1_cycles, sim::one_item});
  const Doorbell doorbell = Doorbell::decode(write.data.bytes());
  const Qpn qp{doorbell.queue};
  Lookups lookups;
  if (!is_for_a_qp(target_of(write))) {
    unit.work(now, 1_cycles);
    ring_other(target_of(write), doorbell, now + 1_cycles);
  } else if (waiting.holds(qp)) {
    unit.work(now, core_.setup.datapath.beats(write.data.size()));
    waiting.add(std::move(write), qp, lookups);
  } else if (!ring_qp(write, lookups, now)) {
    waiting.add(std::move(write), qp, lookups);
  }
}

void DoorbellUnit::ring_other(Register target, const Doorbell& doorbell, Cycles at) const {
  if (target == Register::shared_receive_doorbell) {
    ReceiveQueue& queue = units_.table.srqs.at(doorbell.queue);
    queue.ring.on_doorbell(doorbell.count);
    units_.fetcher.want_receives(nullptr, queue, at);
  } else if (target == Register::raw_doorbell) {
    units_.raw.on_doorbell(doorbell);
  } else if (target == Register::arm_interrupt) {
    units_.completions.interrupts.arm({doorbell.queue}, doorbell.count, at);
  } else {
    units_.completions.request_notification({doorbell.queue}, target == Register::notify_solicited);
  }
}

bool DoorbellUnit::ring_qp(const RegisterWrite& write, Lookups& lookups, Cycles now) {
  const Doorbell doorbell = Doorbell::decode(write.data.bytes());
  QueuePair& qp = units_.table.at({doorbell.queue});
  const Cycles beats = core_.setup.datapath.beats(write.data.size());
  unit.work(now, beats);
  if (!units_.context.qp(qp, lookups, now)) {
    return false;
  }
  if (doorbell.epoch != qp.epoch) {
    return true;
  }
  if (target_of(write) == Register::receive_doorbell) {
    units_.table.receive_side(qp).own_queue.ring.on_doorbell(doorbell.count);
  } else if (target_of(write) == Register::send_doorbell) {
    units_.table.send_side(qp).ring.on_doorbell(doorbell.count);
    note_doorbell(qp, doorbell.count, core_.clock().edge(now));
  } else {
    SendSide& side = units_.table.send_side(qp);
    Wqe wqe = Wqe::decode(write.data);
    const Time taken = core_.clock().edge(now);
    if (units_.fetcher.take_pushed(side, wqe)) {
      ++core_.shared.counters.blueflame_wqes;
      side.requester.post(std::move(wqe), {taken, taken, taken});
    } else {
      note_doorbell(qp, wqe.index + wqe.blocks(), taken);
    }
  }
  core_.log.debug(core_.clock().edge(now), "QP {} has a doorbell", qp.number.value);
  units_.effects.follow_up(qp, now + beats);
  return true;
}

}  // namespace nim::rdma
