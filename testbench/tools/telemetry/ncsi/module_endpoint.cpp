#include "testbench/tools/telemetry/ncsi/module_endpoint.hpp"

#include <utility>

#include "testbench/tools/telemetry/ncsi/control.hpp"

namespace nim::telemetry::mctp {
namespace {

static_assert(1 + spdm::longest_message == longest_message);

constexpr std::uint8_t control_type = 0;

/// MCTP's own commands, of which there are those that find out what an endpoint is.
std::optional<ByteString> answer_control(std::span<const std::uint8_t> body) {
  constexpr std::size_t header_bytes = 3;
  constexpr unsigned request_flag = 0x80;
  constexpr unsigned datagram_flag = 0x40;
  constexpr unsigned instance_bits = 0x1F;
  constexpr std::uint8_t get_endpoint_id = 0x02;
  constexpr std::uint8_t get_message_type_support = 0x05;
  constexpr std::uint8_t success = 0x00;
  constexpr std::uint8_t invalid_length = 0x03;
  constexpr std::uint8_t unsupported_command = 0x05;
  constexpr std::uint8_t simple_and_static = 0x01;
  if (body.size() < header_bytes || (body[1] & (request_flag | datagram_flag)) != request_flag) {
    return std::nullopt;
  }
  const std::uint8_t command = body[2];
  ByteString reply{control_type, static_cast<std::uint8_t>(body[1] & instance_bits), command};
  if (command != get_endpoint_id && command != get_message_type_support) {
    reply.push_back(unsupported_command);
  } else if (body.size() != header_bytes) {
    reply.push_back(invalid_length);
  } else if (command == get_endpoint_id) {
    trust::append(reply, ByteString{success, module_station.endpoint, simple_and_static, 0});
  } else {
    // The count and the list leave out MCTP's own type.
    trust::append(reply, ByteString{success, 2, ncsi::mctp_type, spdm::mctp_type});
  }
  return reply;
}

}  // namespace

std::optional<ByteString> ModuleEndpoint::answer(std::span<const std::uint8_t> body,
                                                 const ModuleView& module) {
  if (body.front() == control_type) {
    return answer_control(body);
  }
  if (body.front() != spdm::mctp_type) {
    return ncsi::answer(body, module);
  }
  if (!spdm_) {
    spdm_.emplace(module.seed, module.node, module.boot);
  }
  ByteString reply{spdm::mctp_type};
  trust::append(reply, spdm_->answer(body.subspan(1)));
  return reply;
}

std::optional<Message> ModuleEndpoint::take(std::span<const std::uint8_t> packet,
                                            const ModuleView& module) {
  const std::optional<Message> request = assembler_.take(packet);
  if (!request || !request->owns_tag) {
    return std::nullopt;
  }
  std::optional<ByteString> body = answer(request->body, module);
  if (!body) {
    return std::nullopt;
  }
  return Message{module_station, request->from, request->tag, false, *std::move(body)};
}

}  // namespace nim::telemetry::mctp
