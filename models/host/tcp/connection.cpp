#include "models/host/tcp/connection.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace nim::host::tcp {
namespace {

constexpr std::uint64_t largest_window_field = 0xFFFF;
constexpr Bytes plain_tcp_header = 20_B;

std::int32_t distance(std::uint32_t from, std::uint32_t to) {
  return static_cast<std::int32_t>(to - from);
}

/// The place of `sequence`, given that of another. None if it lies before the stream.
std::optional<Bytes> place_of(std::uint32_t sequence, std::uint32_t known, Bytes known_place) {
  const std::int64_t place =
      static_cast<std::int64_t>(known_place.value) + distance(known, sequence);
  return place < 0 ? std::nullopt : std::optional(Bytes{static_cast<std::uint64_t>(place)});
}

}  // namespace

Connection::Connection(const Config& config, Counters& counters, std::uint32_t initial_sequence,
                       Bytes ip_header)
    : sender(config, counters),
      receiver(config),
      config_(config),
      counters_(counters),
      initial_sequence_(initial_sequence),
      offer_{static_cast<std::uint16_t>((config.mtu - ip_header - plain_tcp_header).value),
             static_cast<std::uint8_t>(std::bit_width(config.receive_buffer.value >> 16U))} {}

void Connection::connect() {
  ++counters_.active_opens;
  state_ = State::syn_sent;
  uses_ecn_ = config_.uses_ecn();
  control_.emplace(Control{});
}

void Connection::preset(Connection& a, Connection& b) {
  const auto join = [](Connection& own, const Connection& peer) {
    own.take_syn({.sequence = peer.initial_sequence_, .syn = peer.offer_});
    own.uses_ecn_ = own.config_.uses_ecn() && peer.config_.uses_ecn();
    own.establish(peer.receiver.window(), std::nullopt);
  };
  join(a, b);
  join(b, a);
}

wire::TcpHeader Connection::syn(Time now) const {
  const bool answers = state_ == State::syn_received;
  return {
      .sequence = initial_sequence_,
      .acknowledgement = answers ? std::optional(peer_sequence({})) : std::nullopt,
      .syn = offer_,
      .ece = uses_ecn_,
      .cwr = uses_ecn_ && !answers,
      .window = static_cast<std::uint16_t>(std::min(receiver.window().value, largest_window_field)),
      .timestamps{timestamp_at(now), recent_timestamp_}};
}

void Connection::take_syn(const wire::TcpHeader& header) {
  peer_initial_sequence_ = header.sequence;
  peer_offer_ = header.syn.value_or(offer_);
  recent_timestamp_ = header.timestamps.value;
  uses_ecn_ = config_.uses_ecn() && header.ece;
}

void Connection::establish(Bytes window, std::optional<Time> round_trip) {
  const Bytes mss = Bytes{std::min(offer_.mss, peer_offer_.mss)} + plain_tcp_header -
                    Bytes{wire::TcpHeader::usual_bytes};
  sender.establish(mss, window, round_trip);
  receiver.establish(mss);
  receiver.on_ack_sent(true);
  control_.reset();
  state_ = State::established;
}

bool Connection::shake_hands(const wire::TcpHeader& header, Time now) {
  if (header.syn && !header.acknowledgement && state_ != State::syn_sent) {
    take_syn(header);
    state_ = State::syn_received;
    control_ = control_.value_or(Control{});
    control_->is_due = true;
    return false;
  }
  if (!control_ || header.acknowledgement != own_sequence({}) ||
      header.syn.has_value() != (state_ == State::syn_sent)) {
    return false;
  }
  const std::optional<Time> round_trip =
      control_->timeouts == 0 ? std::optional(excess(now, control_->sent)) : std::nullopt;
  if (header.syn) {
    take_syn(header);
  }
  // The window of a SYN is not scaled.
  establish(Bytes{std::uint64_t{header.window} << (header.syn ? 0U : peer_offer_.window_scale)},
            round_trip);
  return true;
}

void Connection::on_arrival(const Arrival& arrival, Time now) {
  const wire::TcpHeader& header = arrival.header;
  if (state_ > State::established || (!is_established() && !shake_hands(header, now))) {
    return;
  }
  if (header.syn) {
    receiver.ack_at_once();
    return;
  }
  // RFC 7323: the echo is of the earliest segment that an ACK covers.
  if (distance(header.sequence, peer_sequence(receiver.last_acknowledged())) >= 0 &&
      (distance(recent_timestamp_, header.timestamps.value) > 0 || recent_timestamp_ == 0)) {
    recent_timestamp_ = header.timestamps.value;
  }
  take_ack(header, now);
  take_data(arrival, now);
}

void Connection::take_ack(const wire::TcpHeader& header, Time now) {
  const Bytes acked = sender.acknowledged();
  const auto place = [&](std::uint32_t sequence) {
    return place_of(sequence, own_sequence(acked), acked).value_or(0_B);
  };
  if (!header.acknowledgement) {
    return;
  }
  const Bytes through = place(*header.acknowledgement);
  if (has_closed_ && through > sender.sent()) {
    control_.reset();
  }
  Acknowledgement ack{
      .through = through,
      .window_end = through + Bytes{std::uint64_t{header.window} << peer_offer_.window_scale},
      .echoes_mark = uses_ecn_ && header.ece,
      .echoed_timestamp = header.timestamps.echo};
  for (const wire::TcpHeader::SackBlock block : header.sacks) {
    ack.sacks.push_back({place(block.begin), place(block.end)});
  }
  sender.on_ack(ack, now);
}

void Connection::take_data(const Arrival& arrival, Time now) {
  const wire::TcpHeader& header = arrival.header;
  const std::optional<Bytes> begin =
      place_of(header.sequence, peer_sequence(receiver.next()), receiver.next());
  if (begin && !arrival.parts.empty()) {
    receiver.on_data(
        {*begin, arrival.parts, uses_ecn_ && arrival.is_marked, header.push, header.cwr}, now);
  } else if (header.fin || !begin || *begin < receiver.next()) {
    // Whatever is old draws an ACK, which is how a closed window is probed.
    peer_has_closed_ = peer_has_closed_ || (header.fin && begin == receiver.next());
    receiver.ack_at_once();
  }
}

Departure Connection::acknowledging(Bytes place, bool has_sacks, Time now) {
  Departure out{
      .header{.sequence = own_sequence(place),
              .acknowledgement = peer_sequence(receiver.next()) + (peer_has_closed_ ? 1U : 0U),
              .ece = receiver.echoes_mark(),
              .window = static_cast<std::uint16_t>(receiver.window().value >> offer_.window_scale),
              .timestamps{timestamp_at(now), recent_timestamp_}},
      .is_ecn_capable = uses_ecn_};
  for (const Range block : has_sacks ? receiver.sacks() : Sacks{}) {
    out.header.sacks.push_back({peer_sequence(block.begin), peer_sequence(block.end)});
  }
  receiver.on_ack_sent(has_sacks);
  return out;
}

// A full segment has no room for SACK blocks, so they go by themselves.
std::optional<Departure> Connection::next_data(Time now) {
  const std::optional<Burst> burst = is_established() ? sender.next(now) : std::nullopt;
  if (!burst) {
    return std::nullopt;
  }
  Departure out = acknowledging(burst->range.begin, false, now);
  out.header.push = burst->push;
  out.header.cwr = uses_ecn_ && burst->cwr;
  out.data = burst->range;
  out.is_repeat = burst->is_repeat;
  return out;
}

std::optional<Departure> Connection::next_control(Time now) {
  if (state_ > State::established) {
    return std::nullopt;
  }
  if (wants_to_close_ && !has_closed_ && is_established() &&
      sender.acknowledged() == sender.written()) {
    has_closed_ = true;
    control_.emplace(Control{});
  }
  if (control_ && std::exchange(control_->is_due, false)) {
    control_->sent = now;
    control_->timeout_at = now + sender.timeout_after(control_->timeouts);
    const bool is_repeat = control_->timeouts > 0;
    counters_.retrans_segs += is_repeat ? 1U : 0U;
    Departure out = is_established() ? acknowledging(sender.sent(), true, now)
                                     : Departure{.header = syn(now), .is_ecn_capable = uses_ecn_};
    out.header.fin = is_established();
    out.is_repeat = is_repeat;
    return out;
  }
  if (!is_established() || (receiver.ack_due() > now && !owes_window_probe_)) {
    return std::nullopt;
  }
  Departure out = acknowledging(sender.sent() + (has_closed_ ? 1_B : 0_B), true, now);
  out.header.sequence -= std::exchange(owes_window_probe_, false) ? 1U : 0U;
  return out;
}

Time Connection::deadline() const {
  if (state_ > State::established) {
    return Time::never();
  }
  return std::min({sender.deadline(), control_ ? control_->timeout_at : Time::never(),
                   receiver.ack_due() == Time{} ? Time::never() : receiver.ack_due()});
}

void Connection::on_timer(Time now) {
  if (control_ && control_->timeout_at <= now) {
    // No data waits for a FIN.
    sender.note_timeout(is_established() ? Time{} : now - control_->sent);
    *control_ = {.timeouts = control_->timeouts + 1};
    if (control_->timeouts > config_.retries) {
      // All data has arrived before a FIN, so its loss harms nobody.
      state_ = state_ == State::syn_sent ? State::failed : State::aborted;
      ++counters_.aborts_on_timeout;
    }
  }
  if (receiver.ack_due() <= now) {
    receiver.ack_at_once();
  }
  owes_window_probe_ = sender.on_timer(now) || owes_window_probe_;
  state_ = sender.has_failed() ? State::failed : state_;
}

}  // namespace nim::host::tcp
