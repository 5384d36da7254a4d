#include "testbench/tools/telemetry/spdm/negotiation.hpp"

#include <algorithm>

namespace nim::telemetry::spdm {
namespace {

using trust::append_number;

namespace capability {
constexpr std::uint32_t certificates = 0x2;
constexpr std::uint32_t challenge = 0x4;
constexpr std::uint32_t signed_measurements = 0x10;
constexpr std::uint32_t encryption = 0x40;
constexpr std::uint32_t authentication_codes = 0x80;
constexpr std::uint32_t mutual_authentication = 0x100;
constexpr std::uint32_t key_exchange = 0x200;
constexpr std::uint32_t shared_key = 0x400;
constexpr std::uint32_t shared_key_with_context = 0x800;  ///< Only a responder may have it.
constexpr std::uint32_t encapsulation = 0x1000;
constexpr std::uint32_t handshake_in_the_clear = 0x8000;
constexpr std::uint32_t provisioned_key = 0x10000;
constexpr std::uint32_t chunks = 0x20000;
constexpr std::uint32_t alias_certificates = 0x40000;
}  // namespace capability

/// A signed reply is due within 2^20 us, which leaves room for a busy host.
constexpr std::uint8_t time_exponent = 20;

bool is_consistent(std::uint32_t flags, std::uint8_t version) {
  using namespace capability;
  const auto has = [flags](std::uint32_t any) { return (flags & any) != 0; };
  return has(key_exchange | shared_key) == has(encryption | authentication_codes) &&
         !has(shared_key_with_context) && (has(key_exchange) || !has(handshake_in_the_clear)) &&
         !(has(certificates) && has(provisioned_key)) &&
         (version != version_1_1 || has(encapsulation) || !has(mutual_authentication));
}

/// The tables of NEGOTIATE_ALGORITHMS are all for secure sessions, so each gets an empty choice.
std::optional<ByteString> empty_choices(const Request& request) {
  constexpr std::size_t fixed_bytes = 32;
  constexpr std::size_t table_bytes = 4;
  constexpr std::size_t extension_bytes = 4;
  constexpr std::size_t most_extensions = 20;
  constexpr std::uint8_t two_bytes_of_flags = 0x20;
  constexpr std::uint8_t last_type = 5;
  const ByteView bytes = request.bytes;
  if (bytes.size() < fixed_bytes) {
    return std::nullopt;
  }
  std::size_t extensions = std::size_t{bytes[28]} + bytes[29];
  std::uint8_t type = 1;
  ByteString tables;
  const auto next = [&] { return fixed_bytes + tables.size() + (extension_bytes * extensions); };
  for (unsigned left = request.param1(); left > 0; --left) {
    const std::size_t at = next();
    if (at + table_bytes > bytes.size() || bytes[at] <= type || bytes[at] > last_type ||
        (bytes[at + 1] & 0xF0U) != two_bytes_of_flags) {
      return std::nullopt;
    }
    type = bytes[at];
    extensions += bytes[at + 1] & 0x0FU;
    trust::append(tables, ByteString{type, two_bytes_of_flags, 0, 0});
  }
  const bool is_whole = next() == bytes.size() && request.number(4, 2) == bytes.size();
  return is_whole && extensions <= most_extensions ? std::optional(tables) : std::nullopt;
}

}  // namespace

ByteString version_reply(const Request& request) {
  ByteString reply = request.reply();
  trust::append(reply, ByteString{0, 2, 0, version_1_1, 0, version_1_2});
  return reply;
}

std::optional<Capabilities> capabilities_for(const Request& request) {
  constexpr std::uint32_t least_transfer = 42;
  const bool has_sizes = request.version() == version_1_2;
  if (request.bytes.size() != (has_sizes ? 20U : 12U)) {
    return std::nullopt;
  }
  const std::uint32_t flags = request.number(8, 4);
  if (!is_consistent(flags, request.version())) {
    return std::nullopt;
  }
  Capabilities ours{request.reply()};
  trust::append(ours.reply, ByteString{0, time_exponent, 0, 0});
  append_number(ours.reply,
                capability::certificates | capability::challenge | capability::signed_measurements |
                    (has_sizes ? capability::alias_certificates : 0U),
                4);
  if (has_sizes) {
    const std::uint32_t transfer = request.number(12, 4);
    const std::uint32_t message = request.number(16, 4);
    if (transfer < least_transfer || message < transfer ||
        (message > transfer && (flags & capability::chunks) == 0)) {
      return std::nullopt;
    }
    ours.longest_reply = std::min<std::size_t>(transfer, longest_message);
    append_number(ours.reply, longest_message, 4);
    append_number(ours.reply, longest_message, 4);
  }
  return ours;
}

std::optional<Algorithms> algorithms_for(const Request& request) {
  constexpr std::size_t fixed_bytes = 36;
  constexpr std::uint32_t general_opaque_data = 0x02;
  const std::optional<ByteString> tables = empty_choices(request);
  if (!tables) {
    return std::nullopt;
  }
  const std::uint32_t measurements = request.number(6, 1) & dmtf_measurements;
  const std::uint32_t signature = request.number(8, 4) & ecdsa_p384;
  const std::uint32_t hash = request.number(12, 4) & sha_384;
  Algorithms ours{request.reply(request.param1()), signature != 0 && hash != 0, measurements != 0};
  append_number(ours.reply, fixed_bytes + tables->size(), 2);
  append_number(ours.reply, measurements, 1);
  append_number(ours.reply,
                request.version() == version_1_2 ? request.number(7, 1) & general_opaque_data : 0U,
                1);
  append_number(ours.reply, ours.can_measure ? sha_384_of_measurements : 0U, 4);
  append_number(ours.reply, signature, 4);
  append_number(ours.reply, hash, 4);
  ours.reply.resize(fixed_bytes);
  trust::append(ours.reply, *tables);
  return ours;
}

}  // namespace nim::telemetry::spdm
