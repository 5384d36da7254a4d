// The receiving half of a QP: checks each request and carries it out, and on RC answers it.
#pragma once

#include <cstdint>

#include "nim/rdma/inbound.hpp"
#include "nim/rdma/responses.hpp"

namespace nim::rdma {

class Responder {
 public:
  Responder(const QpAttributes& qp, ReceiveQueue& receives, Shared& shared)
      : responses(qp), qp_(&qp), shared_(&shared), inbound_(qp, receives, shared) {}

  Responses responses;

  /// Whether this packet would be refused for want of a receive.
  [[nodiscard]] bool lacks_receive_for(const wire::TransportHeaders& request) const;
  /// The memory that it would write, and with no size, the keys that it would only check.
  [[nodiscard]] BufferList targets(const wire::TransportHeaders& request, Bytes payload) const;
  /// Returns the cause of the response that this queued or changed, for the engine to fill in.
  Cause* on_request(const wire::TransportHeaders& request, Bytes payload);
  /// The region of the READ being answered has gone.
  void refuse_next_response();

  // For the reorder engine, on RC.
  [[nodiscard]] Sequence expected() const { return expected_; }
  /// Its sequence, if this request would now be a gap.
  [[nodiscard]] std::optional<Sequence> early(const wire::TransportHeaders& request) const;
  [[nodiscard]] std::optional<WriteAhead> open_write() const;
  /// Where an early packet belongs, if it is a sound part of this WRITE.
  [[nodiscard]] BufferList early_targets(const wire::TransportHeaders& request, Bytes payload,
                                         Sequence sequence, const WriteAhead& write) const;
  /// The same for a packet of a selective SEND.
  [[nodiscard]] BufferList early_send_targets(const wire::TransportHeaders& request,
                                              Bytes payload) const {
    // Further ahead, a receive's number could have wrapped.
    constexpr std::uint32_t furthest = 1U << 15U;
    return ahead(request.psn) < furthest ? inbound_.early_targets(request, payload) : BufferList{};
  }
  void claim_receive(const wire::DeliveryHeader& early) { inbound_.claim_receive(early); }

  /// Enters the error state, where receives complete as flushed and requests go unanswered.
  void flush();
  [[nodiscard]] bool failed() const { return failed_; }
  /// Its latest new answer was a NAK.
  [[nodiscard]] bool has_refused() const { return failed_ || nak_sent_; }

 private:
  [[nodiscard]] std::uint32_t ahead(Psn psn) const {
    return psn.distance_from(qp_->connection.receive_psn + expected_);
  }
  /// Whether the packet is the next in order, or on UC and UD, starts afresh.
  [[nodiscard]] bool is_next(const wire::TransportHeaders& request) const;
  [[nodiscard]] bool is_enabled(wire::Operation operation) const;

  Cause* on_expected(const wire::TransportHeaders& request, Bytes payload);
  Cause* on_data(const wire::TransportHeaders& request, Bytes payload);
  Cause* on_read(const wire::Reth& reth);
  Cause* on_atomic(const wire::AtomicEth& atomic);
  Cause* on_duplicate(const wire::TransportHeaders& request, Sequence sequence);
  void on_unreliable(const wire::TransportHeaders& request, Bytes payload);

  [[nodiscard]] bool may_read(const Buffer& source) const;
  [[nodiscard]] wire::Aeth ack() const;
  Cause* nak(wire::Syndrome syndrome);
  Cause* refuse(wire::Syndrome syndrome);
  void enter_error(wire::Syndrome syndrome);

  const QpAttributes* qp_;
  Shared* shared_;
  Inbound inbound_;
  Sequence expected_ = 0;
  Msn completed_;
  bool nak_sent_ = false;  ///< One NAK for each gap; later packets are dropped in silence.
  bool failed_ = false;
};

}  // namespace nim::rdma
