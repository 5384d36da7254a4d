// Pairs QPs by their receipts. One names the very packet that drew it, which is surer than any port
// or PSN.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <tuple>

#include "testbench/tools/replay/setup.hpp"

namespace nim::replay {

class Echoes {
 public:
  explicit Echoes(Setup& setup) : setup_(setup) {}

  void on_request(const FrameInfo& frame, std::size_t connection);
  /// These return the connection whose requester the frame is now found to go to.
  [[nodiscard]] std::optional<std::size_t> on_receipt(const FrameInfo& frame, const QpName& name);
  /// A QP's first response may have overtaken its first receipt, which is then among `ahead`.
  [[nodiscard]] std::optional<std::size_t> on_response(
      const FrameInfo& frame, const QpName& name, bool is_first,
      const std::deque<sim::Ref<StoredFrame>>& ahead);

  [[nodiscard]] bool has_paired(std::size_t connection) const {
    return paired_.contains(connection);
  }
  /// Whether `name` has receipts of its own, and so is no slip of this connection's responder.
  [[nodiscard]] bool is_other(const QpName& name, std::size_t connection) const;
  /// The snap length has cut into a receipt.
  [[nodiscard]] bool lacks_receipts() const { return lacks_receipts_; }

 private:
  /// A request's source address, number, time of leaving and UDP source port.
  using Echo =
      std::tuple<decltype(wire::IpAddress::bytes), std::uint32_t, std::uint32_t, std::uint16_t>;

  /// None unless the frame has a receipt for a request that is expected.
  [[nodiscard]] std::optional<std::size_t> connection_of(const FrameInfo& frame) const;
  [[nodiscard]] std::optional<std::size_t> pair(const FrameInfo& frame, const QpName& name);

  Setup& setup_;
  std::map<Echo, std::size_t> expected_;
  std::set<std::size_t> paired_;
  std::set<QpName> receipted_;
  bool lacks_receipts_ = false;
};

}  // namespace nim::replay
