// `nimsim bridge`: a modelled port on a link to a real peer.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "testbench/cli/commands.hpp"

namespace nim::cli {

struct BridgeOptions {
  std::string application;
  std::map<std::string, std::optional<std::string>> given;  ///< The flags that take one value.
  std::vector<std::string> addresses;
  std::vector<std::string> overrides;
  bool json = false;
};

/// Bad input throws an `InputError`.
ExitCode bridge(const BridgeOptions& options);

}  // namespace nim::cli
