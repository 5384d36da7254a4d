// Stage 1, once for each port: the receive FIFO and the parser behind it.
#pragma once

#include <array>
#include <cstdint>

#include "nim/ingress/config.hpp"
#include "nim/ingress/receive_fifo.hpp"
#include "nim/sim/activity.hpp"
#include "nim/sim/block.hpp"
#include "nim/sim/channel.hpp"
#include "nim/sim/messages.hpp"
#include "nim/sim/tap.hpp"

namespace nim::ingress {

class Parser final : public sim::Clocked {
 public:
  struct Setup {
    Config config;
    sim::Datapath datapath;
    PortId port;
    wire::MacAddress mac{};
    Bytes fifo_size;
    bool knows_delivery_headers = false;
  };

  sim::Input<FrameTransfer> from_port{"from_port", [this](auto& frame) { take(frame); }};
  sim::Output<PacketTransfer> packets{"packets"};
  sim::Output<FifoPressure> pressure{"pressure"};
  sim::Output<PauseReceived> pauses{"pauses"};

  /// Every frame that gets past the FIFO, good or not.
  sim::Tap<wire::ParsedFrame> parsed;

  Parser(const sc_core::sc_module_name& name, sim::Context& context, const Setup& setup);

  void report(sim::Statistics& out, Time end) const override;
  [[nodiscard]] Time busy_until() const override;

 private:
  struct State {
    explicit State(const Setup& setup)
        : fifo(setup.fifo_size, setup.config.fifo_xoff, setup.config.fifo_xon) {}

    ReceiveFifo fifo;
    sim::Activity activity;

    std::uint64_t roce_frames = 0;
    std::uint64_t other_frames = 0;
    std::uint64_t pause_frames = 0;
    std::uint64_t fifo_overflows = 0;
    std::array<std::uint64_t, wire::defect_count> defects{};
    std::array<std::uint64_t, priority_count> packets{};
    std::array<Bytes, priority_count> bytes{};
  };

  void take(FrameTransfer& transfer);
  void pass_on(sim::Ref<Packet> packet, Cycles start, Cycles beats);
  void drain_fifo(Cycles now);

  void step(Cycles now) override { drain_fifo(now); }
  [[nodiscard]] Cycles next_work() const override { return state_.fifo.next_relief(); }
  void reset_state() override { state_ = State(setup_); }

  Setup setup_;
  State state_;
};

}  // namespace nim::ingress
