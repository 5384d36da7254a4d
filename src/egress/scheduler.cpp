#include "nim/egress/scheduler.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "nim/sim/log_text.hpp"

namespace nim::egress {
namespace {

enum class GrantStall : std::uint8_t { engine, transmit_buffer, functions };
constexpr std::array<sim::Stall, 3> grant_stalls{{
    {"engine", "the engine to take a grant", sim::Load::Kind::held_up},
    {"transmit_buffer", "transmit buffer (nim.egress.class_buffer, nim.egress.fetch_window)",
     sim::Load::Kind::exhausted, sim::Resource::transmit_buffer},
    {"functions", ""},
}};

std::unique_ptr<FunctionArbiter> function_arbiter_for(const Scheduler::Setup& setup) {
  if (setup.sharing.functions.empty()) {
    return nullptr;
  }
  return std::make_unique<FunctionArbiter>(setup.sharing, setup.config, setup.datapath.clock,
                                           setup.line_rate);
}

}  // namespace

Scheduler::PortSockets::PortSockets(Scheduler& owner, PortId port)
    : forwarded(sc_core::sc_gen_unique_name("forwarded"),
                [&owner, port](PacketTransfer& transfer) {
                  owner.enqueue({port, transfer.packet->lane.priority}, transfer);
                }),
      pause_wanted(sc_core::sc_gen_unique_name("pause_wanted"),
                   [&owner, port](const PauseWanted& wanted) {
                     owner.keep(owner.state_.ports[port.value].pause_wanted, wanted);
                   }),
      pause_received(sc_core::sc_gen_unique_name("pause_received"),
                     [&owner, port](const PauseReceived& received) {
                       const Setup& setup = owner.setup_;
                       const Cycles reaction = owner.clock().at_or_after(
                           sim::pause_time(setup.pfc.reaction, setup.line_rate));
                       owner.keep(owner.state_.ports[port.value].pause_received,
                                  {received.at + reaction, received.pause});
                     }),
      to_port(sc_core::sc_gen_unique_name("to_port"),
              [&owner, port](const auto& credit) { owner.take_port_credit(port, credit.at); }) {}

Scheduler::State::State(const Setup& setup)
    : grants(setup.config, setup.ets, function_arbiter_for(setup)),
      ports{{{setup.datapath.clock, setup.line_rate, setup.pfc, setup.ets},
             {setup.datapath.clock, setup.line_rate, setup.pfc, setup.ets}}},
      granting(std::span(grant_stalls).first(grants.functions() != nullptr ? 3 : 2)) {}

Scheduler::Scheduler(const sc_core::sc_module_name& name, sim::Context& context, const Setup& setup)
    : Clocked(name, context, setup.datapath.clock), setup_(setup), state_(setup) {}

void Scheduler::wake_for(Lane lane) {
  const SendingPort& port = state_.ports[lane.port.value];
  wake_from(std::max(port.free_at(), port.ready_at(lane.priority)));
}

void Scheduler::take(Descriptor& descriptor) {
  const Outgoing& packet = *descriptor.packet;
  state_.grants.on_described(packet.sender.lane, packet.frame_length, descriptor.at);
  if (FunctionArbiter* const functions = state_.grants.functions()) [[unlikely]] {
    functions->on_described(packet, descriptor.at);
  }
  if (packet.awaits_payload) {
    // Its payload will wake the port.
    state_.ports[packet.sender.lane.port.value].add(packet.sender.lane.priority, descriptor);
    return;
  }
  state_.grants.on_fetched(packet.sender.lane, packet.frame_length, descriptor.at);
  wake_for_grant();
  enqueue(packet.sender.lane, descriptor);
}

void Scheduler::take_grant_credit(const sim::Credit<Cycles>& credit) {
  state_.grants.give_back(credit);
  wake_for_grant();
}

void Scheduler::wake_for_grant() {
  if (state_.granting.stalled()) {
    wake_from(state_.grants.next_possible());
  }
}

void Scheduler::take_payload(DmaData& data) {
  const Lane lane = Lane::numbered(data.queue);
  const Cycles arrival = data.at;
  const Outgoing& packet =
      state_.ports[lane.port.value].lanes[lane.priority.value].supply(std::move(data));
  if (packet.timeline) {
    packet.timeline->leave(Stage::pcie_read, clock().edge(arrival));
  }
  state_.grants.on_fetched(lane, packet.frame_length, arrival);
  if (FunctionArbiter* const functions = state_.grants.functions()) [[unlikely]] {
    functions->on_fetched(packet, arrival);
  }
  wake_for_grant();
  wake_for(lane);
}

void Scheduler::take_port_credit(PortId port, Time wire_free) {
  SendingPort& state = state_.ports[port.value];
  state.awaits_port = false;
  // The last cycle in which a pick still reaches the wire with no gap.
  const Cycles next_pick = excess(clock().containing(wire_free), setup_.config.latency);
  if (next_pick > state.activity.free_at()) {
    state.activity.wait(SendingPort::Stall::wire, state.activity.free_at(), next_pick);
  }
  wake_from(state.activity.free_at());
}

void Scheduler::step(Cycles now) {
  while (state_.discards.due(now)) {
    const Discard order = state_.discards.pop();
    const Lane lane = order.sender.lane;
    state_.ports[lane.port.value].lanes[lane.priority.value].discard(order);
  }
  for (std::uint8_t port = 0; port < port_count; ++port) {
    if (!state_.ports[port].is_idle()) {
      serve_port({port}, now);
    }
  }
  grant(now);
}

void Scheduler::serve_port(PortId port, Cycles now) {
  SendingPort& state = state_.ports[port.value];
  while (state.pause_received.due(now)) {
    state.pause_timers.load(state.pause_received.pop().pause, now);
  }
  while (state.pause_wanted.due(now)) {
    state.pause_sender.want(state.pause_wanted.pop().priorities);
  }
  if (now < state.free_at()) {
    return;
  }
  if (state.pause_sender.due() <= now) {
    transmit(port, state.pause_sender.send_frame(setup_.macs[port.value], now), now);
    return;
  }
  if (const PrioritySet ready = state.ready(now); !ready.empty()) {
    serve_lane({port, state.arbiter.pick(ready)}, now);
  }
}

void Scheduler::serve_lane(Lane lane, Cycles now) {
  using Kind = LaneQueues::Picked::Kind;
  SendingPort& port = state_.ports[lane.port.value];
  LaneQueues& queues = port.lanes[lane.priority.value];
  const LaneQueues::Picked picked = queues.pick(now);
  if (queues.empty()) {
    port.occupied.erase(lane.priority);
  }

  if (picked.kind == Kind::forwarded) {
    ports[lane.port.value].forwarded.give_back(
        {now + 1_cycles, {.bytes = picked.forwarded->frame.length}, lane.priority.value});
  } else if (picked.kind == Kind::ack) {
    acks.give_back({now + 1_cycles, sim::one_item, lane.index()});
  } else {
    state_.grants.on_picked(lane, picked.own->frame_length, now);
    FunctionArbiter* const functions = state_.grants.functions();
    if (functions != nullptr && picked.kind == Kind::granted) [[unlikely]] {
      functions->on_sent(*picked.own);
    }
  }
  if (picked.kind == Kind::discarded) {
    log().debug(clock().edge(now), "discards {}", *picked.own);
    state_.builder.count_discard();
    port.activity.work(now, 1_cycles);
    return;
  }

  if (picked.own) {
    log().trace(clock().edge(now), "sends {}", *picked.own);
  } else {
    log().trace(clock().edge(now), "forwards {}", *picked.forwarded);
  }
  if (picked.own && (picked.own->reports_sent || picked.own->transport.delivery)) {
    tell_engine(*picked.own, now);
  }
  Frame frame = picked.own ? state_.builder.build(*picked.own) : std::move(picked.forwarded->frame);
  ++port.packets[lane.priority.value];
  port.bytes[lane.priority.value] += frame.length_with_fcs();
  port.waits[lane.priority.value].add(clock().edge(now - picked.ready));
  port.arbiter.charge(lane.priority, frame.wire_cost());
  if (setup_.ets.caps[lane.priority.value]) {
    port.caps.charge(lane.priority, frame.wire_cost(), clock().edge(now));
    port.capped_until[lane.priority.value] = clock().at_or_after(port.caps.open_at(lane.priority));
  }
  transmit(lane.port, std::move(frame), now);
}

void Scheduler::tell_engine(Outgoing& packet, Cycles now) {
  std::optional<wire::DeliveryHeader>& header = packet.transport.delivery;
  if (header) {
    header->sent_ns = static_cast<std::uint32_t>(clock().edge(now) / 1_ns);
  }
  const Sender& sender = packet.sender;
  requests_sent.send({now + 1_cycles, sender.qp, packet.sequence_end, sender.epoch,
                      packet.reports_sent, sender.role, header});
}

void Scheduler::transmit(PortId port, Frame&& frame, Cycles now) {
  SendingPort& state = state_.ports[port.value];
  const Cycles beats = setup_.datapath.beats(frame.length);
  state.activity.work(now, beats);
  state.awaits_port = true;
  const Cycles first = now + setup_.config.latency;
  frame.leave(Stage::egress, clock().edge(first));
  ports[port.value].to_port.send(
      {clock().edge(first), clock().edge(first + beats), std::move(frame)});
}

void Scheduler::grant(Cycles now) {
  if (state_.grants.functions() != nullptr &&
      (state_.demands.due(now) || state_.paced_demands.due(now))) [[unlikely]] {
    state_.granting.resume(now);  // It may not share the reason for which the others wait.
  }
  while (state_.demands.due(now)) {
    state_.grants.add(state_.demands.pop().sender);
  }
  while (state_.paced_demands.due(now)) {
    state_.grants.add(state_.paced_demands.pop().sender);
  }
  if (!state_.grants.has_demand()) {
    return;
  }
  if (!state_.grants.has_slot(now)) {
    state_.granting.stall(GrantStall::engine, now);
  } else if (const auto sender = state_.grants.pick(now)) {
    state_.granting.work(now, 1_cycles);
    log().trace(clock().edge(now), "grants QP {} a turn", sender->qp.value);
    grants.send({now + setup_.config.grant_latency, *sender, setup_.config.grant});
  } else if (state_.grants.functions() != nullptr && state_.grants.is_held_by_functions(now)) {
    state_.granting.stall(GrantStall::functions, now);
  } else {
    state_.granting.stall(GrantStall::transmit_buffer, now);
  }
}

Cycles Scheduler::next_work() const {
  Cycles next = std::min(std::min(state_.demands.next(), state_.discards.next()),
                         std::min(state_.ports[0].next_work(), state_.ports[1].next_work()));
  next = std::min(next, state_.paced_demands.next());
  if (state_.grants.has_demand()) {
    next = std::min(next, state_.granting.stalled() ? state_.grants.next_possible()
                                                    : state_.granting.free_at());
  }
  return next;
}

Time Scheduler::busy_until() const {
  return clock().edge(std::max({state_.granting.free_at(), state_.ports[0].activity.free_at(),
                                state_.ports[1].activity.free_at()}));
}

void Scheduler::report(sim::Statistics& out, Time end) const {
  state_.builder.report(out);
  if (const FunctionArbiter* const functions = state_.grants.functions()) {
    functions->report(out, end);
  }
  state_.granting.report(out.group("cycles"), clock(), end, "");
  for (std::size_t port = 0; port < port_count; ++port) {
    const SendingPort& state = state_.ports[port];
    sim::Statistics& group = out.group(fmt::format("port{}", port));
    group.count("pfc_pauses", state.pause_sender.stop_frames());
    group.count("pfc_resumes", state.pause_sender.resume_frames());
    for (std::uint8_t p = 0; p < priority_count; ++p) {
      group.count(fmt::format("tx_prio{}_packets", p), state.packets[p]);
      group.count(fmt::format("tx_prio{}_bytes", p), state.bytes[p].value);
      group.count(fmt::format("tx_prio{}_pause", p), state.pause_sender.frames({p}));
      group.count(fmt::format("rx_prio{}_pause", p), state.pause_timers.frames({p}));
      group.count(fmt::format("rx_prio{}_pause_duration_ns", p),
                  state.pause_timers.time_paused({p}, end) / 1_ns);
      group.count(fmt::format("prio{}_peak_bytes", p),
                  state_.grants.peak(Lane::numbered((port * priority_count) + p)).value);
      state.waits[p].report(group, fmt::format("prio{}", p));
    }
    state.activity.report(
        group.group("cycles"), clock(), end,
        fmt::format("core clock, in the egress of port {} (nim.clock, nim.bus_width)", port),
        sim::Resource::transmit_path);
  }
}

void Scheduler::sample(sim::Samples& out) {
  const Cycles last = excess(clock().at_or_after(context().now()), 1_cycles);
  for (std::size_t index = 0; index < Lane::count; ++index) {
    if (const Lane lane = Lane::numbered(index); state_.grants.peak(lane) > 0_B) {
      out.add(fmt::format("port{}.prio{}", lane.port.value, lane.priority.value), "queue_bytes",
              static_cast<double>(state_.grants.reserved(lane, last).value));
    }
  }
}

void Scheduler::describe_unfinished(std::vector<std::string>& out) const {
  const Cycles now = clock().at_or_after(context().now());
  for (std::size_t index = 0; index < Lane::count; ++index) {
    const Lane lane = Lane::numbered(index);
    const SendingPort& port = state_.ports[lane.port.value];
    if (!port.lanes[lane.priority.value].empty()) {
      const bool paused = port.pause_timers.paused_until(lane.priority) > now;
      out.push_back(fmt::format("port {} priority {} has frames to send{}", lane.port.value,
                                lane.priority.value, paused ? ", and is paused" : ""));
    }
  }
}

}  // namespace nim::egress
