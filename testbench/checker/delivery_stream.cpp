#include "testbench/checker/delivery_stream.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace nim::checker {
namespace {

/// Of the receipts that say one thing, so many are not all lost on the way or dropped inside.
unsigned telling_receipts(const Findings& findings) {
  constexpr unsigned at_lossy_tap = 6;
  constexpr unsigned in_simulation = 2;
  if (findings.drops_nothing()) {
    return 1;
  }
  return findings.may_miss() ? at_lossy_tap : in_simulation;
}

/// Of a packet or a window: one more receipt for it has reached the sender.
template <class Subject>
void count_receipt(Subject& subject, std::uint64_t now_ps, const Findings& findings) {
  if (subject.receipts < telling_receipts(findings)) {
    ++subject.receipts;
    subject.known_ps = now_ps;
  }
}

/// Whether the sender knew of it before `packet` entered its pipeline.
template <class Subject>
bool was_known(const Subject& subject, const Packet& packet, const Findings& findings) {
  return subject.receipts >= telling_receipts(findings) && !packet.is_inferred &&
         packet.time_ps > subject.known_ps + findings.options.device_delay_ps;
}

template <class Act>
void for_each_bit(const wire::Receipt& receipt, std::int64_t cumulative, const Act& act) {
  for (std::uint64_t bits = receipt.bitmap; bits != 0; bits &= bits - 1) {
    act(cumulative + receipt.bitmap_offset + std::countr_zero(bits));
  }
}

}  // namespace

void DeliveryStream::begin(const wire::DeliveryHeader& header) {
  if (!std::exchange(has_begun_, true)) {
    oldest_ = next_ = unseen_end_ = awaited_ = counted_ = header.number.value();
    floor_ = cumulative_ = next_ - header.behind;
  }
}

bool DeliveryStream::on_sent(const Packet& packet, const wire::DeliveryHeader& header,
                             std::optional<Psn> heard, Findings& findings) {
  // At a tap, a first copy that was not seen has an inferred one in its place, or none.
  if (header.resent && header.selective && !packet.is_inferred &&
      (findings.at_tap() || (has_begun_ && count_of(header.number) < next_))) {
    judge_resend(packet, header, findings);
    return false;
  }
  begin(header);
  const Count number = count_of(header.number);
  if (number < next_) {
    findings.add(
        findings.breach(packet, Rule::number_reused, "it is not marked as a selective resend")
            .of(on_wire(next_), on_wire(number)));
    numbers_[number].first_sent_ns.reset();
    return true;
  }
  judge_first(packet, header, heard, findings);
  Numbered& record = numbers_[number];
  record.content = {packet.psn, packet.headers.opcode, packet.payload};
  record.first_sent_ns = packet.is_inferred ? std::nullopt : std::optional(header.sent_ns);
  next_ = number + 1;
  forget_old();
  return true;
}

void DeliveryStream::judge_first(const Packet& packet, const wire::DeliveryHeader& header,
                                 std::optional<Psn> heard, Findings& findings) {
  const Count number = count_of(header.number);
  if (packet.is_inferred) {
    unseen_end_ = number + 1;
    return;
  }
  // As RC goes back, it discards what has been numbered and has yet to leave.
  const bool may_start_over = !heard || heard->distance_from(packet.psn) < Psn::window;
  if (number > next_ && findings.at_tap()) {
    unseen_end_ = number;
  } else if (number > next_ && (header.behind > 0 || !may_start_over)) {
    findings.add(findings
                     .breach(packet, Rule::number_skipped, "{}",
                             header.behind > 0 ? "its sender still counts on what it passes over"
                                               : "RC has not gone back")
                     .of(on_wire(next_), on_wire(number)));
    unseen_end_ = number;
  }
  judge_behind(packet, header, heard, findings);
  if (header.selective && header.behind >= window_.packets &&
      was_known(window_, packet, findings)) {
    findings.add(packet, Rule::window_exceeded,
                 "it is {} packets past the oldest unreceipted one; the window is {}",
                 header.behind, window_.packets);
  }
}

void DeliveryStream::judge_behind(const Packet& packet, const wire::DeliveryHeader& header,
                                  std::optional<Psn> heard, Findings& findings) {
  const Count floor = count_of(header.number) - header.behind;
  if (!header.selective && header.behind > 0) {
    findings.add(findings.breach(packet, Rule::behind_unsound, "go-back-N resends no number")
                     .of(0U, unsigned{header.behind}));
  }
  // With none behind, the sender may have forgotten its packets. A tap may not have seen that.
  if (header.behind > 0 && !findings.may_miss() && floor_ >= unseen_end_) {
    // An ACK of RC does for a receipt.
    const auto lacks_receipt = [heard](const auto& entry) {
      const std::optional<Content>& content = entry.second.content;
      return entry.second.receipts == 0 && content &&
             (!heard || content->psn.distance_from(*heard) < Psn::window);
    };
    const auto missing =
        std::find_if(numbers_.lower_bound(std::min(floor, std::max(floor_, cumulative_))),
                     numbers_.lower_bound(floor), lacks_receipt);
    if (missing != numbers_.end() && missing->first < floor) {
      findings.add(packet, Rule::behind_unsound, "it passes over number {}, which has no receipt",
                   on_wire(missing->first));
    }
  }
  if (floor > floor_) {
    floor_ = floor;
    floor_ns_ = header.sent_ns;
  }
}

void DeliveryStream::judge_resend(const Packet& packet, const wire::DeliveryHeader& header,
                                  Findings& findings) {
  const Count number = count_of(header.number);
  // At a tap, what raised the floor may have overtaken it.
  if (number < floor_ && floor_ns_ &&
      (!findings.at_tap() || static_cast<std::int32_t>(header.sent_ns - *floor_ns_) > 0)) {
    findings.add(packet, Rule::behind_unsound,
                 "number {} is resent, though nothing before {} was to be", on_wire(number),
                 on_wire(floor_));
  }
  const auto found = numbers_.find(number);
  if (found == numbers_.end()) {
    return;
  }
  const Numbered& record = found->second;
  if (const std::optional<Content>& first = record.content;
      first && *first != Content{packet.psn, packet.headers.opcode, packet.payload}) {
    findings.add(packet, Rule::resend_differs, "number {} was {} with PSN {} and {} B",
                 on_wire(number), wire::info(first->opcode).name, first->psn.value(),
                 first->payload);
  }
  if (was_known(record, packet, findings)) {
    findings.add(packet, Rule::resend_after_receipt, "number {} had its receipt {} ns before",
                 on_wire(number), (packet.time_ps - record.known_ps) / 1000);
  }
}

void DeliveryStream::await_from(Count floor) {
  awaited_ = std::max(awaited_, floor);
  for (auto each = numbers_.find(awaited_);
       each != numbers_.end() && each->first == awaited_ && each->second.has_arrived; ++each) {
    ++awaited_;
  }
}

void DeliveryStream::judge_at_tap(const Packet& packet, const wire::DeliveryHeader& header,
                                  const Numbered& record, Findings& findings) {
  const Count number = count_of(header.number);
  if (record.first_sent_ns.value_or(header.sent_ns) != header.sent_ns) {
    findings.add(packet, Rule::number_reused, "another first copy of number {} left at {} ns",
                 on_wire(number), record.first_sent_ns.value_or(0));
  }
  // Under go-back-N a receipt claims only the highest number.
  if (!claim_ || record.has_arrived || number > claim_->last ||
      number < (header.selective ? claim_->first : claim_->last)) {
    return;
  }
  constexpr std::uint64_t clock_skew_ps = 2'000'000;
  if (packet.time_ps > claim_->breach.violation.time_ps + clock_skew_ps) {
    findings.add(std::move(claim_->breach));
    claim_.reset();
  }
}

bool DeliveryStream::on_delivered(const Packet& packet, const wire::DeliveryHeader& header,
                                  Findings& findings) {
  const Count number = count_of(header.number);
  if (!has_begun_ || number < oldest_) {
    return true;
  }
  Numbered& record = numbers_[number];
  const bool is_trimmed = packet.kind == wire::FrameKind::trimmed;
  if (findings.at_tap() && !is_trimmed && !header.resent && !packet.is_inferred) {
    judge_at_tap(packet, header, record, findings);
  }
  const Arrival arrival{header.sent_ns, packet.source_port, header.resent, is_trimmed};
  if (std::ranges::count(record.arrivals, arrival) == 0) {
    record.arrivals.push_back(arrival);
  }
  const bool had_arrived = std::exchange(record.has_arrived, record.has_arrived || !is_trimmed);
  await_from(number - header.behind);
  return !had_arrived;
}

void DeliveryStream::on_receipt_sent(const Packet& packet, const wire::Receipt& receipt,
                                     Findings& findings) {
  if (has_begun_) {
    judge_echo(packet, receipt, findings);
    judge_claims(packet, receipt, findings);
  } else if (!findings.at_tap()) {
    findings.add(packet, Rule::receipt_echo, "no numbered packet has been sent");
  }
}

void DeliveryStream::judge_echo(const Packet& packet, const wire::Receipt& receipt,
                                Findings& findings) {
  const Count number = count_of(receipt.number);
  if (number < oldest_) {
    return;
  }
  const Numbered unknown;
  const auto found = numbers_.find(number);
  const Numbered& record = found == numbers_.end() ? unknown : found->second;
  // A switch beyond the tap may trim what passed it whole.
  const auto is_echoed = [&](const Arrival& each) {
    return each.sent_ns == receipt.sent_ns && each.resent == receipt.resent &&
           each.source_port == packet.source_port &&
           (each.trimmed == receipt.trimmed || (receipt.trimmed && findings.at_tap()));
  };
  // A tap may miss any copy, but only one is the first.
  const bool may_be_missed =
      findings.may_miss() &&
      (receipt.resent || record.first_sent_ns.value_or(receipt.sent_ns) == receipt.sent_ns);
  if (!may_be_missed && std::ranges::none_of(record.arrivals, is_echoed)) {
    findings.add(packet, Rule::receipt_echo,
                 "no {}{} of number {} has arrived that left at {} ns from UDP port {}",
                 receipt.trimmed ? "trimmed " : "", receipt.resent ? "resend" : "first copy",
                 on_wire(number), receipt.sent_ns, packet.source_port);
  }
}

void DeliveryStream::judge_claims(const Packet& packet, const wire::Receipt& receipt,
                                  Findings& findings) {
  const Count cumulative = count_of(receipt.cumulative);
  std::optional<Count> missing;
  const auto claim = [&](Count number) {
    const auto found = numbers_.find(number);
    if (number >= awaited_ && (found == numbers_.end() || !found->second.has_arrived)) {
      missing = number;
    }
  };
  for_each_bit(receipt, cumulative, claim);
  if (cumulative > awaited_) {
    claim(awaited_);
    claim(cumulative - 1);
  }
  if (!missing) {
    return;
  }
  Breach breach = findings.breach(packet, Rule::receipt_overstated, "number {} has not arrived",
                                  on_wire(*missing));
  if (!findings.may_miss()) {
    findings.add(std::move(breach));
    return;
  }
  if (!claim_ || claim_->last < floor_) {
    claim_ = Claim{*missing < cumulative ? awaited_ : *missing, *missing, std::move(breach)};
  }
  await_from(std::min(cumulative, next_));
}

void DeliveryStream::on_receipt_delivered(const Packet& packet, const wire::Receipt& receipt,
                                          const Findings& findings) {
  if (!has_begun_) {
    return;
  }
  window_ = receipt.window == window_.packets ? window_ : Window{receipt.window};
  count_receipt(window_, packet.time_ps, findings);
  const Count cumulative = count_of(receipt.cumulative);
  cumulative_ = std::max(cumulative_, std::min(cumulative, next_));
  for (auto each = numbers_.lower_bound(counted_);
       each != numbers_.end() && each->first < cumulative; ++each) {
    count_receipt(each->second, packet.time_ps, findings);
    counted_ = each->second.receipts == telling_receipts(findings) ? each->first + 1 : counted_;
  }
  for_each_bit(receipt, cumulative, [&](Count number) {
    if (const auto found = numbers_.find(number); found != numbers_.end()) {
      count_receipt(found->second, packet.time_ps, findings);
    }
  });
}

// A late copy may still draw a receipt, and a capture of one direction has none.
void DeliveryStream::forget_old() {
  constexpr Count kept_when_done = 256;
  constexpr Count most_kept = 1 << 16;
  oldest_ = std::max({oldest_, std::min(floor_, cumulative_) - kept_when_done, next_ - most_kept});
  numbers_.erase(numbers_.begin(), numbers_.lower_bound(oldest_));
  await_from(oldest_);
}

}  // namespace nim::checker
