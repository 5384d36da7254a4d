#include "models/host/tcp/receiver.hpp"

#include <algorithm>
#include <utility>

namespace nim::host::tcp {

void Receiver::take_in_order(Bytes begin, const sim::Payload& data, Time now) {
  if (const Bytes fresh = excess(begin + data.size(), next_); fresh > 0_B) {
    ready_.push({now, data.slice(data.size() - fresh, fresh)});
    next_ += fresh;
  }
}

void Receiver::hold(Bytes begin, const sim::Payload& data) {
  Range grown{begin, begin + data.size()};
  if (std::ranges::any_of(islands_, [grown](Range island) { return island.contains(grown); })) {
    duplicate_ = grown;
  } else {
    early_[begin] = data;
  }
  std::erase_if(islands_, [&grown](Range island) {
    const bool touches = island.begin <= grown.end && grown.begin <= island.end;
    if (touches) {
      grown = {std::min(grown.begin, island.begin), std::max(grown.end, island.end)};
    }
    return touches;
  });
  islands_.insert(islands_.begin(), grown);
}

void Receiver::on_data(const Data& data, Time now) {
  // After a silence the sender may have timed out, and then has one segment to send.
  const bool was_silent = excess(now, std::exchange(last_data_, now)) >= config_.min_rto;
  const bool mark_changes = data.is_marked != std::exchange(is_marked_, data.is_marked);
  bool is_urgent = was_silent || mark_changes || data.cwr || data.begin != next_ || !early_.empty();
  Bytes begin = data.begin;
  for (const sim::Payload& part : data.parts) {
    const Bytes end = begin + part.size();
    if (end > read_ + config_.receive_buffer) {
      is_urgent = true;
    } else if (end <= next_) {
      duplicate_ = Range{data.begin, end};
    } else if (begin > next_) {
      hold(begin, part);
    } else {
      take_in_order(begin, part, now);
    }
    begin = end;
  }
  for (; !early_.empty() && early_.begin()->first <= next_; early_.erase(early_.begin())) {
    take_in_order(early_.begin()->first, early_.begin()->second, now);
  }
  std::erase_if(islands_, [this](Range island) { return island.end <= next_; });
  has_unacknowledged_push_ = has_unacknowledged_push_ || data.push;
  ack_due_ =
      is_urgent || next_ - acked_ > mss_ ? Time{} : std::min(ack_due_, now + config_.delayed_ack);
}

Sacks Receiver::sacks() const {
  Sacks sacks;
  if (duplicate_) {
    sacks.push_back(*duplicate_);
  }
  for (std::size_t at = 0; at < islands_.size() && sacks.size() < Sacks::static_capacity; ++at) {
    sacks.push_back(islands_[at]);
  }
  return sacks;
}

Bytes Receiver::read(Bytes most, Time now, std::vector<sim::Payload>& out) {
  Bytes size;
  while (size < most && readable_from() <= now) {
    sim::Payload& first = ready_.front().data;
    const Bytes taken = std::min(first.size(), most - size);
    out.push_back(first.slice(0_B, taken));
    size += taken;
    if (taken == first.size()) {
      ready_.pop();
    } else {
      first = first.slice(taken, first.size() - taken);
    }
  }
  read_ += size;
  // As in Linux: the end of a message is acknowledged once it is read, and a window that is
  // running low is announced once it has doubled.
  const Bytes known = excess(promised_, next_);
  const bool window_reopens =
      known * 2 <= config_.receive_buffer && window() >= std::max(known * 2, mss_ * 2);
  if ((has_unacknowledged_push_ && ready_.empty()) || window_reopens) {
    ack_at_once();
  }
  return size;
}

void Receiver::on_ack_sent(bool has_sacks) {
  acked_ = next_;
  promised_ = next_ + window();
  has_unacknowledged_push_ = false;
  if (has_sacks || (islands_.empty() && !duplicate_)) {
    ack_due_ = Time::never();
    duplicate_.reset();
  }
}

}  // namespace nim::host::tcp
