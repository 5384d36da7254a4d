// A module's end of one SPDM connection: the order of requests, and the transcripts that it signs.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <variant>

#include "models/trust/identity.hpp"
#include "testbench/tools/telemetry/spdm/protocol.hpp"

namespace nim::telemetry::spdm {

class Responder {
 public:
  /// `identity` is none if the boot was refused.
  Responder(trust::Boot boot, std::optional<trust::Identity> identity);
  Responder(std::uint64_t seed, std::uint32_t node, const trust::Boot& boot);

  /// Any bytes get an answer, if only an ERROR. Neither has MCTP's type before it.
  [[nodiscard]] ByteString answer(ByteView message);

 private:
  using Outcome = std::variant<ByteString, Error>;
  enum class Phase : std::uint8_t { fresh, has_version, has_capabilities, has_algorithms };

  struct Connection {
    Phase phase = Phase::fresh;
    std::uint8_t version = version_1_0;
    std::size_t longest_reply = longest_message;
    bool can_sign = false;
    bool can_measure = false;
    bool is_authenticated = false;
    // The last exchange of the negotiation, for a requester that tries it again.
    ByteString last_request;
    ByteString last_reply;
    // The transcripts, which the standard calls A, B and L.
    ByteString negotiation;
    ByteString certificates;
    ByteString measurements;
  };

  [[nodiscard]] Outcome dispatch(const Request& request);
  [[nodiscard]] Outcome negotiate(const Request& request);
  [[nodiscard]] Outcome attest(const Request& request);
  [[nodiscard]] Outcome get_digests(const Request& request);
  [[nodiscard]] Outcome get_certificate(const Request& request);
  [[nodiscard]] Outcome challenge(const Request& request, const trust::KeyPair& key);
  [[nodiscard]] Outcome get_measurements(const Request& request, const trust::KeyPair& key);
  [[nodiscard]] ByteString advance(Phase phase, const Request& request, ByteString reply);
  /// Adds the exchange to the transcript, unless the requester cannot take a reply of this size.
  [[nodiscard]] bool record(ByteString& transcript, const Request& request, ByteView reply,
                            std::size_t signature_size = 0);
  [[nodiscard]] ByteString sign(const trust::KeyPair& key, ByteView transcript,
                                std::string_view purpose) const;

  trust::Boot boot_;
  std::optional<trust::Identity> identity_;
  ByteString chain_;  ///< As slot 0 holds it.
  Connection connection_;
  std::size_t refused_size_ = 0;  ///< Of the last reply that was too large.
};

}  // namespace nim::telemetry::spdm
