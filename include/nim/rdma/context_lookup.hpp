// Look-ups in the context caches, and the fills that their misses need.
#pragma once

#include <optional>
#include <string_view>

#include "nim/rdma/context_caches.hpp"
#include "nim/rdma/host_writer.hpp"
#include "nim/rdma/miss_queue.hpp"

namespace nim::rdma {

class ContextLookup {
 public:
  ContextLookup(EngineCore& core, EngineSockets& sockets, HostWriter& writer, std::uint64_t seed,
                std::string_view name)
      : caches(core.setup.config, seed, name, core.setup.functions, core.setup.qp_context),
        core_(core),
        sockets_(sockets),
        writer_(writer) {}

  ContextCaches caches;

  // Each returns whether all that it looked for is in hand.
  // `qp` comes first, and says whose part of the caches `memory` then uses.
  [[nodiscard]] bool qp(const QpAttributes& qp, Lookups& lookups, Cycles at);
  [[nodiscard]] bool memory(const BufferList& buffers, Lookups& lookups, Cycles at,
                            std::optional<MemoryKey> changed = {});

  void issue_fill(Cycles now);
  [[nodiscard]] bool lacks_write_room() const { return lacks_room_; }
  [[nodiscard]] Cycles next_work() const {
    return lacks_room_ ? writer_.room.when({.bytes = caches.oldest().size}) : caches.next_fill();
  }

 private:
  EngineCore& core_;
  EngineSockets& sockets_;
  HostWriter& writer_;
  bool lacks_room_ = false;
};

}  // namespace nim::rdma
