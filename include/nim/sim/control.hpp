// How a driver sets the module up. It stands for the firmware's command queue: it takes no time,
// and may be done at any moment. Misuse throws `std::invalid_argument`, and asking for more than
// the module can number or hold `std::length_error`; neither changes anything.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "nim/sim/context_layout.hpp"
#include "nim/sim/messages.hpp"
#include "nim/sim/send_times.hpp"
#include "nim/sim/work_queue.hpp"
#include "nim/wire/tcp.hpp"

namespace nim {

using CqNumber = Id<struct CqNumberTag, std::uint32_t>;
using SrqNumber = Id<struct SrqNumberTag, std::uint32_t>;
/// Zero is the raw queue itself, and the others are for TCP.
using RawQueueNumber = Id<struct RawQueueNumberTag, std::uint32_t>;
/// A QP may use only the regions of its own domain. Any number names one.
using ProtectionDomain = Id<struct ProtectionDomainTag, std::uint32_t>;

struct Access {
  bool local_write = false;
  bool remote_write = false;
  bool remote_read = false;
  bool remote_atomic = false;
  bool remote_invalidate = false;  ///< A SEND with invalidate may end the key.

  [[nodiscard]] static constexpr Access all() { return {true, true, true, true, true}; }
};

struct Region {
  Address address;  ///< Virtual.
  Bytes size;
  Address physical;
  Access access;
  ProtectionDomain domain;
  Bytes page_size = 2_MiB;       ///< Or 4 KiB, or 1 GiB.
  std::optional<MemoryKey> key;  ///< For a single region, in place of the one that it would get.
  FunctionId function;           ///< In whose part of the cache set-up leaves its entry.
};

/// The keys of regions that were registered together.
struct KeyRange {
  static constexpr std::uint32_t check_bits = 8;
  std::uint32_t first_index = 0;

  /// As in verbs, a key is a 24-bit index and a byte that makes stray keys fail.
  [[nodiscard]] constexpr MemoryKey operator[](std::uint32_t place) const {
    const std::uint32_t index = first_index + place;
    return {(index << check_bits) | ((index % 255) + 1)};
  }
};

/// A raw-packet QP only sends: each request is one Ethernet frame, less its FCS, or a TSO.
enum class QpType : std::uint8_t { rc, uc, ud, raw_packet };

/// The values of `ibv_qp_state`.
enum class QpState : std::uint8_t { reset, init, rtr, rts, sqd, sqe, error };

[[nodiscard]] constexpr std::string_view name_of(QpState state) {
  constexpr std::array<std::string_view, 7> names{"RESET", "INIT", "RTR", "RTS",
                                                  "SQD",   "SQE",  "ERR"};
  return names.at(static_cast<std::size_t>(state));
}

/// Each port has a QP 1 of its own on the wire. These are their numbers inside the module.
[[nodiscard]] constexpr Qpn management_qp(PortId port) { return {1U + port.value}; }
inline constexpr QueueKey management_queue_key{0x80010000};

struct ReceiveRing {
  Ring ring;
  std::uint8_t blocks_each = 1;
};

struct QpSetup {
  Ring send;
  ReceiveRing receive;
  CqNumber send_cq;
  CqNumber receive_cq;
  QpType type = QpType::rc;
  ProtectionDomain domain;
  std::optional<SrqNumber> srq;  ///< Receives come from there instead.
  std::optional<Qpn> number;     ///< By default the lowest that is neither taken nor reserved.
  SendLog* send_log = nullptr;   ///< For measurement. It must outlive the traffic.
  std::optional<FunctionId> function;  ///< By default the one that its number was given to.
};

/// A timer's code, which knows whether it was set. One that was not reads as `Usual`, but the
/// connection manager puts Linux's choice in its place.
template <std::uint8_t Usual>
class TimerCode {
 public:
  constexpr TimerCode() = default;
  // NOLINTBEGIN(google-explicit-constructor): it is written and read as the code itself.
  constexpr TimerCode(std::uint8_t code) : code_(code), is_set_(true) {}
  constexpr operator std::uint8_t() const { return code_; }
  // NOLINTEND(google-explicit-constructor)

  [[nodiscard]] constexpr bool is_set() const { return is_set_; }
  [[nodiscard]] constexpr std::uint8_t value_or(std::uint8_t other) const {
    return is_set_ ? code_ : other;
  }

 private:
  std::uint8_t code_ = Usual;
  bool is_set_ = false;
};

/// The attributes of a QP, with codes and counts as in verbs. Each change of state takes its own.
struct Connection {
  // To INIT.
  Lane lane;
  Access access = Access::all();  ///< What the peer may ask of this QP.
  std::uint16_t partition_key = 0xFFFF;
  QueueKey queue_key;  ///< UD only.

  // From INIT to RTR. UD takes only the MTU, which on a raw-packet QP is its longest frame.
  wire::Route route;
  Qpn peer;
  Bytes mtu = 4_KiB;
  Psn receive_psn;
  TimerCode<12> rnr_timer;
  std::uint8_t max_dest_rd_atomic = 16;
  std::optional<Rate> rate_limit;  ///< Of wire bytes: its requests and READ responses together.
  bool gives_credits = true;       ///< Its ACKs say how many receives it has.

  // From RTR to RTS.
  Psn send_psn;
  TimerCode<14> timeout;
  std::uint8_t retry_count = 7;
  std::uint8_t rnr_retry = 7;
  std::uint8_t max_rd_atomic = 16;

  /// Zero if there is none.
  [[nodiscard]] Time ack_timeout() const {
    return timeout == 0 ? Time{} : 4096_ns * (std::uint64_t{1} << timeout);
  }
};

/// An interrupt is a write of 4 B, after which the queue must be armed again.
struct InterruptSetup {
  Address vector;
  Time interval;                  ///< The least from one to the next,
  std::uint32_t completions = 1;  ///< unless this many are waiting.
};

struct CqSetup {
  Ring ring;
  Address record;  ///< Of the word in which the host counts the entries that it has taken.
  std::optional<InterruptSetup> interrupt;
};

/// Equal slots in host memory, which frames that are not RoCEv2 fill in turn.
struct RawQueueSetup {
  static constexpr Bytes slot_size = 16_KiB;
  static constexpr Bytes header_slot_size = 256_B;
  Address base;
  std::uint64_t slots = 0;
  CqNumber cq;

  [[nodiscard]] Address address_of(std::uint64_t frame) const {
    return base + (slot_size * (frame % slots));
  }
  /// On a TCP queue a slot takes the payload alone, and the headers stand behind the last slot.
  [[nodiscard]] Address headers_of(std::uint64_t frame) const {
    return base + (slot_size * slots) + (header_slot_size * (frame % slots));
  }
};

class DeviceControl {
 public:
  virtual ~DeviceControl() = default;

  /// `first`, and more like it that follow with no gap. They cost the simulator one record.
  virtual KeyRange register_regions(const Region& first, std::uint32_t count) = 0;
  virtual void deregister_region(MemoryKey key) = 0;
  virtual AddressHandle create_address(const wire::Route& route) = 0;
  virtual CqNumber create_cq(const CqSetup& setup) = 0;
  virtual SrqNumber create_srq(const ReceiveRing& ring, ProtectionDomain domain) = 0;
  /// Asks for one event, when a message leaves the queue fewer receives than `limit`.
  virtual void arm_srq(SrqNumber srq, std::uint32_t limit) = 0;

  /// The QPs with these numbers that are reserved or made from now on belong to the function.
  virtual void assign_qps(Qpn first, std::uint32_t count, FunctionId function) = 0;
  [[nodiscard]] virtual FunctionId function_of(Qpn qp) const = 0;
  /// Sets aside `count` numbers in a row and their context, and returns the first. The simulator
  /// spends no memory on one until `create_qp` names it.
  virtual Qpn reserve_qps(std::uint32_t count, std::optional<Qpn> first) = 0;
  virtual Qpn create_qp(const QpSetup& setup) = 0;
  virtual void modify_qp(Qpn qp, QpState state, const Connection& connection) = 0;
  [[nodiscard]] virtual QpState query_qp(Qpn qp) const = 0;

  /// These have been written to the queue's ring. As many as the module would prefetch go on chip.
  virtual void preload_receives(Qpn qp, std::span<const Wqe> receives) = 0;
  virtual void preload_receives(SrqNumber srq, std::span<const Wqe> receives) = 0;
  virtual void open_raw_queue(const RawQueueSetup& setup) = 0;
  /// It gets the TCP flows that are steered to it, and if it joins RSS, its share of the others.
  virtual RawQueueNumber open_tcp_queue(const RawQueueSetup& setup, bool joins_rss) = 0;
  virtual void steer(const wire::TcpFlow& flow, RawQueueNumber queue) = 0;
  /// The ring must be long enough never to overrun.
  virtual void open_event_queue(const Ring& ring) = 0;
};

/// The protocol to the on-board memory. A read's credit, given within the call, says when the data
/// is in; reads are answered in order.
struct ContextAccess {
  Time at;
  Address address;
  Bytes size;
  bool is_write = false;
};

}  // namespace nim
