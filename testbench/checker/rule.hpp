// The rules that a frame can break. docs/reference/checker.md states each.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "nim/wire/headers.hpp"

namespace nim::checker {

enum class Rule : std::uint8_t {
  // Frames.
  frame_defect,
  reserved_opcode,
  reserved_syndrome,
  reserved_bits,
  udp_checksum,
  pad_not_zero,
  source_port_changed,
  payload_size,
  queue_pair_zero,
  ud_single_packet,
  management_datagram,
  solicited_event,
  transport_changed,
  partition_key,
  systematic_damage,
  pause_ignored,
  cnp_ignored,
  // Requester.
  first_psn,
  psn_skipped,
  opcode_sequence,
  write_length,
  resend_differs,
  resend_payload,
  resumed_read,
  resend_without_cause,
  uc_resend,
  psn_window,
  max_rd_atomic,
  rnr_wait,
  credits_exceeded,
  timeout_missing,
  nak_ignored,
  retries_exceeded,
  request_after_fatal_nak,
  // Responder.
  response_to_undelivered,
  response_address,
  response_kind,
  response_order,
  ack_went_back,
  msn_went_back,
  msn_wrong,
  nak_without_gap,
  nak_repeated,
  nak_missing,
  nak_code,
  nak_without_cause,
  rnr_without_receive,
  read_response_opcode,
  read_response_size,
  read_data,
  atomic_data,
  repeat_without_duplicate,
  atomic_result_changed,
  bad_duplicate_answered,
  bad_request_accepted,
  damaged_request_accepted,
  damaged_response,
  responder_silent,
  response_after_fatal_nak,
  response_on_uc,
  response_time,
  // Delivery headers.
  number_skipped,
  number_reused,
  behind_unsound,
  window_exceeded,
  resend_after_receipt,
  write_placement,
  send_placement,
  receipt_echo,
  receipt_overstated,
  // What only a test knows: its set-up, its work requests, their completions, and memory.
  unknown_connection,
  outer_header,
  credits_overstated,
  rnr_nak_missing,
  work_not_posted,
  work_not_sent,
  work_operation,
  work_address,
  work_key,
  work_length,
  work_immediate,
  work_payload,
  completion_unexpected,
  completion_order,
  completion_early,
  completion_status,
  completion_data,
  completion_missing,
  memory_contents,
  // Where Soft-RoCE departs from the standard.
  resumed_read_opens_with_middle,
  sequence_nak_after_rnr,
  oversize_send_nak_code,
  retries_unlimited,
  unrequested_duplicate_ack,
};
inline constexpr std::size_t rule_count =
    static_cast<std::size_t>(Rule::unrequested_duplicate_ack) + 1;

[[nodiscard]] constexpr bool is_soft_roce_departure(Rule rule) {
  return rule >= Rule::resumed_read_opens_with_middle;
}

/// The enumerator's spelling.
[[nodiscard]] std::string_view name_of(Rule rule);
[[nodiscard]] std::optional<Rule> rule_named(std::string_view name);

struct RuleText {
  std::string_view field;    ///< What is wrong in a frame that breaks it.
  std::string_view expects;  ///< Such as "an MSN that fits the PSN".
};
[[nodiscard]] RuleText text_of(Rule rule);

struct Violation {
  std::uint64_t frame = 0;  ///< Counts the calls of `on_sent`, from 1.
  std::uint64_t time_ps = 0;
  Qpn qp;  ///< The frame's destination.
  Psn psn;
  Rule rule{};
  std::string detail;
  /// Both are empty unless the rule asks for one value.
  std::string expected;
  std::string seen;
  /// The frame of the earlier violation that this one may only follow from, or zero.
  std::uint64_t follows = 0;
  std::uint64_t connection = 0;  ///< Zero for a frame that was judged alone.
  /// The first frame of the newest message that its connection had answered.
  std::uint64_t answered_frame = 0;
};

[[nodiscard]] std::string to_text(const Violation& violation);
/// Such as "ACK" or "NAK 0x62".
[[nodiscard]] std::string to_text(wire::Syndrome syndrome);

/// Sorts by frame, and fills in `follows`. A violation stands alone once its connection has carried
/// a whole message that began after the last one.
void put_in_frame_order(std::vector<Violation>& violations);

}  // namespace nim::checker
