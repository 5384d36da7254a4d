#include "nim/ingress/parser.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "nim/ingress/classifier.hpp"
#include "nim/sim/log_text.hpp"
#include "nim/wire/rocev2_only.hpp"

namespace nim::ingress {

Parser::Parser(const sc_core::sc_module_name& name, sim::Context& context, const Setup& setup)
    : Clocked(name, context, setup.datapath.clock), setup_(setup), state_(setup) {}

void Parser::take(FrameTransfer& transfer) {
  const Cycles arrival = clock().at_or_after(transfer.end);
  sim::Ref<Packet> packet = sim::make_pooled<Packet>();
  packet->frame = std::move(transfer.frame);
  const Bytes length = packet->frame.length;
  const auto parse = setup_.knows_delivery_headers ? wire::parse_frame : wire::parse_as_rocev2;
  packet->parsed = parse(packet->frame.stored.bytes(), length.value,
                         setup_.config.max_frame.value - wire::fcs_bytes);
  const wire::ParsedFrame& fields = packet->parsed;

  // A pause goes round the FIFO: a backlog here must not eat into the peer's headroom.
  if (fields.kind == wire::FrameKind::pause && fields.defect == wire::Defect::none) {
    parsed(fields);
    ++state_.pause_frames;
    pauses.send({arrival + setup_.config.latency, fields.pause});
    return;
  }

  drain_fifo(arrival);
  if (!state_.fifo.fits(length)) {
    log().debug(clock().edge(arrival), "has no room for {}", *packet);
    ++state_.fifo_overflows;
    return;
  }
  const Cycles start = std::max(arrival, state_.activity.free_at());
  const Cycles beats = setup_.datapath.beats(length);
  state_.activity.work(start, beats);
  if (state_.fifo.enter(length, start + beats)) {
    pressure.send({.at = arrival + 1_cycles, .high = true});
  }
  wake_at(next_work());

  parsed(fields);
  if (fields.defect == wire::Defect::none) {
    pass_on(std::move(packet), start, beats);
  } else {
    log().debug(clock().edge(start), "drops {}: {}", *packet, wire::name_of(fields.defect));
    ++state_.defects.at(static_cast<std::size_t>(fields.defect));
  }
}

void Parser::pass_on(sim::Ref<Packet> packet, Cycles start, Cycles beats) {
  const Priority priority = priority_of(packet->parsed, setup_.config.trust);
  packet->lane = {setup_.port, priority};
  packet->destination = destination_of(packet->parsed, setup_.config.forward, setup_.mac);
  ++(packet->parsed.names_qp() ? state_.roce_frames : state_.other_frames);
  ++state_.packets[priority.value];
  state_.bytes[priority.value] += packet->frame.length_with_fcs();

  log().trace(clock().edge(start), "parses {}", *packet);
  const Cycles first = start + setup_.config.latency;
  const Cycles last = first + beats - 1_cycles;
  packet->frame.leave(Stage::parser, clock().edge(last));
  packets.send({first, last, std::move(packet)});
}

void Parser::drain_fifo(Cycles now) {
  if (const auto relieved = state_.fifo.drain(now)) {
    pressure.send({.at = *relieved + 1_cycles, .high = false});
  }
}

Time Parser::busy_until() const { return clock().edge(state_.activity.free_at()); }

void Parser::report(sim::Statistics& out, Time end) const {
  out.count("roce_frames", state_.roce_frames);
  out.count("other_frames", state_.other_frames);
  out.count("rx_pause_ctrl_phy", state_.pause_frames);
  out.count("fifo_peak_bytes", state_.fifo.peak().value);
  for (std::size_t priority = 0; priority < priority_count; ++priority) {
    out.count(fmt::format("rx_prio{}_packets", priority), state_.packets[priority]);
    out.count(fmt::format("rx_prio{}_bytes", priority), state_.bytes[priority].value);
  }
  sim::Statistics& drops = out.group("drops");
  drops.count("fifo_overflow", state_.fifo_overflows);
  for (std::size_t defect = 1; defect < wire::defect_count; ++defect) {
    drops.count(wire::name_of(static_cast<wire::Defect>(defect)), state_.defects[defect]);
  }
  state_.activity.report(
      out.group("cycles"), clock(), end,
      fmt::format("core clock, in the parser of port {} (nim.clock, nim.bus_width)",
                  setup_.port.value),
      sim::Resource::receive_path);
}

}  // namespace nim::ingress
