// What the Redfish, gNMI and SPDM servers have in common. Each runs on threads of its own, only
// reads the store, and stops when it is destroyed.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "testbench/tools/telemetry/snapshot.hpp"

namespace nim::telemetry {

/// A numeric IPv4 or IPv6 address, without brackets. Port 0 is any that is free.
struct Endpoint {
  std::string address = "127.0.0.1";
  std::uint16_t port = 0;

  /// With brackets round an IPv6 address.
  [[nodiscard]] std::string text() const {
    const bool is_v6 = address.find(':') != std::string::npos;
    return (is_v6 ? "[" + address + "]" : address) + ":" + std::to_string(port);
  }
};

/// Both as PEM text, and known to match.
struct Tls {
  std::string certificate_chain;
  std::string private_key;
};

struct Guard {
  std::optional<Tls> tls;
  std::optional<std::string> token;

  /// Whether a client that presents this, or an empty text for nothing, may read. It takes as long
  /// however much of it is right.
  [[nodiscard]] bool admits(std::string_view presented) const {
    if (!token) {
      return true;
    }
    unsigned differs = presented.size() == token->size() ? 0U : 1U;
    for (std::size_t at = 0; at < presented.size(); ++at) {
      differs |= static_cast<unsigned char>(presented[at] ^ (*token)[at % token->size()]);
    }
    return differs == 0;
  }
};

class Server {
 public:
  Server() = default;
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  virtual ~Server() = default;

  /// With the port that it got.
  [[nodiscard]] virtual Endpoint endpoint() const = 0;
};

// Each throws an `InputError` if it cannot listen. The store must outlive it.
[[nodiscard]] std::unique_ptr<Server> serve_redfish(const SnapshotStore& store,
                                                    const Endpoint& endpoint, const Guard& guard);
/// The MCTP endpoint of one node of the store, in the framing of DMTF's spdm-emu.
[[nodiscard]] std::unique_ptr<Server> serve_spdm(const SnapshotStore& store,
                                                 const Endpoint& endpoint, std::uint32_t node);
/// In a build without gRPC it always throws.
[[nodiscard]] std::unique_ptr<Server> serve_gnmi(const SnapshotStore& store,
                                                 const Endpoint& endpoint, const Guard& guard);

}  // namespace nim::telemetry
