// The sending half of a QP: says what may be sent, and on RC follows the answers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "nim/rdma/segmenter.hpp"
#include "nim/rdma/wait_ledger.hpp"

namespace nim::rdma {

class Requester {
 public:
  Requester(const QpAttributes& qp, Shared& shared) : qp_(&qp), shared_(&shared), window_(qp) {}

  /// The times, here and in `note_start`, are only for the QP's send log.
  void post(Wqe wqe, SendTimes times = {});

  [[nodiscard]] bool can_send() const;
  /// The next four need `can_send`.
  [[nodiscard]] Segment peek() const;
  [[nodiscard]] SendTimes& note_start(Time start);
  void advance(const Segment& sent);
  /// A SEND's or WRITE's packet once more, asking for an ACK; none unless it awaits one.
  [[nodiscard]] std::optional<Segment> copy_of(Sequence sequence) const;
  /// The times of the message that this resend ends, if it does.
  [[nodiscard]] SendTimes* note_resend(const Segment& resend, Time start);
  /// Goes back as after a timeout, but at the cost of no retry.
  void ask_again();
  /// The next packet cannot be sent: by default, the MMU has refused its source. Earlier work still
  /// completes first.
  void refuse_next(CompletionStatus status = CompletionStatus::local_protection_error);

  /// A packet that obliges a response, or ends an unreliable message, has left the transmit buffer.
  void on_request_sent(Sequence end);
  void on_response(const wire::TransportHeaders& response, Bytes payload);
  /// The ACK timer has run out, or an RNR wait is over.
  void on_timer();

  /// While it drains, it begins no message.
  void set_draining(bool draining) { draining_ = draining; }
  /// Enters the error state, where all work completes as flushed.
  void flush() { fail(CompletionStatus::flushed, 0); }
  /// Leaves it again, as only an unreliable QP may.
  void recover() { failed_ = false; }

  [[nodiscard]] const SendWindow& window() const { return window_; }
  /// A packet that obliges a response has left, and is unanswered.
  [[nodiscard]] bool awaits_response() const {
    return !failed_ && window_.acknowledged() < answer_owed_;
  }
  [[nodiscard]] bool in_rnr_wait() const { return rnr_waiting_; }
  /// What holds its next packet back, other than a timer; `wqes` if it has none.
  [[nodiscard]] QpWait wait() const;
  [[nodiscard]] bool failed() const { return failed_; }
  [[nodiscard]] std::size_t outstanding() const { return window_.size(); }

 private:
  static constexpr std::uint64_t no_limit = ~std::uint64_t{0};

  enum class Setback : std::uint8_t { none, loss, rnr };

  [[nodiscard]] bool is_probe(const SendWork& work) const {
    return work.receives_before >= receive_limit_ && takes_a_receive(work.wqe.opcode);
  }
  /// Its next packet waits because the peer has promised no receive for it.
  [[nodiscard]] bool lacks_credit() const;
  void move_window(Sequence acked);
  [[nodiscard]] bool acknowledge_before(Sequence end);
  void on_pulled_data(const wire::OpcodeInfo& opcode, Bytes payload);
  void on_credits(wire::Syndrome syndrome);
  void on_nak(wire::Syndrome syndrome, Sequence sequence);
  [[nodiscard]] LossRecovery& recovery();
  void resend(LossRecovery::Resend resend);
  void go_back();
  void complete(SendWork&& work, CompletionStatus status);
  void fail_if_oldest_is_faulty();
  void fail(CompletionStatus status, std::size_t culprit);

  const QpAttributes* qp_;
  Shared* shared_;
  SendWindow window_;
  std::unique_ptr<LossRecovery> recovery_;
  Sequence answer_owed_ = 0;
  std::uint64_t receives_posted_for_ = 0;
  std::uint64_t receive_limit_ = no_limit;  ///< All that the peer has promised so far.
  std::uint32_t since_ack_request_ = 0;
  std::uint8_t retries_ = 0;
  std::uint8_t rnr_retries_ = 0;
  Setback setback_ = Setback::none;  ///< Why it went back, until it sends a new packet.
  bool rnr_waiting_ = false;
  bool draining_ = false;
  bool failed_ = false;
};

}  // namespace nim::rdma
