#include "nim/rdma/responder.hpp"

#include <utility>

namespace nim::rdma {
namespace {

using wire::Operation;
using wire::Syndrome;

Buffer word_of(const wire::AtomicEth& atomic) {
  return {{atomic.address}, atomic_size, atomic.key};
}

Syndrome nak_for(Inbound::Fault fault) {
  if (fault == Inbound::Fault::bad_key) {
    return Syndrome::remote_access_error;
  }
  return fault == Inbound::Fault::bad_receive ? Syndrome::remote_operational_error
                                              : Syndrome::invalid_request;
}

}  // namespace

bool Responder::is_next(const wire::TransportHeaders& request) const {
  return !failed_ &&
         (ahead(request.psn) == 0 || (qp_->type != QpType::rc && wire::info(request.opcode).first));
}

bool Responder::lacks_receive_for(const wire::TransportHeaders& request) const {
  return inbound_.lacks_receive_for(wire::info(request.opcode)) && is_next(request);
}

BufferList Responder::targets(const wire::TransportHeaders& request, Bytes payload) const {
  const wire::OpcodeInfo& opcode = wire::info(request.opcode);
  if (opcode.operation == Operation::read_request) {
    const std::uint32_t distance = ahead(request.psn);
    const bool checked = request.reth.length > 0 && (distance == 0 || distance >= Psn::window);
    return checked ? BufferList{{.key = request.reth.key}} : BufferList{};
  }
  if (!is_next(request)) {
    return {};
  }
  return opcode.atomic_eth ? BufferList{word_of(request.atomic)}
                           : inbound_.targets(request, payload);
}

std::optional<Sequence> Responder::early(const wire::TransportHeaders& request) const {
  const std::uint32_t distance = ahead(request.psn);
  return distance > 0 && distance < Psn::window && !failed_ ? std::optional(expected_ + distance)
                                                            : std::nullopt;
}

std::optional<WriteAhead> Responder::open_write() const {
  const std::optional<Buffer> rest = inbound_.rest_of_write();
  return rest ? std::optional(WriteAhead{expected_, *rest}) : std::nullopt;
}

// What would be refused in its turn is left for then.
BufferList Responder::early_targets(const wire::TransportHeaders& request, Bytes payload,
                                    Sequence sequence, const WriteAhead& write) const {
  const Bytes mtu = qp_->connection.mtu;
  const Bytes offset = mtu * (sequence - write.from);
  const Bytes left = excess(write.rest.size, offset);
  const bool fits = payload == std::min(left, mtu) && write.rest.size <= longest_message &&
                    wire::info(request.opcode).last == (left <= mtu);
  if (!fits || !is_enabled(Operation::write) ||
      !shared_->mmu.translate(write.rest, Use::remote_write, qp_->domain)) {
    return {};
  }
  return {write.rest.part(offset, payload)};
}

Cause* Responder::on_request(const wire::TransportHeaders& request, Bytes payload) {
  if (failed_) {
    return nullptr;
  }
  if (qp_->type != QpType::rc) {
    on_unreliable(request, payload);
    return nullptr;
  }
  const std::uint32_t distance = ahead(request.psn);
  if (distance == 0) {
    return on_expected(request, payload);
  }
  // A requester may be a whole window ahead of its oldest PSN, which can then come again.
  if (distance < Psn::window) {
    ++shared_->counters.out_of_sequence;
    return std::exchange(nak_sent_, true) ? nullptr : nak(Syndrome::sequence_error);
  }
  ++shared_->counters.duplicate_request;
  // With nothing carried out, there is no PSN to acknowledge. One from before the connection began
  // wraps round to a sequence that no READ or atomic has.
  return expected_ == 0 ? nullptr : on_duplicate(request, expected_ - (Psn::modulus - distance));
}

bool Responder::is_enabled(Operation operation) const {
  const Access& access = qp_->connection.access;
  if (operation == Operation::send) {
    return true;
  }
  if (operation == Operation::write) {
    return access.remote_write;
  }
  return operation == Operation::read_request ? access.remote_read : access.remote_atomic;
}

// In the order of the standard: opcode sequence, opcode allowed, resources, length, R_Key.
Cause* Responder::on_expected(const wire::TransportHeaders& request, Bytes payload) {
  const wire::OpcodeInfo& opcode = wire::info(request.opcode);
  nak_sent_ = false;
  if (!inbound_.follows(opcode) || !is_enabled(opcode.operation)) {
    return refuse(Syndrome::invalid_request);
  }
  if (opcode.operation == Operation::read_request) {
    return on_read(request.reth);
  }
  return opcode.atomic_eth ? on_atomic(request.atomic) : on_data(request, payload);
}

Cause* Responder::on_data(const wire::TransportHeaders& request, Bytes payload) {
  const wire::OpcodeInfo& opcode = wire::info(request.opcode);
  if (inbound_.lacks_receive_for(opcode)) {
    ++shared_->counters.out_of_buffer;
    nak_sent_ = true;
    return nak(wire::rnr_nak_with(qp_->connection.rnr_timer));
  }
  if (const auto fault = inbound_.place(request, payload)) {
    return refuse(nak_for(*fault));
  }
  ++expected_;
  if (opcode.last) {
    completed_ = completed_ + 1;
  }
  return request.ack_request ? responses.acknowledge(expected_ - 1, ack()) : nullptr;
}

Cause* Responder::on_read(const wire::Reth& reth) {
  ++shared_->counters.rx_read_requests;
  const Buffer source = buffer_of(reth);
  if (!responses.has_room() || source.size > longest_message) {
    return refuse(Syndrome::invalid_request);
  }
  if (!may_read(source)) {
    return refuse(Syndrome::remote_access_error);
  }
  const Sequence first = expected_;
  expected_ += packets_for(source.size, qp_->connection.mtu);
  completed_ = completed_ + 1;
  return responses.answer({first, expected_, source}, ack());
}

Cause* Responder::on_atomic(const wire::AtomicEth& atomic) {
  ++shared_->counters.rx_atomic_requests;
  const Buffer word = word_of(atomic);
  if (!responses.has_room() || atomic.address % atomic_size.value != 0) {
    return refuse(Syndrome::invalid_request);
  }
  const auto address = shared_->mmu.translate(word, Use::remote_atomic, qp_->domain);
  if (!address) {
    return refuse(Syndrome::remote_access_error);
  }
  const Sequence sequence = expected_++;
  shared_->effects.atomic = {*address, sequence};
  completed_ = completed_ + 1;
  return responses.answer({.first = sequence, .end = expected_, .is_atomic = true}, ack());
}

Cause* Responder::on_duplicate(const wire::TransportHeaders& request, Sequence sequence) {
  const wire::OpcodeInfo& opcode = wire::info(request.opcode);
  if (opcode.operation != Operation::read_request && !opcode.atomic_eth) {
    return request.ack_request ? responses.acknowledge(expected_ - 1, ack()) : nullptr;
  }
  const Responses::Pull* const known = responses.remembered(sequence);
  if (known != nullptr && known->is_atomic && opcode.atomic_eth) {
    return responses.answer_again(*known, ack());
  }
  if (known != nullptr && !known->is_atomic && !opcode.atomic_eth) {
    const Buffer part = buffer_of(request.reth);
    const Buffer& whole = known->source;
    const Sequence end = sequence + packets_for(part.size, qp_->connection.mtu);
    const bool within = part.key == whole.key && part.address >= whole.address &&
                        part.size <= whole.size &&
                        part.address - whole.address <= whole.size - part.size && end <= known->end;
    if (within) {
      return responses.answer_again({sequence, end, part}, ack());
    }
  }
  ++shared_->counters.ignored_duplicates;
  return nullptr;
}

void Responder::on_unreliable(const wire::TransportHeaders& request, Bytes payload) {
  const wire::OpcodeInfo& opcode = wire::info(request.opcode);
  const bool in_order = is_next(request);
  shared_->counters.out_of_sequence += qp_->type == QpType::uc && ahead(request.psn) != 0 ? 1U : 0U;
  if (opcode.first) {
    inbound_.abandon();
  }
  std::optional<Drop> drop;
  if (!in_order || !inbound_.follows(opcode)) {
    drop = Drop::unreliable_gap;
  } else if (!is_enabled(opcode.operation)) {
    drop = Drop::unreliable_refused;
  } else if (inbound_.lacks_receive_for(opcode)) {
    ++shared_->counters.out_of_buffer;
    drop = Drop::unreliable_no_receive;
  } else if (const auto fault = inbound_.place(request, payload)) {
    drop = Drop::unreliable_refused;
    if (fault == Inbound::Fault::bad_receive) {
      enter_error(Syndrome::remote_operational_error);
    }
  }
  expected_ += ahead(request.psn) + 1;
  if (drop) {
    shared_->counters.count(*drop);
    inbound_.abandon();
  }
}

bool Responder::may_read(const Buffer& source) const {
  return source.size == 0_B ||
         shared_->mmu.translate(source, Use::remote_read, qp_->domain).has_value();
}

wire::Aeth Responder::ack() const {
  const auto credits = qp_->connection.gives_credits ? inbound_.credits() : std::nullopt;
  return {credits ? ack_with_credits(*credits) : Syndrome::ack_no_credit_info, completed_};
}

Cause* Responder::nak(Syndrome syndrome) {
  return responses.acknowledge(expected_, {syndrome, completed_});
}

Cause* Responder::refuse(Syndrome syndrome) {
  enter_error(syndrome);
  return nak(syndrome);
}

void Responder::refuse_next_response() {
  if (!failed_) {
    enter_error(Syndrome::remote_access_error);
  }
  responses.replace_all_with(Syndrome::remote_access_error);
}

// What was answered before the error still leaves, ahead of the NAK.
void Responder::enter_error(Syndrome syndrome) {
  failed_ = true;
  inbound_.flush();
  if (syndrome == Syndrome::remote_access_error) {
    ++shared_->counters.resp_remote_access_errors;
    shared_->effects.event = Event::Kind::qp_access_error;
  } else {
    shared_->effects.event = syndrome == Syndrome::invalid_request ? Event::Kind::qp_invalid_request
                                                                   : Event::Kind::qp_fatal;
  }
}

void Responder::flush() {
  if (!std::exchange(failed_, true)) {
    responses.clear();
    shared_->effects.discard_responses = true;
  }
  inbound_.flush();
}

}  // namespace nim::rdma
