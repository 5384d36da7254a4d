// What the two halves of a QP have in common.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "nim/rdma/counters.hpp"
#include "nim/rdma/loss_recovery.hpp"
#include "nim/rdma/mmu.hpp"
#include "nim/sim/control.hpp"

namespace nim::rdma {

/// An empty message still takes one.
[[nodiscard]] inline std::uint64_t packets_for(Bytes size, Bytes mtu) {
  return size <= mtu ? 1 : ceil_div(size, mtu);
}

/// The wait that an RNR NAK's timer code asks for.
[[nodiscard]] constexpr Time rnr_delay(unsigned code) {
  // From 10 us, by turns times 3/2 and 4/3; code 0 is the longest.
  const unsigned step = code == 0 ? 32 : code;
  if (step == 1) {
    return 10_us;
  }
  return (step % 2 == 0 ? 10_us : 15_us) * (std::uint64_t{1} << (step / 2));
}

/// The receives that an ACK's credit code, from 0 to 30, stands for.
[[nodiscard]] constexpr std::uint64_t credits_of(unsigned code) {
  return code < 2 ? code : std::uint64_t{2 + (code % 2)} << ((code / 2) - 1);
}

/// The ACK that promises as many of these receives as a code can.
[[nodiscard]] constexpr wire::Syndrome ack_with_credits(std::uint64_t receives) {
  unsigned code = 0;
  while (code < 30 && credits_of(code + 1) <= receives) {
    ++code;
  }
  return static_cast<wire::Syndrome>(code);
}

[[nodiscard]] inline Buffer buffer_of(const wire::Reth& reth) {
  return {{reth.address}, {reth.length}, reth.key};
}

/// A WRITE, or what is left of it, from the packet with this sequence on.
struct WriteAhead {
  Sequence from = 0;
  Buffer rest;
};

/// What both halves read of their QP.
struct QpAttributes {
  Qpn number;
  QpType type = QpType::rc;
  Epoch epoch;
  FunctionId function;
  ProtectionDomain domain;
  Connection connection;
  SendLog* send_log = nullptr;
};

/// The packet that a sender would send next.
struct Segment {
  wire::TransportHeaders transport;
  Bytes size;  ///< Of its payload, which is in `sources` or inline.
  BufferList sources;
  sim::Payload inline_data;
  Sequence sequence_end = 0;
  std::optional<AddressHandle> address;  ///< Of a datagram.
  bool fenced = false;
  bool is_tso = false;  ///< `inline_data` is then its headers, ahead of the payload.
  bool is_tcp_repeat = false;
  Sequence sequence = 0;  ///< The first that it takes.
  // For a selective SEND.
  std::uint16_t receives_before = 0;
  std::uint32_t offset = 0;
};

/// A range of physical addresses.
struct Extent {
  Address address;
  Bytes size;
};
using ExtentList = boost::container::small_vector<Extent, 2>;

/// Appends the list's physical ranges. False, with `out` emptied, if the MMU refuses any.
[[nodiscard]] inline bool translate_all(const Mmu& mmu, const BufferList& list, Use use,
                                        ProtectionDomain domain, ExtentList& out) {
  for (const Buffer& buffer : list) {
    const auto address = mmu.translate(buffer, use, domain);
    if (!address) {
      out.clear();
      return false;
    }
    out.push_back({*address, buffer.size});
  }
  return true;
}

/// What one event asks of the engine.
struct Effects {
  struct Atomic {
    Address address;
    Sequence sequence = 0;
  };

  /// Where the packet's data goes: its payload, or an atomic's result, or a datagram whole.
  ExtentList scatter;
  std::optional<Atomic> atomic;  ///< The packet's operation is to be carried out.
  std::vector<Cqe> completions;
  std::optional<Event::Kind> event;
  std::optional<Time> rnr_wait;
  bool restart_timer = false;
  bool discard_requests = false;  ///< Those already granted must not leave.
  bool timed_out = false;         ///< That is why.
  bool discard_responses = false;

  void clear() {
    scatter.clear();
    atomic.reset();
    completions.clear();
    event.reset();
    rnr_wait.reset();
    restart_timer = false;
    discard_requests = false;
    timed_out = false;
    discard_responses = false;
  }
};

/// Where a responder stands after one request.
struct Verdict {
  Sequence expected = 0;
};

/// What the QPs of one engine share.
struct Shared {
  Mmu mmu;
  Counters counters;
  Effects effects;
  std::uint32_t ack_interval = 1;
  LossRecoveryMaker own_recovery;  ///< If empty, QPs go back N.
};

}  // namespace nim::rdma
