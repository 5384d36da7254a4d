// The formats that the host and the module share: work requests, completions, events, doorbells.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

// GCC cannot see that a small_vector's own storage is never copied beyond its size.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Warray-bounds"
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wstringop-overread"
#endif
#include <boost/container/small_vector.hpp>
#pragma GCC diagnostic pop

#include "nim/sim/payload.hpp"
#include "nim/wire/ids.hpp"

namespace nim {

/// Rings are made of blocks of this size. A CQE takes one, a work request up to four.
inline constexpr Bytes ring_block = 64_B;
inline constexpr std::uint32_t max_wqe_blocks = 4;
inline constexpr std::size_t max_list_entries = 14;
inline constexpr Bytes longest_message = 2_GiB;
inline constexpr Bytes atomic_size = 8_B;
/// A datagram's receive buffer begins with room for its IP header.
inline constexpr Bytes datagram_header = 40_B;

struct Ring {
  Address base;
  std::uint64_t blocks = 0;

  /// Where the `index`th block ever written stands.
  [[nodiscard]] Address address_of(std::uint64_t index) const {
    return base + (ring_block * (index % blocks));
  }
};

/// A range of virtual addresses in a registered region.
struct Buffer {
  Address address;
  Bytes size;
  MemoryKey key;

  [[nodiscard]] Buffer part(Bytes offset, Bytes part_size) const {
    return {address + offset, part_size, key};
  }
  friend bool operator==(const Buffer&, const Buffer&) = default;
};

/// A scatter or gather list.
using BufferList = boost::container::small_vector<Buffer, 1>;

[[nodiscard]] Bytes total_size(const BufferList& list);
/// What the list has of `size` bytes from `offset` on, with no empty entry.
[[nodiscard]] BufferList part_of(const BufferList& list, Bytes offset, Bytes size);

enum class WorkOpcode : std::uint8_t {
  send_invalidate = 0x01,
  write = 0x08,
  write_immediate = 0x09,
  send = 0x0A,
  send_immediate = 0x0B,
  tso = 0x0E,  ///< TCP segments, cut from one buffer behind inline headers.
  read = 0x10,
  compare_swap = 0x11,
  fetch_add = 0x12,
  receive = 0x80,
  receive_write = 0x81,    ///< In a completion: a WRITE with immediate data took the receive.
  receive_segment = 0x82,  ///< In a completion: a segment is on a TCP queue.
};

[[nodiscard]] constexpr bool is_send(WorkOpcode opcode) {
  using enum WorkOpcode;
  return opcode == send || opcode == send_immediate || opcode == send_invalidate;
}
[[nodiscard]] constexpr bool is_write(WorkOpcode opcode) {
  return opcode == WorkOpcode::write || opcode == WorkOpcode::write_immediate;
}
[[nodiscard]] constexpr bool is_atomic(WorkOpcode opcode) {
  return opcode == WorkOpcode::compare_swap || opcode == WorkOpcode::fetch_add;
}
[[nodiscard]] constexpr bool is_receive(WorkOpcode opcode) { return opcode >= WorkOpcode::receive; }
[[nodiscard]] constexpr bool takes_a_receive(WorkOpcode opcode) {
  return is_send(opcode) || opcode == WorkOpcode::write_immediate;
}

/// The most that fits inline: 220 B for a WRITE or a datagram, 236 B for another SEND.
[[nodiscard]] Bytes max_inline(WorkOpcode opcode, bool datagram = false);

/// How often a QP has been reset, modulo 256. What is still on its way from before is dropped.
using Epoch = Id<struct EpochTag, std::uint8_t>;
using AddressHandle = Id<struct AddressHandleTag, std::uint32_t>;
using QueueKey = Id<struct QueueKeyTag, std::uint32_t>;

struct DatagramTarget {
  AddressHandle address;
  Qpn qp;
  QueueKey key;  ///< With its top bit set, it stands for the sending QP's own.
  friend bool operator==(const DatagramTarget&, const DatagramTarget&) = default;
};

struct Wqe {
  WorkOpcode opcode{};
  Epoch epoch;
  bool signalled = true;
  bool fenced = false;
  bool solicited = false;
  bool is_repeat = false;         ///< Of `tso`, for measurement. No decision reads it.
  std::uint8_t least_blocks = 1;  ///< The entries of a receive queue are all of one length.
  Qpn qp;
  std::uint32_t index = 0;  ///< Of its first block, modulo 2^32.
  BufferList local;         ///< Empty with inline data, but for `tso`.
  sim::Payload inline_data;
  Address remote_address;
  MemoryKey remote_key;         ///< For `send_invalidate`, the key to invalidate.
  std::uint32_t immediate = 0;  ///< For `tso`, the MSS.
  std::uint64_t swap_or_add = 0;
  std::uint64_t compare = 0;
  std::optional<DatagramTarget> target;

  /// Of its payload.
  [[nodiscard]] Bytes size() const {
    return total_size(local) + (opcode == WorkOpcode::tso ? 0_B : inline_data.size());
  }
  [[nodiscard]] std::uint32_t blocks() const;
  /// Its first 8 B read as a `Doorbell` that counts the blocks before it.
  [[nodiscard]] sim::Payload encode() const;
  /// The length of the entry that `bytes` begins with.
  [[nodiscard]] static Bytes encoded_size(std::span<const std::uint8_t> bytes);
  [[nodiscard]] static Wqe decode(const sim::Payload& bytes);
};

/// The blocks of a receive with room for this many list entries.
[[nodiscard]] std::uint8_t receive_blocks(std::size_t list_entries);

/// The values of `ibv_wc_status`.
enum class CompletionStatus : std::uint8_t {
  success = 0,
  local_length_error = 1,
  local_protection_error = 4,
  flushed = 5,
  bad_response = 7,
  local_access_error = 8,
  remote_invalid_request = 9,
  remote_access_error = 10,
  remote_operation_error = 11,
  retries_exceeded = 12,
  rnr_retries_exceeded = 13,
};

inline constexpr std::array<std::string_view, 14> completion_status_names{
    "SUCCESS",        "LOC_LEN_ERR", "LOC_QP_OP_ERR", "LOC_EEC_OP_ERR",   "LOC_PROT_ERR",
    "WR_FLUSH_ERR",   "MW_BIND_ERR", "BAD_RESP_ERR",  "LOC_ACCESS_ERR",   "REM_INV_REQ_ERR",
    "REM_ACCESS_ERR", "REM_OP_ERR",  "RETRY_EXC_ERR", "RNR_RETRY_EXC_ERR"};

[[nodiscard]] constexpr std::string_view name_of(CompletionStatus status) {
  return completion_status_names.at(static_cast<std::size_t>(status));
}

struct Cqe {
  Qpn qp;  ///< Zero for a frame on the raw queue.
  WorkOpcode opcode{};
  CompletionStatus status{};
  Bytes size;               ///< A datagram's counts its `datagram_header`.
  std::uint32_t index = 0;  ///< As in the work request.
  Epoch epoch;
  bool solicited = false;
  std::optional<std::uint32_t> immediate;
  std::optional<MemoryKey> invalidated;
  Qpn source_qp;  ///< Of a datagram.
  Psn psn;        ///< Of the last packet of a message received on UC or UD, where gaps show losses.
  bool bad_checksum = false;  ///< Of a TCP segment.

  [[nodiscard]] sim::Payload encode() const;
  [[nodiscard]] static Cqe decode(std::span<const std::uint8_t> bytes);
  /// An entry that the module has not written is all zero. This serves for an `Event` too.
  [[nodiscard]] static bool is_valid(std::span<const std::uint8_t> bytes);
  friend bool operator==(const Cqe&, const Cqe&) = default;
};

/// What the module reports outside completions.
struct Event {
  enum class Kind : std::uint8_t {
    completion = 1,  ///< The notification that was asked for.
    cq_overrun,
    qp_fatal,  ///< Its completion was lost to an overrun, or its receive was malformed.
    qp_invalid_request,
    qp_access_error,
    send_queue_drained,
    communication_established,  ///< The first request has come to an RC or UC QP in RTR.
    last_wqe_reached,           ///< A QP in ERR will take no more from its shared receive queue.
    srq_limit_reached,
  };
  Kind kind{};
  /// The number of the CQ for the first two, of the shared queue for the last, or else of the QP.
  std::uint32_t subject = 0;

  [[nodiscard]] sim::Payload encode() const;
  [[nodiscard]] static Event decode(std::span<const std::uint8_t> bytes);
  friend bool operator==(const Event&, const Event&) = default;
};

/// The module's registers, by their offset. `blueflame` takes a whole WQE; the others a `Doorbell`.
enum class Register : std::uint16_t {
  send_doorbell = 0x000,
  receive_doorbell = 0x100,
  raw_doorbell = 0x200,
  shared_receive_doorbell = 0x300,
  notify_any = 0x400,
  notify_solicited = 0x500,
  arm_interrupt = 0x600,
  blueflame = 0x800,
};

struct Doorbell {
  std::uint32_t queue = 0;  ///< The number of the QP, shared receive queue, raw queue or CQ.
  /// Blocks posted so far, or frames or completions consumed so far, modulo 2^32.
  std::uint32_t count = 0;
  Epoch epoch;

  [[nodiscard]] sim::Payload encode() const;
  [[nodiscard]] static Doorbell decode(std::span<const std::uint8_t> bytes);
};

/// The count nearest to `known` whose low 32 bits are `low`, or `known` if that lies behind it:
/// two threads' doorbells may pass one another.
[[nodiscard]] constexpr std::uint64_t widen_count(std::uint64_t known, std::uint32_t low) {
  const std::uint32_t ahead = low - static_cast<std::uint32_t>(known);
  return ahead < (1U << 31U) ? known + ahead : known;
}

/// An 8-byte word as the host stores it, least significant byte first.
[[nodiscard]] sim::Payload host_word(std::uint64_t value);
[[nodiscard]] std::uint64_t value_of_word(const sim::Payload& word);

}  // namespace nim
