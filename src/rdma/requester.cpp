#include "nim/rdma/requester.hpp"

#include <algorithm>
#include <utility>

#include "nim/rdma/go_back_n.hpp"

namespace nim::rdma {
namespace {

using wire::Operation;
using wire::Syndrome;

constexpr std::uint8_t unlimited_rnr_retries = 7;

std::optional<CompletionStatus> fatal_status(Syndrome syndrome) {
  switch (syndrome) {
    case Syndrome::invalid_request:
      return CompletionStatus::remote_invalid_request;
    case Syndrome::remote_access_error:
      return CompletionStatus::remote_access_error;
    case Syndrome::remote_operational_error:
      return CompletionStatus::remote_operation_error;
    default:
      return std::nullopt;
  }
}

}  // namespace

void Requester::post(Wqe wqe, SendTimes times) {
  const Bytes size = wqe.size();
  const Sequence first = window_.end();
  const bool is_tso = wqe.opcode == WorkOpcode::tso;
  const Bytes each = is_tso ? Bytes{wqe.immediate} : qp_->connection.mtu;
  const Bytes longest = is_tso ? wqe.inline_data.size() + std::min(size, each) : size;
  SendWork work{std::move(wqe),
                size,
                first,
                first + packets_for(size, each),
                receives_posted_for_,
                CompletionStatus::success,
                std::move(times)};
  if (failed_) {
    complete(std::move(work), CompletionStatus::flushed);
    return;
  }
  if ((qp_->type == QpType::ud || qp_->type == QpType::raw_packet) &&
      longest > qp_->connection.mtu) {
    work.fault = CompletionStatus::local_length_error;
  }
  receives_posted_for_ += takes_a_receive(work.wqe.opcode) ? 1U : 0U;
  window_.add(std::move(work));
  fail_if_oldest_is_faulty();
}

bool Requester::can_send() const {
  if (rnr_waiting_ || window_.is_at_end()) {
    return false;
  }
  const SendWork& work = window_.current();
  const bool held = work.fault != CompletionStatus::success ||
                    (draining_ && work.first >= window_.sent()) ||
                    (work.wqe.fenced && window_.pulls_in_flight() > 0) ||
                    (work.pulls() && window_.pulls_in_flight() >= qp_->connection.max_rd_atomic);
  return !held && !lacks_credit() &&
         (work.pulls() ? work.end : window_.next() + 1) - window_.acknowledged() <= Psn::window;
}

// With no credit, a message goes as a probe once all before it is acknowledged, when the credits
// are at their freshest. A SEND then risks only its first packet.
bool Requester::lacks_credit() const {
  if (window_.is_at_end() || !is_probe(window_.current())) {
    return false;
  }
  const SendWork& work = window_.current();
  // A SEND that began before there was a limit may have asked for no ACK, and must not await one.
  const bool probe_is_out = window_.next() == work.first + 1 && since_ack_request_ == 0;
  return !window_.is_at_oldest() ||
         (is_send(work.wqe.opcode) && probe_is_out && window_.acknowledged() == work.first);
}

QpWait Requester::wait() const {
  if (window_.is_at_end()) {
    return QpWait::wqes;
  }
  const SendWork& work = window_.current();
  if (window_.pulls_in_flight() > 0 && work.wqe.fenced) {
    return QpWait::fence;
  }
  if (window_.pulls_in_flight() >= qp_->connection.max_rd_atomic && work.pulls()) {
    return QpWait::read_slots;
  }
  return !rnr_waiting_ && lacks_credit() ? QpWait::receive_credits : QpWait::none;
}

Segment Requester::peek() const {
  const SendWork& work = window_.current();
  const bool opens_probe = window_.next() == work.first && is_probe(work);
  return segment_of(*qp_, work, window_.next(),
                    opens_probe || since_ack_request_ + 1 >= shared_->ack_interval);
}

SendTimes& Requester::note_start(Time start) {
  SendTimes& times = window_.current().times;
  if (times.first_start == Time::never()) {
    times.first_start = start;
  } else if (setback_ != Setback::none) {
    (setback_ == Setback::rnr ? times.after_rnr : times.after_loss) += start - times.latest_start;
  }
  times.latest_start = start;
  if (window_.next() >= window_.sent()) {
    setback_ = Setback::none;
  }
  return times;
}

void Requester::advance(const Segment& sent) {
  if (const SendWork& work = window_.current(); window_.sent() == work.first && is_probe(work)) {
    ++shared_->counters.credit_probes;
  }
  const bool resends = recovery_ && sent.sequence_end < window_.sent();
  window_.advance_to(resends ? recovery_->next_to_send(sent.sequence_end, window_.sent())
                             : sent.sequence_end);
  since_ack_request_ = sent.transport.ack_request ? 0 : since_ack_request_ + 1;
}

std::optional<Segment> Requester::copy_of(Sequence sequence) const {
  if (sequence < window_.acknowledged() || sequence >= window_.next()) {
    return std::nullopt;
  }
  const SendWork& work = window_.work_of(sequence);
  return work.pulls() ? std::nullopt : std::optional(segment_of(*qp_, work, sequence, true));
}

SendTimes* Requester::note_resend(const Segment& resend, Time start) {
  if (resend.sequence < window_.acknowledged() || !wire::info(resend.transport.opcode).last) {
    return nullptr;
  }
  SendTimes& times = window_.work_of(resend.sequence).times;
  times.after_loss += start - times.latest_start;
  times.latest_start = start;
  return &times;
}

void Requester::ask_again() {
  static_cast<void>(recovery().on_timeout());
  go_back();
}

void Requester::refuse_next(CompletionStatus status) {
  window_.current().fault = status;
  fail_if_oldest_is_faulty();
}

void Requester::on_request_sent(Sequence end) {
  if (qp_->type == QpType::rc) {
    answer_owed_ = std::max(answer_owed_, end);
  } else if (!failed_) {
    static_cast<void>(acknowledge_before(end));
    fail_if_oldest_is_faulty();
  }
}

void Requester::on_response(const wire::TransportHeaders& response, Bytes payload) {
  const wire::OpcodeInfo& opcode = wire::info(response.opcode);
  const Syndrome syndrome = response.aeth.syndrome;
  const bool is_ack = opcode.operation == Operation::ack;
  const Sequence sequence = window_.sequence_of(response.psn);
  if (sequence >= window_.sent()) {
    // A responder may send its last ACK again to give more credits.
    if (is_ack && wire::is_ack(syndrome) && response.psn + 1 == window_.oldest_unacknowledged()) {
      on_credits(syndrome);
    }
    ++shared_->counters.ignored_responses;
    return;
  }
  if (is_ack && !wire::is_ack(syndrome)) {
    on_nak(syndrome, sequence);
  } else if (!acknowledge_before(is_ack ? sequence + 1 : sequence)) {
    const LossRecovery::Resend answer = recovery().on_implied_nak();
    shared_->counters.implied_nak_seq_err += answer != LossRecovery::Resend::nothing ? 1U : 0U;
    resend(answer);
  } else if (is_ack) {
    on_credits(syndrome);
  } else if (opcode.aeth && !wire::is_ack(syndrome)) {
    fail(CompletionStatus::bad_response, 0);
  } else {
    on_pulled_data(opcode, payload);
    if (opcode.aeth) {
      on_credits(syndrome);
    }
  }
  fail_if_oldest_is_faulty();
}

bool Requester::acknowledge_before(Sequence end) {
  while (window_.acknowledged() < end) {
    if (window_.oldest().pulls()) {
      return false;
    }
    move_window(std::min(end, window_.oldest().end));
  }
  return true;
}

void Requester::on_pulled_data(const wire::OpcodeInfo& opcode, Bytes payload) {
  const SendWork& work = window_.oldest();
  const Bytes offset = qp_->connection.mtu * (window_.acknowledged() - work.first);
  const Bytes size = std::min(qp_->connection.mtu, work.size - offset);
  // A reply that was asked for again may open with any opcode, so only its end is held to one.
  const bool fits = opcode.operation == Operation::atomic_ack
                        ? is_atomic(work.wqe.opcode)
                        : work.wqe.opcode == WorkOpcode::read && payload == size &&
                              opcode.last == (window_.acknowledged() + 1 == work.end);
  if (!fits) {
    fail(CompletionStatus::bad_response, 0);
  } else if (!translate_all(shared_->mmu, part_of(work.wqe.local, offset, size), Use::local_write,
                            qp_->domain, shared_->effects.scatter)) {
    fail(CompletionStatus::local_protection_error, 0);
  } else {
    move_window(window_.acknowledged() + 1);
  }
}

// Credits count from the messages that the ACK covers. Its MSN may be later still, so this never
// overstates them. A receive cannot be taken back, so neither can a promise.
void Requester::on_credits(Syndrome syndrome) {
  if (syndrome == Syndrome::ack_no_credit_info) {
    receive_limit_ = no_limit;
    return;
  }
  const std::uint64_t taken =
      window_.empty() ? receives_posted_for_ : window_.oldest().receives_before;
  const std::uint64_t promised = taken + credits_of(wire::code_of(syndrome));
  receive_limit_ = receive_limit_ == no_limit ? promised : std::max(receive_limit_, promised);
}

void Requester::on_nak(Syndrome syndrome, Sequence sequence) {
  const auto fatal = fatal_status(syndrome);
  const bool rnr = wire::is_rnr_nak(syndrome);
  if (!fatal && !rnr && syndrome != Syndrome::sequence_error) {
    ++shared_->counters.ignored_responses;
    return;
  }
  // An unfinished READ or atomic stops this short; going back then asks for it again.
  static_cast<void>(acknowledge_before(sequence));
  if (fatal) {
    fail(*fatal, window_.place_of(sequence));
  } else if (!rnr) {
    ++shared_->counters.packet_seq_err;
    resend(recovery().on_nak(sequence, window_.acknowledged(), rnr_waiting_));
  } else if (!rnr_waiting_) {
    recovery().on_rnr_nak();
    ++shared_->counters.rnr_nak_retry_err;
    const std::uint8_t limit = qp_->connection.rnr_retry;
    if (limit != unlimited_rnr_retries && rnr_retries_++ == limit) {
      fail(CompletionStatus::rnr_retries_exceeded, window_.place_of(sequence));
      return;
    }
    rnr_waiting_ = true;
    go_back();
    shared_->effects.rnr_wait = rnr_delay(wire::code_of(syndrome));
  }
}

void Requester::on_timer() {
  if (!std::exchange(rnr_waiting_, false)) {
    shared_->effects.timed_out = true;
    resend(recovery().on_timeout());
    shared_->counters.local_ack_timeout_err += failed_ ? 0U : 1U;
  }
}

void Requester::move_window(Sequence acked) {
  retries_ = 0;
  rnr_retries_ = 0;
  if (recovery_) {
    recovery_->on_ack(acked);
  }
  shared_->effects.restart_timer = true;
  if (window_.acknowledge(acked)) {
    complete(window_.take_oldest(), CompletionStatus::success);
  }
}

LossRecovery& Requester::recovery() {
  if (!recovery_) {
    recovery_ = shared_->own_recovery ? shared_->own_recovery() : std::make_unique<GoBackN>();
  }
  return *recovery_;
}

void Requester::resend(LossRecovery::Resend resend) {
  using enum LossRecovery::Resend;
  if (resend == nothing || (resend == retry && rnr_waiting_)) {
    return;  // In an RNR wait it has gone back already.
  }
  if (resend == retry && retries_++ == qp_->connection.retry_count) {
    fail(CompletionStatus::retries_exceeded, 0);
  } else {
    go_back();
  }
}

void Requester::go_back() {
  window_.go_back();
  answer_owed_ = window_.acknowledged();
  since_ack_request_ = 0;
  setback_ = rnr_waiting_ ? Setback::rnr : Setback::loss;
  shared_->effects.discard_requests = true;
}

void Requester::complete(SendWork&& work, CompletionStatus status) {
  if (qp_->send_log != nullptr) {
    qp_->send_log->push(std::move(work.times));
  }
  const bool success = status == CompletionStatus::success;
  if (work.wqe.signalled || !success) {
    shared_->effects.completions.push_back({qp_->number, work.wqe.opcode, status,
                                            success ? work.size : 0_B, work.wqe.index, qp_->epoch});
  }
}

void Requester::fail_if_oldest_is_faulty() {
  if (!window_.empty() && window_.oldest().fault != CompletionStatus::success) {
    fail(window_.oldest().fault, 0);
  }
}

void Requester::fail(CompletionStatus status, std::size_t culprit) {
  if (failed_) {
    return;
  }
  for (std::size_t index = 0; !window_.empty(); ++index) {
    complete(window_.take_oldest(), index == culprit ? status : CompletionStatus::flushed);
  }
  window_.abandon();
  go_back();
  rnr_waiting_ = false;
  failed_ = true;
}

}  // namespace nim::rdma
