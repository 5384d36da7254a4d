#include "testbench/cosim/frame_difference.hpp"

#include <algorithm>
#include <initializer_list>
#include <string_view>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "nim/wire/parse.hpp"

namespace nim::cosim {
namespace {

using FrameBytes = std::span<const std::uint8_t>;

/// In the order in which they are compared.
enum class Role : std::uint8_t { header, data, derived };

struct Field {
  std::string_view name;
  std::size_t bits = 0;
  Role role = Role::header;
  std::size_t first_bit = 0;
};

struct Layout {
  std::vector<Field> fields;
  std::size_t bits = 0;

  void add(std::initializer_list<Field> more, bool present = true) {
    if (!present) {
      return;
    }
    for (Field field : more) {
      field.first_bit = std::exchange(bits, bits + field.bits);
      fields.push_back(field);
    }
  }
};

void add_ip_and_udp(Layout& layout, wire::IpVersion version) {
  layout.add({{"ip.version", 4},
              {"ip.header_length", 4},
              {"ip.dscp", 6},
              {"ip.ecn", 2},
              {"ip.length", 16, Role::derived},
              {"ip.id", 16},
              {"ip.flags", 3},
              {"ip.fragment_offset", 13},
              {"ip.hop_limit", 8},
              {"ip.protocol", 8},
              {"ip.checksum", 16, Role::derived},
              {"ip.source", 32},
              {"ip.destination", 32}},
             version == wire::IpVersion::v4);
  layout.add({{"ip.version", 4},
              {"ip.dscp", 6},
              {"ip.ecn", 2},
              {"ip.flow_label", 20},
              {"ip.length", 16, Role::derived},
              {"ip.protocol", 8},
              {"ip.hop_limit", 8},
              {"ip.source", 128},
              {"ip.destination", 128}},
             version == wire::IpVersion::v6);
  layout.add({{"udp.source_port", 16},
              {"udp.destination_port", 16},
              {"udp.length", 16, Role::derived},
              {"udp.checksum", 16, Role::derived}});
}

void add_delivery(Layout& layout, const wire::TransportHeaders& headers) {
  layout.add({{"delivery.flags", 8},
              {"delivery.number", 24},
              {"delivery.sent_ns", 32},
              {"delivery.behind", 16},
              {"delivery.receive", 16}},
             headers.delivery.has_value());
  layout.add({{"receipt.flags", 8},
              {"receipt.number", 24},
              {"receipt.sent_ns", 32},
              {"receipt.entropy_count", 8},
              {"receipt.cumulative", 24},
              {"receipt.window", 16},
              {"receipt.bitmap_offset", 16},
              {"receipt.bitmap", 64},
              {"receipt.lateness", 16},
              {"receipt.reserved", 16},
              {"receipt.entropies", 64}},
             headers.receipt.has_value());
  layout.add({{"telemetry.count", 8},
              {"telemetry.reserved", 24},
              {"telemetry.hops", 64 * wire::Telemetry::most_hops, Role::data}},
             headers.telemetry.has_value());
  layout.add(
      {{"delivery.offset", 32}},
      headers.is_selective() && wire::info(headers.opcode).operation == wire::Operation::send);
}

void add_transport(Layout& layout, const wire::ParsedFrame& parsed) {
  const wire::OpcodeInfo& has = wire::info(parsed.transport.opcode);
  layout.add({{"bth.opcode", 8},
              {"bth.solicited", 1},
              {"bth.migrated", 1},
              {"bth.pad_count", 2, Role::derived},
              {"bth.version", 4},
              {"bth.partition_key", 16},
              {"bth.fecn", 1},
              {"bth.becn", 1},
              {"bth.reserved", 6},
              {"bth.destination_qp", 24},
              {"bth.ack_request", 1},
              {"bth.reserved", 7},
              {"bth.psn", 24}});
  add_delivery(layout, parsed.transport);
  layout.add({{"deth.queue_key", 32}, {"deth.reserved", 8}, {"deth.source_qp", 24}}, has.deth);
  layout.add(
      {{"reth.address", 64}, {"reth.key", 32}, {"reth.length", 32}},
      has.reth || (parsed.transport.is_selective() && has.operation == wire::Operation::write));
  layout.add({{"atomic.address", 64},
              {"atomic.key", 32},
              {"atomic.swap_or_add", 64},
              {"atomic.compare", 64}},
             has.atomic_eth);
  layout.add({{"aeth.syndrome", 8}, {"aeth.msn", 24}}, has.aeth);
  layout.add({{"atomic.original", 64}}, has.atomic_ack_eth);
  layout.add({{"immediate", 32}}, has.immediate);
  layout.add({{"ieth.key", 32}}, has.ieth);
  layout.add({{"cnp.reserved", 128}}, has.operation == wire::Operation::cnp);
  const std::size_t payload = parsed.payload_length;
  layout.add({{"payload", 8 * payload, Role::data},
              {"pad", 8 * ((4 - (payload % 4)) % 4), Role::data},
              {"icrc", 32, Role::derived}});
}

void add_pause(Layout& layout, FrameBytes frame) {
  layout.add({{"pause.opcode", 16}});
  const bool is_pfc = frame[(layout.bits / 8) - 2] == 1;
  layout.add({{"pause.quanta", 16}}, !is_pfc);
  layout.add({{"pfc.priorities", 16},
              {"pfc.quanta0", 16},
              {"pfc.quanta1", 16},
              {"pfc.quanta2", 16},
              {"pfc.quanta3", 16},
              {"pfc.quanta4", 16},
              {"pfc.quanta5", 16},
              {"pfc.quanta6", 16},
              {"pfc.quanta7", 16}},
             is_pfc);
}

Layout layout_of(FrameBytes frame) {
  const wire::ParsedFrame parsed = wire::parse_frame(frame, frame.size(), frame.size());
  Layout layout;
  std::string_view rest = "data";
  if (parsed.defect == wire::Defect::none) {
    layout.add({{"eth.destination", 48}, {"eth.source", 48}});
    for (const auto& tag : {parsed.route.vlan, parsed.route.inner_vlan}) {
      layout.add({{"vlan.type", 16}, {"vlan.pcp", 3}, {"vlan.dei", 1}, {"vlan.id", 12}},
                 tag.has_value());
    }
    layout.add({{"eth.type", 16}});
    if (parsed.names_qp()) {
      add_ip_and_udp(layout, parsed.route.source_ip.version);
      add_transport(layout, parsed);
      rest = "eth.padding";
    } else if (parsed.kind == wire::FrameKind::pause) {
      add_pause(layout, frame);
      rest = "eth.padding";
    }
  }
  layout.add({{rest, (8 * frame.size()) - layout.bits, Role::data}});
  return layout;
}

std::string value_of(const Field& field, FrameBytes frame) {
  std::string digits = "0x";
  unsigned digit = 0;
  for (std::size_t left = field.bits, bit = field.first_bit; left-- > 0; ++bit) {
    digit = (digit << 1U) | ((frame[bit / 8] >> (7 - (bit % 8))) & 1U);
    if (left % 4 == 0) {
      digits += fmt::format("{:x}", std::exchange(digit, 0));
    }
  }
  return digits;
}

std::optional<Difference> compare(const Field& field, FrameBytes expected, FrameBytes seen) {
  if (field.first_bit + field.bits > 8 * seen.size()) {
    return std::nullopt;
  }
  if (field.role != Role::data) {
    const std::string wanted = value_of(field, expected);
    const std::string found = value_of(field, seen);
    if (wanted == found) {
      return std::nullopt;
    }
    return Difference{std::string(field.name), fmt::format("expected {}, seen {}", wanted, found)};
  }
  const FrameBytes part = expected.subspan(field.first_bit / 8, field.bits / 8);
  const auto [wanted, found] = std::ranges::mismatch(part, seen.subspan(field.first_bit / 8));
  if (wanted == part.end()) {
    return std::nullopt;
  }
  return Difference{std::string(field.name),
                    fmt::format("expected {:#04x}, seen {:#04x} at byte {}", *wanted, *found,
                                wanted - part.begin())};
}

}  // namespace

std::optional<Difference> first_difference(FrameBytes expected, FrameBytes seen) {
  if (std::ranges::equal(expected, seen)) {
    return std::nullopt;
  }
  const Layout layout = layout_of(expected);
  const auto first_of = [&](Role role) -> std::optional<Difference> {
    for (const Field& field : layout.fields) {
      if (auto found = field.role == role ? compare(field, expected, seen) : std::nullopt) {
        return found;
      }
    }
    return std::nullopt;
  };
  if (auto found = first_of(Role::header)) {
    return found;
  }
  if (expected.size() != seen.size()) {
    return Difference{"length",
                      fmt::format("expected {} B, seen {} B", expected.size(), seen.size())};
  }
  if (auto found = first_of(Role::data)) {
    return found;
  }
  return first_of(Role::derived);
}

}  // namespace nim::cosim
