#include "models/port/fault_injector.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "nim/wire/tcp.hpp"

namespace nim::port {
namespace {

bool is_of(FrameClass wanted, const wire::ParsedFrame& fields) {
  const bool pfc = fields.kind == wire::FrameKind::pause;
  const bool answer = fields.has_bth && fields.transport.opcode == wire::Opcode::rc_ack;
  switch (wanted) {
    case FrameClass::ack:
      return answer && wire::is_ack(fields.transport.aeth.syndrome);
    case FrameClass::nak:
      return answer && !wire::is_ack(fields.transport.aeth.syndrome);
    case FrameClass::pfc:
      return pfc;
    case FrameClass::pause:
      return pfc && fields.pause.stopped() != 0;
    case FrameClass::resume:
      return pfc && fields.pause.stopped() == 0;
    case FrameClass::receipt:
      return fields.transport.receipt.has_value();
    case FrameClass::data:
      break;
  }
  return !pfc;
}

bool matches(const Fault& fault, const wire::ParsedFrame& fields, Time sent) {
  const auto agrees = [](std::optional<std::uint32_t> wanted, std::uint32_t seen) {
    return wanted.value_or(seen) == seen;
  };
  const wire::TransportHeaders& bth = fields.transport;
  return fault.action != FaultAction::link_down && sent >= fault.start && sent < fault.end() &&
         is_of(fault.frame, fields) && (fields.has_bth || !fault.needs_bth()) &&
         (fields.kind != wire::FrameKind::receipt || !fault.psn) &&
         agrees(fault.opcode, static_cast<std::uint32_t>(bth.opcode)) &&
         agrees(fault.psn, bth.psn.value()) && agrees(fault.qp, bth.destination_qp.value);
}

/// The middle of the payload or, where there is none, the ICRC or the TCP header. None if only the
/// FCS could catch the damage.
std::optional<std::size_t> byte_to_corrupt(const Frame& frame, const wire::ParsedFrame& fields) {
  if (const std::optional<wire::TcpLayout> tcp = wire::find_tcp(frame.stored.bytes())) {
    return tcp->payload - 1 + ((tcp->payload_length + 1) / 2);
  }
  if (!fields.has_bth || fields.kind == wire::FrameKind::trimmed) {
    return std::nullopt;
  }
  return fields.kind == wire::FrameKind::receipt
             ? frame.length.value - wire::icrc_bytes
             : fields.payload_offset + (fields.payload_length / 2);
}

/// Flips a bit, and returns whether a checksum other than the FCS covers it. The frame gets real
/// bytes of its own, as a virtual payload has no checksum and a real one may be shared.
bool corrupt(Frame& frame, const wire::ParsedFrame& fields) {
  const std::optional<std::size_t> at = byte_to_corrupt(frame, fields);
  if (at) {
    frame.stored = sim::Payload::copy_of(frame.as_captured().bytes());
    frame.described = {};
    frame.stored.writable()[*at] ^= 1U;
  }
  return at.has_value();
}

}  // namespace

FaultInjector::FaultInjector(CableFaults faults, std::uint64_t seed, const std::string& cable)
    : faults_(std::move(faults)),
      seed_(seed),
      reorders_(faults_.random.reorders() || std::ranges::any_of(faults_.exact, &Fault::reorders)),
      loss_draws_(seed, cable),
      bit_error_draws_(seed, cable + " bit errors"),
      duplication_draws_(seed, cable + " duplication"),
      skew_draws_(seed, cable + " skew"),
      skew_share_draws_(seed, cable + " skew share"),
      outages_(faults_, seed),
      tallies_(faults_.exact.size()) {}

Fate FaultInjector::decide(FrameTransfer& transfer) {
  const RandomFaults& random = faults_.random;
  Fate fate;
  // Each kind draws for every frame, so that no kind changes which frames another one strikes.
  const bool lost = random.loss > 0 && loss_draws_.chance(random.loss);
  bool bad_fcs = random.bit_error_rate > 0 && has_bit_error(transfer.frame);
  if (random.duplication > 0 && duplication_draws_.chance(random.duplication)) {
    fate.copies.push_back(0_ns);
  }

  Damage damage;
  if (reorders_ || !faults_.exact.empty()) {
    const wire::ParsedFrame fields = transfer.frame.headers();
    fate.mac_control = fields.kind == wire::FrameKind::pause;
    if (random.skew > 0_ns && !fate.mac_control) {
      const Time skew{skew_draws_.up_to(random.skew.value)};
      const bool skewed = random.skew_share >= 1 || skew_share_draws_.chance(random.skew_share);
      fate.lateness = skewed ? skew : Time{};
    }
    damage = apply_exact(fields, transfer.at, fate);
    if (damage.corrupted && !corrupt(transfer.frame, fields)) {
      bad_fcs = true;
    }
  }

  if (damage.dropped) {
    ++dropped_;
    fate.lost = "dropped_by_fault";
  } else if (lost) {
    ++lost_;
    fate.lost = "lost_on_link";
  } else if (bad_fcs) {
    ++crc_errors_;
    fate.lost = "rx_crc_errors_phy";
  } else {
    fate.corrupted = damage.corrupted;
    corrupted_ += damage.corrupted ? 1U : 0U;
    duplicated_ += fate.copies.size();
  }
  return fate;
}

FaultInjector::Damage FaultInjector::apply_exact(const wire::ParsedFrame& fields, Time sent,
                                                 Fate& fate) {
  Damage damage;
  for (std::size_t i = 0; i < tallies_.size(); ++i) {
    const Fault& fault = faults_.exact[i];
    FaultTally& tally = tallies_[i];
    if (!matches(fault, fields, sent) || ++tally.matched < fault.occurrence ||
        tally.hit == fault.count) {
      continue;
    }
    ++tally.hit;
    damage.dropped = damage.dropped || fault.action == FaultAction::drop;
    damage.corrupted = damage.corrupted || fault.action == FaultAction::corrupt;
    if (fault.action == FaultAction::delay) {
      fate.lateness += fault.lateness();
    } else if (fault.action == FaultAction::duplicate) {
      fate.copies.push_back(fault.lateness());
    }
  }
  return damage;
}

bool FaultInjector::has_bit_error(const Frame& frame) {
  // 1 - (1 - rate)^bits, in a form that keeps its digits at a rate of 1e-15.
  const auto bits = static_cast<double>(8 * frame.length_with_fcs().value);
  return bit_error_draws_.fraction() <
         -std::expm1(bits * std::log1p(-faults_.random.bit_error_rate));
}

bool FaultInjector::lost_in_outage(Time sent, Time arrived) {
  outages_.advance_to(arrived);
  if (outages_.down_until() <= sent) {
    return false;
  }
  ++lost_in_outages_;
  for (std::size_t i = 0; i < tallies_.size(); ++i) {
    const Fault& fault = faults_.exact[i];
    if (fault.action == FaultAction::link_down && fault.start < arrived && sent < fault.end()) {
      tallies_[i] += {.matched = 1, .hit = 1};
    }
  }
  return true;
}

FaultTally FaultInjector::tally(std::string_view fault) const {
  FaultTally sum;
  for (std::size_t i = 0; i < tallies_.size(); ++i) {
    if (faults_.exact[i].name == fault) {
      sum += tallies_[i];
    }
  }
  return sum;
}

void FaultInjector::report(sim::Statistics& out, Time end) const {
  // From the start again, since frames may have taken `outages_` beyond `end`.
  Outages outages(faults_, seed_);
  outages.advance_to(end);
  out.count("link_down_events_phy", outages.events());
  out.count("link_down_ps", outages.time_down_before(end).value);
  out.count("corrupted_frames", corrupted_);
  out.count("duplicated_frames", duplicated_);
  sim::Statistics& drops = out.group("drops");
  drops.count("lost_on_link", lost_);
  drops.count("dropped_by_fault", dropped_);
  drops.count("rx_crc_errors_phy", crc_errors_);
  drops.count("lost_to_link_down", lost_in_outages_);
}

}  // namespace nim::port
