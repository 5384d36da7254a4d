#include "models/host/tcp/napi.hpp"

#include <algorithm>
#include <utility>

#include "models/host/tcp/socket.hpp"

namespace nim::host::tcp {
namespace {

/// Completions that one poll takes, as in Linux.
constexpr int poll_budget = 64;

}  // namespace

Napi::Napi(Kernel& kernel, Thread* application)
    : kernel_(kernel),
      thread_(kernel.host.cpu.spawn_in_kernel([this](Thread&) { return run(); }, application)),
      cq_(open_cq()),
      queue_(open_ring(application == nullptr)) {}

CompletionQueue& Napi::open_cq() {
  constexpr std::uint64_t never_half_full = std::uint64_t{1} << 32U;
  Host& host = kernel_.host;
  const Address vector = host.memory.allocate(4_B);
  const auto on_interrupt = [this](Time landing) {
    interrupts_.push(landing + kernel_.scaled(kernel_.config.costs.interrupt_latency));
    kernel_.host.cpu.announce(thread_, interrupts_.back());
  };
  host.memory.map(vector, {.size = 4_B,
                           .write = [](Bytes, const sim::Payload&, Time) { return false; },
                           .announce = on_interrupt});
  return host.verbs.create_cq(
      never_half_full,
      InterruptSetup{vector, kernel_.config.interrupt_interval, kernel_.config.interrupt_frames});
}

// The module writes each frame's headers and then its payload, either in several pieces.
RawQueueNumber Napi::open_ring(bool joins_rss) {
  Host& host = kernel_.host;
  const Bytes payloads = RawQueueSetup::slot_size * kernel_.ring_slots;
  const Bytes size = payloads + (RawQueueSetup::header_slot_size * kernel_.ring_slots);
  const Address base = host.memory.allocate(size);
  const auto land = [this, payloads](Bytes offset, const sim::Payload& data, Time) {
    if (offset < payloads) {
      ring_.back().payload.append(data);
    } else if (offset % RawQueueSetup::header_slot_size == 0_B) {
      ring_.push({data});
    } else {
      ring_.back().headers.append(data);
    }
    return false;
  };
  host.memory.map(base, {.size = size, .write = land});
  return host.verbs.open_tcp_queue({base, kernel_.ring_slots, cq_.number()}, joins_rss);
}

std::uint64_t Napi::attach(OnCompletion handler) {
  handlers_.push_back(std::move(handler));
  return handlers_.size() - 1;
}

std::size_t Napi::add_timer(Socket& socket) {
  if (timed_.size() == timers_.capacity()) {
    const sim::Deadlines old = std::exchange(timers_, sim::Deadlines(2 * timed_.size()));
    for (std::size_t timer = 0; timer < timed_.size(); ++timer) {
      timers_.set(timer, old.of(timer));
    }
  }
  timed_.push_back(&socket);
  return timed_.size() - 1;
}

void Napi::set_timer(std::size_t timer, Time deadline) {
  if (timers_.of(timer) != deadline) {
    timers_.set(timer, deadline);
    kernel_.host.cpu.set_alarm(thread_, next_work());
  }
}

Time Napi::next_work() const {
  return is_polling_ ? thread_.now()
                     : std::min(timers_.earliest(),
                                interrupts_.empty() ? Time::never() : interrupts_.front());
}

Time Napi::run() {
  if (!is_polling_ && !interrupts_.empty() && interrupts_.front() <= thread_.now()) {
    interrupts_.pop();
    thread_.spend(kernel_.scaled(kernel_.config.costs.interrupt), Work::interrupts);
    is_polling_ = true;
  }
  if (is_polling_) {
    poll();
  }
  // The thread's own time has run ahead of the ACKs that may yet stop a timer.
  while (timers_.earliest() <= thread_.woken()) {
    timed_[timers_.earliest_slot()]->on_timer(thread_);
  }
  return next_work();
}

void Napi::poll() {
  Verbs& verbs = kernel_.host.verbs;
  int polled = 0;
  for (; polled < poll_budget; ++polled) {
    const std::optional<WorkCompletion> completion = verbs.poll(thread_, cq_);
    if (!completion) {
      break;
    }
    if (completion->cqe.opcode == WorkOpcode::receive_segment) {
      receive(completion->cqe);
    } else {
      handlers_[completion->id](thread_);
    }
  }
  for (Batch& batch : batches_) {
    flush(batch);
  }
  if ((taken_ - returned_) * 8 >= kernel_.ring_slots) {
    returned_ = taken_;
    verbs.return_raw_slots(thread_, queue_, taken_);
  }
  if (polled < poll_budget) {
    is_polling_ = false;
    verbs.arm_interrupt(thread_, cq_);
  }
}

void Napi::receive(const Cqe& cqe) {
  Landed frame = ring_.pop();
  ++taken_;
  ++kernel_.counters.in_segs;
  const std::span<const std::uint8_t> bytes = frame.headers.bytes();
  const wire::TcpLayout layout = wire::find_tcp(bytes).value_or(wire::TcpLayout{});
  const auto found = kernel_.sockets.find(wire::flow_of(bytes, layout));
  const bool is_known = found != kernel_.sockets.end();
  thread_.spend(
      kernel_.scaled(kernel_.config.costs.packet, is_known && found->second->is_far_from(thread_)),
      Work::packets);
  if (cqe.bad_checksum || !is_known) {
    ++(cqe.bad_checksum ? kernel_.counters.in_csum_errors : kernel_.counters.no_socket);
    return;
  }
  const wire::TcpHeader header = wire::read_tcp(bytes, layout);
  const Bytes size = frame.payload.size();
  Batch& batch =
      batch_for(*found->second, header, wire::ecn_of(bytes, layout) == wire::Ecn::congestion, size);
  const bool is_short = !batch.parts.empty() && size < batch.parts.front().size();
  if (size > 0_B) {
    batch.parts.push_back(std::move(frame.payload));
    batch.size += size;
    batch.header.push = header.push;
  }
  if (!kernel_.config.gro || size == 0_B || is_short || header.push || header.cwr ||
      batch.size + size > kernel_.config.batch) {
    flush(batch);
  }
}

Napi::Batch& Napi::batch_for(Socket& socket, const wire::TcpHeader& header, bool is_marked,
                             Bytes size) {
  auto batch = std::ranges::find(batches_, &socket, &Batch::socket);
  if (batch != batches_.end()) {
    const wire::TcpHeader& first = batch->header;
    if (size > 0_B && size <= batch->parts.front().size() && is_marked == batch->is_marked &&
        header.sequence == static_cast<std::uint32_t>(first.sequence + batch->size.value) &&
        header.acknowledgement == first.acknowledgement && header.ece == first.ece && !header.cwr) {
      batch->header.window = header.window;
      return *batch;
    }
    flush(*batch);
  }
  batch = std::ranges::find(batches_, nullptr, &Batch::socket);
  Batch& fresh = batch != batches_.end() ? *batch : batches_.emplace_back();
  fresh.socket = &socket;
  fresh.header = header;
  fresh.is_marked = is_marked;
  fresh.size = 0_B;
  return fresh;
}

void Napi::flush(Batch& batch) {
  if (Socket* const socket = std::exchange(batch.socket, nullptr)) {
    kernel_.counters.gro_batches += batch.parts.empty() ? 0U : 1U;
    socket->on_arrival(thread_, {batch.header, batch.is_marked, batch.parts});
    batch.parts.clear();
  }
}

}  // namespace nim::host::tcp
