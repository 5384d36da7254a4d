#include "testbench/tools/bridge/rig.hpp"

#include <string>

#include "nim/sim/input_error.hpp"
#include "testbench/system/boots.hpp"

namespace nim::bridge {
namespace {

constexpr std::uint32_t model = 0;
constexpr std::uint32_t peer = 1;

port::CableFaults faults_from(std::uint32_t sender, const scenario::Scenario& scenario) {
  port::CableFaults faults{scenario.random_faults};
  for (const port::Fault& fault : scenario.faults) {
    if (fault.from == sender || fault.action == port::FaultAction::link_down) {
      faults.exact.push_back(fault);
    }
  }
  return faults;
}

}  // namespace

void require_fit_for_bridge(const scenario::Scenario& scenario, const std::string& limit) {
  const auto refuse_if = [&limit](bool present, const std::string& what) {
    if (present) {
      throw InputError(limit + " from its scenario; remove " + what);
    }
  };
  refuse_if(scenario.has_traffic(), "each [[flow]] and [[workload]]");
  refuse_if(!scenario.budgets.empty(), "each [[budget]]");
  refuse_if(scenario.topology.has_switches(), "the topology's switches");
  refuse_if(scenario.topology.kind == scenario::TopologyKind::tester, "topology.kind");
  refuse_if(scenario.run.watchdog != scenario::RunConfig{}.watchdog,
            "sim.watchdog, and give --patience");
  refuse_if(scenario.run.protocol_check, "sim.protocol_check");
  refuse_if(scenario.run.limit.has_value(), "sim.limit, and give --time-limit");
  refuse_if(scenario.run.warmup.has_value(), "sim.warmup");
  refuse_if(scenario.nodes.at(model).host.setup.takes_time(), "the costs in host.setup");
  refuse_if(scenario.sim.payload != sim::PayloadMode::bytes, "sim.payload");
  refuse_if(scenario.sim.clocking != sim::Clocking::skip_idle, "sim.clocking");
  refuse_if(scenario.nodes.at(model).nim.ingress.forward != ingress::Forwarding::none,
            "nim.ingress.forward");
  refuse_if(scenario.nodes.at(model).nim.tracks_delivery(),
            "selective repeat, REPS, HPCC, TIMELY or NSCC, as a RoCEv2 peer cannot read their "
            "delivery headers");
  for (const port::Fault& fault : scenario.faults) {
    refuse_if((fault.from != model && fault.from != peer) || fault.port.value_or(0) != 0,
              "the fault " + fault.name + ", which is not on port 0 of node 0 or 1");
  }
  system::require_boots(scenario);
}

Rig::Rig(const sc_core::sc_module_name& name, sim::Context& context,
         const scenario::Scenario& scenario)
    : sc_module(name),
      node("node", context, scenario, {model}),
      context_(context),
      scenario_(scenario),
      cable_to_peer_("cable_to_peer", context, scenario.link_of(model)),
      to_peer_("to_peer",
               [this](FrameTransfer& transfer) {
                 arrivals_.emplace_back(transfer.end, transfer.frame.as_captured());
               }),
      wire_(sim::Period::of_byte(scenario.link_of(model).rate)) {
  from_peer_.bind(node.cables_in[0].in);
  node.ports[0].to_cable.bind(cable_to_peer_.in);
  cable_to_peer_.out.bind(to_peer_);
  node.ports[1].to_cable.bind(node.cables_in[1].in);  // It sends nothing, but must be bound.
  cable_to_peer_.set_faults(faults_from(model, scenario));
  node.cables_in[0].set_faults(faults_from(peer, scenario));
}

void Rig::reset() {
  wire_ = sim::Serializer(sim::Period::of_byte(scenario_.link_of(model).rate));
  arrivals_.clear();
}

void Rig::send_from_peer(ByteView frame) {
  Frame whole{.length{frame.size()}, .stored = sim::Payload::copy_of(frame)};
  const Time at = wire_.occupy(context_.now(), whole.wire_cost());
  const Time end = at + wire_.duration(whole.length_on_wire());
  from_peer_.send({at, end, std::move(whole)});
}

Time Rig::next_arrival() const {
  return arrivals_.empty() ? Time::never() : arrivals_.front().first;
}

sim::Payload Rig::take_arrival() {
  sim::Payload frame;
  if (next_arrival() <= context_.now()) {
    frame = std::move(arrivals_.front().second);
    arrivals_.pop_front();
  }
  return frame;
}

void Rig::report_faults(sim::Statistics& out) const {
  for (const port::Fault& fault : scenario_.faults) {
    port::FaultTally tally = cable_to_peer_.tally(fault.name);
    tally += node.cables_in[0].tally(fault.name);
    out.group(fault.name).count("frames_matched", tally.matched);
    out.group(fault.name).count("frames_hit", tally.hit);
  }
}

}  // namespace nim::bridge
