// Judges the delivery headers of a connection, and says what of each frame reaches RC above them.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>

#include "testbench/checker/delivery_stream.hpp"

namespace nim::checker {

class DeliveryLayer {
 public:
  enum class Passage : std::uint8_t {
    whole,   ///< RC has sent it.
    resend,  ///< RC sent it once, and does not know of this copy.
    none,
  };

  /// `sender` is 0 or 1. `heard` is as for `DeliveryStream::on_sent`.
  [[nodiscard]] Passage on_sent(const Packet& packet, std::size_t sender, std::optional<Psn> heard,
                                Findings& findings);
  /// Whether RC gets it.
  [[nodiscard]] bool on_delivered(const Packet& packet, std::size_t sender, Findings& findings);

 private:
  [[nodiscard]] DeliveryStream& stream(std::size_t sender, bool of_responses);

  /// By sender, and then requests and responses. Null while no frame has had delivery headers.
  std::unique_ptr<std::array<std::array<DeliveryStream, 2>, 2>> streams_;
};

}  // namespace nim::checker
