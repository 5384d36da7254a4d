#include "nim/rdma/tail_prober.hpp"

namespace nim::rdma {

// A READ behind others also waits for their data, which says nothing of the path.
void TailProber::on_request_left(QueuePair& qp, Sequence end, Time time) const {
  Tail& tail = qp.delivery->tail;
  const SendWindow& window = qp.sends->requester.window();
  if (core_.setup.delivery.tracks || tail.timed || end <= tail.timed_from || window.empty() ||
      end <= window.acknowledged()) {
    return;
  }
  if (!window.oldest().pulls() && window.pulls_in_flight() == 0) {
    tail.timed = {end - 1, time};
  } else if (window.oldest().pulls() && end == window.oldest().end) {
    tail.timed = {window.acknowledged(), time};
  }
}

void TailProber::follow_up(QueuePair& qp, Time now) const {
  const Effects& effects = core_.shared.effects;
  Delivery& delivery = *qp.delivery;
  Tail& tail = delivery.tail;
  const SendWindow& window = qp.sends->requester.window();
  if (effects.restart_timer) {
    // The probe may have been too soon, so the silence counts as a round trip. Else a path that has
    // slowed would be probed for ever.
    if (tail.silence.probes > 0 && !core_.setup.config.is_selective()) {
      delivery.round_trip.add(excess(now, tail.first_probe_since));
      tail.timed.reset();
    }
    if (tail.timed && window.acknowledged() > tail.timed->sequence) {
      delivery.round_trip.add(excess(now, tail.timed->left));
      tail.timed.reset();
    }
    tail.silence = {};
  }
  if (effects.discard_requests) {
    tail.probes.clear();
    tail.timed.reset();
    tail.timed_from = window.sent();
  }
}

// Under selective repeat, the sender of a packet that has no receipt is the one to probe.
bool TailProber::is_waiting(const QueuePair& qp) const {
  if (!core_.setup.config.adapts() || !qp.sends) {
    return false;
  }
  const Requester& requester = qp.sends->requester;
  const SendWindow& window = requester.window();
  if (!requester.awaits_response() || requester.in_rnr_wait() ||
      window.next() == window.acknowledged() || !qp.delivery->tail.probes.empty()) {
    return false;
  }
  const std::optional<Flight>& flight = qp.delivery->stream(Sender::Role::requester).flight;
  // One of so many packets has asked for an ACK.
  const Sequence asked_by = window.acknowledged() + core_.setup.config.ack_interval;
  return !core_.setup.config.is_selective() ||
         (!window.oldest().pulls() && flight && !flight->lacks(asked_by));
}

Time TailProber::review(QueuePair& qp, Time now) const {
  Silence& silence = qp.delivery->tail.silence;
  if (!is_waiting(qp)) {
    silence.since = Time::never();
    return Time::never();
  }
  silence.since = std::min(silence.since, now);
  const Time wait = qp.delivery->round_trip.probe_wait(silence.probes, longest_silence(qp));
  return wait < longest_silence(qp) ? silence.since + wait : Time::never();
}

void TailProber::probe(QueuePair& qp, Time now) const {
  Tail& tail = qp.delivery->tail;
  Requester& requester = qp.sends->requester;
  const SendWindow& window = requester.window();
  core_.log.debug(now, "QP {} has had no answer, and probes", qp.number.value);
  ++core_.shared.counters.roce_adp_retrans;
  core_.waits.add_timer(*qp.account, QpWait::probe, tail.silence.since, now);
  if (tail.silence.probes++ == 0) {
    tail.first_probe_since = tail.silence.since;
  }
  tail.silence.since = Time::never();
  if (window.oldest().pulls()) {
    requester.ask_again();
    return;
  }
  tail.probes = {window.acknowledged()};
  if (!core_.setup.config.is_selective() && window.next() - 1 > window.acknowledged()) {
    tail.probes.push_back(window.next() - 1);
  }
}

std::optional<Segment> TailProber::next_probe(QueuePair& qp) {
  for (auto& probes = qp.delivery->tail.probes; !probes.empty(); probes.erase(probes.begin())) {
    if (std::optional<Segment> segment = qp.sends->requester.copy_of(probes.front())) {
      return segment;
    }
  }
  return std::nullopt;
}

}  // namespace nim::rdma
