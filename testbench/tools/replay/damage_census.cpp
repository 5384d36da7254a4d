#include "testbench/tools/replay/damage_census.hpp"

#include <boost/endian/conversion.hpp>

#include "testbench/capture/outer_headers.hpp"
#include "testbench/tools/replay/frame_counts.hpp"

namespace nim::replay {
namespace {

// Chance does not damage so many of a kind and spare none, or so many in a row.
constexpr std::uint64_t least_of_a_kind = 2;
constexpr std::uint64_t least_in_a_row = 8;
// Nor does a link that stays up damage a quarter of what it carries.
constexpr std::uint64_t least_for_a_share = 16;
constexpr std::uint64_t sound_for_each = 3;

checker::Culprit culprit_of(const FrameInfo& frame) {
  return {frame.number, frame.time.value, frame.headers().destination_qp, frame.headers().psn};
}

/// An ICRC that no accident gives.
std::string_view telltale_of(const FrameInfo& frame, std::span<const std::uint8_t> bytes) {
  const auto icrcs =
      frame.parsed.icrc == wire::IcrcResult::bad ? icrcs_of(frame.parsed, bytes) : std::nullopt;
  if (!icrcs) {
    return "";
  }
  const auto [seen, right] = *icrcs;
  if (seen == boost::endian::endian_reverse(right)) {
    return "the ICRC's bytes are in reverse order";
  }
  if (seen == ~right) {
    return "the ICRC is not inverted at the end";
  }
  return seen == 0 ? "the ICRC is zero" : "";
}

}  // namespace

void DamageCensus::Tally::add(const FrameInfo& frame) {
  if (!frame.is_damaged) {
    ++sound;
  } else if (damaged++ == 0) {
    first = culprit_of(frame);
  }
}

void DamageCensus::add(const FrameInfo& frame, std::span<const std::uint8_t> bytes) {
  if (!frame.parsed.names_qp() || !(frame.parsed.has_bth || frame.is_damaged) || frame.lost) {
    return;
  }
  Sender& sender = senders_[frame.parsed.route.source_ip.bytes];
  sender.all.add(frame);
  if (frame.parsed.has_bth) {
    // The parser leaves a damaged frame's opcode as it is on the wire.
    constexpr unsigned delivery_bits = 0xC0;
    const unsigned opcode = static_cast<unsigned>(frame.headers().opcode) |
                            (frame.headers().has_delivery_headers() ? delivery_bits : 0);
    sender.by_opcode[static_cast<wire::Opcode>(opcode)].add(frame);
  }
  sender.run = frame.is_damaged ? sender.run : Tally{};
  sender.run.add(frame);
  // The parser stops before the pad count of a damaged frame.
  const auto ip = frame.is_damaged ? capture::outer_headers_of(bytes).ip : std::nullopt;
  constexpr std::size_t pad_count_offset = 9;
  if (ip ? ip->payload + pad_count_offset < bytes.size() &&
               (bytes[ip->payload + pad_count_offset] & 0x30U) != 0
         : frame.parsed.payload_length % 4 != 0) {
    sender.padded.add(frame);
  }
  if (sender.proof || !frame.is_damaged) {
    return;
  }
  if (const std::string_view telltale = telltale_of(frame, bytes); !telltale.empty()) {
    sender.proof = {culprit_of(frame), std::string(telltale)};
  } else if (sender.run.damaged == least_in_a_row) {
    sender.proof = {sender.run.first, "this and the next frames of its sender are all damaged"};
  }
}

void DamageCensus::report(checker::Findings& findings) const {
  findings.connection = 0;
  for (const auto& [address, sender] : senders_) {
    auto proof = sender.proof;
    const auto consider = [&proof](const Tally& tally, std::string_view kind) {
      if (tally.sound == 0 && tally.damaged >= least_of_a_kind &&
          (!proof || tally.first.frame < proof->first.frame)) {
        proof = {tally.first, fmt::format("every {} of its sender is damaged", kind)};
      }
    };
    consider(sender.all, "frame");
    consider(sender.padded, "padded frame");
    for (const auto& [opcode, tally] : sender.by_opcode) {
      consider(tally, name_of(opcode));
    }
    if (!proof && sender.all.damaged >= least_for_a_share &&
        sender.all.sound <= sound_for_each * sender.all.damaged) {
      proof = {sender.all.first, "a quarter or more of its sender's frames are damaged"};
    }
    if (proof) {
      findings.add(proof->first, checker::Rule::systematic_damage,
                   "{} ({} of {} frames are damaged)", proof->second, sender.all.damaged,
                   sender.all.damaged + sender.all.sound);
    }
  }
}

}  // namespace nim::replay
