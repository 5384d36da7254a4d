#include "nim/rdma/engine.hpp"

#include <algorithm>
#include <utility>

#include "nim/rdma/engine_report.hpp"
#include "nim/rdma/packet_checks.hpp"

namespace nim::rdma {
namespace {

/// Frames that name no QP keep their order in the first.
ReceivePipeline& pipeline_for(const Packet& packet, PipelineBank<ReceivePipeline>& bank) {
  return bank.has_several() && packet.parsed.names_qp() ? bank.of(addressee(packet)) : bank.first();
}

}  // namespace

Engine::Engine(const sc_core::sc_module_name& name, sim::Context& context, const EngineSetup& setup)
    : Clocked(name, context, setup.datapath.clock),
      EngineSockets{
          {"packets",
           [this](auto& packet) {
             wake_at(pipeline_for(*packet.packet, units_->receiving).add(packet));
           }},
          sim::Output<ReorderOrder>("reorder_orders"),
          {"released",
           [this](auto& packet) {
             auto& inbox = pipeline_for(*packet.packet, units_->receiving).released;
             keep(inbox, std::move(packet));
           }},
          {"overdue_gaps", [this](auto& gap) { keep(units_->gaps.overdue, gap); }},
          sim::Output<Demand>("demands"),
          sim::Output<PacedDemand>("paced_demands"),
          sim::Output<Feedback>("feedback"),
          {"allowances", [this](auto& allowance) { units_->transmitting.first().take(allowance); }},
          {"windows", [this](auto& update) { keep(units_->delivery.windows, update); }},
          {"grants",
           [this](auto& grant) { wake_at(units_->transmitting.of(grant.sender.qp).add(grant)); }},
          sim::Output<Descriptor>("descriptors"),
          {"acks", [this](auto& credit) { units_->egress.take_ack_credit(credit); }},
          sim::Output<Discard>("discards"),
          {"requests_sent", [this](auto& sent) { keep(units_->requests_sent, sent); }},
          sim::Output<DmaRead>("reads"),
          {"writes", [this](auto& credit) { take_write_credit(credit); }},
          {"fetched", [this](auto& data) { keep(units_->fetched, std::move(data)); }},
          {"registers", [this](auto& write) { wake_at(units_->doorbells.add(write)); }},
          {"to_dram",
           [this](auto& credit) {
             keep(units_->fetched, {clock().at_or_after(credit.at), context_read_queue});
           }}},
      setup_(setup) {
  Engine::reset_state();
}

Engine::~Engine() = default;

void Engine::reset_state() {
  units_.reset();  // First, or a million QPs would be held twice.
  units_ = std::make_unique<EngineUnits>(setup_, log(), *this, context().config().seed, name());
}

Cycles Engine::wake_for_control() {
  units_->core.next_cycle = clock().at_or_after(context().now() + 1_ps);
  wake_from(units_->core.next_cycle);
  return units_->core.next_cycle;
}

// Most steps are for one unit alone, so the others are asked as cheaply as can be.
void Engine::step(Cycles now) {
  EngineUnits& units = *units_;
  units.core.next_cycle = now + 1_cycles;
  while (units.fetched.due(now)) {
    take_fetched(units.fetched.pop(), now);
  }
  if (std::min({units.requests_sent.next(), units.timers.next_work(), units.gaps.overdue.next(),
                units.delivery.next_work(), units.completions.interrupts.next_work()}) <= now) {
    run_timers(now);
  }
  if (units.doorbells.has_work(now)) {
    units.doorbells.step(now);
  }
  if (units.completions.next_ready() <= now) {
    units.completing.step(now);
  }
  units.receiving.for_each([now](ReceivePipeline& pipeline) {
    if (pipeline.has_work(now) || pipeline.released.due(now)) {
      pipeline.step(now);
    }
  });
  units.transmitting.for_each([now](TransmitPipeline& pipeline) {
    if (pipeline.has_work(now)) {
      pipeline.step(now);
    }
  });
  if (units.fetcher.next_work() <= now) {
    if (const std::optional<WqeFetcher::Fetch> fetch = units.fetcher.issue(now)) {
      units.effects.after_fetch(*fetch, now + 1_cycles);
    }
  }
  if (units.context.caches.next_fill() <= now) {
    units.context.issue_fill(now);
  }
  units.timers.tidy();
  units.delivery.tidy();
}

Cycles Engine::next_work() const {
  const EngineUnits& units = *units_;
  const FillCount filled = units.context.caches.filled();
  Cycles next = std::min(units.doorbells.next_work(filled), units.completing.next_work());
  units.receiving.for_each([&](const auto& each) { next = std::min(next, each.next_packet()); });
  units.transmitting.for_each(
      [&](const auto& each) { next = std::min(next, each.next_work(filled)); });
  next = std::min(next, std::min(units.fetcher.next_work(), units.context.next_work()));
  next = std::min(next, std::min(units.fetched.next(), units.requests_sent.next()));
  next = std::min(next,
                  std::min(units.delivery.next_work(), units.completions.interrupts.next_work()));
  return std::min(next, std::min(units.timers.next_work(), units.gaps.overdue.next()));
}

void Engine::take_write_credit(const sim::Credit<Cycles>& credit) {
  EngineUnits& units = *units_;
  units.writer.room.give_back(credit.room, credit.at);
  bool is_awaited = units.completing.unit.stalled() || units.context.lacks_write_room();
  units.receiving.for_each([&](const auto& each) { is_awaited |= each.unit.stalled(); });
  if (is_awaited) {
    wake_at(credit.at);
  }
}

void Engine::take_fetched(const DmaData& data, Cycles now) {
  EngineUnits& units = *units_;
  if (data.queue == context_read_queue) {
    units.context.caches.on_filled(now);
  } else if (data.queue == record_read_queue) {
    units.completions.on_record(value_of_word(data.data));
  } else if (data.queue == atomic_result_queue) {
    const HostWriter::Atomic atomic = units.writer.finish_atomic();
    units.receiving.for_each([&](auto& each) { each.waiting.end_wait_for(atomic.word); });
    if (atomic.qp->epoch == atomic.epoch) {
      atomic.qp->receives->responder.responses.on_atomic_result(
          atomic.sequence, value_of_word(data.data), clock().edge(now));
      units.effects.follow_up(*atomic.qp, now + 1_cycles);
    }
  } else if (const std::optional<WqeFetcher::Fetch> fetch = units.fetcher.take(data.data, now)) {
    if (fetch->receives != nullptr) {
      const auto is_served = [&](Qpn number) {
        const QueuePair& qp = units.table.at(number);
        return &qp == fetch->qp || qp.srq == fetch->receives;
      };
      units.receiving.for_each([&](auto& each) { each.waiting.release(is_served); });
    }
    units.effects.after_fetch(*fetch, now + 1_cycles);
  }
}

void Engine::run_timers(Cycles now) {
  EngineUnits& units = *units_;
  while (units.requests_sent.due(now)) {
    const RequestSent sent = units.requests_sent.pop();
    units.effects.on_request_sent(sent, units.table.at(sent.qp), now);
  }
  while (QueuePair* const qp = units.timers.expire(now)) {
    units.effects.follow_up(*qp, now + 1_cycles);
  }
  while (QueuePair* const qp = units.delivery.expire(now)) {
    units.effects.follow_up(*qp, now + 1_cycles);
  }
  units.completions.add_due_interrupts(now);
  while (units.gaps.overdue.due(now)) {
    const GapOverdue gap = units.gaps.overdue.pop();
    if (!units.receiving.of(gap.stream.qp).may_hold_filling(gap)) {
      units.gaps.give_up(gap, now);
    }
  }
}

Time Engine::busy_until() const {
  Cycles until = units_->completing.unit.free_at();
  units_->for_each_pipeline(
      [&](const auto& each) { until = std::max(until, each.unit.free_at()); });
  return clock().edge(until);
}

bool Engine::has_all_credits() const {
  const EngineUnits& units = *units_;
  std::size_t set_aside = 0;
  units.for_each_pipeline([&](const auto& each) { set_aside += each.waiting.size(); });
  return units.writer.is_at_rest() && units.egress.is_at_rest() && units.fetcher.is_at_rest() &&
         units.gaps.is_empty() && set_aside == 0;
}

WaitLedger& Engine::waits() { return units_->core.waits; }

QpAccount Engine::waits_so_far(TrafficId traffic, Time now) const {
  return rdma::waits_so_far(*units_, traffic, now);
}

void Engine::report(sim::Statistics& out, Time end) const { rdma::report(*units_, out, end); }

void Engine::describe_unfinished(std::vector<std::string>& out) const {
  describe_unfinished_qps(units_->table, out);
}

}  // namespace nim::rdma
