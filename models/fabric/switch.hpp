// A switch with a shared buffer, up to the far ends of its incoming cables.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "models/fabric/path_chooser.hpp"
#include "models/fabric/shared_buffer.hpp"
#include "models/fabric/switch_failures.hpp"
#include "models/fabric/switch_ports.hpp"
#include "models/port/cable.hpp"
#include "nim/sim/block.hpp"
#include "nim/sim/channel.hpp"

namespace nim::fabric {

/// Where each node is plugged in, by the value of its `wire::MacNumber`.
using Directory = std::unordered_map<std::uint64_t, Place>;

/// Its clock decides only when it looks at its work; frames keep times to the picosecond. Nothing
/// that arrives can act within a cycle, so one step serves all ports for a whole cycle, in order.
class Switch final : public sim::Clocked {
 public:
  struct Sockets {
    Sockets(Switch& owner, SwitchPort port);

    port::Cable cable_in;
    sim::Input<FrameTransfer> from_cable;
    sim::Output<FrameTransfer> to_cable;
  };

  /// The plan and the directory must outlive it.
  Switch(const sc_core::sc_module_name& name, sim::Context& context, const Plan& plan, SwitchId id,
         const Directory& directory);

  [[nodiscard]] Sockets& sockets(SwitchPort port) { return sockets_.at(port.value); }
  [[nodiscard]] const EgressPort& egress(SwitchPort port) const {
    return state_.ports[port].egress;
  }
  [[nodiscard]] const PortCounts& counts(SwitchPort port) const { return state_.ports[port]; }
  [[nodiscard]] const SharedBuffer& buffer() const { return state_.buffer; }
  [[nodiscard]] const FailureTally& failure_tally() const { return state_.failures.tally(); }
  /// The span that one of its steps serves.
  [[nodiscard]] Time cycle() const { return clock().edge(1_cycles); }

  void report(sim::Statistics& out, Time end) const override;
  void sample(sim::Samples& out) override;
  void describe_unfinished(std::vector<std::string>& out) const override {
    state_.ports.describe_unfinished(out, context().now());
  }
  [[nodiscard]] bool has_all_credits() const override { return state_.buffer.used() == 0_B; }
  [[nodiscard]] Time busy_until() const override { return state_.last_bit; }

 private:
  using Port = SwitchPorts::Port;

  struct State {
    State(const Plan& plan, SwitchId id, std::uint64_t seed);

    sim::RandomStream random;
    SharedBuffer buffer;
    PathChooser paths;
    SwitchPorts ports;
    SwitchFailures failures;
    std::array<std::uint64_t, drop_count> drops{};
    Time last_bit;
  };

  void receive(SwitchPort port, FrameTransfer& transfer);
  void receive_mac_control(SwitchPort port, const Frame& frame, Time at);
  void arrive(SwitchPort from, Time now);
  /// `from` has no value for a frame of the switch's own.
  void forward(SwitchPorts::Arrival&& arrival, std::optional<SwitchPort> from);
  /// It drops a frame that has nowhere to go.
  [[nodiscard]] std::optional<SwitchPort> route(const SwitchPorts::Arrival& arrival,
                                                std::optional<SwitchPort> from);
  /// Gives the queue that the frame is to join, whole or trimmed, or else drops it.
  [[nodiscard]] std::optional<Priority> admit(Queued& queued, const wire::SwitchHeaders& headers,
                                              std::optional<SwitchPort> from, SwitchPort to);
  void mark(Frame& frame, Port& port, Priority priority, Time now);
  void serve(SwitchPort port, Time now);
  void run_watchdog(SwitchPort port, Time now);
  void send(SwitchPort port, Frame&& frame, Time now);
  void discard(const Frame& frame, Drop reason, Time now);
  /// Drops all that a queue holds, by `drop(frame)`.
  void flush(SwitchPort port, Priority priority, Time now, const auto& drop);
  void follow_link(SwitchPort port, Time now);
  void lose(const Frame& frame, port::FailureId failure, std::optional<SwitchPort> port, Time now);

  void step(Cycles now) override;
  [[nodiscard]] Cycles next_work() const override {
    return clock().containing(state_.ports.earliest());
  }
  void reset_state() override { state_ = State(plan_, id_, context().config().seed); }

  const Plan& plan_;
  const SwitchPlan& own_;
  SwitchId id_;
  wire::MacAddress mac_;
  const Directory& directory_;
  std::deque<Sockets> sockets_;
  State state_;
};

}  // namespace nim::fabric
