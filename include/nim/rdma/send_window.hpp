// A requester's unfinished work, and how far it has been sent and acknowledged.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "nim/rdma/transport.hpp"
#include "nim/sim/lent_fifo.hpp"

namespace nim::rdma {

struct SendWork {
  Wqe wqe;
  Bytes size;
  Sequence first = 0;
  Sequence end = 0;
  std::uint64_t receives_before = 0;                   ///< That earlier messages take at the peer.
  CompletionStatus fault = CompletionStatus::success;  ///< Found before it could be sent whole.
  SendTimes times;

  /// A READ or an atomic: only its own response can finish it.
  [[nodiscard]] bool pulls() const {
    return wqe.opcode == WorkOpcode::read || is_atomic(wqe.opcode);
  }
};

class SendWindow {
 public:
  explicit SendWindow(const QpAttributes& qp) : qp_(&qp) {}

  [[nodiscard]] bool empty() const { return work_.empty(); }
  [[nodiscard]] std::size_t size() const { return work_.size(); }
  [[nodiscard]] const SendWork& oldest() const { return work_.front(); }
  /// Whether all has been sent. If not, the next packet is of `current`.
  [[nodiscard]] bool is_at_end() const { return cursor_ == work_.size(); }
  [[nodiscard]] bool is_at_oldest() const { return cursor_ == 0; }
  [[nodiscard]] SendWork& current() { return work_[cursor_]; }
  [[nodiscard]] const SendWork& current() const { return work_[cursor_]; }
  [[nodiscard]] Sequence acknowledged() const { return acked_; }
  [[nodiscard]] Sequence next() const { return next_; }
  /// The furthest that `next` has been.
  [[nodiscard]] Sequence sent() const { return sent_; }
  /// Where new work begins.
  [[nodiscard]] Sequence end() const { return empty() ? sent_ : work_.back().end; }
  [[nodiscard]] std::uint8_t pulls_in_flight() const { return pulls_in_flight_; }
  /// The ring blocks of the work that it holds and has not begun.
  [[nodiscard]] std::uint64_t unbegun_blocks() const { return unbegun_blocks_; }
  [[nodiscard]] bool is_drained() const { return empty() || oldest().first >= sent_; }
  [[nodiscard]] Psn oldest_unacknowledged() const { return qp_->connection.send_psn + acked_; }
  [[nodiscard]] Sequence sequence_of(Psn psn) const {
    return acked_ + psn.distance_from(oldest_unacknowledged());
  }
  /// Among the work, of a packet that has been sent.
  [[nodiscard]] std::size_t place_of(Sequence sequence) const;
  [[nodiscard]] SendWork& work_of(Sequence sequence) { return work_[place_of(sequence)]; }
  [[nodiscard]] const SendWork& work_of(Sequence sequence) const {
    return work_[place_of(sequence)];
  }

  void add(SendWork work);
  /// The next packet is then this one, which lies within `current` or beyond it.
  void advance_to(Sequence next);
  /// Within the oldest work. Returns whether that is then done, and is to be taken.
  [[nodiscard]] bool acknowledge(Sequence end);
  [[nodiscard]] SendWork take_oldest() { return work_.pop(); }
  void go_back();
  /// Once all work has been taken: nothing is unacknowledged.
  void abandon() {
    acked_ = sent_;
    unbegun_blocks_ = 0;
  }

  /// The local memory that this response would write.
  [[nodiscard]] BufferList targets(const wire::TransportHeaders& response, Bytes payload) const;
  /// Its sequence, if this response lies beyond a READ or atomic that is unfinished.
  [[nodiscard]] std::optional<Sequence> early(const wire::TransportHeaders& response) const;
  /// Where it belongs, if it is a sound part of a READ.
  [[nodiscard]] BufferList early_targets(const wire::TransportHeaders& response, Bytes payload,
                                         Sequence sequence) const;

 private:
  const QpAttributes* qp_;
  sim::LentFifo<SendWork> work_;
  Sequence acked_ = 0;
  Sequence next_ = 0;
  Sequence sent_ = 0;
  std::uint32_t cursor_ = 0;
  std::uint32_t unbegun_blocks_ = 0;
  std::uint8_t pulls_in_flight_ = 0;
};

}  // namespace nim::rdma
