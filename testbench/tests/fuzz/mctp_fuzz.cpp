// Any bytes as SMBus packets, as the body of an MCTP message, as an NC-SI command or response, and
// as a series of SPDM requests.
#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "testbench/tests/fuzz/require.hpp"
#include "testbench/tools/telemetry/ncsi/control.hpp"
#include "testbench/tools/telemetry/ncsi/module_endpoint.hpp"

namespace nim::fuzz {
namespace {

namespace mctp = telemetry::mctp;
namespace ncsi = telemetry::ncsi;
namespace spdm = telemetry::spdm;
using Octets = std::span<const std::uint8_t>;

constexpr mctp::Station own = mctp::module_station;
constexpr mctp::Station manager = mctp::controller_station;

telemetry::ModuleView idle_module() {
  telemetry::ModuleView module;
  sim::Statistics& nim = module.counters.group("nim");
  for (const std::string port : {"0", "1"}) {
    nim.group("parser" + port).count("rx_pause_ctrl_phy", 0);
    for (const char* const name : {"runt", "oversize"}) {
      nim.group("parser" + port).group("drops").count(name, 0);
    }
    for (const char* const name : {"pfc_pauses", "pfc_resumes"}) {
      nim.group("egress").group("port" + port).count(name, 0);
    }
    for (const char* const name :
         {"rx_bytes_phy", "tx_bytes_phy", "rx_packets_phy", "tx_packets_phy"}) {
      module.counters.group("port" + port).count(name, 0);
    }
    module.counters.group("cable" + port).group("drops").count("rx_crc_errors_phy", 0);
  }
  return module;
}

std::uint64_t packets_dropped(const mctp::Assembler& assembler) {
  const mctp::Assembler::Drops& drops = assembler.drops();
  return drops.malformed + drops.bad_pec + drops.not_ours + drops.out_of_sequence + drops.too_long;
}

std::optional<mctp::Message> sent_through(mctp::Assembler& assembler,
                                          const mctp::Message& message) {
  std::optional<mctp::Message> received;
  for (const mctp::ByteString& packet : mctp::packets_of(message)) {
    require(!received, "a message ends with its last packet");
    received = assembler.take(packet);
  }
  return received;
}

void check_control(Octets body) {
  static const telemetry::ModuleView module = idle_module();
  constexpr std::size_t instance_at = 4;
  const std::uint8_t instance = body.size() > instance_at ? body[instance_at] : 0;
  for (const ncsi::Type type : {ncsi::Type::link_status, ncsi::Type::controller_statistics}) {
    require(!ncsi::decode(body, {type, instance}) || !ncsi::answer(body, module),
            "a response gets no answer");
  }
  if (const auto answer = ncsi::answer(body, module)) {
    const auto response = ncsi::decode(*answer, {static_cast<ncsi::Type>(body[5]), instance});
    require(response && (response->code == ncsi::Code::completed) != response->values.empty(),
            "an answer is sound, and has values if its command was completed");
    require(!ncsi::answer(*answer, module), "an answer gets no answer");
  }
}

/// Each request has a byte of length before it.
void check_spdm(Octets bytes) {
  static const trust::Identity identity = trust::identity_of(trust::Vendor(1), 0, {});
  spdm::Responder responder({}, identity);
  while (!bytes.empty()) {
    const Octets request = bytes.subspan(1, std::min<std::size_t>(bytes[0], bytes.size() - 1));
    bytes = bytes.subspan(request.size() + 1);
    const spdm::ByteString reply = responder.answer(request);
    require(reply.size() >= spdm::header_bytes && reply.size() <= spdm::longest_message,
            "a reply has a header, and fits a message");
    require(reply[1] == static_cast<std::uint8_t>(spdm::Code::error) ||
                (reply[0] == request[0] && reply[1] + 0x80 == request[1]),
            "a reply is an error, or of its request's version and kind");
  }
}

void check_endpoint(const mctp::Message& request) {
  static const telemetry::ModuleView module = idle_module();
  static mctp::ModuleEndpoint endpoint;  // Its keys take too long to derive for each input.
  for (const mctp::ByteString& packet : mctp::packets_of(request)) {
    const std::optional<mctp::Message> response = endpoint.take(packet, module);
    require(!response || (response->to == request.from && !response->owns_tag &&
                          response->body.front() == request.body.front()),
            "a response goes back, and has its request's type");
  }
}

/// Each packet has a byte of length before it. If its top bit is set, the count and the PEC are
/// made right, which chance would seldom do.
void check_packets(mctp::Assembler& assembler, Octets bytes) {
  while (!bytes.empty()) {
    const bool mended = bytes[0] >= 0x80;
    const Octets piece = bytes.subspan(1, std::min<std::size_t>(bytes[0] % 0x80, bytes.size() - 1));
    bytes = bytes.subspan(piece.size() + 1);
    mctp::ByteString packet(piece.begin(), piece.end());
    if (mended && packet.size() > 3) {
      packet[2] = static_cast<std::uint8_t>(packet.size() - 4);
      packet.back() = mctp::pec_of(Octets(packet).first(packet.size() - 1));
    }
    const std::uint64_t before = packets_dropped(assembler);
    const std::optional<mctp::Message> message = assembler.take(packet);
    const bool may_go_on = packet.size() == mctp::packet_payload + 9 && (packet[7] & 0x40U) == 0;
    const std::uint64_t outcomes = packets_dropped(assembler) - before + (message ? 1 : 0);
    require(outcomes == 1 || (outcomes == 0 && may_go_on), "a packet is used, or counted once");
    if (message) {
      mctp::Assembler fresh(own);
      require(message->to == own && sent_through(fresh, *message) == message,
              "a message that was received survives sending");
      check_control(message->body);
    }
  }
}

}  // namespace
}  // namespace nim::fuzz

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer calls it
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace nim::fuzz;
  const Octets bytes(data, size);
  mctp::Assembler assembler(own);
  check_packets(assembler, bytes);
  const mctp::Message message{manager, own, 3, true, {bytes.begin(), bytes.end()}};
  const bool fits = size > 0 && size <= mctp::longest_message;
  require(sent_through(assembler, message) == (fits ? std::optional(message) : std::nullopt),
          "a message arrives whole unless it is too long, whatever came before it");
  check_control(bytes);
  check_endpoint(message);
  check_spdm(bytes);
  return 0;
}
