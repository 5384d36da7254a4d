#include "nim/rdma/arrivals.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace nim::rdma {

using wire::DeliveryNumber;
using wire::Receipt;

std::optional<std::uint64_t> Arrivals::count_of(DeliveryNumber number) const {
  const std::uint32_t ahead = number.distance_from(first_ + cumulative_);
  return ahead < DeliveryNumber::window ? std::optional(cumulative_ + ahead) : std::nullopt;
}

// It goes on over all that has come beyond.
void Arrivals::pass_to(std::uint64_t count) {
  for (; cumulative_ < end_ && (cumulative_ < count || has(cumulative_)); ++cumulative_) {
    if (!bitmap_.empty()) {
      bitmap_[cumulative_ % window_] = false;
    }
  }
  cumulative_ = std::max(cumulative_, count);
  end_ = std::max(end_, cumulative_);
}

Arrivals::Fit Arrivals::look_at(const wire::DeliveryHeader& header) {
  const std::optional<std::uint64_t> count = count_of(header.number);
  if (!count) {
    return Fit::duplicate;
  }
  if (*count - cumulative_ > longest_jump) {
    return Fit::beyond;
  }
  if (!header.selective) {
    return Fit::fresh;
  }
  if (*count > cumulative_ + header.behind) {
    pass_to(*count - header.behind);
  }
  if (*count >= cumulative_ + window_) {
    return Fit::beyond;
  }
  return *count < cumulative_ || has(*count) ? Fit::duplicate : Fit::fresh;
}

bool Arrivals::note(const wire::DeliveryHeader& header, wire::Entropy entropy, bool marked) {
  const std::optional<std::uint64_t> count = count_of(header.number);
  const bool is_fresh = count && !has(*count);
  if (is_fresh && (*count == cumulative_ || !header.selective)) {
    pass_to(*count + 1);
  } else if (is_fresh) {
    bitmap_.resize(window_);
    bitmap_[*count % window_] = true;
    end_ = std::max(end_, *count + 1);
  }
  if (is_fresh && header.wants_receipt) {
    asked_to_ = std::max(asked_to_, *count);
  }

  const auto late_ns =
      static_cast<std::int32_t>(newest_ns_.value_or(header.sent_ns) - header.sent_ns);
  // After a long rest the clock has wrapped, so only a packet that came out of turn can be late.
  if (late_ns > 0 && (!count || *count + 1 < end_ || header.resent)) {
    const std::uint32_t units =
        (static_cast<std::uint32_t>(late_ns) / Receipt::lateness_unit_ns) + 1;
    next_.lateness = static_cast<std::uint16_t>(std::clamp<std::uint32_t>(
        units, next_.lateness, std::numeric_limits<std::uint16_t>::max()));
  } else {
    newest_ns_ = header.sent_ns;
  }
  if (!marked && next_.entropy_count < Receipt::most_entropies) {
    next_.entropies.at(next_.entropy_count++) = entropy;
  }
  return ++packets_ >= Receipt::most_entropies || marked || header.wants_receipt || header.resent ||
         !is_fresh || *count < asked_to_;
}

Receipt Arrivals::take_receipt(const wire::DeliveryHeader& header) {
  Receipt receipt = std::exchange(next_, {});
  packets_ = 0;
  receipt.resent = header.resent;
  receipt.number = header.number;
  receipt.sent_ns = header.sent_ns;
  receipt.cumulative = first_ + cumulative_;
  receipt.window = static_cast<std::uint16_t>(window_);
  // The newest 64, unless this packet is older.
  const std::uint64_t newest = end_ - std::min<std::uint64_t>(end_, Receipt::bitmap_bits);
  const std::uint64_t from =
      std::max(cumulative_, std::min(newest, count_of(header.number).value_or(newest)));
  receipt.bitmap_offset = static_cast<std::uint16_t>(from - cumulative_);
  for (std::uint64_t count = from; count < std::min(end_, from + Receipt::bitmap_bits); ++count) {
    receipt.bitmap |= has(count) ? std::uint64_t{1} << (count - from) : 0;
  }
  return receipt;
}

}  // namespace nim::rdma
