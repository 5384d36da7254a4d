// The sending half of a connection: what may be sent, and when to send it again.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>

#include "models/host/tcp/counters.hpp"
#include "models/host/tcp/recovery.hpp"

namespace nim::host::tcp {

/// What holds a sender back, as Linux's `tcp_info` has it. The last two are parts of the first.
enum class Wait : std::uint8_t {
  congestion_window,
  receive_window,
  send_buffer,
  probe,
  timeout,
  none
};

struct Acknowledgement {
  Bytes through;
  Bytes window_end;
  Sacks sacks;
  bool echoes_mark = false;
  std::uint32_t echoed_timestamp = 0;
};

/// Segments in a row, for one work request.
struct Burst {
  Range range;
  bool is_repeat = false;
  bool push = false;
  bool cwr = false;
};

class Sender {
 public:
  Sender(const Config& config, Counters& counters)
      : config_(config), counters_(counters), recovery_(config) {}

  void establish(Bytes mss, Bytes window, std::optional<Time> round_trip);
  /// Without `push`, it may wait for more to fill a batch.
  void write(Bytes size, bool push);

  [[nodiscard]] Bytes mss() const { return mss_; }
  [[nodiscard]] Bytes acknowledged() const { return acked_; }
  [[nodiscard]] Bytes sent() const { return next_; }
  [[nodiscard]] Bytes written() const { return written_; }
  [[nodiscard]] Bytes room() const { return config_.send_buffer - (written_ - acked_); }
  [[nodiscard]] Bytes congestion_window() const { return mss_ * recovery_.room(0); }
  [[nodiscard]] bool has_unsent() const {
    return next_ < written_ || board_.lost() > 0 || owes_probe_ || repairs_by_count();
  }
  [[nodiscard]] bool has_failed() const { return timeouts_in_a_row_ > config_.retries; }
  [[nodiscard]] Time waited(Wait wait) const { return waits_.at(static_cast<std::size_t>(wait)); }
  [[nodiscard]] std::uint64_t timeouts() const { return timeouts_; }

  /// It then counts as sent.
  [[nodiscard]] std::optional<Burst> next(Time now);
  void on_ack(const Acknowledgement& ack, Time now);

  [[nodiscard]] Time deadline() const {
    return std::min({timeout_at_, probe_at_, overdue_at_, persist_at_});
  }
  /// Returns whether to ask the peer for its window.
  [[nodiscard]] bool on_timer(Time now);
  /// For measurement.
  void note_timeout(Time silence);
  /// After `tries` that went unanswered.
  [[nodiscard]] Time timeout_after(std::uint32_t tries) const;

 private:
  [[nodiscard]] std::uint32_t batch_segments() const;
  /// How much new data may go, and if none, what it waits for.
  [[nodiscard]] std::pair<Bytes, Wait> new_data(std::uint32_t room) const;
  /// RACK's timer does the work of RFC 6675's last resorts.
  [[nodiscard]] bool repairs_by_count() const {
    return !config_.rack && recovery_.phase() == Recovery::Phase::recovering;
  }
  [[nodiscard]] std::optional<Range> spare_repeat(Time now);
  [[nodiscard]] Burst send(Range range, bool is_repeat, Time now);
  void note_wait(Wait wait, Time now);
  void find_losses(Time now);
  void follow_probe(bool reports_duplicate);
  void arm_probe(Time now);
  void time_out(Time now);

  const Config& config_;
  Counters& counters_;
  Scoreboard board_;
  Recovery recovery_;
  RoundTrip round_trip_;
  Bytes mss_;
  Bytes acked_;
  Bytes next_;
  Bytes pushed_;
  Bytes written_;
  Bytes window_end_;
  Bytes rescue_after_;  ///< The tail may go again once more than this is acknowledged.

  Time timeout_at_ = Time::never();
  Time probe_at_ = Time::never();
  Time overdue_at_ = Time::never();
  Time persist_at_ = Time::never();
  std::uint32_t timeouts_in_a_row_ = 0;
  std::uint32_t window_probes_ = 0;
  std::optional<Bytes> probe_end_;  ///< While a probe is unanswered.
  bool probe_was_repeat_ = false;
  bool owes_probe_ = false;

  // For measurement.
  std::array<Time, static_cast<std::size_t>(Wait::none)> waits_{};
  Wait wait_ = Wait::none;
  Time wait_since_;
  Time silent_since_;
  std::uint64_t timeouts_ = 0;
};

}  // namespace nim::host::tcp
