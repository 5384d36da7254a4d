#include "nim/rdma/responses.hpp"

#include <algorithm>

namespace nim::rdma {

Cause* Responses::acknowledge(Sequence sequence, wire::Aeth aeth) {
  Response response{
      .kind = Kind::ack, .aeth = aeth, .pull{sequence, sequence + 1}, .next = sequence};
  if (queue_.empty() || queue_.back().kind != Kind::ack) {
    queue_.push(std::move(response));
  } else if (sequence >= queue_.back().next) {
    queue_.back() = std::move(response);  // It says all that the waiting one would.
  } else {
    return nullptr;
  }
  return &queue_.back().cause;
}

Responses::Response Responses::response_to(const Pull& pull, wire::Aeth aeth) {
  return {.kind = pull.is_atomic ? Kind::atomic : Kind::read,
          .aeth = aeth,
          .pull = pull,
          .next = pull.first};
}

Cause* Responses::answer(const Pull& pull, wire::Aeth aeth) {
  remembered_.push(pull);
  if (remembered_.size() > qp_->connection.max_dest_rd_atomic) {
    // A requester that keeps to the limit asks for one more only once it has the oldest.
    const Sequence forgotten = remembered_.pop().end;
    for (std::size_t place = 0; place < queue_.size();) {
      if (queue_[place].is_repeat && queue_[place].pull.end <= forgotten) {
        queue_.remove(place);
      } else {
        ++place;
      }
    }
  }
  // A NAK that is still waiting has been overtaken by the request that it asked for.
  if (!queue_.empty() && queue_.back().kind == Kind::ack && queue_.back().next == pull.first) {
    queue_.remove(queue_.size() - 1);
  }
  queue_.push(response_to(pull, aeth));
  ++unanswered_;
  return &queue_.back().cause;
}

const Responses::Pull* Responses::remembered(Sequence sequence) const {
  for (std::size_t place = 0; place < remembered_.size(); ++place) {
    if (const Pull& pull = remembered_[place]; pull.first <= sequence && sequence < pull.end) {
      return &pull;
    }
  }
  return nullptr;
}

Cause* Responses::answer_again(const Pull& part, wire::Aeth aeth) {
  const Pull& whole = *remembered(part.first);
  Response repeat = response_to(part, aeth);
  repeat.is_repeat = true;
  std::size_t place = 0;
  for (; place < queue_.size() && queue_[place].pull.first < whole.end; ++place) {
    Response& queued = queue_[place];
    if (queued.kind == Kind::ack || queued.pull.end <= whole.first) {
      continue;
    }
    if (queued.next <= part.first && part.end <= queued.pull.end) {
      return nullptr;  // What it asks for has yet to leave.
    }
    // A first answer may give way only to one that will also reach its end.
    if (queued.is_repeat || part.end == queued.pull.end) {
      repeat.is_repeat = queued.is_repeat;
      queued = std::move(repeat);
      return &queued.cause;
    }
    return nullptr;
  }
  // It goes ahead of an ACK that covers it, which would otherwise read as an implied NAK.
  while (place > 0 && queue_[place - 1].next >= part.first) {
    --place;
  }
  queue_.insert(place, std::move(repeat));
  return &queue_[place].cause;
}

void Responses::on_atomic_result(Sequence sequence, std::uint64_t original, Time now) {
  for (std::size_t place = 0; place < remembered_.size(); ++place) {
    if (remembered_[place].first == sequence) {
      remembered_[place].original = original;
    }
  }
  for (std::size_t place = 0; place < queue_.size(); ++place) {
    if (queue_[place].kind == Kind::atomic && queue_[place].next == sequence) {
      queue_[place].pull.original = original;
      if (const sim::Ref<Timeline>& timeline = queue_[place].cause.timeline) {
        timeline->leave(Stage::pcie_read, now);
      }
    }
  }
}

Segment Responses::peek() const {
  const Response& response = queue_.front();
  const Connection& connection = qp_->connection;
  Segment segment{.sequence_end = response.next + 1, .sequence = response.next};
  wire::TransportHeaders& transport = segment.transport;
  transport.partition_key = connection.partition_key;
  transport.destination_qp = connection.peer;
  transport.psn = connection.receive_psn + response.next;
  transport.aeth = response.aeth;
  if (response.kind != Kind::read) {
    transport.opcode =
        response.kind == Kind::ack ? wire::Opcode::rc_ack : wire::Opcode::rc_atomic_ack;
    transport.atomic_original = response.pull.original.value_or(0);
    return segment;
  }
  const Pull& read = response.pull;
  transport.opcode = wire::rc_segment_opcode(
      wire::Operation::read_response, response.next == read.first, response.next + 1 == read.end);
  const Bytes offset = connection.mtu * (response.next - read.first);
  segment.size = std::min(read.source.size - offset, connection.mtu);
  if (segment.size > 0_B) {
    segment.sources.push_back(read.source.part(offset, segment.size));
  }
  return segment;
}

void Responses::advance() {
  Response& response = queue_.front();
  if (++response.next == response.pull.end) {
    if (response.kind != Kind::ack && !response.is_repeat) {
      --unanswered_;
    }
    queue_.pop();
  }
}

void Responses::replace_all_with(wire::Syndrome nak) {
  const Response refused = queue_.pop();
  clear();
  acknowledge(refused.next, {nak, refused.aeth.msn});
}

void Responses::clear() {
  queue_.clear();
  remembered_.clear();
  unanswered_ = 0;
}

}  // namespace nim::rdma
