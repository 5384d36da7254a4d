#include "models/host/verbs.hpp"

#include <stdexcept>
#include <utility>

namespace nim::host {
namespace {

std::uint8_t checked_entries(std::uint32_t list_entries) {
  require(list_entries >= 1 && list_entries <= max_list_entries,
          "a receive's list must be allowed 1 to 14 entries");
  return static_cast<std::uint8_t>(list_entries);
}

/// Epochs come round again, so twice in each round a QP's unpolled completions are struck out.
constexpr unsigned resets_between_sweeps = 128;

}  // namespace

void Verbs::require_own(const QueuePair& qp) const {
  require(qps_.find(qp.number_.value) == &qp, "the QP belongs to another node");
}

void Verbs::require_own(const SharedReceiveQueue& srq) const {
  require(srq.number_.value < srqs_.size() && &srqs_[srq.number_.value] == &srq,
          "the shared receive queue belongs to another node");
}

MemoryKey Verbs::register_region(Address address, Bytes size, Access access,
                                 RegionOptions options) {
  return options.key.value_or(register_regions(address, size, 1, access, options)[0]);
}

KeyRange Verbs::register_regions(Address address, Bytes size, std::uint32_t count, Access access,
                                 RegionOptions options) {
  require(access.local_write || (!access.remote_write && !access.remote_atomic),
          "remote write or atomic access to a region needs local write access too");
  const Region first{address,
                     size,
                     options.physical.value_or(address),
                     access,
                     options.domain,
                     options.page_size,
                     options.key,
                     options.function};
  const KeyRange keys = device_.register_regions(first, count);
  setup_time().pay_for_regions(first, count);
  return keys;
}

AddressHandle Verbs::create_address(const wire::Route& route) {
  const AddressHandle handle = device_.create_address(route);
  writer_.set_addresses(handle.value + 1);
  return handle;
}

SharedReceiveQueue& Verbs::create_srq(std::uint32_t depth, std::uint32_t list_entries,
                                      ProtectionDomain domain) {
  require(depth > 0 && depth <= max_depth, "a shared receive queue holds 1 to 2^24 requests");
  SharedReceiveQueue srq;
  srq.list_entries_ = checked_entries(list_entries);
  const std::uint8_t blocks = receive_blocks(list_entries);
  srq.receives_ = RingWriter(memory_, depth, blocks);
  srq.number_ = device_.create_srq({srq.receives_.ring(), blocks}, domain);
  return srqs_.emplace_back(std::move(srq));
}

void Verbs::arm_srq(const SharedReceiveQueue& srq, std::uint32_t limit) {
  require_own(srq);
  require(limit <= srq.receives_.depth(), "a shared receive queue's limit is above its depth");
  device_.arm_srq(srq.number_, limit);
}

Qpn Verbs::reserve_qps(std::uint32_t count, std::optional<Qpn> first) {
  return device_.reserve_qps(count, first);
}

QueuePair& Verbs::create_qp(const QpOptions& options) {
  require(options.send_cq != nullptr, "a QP needs a send_cq");
  require(options.send_depth <= max_depth && options.receive_depth <= max_depth,
          "a work queue holds 2^24 requests at most");
  const CompletionQueue* const receive_cq =
      options.receive_cq != nullptr ? options.receive_cq : options.send_cq;
  completions_.require_own(*options.send_cq);
  completions_.require_own(*receive_cq);
  if (options.srq != nullptr) {
    require_own(*options.srq);
  }
  QueuePair qp;
  qp.type_ = options.type;
  qp.srq_ = options.srq;
  qp.list_entries_ = checked_entries(options.receive_entries);
  const std::uint8_t blocks = receive_blocks(qp.list_entries_);
  qp.sends_ = RingWriter(memory_, options.send_depth, max_wqe_blocks);
  qp.receives_ = RingWriter(memory_, qp.srq_ != nullptr ? 0 : options.receive_depth, blocks);
  qp.number_ =
      device_.create_qp({.send = qp.sends_.ring(),
                         .receive{qp.receives_.ring(), blocks},
                         .send_cq = options.send_cq->number(),
                         .receive_cq = receive_cq->number(),
                         .type = options.type,
                         .domain = options.domain,
                         .srq = qp.srq_ != nullptr ? std::optional(qp.srq_->number_) : std::nullopt,
                         .number = options.number,
                         .send_log = options.send_log,
                         .function = options.function});
  setup_time().pay_for_creation();
  const std::uint32_t number = qp.number_.value;
  return qps_.make(number, std::move(qp));
}

void Verbs::modify_qp(QueuePair& qp, QpState state, const Connection& connection) {
  require_own(qp);
  device_.modify_qp(qp.number_, state, connection);
  setup_time().pay_for_change();
  if (state == QpState::reset) {
    if (++qp.epoch_.value % resets_between_sweeps == 0) {
      completions_.strike_out(qp.number_, qp.srq_ != nullptr);
    }
    qp.sends_.clear(memory_);
    qp.receives_.clear(memory_);
  } else if (qp.state_ == QpState::rtr && state == QpState::rts) {
    qp.may_read_ = connection.max_rd_atomic > 0;
  }
  changed({qp.number_, qp.type_, std::exchange(qp.state_, state), state}, connection);
}

void Verbs::connect(QueuePair& qp, const Connection& connection) {
  require(qp.state_ == QpState::reset, "only a QP in RESET can be connected");
  try {
    for (const QpState state : {QpState::init, QpState::rtr, QpState::rts}) {
      modify_qp(qp, state, connection);
    }
  } catch (const std::invalid_argument&) {
    modify_qp(qp, QpState::reset);
    throw;
  }
}

QpState Verbs::query_qp(const QueuePair& qp) const {
  require_own(qp);
  return device_.query_qp(qp.number_);
}

void Verbs::prepost_receives(QueuePair& qp, std::span<const ReceiveRequest> requests) {
  require_own(qp);
  device_.preload_receives(qp.number_, writer_.write_receives(qp, requests));
}

void Verbs::prepost_receives(SharedReceiveQueue& srq, std::span<const ReceiveRequest> requests) {
  require_own(srq);
  device_.preload_receives(srq.number_, writer_.write_receives(srq, requests));
}

void Verbs::post_sends(Thread& thread, QueuePair& qp, std::span<const SendRequest> requests) {
  require_own(qp);
  sim::Payload last = writer_.write_sends(qp, requests);
  thread.spend(config_.cpu.post_cost * requests.size(), Work::post);
  if (config_.cpu.blueflame && requests.size() == 1) {
    ring(thread, Register::blueflame, std::move(last));
  } else {
    ring(thread, Register::send_doorbell,
         Doorbell{qp.number_.value, qp.sends_.count(), qp.epoch_}.encode());
  }
}

void Verbs::post_receives(Thread& thread, QueuePair& qp, std::span<const ReceiveRequest> requests) {
  require_own(qp);
  writer_.write_receives(qp, requests);
  thread.spend(config_.cpu.post_cost * requests.size(), Work::post);
  ring(thread, Register::receive_doorbell,
       Doorbell{qp.number_.value, qp.receives_.count(), qp.epoch_}.encode());
}

void Verbs::post_receives(Thread& thread, SharedReceiveQueue& srq,
                          std::span<const ReceiveRequest> requests) {
  require_own(srq);
  writer_.write_receives(srq, requests);
  thread.spend(config_.cpu.post_cost * requests.size(), Work::post);
  ring(thread, Register::shared_receive_doorbell,
       Doorbell{srq.number_.value, srq.receives_.count()}.encode());
}

void Verbs::request_notification(Thread& thread, const CompletionQueue& cq, bool solicited_only) {
  completions_.require_own(cq);
  require(completions_.has_event_queue(), "a notification needs the event queue to be open");
  ring(thread, solicited_only ? Register::notify_solicited : Register::notify_any,
       Doorbell{cq.number().value}.encode());
}

void Verbs::return_raw_slots(Thread& thread) {
  return_raw_slots(thread, {}, completions_.raw_frames_polled());
}

void Verbs::return_raw_slots(Thread& thread, RawQueueNumber queue, std::uint64_t taken) {
  ring(thread, Register::raw_doorbell,
       Doorbell{queue.value, static_cast<std::uint32_t>(taken)}.encode());
}

void Verbs::arm_interrupt(Thread& thread, const CompletionQueue& cq) {
  completions_.require_own(cq);
  ring(thread, Register::arm_interrupt,
       Doorbell{cq.number().value, static_cast<std::uint32_t>(cq.consumed())}.encode());
}

void Verbs::ring(Thread& thread, Register target, sim::Payload data) {
  thread.spend(config_.cpu.doorbell_cost, Work::doorbell);
  cpu_.write_register(thread, target, std::move(data));
}

std::optional<WorkCompletion> Verbs::poll(Thread& thread, CompletionQueue& cq) {
  completions_.require_own(cq);
  for (auto entry = completions_.next_entry(thread, cq); !entry.empty();
       entry = completions_.next_entry(thread, cq)) {
    const Cqe cqe = Cqe::decode(entry.bytes());
    if (cqe.opcode == WorkOpcode::receive_segment) {
      return WorkCompletion{.cqe = cqe};
    }
    if (cqe.qp == Qpn{}) {
      continue;  // A reset has struck it out.
    }
    QueuePair& qp = *qps_.find(cqe.qp.value);
    if (is_receive(cqe.opcode) && qp.srq_ != nullptr) {
      return WorkCompletion{qp.srq_->receives_.retire(memory_, cqe.index), cqe};
    }
    // A reset has discarded the QP's own requests, and so their completions.
    if (cqe.epoch == qp.epoch_) {
      return WorkCompletion{is_receive(cqe.opcode) ? qp.receives_.retire(memory_, cqe.index)
                                                   : qp.sends_.retire_through(memory_, cqe.index),
                            cqe};
    }
  }
  return std::nullopt;
}

void Verbs::reset() {
  completions_.reset();
  writer_.set_addresses(0);
  domains_ = 0;
  srqs_.clear();
  qps_ = {};
}

}  // namespace nim::host
