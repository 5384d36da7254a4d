#include "nim/rdma/completion_queues.hpp"

#include <algorithm>
#include <stdexcept>
#include <string>
#include <utility>

namespace nim::rdma {

CqNumber CompletionQueues::create(const CqSetup& setup) {
  if (queues_.size() > last_qpn.value) {
    throw std::length_error("24 bits cannot number another completion queue");
  }
  queues_.push_back({setup});
  return {static_cast<std::uint32_t>(queues_.size() - 1)};
}

void CompletionQueues::require(CqNumber cq) const {
  if (cq.value >= queues_.size()) {
    throw std::invalid_argument("there is no completion queue " + std::to_string(cq.value));
  }
}

void CompletionQueues::request_notification(CqNumber cq, bool solicited_only) {
  Notify& notify = queues_.at(cq.value).notify;
  notify = std::max(notify, solicited_only ? Notify::solicited : Notify::any);
}

void CompletionQueues::add(Event event, Cycles ready) {
  ++events_raised_;
  if (events_) {
    pending_.push({.ready = ready, .entry = event});
  }
}

void CompletionQueues::add_due_interrupts(Cycles now) {
  while (const std::optional<Address> vector = interrupts.expire(now)) {
    ++interrupts_raised_;
    pending_.push({.ready = now, .entry = *vector});
  }
}

CompletionQueues::Action CompletionQueues::action() const {
  const Pending& oldest = pending_.front();
  if (!std::holds_alternative<Cqe>(oldest.entry)) {
    return Action::write;
  }
  const Queue& queue = queues_[oldest.cq.value];
  if (queue.overrun) {
    return Action::lose;
  }
  if (queue.written - queue.consumed < queue.setup.ring.blocks) {
    return Action::write;
  }
  if (queue.reading) {
    return Action::await_record;
  }
  return queue.read_for_oldest ? Action::lose : Action::read_record;
}

CompletionQueues::Written CompletionQueues::write(Cycles at) {
  const Pending oldest = pending_.pop();
  if (const Event* const event = std::get_if<Event>(&oldest.entry); event != nullptr && events_) {
    return {{at, events_->setup.ring.address_of(events_->written++), event->encode()}};
  }
  if (const Address* const vector = std::get_if<Address>(&oldest.entry)) {
    return {{at, *vector, sim::Payload::zeros(4_B)}};
  }
  const Cqe& cqe = std::get<Cqe>(oldest.entry);
  Queue& queue = queues_[oldest.cq.value];
  Written written{{at, queue.setup.ring.address_of(queue.written++), cqe.encode()}};
  queue.read_for_oldest = false;
  if (queue.setup.interrupt) {
    interrupts.on_entry(oldest.cq, at);
  }

  const bool urgent = cqe.solicited || cqe.status != CompletionStatus::success;
  if (queue.notify == Notify::any || (queue.notify == Notify::solicited && urgent)) {
    queue.notify = Notify::no;
    add({Event::Kind::completion, oldest.cq.value}, at);
  }
  // From half full on, once for each quarter written, so that a queue that is polled never waits.
  const std::uint64_t size = queue.setup.ring.blocks;
  if (!queue.reading && 2 * (queue.written - queue.consumed) >= size &&
      4 * (queue.written - queue.written_at_read) >= size) {
    written.record = begin_read(oldest.cq);
  }
  return written;
}

Address CompletionQueues::read_record() {
  queues_[pending_.front().cq.value].read_for_oldest = true;
  return begin_read(pending_.front().cq);
}

Address CompletionQueues::begin_read(CqNumber cq) {
  Queue& queue = queues_[cq.value];
  queue.reading = true;
  queue.written_at_read = queue.written;
  being_read_.push(cq);
  ++record_reads_;
  return queue.setup.record;
}

void CompletionQueues::on_record(std::uint64_t consumed) {
  Queue& queue = queues_[being_read_.pop().value];
  queue.reading = false;
  queue.consumed = consumed;
}

Cqe CompletionQueues::lose(Cycles at) {
  const Pending oldest = pending_.pop();
  ++lost_;
  if (!std::exchange(queues_[oldest.cq.value].overrun, true)) {
    ++overruns_;
    add({Event::Kind::cq_overrun, oldest.cq.value}, at);
  }
  return std::get<Cqe>(oldest.entry);
}

void CompletionQueues::report(sim::Statistics& out) const {
  out.count("cq_record_reads", record_reads_);
  out.count("cq_overruns", overruns_);
  out.count("cqes_lost", lost_);
  out.count("events", events_raised_);
  out.count("interrupts", interrupts_raised_);
  out.count("interrupts_held_ns", interrupts.longest_held() / 1_ns);
}

}  // namespace nim::rdma
