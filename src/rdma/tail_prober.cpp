#include "nim/rdma/tail_prober.hpp"

#include <algorithm>
#include <utility>

namespace nim::rdma {

void TailProber::on_request_left(QueuePair& qp, Sequence end, Time time) const {
  Tail& tail = qp.delivery->tail;
  const SendWindow& window = qp.sends->requester.window();
  if (core_.setup.delivery.tracks || tail.timed || end <= tail.timed_from ||
      end <= window.acknowledged()) {
    return;
  }
  const SendWork& work = window.work_of(end - 1);
  const Sequence sequence = work.pulls() ? work.first : end - 1;
  const Bytes ahead = window.pulls_in_flight() > 0 && sequence > window.acknowledged()
                          ? qp.connection.mtu * (sequence - window.acknowledged())
                          : 0_B;
  tail.timed = {sequence, time, sim::time_to_send(ahead, core_.setup.line_rate)};
}

// The wait stays doubled until a packet that was sent only once has been timed, or a path that has
// slowed would be probed for ever. A NAK shows that the probes had a cause.
void TailProber::follow_up(QueuePair& qp, Time now) const {
  const Effects& effects = core_.shared.effects;
  RoundTrip& round_trip = qp.delivery->round_trip;
  Tail& tail = qp.delivery->tail;
  const SendWindow& window = qp.sends->requester.window();
  if (effects.restart_timer) {
    tail.silence.since = Time::never();
    if (core_.setup.delivery.tracks ||
        probe_wait(qp, tail.silence, core_.setup.delivery) == longest_silence(qp)) {
      tail.silence.probes = 0;
    }
    if (tail.timed && window.acknowledged() > tail.timed->sequence) {
      // Time behind other READs says nothing of the path, but overlaps with some that does.
      const Time taken = excess(now, tail.timed->left);
      round_trip.add(
          std::max(excess(taken, tail.timed->queued), std::min(taken, round_trip.smoothed())));
      tail.timed.reset();
      tail.silence.probes = 0;
    }
  }
  if (effects.discard_requests) {
    if (!std::exchange(tail.is_asking_again, false) && !effects.timed_out) {
      tail.silence.probes = 0;
    }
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
  const Time wait = probe_wait(qp, silence, core_.setup.delivery);
  return wait < longest_silence(qp) ? silence.since + wait : Time::never();
}

void TailProber::probe(QueuePair& qp, Time now) const {
  Tail& tail = qp.delivery->tail;
  Requester& requester = qp.sends->requester;
  const SendWindow& window = requester.window();
  core_.log.debug(now, "QP {} has had no answer, and probes", qp.number.value);
  ++core_.shared.counters.roce_adp_retrans;
  core_.waits.add_timer(*qp.account, QpWait::probe, tail.silence.since, now);
  ++tail.silence.probes;
  tail.silence.since = Time::never();
  tail.timed.reset();
  tail.timed_from = window.sent();
  if (window.oldest().pulls()) {
    tail.is_asking_again = true;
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
