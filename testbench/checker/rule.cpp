#include "testbench/checker/rule.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include <fmt/core.h>

#include "nim/wire/spelling.hpp"

namespace nim::checker {
namespace {

constexpr auto rule_texts = [] {
  using enum Rule;
  return std::to_array<std::pair<Rule, RuleText>>({
      {frame_defect, {"length", "a well-formed frame"}},
      {reserved_opcode, {"opcode", "a defined opcode"}},
      {reserved_syndrome, {"syndrome", "a syndrome that is defined for the opcode"}},
      {reserved_bits, {"headers", "zero in the reserved bits of the BTH"}},
      {udp_checksum, {"udp_checksum", "a UDP checksum that is zero or right"}},
      {pad_not_zero, {"pad", "pad bytes of zero"}},
      {source_port_changed, {"source_port", "a source port that lasts from packet to packet"}},
      {payload_size, {"length", "a full MTU in First and Middle, and at most that in the last"}},
      {queue_pair_zero, {"destination_qp", "a QP other than 0"}},
      {ud_single_packet, {"length", "a datagram of one packet"}},
      {management_datagram, {"opcode", "a management datagram on QP1"}},
      {solicited_event, {"solicited", "SE only where a receive completes"}},
      {transport_changed, {"opcode", "the connection's own transport"}},
      {partition_key, {"partition_key", "the connection's partition"}},
      {systematic_damage, {"icrc", "a right ICRC and IP checksum as the frame leaves"}},
      {pause_ignored, {"time", "silence while the priority is paused"}},
      {cnp_ignored, {"time", "a lower rate after CNPs"}},
      {first_psn, {"psn", "the agreed first PSN"}},
      {psn_skipped, {"psn", "the next PSN, or the oldest that is unacknowledged"}},
      {opcode_sequence, {"opcode", "First, then Middles, then Last, or else Only"}},
      {write_length, {"length", "as many bytes as the RETH says"}},
      {resend_differs, {"headers", "a resend with the headers of the original"}},
      {resend_payload, {"data", "a resend with the payload of the original"}},
      {resumed_read, {"headers", "a resumed READ that asks for exactly the rest"}},
      {resend_without_cause, {"psn", "a NAK or a timeout before a resend"}},
      {uc_resend, {"psn", "no resend on UC"}},
      {psn_window, {"psn", "at most 2^23 PSNs outstanding"}},
      {max_rd_atomic, {"psn", "no more READs and atomics outstanding than agreed"}},
      {rnr_wait, {"time", "the coded wait after an RNR NAK"}},
      {credits_exceeded, {"psn", "a credit for each receive, but for one probe"}},
      {timeout_missing, {"time", "a resend within four ACK timeouts"}},
      {nak_ignored, {"psn", "a resend after a sequence NAK"}},
      {retries_exceeded, {"psn", "no more retries than agreed"}},
      {request_after_fatal_nak, {"psn", "no request after NAK 0x61, 0x62 or 0x63"}},
      {response_to_undelivered, {"psn", "a response to a request that arrived in sequence"}},
      {response_address, {"destination_qp", "a response to the QP that asked"}},
      {response_kind, {"opcode", "the kind of response that the request calls for"}},
      {response_order, {"psn", "READ and atomic data before any later response"}},
      {ack_went_back, {"psn", "acknowledgements that go forward"}},
      {msn_went_back, {"msn", "an MSN that goes forward"}},
      {msn_wrong, {"msn", "an MSN that counts the messages carried out"}},
      {nak_without_gap, {"syndrome", "a sequence NAK only for a gap"}},
      {nak_repeated, {"syndrome", "one NAK for each gap or refusal"}},
      {nak_missing, {"syndrome", "a sequence NAK for a gap"}},
      {nak_code, {"syndrome", "the NAK code for that error"}},
      {nak_without_cause, {"syndrome", "no access error for a valid request"}},
      {rnr_without_receive, {"syndrome", "an RNR NAK only for a packet that takes a receive"}},
      {read_response_opcode, {"opcode", "the opcode for its place in the response"}},
      {read_response_size, {"length", "as many bytes as the READ asked for"}},
      {read_data, {"data", "the bytes that are in memory"}},
      {atomic_data, {"data", "the value that was in memory"}},
      {repeat_without_duplicate, {"psn", "a repeated response only to a duplicate request"}},
      {atomic_result_changed, {"data", "the saved result for a duplicate atomic"}},
      {bad_duplicate_answered, {"psn", "no answer to a duplicate outside its READ"}},
      {bad_request_accepted, {"syndrome", "a NAK for an invalid request"}},
      {damaged_request_accepted, {"icrc", "no acknowledgement of a damaged request"}},
      {damaged_response, {"icrc", "a response with a right ICRC"}},
      {responder_silent, {"psn", "an answer to a request that asks for one"}},
      {response_after_fatal_nak, {"psn", "no response after NAK 0x61, 0x62 or 0x63"}},
      {response_on_uc, {"opcode", "no response on UC or UD"}},
      {response_time, {"time", "a response at the model's time"}},
      {number_skipped, {"number", "delivery numbers with no gap"}},
      {number_reused, {"number", "a new delivery number, but for a selective resend"}},
      {behind_unsound, {"behind", "a count that reaches back to all that may be resent"}},
      {window_exceeded, {"number", "a delivery number within the receiver's window"}},
      {resend_after_receipt, {"number", "no resend of what has a receipt"}},
      {write_placement, {"headers", "a RETH for the rest of the WRITE"}},
      {send_placement, {"headers", "the offset in the SEND, and the number of its receive"}},
      {receipt_echo, {"receipt", "the number, time and port of a packet that arrived"}},
      {receipt_overstated, {"receipt", "a receipt only for what has arrived"}},
      {unknown_connection, {"destination_qp", "the addresses and QP of a connection"}},
      {outer_header, {"headers", "the outer headers that were stated"}},
      {credits_overstated, {"syndrome", "no more credits than receives were posted"}},
      {rnr_nak_missing, {"syndrome", "an RNR NAK where no receive is posted"}},
      {work_not_posted, {"opcode", "a work request for each message"}},
      {work_not_sent, {"time", "a message for each work request"}},
      {work_operation, {"opcode", "the operation that was posted"}},
      {work_address, {"headers", "the address that was posted"}},
      {work_key, {"headers", "the key that was posted"}},
      {work_length, {"length", "the length that was posted"}},
      {work_immediate, {"headers", "the immediate that was posted"}},
      {work_payload, {"data", "the bytes or operands that were posted"}},
      {completion_unexpected, {"completion", "a completion only of signalled work"}},
      {completion_order, {"completion", "completions in the order of posting"}},
      {completion_early, {"completion", "success only once the work is answered"}},
      {completion_status, {"completion", "the status that the answers call for"}},
      {completion_data, {"data", "the bytes that the responses carried"}},
      {completion_missing, {"completion", "a completion for signalled work that is over"}},
      {memory_contents, {"data", "the bytes that were written"}},
      {resumed_read_opens_with_middle, {"opcode", "First or Only to open a resumed READ's reply"}},
      {sequence_nak_after_rnr, {"syndrome", "silence after an RNR NAK"}},
      {oversize_send_nak_code, {"syndrome", "NAK 0x61 for a SEND that is too long"}},
      {retries_unlimited, {"psn", "seven retries at most"}},
      {unrequested_duplicate_ack, {"psn", "an ACK for a duplicate only with AckReq"}},
  });
}();
static_assert(rule_texts.size() == rule_count &&
              std::ranges::is_sorted(rule_texts, {}, &std::pair<Rule, RuleText>::first));

}  // namespace

std::string_view name_of(Rule rule) { return spelling_among<rule_count>(rule); }

std::optional<Rule> rule_named(std::string_view name) {
  for (const auto& [rule, text] : rule_texts) {
    if (name_of(rule) == name) {
      return rule;
    }
  }
  return std::nullopt;
}

RuleText text_of(Rule rule) { return rule_texts.at(static_cast<std::size_t>(rule)).second; }

std::string to_text(const Violation& violation) {
  return fmt::format("frame {} at {}.{:03} ns, to QP {}, PSN {}: {}: {}", violation.frame,
                     violation.time_ps / 1000, violation.time_ps % 1000, violation.qp.value,
                     violation.psn.value(), name_of(violation.rule), violation.detail);
}

std::string to_text(wire::Syndrome syndrome) {
  const char* const kind = is_rnr_nak(syndrome) ? "RNR NAK" : "NAK";
  return is_ack(syndrome) ? "ACK"
                          : fmt::format("{} {:#04x}", kind, static_cast<unsigned>(syndrome));
}

void put_in_frame_order(std::vector<Violation>& violations) {
  std::ranges::stable_sort(violations, {}, &Violation::frame);
  std::map<std::uint64_t, const Violation*> latest;  // By connection.
  const Violation* previous = nullptr;
  for (Violation& violation : violations) {
    const Violation* earlier = std::exchange(latest[violation.connection], &violation);
    if (previous != nullptr && previous->frame == violation.frame) {
      earlier = previous;
    } else if (earlier != nullptr &&
               (violation.connection == 0 || violation.answered_frame > earlier->frame)) {
      earlier = nullptr;
    }
    if (earlier != nullptr) {
      violation.follows = earlier->follows == 0 ? earlier->frame : earlier->follows;
    }
    previous = &violation;
  }
}

}  // namespace nim::checker
