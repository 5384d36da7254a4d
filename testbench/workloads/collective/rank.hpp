// One rank of any job: a thread, its ends of the links, and the engine that sums for it.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "nim/sim/queues.hpp"
#include "testbench/system/agent.hpp"
#include "testbench/workloads/collective/rdma_pipe.hpp"
#include "testbench/workloads/collective/relay_pipe.hpp"
#include "testbench/workloads/collective/server_pipe.hpp"

namespace nim::workloads::collective {

class Rank : public system::Agent<Meter> {
 public:
  RateQueue wire;  ///< Software's own reckoning of what the module has yet to send.
  Endpoint endpoint;
  std::optional<ServerLink> server_link;
  std::vector<RelayPipe*> relays;  ///< Whose gateway it is, even once its own work is done.

  Rank(const Shared& whole, std::uint32_t number, system::StartContext& context);

  /// Sums or copies a slice that `absorber` has claimed.
  void reduce(Bytes size, Absorber& absorber) {
    reductions_.push({reducer_.pass(thread.now(), size), &absorber});
  }
  void expect(bool is_right);
  /// `without_slots` is how long it has had a slice ready and no slot for it.
  void add_limits(std::vector<system::OwnLimit>& limits, Time without_slots) const;

 protected:
  const Shared& shared;

  /// Hands back the slices that are through that, and returns how many.
  std::uint64_t absorb_due();

 private:
  struct Reduction {
    Time done;
    Absorber* absorber = nullptr;
  };

  [[nodiscard]] Time run() final;
  /// Returns when it next has work of its own. The thread's time runs ahead of the other ranks', so
  /// their slices are judged by `woken`.
  [[nodiscard]] virtual Time work(Time woken) = 0;

  RateQueue reducer_;
  sim::Fifo<Reduction> reductions_;
};

}  // namespace nim::workloads::collective
