// The headers beneath RC that selective repeat, REPS and the controls that measure their path use.
// The format is our own; see docs/reference/delivery-headers.md.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "nim/wire/ids.hpp"

namespace nim::wire {

/// Counts the requests of a QP, or its responses, with no gap. A resend keeps its number.
using DeliveryNumber = Serial24<struct DeliveryNumberTag>;
/// A UDP source port, which a sender varies so that switches hash it onto another path.
using Entropy = Id<struct EntropyTag, std::uint16_t>;

/// On a request, a READ response or an atomic's result.
struct DeliveryHeader {
  bool selective = false;  ///< It may be placed out of order, or trimmed.
  bool resent = false;
  bool wants_receipt = false;
  DeliveryNumber number;
  std::uint32_t sent_ns = 0;  ///< By the sender's clock, as the egress picked it.
  std::uint16_t behind = 0;   ///< The sender resends nothing from further back than this.
  // Of a selective SEND.
  std::uint16_t receive = 0;  ///< Counts the QP's earlier messages that take a receive.
  std::uint32_t offset = 0;   ///< Within its message.
  friend bool operator==(const DeliveryHeader&, const DeliveryHeader&) = default;
};

/// What has arrived of one stream. It travels alone, or with an ACK or NAK.
struct Receipt {
  static constexpr std::size_t bitmap_bits = 64;
  static constexpr std::size_t most_entropies = 4;
  static constexpr std::uint32_t lateness_unit_ns = 16;

  bool of_responses = false;
  // Of the packet that drew it.
  bool marked = false;
  bool trimmed = false;
  bool resent = false;
  DeliveryNumber number;
  std::uint32_t sent_ns = 0;

  DeliveryNumber cumulative;  ///< All before it has arrived, or is awaited no longer.
  std::uint16_t window = 0;   ///< Packets from `cumulative` on that the receiver can note.
  std::uint16_t bitmap_offset = 0;
  std::uint64_t bitmap = 0;  ///< Bit n: `cumulative + bitmap_offset + n` has arrived.
  /// The most by which a packet since the last receipt left before one that overtook it.
  std::uint16_t lateness = 0;
  std::uint8_t entropy_count = 0;
  std::array<Entropy, most_entropies> entropies{};  ///< Of those among them that had no mark.
  friend bool operator==(const Receipt&, const Receipt&) = default;
};

/// A switch's port as a packet left it. Loads are times at the port's rate, so any rate fits.
struct HopRecord {
  static constexpr std::uint32_t wrap_ns = 1U << 20U;
  static constexpr std::uint32_t queue_unit_ns = 16;

  std::uint32_t time_ns = 0;  ///< It wraps, as the next does.
  std::uint32_t busy_ns = 0;  ///< All the time that its wire has been in use.
  std::uint16_t queue = 0;    ///< How long the packet's class has left to send. It saturates.
  std::uint8_t port = 0;      ///< A hash, which tells a change of path.
  friend bool operator==(const HopRecord&, const HopRecord&) = default;
};

/// Switches fill it in on a packet's way, and its receipt brings it back. The ICRC skips it.
struct Telemetry {
  static constexpr std::size_t most_hops = 5;

  std::uint8_t count = 0;
  std::array<HopRecord, most_hops> hops{};
  friend bool operator==(const Telemetry&, const Telemetry&) = default;
};

/// A switch gives this to what it has trimmed. It is of priority 6, as CNPs are.
inline constexpr std::uint8_t trimmed_dscp = 49;

}  // namespace nim::wire
