// Takes the host's writes to the module's registers.
#pragma once

#include "nim/rdma/context_lookup.hpp"
#include "nim/rdma/pipeline.hpp"
#include "nim/rdma/qp_effects.hpp"
#include "nim/rdma/raw_queues.hpp"

namespace nim::rdma {

class DoorbellUnit : public Pipeline<RegisterWrite> {
 public:
  struct Units {
    QpTable& table;
    ContextLookup& context;
    CompletionQueues& completions;
    WqeFetcher& fetcher;
    QpEffects& effects;
    RawQueues& raw;
  };

  DoorbellUnit(EngineCore& core, EngineSockets& sockets, Units units)
      : Pipeline(core.setup.config.miss_queue), core_(core), sockets_(sockets), units_(units) {}

  void step(Cycles now);

 private:
  void ring_other(Register target, const Doorbell& doorbell, Cycles at) const;
  /// Returns false if the doorbell must wait.
  [[nodiscard]] bool ring_qp(const RegisterWrite& write, Lookups& lookups, Cycles now);

  EngineCore& core_;
  EngineSockets& sockets_;
  Units units_;
};

}  // namespace nim::rdma
