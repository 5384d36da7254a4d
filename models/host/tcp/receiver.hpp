// The receiving half of a connection: puts data in order, and says when an ACK is owed.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "models/host/tcp/config.hpp"
#include "models/host/tcp/stream.hpp"

namespace nim::host::tcp {

class Receiver {
 public:
  struct Data {
    Bytes begin;
    std::span<const sim::Payload> parts;
    bool is_marked = false;
    bool push = false;
    bool cwr = false;
  };

  explicit Receiver(const Config& config) : config_(config) {}

  void establish(Bytes mss) { mss_ = mss; }
  /// RFC 8257: what came before a change of the mark is acknowledged by itself.
  [[nodiscard]] bool must_ack_before(bool is_marked) const {
    return is_marked != is_marked_ && acked_ < next_;
  }
  void on_data(const Data& data, Time now);

  [[nodiscard]] Bytes next() const { return next_; }
  [[nodiscard]] Bytes last_acknowledged() const { return acked_; }
  [[nodiscard]] Bytes window() const { return read_ + config_.receive_buffer - next_; }
  [[nodiscard]] bool echoes_mark() const { return is_marked_; }
  [[nodiscard]] Sacks sacks() const;

  /// When the first unread data was put in order; `never` if there is none.
  [[nodiscard]] Time readable_from() const {
    return ready_.empty() ? Time::never() : ready_.front().at;
  }
  /// Appends what was there by `now`, and returns its size.
  Bytes read(Bytes most, Time now, std::vector<sim::Payload>& out);

  /// When an ACK is owed; `never` if none is.
  [[nodiscard]] Time ack_due() const { return ack_due_; }
  void ack_at_once() { ack_due_ = {}; }
  void on_ack_sent(bool has_sacks);

 private:
  struct Piece {
    Time at;
    sim::Payload data;
  };

  void take_in_order(Bytes begin, const sim::Payload& data, Time now);
  void hold(Bytes begin, const sim::Payload& data);

  const Config& config_;
  Bytes mss_;
  Bytes read_;
  Bytes next_;
  Bytes acked_;
  Bytes promised_;  ///< The end of the window that the peer knows.
  sim::LentFifo<Piece> ready_;
  std::map<Bytes, sim::Payload> early_;
  std::vector<Range> islands_;  ///< What is early, the latest to have grown first.
  std::optional<Range> duplicate_;
  Time ack_due_ = Time::never();
  Time last_data_;
  bool is_marked_ = false;
  bool has_unacknowledged_push_ = false;
};

}  // namespace nim::host::tcp
