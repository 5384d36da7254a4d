#include "nim/rdma/flight.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "nim/rdma/arrivals.hpp"

namespace nim::rdma {

Flight::Flight(wire::DeliveryNumber first, std::optional<std::uint32_t> bitmap, Time lateness)
    : first_(first),
      resends_(bitmap.has_value()),
      limit_(bitmap.value_or(Arrivals::longest_jump / 2)),
      lateness_(lateness) {}

bool Flight::awaits_receipt() const {
  return has_asked_ && tally(State::out) + tally(State::resent0) + tally(State::resent1) > 0;
}

std::int64_t Flight::place_of(wire::DeliveryNumber number) const {
  const std::int64_t ahead = number.distance_from(first_ + base_);
  return std::cmp_less(ahead, wire::DeliveryNumber::window) ? ahead
                                                            : ahead - wire::DeliveryNumber::modulus;
}

Flight::Sent* Flight::find(std::int64_t place) {
  return place >= 0 && static_cast<std::size_t>(place) < packets_.size()
             ? &packets_[static_cast<std::size_t>(place)]
             : nullptr;
}

Bytes Flight::change(Sent& packet, State state) {
  const auto flying = [&packet](State in) { return in < State::lost ? packet.cost : 0_B; };
  const Bytes before = flying(packet.state);
  --tallies_.at(static_cast<std::size_t>(packet.state));
  ++tallies_.at(static_cast<std::size_t>(state));
  packet.state = state;
  in_flight_ = in_flight_ - before + flying(state);
  return excess(before, flying(state));
}

Bytes Flight::lose(std::size_t place) {
  lost_from_ = std::min(lost_from_, base_ + place);
  return change(packets_[place], State::lost);
}

void Flight::drop_arrived() {
  for (; !packets_.empty() && packets_.front().state == State::arrived; ++base_) {
    --tallies_.back();
    packets_.pop();
  }
}

void Flight::number(Segment& segment) const {
  segment.transport.delivery = {
      .selective = resends_,
      .number = first_ + (base_ + packets_.size()),
      .behind = static_cast<std::uint16_t>(resends_ ? packets_.size() : 0)};
  if (resends_ && wire::info(segment.transport.opcode).operation == wire::Operation::send) {
    segment.transport.delivery->receive = segment.receives_before;
    segment.transport.delivery->offset = segment.offset;
  }
}

void Flight::add(const Segment& numbered, Bytes cost) {
  Sent packet{State::begun, cost, numbered.sequence};
  if (resends_) {
    packet.segment = sim::make_pooled<Segment>();
    static_cast<Segment&>(*packet.segment) = numbered;
  }
  packets_.push(std::move(packet));
  ++tallies_.front();
  in_flight_ += cost;
}

Flight::Sent& Flight::oldest_lost() {
  for (lost_from_ = std::max(lost_from_, base_);
       packets_[lost_from_ - base_].state != State::lost;) {
    ++lost_from_;
  }
  return packets_[lost_from_ - base_];
}

Segment Flight::next_resend() {
  const Segment& kept = *oldest_lost().segment;
  Segment segment = kept;
  if (std::optional<wire::DeliveryHeader>& header = segment.transport.delivery) {
    header->resent = true;
    header->behind = static_cast<std::uint16_t>(lost_from_ - base_);
  }
  return segment;
}

void Flight::on_resent() { change(oldest_lost(), State::begun_again); }

void Flight::forget_resend() {
  change(oldest_lost(), State::arrived);
  drop_arrived();
}

void Flight::on_left(const wire::DeliveryHeader& header, Time time) {
  has_asked_ = header.wants_receipt || header.resent;
  const std::int64_t place = place_of(header.number);
  Sent* const packet = find(place);
  if (packet == nullptr) {
    return;
  }
  if (packet->state == State::begun) {
    change(*packet, State::out);
    left_ = {.sent = time, .end = base_ + static_cast<std::uint64_t>(place) + 1};
  } else if (packet->state == State::begun_again) {
    const std::size_t generation = tally(resent(older_)) == 0 ? older_ : 1 - older_;
    change(*packet, resent(generation));
    generations_.at(generation) = {time};
  }
}

Flight::News Flight::on_receipt(const wire::Receipt& receipt, Time sent, Time now) {
  const std::int64_t cumulative = place_of(receipt.cumulative);
  if (std::cmp_greater(cumulative, packets_.size())) {
    return {};
  }
  News news;
  const auto arrive = [&](std::int64_t place) {
    if (Sent* const packet = find(place)) {
      news.arrived += change(*packet, State::arrived);
      packet->segment.reset();
    }
  };
  for (std::int64_t place = 0; place < cumulative; ++place) {
    arrive(place);
  }
  if (resends_) {
    limit_ = std::clamp<std::uint32_t>(receipt.window, 1, limit_);
    for (std::uint64_t bits = receipt.bitmap; bits != 0; bits &= bits - 1) {
      arrive(cumulative + receipt.bitmap_offset + std::countr_zero(bits));
    }
    const std::int64_t place = place_of(receipt.number);
    const Sent* const packet = receipt.trimmed ? find(place) : nullptr;
    if (packet != nullptr &&
        (receipt.resent ? packet->state == State::resent0 || packet->state == State::resent1
                        : packet->state == State::out)) {
      news.trimmed = lose(static_cast<std::size_t>(place));
    }
    // Trimmed headers jump the queues, so they say nothing of what left before them.
    if (!receipt.trimmed) {
      learn_order(receipt, sent);
      for (Mark& generation : generations_) {
        generation.overtaken =
            sent >= generation.sent ? std::min(generation.overtaken, now) : generation.overtaken;
      }
    }
  }
  drop_arrived();
  return news;
}

void Flight::learn_order(const wire::Receipt& receipt, Time sent) {
  lateness_ =
      std::max({lateness_, excess(newest_echo_, sent),
                1_ns * (std::uint64_t{receipt.lateness} * wire::Receipt::lateness_unit_ns)});
  newest_echo_ = std::max(newest_echo_, sent);
  const std::int64_t place = place_of(receipt.number);
  if (sent >= left_.sent) {
    passed_ = left_;
  } else if (!receipt.resent && place > 0 &&
             base_ + static_cast<std::uint64_t>(place) > passed_.end) {
    passed_ = {.sent = sent, .end = base_ + static_cast<std::uint64_t>(place)};
  }
}

Bytes Flight::on_acknowledged(Sequence acknowledged) {
  Bytes bytes;
  while (!packets_.empty() && packets_.front().sequence < acknowledged) {
    bytes += change(packets_.front(), State::arrived);
    drop_arrived();
  }
  return bytes;
}

Time Flight::reorder_window(Time least) const {
  return std::max(least, lateness_ + (lateness_ / 4));
}

bool Flight::is_due(const Mark& mark, Time now, Time window) const {
  return mark.overtaken != Time::never() &&
         (newest_echo_ >= mark.sent + window || now >= mark.overtaken + window);
}

Bytes Flight::judge_first_transmissions(Time now, Time window) {
  const auto end = [this](const Mark& mark) { return std::min(mark.end, base_ + packets_.size()); };
  Bytes lost;
  for (judged_ = std::max(judged_, base_);;) {
    while (judged_ < end(passed_) && packets_[judged_ - base_].state != State::out) {
      ++judged_;
    }
    if (judged_ >= end(passed_)) {
      mark_.reset();
      return lost;
    }
    if (!mark_ || mark_->end <= judged_) {
      mark_ = {passed_.sent, now, passed_.end};
    }
    if (!is_due(*mark_, now, window)) {
      return lost;
    }
    for (const std::uint64_t until = end(*mark_); judged_ < until; ++judged_) {
      lost += packets_[judged_ - base_].state == State::out ? lose(judged_ - base_) : 0_B;
    }
  }
}

Bytes Flight::judge_resends(Time now, Time window) {
  Bytes lost;
  for (std::size_t turn = 0; turn < generations_.size(); ++turn) {
    const State older = resent(older_);
    if (tally(older) > 0 && !is_due(generations_.at(older_), now, window)) {
      break;
    }
    for (std::size_t place = 0; tally(older) > 0; ++place) {
      lost += packets_[place].state == older ? lose(place) : 0_B;
    }
    older_ = 1 - older_;
  }
  return lost;
}

Bytes Flight::judge(Time now, Time least) {
  if (!resends_) {
    return {};
  }
  const Time window = reorder_window(least);
  const Bytes lost = judge_first_transmissions(now, window) + judge_resends(now, window);
  if (lost > 0_B) {
    lateness_ -= lateness_ / 16;
  }
  return lost;
}

Time Flight::next_judgement(Time least) const {
  Time from = mark_ && tally(State::out) > 0 ? mark_->overtaken : Time::never();
  if (tally(resent(older_)) > 0) {
    from = std::min(from, generations_.at(older_).overtaken);
  }
  return from == Time::never() ? from : from + reorder_window(least);
}

void Flight::probe() {
  has_asked_ = resends_;
  for (std::size_t place = 0; resends_ && place < packets_.size(); ++place) {
    if (const State state = packets_[place].state; state >= State::out && state <= State::lost) {
      lose(place);
      return;
    }
  }
}

Bytes Flight::forget_all() {
  base_ += packets_.size();
  packets_.clear();
  tallies_ = {};
  mark_.reset();
  return std::exchange(in_flight_, 0_B);
}

}  // namespace nim::rdma
