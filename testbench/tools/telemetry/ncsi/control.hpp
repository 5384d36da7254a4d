// NC-SI control packets (DSP0222) as the bodies of MCTP messages, and the module's answers to them.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "testbench/tools/telemetry/ncsi/mctp.hpp"
#include "testbench/tools/telemetry/snapshot.hpp"

namespace nim::telemetry::ncsi {

inline constexpr std::uint8_t mctp_type = 2;

enum class Type : std::uint8_t { link_status = 0x0A, controller_statistics = 0x18 };

// NOLINTNEXTLINE(performance-enum-size): any 16 bits may come in a response
enum class Code : std::uint16_t { completed = 0, failed = 1, unsupported = 3 };
enum class Reason : std::uint16_t {
  none = 0,
  invalid_parameter = 2,
  invalid_payload_length = 5,
  unknown_command = 0x7FFF
};

struct Command {
  Type type{};
  std::uint8_t instance = 0;
  std::uint8_t channel = 0;  ///< The port.
  mctp::ByteString payload;
};

struct Response {
  Code code{};
  Reason reason{};
  /// By name, without the counters that the module says it does not keep.
  std::vector<std::pair<std::string_view, std::uint64_t>> values;
};

[[nodiscard]] mctp::ByteString encode(const Command& command);

/// Nothing for what is no sound command, which the standard leaves without an answer.
[[nodiscard]] std::optional<mctp::ByteString> answer(std::span<const std::uint8_t> body,
                                                     const ModuleView& module);

/// Nothing unless it is a sound response to this command.
[[nodiscard]] std::optional<Response> decode(std::span<const std::uint8_t> body,
                                             const Command& command);

}  // namespace nim::telemetry::ncsi
