#include "testbench/tools/telemetry/ncsi/control.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <iterator>
#include <map>

#include <fmt/core.h>

namespace nim::telemetry::ncsi {
namespace {

using mctp::ByteString;
using View = std::span<const std::uint8_t>;

constexpr std::uint8_t header_revision = 1;
constexpr std::uint8_t response_flag = 0x80;
constexpr std::size_t header_size = 16;
constexpr std::size_t word = 4;
constexpr std::size_t link_status_size = 12;

/// The codes of full-duplex speeds. From 0x0F on they stand only in the extended field.
constexpr std::array<std::pair<Rate, std::uint8_t>, 12> speed_codes{{{1_Gbps, 0x07},
                                                                     {10_Gbps, 0x08},
                                                                     {20_Gbps, 0x09},
                                                                     {25_Gbps, 0x0A},
                                                                     {40_Gbps, 0x0B},
                                                                     {50_Gbps, 0x0C},
                                                                     {100_Gbps, 0x0D},
                                                                     {2500_Mbps, 0x0E},
                                                                     {5_Gbps, 0x0F},
                                                                     {200_Gbps, 0x11},
                                                                     {400_Gbps, 0x12},
                                                                     {800_Gbps, 0x13}}};
constexpr unsigned see_extended_speed = 0x0F;
constexpr unsigned extended_speed_shift = 24;

struct Packet {
  std::uint8_t instance = 0;
  std::uint8_t type = 0;
  std::uint8_t channel = 0;
  View payload;
};

void put(ByteString& out, std::uint64_t value, std::size_t size) {
  while (size-- > 0) {
    out.push_back(static_cast<std::uint8_t>(value >> (8 * size)));
  }
}

std::uint64_t take(View& in, std::size_t size) {
  std::uint64_t value = 0;
  for (const std::uint8_t byte : in.first(size)) {
    value = (value << 8U) | byte;
  }
  in = in.subspan(size);
  return value;
}

std::size_t padded(std::size_t size) { return (size + word - 1) / word * word; }

/// What makes the sum of the 16-bit words zero.
std::uint32_t checksum_of(View bytes) {
  std::uint32_t sum = 0;
  while (!bytes.empty()) {
    sum -= static_cast<std::uint32_t>(take(bytes, 2));
  }
  return sum;
}

ByteString to_body(const Packet& packet) {
  ByteString body{mctp_type, 0, header_revision, 0, packet.instance, packet.type, packet.channel};
  put(body, packet.payload.size(), 2);
  body.resize(1 + header_size);
  std::ranges::copy(packet.payload, std::back_inserter(body));
  body.resize(1 + padded(body.size() - 1));
  put(body, checksum_of(View(body).subspan(1)), word);
  return body;
}

std::optional<Packet> from_body(View body) {
  if (body.size() < 1 + header_size + word || body[0] != mctp_type || body[2] != header_revision) {
    return std::nullopt;
  }
  const View bytes = body.subspan(1);
  const std::size_t size = ((bytes[6] & 0x0FU) << 8U) | bytes[7];
  const std::size_t summed = header_size + padded(size);
  if (bytes.size() < summed + word) {
    return std::nullopt;
  }
  View rest = bytes.subspan(summed);
  // A sender that works out no checksum writes zero.
  if (const std::uint64_t sum = take(rest, word);
      sum != 0 && sum != checksum_of(bytes.first(summed))) {
    return std::nullopt;
  }
  return Packet{bytes[3], bytes[4], bytes[5], bytes.subspan(header_size, size)};
}

std::uint64_t not_kept(std::size_t size) { return ~std::uint64_t{0} >> (64 - (8 * size)); }

void put_link_status(ByteString& out, const PortView& port, trust::BootStatus boot) {
  const auto* const speed =
      std::ranges::find(speed_codes, port.rate, &std::pair<Rate, std::uint8_t>::first);
  const unsigned code = port.is_up && speed != speed_codes.end() ? speed->second : 0U;
  put(out,
      (port.is_up ? 1U : 0U) | (std::min(code, see_extended_speed) << 1U) |
          (code << extended_speed_shift),
      word);
  put(out, 0, word);                                // Other indications.
  put(out, static_cast<std::uint8_t>(boot), word);  // The maker's own.
}

struct Statistic {
  std::string_view name;
  std::size_t size = 0;
};

/// The counters of Get Controller Packet Statistics, in their order on the wire.
std::vector<Statistic> statistics_layout() {
  std::vector<Statistic> all;
  const auto add = [&all](std::size_t size, std::initializer_list<std::string_view> names) {
    for (const std::string_view name : names) {
      all.push_back({name, size});
    }
  };
  add(8, {"rx_bytes", "tx_bytes", "rx_unicast", "rx_multicast", "rx_broadcast", "tx_unicast",
          "tx_multicast", "tx_broadcast"});
  add(4, {"fcs_errors", "alignment_errors", "false_carriers", "runts", "jabbers", "rx_xon",
          "rx_xoff", "tx_xon", "tx_xoff", "single_collisions", "multiple_collisions",
          "late_collisions", "excessive_collisions", "rx_control_frames"});
  add(4, {"rx_64", "rx_127", "rx_255", "rx_511", "rx_1023", "rx_1522", "rx_9022"});
  add(4, {"tx_64", "tx_127", "tx_255", "tx_511", "tx_1023", "tx_1522", "tx_9022"});
  add(8, {"rx_valid_bytes"});
  add(4, {"error_runts", "error_jabbers"});
  return all;
}

void put_statistics(ByteString& out, const ModuleView& module, std::uint8_t port) {
  const auto counter = [&](std::string_view block, std::string_view name) {
    return module.counters.at(fmt::format("{}{}.{}", block, port, name));
  };
  // In a scenario, pause frames are the only ones that are not unicast.
  const std::uint64_t pauses_in = counter("nim.parser", "rx_pause_ctrl_phy");
  const std::uint64_t stops = counter("nim.egress.port", "pfc_pauses");
  const std::uint64_t resumes = counter("nim.egress.port", "pfc_resumes");
  const std::map<std::string_view, std::uint64_t> kept{
      {"rx_bytes", counter("port", "rx_bytes_phy")},
      {"tx_bytes", counter("port", "tx_bytes_phy")},
      {"rx_unicast", counter("port", "rx_packets_phy") - pauses_in},
      {"rx_multicast", pauses_in},
      {"tx_unicast", counter("port", "tx_packets_phy") - stops - resumes},
      {"tx_multicast", stops + resumes},
      {"fcs_errors", counter("cable", "drops.rx_crc_errors_phy")},
      {"runts", counter("nim.parser", "drops.runt")},
      {"jabbers", counter("nim.parser", "drops.oversize")},
      {"tx_xon", resumes},
      {"tx_xoff", stops},
      {"rx_control_frames", pauses_in}};
  put(out, 0, 2 * word);  // No counter is cleared by being read.
  for (const auto& [name, size] : statistics_layout()) {
    const std::uint64_t absent = not_kept(size);
    put(out, kept.contains(name) ? std::min(kept.at(name), absent - 1) : absent, size);
  }
}

std::pair<Code, Reason> verdict_on(const Packet& command, const ModuleView& module) {
  const auto type = static_cast<Type>(command.type);
  if (type != Type::link_status && type != Type::controller_statistics) {
    return {Code::unsupported, Reason::unknown_command};
  }
  if (command.channel >= module.ports.size()) {
    return {Code::failed, Reason::invalid_parameter};
  }
  return command.payload.empty() ? std::pair(Code::completed, Reason::none)
                                 : std::pair(Code::failed, Reason::invalid_payload_length);
}

bool read_link_status(View in, Response& response) {
  if (in.size() != link_status_size) {
    return false;
  }
  const std::uint64_t status = take(in, word);
  response.values.emplace_back("link_up", status & 1U);
  for (const auto& [rate, code] : speed_codes) {
    if (code == status >> extended_speed_shift) {
      response.values.emplace_back("speed_mbps", rate / 1_Mbps);
    }
  }
  in = in.last(word);
  if (const std::uint64_t refusal = take(in, word); refusal != 0) {
    response.values.emplace_back("boot_refusal", refusal);
  }
  return true;
}

bool read_statistics(View in, Response& response) {
  in = in.subspan(std::min(in.size(), 2 * word));
  for (const Statistic& statistic : statistics_layout()) {
    if (in.size() < statistic.size) {
      return false;
    }
    if (const std::uint64_t value = take(in, statistic.size); value != not_kept(statistic.size)) {
      response.values.emplace_back(statistic.name, value);
    }
  }
  return true;
}

}  // namespace

ByteString encode(const Command& command) {
  return to_body({command.instance, static_cast<std::uint8_t>(command.type), command.channel,
                  command.payload});
}

std::optional<ByteString> answer(View body, const ModuleView& module) {
  const std::optional<Packet> command = from_body(body);
  if (!command || command->type >= response_flag) {
    return std::nullopt;
  }
  const auto [code, reason] = verdict_on(*command, module);
  ByteString payload;
  put(payload, static_cast<std::uint16_t>(code), 2);
  put(payload, static_cast<std::uint16_t>(reason), 2);
  if (code == Code::completed && static_cast<Type>(command->type) == Type::link_status) {
    put_link_status(payload, module.ports.at(command->channel), module.boot.status);
  } else if (code == Code::completed) {
    put_statistics(payload, module, command->channel);
  }
  return to_body({command->instance, static_cast<std::uint8_t>(command->type | response_flag),
                  command->channel, payload});
}

std::optional<Response> decode(View body, const Command& command) {
  const std::optional<Packet> packet = from_body(body);
  if (!packet || packet->type != (static_cast<std::uint8_t>(command.type) | response_flag) ||
      packet->instance != command.instance || packet->payload.size() < word) {
    return std::nullopt;
  }
  View in = packet->payload;
  Response response{static_cast<Code>(take(in, 2)), static_cast<Reason>(take(in, 2))};
  const auto read = command.type == Type::link_status ? read_link_status : read_statistics;
  return response.code != Code::completed || read(in, response) ? std::optional(response)
                                                                : std::nullopt;
}

}  // namespace nim::telemetry::ncsi
