// Stands in for requests that the tap missed, so that the model keeps in step with the responder.
#pragma once

#include <functional>
#include <optional>

#include "testbench/tools/replay/sighting.hpp"

namespace nim::replay {

class Filler {
 public:
  using Send = std::function<void(const StoredFrame&)>;

  /// Sends what comes before this new request. False if it has sent a frame in its place too, as
  /// the request belongs to a message whose First the model never had.
  bool lead_up_to(const Sighting& request, const Connection& connection, const Send& send);

 private:
  /// The message that the model has open.
  struct Open {
    wire::Operation operation{};
    Bytes left;  ///< Of a WRITE.
  };

  std::optional<Open> open_;
  bool has_filled_ = false;
};

/// The request as plain RoCEv2.
[[nodiscard]] StoredFrame without_delivery_headers(const StoredFrame& request);

}  // namespace nim::replay
