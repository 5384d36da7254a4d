#include "nim/rdma/delivery_tracker.hpp"

#include <algorithm>
#include <span>
#include <string>
#include <utility>

namespace nim::rdma {
namespace {

constexpr std::array both_roles{Sender::Role::requester, Sender::Role::responder};

}  // namespace

DeliveryTracker::DeliveryTracker(EngineCore& core, EngineSockets& sockets, const QpTable& table,
                                 std::uint64_t seed, std::string_view name)
    : core_(core),
      sockets_(sockets),
      table_(table),
      tail_(core),
      random_(seed, std::string(name) + ".multipath") {}

void DeliveryTracker::number(QueuePair& qp, Role role, Segment& segment) const {
  const EngineSetup& setup = core_.setup;
  if (!setup.delivery.tracks) {
    return;
  }
  std::optional<Flight>& flight = qp.delivery->stream(role).flight;
  if (!flight) {
    const Psn first = role == Role::requester ? qp.connection.send_psn : qp.connection.receive_psn;
    flight.emplace(wire::DeliveryNumber{first.value()},
                   setup.config.is_selective() ? std::optional(setup.config.bitmap) : std::nullopt,
                   setup.delivery.path.base_rtt);
  }
  flight->number(segment);
  if (setup.cc.wants_telemetry()) {
    segment.transport.telemetry.emplace();
  }
}

std::optional<Segment> DeliveryTracker::next_repair(QueuePair& qp, Role role) const {
  Delivery& delivery = *qp.delivery;
  if (std::optional<Flight>& flight = delivery.stream(role).flight;
      flight && delivery.has_resend(role)) {
    return flight->next_resend();
  }
  std::optional<Segment> probe =
      role == Role::requester ? TailProber::next_probe(qp) : std::nullopt;
  if (probe) {
    number(qp, role, *probe);
  }
  return probe;
}

void DeliveryTracker::forget_repair(QueuePair& qp, Role role) {
  Delivery& delivery = *qp.delivery;
  if (std::optional<Flight>& flight = delivery.stream(role).flight;
      flight && delivery.has_resend(role)) {
    flight->forget_resend();
  } else {
    delivery.tail.probes.clear();
  }
}

void DeliveryTracker::choose_path(QueuePair& qp, Outgoing& packet, Cycles cycle) {
  qp.delivery->stream(packet.sender.role).may_pass_window = false;
  if (core_.setup.delivery.multipath != Multipath::off) {
    packet.route.source_port =
        qp.delivery->entropies.next(packet.route.source_port, core_.clock().edge(cycle), random_)
            .value;
  }
}

void DeliveryTracker::on_begun(QueuePair& qp, const Segment& segment, Outgoing& packet,
                               Cycles cycle) {
  if (std::optional<Flight>& flight = qp.delivery->stream(packet.sender.role).flight) {
    flight->add(segment, wire_cost_of(packet.frame_length));
  }
  choose_path(qp, packet, cycle);
}

void DeliveryTracker::on_repair_begun(QueuePair& qp, const Segment& repair, Outgoing& packet,
                                      Cycles cycle) {
  std::optional<Flight>& flight = qp.delivery->stream(packet.sender.role).flight;
  if (flight && repair.transport.delivery && repair.transport.delivery->resent) {
    flight->on_resent();
    choose_path(qp, packet, cycle);
  } else {
    qp.delivery->tail.probes.erase(qp.delivery->tail.probes.begin());
    on_begun(qp, repair, packet, cycle);
  }
}

void DeliveryTracker::on_left(QueuePair& qp, const RequestSent& sent, Cycles now) {
  const Time time = core_.clock().edge(sent.at - 1_cycles);
  SentStream& stream = qp.delivery->stream(sent.role);
  if (sent.delivery && stream.flight) {
    stream.flight->on_left(*sent.delivery, 1_ns * (time / 1_ns));
    stream.silence.since = time;
  }
  if (sent.obliges_response) {
    tail_.on_request_left(qp, sent.sequence_end, time);
  }
  set_timer(qp, now + 1_cycles);
}

void DeliveryTracker::on_receipt(QueuePair& qp, const wire::TransportHeaders& headers, Cycles now) {
  Delivery& delivery = *qp.delivery;
  const wire::Receipt receipt = headers.receipt.value_or(wire::Receipt{});
  SentStream& stream = delivery.stream(receipt.of_responses ? Role::responder : Role::requester);
  ++core_.shared.counters.receipts_received;
  const Time time = core_.clock().edge(now);
  const std::uint64_t age_ns = static_cast<std::uint32_t>((time / 1_ns) - receipt.sent_ns);
  if (!stream.flight || age_ns > time / 1_ns) {
    return;
  }
  const Time sent = 1_ns * ((time / 1_ns) - age_ns);
  const Flight::News news = stream.flight->on_receipt(receipt, sent, time);
  if (news.arrived + news.trimmed > 0_B) {
    stream.silence = {time};
  }
  for (const wire::Entropy entropy : std::span(receipt.entropies).first(receipt.entropy_count)) {
    delivery.entropies.on_returned(entropy);
  }
  if (receipt.trimmed) {
    delivery.unreported += news.arrived;
    report_loss(qp,
                {.kind = sim::LossReport::Kind::trimmed, .bytes = news.trimmed, .rtt = time - sent},
                time);
    return;
  }
  delivery.round_trip.add(time - sent);
  if (core_.setup.cc.measures_path()) {
    sim::Ref<PathNews> sample = sim::make_pooled<PathNews>();
    sample->round_trip = {sent,
                          time - sent,
                          news.arrived + std::exchange(delivery.unreported, 0_B),
                          delivery.in_flight(),
                          receipt.marked,
                          headers.telemetry.value_or(wire::Telemetry{})};
    sockets_.feedback.send({.at = core_.next_cycle,
                            .qp = qp.number,
                            .kind = Feedback::Kind::path,
                            .path = std::move(sample)});
  }
  judge(qp, *stream.flight, time);
}

// After a long silence, all the entropies that REPS has kept may lead to the same failure.
void DeliveryTracker::forget_paths(QueuePair& qp) const {
  qp.delivery->entropies = {core_.setup.delivery.multipath, core_.setup.delivery.entropies};
}

void DeliveryTracker::report_loss(QueuePair& qp, sim::LossReport loss, Time now) {
  if (loss.bytes == 0_B) {
    return;
  }
  if (loss.kind == sim::LossReport::Kind::timeout) {
    forget_paths(qp);
  } else if (loss.kind == sim::LossReport::Kind::missing) {
    qp.delivery->entropies.on_loss(now);
  }
  if (core_.setup.cc.measures_path()) {
    sim::Ref<PathNews> news = sim::make_pooled<PathNews>();
    loss.in_flight = qp.delivery->in_flight();
    news->loss = loss;
    sockets_.feedback.send({.at = core_.next_cycle,
                            .qp = qp.number,
                            .kind = Feedback::Kind::path,
                            .path = std::move(news)});
  }
}

// Queues on two paths can differ by as much as either holds, and do so without warning.
Time DeliveryTracker::least_reorder_window(const Delivery& delivery) const {
  return core_.setup.delivery.multipath == Multipath::off ? Time{} : delivery.round_trip.smoothed();
}

void DeliveryTracker::judge(QueuePair& qp, Flight& flight, Time now) {
  const std::uint32_t before = flight.lost_packets();
  const Bytes lost = flight.judge(now, least_reorder_window(*qp.delivery));
  core_.shared.counters.packets_found_lost += flight.lost_packets() - before;
  report_loss(qp, {sim::LossReport::Kind::missing, lost}, now);
}

void DeliveryTracker::follow_up(QueuePair& qp, Cycles at) {
  using Kind = sim::LossReport::Kind;
  const Effects& effects = core_.shared.effects;
  Delivery& delivery = *qp.delivery;
  const Time time = core_.clock().edge(at);
  if (SentStream& requests = delivery.stream(Role::requester); requests.flight && qp.sends) {
    const Requester& requester = qp.sends->requester;
    if (!requester.failed()) {
      delivery.unreported += requests.flight->on_acknowledged(requester.window().acknowledged());
    }
    if (effects.discard_requests) {
      const Bytes bytes = requests.flight->forget_all();
      requests.silence = {};
      if (!requester.failed() && !requester.in_rnr_wait()) {
        report_loss(qp, {effects.timed_out ? Kind::timeout : Kind::missing, bytes}, time);
      }
    }
  }
  if (SentStream& responses = delivery.stream(Role::responder);
      responses.flight && effects.discard_responses) {
    responses.flight->forget_all();
  }
  if (qp.sends) {
    tail_.follow_up(qp, time);
  }
  set_timer(qp, at);
}

Time DeliveryTracker::probe_time(const QueuePair& qp, Role role) const {
  const SentStream& stream = qp.delivery->stream(role);
  return stream.flight && stream.flight->awaits_receipt()
             ? stream.silence.since + probe_wait(qp, stream.silence, core_.setup.delivery)
             : Time::never();
}

void DeliveryTracker::set_timer(QueuePair& qp, Cycles at) {
  Time due = tail_.review(qp, core_.clock().edge(at));
  for (const Role role : both_roles) {
    if (const std::optional<Flight>& flight = qp.delivery->stream(role).flight) {
      due = std::min(
          {due, probe_time(qp, role), flight->next_judgement(least_reorder_window(*qp.delivery))});
    }
  }
  if (due == Time::never()) {
    qp.probe_timer->stop();
  } else {
    timers_.start(*qp.probe_timer, std::max(at, core_.clock().at_or_after(due)));
  }
}

void DeliveryTracker::probe(QueuePair& qp, Role role, Time now) {
  SentStream& stream = qp.delivery->stream(role);
  if (!stream.flight) {
    return;
  }
  if (core_.setup.config.is_selective()) {
    core_.log.debug(now, "QP {} has had no receipt, and probes", qp.number.value);
    ++core_.shared.counters.roce_adp_retrans;
    core_.waits.add_timer(*qp.account, QpWait::probe, stream.silence.since, now);
  }
  if (now - stream.silence.since >= longest_silence(qp)) {
    stream.silence = {};
    report_loss(qp, {sim::LossReport::Kind::timeout, stream.flight->forget_all()}, now);
    return;
  }
  if (stream.silence.probes++ > 0) {
    forget_paths(qp);
  }
  stream.silence.since = now;
  stream.may_pass_window = true;
  stream.flight->probe();
}

QueuePair* DeliveryTracker::expire(Cycles now) {
  while (windows.due(now)) {
    const WindowUpdate update = windows.pop();
    if (QueuePair& qp = table_.at(update.qp); qp.epoch == update.epoch && qp.delivery) {
      qp.delivery->window = update.window;
      return &qp;
    }
  }
  const sim::QpTimer* const timer = timers_.expired(now);
  if (timer == nullptr) {
    return nullptr;
  }
  QueuePair& qp = table_.at(timer->qp);
  const Time time = core_.clock().edge(now);
  for (const Role role : both_roles) {
    if (std::optional<Flight>& flight = qp.delivery->stream(role).flight) {
      judge(qp, *flight, time);
    }
    if (probe_time(qp, role) <= time) {
      probe(qp, role, time);
    }
  }
  if (tail_.review(qp, time) <= time) {
    tail_.probe(qp, time);
  }
  return &qp;
}

}  // namespace nim::rdma
