#include "nim/surroundings.hpp"

#include <algorithm>

#include "nim/sim/clock.hpp"
#include "nim/sim/pause_control.hpp"
#include "nim/sim/pcie.hpp"

namespace nim {
namespace {

constexpr Bytes min_frame{wire::min_frame_bytes};

/// Whether the parser takes every frame as fast as the wire can bring it.
bool parser_keeps_up(const Config& config, const Surroundings& surroundings) {
  const sim::Datapath datapath = config.datapath();
  // The worst are the shortest frame, and the shortest that takes one more beat.
  const Bytes one_more = (config.bus_width * datapath.beats(min_frame).value) + 1_B;
  const auto keeps_up_with = [&](Bytes frame) {
    return datapath.clock.edge(datapath.beats(frame)) <
           sim::time_to_send(wire_cost_of(frame), surroundings.line_rate);
  };
  return keeps_up_with(min_frame) && keeps_up_with(one_more) &&
         sim::time_to_send(config.bus_width, surroundings.line_rate) >
             datapath.clock.edge(1_cycles);
}

/// The FIFO's threshold is crossed by up to a frame.
Bytes worst_backlog(const Config& config, const Surroundings& surroundings) {
  return config.ingress.fifo_xoff + config.ingress.max_frame +
         bytes_until_pause_acts(config, surroundings);
}

/// From the egress picking a full packet until the engine takes its receipt.
Time idle_round_trip(const Config& config, const Surroundings& surroundings) {
  const sim::Datapath datapath = config.datapath();
  const Cycles each_way = config.egress.latency + config.ingress.latency + config.buffer.latency;
  // The buffer waits for a packet's last beat.
  const Cycles stages =
      (each_way * 2) + datapath.beats(sim::full_packet_on_wire) + config.rdma.rx_latency;
  // A MAC that is faster than the bus starts late, so as not to run dry.
  const Time sending = std::max(sim::time_to_send(sim::full_packet_on_wire, surroundings.line_rate),
                                datapath.clock.edge(datapath.beats(sim::full_packet_on_wire)));
  return surroundings.link_round_trip + surroundings.fabric_round_trip + sending +
         sim::time_to_send(sim::receipt_on_wire, surroundings.line_rate) +
         datapath.clock.edge(stages);
}

/// From the engine beginning a full packet until the egress picks it.
Time idle_fetch(const Config& config, const Surroundings& surroundings) {
  const pcie::Config& link = surroundings.pcie;
  const Time asked = pcie::Transmitter(link).send({}, pcie::TlpKind::read_request, {}, 0_B);
  const Bytes each = std::min({link.max_payload, link.max_read_request, link.completion_size});
  pcie::Transmitter back(link);
  Time fetched;
  for (Bytes sent; sent < 4_KiB; sent += each) {
    fetched = back.send(asked + surroundings.memory_latency, pcie::TlpKind::completion, {}, each);
  }
  return fetched + config.datapath().clock.edge(config.rdma.tx_latency + config.dma.latency);
}

}  // namespace

Bytes bytes_until_pause_acts(const Config& config, const Surroundings& surroundings) {
  const sim::Datapath datapath = config.datapath();
  // Two hand-offs, and a longest frame on the egress bus ahead of the pause.
  const Cycles own_delay = config.ingress.latency + 2_cycles +
                           datapath.beats(config.ingress.max_frame) + config.egress.latency;
  const Time delay = surroundings.link_round_trip + datapath.clock.edge(own_delay);
  return sim::bytes_until_pause_acts(surroundings.line_rate, delay, config.ingress.max_frame);
}

sim::PathFacts path_facts(const Config& config, const Surroundings& surroundings) {
  return {.line_rate = surroundings.line_rate,
          .base_rtt = config.cc.base_rtt.value_or(idle_round_trip(config, surroundings)),
          .fetch_delay = config.cc.fetch_delay.value_or(idle_fetch(config, surroundings)),
          .trims = surroundings.switches_trim};
}

Bytes receive_fifo_size(const Config& config, const Surroundings& surroundings) {
  return config.ingress.fifo_size.value_or(config.pfc.enabled ? worst_backlog(config, surroundings)
                                                              : config.ingress.fifo_xoff +
                                                                    config.ingress.max_frame);
}

Bytes headroom(const Config& config, const Surroundings& surroundings) {
  return config.pfc.headroom.value_or(needed_headroom(config, surroundings));
}

Bytes needed_headroom(const Config& config, const Surroundings& surroundings) {
  // Cells waste most on the shortest frame, or on one that just spills into a second cell.
  const Bytes cell = config.buffer.cell;
  const Bytes on_wire = parser_keeps_up(config, surroundings)
                            ? bytes_until_pause_acts(config, surroundings)
                            : worst_backlog(config, surroundings);
  const auto in_cells = [&](Bytes frame) {
    return cell * ceil_div(frame, cell) * ceil_div(on_wire, wire_cost_of(frame));
  };
  return std::max(in_cells(min_frame), in_cells(cell + 1_B));
}

}  // namespace nim
