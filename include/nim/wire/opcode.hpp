// BTH opcodes and what each implies.
#pragma once

#include <cstdint>
#include <string_view>

namespace nim::wire {

enum class Opcode : std::uint8_t {
  rc_send_first = 0x00,
  rc_send_middle = 0x01,
  rc_send_last = 0x02,
  rc_send_last_imm = 0x03,
  rc_send_only = 0x04,
  rc_send_only_imm = 0x05,
  rc_write_first = 0x06,
  rc_write_middle = 0x07,
  rc_write_last = 0x08,
  rc_write_last_imm = 0x09,
  rc_write_only = 0x0A,
  rc_write_only_imm = 0x0B,
  rc_read_request = 0x0C,
  rc_read_response_first = 0x0D,
  rc_read_response_middle = 0x0E,
  rc_read_response_last = 0x0F,
  rc_read_response_only = 0x10,
  rc_ack = 0x11,
  rc_atomic_ack = 0x12,
  rc_cmp_swap = 0x13,
  rc_fetch_add = 0x14,
  rc_send_last_inv = 0x16,
  rc_send_only_inv = 0x17,
  uc_send_first = 0x20,
  uc_send_middle = 0x21,
  uc_send_last = 0x22,
  uc_send_last_imm = 0x23,
  uc_send_only = 0x24,
  uc_send_only_imm = 0x25,
  uc_write_first = 0x26,
  uc_write_middle = 0x27,
  uc_write_last = 0x28,
  uc_write_last_imm = 0x29,
  uc_write_only = 0x2A,
  uc_write_only_imm = 0x2B,
  ud_send_only = 0x64,
  ud_send_only_imm = 0x65,
  cnp = 0x81,
  receipt = 0xDC,  ///< Only with delivery headers; in RoCEv2 it is reserved.
};

enum class Transport : std::uint8_t { rc, uc, ud, cnp };

enum class Operation : std::uint8_t {
  send,
  write,
  read_request,
  read_response,
  ack,
  atomic_ack,
  cmp_swap,
  fetch_add,
  cnp,
};

struct OpcodeInfo {
  std::string_view name;  ///< Such as "RC_WRITE_FIRST"; empty for a reserved opcode.
  Transport transport{};
  Operation operation{};
  bool first = false;  ///< Opens a message: First or Only.
  bool last = false;   ///< Closes a message: Last or Only.
  bool deth = false;
  bool reth = false;
  bool atomic_eth = false;
  bool aeth = false;
  bool atomic_ack_eth = false;
  bool immediate = false;
  bool ieth = false;
  bool payload = false;
  std::uint8_t header_bytes = 0;  ///< BTH and extension headers; a CNP's 16 reserved bytes too.

  [[nodiscard]] constexpr bool defined() const { return !name.empty(); }
  [[nodiscard]] constexpr bool is_response() const {
    return operation == Operation::read_response || operation == Operation::ack ||
           operation == Operation::atomic_ack;
  }
};

/// Takes any of the 256 values. A reserved opcode has a BTH and nothing else.
[[nodiscard]] const OpcodeInfo& info(Opcode opcode);

/// The plain RC opcode of one packet of a SEND, a WRITE or a READ response.
[[nodiscard]] Opcode rc_segment_opcode(Operation operation, bool is_first, bool is_last);

}  // namespace nim::wire
