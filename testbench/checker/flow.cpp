#include "testbench/checker/flow.hpp"

namespace nim::checker {

void Flow::start(Psn psn) {
  log.start(psn);
  requests_.start(log.next());
  responses_.start(log.next());
  sampler_.start(log.next());
}

void Flow::bridge_gap(const Packet& request, const FlowContext& flow) {
  constexpr Position longest_burst = 1 << 16;
  constexpr std::uint64_t shortest_packet_ps = 1000;
  const Position first = log.next();
  const Position end = log.position_of(request.psn);
  const std::uint64_t quiet_ps =
      request.time_ps - std::min(request.time_ps, last_request_ps_.value_or(request.time_ps));
  if (end <= first ||
      end - first > std::max(longest_burst, static_cast<Position>(quiet_ps / shortest_packet_ps))) {
    return;
  }
  log.skip_to(end, request, flow.mtu);
  requests_.on_gap(flow);
  placements_.on_gap(flow);
  if (flow.responder.memory) {
    flow.responder.memory->lose_track(flow.findings.turn);
  }
  if (flow.requester.memory) {
    flow.requester.memory->on_host_active(flow.findings.turn);
  }
  if (flow.findings.may_miss()) {
    responses_.on_requests_missed(flow);
  }
  const bool may_miss = flow.findings.may_miss();
  flow.findings.infer(request.frame,
                      may_miss ? Inference::Kind::request_missed : Inference::Kind::lost_before_tap,
                      "PSN {}{} {}", on_wire(first),
                      end > first + 1 ? fmt::format(" to {} were", on_wire(end - 1)) : " was",
                      may_miss ? "missed by the tap, or lost before it" : "lost before the tap");
}

void Flow::judge_first_psn(const Packet& request, const FlowContext& flow) {
  const std::optional<Psn> agreed = flow.requester.first_psn;
  if (log.count() > 0 || agreed == request.psn) {
    return;
  }
  if (agreed) {
    flow.findings.add(
        flow.findings.breach(request, Rule::first_psn, "the first PSN is {}", agreed->value())
            .of(agreed->value(), request.psn.value()));
  }
  start(request.psn);
}

Sending Flow::on_request_sent(const Packet& packet, bool fits_mtu, const FlowContext& flow) {
  if (flow.findings.at_tap() && log.started()) {
    bridge_gap(packet, flow);
  }
  last_request_ps_ = packet.time_ps;
  judge_first_psn(packet, flow);
  Sending sending = requests_.on_request_sent(packet, flow);
  sending.is_malformed |= !fits_mtu;
  if (packet.opcode->transport == wire::Transport::rc) {
    refusals_.on_request_sent(packet, sending, flow);
    if (flow.findings.judges_silence()) {
      retries_.on_request_sent(packet, sending, flow);
    }
    if (sending.goes_back || sending.may_be_probe) {
      responses_.on_going_back(sending.at);
    }
  }
  placements_.on_request_sent(packet, sending.at, flow);
  judge_payload(packet, sending, flow);
  data_.on_request_sent(packet, sending, refusals_.refuses(sending.at), flow);
  if (flow.findings.covers()) {
    sampler_.on_request_sent(packet, sending, progress(), flow);
  }
  return sending;
}

void Flow::judge_payload(const Packet& request, const Sending& sending, const FlowContext& flow) {
  // A resend that was under way when its ACK came may read a buffer that software has taken back.
  const bool is_released = sending.at < requests_.settled() &&
                           (!flow.findings.at_tap() ||
                            request.time_ps <= settled_ps_ + flow.findings.options.device_delay_ps);
  if (request.opcode->transport == wire::Transport::rc && !request.data.empty() && !is_released) {
    data_.judge_payload(request, sending, flow);
  }
}

void Flow::on_resend(const Packet& packet, const FlowContext& flow) {
  const Position at = log.position_of(packet.psn);
  if (log.find(at) == nullptr) {
    return;
  }
  if (packet.opcode->is_response()) {
    // Its data are fetched again, and may have changed.
    judge_atomic_result(packet, *log.find(at), flow.findings);
    data_.on_response_sent(packet, flow);
    return;
  }
  judge_resent(packet, at, flow);
  placements_.on_request_sent(packet, at, flow);
  judge_payload(packet, {.at = at}, flow);
}

void Flow::on_request_delivered(const Packet& packet, const FlowContext& flow) {
  if (flow.findings.covers()) {
    sampler_.on_request_delivered(packet, progress(), flow);
  }
  if (flow.findings.on_bench()) {
    deadlines_.on_request_delivered(packet, responses_.reachable(), requests_.settled(), flow);
  }
  responses_.on_request_delivered(packet, flow);
  // Under selective repeat, a receipt is all that an early request draws.
  if (flow.findings.judges_silence() &&
      (!packet.headers.is_selective() || log.position_of(packet.psn) < responses_.reachable())) {
    silence.on_request_delivered(packet, flow);
  }
}

void Flow::on_request_damaged(const Packet& packet) {
  // Its PSN may be what was damaged, and an earlier copy may have arrived.
  if (const Position at = log.position_of(packet.psn); at == log.next()) {
    retries_.on_request_damaged(packet, at);
    refusals_.on_request_damaged(packet, at);
  }
}

void Flow::on_response_sent(const Packet& packet, const FlowContext& flow) {
  if (flow.findings.covers()) {
    sampler_.on_response_sent(packet, flow);
  }
  silence.on_response_sent(packet, flow);
  if (flow.findings.on_bench()) {
    deadlines_.on_response_sent(packet, flow);
  }
  if (refusals_.judge_damage(packet, flow) && log.position_of(packet.psn) >= log.next()) {
    return;
  }
  if (responses_.on_response_sent(packet, flow)) {
    refusals_.on_response_sent(packet, flow);
    data_.on_response_sent(packet, flow);
  }
  data_.on_answered(responses_.answered(), flow);
  // What the record took for carried out was not.
  if (packet.is_fatal_nak() && flow.responder.memory &&
      !refusals_.refuses(log.position_of(packet.psn))) {
    flow.responder.memory->lose_track(flow.findings.turn);
  }
}

void Flow::on_response_delivered(const Packet& packet, const FlowContext& flow) {
  const Position before = requests_.settled();
  requests_.on_response_delivered(packet, flow);
  settled_ps_ = requests_.settled() > before ? packet.time_ps : settled_ps_;
  if (flow.findings.covers()) {
    sampler_.on_response_delivered(packet, progress(), flow);
  }
  if (flow.findings.judges_silence()) {
    retries_.on_response_delivered(packet, requests_.settled(), flow);
  }
}

void Flow::finish(std::uint64_t now_ps, const FlowContext& flow) {
  responses_.finish(flow);
  if (flow.findings.judges_silence()) {
    retries_.finish(now_ps, flow);
  }
  if (flow.findings.on_bench()) {
    deadlines_.finish(now_ps, flow);
  } else if (flow.findings.at_tap()) {
    silence.finish(flow);
  }
}

}  // namespace nim::checker
