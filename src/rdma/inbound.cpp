#include "nim/rdma/inbound.hpp"

namespace nim::rdma {
namespace {

using wire::Operation;

}  // namespace

bool Inbound::lacks_receive_for(const wire::OpcodeInfo& opcode) const {
  const bool needs_one = opcode.operation == Operation::send || opcode.immediate;
  return needs_one && !holds_receive() && receives_->empty();
}

std::optional<Buffer> Inbound::rest_of_write() const {
  if (!open_ || message_->operation != Operation::write) {
    return std::nullopt;
  }
  return message_->remote.part(message_->placed, message_->remote.size - message_->placed);
}

BufferList Inbound::targets(const wire::TransportHeaders& request, Bytes payload) const {
  const wire::OpcodeInfo& opcode = wire::info(request.opcode);
  if ((!opcode.first && !follows(opcode)) || lacks_receive_for(opcode)) {
    return {};
  }
  const Bytes offset = opcode.first ? 0_B : message_->placed;
  if (opcode.operation == Operation::write) {
    const Buffer remote = opcode.first ? buffer_of(request.reth) : message_->remote;
    return payload == 0_B ? BufferList{} : BufferList{remote.part(offset, payload)};
  }
  const Receive& receive = message_ && message_->receive ? *message_->receive : receives_->front();
  BufferList list = part_of(receive.buffers, offset, stored_size(payload));
  if (opcode.ieth) {
    list.push_back({.key = request.invalidate_key});
  }
  return list;
}

void Inbound::claim_receive(const wire::DeliveryHeader& early) {
  if (!receives_->is_shared()) {
    const std::size_t place = static_cast<std::uint16_t>(early.receive - completed_);
    receives_->claim(place + (holds_receive() ? 0 : 1));
  }
}

BufferList Inbound::early_targets(const wire::TransportHeaders& request, Bytes payload) const {
  if (receives_->is_shared() || !request.delivery) {
    return {};
  }
  const std::size_t place = static_cast<std::uint16_t>(request.delivery->receive - completed_);
  const Receive* const held = message_ && message_->receive ? &*message_->receive : nullptr;
  const Receive* const receive =
      held != nullptr && place == 0 ? held : receives_->on_chip(place - (held != nullptr ? 1 : 0));
  if (receive == nullptr) {
    return {};
  }
  const BufferList parts = part_of(receive->buffers, Bytes{request.delivery->offset}, payload);
  return total_size(parts) == payload && payload <= qp_->connection.mtu ? parts : BufferList{};
}

std::optional<Inbound::Fault> Inbound::place(const wire::TransportHeaders& request, Bytes payload) {
  const wire::OpcodeInfo& opcode = wire::info(request.opcode);
  const Bytes mtu = qp_->connection.mtu;
  if (opcode.last ? payload > mtu || (!opcode.first && payload == 0_B) : payload != mtu) {
    return Fault::bad_length;
  }
  if (opcode.first) {
    if (!message_) {
      message_ = sim::make_pooled<Message>();
    }
    message_->operation = opcode.operation;
    message_->placed = 0_B;
  }
  const auto fault = opcode.operation == Operation::write ? place_write(request, payload)
                                                          : place_send(request, payload);
  open_ = !fault && !opcode.last;
  if (!fault && opcode.last) {
    finish(request);
  }
  if (!open_ && !holds_receive()) {
    message_.reset();
  }
  return fault;
}

std::optional<Inbound::Fault> Inbound::place_write(const wire::TransportHeaders& request,
                                                   Bytes payload) {
  const wire::OpcodeInfo& opcode = wire::info(request.opcode);
  if (opcode.first) {
    ++shared_->counters.rx_write_requests;
    message_->remote = buffer_of(request.reth);
  }
  const Buffer& whole = message_->remote;
  const Buffer rest = whole.part(message_->placed, whole.size - message_->placed);
  if (whole.size > longest_message || (opcode.last ? payload != rest.size : payload >= rest.size)) {
    return Fault::bad_length;
  }
  if (payload > 0_B) {
    // All that is left is checked, so that a WRITE that would overrun writes nothing.
    const auto address = shared_->mmu.translate(rest, Use::remote_write, qp_->domain);
    if (!address) {
      return Fault::bad_key;
    }
    shared_->effects.scatter.push_back({*address, payload});
  }
  message_->placed += payload;
  return std::nullopt;
}

std::optional<Inbound::Fault> Inbound::place_send(const wire::TransportHeaders& request,
                                                  Bytes payload) {
  const Receive& receive = take_receive();
  const Bytes size = stored_size(payload);
  const BufferList parts = part_of(receive.buffers, message_->placed, size);
  if (total_size(parts) < size) {
    complete(CompletionStatus::local_length_error);
    return Fault::too_long;
  }
  const bool invalidates = wire::info(request.opcode).ieth;
  if (invalidates && !shared_->mmu.may_invalidate(request.invalidate_key, qp_->domain)) {
    complete(CompletionStatus::local_access_error);
    return Fault::bad_key;
  }
  if (!translate_all(shared_->mmu, parts, Use::local_write, receives_->domain(),
                     shared_->effects.scatter)) {
    complete(CompletionStatus::local_protection_error);
    return Fault::bad_receive;
  }
  if (invalidates) {
    shared_->mmu.remove(request.invalidate_key);
  }
  message_->placed += size;
  return std::nullopt;
}

const Receive& Inbound::take_receive() {
  std::optional<Receive>& held = message_->receive;
  return held ? *held : held.emplace(receives_->take());
}

void Inbound::finish(const wire::TransportHeaders& request) {
  const wire::OpcodeInfo& opcode = wire::info(request.opcode);
  const bool is_write = opcode.operation == Operation::write;
  if (is_write && !opcode.immediate) {
    return;
  }
  Cqe& cqe = complete(CompletionStatus::success);
  cqe.opcode = is_write ? WorkOpcode::receive_write : WorkOpcode::receive;
  cqe.size = message_->placed;
  cqe.solicited = request.solicited;
  if (opcode.immediate) {
    cqe.immediate = request.immediate;
  }
  if (opcode.ieth) {
    cqe.invalidated = request.invalidate_key;
  }
  if (opcode.deth) {
    cqe.source_qp = request.deth.source_qp;
  }
  if (qp_->type != QpType::rc) {
    cqe.psn = request.psn;
  }
}

Cqe& Inbound::complete(CompletionStatus status) {
  const std::uint32_t index = take_receive().index;
  message_->receive.reset();
  ++completed_;
  return shared_->effects.completions.emplace_back(
      Cqe{qp_->number, WorkOpcode::receive, status, 0_B, index, qp_->epoch});
}

void Inbound::flush() {
  while (holds_receive() || (!receives_->is_shared() && !receives_->empty())) {
    if (!message_) {
      message_ = sim::make_pooled<Message>();
    }
    complete(CompletionStatus::flushed);
  }
  message_.reset();
  open_ = false;
}

std::optional<std::uint64_t> Inbound::credits() const {
  if (receives_->is_shared()) {
    return std::nullopt;
  }
  return receives_->posted() + (holds_receive() ? 1 : 0);
}

}  // namespace nim::rdma
