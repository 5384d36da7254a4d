#include "models/host/tcp/sender.hpp"

#include <utility>

namespace nim::host::tcp {
namespace {

bool reports_duplicate(const Acknowledgement& ack) {
  return !ack.sacks.empty() && (ack.sacks[0].end <= ack.through ||
                                (ack.sacks.size() > 1 && ack.sacks[1].contains(ack.sacks[0])));
}

}  // namespace

void Sender::establish(Bytes mss, Bytes window, std::optional<Time> round_trip) {
  mss_ = mss;
  window_end_ = window;
  if (round_trip) {
    round_trip_.add(*round_trip);
  }
}

void Sender::write(Bytes size, bool push) {
  written_ += size;
  pushed_ = push ? written_ : pushed_;
}

std::uint32_t Sender::batch_segments() const {
  return config_.tso ? static_cast<std::uint32_t>(config_.batch / mss_) : 1;
}

Time Sender::timeout_after(std::uint32_t tries) const {
  Time timeout = std::max(config_.min_rto, round_trip_.timeout());
  for (; tries > 0 && timeout < Config::longest_rto; --tries) {
    timeout = timeout * 2;
  }
  return std::min(timeout, Config::longest_rto);
}

std::pair<Bytes, Wait> Sender::new_data(std::uint32_t room) const {
  const Bytes whole_batch = mss_ * batch_segments();
  const Bytes ready = std::min(written_ - next_, whole_batch);
  if (ready < whole_batch && pushed_ <= next_) {
    return {0_B, written_ - acked_ > config_.send_buffer * 2 / 3 ? Wait::send_buffer : Wait::none};
  }
  const Bytes by_peer = excess(window_end_, next_);
  Bytes size = std::min({ready, by_peer, mss_ * room});
  const Wait wait = mss_ * room <= by_peer ? Wait::congestion_window : Wait::receive_window;
  if (size < ready || next_ + size < pushed_ || pushed_ <= next_ + size - (size % mss_)) {
    size -= size % mss_;  // Only the end of a push may be a short segment.
  }
  // A small batch waits for the ACKs that will make it larger, as in Linux.
  const bool is_deferred = size < ready && recovery_.phase() == Recovery::Phase::open &&
                           !owes_probe_ &&
                           size * 3 < std::min(congestion_window(), window_end_ - acked_);
  return {is_deferred && !board_.empty() ? 0_B : size, wait};
}

std::optional<Burst> Sender::next(Time now) {
  if (mss_ == 0_B || has_failed()) {
    return std::nullopt;
  }
  const bool probes = owes_probe_ && !board_.empty();
  const std::uint32_t room = probes ? 1 : recovery_.room(board_.pipe());
  const auto [size, wait] = new_data(room);
  owes_probe_ = false;
  if (probes) {
    probe_was_repeat_ = size == 0_B;
    probe_end_ = next_ + size;
  }
  if (board_.lost() > 0 && room > 0) {
    return send(board_.resend_lost(std::min(room, batch_segments()), mss_, now), true, now);
  }
  if (size > 0_B) {
    board_.add({next_, next_ + size}, mss_, now);
    next_ += size;
    return send({next_ - size, next_}, false, now);
  }
  if (probes) {
    return send(board_.resend_last(now), true, now);
  }
  if (const std::optional<Range> spare = room > 0 ? spare_repeat(now) : std::nullopt) {
    return send(*spare, true, now);
  }
  note_wait(board_.lost() > 0 ? Wait::congestion_window : wait, now);
  if (wait_ == Wait::congestion_window) {
    recovery_.note_use(board_.pipe(), true, {acked_, next_});
  } else if (wait_ == Wait::receive_window && board_.empty() && persist_at_ == Time::never() &&
             window_probes_ <= config_.retries) {
    persist_at_ = now + timeout_after(window_probes_);
  }
  return std::nullopt;
}

std::optional<Range> Sender::spare_repeat(Time now) {
  if (!repairs_by_count()) {
    return std::nullopt;
  }
  std::optional<Range> range = board_.resend_overtaken(now);
  if (!range && acked_ > rescue_after_) {
    rescue_after_ = Bytes::never();
    range = board_.resend_tail(now);
  }
  return range;
}

Burst Sender::send(Range range, bool is_repeat, Time now) {
  const auto segments = static_cast<std::uint32_t>(ceil_div(range.size(), mss_));
  counters_.retrans_segs += is_repeat ? segments : 0;
  recovery_.on_sent(segments, is_repeat, now);
  recovery_.note_use(board_.pipe(), recovery_.room(board_.pipe()) == 0, {acked_, next_});
  note_wait(Wait::none, now);
  persist_at_ = Time::never();
  window_probes_ = 0;
  if (timeout_at_ == Time::never() || (is_repeat && range.begin == acked_)) {
    timeout_at_ = now + timeout_after(timeouts_in_a_row_);
  }
  silent_since_ = now;
  if (!is_repeat) {
    arm_probe(now);
  }
  // GRO ends a batch at a push, and Linux sets one on every TSO request.
  const bool push = segments > 1 || range.size() < mss_ || range.end == pushed_;
  return {range, is_repeat, push, !is_repeat && recovery_.take_cwr()};
}

void Sender::note_wait(Wait wait, Time now) {
  if (wait_ != Wait::none) {
    waits_.at(static_cast<std::size_t>(wait_)) += excess(now, wait_since_);
  }
  wait_ = wait;
  wait_since_ = std::max(now, wait_since_);
}

void Sender::arm_probe(Time now) {
  probe_at_ = Time::never();
  if (config_.rack && !board_.empty() && board_.sacked() == 0 && !recovery_.repairs() &&
      !probe_end_) {
    const Time slack =
        std::max(config_.probe_slack, board_.size() == 1 ? config_.delayed_ack : 0_ns);
    const Time due = now + (round_trip_.smoothed() * 2) + slack;
    probe_at_ = round_trip_.is_known() ? std::min(due, timeout_at_) : timeout_at_;
  }
}

void Sender::on_ack(const Acknowledgement& ack, Time now) {
  if (ack.through < acked_ || ack.through > next_ || has_failed()) {
    return;
  }
  window_end_ = std::max(window_end_, ack.window_end);
  const bool moves_on = ack.through > std::exchange(acked_, ack.through);
  Recovery::Delivery delivery{board_.acknowledge(acked_, ack.sacks, now, round_trip_.least()),
                              {acked_, next_},
                              0,
                              ack.echoes_mark};
  if (delivery.news.round_trip) {
    round_trip_.add(*delivery.news.round_trip);
  }
  if (reports_duplicate(ack)) {
    board_.on_duplicate_reported();
  }
  follow_probe(reports_duplicate(ack));
  recovery_.observe(delivery);
  if (moves_on) {
    timeouts_in_a_row_ = 0;
    timeout_at_ = board_.empty() ? Time::never() : now + timeout_after(0);
    if (recovery_.undo_if_spurious(ack.echoed_timestamp)) {
      ++counters_.undone_recoveries;
      board_.unmark_all();
    }
  }
  if (recovery_.end_if_past(acked_)) {
    board_.on_recovery_ended();
  }
  const std::uint32_t lost_before = board_.lost();
  find_losses(now);
  if (ack.echoes_mark && recovery_.phase() == Recovery::Phase::open) {
    ++counters_.ecn_reductions;
    recovery_.begin(Signal::mark, next_);
  }
  if (delivery.news.segments > 0 || board_.lost() > lost_before) {
    silent_since_ = now;
    delivery.pipe = board_.pipe();
    delivery.may_grow = moves_on || board_.has_seen_reordering();
    delivery.moves_on_unharmed = moves_on && board_.lost() == lost_before;
    recovery_.adjust(delivery, now, round_trip_.smoothed());
    arm_probe(now);
  }
  if (!has_unsent()) {
    note_wait(new_data(0).second, now);
  }
}

// RFC 8985, 7.4: a repeat that the peer does not report as one has filled a gap.
void Sender::follow_probe(bool reports_duplicate) {
  if (!probe_end_ || acked_ < *probe_end_) {
    return;
  }
  if (!probe_was_repeat_ || reports_duplicate) {
    probe_end_.reset();
  } else if (acked_ > *probe_end_) {
    probe_end_.reset();
    recovery_.cut();
  }
}

void Sender::find_losses(Time now) {
  if (config_.rack) {
    overdue_at_ = board_.mark_overdue(now, round_trip_, recovery_.repairs());
  } else {
    board_.mark_outnumbered();
  }
  if (board_.lost() > 0 && !recovery_.repairs()) {
    ++counters_.sack_recoveries;
    recovery_.begin(Signal::loss, next_);
    rescue_after_ = acked_;
    probe_end_.reset();
  }
}

bool Sender::on_timer(Time now) {
  const auto has_run_out = [now](Time& timer) {
    return timer <= now && std::exchange(timer, Time::never()) <= now;
  };
  if (has_run_out(overdue_at_)) {
    find_losses(now);
    if (recovery_.phase() == Recovery::Phase::recovering) {
      recovery_.adjust({.pipe = board_.pipe()}, now, round_trip_.smoothed());
    }
    arm_probe(now);
  }
  if (has_run_out(probe_at_)) {
    ++counters_.loss_probes;
    waits_.at(static_cast<std::size_t>(Wait::probe)) +=
        excess(now, std::exchange(silent_since_, now));
    owes_probe_ = true;
    timeout_at_ = now + timeout_after(0);
  }
  if (has_run_out(timeout_at_)) {
    time_out(now);
  }
  const bool persists = has_run_out(persist_at_);
  window_probes_ += persists ? 1U : 0U;
  counters_.window_probes += persists ? 1U : 0U;
  return persists;
}

void Sender::note_timeout(Time silence) {
  Time& sum = waits_.at(static_cast<std::size_t>(Wait::timeout));
  sum += silence;
  counters_.longest_timeout_wait = std::max(counters_.longest_timeout_wait, sum);
  ++counters_.rto_timeouts;
}

void Sender::time_out(Time now) {
  note_timeout(excess(now, std::exchange(silent_since_, now)));
  ++timeouts_;
  ++timeouts_in_a_row_;
  probe_at_ = overdue_at_ = Time::never();
  probe_end_.reset();
  owes_probe_ = false;
  if (has_failed()) {
    ++counters_.aborts_on_timeout;
    return;
  }
  board_.mark_all();
  recovery_.begin(Signal::timeout, next_);
  timeout_at_ = now + timeout_after(timeouts_in_a_row_);
}

}  // namespace nim::host::tcp
