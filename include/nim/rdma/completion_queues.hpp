// The completion queues and the event queue, and the one list of entries on their way to them.
#pragma once

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "nim/rdma/interrupts.hpp"
#include "nim/sim/control.hpp"
#include "nim/sim/queues.hpp"
#include "nim/sim/statistics.hpp"

namespace nim::rdma {

class CompletionQueues {
 public:
  /// What is to be done about the oldest entry.
  enum class Action : std::uint8_t {
    write,
    read_record,   ///< Its queue looks full, so see how much the host has taken.
    await_record,  ///< That is being read.
    lose,          ///< It is full all the same, or was before.
  };

  Interrupts interrupts;

  CqNumber create(const CqSetup& setup);
  void require(CqNumber cq) const;
  void open_events(const Ring& ring) { events_ = Queue{.setup{.ring = ring}}; }
  void request_notification(CqNumber cq, bool solicited_only);

  void add(CqNumber cq, const Cqe& cqe, Cycles ready) { pending_.push({ready, cq, cqe}); }
  void add(Event event, Cycles ready);
  /// They follow the entries that they tell of.
  void add_due_interrupts(Cycles now);

  [[nodiscard]] Cycles next_ready() const {
    return pending_.empty() ? Cycles::never() : pending_.front().ready;
  }
  [[nodiscard]] Action action() const;

  struct Written {
    DmaWrite write;
    std::optional<Address> record;  ///< To be read now, ahead of need.
  };
  [[nodiscard]] Written write(Cycles at);
  [[nodiscard]] Address read_record();
  [[nodiscard]] Cqe lose(Cycles at);
  /// Records come back in the order in which they were read.
  void on_record(std::uint64_t consumed);

  void report(sim::Statistics& out) const;

 private:
  enum class Notify : std::uint8_t { no, solicited, any };

  struct Queue {
    CqSetup setup;
    std::uint64_t written = 0;
    std::uint64_t consumed = 0;  ///< As far as the module knows.
    std::uint64_t written_at_read = 0;
    bool reading = false;
    bool read_for_oldest = false;
    bool overrun = false;
    Notify notify = Notify::no;
  };
  struct Pending {
    Cycles ready;
    CqNumber cq;
    std::variant<Cqe, Event, Address> entry;  ///< The last is an interrupt's.
  };

  Address begin_read(CqNumber cq);

  std::vector<Queue> queues_;
  std::optional<Queue> events_;
  sim::Fifo<Pending> pending_;
  sim::Fifo<CqNumber> being_read_;
  std::uint64_t record_reads_ = 0;
  std::uint64_t overruns_ = 0;
  std::uint64_t lost_ = 0;
  std::uint64_t events_raised_ = 0;
  std::uint64_t interrupts_raised_ = 0;
};

}  // namespace nim::rdma
