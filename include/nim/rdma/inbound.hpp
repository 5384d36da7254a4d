// The SEND or WRITE that a QP is receiving, on any transport: where its packets go, and the receive
// that it takes.
#pragma once

#include <cstdint>
#include <optional>

#include "nim/rdma/receive_queue.hpp"
#include "nim/rdma/transport.hpp"

namespace nim::rdma {

class Inbound {
 public:
  enum class Fault : std::uint8_t {
    bad_length,   ///< Against the MTU or the RETH.
    too_long,     ///< For the receive, which has completed in error.
    bad_key,      ///< The peer's.
    bad_receive,  ///< Its own key or bounds; it has completed in error.
  };

  Inbound(const QpAttributes& qp, ReceiveQueue& receives, Shared& shared)
      : qp_(&qp), receives_(&receives), shared_(&shared) {}

  /// Whether a request with this opcode may come next.
  [[nodiscard]] bool follows(const wire::OpcodeInfo& opcode) const {
    return opcode.first ? !open_ : open_ && message_->operation == opcode.operation;
  }
  [[nodiscard]] bool lacks_receive_for(const wire::OpcodeInfo& opcode) const;
  /// The memory that `place` would write, and with no size, the key that it would invalidate.
  [[nodiscard]] BufferList targets(const wire::TransportHeaders& request, Bytes payload) const;
  /// The same for a packet of a later selective SEND, if its receive is on chip and has room.
  [[nodiscard]] BufferList early_targets(const wire::TransportHeaders& request,
                                         Bytes payload) const;
  /// That packet has been held, so its receive and those before are spoken for.
  void claim_receive(const wire::DeliveryHeader& early);
  /// Where the open message has yet to go, if it is a WRITE.
  [[nodiscard]] std::optional<Buffer> rest_of_write() const;
  /// The packet must follow, and have its receive.
  [[nodiscard]] std::optional<Fault> place(const wire::TransportHeaders& request, Bytes payload);

  /// Gives the message up. Its receive serves the next.
  void abandon() { open_ = false; }
  /// Completes its receives as flushed. Those of a shared queue stay there.
  void flush();

  /// For the next ACK: the receives that no finished message has taken. None on a shared queue.
  [[nodiscard]] std::optional<std::uint64_t> credits() const;

 private:
  struct Message {
    wire::Operation operation{};
    Buffer remote;  ///< The whole of a WRITE.
    Bytes placed;
    std::optional<Receive> receive;
  };

  [[nodiscard]] bool holds_receive() const { return message_ && message_->receive; }
  [[nodiscard]] Bytes stored_size(Bytes payload) const {
    return qp_->type == QpType::ud ? datagram_header + payload : payload;
  }
  const Receive& take_receive();
  [[nodiscard]] std::optional<Fault> place_write(const wire::TransportHeaders& request,
                                                 Bytes payload);
  [[nodiscard]] std::optional<Fault> place_send(const wire::TransportHeaders& request,
                                                Bytes payload);
  void finish(const wire::TransportHeaders& request);
  Cqe& complete(CompletionStatus status);

  const QpAttributes* qp_;
  ReceiveQueue* receives_;
  Shared* shared_;
  sim::Ref<Message> message_;    ///< Only while one is open, or has left its receive behind.
  std::uint16_t completed_ = 0;  ///< Receives.
  bool open_ = false;
};

}  // namespace nim::rdma
