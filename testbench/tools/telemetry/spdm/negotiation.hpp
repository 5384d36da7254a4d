// The three exchanges that open an SPDM connection, each from its request alone.
#pragma once

#include <optional>

#include "testbench/tools/telemetry/spdm/protocol.hpp"

namespace nim::telemetry::spdm {

[[nodiscard]] ByteString version_reply(const Request& request);

// Each of the others gives nothing for a request that is not valid.

struct Capabilities {
  ByteString reply;
  std::size_t longest_reply = longest_message;  ///< That the requester takes.
};
[[nodiscard]] std::optional<Capabilities> capabilities_for(const Request& request);

struct Algorithms {
  ByteString reply;
  bool can_sign = false;  ///< The requester offered our signature and our hash.
  bool can_measure = false;
};
[[nodiscard]] std::optional<Algorithms> algorithms_for(const Request& request);

}  // namespace nim::telemetry::spdm
