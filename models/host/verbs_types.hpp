// The requests and handles of the verbs interface.
#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>

#include "models/host/ring_writer.hpp"
#include "nim/sim/control.hpp"

namespace nim::host {

/// Throws `std::invalid_argument` unless the condition holds.
inline void require(bool condition, const char* otherwise) {
  if (!condition) {
    throw std::invalid_argument(otherwise);
  }
}

struct SendRequest {
  std::uint64_t id = 0;
  WorkOpcode opcode = WorkOpcode::write;
  BufferList local;  ///< For an atomic, the one 8-byte buffer that gets the old value.
  Address remote_address;
  MemoryKey remote_key;  ///< For `send_invalidate`, the key to invalidate.
  bool inline_data = false;
  bool signalled = true;  ///< If not, it completes only in error, and a later one frees its place.
  bool fenced = false;    ///< It waits for earlier READs and atomics to complete.
  bool solicited = false;
  std::uint32_t immediate = 0;
  std::uint64_t swap_or_add = 0;
  std::uint64_t compare = 0;
  std::optional<DatagramTarget> target;  ///< UD only.
  /// For `tso`, with `immediate` as the MSS: Ethernet, IP and TCP, as for an empty segment.
  sim::Payload tcp_headers;
  bool is_repeat = false;  ///< For `tso`: it counts among the retransmitted packets.
};

struct ReceiveRequest {
  std::uint64_t id = 0;
  BufferList local;
};

struct WorkCompletion {
  std::uint64_t id = 0;
  Cqe cqe;
};

struct RegionOptions {
  ProtectionDomain domain;
  Bytes page_size = 2_MiB;
  std::optional<MemoryKey> key;     ///< Any that is not in use, such as a captured or an RTL one.
  std::optional<Address> physical;  ///< Where its bytes lie in memory, if not at its address.
  FunctionId function;              ///< Of the QPs that will use it.
};

class CompletionQueue {
 public:
  [[nodiscard]] CqNumber number() const { return number_; }
  [[nodiscard]] std::uint64_t consumed() const { return consumed_; }
  /// For measurement, if it wakes a thread: when the entry last polled had reached memory.
  [[nodiscard]] Time last_landing() const { return last_landing_; }

 private:
  friend class CompletionQueues;
  CqNumber number_;
  Ring ring_;
  std::uint64_t consumed_ = 0;
  sim::Fifo<Time> landings_;
  Time last_landing_;
};

class SharedReceiveQueue {
 public:
  [[nodiscard]] SrqNumber number() const { return number_; }
  /// How many more receives may be posted.
  [[nodiscard]] std::uint32_t room() const { return receives_.room(); }

 private:
  friend class Verbs;
  friend class WqeWriter;
  SrqNumber number_;
  std::uint8_t list_entries_ = 1;
  RingWriter receives_;
};

/// What `Verbs::changed` shows of a change of state.
struct QpChange {
  Qpn qp;
  QpType type{};
  QpState from{};
  QpState to{};
};

struct QpOptions {
  QpType type = QpType::rc;
  CompletionQueue* send_cq = nullptr;
  CompletionQueue* receive_cq = nullptr;  ///< By default the same.
  std::uint32_t send_depth = 128;
  std::uint32_t receive_depth = 128;  ///< Unused with a shared queue, as the next is.
  std::uint32_t receive_entries = 1;  ///< The longest scatter list of a receive.
  SharedReceiveQueue* srq = nullptr;
  ProtectionDomain domain;
  std::optional<Qpn> number;           ///< A reserved or free number, or a `management_qp`.
  SendLog* send_log = nullptr;         ///< For measurement. It must outlive the traffic.
  std::optional<FunctionId> function;  ///< By default none, or the one that its number has.
};

class QueuePair {
 public:
  [[nodiscard]] Qpn number() const { return number_; }
  [[nodiscard]] QpType type() const { return type_; }
  /// How many more requests may be posted.
  [[nodiscard]] std::uint32_t send_room() const { return sends_.room(); }
  [[nodiscard]] std::uint32_t receive_room() const { return receives_.room(); }

 private:
  friend class Verbs;
  friend class WqeWriter;
  Qpn number_;
  QpType type_{};
  QpState state_ = QpState::reset;  ///< As last set; the module may since have met an error.
  Epoch epoch_;
  std::uint8_t list_entries_ = 1;
  bool may_read_ = false;
  SharedReceiveQueue* srq_ = nullptr;
  RingWriter sends_;
  RingWriter receives_;
};

}  // namespace nim::host
