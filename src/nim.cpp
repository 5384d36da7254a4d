#include "nim/nim.hpp"

#include "nim/sim/per_port.hpp"

namespace nim {
namespace {

rdma::DeliverySetup delivery_setup(const Config& config, const Surroundings& surroundings) {
  return {config.tracks_delivery(), config.tracks_delivery() || surroundings.peers_track_delivery,
          config.multipath, config.entropies, path_facts(config, surroundings)};
}

}  // namespace

ingress::Parser::Setup parser_setup(const Config& config, const Surroundings& surroundings,
                                    PortId port) {
  return {config.ingress,
          config.datapath(),
          port,
          surroundings.macs.at(port.value),
          receive_fifo_size(config, surroundings),
          delivery_setup(config, surroundings).answers};
}

Nim::Nim(const sc_core::sc_module_name& name, sim::Context& context, const Config& config,
         const Surroundings& surroundings)
    : sc_module(name),
      parsers_(sim::per_port<ingress::Parser>("parser", context,
                                              [&](PortId port) {
                                                // Before any block divides the shares.
                                                config.functions.check(surroundings.pcie.tags);
                                                return parser_setup(config, surroundings, port);
                                              })),
      buffer_("buffer", context,
              {config.buffer, config.pfc, config.datapath(), headroom(config, surroundings),
               config.rdma.input_queue, config.egress.forward_buffer, config.ecn}),
      engine_("rdma", context,
              {config.rdma, config.datapath(), config.dma.write_buffer, config.egress.ack_queue,
               surroundings.dram_size, config.reorder_in_effect(), config.cc,
               surroundings.line_rate, config.egress.grant_latency, config.functions,
               delivery_setup(config, surroundings), config.qp_context()}),
      dma_("dma", context,
           {config.dma, surroundings.pcie, config.datapath(),
            config.rdma.context == rdma::ContextHome::host, config.functions}),
      egress_("egress", context,
              {config.egress,
               config.datapath(),
               surroundings.line_rate,
               static_cast<const sim::PauseConfig&>(config.pfc),
               surroundings.macs,
               config.ets,
               {config.functions, surroundings.pcie, config.rdma.tx_latency}}),
      reorder_("reorder", context, sim::Clock(config.clock), buffer_),
      pacer_("pacer", context, config.cc, sim::Clock(config.clock),
             path_facts(config, surroundings)) {
  // Users find all that concerns QPs in one place.
  reorder_.report_under(engine_);
  pacer_.report_under(engine_);

  for (std::size_t port = 0; port < port_count; ++port) {
    parsers_[port].packets.bind(buffer_.ports[port].packets);
    parsers_[port].pressure.bind(buffer_.ports[port].pressure);
    parsers_[port].pauses.bind(egress_.ports[port].pause_received);
    buffer_.ports[port].pause.bind(egress_.ports[port].pause_wanted);
    buffer_.ports[port].forwarded.bind(egress_.ports[port_count - 1 - port].forwarded);
  }
  buffer_.to_engine.bind(engine_.packets);
  engine_.reorder_orders.bind(reorder_.orders);
  reorder_.released.bind(engine_.released);
  reorder_.overdue.bind(engine_.overdue_gaps);

  engine_.demands.bind(pacer_.demands);
  engine_.paced_demands.bind(pacer_.paced_demands);
  engine_.feedback.bind(pacer_.feedback);
  pacer_.allowances.bind(engine_.allowances);
  pacer_.windows.bind(engine_.windows);
  pacer_.to_scheduler.bind(egress_.demands);
  egress_.grants.bind(engine_.grants);
  engine_.descriptors.bind(egress_.descriptors);
  engine_.acks.bind(egress_.acks);
  engine_.discards.bind(egress_.discards);
  egress_.requests_sent.bind(engine_.requests_sent);

  engine_.reads.bind(dma_.reads);
  engine_.writes.bind(dma_.writes);
  dma_.fetched.bind(engine_.fetched);
  dma_.registers.bind(engine_.registers);
  dma_.payloads.bind(egress_.payloads);
}

}  // namespace nim
