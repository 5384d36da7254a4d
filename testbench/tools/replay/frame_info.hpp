// One frame of a capture: numbered, timed and parsed.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>

#include "nim/sim/payload.hpp"
#include "nim/sim/units.hpp"
#include "nim/wire/parse.hpp"

namespace nim::replay {

/// Counts from 1, as Wireshark does.
using FrameNumber = std::uint64_t;

/// Where a frame stands in the order in which RC sent its packets.
enum class Turn : std::uint8_t {
  own,
  stands_in,  ///< A copy from further on, in the place of what was late or lost.
  past,       ///< It is late, resent or trimmed. It only arrives.
};

/// A frame without its bytes.
struct FrameInfo {
  FrameNumber number = 0;
  Time time;  ///< From the whole second in which the capture begins. It never steps back.
  bool lost = false;
  Bytes length;
  wire::ParsedFrame parsed;
  /// Its ICRC or IP checksum is wrong, so no field of it can be trusted.
  bool is_damaged = false;
  bool has_offloaded_checksum = false;
  /// The same for two copies that a link has made of one frame.
  std::uint32_t fingerprint = 0;
  Turn turn = Turn::own;
  FrameNumber copy_of = 0;  ///< A stand-in's. Its number and time are those of the frame behind it.

  [[nodiscard]] const wire::TransportHeaders& headers() const { return parsed.transport; }
  [[nodiscard]] const wire::OpcodeInfo& opcode() const { return wire::info(headers().opcode); }
  [[nodiscard]] bool is_sound_roce() const {
    return parsed.kind == wire::FrameKind::roce && parsed.defect == wire::Defect::none;
  }
  /// Sound, and of a connected QP.
  [[nodiscard]] bool is_connected() const {
    return is_sound_roce() && opcode().transport <= wire::Transport::uc;
  }
  [[nodiscard]] bool is_request() const { return is_connected() && !opcode().is_response(); }
  [[nodiscard]] bool is_response() const { return is_connected() && opcode().is_response(); }
  [[nodiscard]] bool is_from_responder() const {
    const std::optional<wire::Receipt>& receipt = headers().receipt;
    return receipt ? !receipt->of_responses : opcode().is_response();
  }
  /// By selective repeat, so that RC does not know of it.
  [[nodiscard]] bool is_resend() const {
    const std::optional<wire::DeliveryHeader>& header = headers().delivery;
    return header && header->selective && header->resent;
  }
  /// It is RC's or UC's, and in its turn.
  [[nodiscard]] bool is_in_turn() const { return is_connected() && turn != Turn::past; }
  [[nodiscard]] bool is_damaged_request() const {
    return is_damaged && parsed.has_bth && opcode().defined() &&
           opcode().transport == wire::Transport::rc && !opcode().is_response();
  }
  /// Its BTH was captured, but not all that follows it.
  [[nodiscard]] bool is_cut_in_headers() const {
    return parsed.has_bth && parsed.defect == wire::Defect::headers_not_captured;
  }
  [[nodiscard]] bool is_nak() const {
    return headers().opcode == wire::Opcode::rc_ack && !wire::is_ack(headers().aeth.syndrome);
  }
  /// As much of it as was captured.
  [[nodiscard]] std::span<const std::uint8_t> payload_in(
      std::span<const std::uint8_t> bytes) const {
    const auto rest = bytes.subspan(parsed.payload_offset);
    return rest.first(std::min<std::size_t>(rest.size(), parsed.payload_length));
  }
};

struct StoredFrame : FrameInfo {
  /// What was captured of it, padded and with its IP checksum if the sender had yet to do that.
  sim::Payload stored;
};

}  // namespace nim::replay
