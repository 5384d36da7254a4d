#include "testbench/workloads/tcp/message_stream.hpp"

#include <algorithm>
#include <utility>

namespace nim::workloads::tcp {

MessageStream::MessageStream(const Setup& setup)
    : meter_(setup.meter),
      content_(setup.content),
      sending_(setup.from, *this),
      receiving_(setup.to, *this) {
  End::join(sending_, receiving_, setup.path);
}

void MessageStream::post(Bytes size, Time due) {
  const Time now = sending_.thread().now();
  sending_.queue(sim::Payload::described({content_, sending_.queued()}, size), true);
  messages_.push({size, sending_.queued(), {due, now}});
  ++posted_;
  meter_.on_post(now);
}

void MessageStream::stop() {
  sending_.abort();
  completed_ = posted_;
}

void MessageStream::note_departures() {
  if (meter_.is_early(sending_.thread().now())) {
    const Bytes sent = sending_.sender().sent();
    meter_.reliable_payload().on_left_early((sent - std::exchange(left_early_, sent)).value);
  }
}

void MessageStream::end(std::uint64_t number, CompletionStatus status, Time at) {
  static_cast<void>(meter_.on_completion(status, message(number).departure, at));
  on_ended(number, status, at);
}

void MessageStream::end_if_done(std::uint64_t number) {
  if (const Time at = std::max(message(number).acknowledged, message(number).read);
      at != Time::never()) {
    end(number, CompletionStatus::success, at);
  }
}

void MessageStream::complete(CompletionStatus status) {
  const std::uint64_t number = completed_++;
  const Time now = sending_.thread().now();
  if (status == CompletionStatus::success) {
    Message& done = message(number);
    done.acknowledged = now;
    ++succeeded_;
    meter_.on_delivery(done.size);
    window_use_.add(now - done.departure.posted);
    end_if_done(number);
  } else {
    end(number, status, now);
  }
  forget_old_messages();
  on_completed(status);
}

void MessageStream::complete_through(Bytes acknowledged) {
  note_departures();
  while (completed_ < posted_ && message(completed_).end <= acknowledged) {
    complete(CompletionStatus::success);
  }
}

void MessageStream::fail() {
  has_failed_ = true;
  if (sending_.sender().mss() == 0_B) {
    on_connected(false);
  }
  for (auto status = CompletionStatus::retries_exceeded; completed_ < posted_;
       status = CompletionStatus::flushed) {
    complete(status);
  }
}

void MessageStream::take(const sim::Payload& data) {
  const Time now = receiving_.thread().now();
  system::DataCheck& check = receiving_.node().data_check;
  check.expect(data.holds({content_, read_}) && read_ + data.size() <= sending_.queued());
  check.bytes_checked += data.size();
  read_ += data.size();
  meter_.reliable_payload().on_landed(data.size().value, now);
  while (arrived_ < posted_ && message(arrived_).end <= read_) {
    Message& done = message(arrived_);
    done.read = now;
    meter_.on_arrival(done.size, true, done.end - done.size < left_early_, now);
    meter_.on_landing(done.departure.posted, now);
    end_if_done(arrived_++);
    on_arrived();
  }
  forget_old_messages();
}

void MessageStream::forget_old_messages() {
  while (posted_ - messages_.size() < std::min(completed_, arrived_)) {
    messages_.pop();
  }
}

}  // namespace nim::workloads::tcp
