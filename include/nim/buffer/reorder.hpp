// Stage 2: holds packets that came ahead of their turn, so that a gap need cost no NAK.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>

#include "nim/buffer/packet_buffer.hpp"
#include "nim/sim/qp_timers.hpp"

namespace nim::buffer {

class Reorder final : public sim::Clocked {
 public:
  sim::Input<ReorderOrder> orders{"orders",
                                  [this](auto& order) { keep(state_.orders, std::move(order)); }};
  sim::Output<Released> released{"released"};
  sim::Output<GapOverdue> overdue{"overdue"};

  /// What a gap lacks may have come in time, and still wait in `queues`.
  Reorder(const sc_core::sc_module_name& name, sim::Context& context, sim::Clock clock,
          const PacketBuffer& queues);

  void report(sim::Statistics& out, Time end) const override;
  void sample(sim::Samples& out) override;
  [[nodiscard]] bool has_all_credits() const override { return state_.used == 0_B; }
  [[nodiscard]] Time busy_until() const override { return {}; }

 private:
  struct Held {
    std::map<ReorderPlace, sim::Ref<Packet>> packets;
    sim::QpTimer timer;
    Time patience;
    std::optional<Cycles> overdue_since;
  };

  struct State {
    sim::Inbox<ReorderOrder> orders;
    std::map<Stream, Held> streams;
    std::array<sim::QpTimers, 2> timers;  ///< By the half of the QP.

    Bytes used;
    Bytes peak;
    std::uint64_t held = 0;
    std::uint64_t placed = 0;
    std::uint64_t duplicates = 0;
    std::uint64_t overflows = 0;
    std::uint64_t timeouts = 0;
    sim::WaitHistogram waits;
  };

  void carry_out(ReorderOrder order, Cycles now);
  void release(Held& held, ReorderPlace place, Cycles now);
  void start_timer(Stream stream, Held& held, Time patience, Cycles now);
  void look_at_gap(Stream stream, Cycles now);

  void step(Cycles now) override;
  [[nodiscard]] Cycles next_work() const override;
  void reset_state() override { state_ = {}; }

  const PacketBuffer& queues_;
  State state_;
};

}  // namespace nim::buffer
