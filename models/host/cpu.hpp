// The host's cores, their threads, and the software that runs on those.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <deque>
#include <numeric>
#include <vector>

#include "models/host/root_complex.hpp"
#include "models/host/setup_time.hpp"
#include "nim/sim/block.hpp"
#include "nim/sim/credits.hpp"
#include "nim/sim/frame.hpp"
#include "nim/sim/queues.hpp"

namespace nim::host {

/// What a thread spends time on: its program's own work, the verbs, or the kernel's TCP.
enum class Work : std::uint8_t {
  own,
  post,
  doorbell,
  poll,
  system_calls,
  copies,
  packets,
  protocol,
  interrupts,
};

struct ThreadTimes {
  std::array<Time, static_cast<std::size_t>(Work::interrupts) + 1> spent{};
  Time stalled;

  [[nodiscard]] Time operator[](Work work) const { return spent[static_cast<std::size_t>(work)]; }
  [[nodiscard]] Time busy() const { return std::accumulate(spent.begin(), spent.end(), Time{}); }
};

/// Of one core.
struct CoreTimes : ThreadTimes {
  std::uint32_t programs = 0;  ///< Its threads, but for the kernel's.
  bool runs_kernel = false;
};

/// Its threads run a piece of work each, in the order in which they came to have one.
struct Core {
  Time free_at;
  std::vector<const Thread*> threads;
  sim::Fifo<Thread*> line;
};

class Thread {
 public:
  /// The thread's own time, which runs ahead as it spends it.
  [[nodiscard]] Time now() const { return now_; }
  /// The edge on which its present piece of work began.
  [[nodiscard]] Time woken() const { return woken_; }
  /// Its load says nothing of what limits the traffic.
  void set_in_background() { in_background_ = true; }
  void spend(Time cost, Work work = Work::own) {
    now_ += cost;
    spent_[static_cast<std::size_t>(work)] += cost;
  }
  /// For something that another core is still at.
  void wait_until(Time time) { now_ = std::max(now_, time); }
  [[nodiscard]] bool shares_core_with(const Thread& other) const {
    return core_ != nullptr && core_ == other.core_;
  }
  /// It is busy, but with nothing that could limit traffic once that runs.
  void spend_on_setup(Time cost) {
    now_ += cost;
    setting_up_ += cost;
  }

 private:
  friend class Cpu;

  struct HeldWrite {
    Time at;  ///< Less all that the thread had stalled by then, so that later stalls put it back.
    Register target{};
    sim::Payload data;
  };

  Program program_;
  Time now_;
  Time woken_;
  decltype(ThreadTimes::spent) spent_{};
  Time setting_up_;
  Time alarm_;
  Time stalled_;
  sim::Fifo<Time> landings_;
  sim::Credits<Time> write_room_;
  /// Its work runs ahead of the clock, so these are not yet known to have room.
  sim::Fifo<HeldWrite> held_;
  std::size_t index_ = 0;
  TrafficId traffic_;
  Core* core_ = nullptr;  ///< Null if it has one to itself.
  bool is_in_line_ = false;
  bool is_of_kernel_ = false;
  bool in_background_ = false;
};

class Cpu final : public sim::Clocked {
 public:
  Cpu(const sc_core::sc_module_name& name, sim::Context& context, const Config& config,
      RootComplex& root);

  /// The program first runs at `start`, or at once if that has passed.
  Thread& spawn(Program program, Time start);
  /// One of the kernel's, on the core of `beside` or else on the next one.
  Thread& spawn_in_kernel(Program program, Thread* beside);
  /// In place of the time that its program last returned.
  void set_alarm(Thread& thread, Time alarm);
  /// Something that the thread polls for will be in memory at `landing`.
  void announce(Thread& thread, Time landing);
  /// A write to the module at the thread's time. If the core has no room for it, the thread
  /// stalls: this write, its later ones and its next piece of work are all put back.
  void write_register(Thread& thread, Register target, sim::Payload data);

  [[nodiscard]] SetupTime& setup() { return setup_; }
  /// No thread that exists now goes on before `time`.
  void hold_threads_until(Time time);

  /// By all threads.
  [[nodiscard]] Time spent_on_setup() const;
  /// For measurement: whose the threads are that were spawned since the last call. False if none.
  bool assign_new_threads(TrafficId traffic);
  /// Among those that run its threads, or the kernel's for it.
  [[nodiscard]] CoreTimes busiest_core_of(TrafficId traffic) const;

  void report(sim::Statistics& out, Time end) const override;
  [[nodiscard]] Time busy_until() const override;

 private:
  Thread& add_thread(Program program, Time start, Core* core);
  [[nodiscard]] Core* next_core();
  /// If not, it is in line for it.
  [[nodiscard]] bool gets_core(Thread& thread, Cycles now);
  /// `visit` gets the threads of each core in use.
  void for_each_core(const auto& visit) const;
  /// Works out when the thread next runs, and returns that.
  Cycles schedule(const Thread& thread);
  void post_write(Thread& thread, Time at, Register target, sim::Payload data);
  void post_held_writes(Thread& thread, Time now);
  void set_due(std::size_t index, Cycles due);
  void collect_due(std::size_t node, Cycles now);
  [[nodiscard]] std::size_t leaves() const { return earliest_.size() / 2; }

  void step(Cycles now) override;
  [[nodiscard]] Cycles next_work() const override { return earliest_[1]; }
  void reset_state() override;

  CpuConfig config_;
  RootComplex& root_;
  SetupTime setup_;
  std::deque<Thread> threads_;
  std::deque<Core> cores_;
  std::size_t pinned_ = 0;
  /// A binary tree rooted at 1. Its leaves are when each thread is due, and a node holds the least
  /// below it. Unlike a heap, it yields the threads of one cycle in the order of their creation.
  std::vector<Cycles> earliest_ = std::vector(2, Cycles::never());
  std::vector<std::size_t> running_;
  std::size_t assigned_ = 0;
};

}  // namespace nim::host
