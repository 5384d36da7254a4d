// Stage 4: runs each QP's congestion control, and holds its demands until its rate lets it send.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "nim/egress/throttle.hpp"
#include "nim/rdma/cc/config.hpp"
#include "nim/sim/block.hpp"
#include "nim/sim/channel.hpp"
#include "nim/sim/messages.hpp"
#include "nim/sim/qp_timers.hpp"
#include "nim/sim/sparse_table.hpp"

namespace nim::egress {

class Pacer final : public sim::Clocked {
 public:
  /// Those of QPs that are not paced go straight through.
  sim::Input<Demand> demands{"demands", [this](auto& demand) { to_scheduler.send(demand); }};
  sim::Input<PacedDemand> paced_demands{"paced_demands",
                                        [this](auto& demand) { keep(state_.demands, demand); }};
  sim::Input<Feedback> feedback{"feedback", [this](auto& news) { keep(state_.feedback, news); }};
  sim::Output<Demand> to_scheduler{"to_scheduler"};
  sim::Output<Allowance> allowances{"allowances"};
  sim::Output<WindowUpdate> windows{"windows"};

  Pacer(const sc_core::sc_module_name& name, sim::Context& context, rdma::cc::Config config,
        sim::Clock clock, const sim::PathFacts& path);

  void report(sim::Statistics& out, Time end) const override;
  void sample(sim::Samples& out) override;
  [[nodiscard]] Time busy_until() const override { return {}; }

 private:
  struct PacedQp {
    Throttle throttle;
    sim::QpTimer timer;
    std::array<std::optional<Sender>, 2> held;  ///< By role.
    // If its control measures its path.
    Epoch epoch;
    std::optional<Bytes> window;  ///< As the engine was told.
    Bytes skipped;                ///< Acknowledged in samples that found no room.
  };

  struct State {
    sim::Inbox<Feedback> feedback;
    sim::Inbox<PacedDemand> demands;
    sim::Inbox<Feedback> computing;  ///< News of paths, until the control has had its cycles.
    Cycles computes_until;
    std::uint64_t samples_skipped = 0;
    sim::SparseTable<PacedQp> qps;
    sim::QpTimers timers;
    std::vector<Qpn> sampled;
  };

  /// With the rate that it has at `now`.
  PacedQp& caught_up(Qpn number, Time now);
  void take(const Feedback& news, Cycles now);
  void take(const PacedDemand& demand, Cycles now);
  void begin_computing(Feedback news, Cycles now);
  void finish_computing(const Feedback& news, Cycles now);
  void tell_window(PacedQp& qp, Cycles now);
  /// Lets what is held go if the rate allows it, and otherwise sets the timer.
  void review(PacedQp& qp, Cycles now);
  void let_go(const PacedQp& qp, std::optional<Sender>& held, Cycles now);

  void step(Cycles now) override;
  [[nodiscard]] Cycles next_work() const override;
  void reset_state() override { state_ = {}; }

  rdma::cc::Config config_;
  sim::PathFacts path_;
  sim::Spacing unpaced_;
  State state_;
};

}  // namespace nim::egress
