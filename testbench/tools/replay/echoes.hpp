// Finds the request that a receipt echoes, and so which two QPs are a pair.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <tuple>

#include "testbench/tools/replay/frame_info.hpp"

namespace nim::replay {

class Echoes {
 public:
  void expect(const FrameInfo& request, std::size_t connection) {
    constexpr std::size_t most_kept = 1U << 17U;
    if (expected_.size() == most_kept) {
      expected_.clear();  // A capture of one direction.
    }
    const wire::Route& route = request.parsed.route;
    if (const auto& header = request.headers().delivery) {
      expected_[{route.source_ip.bytes, header->number.value(), header->sent_ns,
                 route.source_port}] = connection;
    }
  }

  [[nodiscard]] bool is_empty() const { return expected_.empty(); }
  /// None unless the frame has a receipt for a request that is expected.
  [[nodiscard]] std::optional<std::size_t> connection_of(const FrameInfo& frame) const {
    const std::optional<wire::Receipt>& receipt = frame.headers().receipt;
    if (!receipt || receipt->of_responses) {
      return std::nullopt;
    }
    const wire::Route& route = frame.parsed.route;
    const auto found = expected_.find(
        {route.destination_ip.bytes, receipt->number.value(), receipt->sent_ns, route.source_port});
    return found == expected_.end() ? std::nullopt : std::optional(found->second);
  }

 private:
  /// A request's source address, number, time of leaving and UDP source port.
  using Echo =
      std::tuple<decltype(wire::IpAddress::bytes), std::uint32_t, std::uint32_t, std::uint16_t>;

  std::map<Echo, std::size_t> expected_;
};

}  // namespace nim::replay
