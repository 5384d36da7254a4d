// A sender's congestion window through marks, losses and timeouts. It comes down by proportional
// rate reduction (RFC 6937), and goes back up if the loss was none (RFC 3522).
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "models/host/tcp/congestion.hpp"
#include "models/host/tcp/scoreboard.hpp"

namespace nim::host::tcp {

/// The clock of the timestamp option, which ticks once a microsecond.
[[nodiscard]] inline std::uint32_t timestamp_at(Time time) {
  return static_cast<std::uint32_t>(time / 1_us);
}

class Recovery {
 public:
  enum class Phase : std::uint8_t { open, reducing, recovering, timed_out };

  explicit Recovery(const Config& config)
      : control_(make_congestion_control(config.congestion_control)),
        window_{static_cast<double>(config.initial_window)} {}

  [[nodiscard]] Phase phase() const { return phase_; }
  [[nodiscard]] bool repairs() const { return phase_ >= Phase::recovering; }
  [[nodiscard]] double cwnd() const { return window_.cwnd; }
  /// In segments.
  [[nodiscard]] std::uint32_t room(std::uint32_t pipe) const;

  void on_sent(std::uint32_t segments, bool is_repeat, Time now);
  void note_use(std::uint32_t pipe, bool is_limited, Range outstanding);
  /// Whether new data must say, once, that the window has come down.
  [[nodiscard]] bool take_cwr() { return std::exchange(owes_cwr_, false); }

  /// The phase lasts until `next` is acknowledged.
  void begin(Signal signal, Bytes next);
  /// A probe has repaired a loss by itself.
  void cut();
  /// For an ACK that moves on. Returns whether the repair was needless, and has been undone.
  [[nodiscard]] bool undo_if_spurious(std::uint32_t echoed_timestamp);
  /// Returns whether that has ended a repair.
  [[nodiscard]] bool end_if_past(Bytes acknowledged);

  struct Delivery {
    Scoreboard::News news;
    Range outstanding;
    std::uint32_t pipe = 0;
    bool is_marked = false;
    bool may_grow = false;  ///< A duplicate ACK may not, unless the path is known to reorder.
    bool moves_on_unharmed = false;  ///< It acknowledges more, and shows no further loss.
  };
  void observe(const Delivery& delivery);
  void adjust(const Delivery& delivery, Time now, Time round_trip);

 private:
  std::unique_ptr<CongestionControl> control_;
  Window window_;
  Window before_;  ///< As the phase began.
  Phase phase_ = Phase::open;
  Bytes phase_end_;
  Bytes round_end_;
  std::uint64_t delivered_ = 0;
  std::uint64_t sent_ = 0;
  std::optional<std::uint32_t> first_repeat_;
  // The window grows only if it was the limit within the last round trip (RFC 7661).
  Bytes use_end_;
  std::uint32_t most_used_ = 0;
  bool was_limit_ = false;
  bool may_undo_ = false;
  bool owes_cwr_ = false;
};

}  // namespace nim::host::tcp
