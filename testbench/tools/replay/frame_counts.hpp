// What the parser makes of a capture's frames.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "testbench/tools/replay/frame_feed.hpp"

namespace nim::replay {

struct FrameCounts {
  std::uint64_t frames = 0;
  std::uint64_t lost = 0;
  std::uint64_t roce_frames = 0;
  std::uint64_t receipts = 0;  ///< Alone, or with an ACK or NAK.
  std::uint64_t trimmed_frames = 0;
  std::uint64_t selective_resends = 0;
  std::uint64_t pause_frames = 0;
  std::uint64_t other_frames = 0;
  std::uint64_t datagrams = 0;
  std::uint64_t checksums_offloaded = 0;
  std::uint64_t headless = 0;  ///< RoCEv2 frames without a whole BTH, which may be responses.
  FrameNumber first_with_bad_icrc = 0;     ///< Zero if there is none.
  std::vector<FrameNumber> lost_non_roce;  ///< Named by `--lost`, but not RoCEv2.
  std::optional<std::string> truncation;   ///< The warning, if the capture is cut off.
  bool has_roce = false;
  bool shows_disorder = false;  ///< A selective resend, or a receipt for what came early or late.
  std::array<std::uint64_t, 3> icrc{};
  std::array<std::uint64_t, 256> opcodes{};
  std::array<std::uint64_t, wire::defect_count> defects{};
  std::map<std::string_view, std::uint64_t> protocols;

  void add(const FrameInfo& frame, const capture::CapturedFrame& captured);
  /// Such as "60 LLDP, 7 UDP".
  [[nodiscard]] std::string other_contents() const;
  [[nodiscard]] nlohmann::ordered_json counts() const;
};

[[nodiscard]] std::string name_of(wire::Opcode opcode);

}  // namespace nim::replay
