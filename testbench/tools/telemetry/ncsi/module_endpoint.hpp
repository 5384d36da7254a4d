// A module's end of the SMBus. It hands each MCTP message to the protocol that its type names.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "testbench/tools/telemetry/ncsi/mctp.hpp"
#include "testbench/tools/telemetry/snapshot.hpp"
#include "testbench/tools/telemetry/spdm/responder.hpp"

namespace nim::telemetry::mctp {

inline constexpr Station controller_station{.address = 0x10, .endpoint = 8};
inline constexpr Station module_station{.address = 0x32, .endpoint = 9};

class ModuleEndpoint {
 public:
  /// Returns the response to the request that this packet ends, if there is one. `module` may be of
  /// a later moment each time, but is the same module.
  [[nodiscard]] std::optional<Message> take(std::span<const std::uint8_t> packet,
                                            const ModuleView& module);

 private:
  [[nodiscard]] std::optional<ByteString> answer(std::span<const std::uint8_t> body,
                                                 const ModuleView& module);

  Assembler assembler_{module_station};
  std::optional<spdm::Responder> spdm_;  ///< Its keys are derived when SPDM is first spoken.
};

}  // namespace nim::telemetry::mctp
