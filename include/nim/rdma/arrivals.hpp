// What a receiver knows of one stream of numbered packets, and the receipts that tell of it.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "nim/wire/delivery.hpp"

namespace nim::rdma {

class Arrivals {
 public:
  enum class Fit : std::uint8_t { fresh, duplicate, beyond };

  /// The most by which a number may be ahead. One from further is of an earlier connection.
  static constexpr std::uint32_t longest_jump = 1U << 20U;

  Arrivals(wire::DeliveryNumber first, std::uint32_t bitmap) : first_(first), window_(bitmap) {}

  /// Stops awaiting what the sender has passed over, and says where the packet then stands.
  [[nodiscard]] Fit look_at(const wire::DeliveryHeader& header);
  /// The packet, which is not `beyond`, has been taken. Returns whether it draws a receipt.
  [[nodiscard]] bool note(const wire::DeliveryHeader& header, wire::Entropy entropy, bool marked);
  /// The one that this packet draws.
  [[nodiscard]] wire::Receipt take_receipt(const wire::DeliveryHeader& header);

 private:
  /// Counted from the first without wrap; none if it is before `cumulative_`.
  [[nodiscard]] std::optional<std::uint64_t> count_of(wire::DeliveryNumber number) const;
  [[nodiscard]] bool has(std::uint64_t count) const {
    return count < end_ && !bitmap_.empty() && bitmap_[count % window_];
  }
  void pass_to(std::uint64_t count);

  wire::DeliveryNumber first_;
  std::uint32_t window_;
  std::vector<bool> bitmap_;  ///< A ring, made at the first gap.
  std::uint64_t cumulative_ = 0;
  std::uint64_t end_ = 0;       ///< Past the highest that has come.
  std::uint64_t asked_to_ = 0;  ///< The highest that wanted a receipt.
  std::optional<std::uint32_t> newest_ns_;
  // Since the last receipt.
  std::uint32_t packets_ = 0;
  wire::Receipt next_;
};

}  // namespace nim::rdma
