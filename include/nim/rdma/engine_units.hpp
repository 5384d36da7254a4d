// All that an engine holds, which a reset makes anew. A unit knows only those above it.
#pragma once

#include <string_view>

#include "nim/rdma/completion_writer.hpp"
#include "nim/rdma/doorbell_unit.hpp"
#include "nim/rdma/pipeline_bank.hpp"
#include "nim/rdma/receive_pipeline.hpp"
#include "nim/rdma/transmit_pipeline.hpp"

namespace nim::rdma {

struct EngineUnits {
  EngineUnits(const EngineSetup& setup, const sim::Log& log, EngineSockets& sockets,
              std::uint64_t seed, std::string_view name)
      : core{setup, log},
        table(core),
        writer(core, sockets),
        context(core, sockets, writer, seed, name),
        egress(core, sockets, table),
        notifications(core, sockets, egress),
        gaps(core, sockets, table),
        timers(core, table),
        fetcher(core, sockets),
        delivery(core, sockets, table, seed, name),
        receipts(core, sockets, egress),
        effects(core, {completions, egress, gaps, notifications, timers, fetcher, delivery}),
        doorbells(core, sockets, {table, context, completions, fetcher, effects, raw}),
        completing(core, sockets, {table, writer, completions, effects}),
        receiving(setup.config.pipelines,
                  {table, context, writer, completions, egress, gaps, notifications, effects, raw,
                   delivery, receipts},
                  core, sockets),
        transmitting(setup.config.pipelines,
                     {table, context, writer, egress, fetcher, effects, delivery}, core, sockets) {}
  // They point at one another.
  EngineUnits(const EngineUnits&) = delete;
  EngineUnits& operator=(const EngineUnits&) = delete;
  ~EngineUnits() = default;

  template <class Visit>
  void for_each_pipeline(const Visit& visit) const {
    receiving.for_each(visit);
    transmitting.for_each(visit);
    visit(doorbells);
  }

  EngineCore core;
  QpTable table;
  CompletionQueues completions;
  RawQueues raw;
  HostWriter writer;
  ContextLookup context;
  EgressLink egress;
  NotificationPoint notifications;
  GapTracker gaps;
  RetryTimers timers;
  WqeFetcher fetcher;
  DeliveryTracker delivery;
  ReceiptWriter receipts;
  QpEffects effects;
  DoorbellUnit doorbells;
  CompletionWriter completing;
  PipelineBank<ReceivePipeline> receiving;
  PipelineBank<TransmitPipeline> transmitting;

  sim::Inbox<RequestSent> requests_sent;
  sim::Inbox<DmaData> fetched;
};

}  // namespace nim::rdma
