#include "testbench/tools/telemetry/spdm/responder.hpp"

#include <algorithm>
#include <string>
#include <utility>

#include <fmt/core.h>

#include "testbench/tools/telemetry/spdm/blocks.hpp"
#include "testbench/tools/telemetry/spdm/negotiation.hpp"

namespace nim::telemetry::spdm {
namespace {

using trust::append;
using trust::append_number;

constexpr std::uint8_t only_slot_mask = 0x01;
constexpr unsigned slot_bits = 0x0F;
/// A requester that never asks for a signature must not fill our memory.
constexpr std::size_t longest_transcript = 1U << 20U;

ByteString slot_of(const trust::Identity& identity) {
  ByteString rest;
  append(rest, trust::sha384(identity.chain.front()));
  for (const ByteString& certificate : identity.chain) {
    append(rest, certificate);
  }
  ByteString slot;
  append_number(slot, 4 + rest.size(), 4);
  append(slot, rest);
  return slot;
}

ByteString joined(ByteString first, ByteView second) {
  append(first, second);
  return first;
}

}  // namespace

Responder::Responder(trust::Boot boot, std::optional<trust::Identity> identity)
    : boot_(std::move(boot)),
      identity_(std::move(identity)),
      chain_(identity_ ? slot_of(*identity_) : ByteString()) {}

Responder::Responder(std::uint64_t seed, std::uint32_t node, const trust::Boot& boot)
    : Responder(boot, boot.is_refused()
                          ? std::nullopt
                          : std::optional(trust::identity_of(trust::Vendor(seed), node, boot))) {}

ByteString Responder::answer(ByteView message) {
  const Request request{message};
  const bool has_header = message.size() >= header_bytes;
  Outcome outcome = has_header ? dispatch(request) : Error::invalid_request;
  const Error* const error = std::get_if<Error>(&outcome);
  if (error != nullptr || request.code() != Code::get_measurements) {
    connection_.measurements.clear();
  }
  if (error == nullptr) {
    return std::get<ByteString>(std::move(outcome));
  }
  // Before a version is agreed, an error is in the request's if we speak that.
  std::uint8_t version = connection_.version;
  if (has_header && request.code() == Code::get_version) {
    version = version_1_0;
  } else if (has_header && version == version_1_0 &&
             (request.version() == version_1_1 || request.version() == version_1_2)) {
    version = request.version();
  }
  ByteString reply{version, static_cast<std::uint8_t>(Code::error),
                   static_cast<std::uint8_t>(*error),
                   *error == Error::unsupported_request ? message[1] : std::uint8_t{0}};
  if (*error == Error::response_too_large) {
    append_number(reply, refused_size_, 4);
  }
  return reply;
}

Responder::Outcome Responder::dispatch(const Request& request) {
  if (request.code() == Code::get_version) {
    if (request.version() != version_1_0) {
      return Error::version_mismatch;
    }
    if (request.bytes.size() != header_bytes) {
      return Error::invalid_request;
    }
    connection_ = {};
    return advance(Phase::has_version, request, version_reply(request));
  }
  if (connection_.phase >= Phase::has_capabilities && request.version() != connection_.version) {
    return Error::version_mismatch;
  }
  switch (request.code()) {
    case Code::get_capabilities:
    case Code::negotiate_algorithms:
      return negotiate(request);
    case Code::get_digests:
    case Code::get_certificate:
    case Code::challenge:
    case Code::get_measurements:
      return attest(request);
    default:
      return Error::unsupported_request;
  }
}

ByteString Responder::advance(Phase phase, const Request& request, ByteString reply) {
  connection_.phase = phase;
  connection_.last_request.assign(request.bytes.begin(), request.bytes.end());
  connection_.last_reply = reply;
  append(connection_.negotiation, request.bytes);
  append(connection_.negotiation, reply);
  return reply;
}

Responder::Outcome Responder::negotiate(const Request& request) {
  if (std::ranges::equal(request.bytes, connection_.last_request)) {
    return connection_.last_reply;
  }
  const bool is_first = request.code() == Code::get_capabilities;
  if (connection_.phase != (is_first ? Phase::has_version : Phase::has_capabilities)) {
    return Error::unexpected_request;
  }
  if (!is_first) {
    std::optional<Algorithms> chosen = algorithms_for(request);
    if (!chosen) {
      return Error::invalid_request;
    }
    connection_.can_sign = chosen->can_sign;
    connection_.can_measure = chosen->can_measure;
    return advance(Phase::has_algorithms, request, std::move(chosen->reply));
  }
  if (request.version() != version_1_1 && request.version() != version_1_2) {
    return Error::version_mismatch;
  }
  std::optional<Capabilities> ours = capabilities_for(request);
  if (!ours) {
    return Error::invalid_request;
  }
  connection_.version = request.version();
  connection_.longest_reply = ours->longest_reply;
  return advance(Phase::has_capabilities, request, std::move(ours->reply));
}

Responder::Outcome Responder::attest(const Request& request) {
  if (!connection_.can_sign ||
      (request.code() == Code::get_measurements && !connection_.can_measure)) {
    return Error::unexpected_request;
  }
  connection_.last_request.clear();
  if (!identity_) {
    return Error::unspecified;
  }
  if (connection_.certificates.size() + connection_.measurements.size() > longest_transcript) {
    connection_ = {};
    return Error::request_resynch;
  }
  switch (request.code()) {
    case Code::get_digests:
      return get_digests(request);
    case Code::get_certificate:
      return get_certificate(request);
    case Code::challenge:
      return challenge(request, identity_->alias);
    default:
      return get_measurements(request, identity_->alias);
  }
}

bool Responder::record(ByteString& transcript, const Request& request, ByteView reply,
                       std::size_t signature_size) {
  if (reply.size() + signature_size > connection_.longest_reply) {
    refused_size_ = reply.size() + signature_size;
    return false;
  }
  append(transcript, request.bytes);
  append(transcript, reply);
  return true;
}

ByteString Responder::sign(const trust::KeyPair& key, ByteView transcript,
                           std::string_view purpose) const {
  if (connection_.version == version_1_1) {
    return key.sign(transcript);
  }
  constexpr std::size_t context_bytes = 100;
  const std::string ending = fmt::format("responder-{} signing", purpose);
  std::string context = fmt::format("{0}{0}{0}{0}", "dmtf-spdm-v1.2.*");
  context.resize(context_bytes - ending.size());
  return key.sign(joined(trust::bytes_of(context + ending), trust::sha384(transcript)));
}

Responder::Outcome Responder::get_digests(const Request& request) {
  if (request.bytes.size() != header_bytes) {
    return Error::invalid_request;
  }
  ByteString reply = joined(request.reply(0, only_slot_mask), trust::sha384(chain_));
  connection_.certificates.clear();
  if (!record(connection_.certificates, request, reply)) {
    return Error::response_too_large;
  }
  return reply;
}

Responder::Outcome Responder::get_certificate(const Request& request) {
  constexpr std::size_t fixed_bytes = 8;
  if (request.bytes.size() != fixed_bytes || (request.param1() & slot_bits) != 0 ||
      request.number(4, 2) >= chain_.size() || request.number(6, 2) == 0) {
    return Error::invalid_request;
  }
  const ByteView rest = ByteView(chain_).subspan(request.number(4, 2));
  const std::size_t portion = std::min(
      {rest.size(), std::size_t{request.number(6, 2)}, connection_.longest_reply - fixed_bytes});
  ByteString reply = request.reply();
  append_number(reply, portion, 2);
  append_number(reply, rest.size() - portion, 2);
  append(reply, rest.first(portion));
  append(connection_.certificates, joined(joined({}, request.bytes), reply));
  return reply;
}

Responder::Outcome Responder::challenge(const Request& request, const trust::KeyPair& key) {
  constexpr std::uint8_t trusted_base = 1;  // Which here is all the blocks.
  const bool wants_summary = request.param2() == trusted_base || request.param2() == all_blocks;
  if (request.bytes.size() != header_bytes + nonce_bytes || request.param1() != 0 ||
      (request.param2() != 0 && !wants_summary)) {
    return Error::invalid_request;
  }
  ByteString reply = joined(request.reply(0, only_slot_mask), trust::sha384(chain_));
  append(reply, trust::random_bytes(nonce_bytes));
  if (wants_summary) {
    append(reply, trust::sha384(record_of(blocks_of(boot_, connection_.version))));
  }
  append_number(reply, 0, 2);  // No opaque data.
  if (!record(connection_.certificates, request, reply, trust::signature_bytes)) {
    return Error::response_too_large;
  }
  connection_.is_authenticated = true;
  const ByteString transcript =
      joined(connection_.negotiation, std::exchange(connection_.certificates, {}));
  return joined(std::move(reply), sign(key, transcript, "challenge_auth"));
}

Responder::Outcome Responder::get_measurements(const Request& request, const trust::KeyPair& key) {
  const bool is_signed = (request.param1() & wants_signature) != 0;
  if (request.bytes.size() != header_bytes + (is_signed ? nonce_bytes + 1 : 0) ||
      (is_signed && (request.bytes.back() & slot_bits) != 0)) {
    return Error::invalid_request;
  }
  std::vector<Block> blocks = blocks_of(boot_, connection_.version);
  const std::uint8_t wanted = request.param2();
  ByteString reply =
      request.reply(static_cast<std::uint8_t>(wanted == count_of_blocks ? blocks.size() : 0));
  std::erase_if(blocks, [wanted](const Block& block) {
    return wanted != all_blocks && wanted != block.index;
  });
  if (blocks.empty() && wanted != count_of_blocks) {
    return Error::invalid_request;
  }
  const ByteString values = record_of(blocks);
  append_number(reply, blocks.size(), 1);
  append_number(reply, values.size(), 3);
  append(reply, values);
  append(reply, trust::random_bytes(nonce_bytes));
  append_number(reply, 0, 2);  // No opaque data.
  if (!connection_.is_authenticated) {
    connection_.certificates.clear();  // The requester has gone on without a challenge.
  }
  if (!record(connection_.measurements, request, reply, is_signed ? trust::signature_bytes : 0)) {
    return Error::response_too_large;
  }
  if (!is_signed) {
    return reply;
  }
  const ByteString transcript =
      joined(connection_.version == version_1_2 ? connection_.negotiation : ByteString(),
             std::exchange(connection_.measurements, {}));
  return joined(std::move(reply), sign(key, transcript, "measurements"));
}

}  // namespace nim::telemetry::spdm
