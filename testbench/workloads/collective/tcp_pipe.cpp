#include "testbench/workloads/collective/tcp_pipe.hpp"

#include <algorithm>
#include <cstring>
#include <span>
#include <utility>

#include <fmt/core.h>

namespace nim::workloads::collective {
namespace {

/// An empty one takes a byte, or nothing would tell of it.
Bytes length_in_stream(const Slice& slice) { return std::max(slice.range.size(), 1_B); }

}  // namespace

SocketThreads::SocketThreads(const Cluster& cluster, system::Agent<Meter>& owner,
                             RateQueue& its_wire, std::uint32_t connections,
                             system::StartContext& context)
    : rank(owner), wire(its_wire) {
  while (sets_.size() < cluster.socket_threads(connections)) {
    const auto serve = [this, index = sets_.size()](host::Thread& thread) {
      return sets_[index].serve() ? thread.now() : Time::never();
    };
    tcp::SocketSet& set =
        sets_.emplace_back(rank.node, rank.node.host.cpu.spawn(serve, Time::never()));
    for (std::uint32_t plane = 0; plane < cluster.planes; ++plane) {
      set.use_lane(cluster.config.qp_settings(plane).lane(), context);
    }
  }
}

TcpPipe::TcpPipe(const Shared& shared, SocketThreads& from, SocketThreads& to, PipeLoad load,
                 std::uint64_t seed)
    : shared_(shared), from_(from), to_(to), slots_(shared.config().slots_for(load.largest)) {
  for (std::uint32_t lane = 0; lane < shared.cluster.lanes() && lane < load.slices; ++lane) {
    tcp::End::join(sending_.emplace_back(from.next_sender(), *this, lane),
                   receiving_.emplace_back(to.next_receiver(), *this, lane),
                   {.lane = shared.config().qp_settings(lane % shared.cluster.planes).lane(),
                    .handshake = shared.config().tcp.handshake,
                    .seed = seed});
  }
}

bool TcpPipe::has_room(Time now) {
  while (written_ < sent_ && unacknowledged_[written_ - acknowledged_].written <= now) {
    ++written_;
  }
  return sent_ - written_ < slots_;
}

std::uint64_t TcpPipe::acknowledged(Time now) {
  for (; acknowledged_ < sent_ && unacknowledged_.front().acknowledged <= now; ++acknowledged_) {
    unacknowledged_.pop();
  }
  written_ = std::max(written_, acknowledged_);
  return acknowledged_;
}

void TcpPipe::send(host::Thread& thread, Slice slice) {
  static_cast<void>(acknowledged(thread.woken()));
  static_cast<void>(from_.wire.pass(thread.now(), slice.range.size()));
  if (shared_.keeps_history) {
    history_.push_back({slice.envelope,
                        {.from = from_.rank.node.id.value,
                         .to = to_.rank.node.id.value,
                         .size = slice.range.size(),
                         .status = system::FlowRow::Status::unfinished,
                         .start = thread.now()}});
  }
  Sending& end = sending_[sent_++ % sending_.size()];
  if (slice.values.empty()) {
    end.queue(sim::Payload::described(slice.content_at({}), length_in_stream(slice)), true);
  }
  // In pieces, as the simulator's pool keeps each block at the largest size that it has had.
  constexpr std::size_t piece = 8192;
  for (auto left = std::as_bytes(std::span(slice.values)); !left.empty();) {
    sim::Payload data = sim::Payload::allocate({std::min(left.size(), piece)});
    std::memcpy(data.writable().data(), left.data(), data.size().value);
    left = left.subspan(data.size().value);
    end.queue(std::move(data), left.empty());
  }
  end.wake(thread.now());
  unacknowledged_.push({end.queued()});
  awaited_.push({{slice.range, slice.inputs, {}, slice.envelope}, !slice.values.empty()});
}

void TcpPipe::Sending::stamp(std::uint64_t& next, Time Sent::* moment, Bytes through) {
  const Time now = thread().now();
  for (; next < pipe_.sent_; next += pipe_.sending_.size()) {
    Sent& sent = pipe_.unacknowledged_[next - pipe_.acknowledged_];
    if (sent.end > through) {
      break;
    }
    sent.*moment = now;
    if (moment == &Sent::acknowledged && pipe_.shared_.keeps_history) {
      pipe_.history_[next].row.on_completion(CompletionStatus::success, now);
    }
    node().host.cpu.announce(pipe_.from_.rank.thread, now);
  }
}

void TcpPipe::Sending::on_failure() {
  pipe_.from_.rank.meter.add_error(
      CompletionStatus::retries_exceeded, thread().woken(),
      fmt::format("the TCP connection from node {} to node {} timed out", node().id.value,
                  pipe_.to_.rank.node.id.value));
  for (; pipe_.shared_.keeps_history && to_acknowledge_ < pipe_.sent_;
       to_acknowledge_ += pipe_.sending_.size()) {
    pipe_.history_[to_acknowledge_].row.on_completion(CompletionStatus::retries_exceeded,
                                                      thread().now());
  }
}

Bytes TcpPipe::Receiving::appetite() const {
  const std::uint64_t place = next_ - pipe_.released_;
  if (place >= std::min<std::uint64_t>(pipe_.slots_, pipe_.awaited_.size())) {
    return 0_B;
  }
  const Awaited& awaited = pipe_.awaited_[place];
  return length_in_stream(awaited.slice) - awaited.read;
}

void TcpPipe::Receiving::on_data(const sim::Payload& data) {
  Awaited& awaited = pipe_.awaited_[next_ - pipe_.released_];
  Slice& slice = awaited.slice;
  if (awaited.has_values) {
    slice.values.resize(slice.range.size() / element);
    std::memcpy(std::as_writable_bytes(std::span(slice.values)).subspan(awaited.read.value).data(),
                data.as_bytes().bytes().data(), data.size().value);
  } else if (!data.holds(slice.content_at(awaited.read))) {
    slice.spoil();
  }
  awaited.read += data.size();
  if (awaited.read == length_in_stream(slice)) {
    awaited.arrived = thread().now();
    next_ += pipe_.receiving_.size();
    pipe_.to_.rank.meter.network_bytes += slice.range.size();
    node().host.cpu.announce(pipe_.to_.rank.thread, awaited.arrived);
  }
}

const Slice* TcpPipe::arrived(Time now) const {
  const std::uint64_t place = claimed_ - released_;
  return place < awaited_.size() && awaited_[place].arrived <= now ? &awaited_[place].slice
                                                                   : nullptr;
}

Slice TcpPipe::release(host::Thread& thread) {
  receiving_[(released_++ + slots_) % receiving_.size()].wake(thread.now());
  return awaited_.pop().slice;
}

void TcpPipe::add_waits(system::TcpWaits& waits) const {
  for (std::size_t lane = 0; lane < sending_.size(); ++lane) {
    tcp::add_waits(waits, sending_[lane], receiving_[lane]);
  }
}

}  // namespace nim::workloads::collective
