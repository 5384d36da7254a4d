#include "testbench/checker/frame_rules.hpp"

#include <boost/endian/conversion.hpp>

#include "nim/wire/build.hpp"
#include "testbench/checker/coverage_sampler.hpp"

namespace nim::checker {
namespace {

constexpr std::uint32_t mad_bytes = 256;
constexpr std::uint32_t management_queue_key = 0x8001'0000;

bool is_reserved(wire::Syndrome syndrome) {
  return !is_ack(syndrome) && !is_rnr_nak(syndrome) &&
         (syndrome < wire::Syndrome::sequence_error ||
          syndrome > wire::Syndrome::remote_operational_error);
}

void judge_management(const Packet& packet, Findings& findings) {
  const wire::TransportHeaders& headers = packet.headers;
  if (headers.opcode != wire::Opcode::ud_send_only) {
    findings.add(packet, Rule::management_datagram, "{} to QP1", packet.opcode->name);
  } else if (packet.payload != mad_bytes || headers.deth.queue_key != management_queue_key) {
    findings.add(packet, Rule::management_datagram, "{} B with Q_Key {:#x}, not {} B with {:#x}",
                 packet.payload, headers.deth.queue_key, mad_bytes, management_queue_key);
  }
}

void report_defect(const Packet& packet, wire::Defect defect, Findings& findings) {
  constexpr unsigned ud_send_first = 0x60;
  const auto opcode = static_cast<unsigned>(packet.headers.opcode);
  if (defect == wire::Defect::bad_transport_version && packet.headers.has_delivery_headers()) {
    findings.add(packet, Rule::frame_defect,
                 "{}: it has delivery headers, and a scoreboard takes only plain RoCEv2",
                 name_of(defect));
  } else if (defect != wire::Defect::reserved_opcode) {
    findings.add(packet, Rule::frame_defect, "{}", name_of(defect));
  } else if (opcode >= ud_send_first && packet.headers.opcode < wire::Opcode::ud_send_only) {
    findings.add(packet, Rule::ud_single_packet, "opcode {:#04x} is part of a message", opcode);
  } else {
    findings.add(packet, Rule::reserved_opcode, "opcode {:#04x}", opcode);
  }
}

std::uint32_t add_words(std::uint32_t sum, std::span<const std::uint8_t> bytes) {
  for (std::size_t at = 0; at + 1 < bytes.size(); at += 2) {
    sum += boost::endian::load_big_u16(&bytes[at]);
    sum = (sum & 0xFFFFU) + (sum >> 16U);
  }
  return sum;
}

/// A host that leaves the checksum to its NIC puts the pseudo-header's sum there.
bool is_right_or_offloaded(const wire::Route& route, std::span<const std::uint8_t> udp) {
  constexpr std::uint32_t protocol = 17;
  const std::size_t length = boost::endian::load_big_u16(&udp[4]);
  const std::uint32_t pseudo =
      add_words(add_words(add_words(protocol, route.source_ip.bytes), route.destination_ip.bytes),
                udp.subspan(4, 2));
  return boost::endian::load_big_u16(&udp[6]) == pseudo || length > udp.size() ||
         add_words(pseudo, udp.first(length)) == 0xFFFF;
}

void judge_bytes(const Packet& packet, const wire::ParsedFrame& frame,
                 std::span<const std::uint8_t> bytes, Findings& findings) {
  constexpr std::size_t udp_header_bytes = 8;
  const auto is_set = [bytes](std::size_t at) { return at < bytes.size() && bytes[at] != 0; };
  const std::size_t payload_offset = frame.payload_offset;
  const std::size_t bth_offset = payload_offset -
                                 (wire::roce_header_length(frame.route, packet.headers) -
                                  wire::roce_header_length(frame.route, packet.headers.opcode)) -
                                 packet.opcode->header_bytes;
  if ((is_set(bth_offset - 2) || is_set(bth_offset - 1)) && bytes.size() >= bth_offset &&
      !is_right_or_offloaded(frame.route, bytes.subspan(bth_offset - udp_header_bytes))) {
    findings.add(packet, Rule::udp_checksum, "the UDP checksum is neither zero nor right");
  }
  // The two bits above them are FECN and BECN, or AckReq and one that adaptive routing may use.
  constexpr unsigned reserved = 0x3F;
  for (const std::size_t at : {4U, 8U}) {
    if (findings.on_bench() && is_set(bth_offset + at) &&
        (bytes[bth_offset + at] & reserved) != 0) {
      findings.add(packet, Rule::reserved_bits, "byte {} of the BTH is {:#04x}", at,
                   bytes[bth_offset + at]);
    }
  }
  for (std::size_t at = packet.payload; at % 4 != 0; ++at) {
    if (is_set(payload_offset + at)) {
      findings.add(packet, Rule::pad_not_zero, "pad byte {} is not zero", at - packet.payload);
      return;
    }
  }
}

bool judge_headers(const Packet& packet, Findings& findings) {
  const wire::TransportHeaders& headers = packet.headers;
  const wire::OpcodeInfo& opcode = *packet.opcode;
  if (headers.destination_qp == Qpn{0}) {
    findings.add(packet, Rule::queue_pair_zero, "RoCE has no QP0");
    return false;
  }
  if (opcode.transport == wire::Transport::cnp) {
    return false;
  }
  const bool completes_receive =
      opcode.last && (packet.is(wire::Operation::send) || opcode.immediate);
  if (headers.solicited && !completes_receive) {
    findings.add(packet, Rule::solicited_event, "SE is set on {}", opcode.name);
  }
  if (headers.destination_qp == Qpn{1}) {
    judge_management(packet, findings);
    return false;
  }
  if (opcode.transport == wire::Transport::ud) {
    if (packet.payload > largest_mtu) {
      findings.add(packet, Rule::ud_single_packet, "{} B exceed every path MTU", packet.payload);
    }
    return false;
  }
  if (has_reserved_syndrome(packet)) {
    findings.add(packet, Rule::reserved_syndrome, "syndrome {:#04x} on {}",
                 static_cast<unsigned>(headers.aeth.syndrome), opcode.name);
    return false;
  }
  return true;
}

}  // namespace

bool has_reserved_syndrome(const Packet& packet) {
  const wire::Syndrome syndrome = packet.headers.aeth.syndrome;
  return packet.opcode->aeth &&
         (packet.is(wire::Operation::ack) ? is_reserved(syndrome) : !is_ack(syndrome));
}

bool judge_frame(const Packet& packet, const wire::ParsedFrame& frame,
                 std::span<const std::uint8_t> bytes, Findings& findings) {
  findings.connection = 0;
  if (frame.defect != wire::Defect::none) {
    report_defect(packet, frame.defect, findings);
    return false;
  }
  if (findings.covers()) {
    sample_frame(packet, frame, *findings.options.coverage);
  }
  if (frame.kind == wire::FrameKind::trimmed) {
    findings.add(packet, Rule::frame_defect, "it leaves its sender with the DSCP of a trimmed one");
    return false;
  }
  if (!frame.names_qp()) {
    return false;
  }
  judge_bytes(packet, frame, bytes, findings);
  return judge_headers(packet, findings);
}

}  // namespace nim::checker
