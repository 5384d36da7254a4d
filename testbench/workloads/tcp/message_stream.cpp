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

void MessageStream::complete(CompletionStatus status) {
  const Message done = message(completed_++);
  const Time now = sending_.thread().now();
  static_cast<void>(meter_.on_completion(status, done.departure, now));
  if (status == CompletionStatus::success) {
    ++succeeded_;
    meter_.on_delivery(done.size);
    window_use_.add(now - done.departure.posted);
  }
  forget_old_messages();
  on_completed(done.departure, status);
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
    const Message done = message(arrived_++);
    meter_.on_arrival(done.size, true, done.end - done.size < left_early_, now);
    meter_.on_landing(done.departure.posted, now);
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
