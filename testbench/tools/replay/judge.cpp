#include "testbench/tools/replay/judge.hpp"

#include <utility>

#include <fmt/format.h>

#include "testbench/checker/frame_rules.hpp"

namespace nim::replay {
namespace {

using checker::Rule;

constexpr Bytes most_recorded = 64_MiB;

constexpr std::uint64_t timeout_ps(std::uint32_t code) {
  return code == 0 ? 0 : std::uint64_t{4'096'000} << code;
}
/// ConnectX cards are known to raise a shorter one to this.
constexpr std::uint64_t vendors_least_timeout_ps = timeout_ps(16);

/// RD, XRC and the manufacturers' own: legal, but not modelled.
bool is_foreign(const FrameInfo& frame) {
  const unsigned transport = static_cast<unsigned>(frame.headers().opcode) >> 5U;
  return (transport == 2 || transport >= 5) && frame.parsed.kind == wire::FrameKind::roce;
}

/// Its sender made it so; it was not damaged on the way or cut by the capture.
bool is_malformed(const FrameInfo& frame) {
  return frame.parsed.defect > wire::Defect::headers_not_captured && !frame.is_damaged &&
         !is_foreign(frame);
}

void report_stray(const checker::Packet& packet, const QpName& name, const Connection& connection,
                  const Setup& setup, checker::Findings& findings) {
  const auto [from, to, qp] = name;
  const auto report = [&](std::string_view field, const std::string& expected,
                          const std::string& seen) {
    findings.add(findings.breach(packet, Rule::response_address, "{}", field).of(expected, seen));
  };
  const auto address = [&setup](std::size_t host) { return to_text(setup.hosts[host].address); };
  if (connection.type == QpType::uc) {
    findings.add(packet, Rule::response_on_uc, "{} on a UC connection", packet.opcode->name);
  } else if (from != connection.responder) {
    report("source_ip", address(connection.responder), address(from));
  } else if (to != connection.requester) {
    report("destination_ip", address(connection.requester), address(to));
  } else {
    report("destination_qp", fmt::format("{:#x}", connection.requester_qp.value_or(Qpn{}).value),
           fmt::format("{:#x}", qp.value));
  }
}

}  // namespace

Judge::Judge(const Setup& setup, std::optional<bool> responders_reorder,
             checker::Findings& findings)
    : setup_(setup),
      directory_(setup),
      responders_reorder_(responders_reorder),
      findings_(findings),
      connections_(setup.connections.size()),
      memories_(setup.hosts.size()),
      regions_(setup.hosts.size()) {
  for (const auto& [name, region] : setup.regions) {
    const auto [host, key] = name;
    const Access& access = region.access;
    if (!memories_[host] && (access.remote_read || access.remote_atomic)) {
      memories_[host] = std::make_shared<checker::MemoryRecord>(setup.hosts[host].memory_changes);
    }
    if (memories_[host] && !region.initial.empty()) {
      memories_[host]->preset(region.address.value, key, region.initial);
    }
    if (region.stated) {
      regions_[host] = regions_[host] ? regions_[host] : std::make_shared<checker::Regions>();
      regions_[host]->by_key[key] = {region.address.value, region.size.value,
                                     access.remote_read,   access.remote_write,
                                     access.remote_atomic, access.remote_invalidate};
    }
  }
}

checker::Connection& Judge::rules_of(std::size_t place) {
  std::unique_ptr<checker::Connection>& rules = connections_[place];
  if (rules) {
    return *rules;
  }
  const Connection& seen = setup_.connections[place];
  if (const auto& memory = memories_[seen.responder]) {
    memory->on_host_active(++findings_.turn);  // Software has set the connection up.
  }
  checker::Pairing pairing{
      .a{.ip = seen.route.source_ip,
         .qp = seen.requester_qp.value_or(Qpn{}),
         .first_psn = seen.first_psn,
         .reorders = true,
         .probes = seen.probes,
         .sprays = seen.sprays || seen.is_tracked,
         .least_timeout_ps = seen.timeout_is_exact ? 0 : vendors_least_timeout_ps,
         .memory = memories_[seen.requester],
         .is_seen_in_order = seen.requests_in_order},
      .b{.ip = seen.route.destination_ip,
         .qp = seen.responder_qp,
         .first_msn = seen.first_msn.value_or(Msn{}),
         .reorders = seen.is_tracked ||
                     responders_reorder_.value_or(!seen.requests_in_order || seen.probes),
         .sprays = seen.sprays || seen.is_tracked,
         .regions = regions_[seen.responder],
         .memory = memories_[seen.responder],
         .knows_first_msn = seen.first_msn.has_value(),
         .is_seen_in_order = seen.responses_in_order,
         .may_count_reads_early = seen.counts_reads_early,
         .first_counts_read = seen.first_counts_read},
      .mtu = static_cast<std::uint32_t>(seen.mtu.value),
      .partition_key = seen.partition_key};
  if (seen.receive_size) {
    pairing.b.receive_bytes = static_cast<std::uint32_t>(seen.receive_size->value);
  }
  // With one direction alone, nothing shows what the requester reacts to.
  if (seen.has_responses) {
    pairing.a.max_rd_atomic = seen.max_rd_atomic;
    pairing.a.retry_count = seen.retry_cnt;
    pairing.a.rnr_retry = seen.rnr_retry;
    pairing.a.ack_timeout_ps =
        seen.timeout ? std::optional(timeout_ps(*seen.timeout)) : std::nullopt;
  } else {
    pairing.b.is_seen_in_order = seen.type == QpType::uc;
  }
  rules = std::make_unique<checker::Connection>(pairing, place + 1);
  return *rules;
}

void Judge::add(const Sighting& seen) {
  const StoredFrame& frame = *seen.frame;
  now_ = std::max(now_, seen.time);
  checker::Packet packet(frame.turn == Turn::stands_in ? frame.copy_of : frame.number,
                         seen.time.value, frame.parsed, frame.stored.bytes());
  if (frame.parsed.kind == wire::FrameKind::pause) {
    if (!frame.lost && frame.parsed.defect == wire::Defect::none) {
      static_cast<void>(checker::judge_frame(packet, frame.parsed, {}, findings_));
      pauses_.on_pause_delivered(seen.time.value, frame.parsed, findings_.options);
    }
    return;
  }
  packet.is_inferred = seen.is_inferred;
  // A switch has given a trimmed frame its priority.
  if (seen.is_sent && !seen.is_inferred && !frame.is_damaged && frame.turn != Turn::stands_in &&
      frame.parsed.kind != wire::FrameKind::trimmed) {
    pauses_.on_sent(packet, packet.time_ps, frame.parsed.route, findings_);
  }
  if (seen.connection) {
    follow(seen, *seen.connection, packet);
  } else if (frame.turn != Turn::stands_in) {
    follow_beneath(seen, packet);
    if (!seen.is_of_followed) {
      judge_loose(frame, packet);
    }
  }
  if (++frames_ % 1024 == 0) {
    bound_memory();
  }
}

void Judge::follow(const Sighting& seen, std::size_t place, checker::Packet packet) {
  const StoredFrame& frame = *seen.frame;
  const bool is_response = frame.is_response();
  const auto sender = static_cast<std::uint8_t>(is_response ? 1 : 0);
  tally_.responses_compared += is_response && frame.turn == Turn::own ? 1U : 0U;
  if (seen.has_later_number) {
    packet.headers.delivery.reset();
  }
  if (seen.is_inferred && is_response) {
    packet.data = {};  // They were fetched later.
  }
  if (seen.is_sent && !seen.is_inferred &&
      !checker::judge_frame(packet, frame.parsed, frame.stored.bytes(), findings_)) {
    return;
  }
  if (seen.has_wrong_psn) {
    const Psn due = setup_.connections[place].psn_at(seen.at);
    findings_.connection = place + 1;
    findings_.add(findings_
                      .breach(packet, is_response ? Rule::response_order : Rule::psn_skipped,
                              "the frames before and after it leave PSN {} for it", due.value())
                      .of(due.value(), packet.psn.value()));
    packet.psn = packet.headers.psn = due;
  }
  checker::Connection& rules = rules_of(place);
  if (seen.is_sent) {
    rules.observe({packet, sender, Fate::sent}, findings_);
  }
  if (seen.may_arrive && packet.opcode->transport == wire::Transport::rc) {
    rules.observe({packet, sender, Fate::delivered}, findings_);
  }
  if (const auto back =
          seen.is_sent && !is_response ? directory_.to_requester(frame) : std::nullopt;
      back && connections_[*back]) {
    connections_[*back]->silence(0).on_sign_of_life(!seen.is_new);
  }
}

void Judge::follow_beneath(const Sighting& seen, checker::Packet packet) {
  const StoredFrame& frame = *seen.frame;
  const std::optional<wire::Receipt>& receipt = frame.headers().receipt;
  const bool is_trimmed = frame.parsed.kind == wire::FrameKind::trimmed;
  if (frame.parsed.defect != wire::Defect::none ||
      !(receipt || is_trimmed || seen.is_of_followed)) {
    return;
  }
  const bool is_from_responder = frame.is_from_responder();
  const auto place =
      is_from_responder ? directory_.to_requester(frame) : directory_.to_responder(frame);
  if (!place || setup_.connections[*place].is_blind) {
    return;
  }
  tally_.responses_compared += frame.is_response() && !receipt ? 1U : 0U;
  // The receipt of an ACK that is not followed counts all the same.
  packet.kind = receipt ? wire::FrameKind::receipt : packet.kind;
  const auto sender = static_cast<std::uint8_t>(is_from_responder ? 1 : 0);
  const bool is_sent = !is_trimmed && (receipt || frame.is_resend());
  if (is_sent && (frame.headers().opcode == wire::Opcode::rc_ack ||
                  checker::judge_frame(packet, frame.parsed, frame.stored.bytes(), findings_))) {
    rules_of(*place).observe({packet, sender, Fate::sent}, findings_);
  }
  if (!frame.lost) {
    rules_of(*place).observe({packet, sender, Fate::delivered}, findings_);
  }
}

void Judge::judge_loose(const StoredFrame& frame, const checker::Packet& packet) {
  findings_.connection = 0;
  if (frame.is_sound_roce() || is_malformed(frame)) {
    static_cast<void>(checker::judge_frame(packet, frame.parsed, frame.stored.bytes(), findings_));
  }
  if (!frame.parsed.has_bth || frame.parsed.kind != wire::FrameKind::roce) {
    return;
  }
  if (frame.opcode().defined() && frame.opcode().is_response()) {
    judge_loose_response(frame, packet);
  } else if (frame.is_sound_roce()) {
    on_loose_sound(frame, packet);
  } else if (const auto place =
                 frame.is_damaged_request() ? directory_.find_or_next(frame) : std::nullopt;
             place && !frame.lost) {
    rules_of(*place).observe({packet, 0, Fate::damaged}, findings_);
  } else if (is_foreign(frame) && !frame.is_damaged &&
             (directory_.to_requester(frame) || directory_.to_responder(frame))) {
    findings_.add(packet, Rule::transport_changed, "opcode {:#04x} on an RC or UC connection",
                  static_cast<unsigned>(frame.headers().opcode));
  }
}

void Judge::on_loose_sound(const FrameInfo& frame, const checker::Packet& packet) {
  if (packet.is(wire::Operation::cnp)) {
    for (const auto& [place, sender] : {std::pair(directory_.to_requester(frame), 1),
                                        std::pair(directory_.to_responder(frame), 0)}) {
      if (place && !frame.lost) {
        rules_of(*place).observe({packet, static_cast<std::uint8_t>(sender), Fate::delivered},
                                 findings_);
      }
    }
  } else if (const auto name = setup_.name_in(frame)) {
    // Nothing shows what this request does.
    for (const std::size_t host : {std::get<0>(*name), std::get<1>(*name)}) {
      if (memories_[host]) {
        memories_[host]->on_host_active(++findings_.turn);
      }
    }
  }
}

void Judge::judge_loose_response(const FrameInfo& frame, const checker::Packet& packet) {
  const std::optional<QpName> name = frame.is_sound_roce() ? setup_.name_in(frame) : std::nullopt;
  const auto stray = name ? setup_.strays.find(*name) : setup_.strays.end();
  const auto place = directory_.find_or_next(frame);
  const auto addressee = name && !place ? directory_.to_responder(frame) : std::nullopt;
  if (stray != setup_.strays.end()) {
    report_stray(packet, stray->first, setup_.connections[stray->second], setup_, findings_);
  } else if (addressee && setup_.connections[*addressee].type == QpType::uc) {
    findings_.add(packet, Rule::response_on_uc, "{} to a UC QP", packet.opcode->name);
  } else if (name && !place && setup_.datagram_senders.contains(*name)) {
    findings_.add(packet, Rule::response_on_uc, "{} to a UD QP", packet.opcode->name);
  } else if (frame.is_damaged && !findings_.may_miss() && !frame.lost) {
    findings_.add(packet, Rule::damaged_response, "its ICRC is bad");
  } else if (frame.is_damaged) {
    ++tally_.not_judged["bad_icrc"];
    return;
  } else if (!is_malformed(frame)) {
    const bool is_cut = (place && setup_.connections[*place].is_blind) || frame.is_cut_in_headers();
    ++tally_.not_judged[is_cut ? "headers_not_captured" : "request_not_captured"];
    // Its request may have changed anything.
    if (name && memories_[std::get<0>(*name)]) {
      memories_[std::get<0>(*name)]->on_host_active(++findings_.turn);
    }
    return;
  }
  ++tally_.responses_compared;
}

void Judge::bound_memory() {
  Bytes total;
  for (const auto& memory : memories_) {
    total += Bytes{memory ? memory->footprint() : 0};
  }
  if (total <= most_recorded) {
    return;
  }
  ++tally_.times_forgotten;
  for (const auto& memory : memories_) {
    if (memory) {
      memory->forget(findings_.turn);
    }
  }
}

Judge::Tally Judge::finish() {
  for (std::size_t place = 0; place < connections_.size(); ++place) {
    const Connection& seen = setup_.connections[place];
    if (!connections_[place]) {
      continue;
    }
    connections_[place]->finish(now_.value, findings_);
    if (const auto request = connections_[place]->silence(0).unexplained();
        request && setup_.hosts[seen.responder].is_heard && !seen.is_disconnected) {
      tally_.unexplained.push_back(*request);
    }
  }
  for (const auto& memory : memories_) {
    tally_.data_bytes_compared += memory ? memory->bytes_compared() : 0;
  }
  for (const auto& [reason, count] :
       {std::pair("request_not_captured", findings_.answers_to_unseen),
        std::pair("request_too_long_ago", findings_.answers_to_forgotten)}) {
    if (count > 0) {
      tally_.not_judged[reason] += count;
      tally_.responses_compared -= count;
    }
  }
  return tally_;
}

}  // namespace nim::replay
