// The numbered packets that go one way on a connection, and the receipts for them.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "testbench/checker/findings.hpp"

namespace nim::checker {

class DeliveryStream {
 public:
  /// Whether it is the first packet with its number. Of a request, RC's answers have acknowledged
  /// no more than the PSNs before `heard`.
  [[nodiscard]] bool on_sent(const Packet& packet, const wire::DeliveryHeader& header,
                             std::optional<Psn> heard, Findings& findings);
  /// Whole or trimmed. False if its number had arrived before.
  bool on_delivered(const Packet& packet, const wire::DeliveryHeader& header, Findings& findings);
  void on_receipt_sent(const Packet& packet, const wire::Receipt& receipt, Findings& findings);
  void on_receipt_delivered(const Packet& packet, const wire::Receipt& receipt,
                            const Findings& findings);

  [[nodiscard]] bool has_begun() const { return has_begun_; }

 private:
  /// A delivery number that does not wrap.
  using Count = std::int64_t;

  struct Arrival {
    std::uint32_t sent_ns = 0;
    std::uint16_t source_port = 0;
    bool resent = false;
    bool trimmed = false;
    friend bool operator==(const Arrival&, const Arrival&) = default;
  };
  /// What RC made of a number.
  struct Content {
    Psn psn;
    wire::Opcode opcode{};
    std::uint32_t payload = 0;
    friend bool operator==(const Content&, const Content&) = default;
  };
  struct Numbered {
    std::optional<Content> content;
    std::optional<std::uint32_t> first_sent_ns;
    std::vector<Arrival> arrivals;
    bool has_arrived = false;
    unsigned receipts = 0;       ///< Delivered ones that cover it.
    std::uint64_t known_ps = 0;  ///< When there were so many that its sender must have had one.
  };
  struct Window {
    std::uint16_t packets = 0;
    unsigned receipts = 0;
    std::uint64_t known_ps = 0;
  };
  /// A claim that a frame which the tap missed would explain, until that frame comes.
  struct Claim {
    Count first = 0;
    Count last = 0;
    Breach breach;
  };

  [[nodiscard]] Count count_of(wire::DeliveryNumber number) const { return unwrap(number, next_); }
  void begin(const wire::DeliveryHeader& header);
  void judge_first(const Packet& packet, const wire::DeliveryHeader& header,
                   std::optional<Psn> heard, Findings& findings);
  void judge_behind(const Packet& packet, const wire::DeliveryHeader& header,
                    std::optional<Psn> heard, Findings& findings);
  void judge_resend(const Packet& packet, const wire::DeliveryHeader& header, Findings& findings);
  /// A first copy that passes a tap: it may belie another, or an earlier receipt.
  void judge_at_tap(const Packet& packet, const wire::DeliveryHeader& header,
                    const Numbered& record, Findings& findings);
  void judge_echo(const Packet& packet, const wire::Receipt& receipt, Findings& findings);
  void judge_claims(const Packet& packet, const wire::Receipt& receipt, Findings& findings);
  /// Nothing before `floor` is awaited any longer.
  void await_from(Count floor);
  void forget_old();

  std::map<Count, Numbered> numbers_;
  Count oldest_ = 0;  ///< Nothing is known of earlier numbers.
  Count next_ = 0;
  Count floor_ = 0;  ///< The sender has said that it resends nothing before this,
  std::optional<std::uint32_t> floor_ns_;  ///< and when.
  Count unseen_end_ = 0;  ///< One past the newest number whose first copy was not seen.
  // Upper bounds, as either end may lag or drop a frame.
  Count awaited_ = 0;     ///< The receiver's oldest missing number.
  Count cumulative_ = 0;  ///< The highest that was delivered to the sender.
  Count counted_ = 0;     ///< All before this have as many receipts as matter.
  Window window_;
  std::optional<Claim> claim_;
  bool has_begun_ = false;
};

}  // namespace nim::checker
