#include "testbench/cosim/c_api/kit_options.hpp"

#include <stdexcept>
#include <string>

#include <fmt/core.h>

#include "testbench/cosim/c_api/software.hpp"
#include "testbench/cosim/nimsim.h"

namespace nim::cosim {
namespace {

constexpr unsigned most_5_bits = 31;

kit::Edge read_edge(Attributes& options) {
  const std::string edge = options.word("edge").value_or("ethernet");
  if (edge == "udp" || edge == "udp_without_icrc") {
    return edge == "udp" ? kit::Edge::udp_payload : kit::Edge::udp_payload_without_icrc;
  }
  if (edge != "ethernet") {
    Attributes::refuse("edge",
                       fmt::format("is \"{}\"; allowed: ethernet, udp, udp_without_icrc", edge));
  }
  return kit::Edge::ethernet;
}

std::optional<Psn> read_psn(Attributes& options, const std::string& name) {
  const auto value = options.number<std::uint32_t>(name, most_24_bits);
  return value ? std::optional(Psn{*value}) : std::nullopt;
}

std::optional<std::uint64_t> read_timeout_ps(Attributes& options, const std::string& name) {
  const auto code = options.number<std::uint8_t>(name, most_5_bits);
  if (!code) {
    return std::nullopt;
  }
  Connection connection;
  connection.timeout = *code;
  return connection.ack_timeout().value;
}

void read_limits(Attributes& options, checker::Endpoint& device) {
  device.ack_timeout_ps = read_timeout_ps(options, "timeout");
  device.least_timeout_ps = read_timeout_ps(options, "least_timeout").value_or(0);
  device.retry_count = options.number<unsigned>("retry_count", 7);
  device.rnr_retry = options.number<unsigned>("rnr_retry", 7);
  device.max_rd_atomic = options.number<std::uint8_t>("max_rd_atomic");
  options.read("reorders", device.reorders);
  options.read("probes", device.probes);
  options.read("sprays", device.sprays);
}

wire::Operation operation_of(WorkOpcode opcode) {
  switch (opcode) {
    case WorkOpcode::read:
      return wire::Operation::read_request;
    case WorkOpcode::compare_swap:
      return wire::Operation::cmp_swap;
    case WorkOpcode::fetch_add:
      return wire::Operation::fetch_add;
    default:
      return is_send(opcode) ? wire::Operation::send : wire::Operation::write;
  }
}

}  // namespace

kit::Scoreboard::Setup read_setup(Attributes& options) {
  constexpr std::uint64_t hour_ns = 3'600'000'000'000;
  kit::Scoreboard::Setup setup;
  setup.framing.edge = read_edge(options);
  wire::Route& route = setup.framing.route;
  route.source_ip = options.ip("local_ip").value_or(route.source_ip);
  route.destination_ip = options.ip("peer_ip").value_or(route.destination_ip);
  host::require(route.source_ip.version == route.destination_ip.version,
                "local_ip and peer_ip must be of one IP version");
  options.read("source_port", route.source_port);
  if (const auto delay_ns = options.number<std::uint64_t>("device_delay_ns", hour_ns)) {
    setup.options.device_delay_ps = *delay_ns * 1000;
  }
  options.read("link_rate", setup.options.link_rate_bps);
  host::require(setup.options.link_rate_bps > 0, "option link_rate must be above 0");
  return setup;
}

std::optional<kit::Responder> read_responder(const kit::Framing& framing, Attributes& options) {
  if (!options.number<bool>("responder").value_or(false)) {
    return std::nullopt;
  }
  kit::Responder responder(framing);
  if (const auto code = options.number<std::uint8_t>("credit_code", most_5_bits)) {
    responder.ack = static_cast<wire::Syndrome>(*code);
  }
  options.read("acks_every_packet", responder.acks_every_packet);
  return responder;
}

kit::Connection read_connection(Qpn qp, Attributes options) {
  kit::Connection connection{.device = {.qp = qp}};
  const QpType type = read_type(options);
  connection.peer.qp = {options.required<std::uint32_t>("peer_qp", most_24_bits)};
  connection.device.ip = options.ip("local_ip").value_or(wire::IpAddress{});
  connection.peer.ip = options.ip("peer_ip").value_or(wire::IpAddress{});
  options.read("mtu", connection.mtu);
  if (type == QpType::ud) {
    connection.transport = wire::Transport::ud;
    options.read("queue_key", connection.queue_key);
  } else {
    connection.transport = type == QpType::rc ? wire::Transport::rc : wire::Transport::uc;
    connection.partition_key = options.number<std::uint16_t>("partition_key");
    connection.device.first_psn = read_psn(options, "send_psn");
    connection.peer.first_psn = read_psn(options, "receive_psn");
    connection.device.receive_bytes = options.number<std::uint32_t>("receive_bytes");
  }
  if (type == QpType::rc) {
    read_limits(options, connection.device);
  }
  options.read("abandons", connection.abandons);
  connection.peer_mac = options.mac("peer_mac");
  connection.vlan = options.number<std::uint16_t>("vlan", 4095);
  connection.dscp = options.number<std::uint8_t>("dscp", 63);
  connection.hop_limit = options.number<std::uint8_t>("hop_limit");
  options.finish();
  return connection;
}

kit::WorkRequest read_work(std::uint64_t id, int opcode, std::uint32_t length,
                           kit::OctetView payload, Attributes options) {
  const host::SendRequest request = read_request(id, opcode, options);
  kit::WorkRequest work{.id = id,
                        .operation = operation_of(request.opcode),
                        .remote_address = request.remote_address.value,
                        .remote_key = request.remote_key,
                        .length = length,
                        .payload = {payload.begin(), payload.end()},
                        .swap_or_add = request.swap_or_add,
                        .compare = request.compare,
                        .solicited = request.solicited,
                        .signalled = request.signalled};
  if (opcode == NIMSIM_SEND_IMMEDIATE || opcode == NIMSIM_WRITE_IMMEDIATE) {
    work.immediate = request.immediate;
  } else if (opcode == NIMSIM_SEND_INVALIDATE) {
    work.invalidate = request.remote_key;
  }
  if (const auto peer = options.number<std::uint32_t>("peer_qp", most_24_bits)) {
    work.peer_qp = Qpn{*peer};
  }
  work.queue_key = options.number<std::uint32_t>("queue_key");
  options.read("may_fail", work.may_fail);
  options.read("any_payload", work.any_payload);
  // Or a payload that was forgotten would pass unjudged.
  if ((is_send(request.opcode) || work.operation == wire::Operation::write) && !work.any_payload &&
      payload.size() != length) {
    throw std::invalid_argument(
        fmt::format("work request {} has {} B, and {} B are staged; stage them all, or none with "
                    "any_payload=1",
                    id, length, payload.size()));
  }
  options.finish();
  return work;
}

kit::Fault read_fault(Qpn qp, std::uint32_t psn, std::string_view action, Attributes options) {
  host::require(psn <= most_24_bits, "a PSN has 24 bits");
  kit::Fault fault{.qp = qp, .psn = Psn{psn}};
  if (action == "nak") {
    fault.action = kit::Fault::Action::nak;
    fault.syndrome = static_cast<wire::Syndrome>(options.required<std::uint8_t>("syndrome"));
  } else if (action == "withhold") {
    fault.action = kit::Fault::Action::withhold;
  } else if (action != "drop") {
    throw std::invalid_argument(
        fmt::format("the action is \"{}\"; allowed: drop, nak, withhold", action));
  }
  options.read("times", fault.times);
  options.finish();
  return fault;
}

kit::Fate read_fate(Attributes options) {
  const bool is_lost = options.number<bool>("lost").value_or(false);
  options.finish();
  return is_lost ? kit::Fate::lost : kit::Fate::arrives;
}

}  // namespace nim::cosim
