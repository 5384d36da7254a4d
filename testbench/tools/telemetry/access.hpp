// Where the servers listen and whom they admit, from what the user wrote. Bad input throws an
// `InputError`.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "testbench/tools/telemetry/server.hpp"

namespace nim::telemetry {

struct GuardFiles {
  std::optional<std::string> certificate;
  std::optional<std::string> key;
  std::optional<std::string> token;
};

[[nodiscard]] Guard load_guard(const GuardFiles& files);

/// False of all but a numeric address.
[[nodiscard]] bool is_loopback(const std::string& address);

/// `text` is `PORT` or `ADDRESS:PORT`. An address beyond loopback needs TLS and a token.
[[nodiscard]] Endpoint endpoint_of(std::string_view flag, const std::string& text,
                                   const Guard& guard);
/// For a server that the guard cannot protect: on loopback, and not beside a token.
[[nodiscard]] Endpoint unguarded_endpoint_of(std::string_view flag, const std::string& text,
                                             const Guard& guard);

}  // namespace nim::telemetry
