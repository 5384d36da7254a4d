#include "testbench/tools/replay/frame_counts.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "testbench/capture/contents.hpp"

namespace nim::replay {

std::string name_of(wire::Opcode opcode) {
  if (opcode == wire::Opcode::receipt) {
    return "RECEIPT";
  }
  const wire::OpcodeInfo& info = wire::info(opcode);
  return info.defined() ? std::string(info.name)
                        : fmt::format("0x{:02X}", static_cast<unsigned>(opcode));
}

void FrameCounts::add(const FrameInfo& frame, const capture::CapturedFrame& captured) {
  const wire::ParsedFrame& parsed = frame.parsed;
  ++frames;
  has_roce |= parsed.names_qp();
  if (!has_roce) {
    ++protocols[parsed.defect == wire::Defect::headers_not_captured
                    ? "cut off in their headers by the snap length"
                    : capture::protocol_of(captured)];
  }
  headless += parsed.kind == wire::FrameKind::roce && !parsed.has_bth &&
                      parsed.defect == wire::Defect::headers_not_captured
                  ? 1U
                  : 0U;
  if (frame.is_sound_roce() && frame.opcode().deth && frame.headers().destination_qp != Qpn{1}) {
    ++datagrams;
  }
  if (frame.lost && !parsed.has_bth) {
    lost_non_roce.push_back(frame.number);
  }
  if (frame.lost) {
    ++lost;
    return;
  }
  ++defects.at(static_cast<std::size_t>(parsed.defect));
  if (parsed.defect == wire::Defect::bad_icrc && first_with_bad_icrc == 0) {
    first_with_bad_icrc = frame.number;
  }
  if (!parsed.names_qp()) {
    ++(parsed.kind == wire::FrameKind::pause ? pause_frames : other_frames);
    return;
  }
  ++roce_frames;
  const bool is_trimmed = parsed.kind == wire::FrameKind::trimmed;
  const std::optional<wire::Receipt>& receipt = parsed.transport.receipt;
  receipts += receipt ? 1U : 0U;
  shows_disorder |=
      frame.is_resend() || (receipt && (receipt->bitmap != 0 || receipt->lateness > 0));
  trimmed_frames += is_trimmed ? 1U : 0U;
  selective_resends += frame.is_resend() ? 1U : 0U;
  checksums_offloaded += frame.has_offloaded_checksum ? 1U : 0U;
  ++icrc.at(static_cast<std::size_t>(parsed.icrc));
  opcodes.at(static_cast<std::size_t>(parsed.transport.opcode)) +=
      parsed.has_bth && !is_trimmed ? 1U : 0U;
}

std::string FrameCounts::other_contents() const {
  std::string text;
  for (const auto& [protocol, count] : protocols) {
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", count, protocol);
  }
  return text;
}

nlohmann::ordered_json FrameCounts::counts() const {
  const auto with = [this](wire::IcrcResult result) {
    return icrc.at(static_cast<std::size_t>(result));
  };
  nlohmann::ordered_json counts{{"frames", frames},
                                {"lost", lost},
                                {"roce_frames", roce_frames},
                                {"receipts", receipts},
                                {"trimmed_frames", trimmed_frames},
                                {"selective_resends", selective_resends},
                                {"icrc_good", with(wire::IcrcResult::good)},
                                {"icrc_bad", with(wire::IcrcResult::bad)},
                                {"icrc_unchecked", with(wire::IcrcResult::unchecked)},
                                {"pause_frames", pause_frames},
                                {"other_frames", other_frames},
                                {"opcodes", nlohmann::ordered_json::object()}};
  for (std::size_t opcode = 0; opcode < opcodes.size(); ++opcode) {
    if (opcodes.at(opcode) > 0) {
      counts["opcodes"][name_of(static_cast<wire::Opcode>(opcode))] = opcodes.at(opcode);
    }
  }
  for (std::size_t defect = 1; defect < defects.size(); ++defect) {
    counts["drops"][std::string(wire::name_of(static_cast<wire::Defect>(defect)))] =
        defects.at(defect);
  }
  return counts;
}

}  // namespace nim::replay
