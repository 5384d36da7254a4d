// Stage 4: grants QPs their turns, and picks and builds each port's next frame.
#pragma once

#include <array>

#include "nim/egress/frame_builder.hpp"
#include "nim/egress/grant_scheduler.hpp"
#include "nim/egress/sending_port.hpp"
#include "nim/sim/activity.hpp"
#include "nim/sim/block.hpp"
#include "nim/sim/channel.hpp"

namespace nim::egress {

class Scheduler final : public sim::Clocked {
 public:
  struct Setup {
    Config config;
    sim::Datapath datapath;
    Rate line_rate;
    sim::PauseConfig pfc;
    std::array<wire::MacAddress, port_count> macs{};
    sim::EtsConfig ets;
    FunctionSetup sharing;
  };

  /// The sockets that serve one sending port.
  struct PortSockets {
    PortSockets(Scheduler& owner, PortId port);

    sim::Input<PacketTransfer> forwarded;
    sim::Input<PauseWanted> pause_wanted;
    sim::Input<PauseReceived> pause_received;
    sim::Output<FrameTransfer> to_port;
  };

  sim::Input<Demand> demands{"demands", [this](auto& demand) {
                               keep(demand.is_paced ? state_.paced_demands : state_.demands,
                                    demand);
                             }};
  sim::Output<Grant> grants{"grants", [this](auto& credit) { take_grant_credit(credit); }};
  sim::Input<Descriptor> descriptors{"descriptors", [this](auto& descriptor) { take(descriptor); }};
  sim::Input<QuickAck> acks{"acks", [this](auto& ack) { enqueue(ack.packet->sender.lane, ack); }};
  sim::Input<Discard> discards{"discards", [this](auto& order) { keep(state_.discards, order); }};
  sim::Output<RequestSent> requests_sent{"requests_sent"};
  sim::Input<DmaData> payloads{"payloads", [this](auto& data) { take_payload(data); }};
  std::array<PortSockets, port_count> ports{{{*this, {0}}, {*this, {1}}}};

  Scheduler(const sc_core::sc_module_name& name, sim::Context& context, const Setup& setup);

  [[nodiscard]] const sim::PauseTimers& pauses(PortId port) const {
    return state_.ports.at(port.value).pause_timers;
  }

  void report(sim::Statistics& out, Time end) const override;
  void sample(sim::Samples& out) override;
  void describe_unfinished(std::vector<std::string>& out) const override;
  [[nodiscard]] bool has_all_credits() const override { return state_.grants.has_all_credits(); }
  [[nodiscard]] Time busy_until() const override;

 private:
  struct State {
    explicit State(const Setup& setup);

    sim::Inbox<Demand> demands;
    sim::Inbox<Demand> paced_demands;
    sim::Inbox<Discard> discards;
    GrantScheduler grants;
    std::array<SendingPort, port_count> ports;

    sim::Activity granting;
    FrameBuilder builder;
  };

  template <class Entry>
  void enqueue(Lane lane, Entry& entry) {
    state_.ports[lane.port.value].add(lane.priority, entry);
    wake_for(lane);
  }
  void wake_for(Lane lane);
  void wake_for_grant();
  void take(Descriptor& descriptor);
  void take_grant_credit(const sim::Credit<Cycles>& credit);
  void take_payload(DmaData& data);
  void take_port_credit(PortId port, Time wire_free);

  void serve_port(PortId port, Cycles now);
  void serve_lane(Lane lane, Cycles now);
  /// It also stamps the time on a packet that has a delivery header.
  void tell_engine(Outgoing& packet, Cycles now);
  void transmit(PortId port, Frame&& frame, Cycles now);
  void grant(Cycles now);

  void step(Cycles now) override;
  [[nodiscard]] Cycles next_work() const override;
  void reset_state() override { state_ = State(setup_); }

  Setup setup_;
  State state_;
};

}  // namespace nim::egress
