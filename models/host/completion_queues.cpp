#include "models/host/completion_queues.hpp"

namespace nim::host {
namespace {

/// Rings take only addresses, so one that must not overrun can be this long.
constexpr std::uint64_t endless_ring = std::uint64_t{1} << 32U;

}  // namespace

CompletionQueue& CompletionQueues::create(std::uint64_t entries, Thread* poller,
                                          std::optional<InterruptSetup> interrupt) {
  require(entries > 0 && entries <= endless_ring, "a completion queue holds 1 to 2^32 entries");
  const CqSetup setup{
      {memory_.allocate(ring_block * entries), entries}, memory_.allocate(atomic_size), interrupt};
  const CqNumber number = device_.create_cq(setup);
  CompletionQueue& cq = cqs_.emplace_back();
  cq.number_ = number;
  cq.ring_ = setup.ring;
  if (poller != nullptr) {
    const auto announce = [this, poller, &cq](Time at) {
      cq.landings_.push(at);
      cpu_.announce(*poller, at);
    };
    memory_.map(setup.ring.base, {.size = ring_block * entries, .announce = announce});
  }
  memory_.map(setup.record, {.size = atomic_size,
                             .read = [&cq](Bytes, Bytes) { return host_word(cq.consumed_); }});
  return cq;
}

void CompletionQueues::open_event_queue(Thread& poller) {
  require(!events_, "the event queue is open already");
  CompletionQueue& events = events_.emplace(CompletionQueue{});
  const Bytes size = ring_block * endless_ring;
  events.ring_ = {memory_.allocate(size), endless_ring};
  memory_.map(events.ring_.base,
              {.size = size, .announce = [this, &poller](Time at) { cpu_.announce(poller, at); }});
  device_.open_event_queue(events.ring_);
}

void CompletionQueues::open_raw_queue(Thread& poller) {
  require(raw_cq_ == nullptr, "the raw queue is open already");
  raw_cq_ = &create(endless_ring, &poller);
  raw_ = {memory_.allocate(RawQueueSetup::slot_size * raw_slots_), raw_slots_, raw_cq_->number_};
  device_.open_raw_queue(raw_);
}

void CompletionQueues::require_own(const CompletionQueue& cq) const {
  require(cq.number_.value < cqs_.size() && &cqs_[cq.number_.value] == &cq,
          "the completion queue belongs to another node");
}

void CompletionQueues::strike_out(Qpn qp, bool shares_receives) {
  for (const CompletionQueue& cq : cqs_) {
    for (std::uint64_t entry = cq.consumed_; entry < cq.consumed_ + cq.ring_.blocks; ++entry) {
      const sim::Payload bytes = memory_.read(cq.ring_.address_of(entry), ring_block);
      if (!Cqe::is_valid(bytes.bytes())) {
        break;
      }
      Cqe cqe = Cqe::decode(bytes.bytes());
      if (cqe.qp == qp && !(shares_receives && is_receive(cqe.opcode))) {
        cqe.qp = {};
        memory_.write(cq.ring_.address_of(entry), cqe.encode());
      }
    }
  }
}

sim::Payload CompletionQueues::next_entry(Thread& thread, CompletionQueue& queue) {
  const Address address = queue.ring_.address_of(queue.consumed_);
  sim::Payload entry = memory_.read(address, ring_block);
  if (!Cqe::is_valid(entry.bytes())) {
    return {};
  }
  memory_.release(address, ring_block);
  ++queue.consumed_;
  if (!queue.landings_.empty()) {
    queue.last_landing_ = queue.landings_.pop();
  }
  ++entries_polled_;
  thread.spend(poll_cost_, Work::poll);
  return entry;
}

std::optional<Event> CompletionQueues::poll_event(Thread& thread) {
  if (!events_) {
    throw std::invalid_argument("the event queue is not open");
  }
  const sim::Payload entry = next_entry(thread, *events_);
  return entry.empty() ? std::nullopt : std::optional(Event::decode(entry.bytes()));
}

std::uint64_t CompletionQueues::raw_frames_polled() const {
  require(raw_cq_ != nullptr, "the raw queue is not open");
  return raw_cq_->consumed_;
}

std::optional<sim::Payload> CompletionQueues::poll_raw(Thread& thread) {
  const std::uint64_t frame_number = raw_frames_polled();
  const sim::Payload entry = next_entry(thread, *raw_cq_);
  if (entry.empty()) {
    return std::nullopt;
  }
  const Address slot = raw_.address_of(frame_number);
  const Bytes size = Cqe::decode(entry.bytes()).size;
  sim::Payload frame = memory_.read(slot, size);
  memory_.release(slot, size);
  return frame;
}

void CompletionQueues::reset() {
  entries_polled_ = 0;
  cqs_.clear();
  events_.reset();
  raw_cq_ = nullptr;
}

}  // namespace nim::host
