// What a replay knows of the hosts, connections and memory in a capture, inferred or stated.
#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "nim/sim/control.hpp"
#include "testbench/checker/memory_record.hpp"
#include "testbench/checker/packet.hpp"
#include "testbench/tools/replay/frame_feed.hpp"

namespace nim::replay {

/// Here a PSN counts from its connection's first, and is negative before it.
using checker::MemoryChanges;
using checker::Position;

/// A response further than this beyond all requests is wrong, not one to requests that were missed.
inline constexpr Position farthest_unseen = 1 << 16;

struct Host {
  wire::IpAddress address;
  wire::MacAddress mac{};
  std::optional<Time> tap_delay;  ///< One way, between the tap and its cage.
  MemoryChanges memory_changes = MemoryChanges::when_it_sends;
  bool is_heard = false;  ///< The capture has the direction in which it sends.
};

/// A NAK that ended a connection, and whose cause only the responder knew.
struct Refusal {
  Position at = 0;
  wire::Syndrome syndrome{};
  FrameNumber frame = 0;
  Position message_start = 0;
  wire::Operation operation{};
  MemoryKey key;
};

/// The requests from one QP to another, and the responses to them.
struct Connection {
  std::size_t requester = 0;  ///< Places in `Setup::hosts`.
  std::size_t responder = 0;
  Qpn responder_qp;
  std::optional<Qpn> requester_qp;
  QpType type = QpType::rc;
  FrameNumber first_frame = 0;
  wire::Route route;  ///< Of its requests.
  std::uint16_t partition_key = 0;

  Bytes mtu = 4_KiB;
  Psn first_psn;
  FrameNumber start_frame =
      0;  ///< Earlier frames belong to messages that began before the capture.
  bool start_is_known = false;  ///< `first_psn` is where it began, not just where the capture does.
  std::optional<Msn> first_msn;
  std::optional<std::uint32_t> rnr_timer;
  std::optional<std::uint32_t> max_rd_atomic;
  std::optional<Bytes> receive_size;
  std::optional<std::uint32_t> timeout;
  std::optional<std::uint32_t> retry_cnt;
  std::optional<std::uint32_t> rnr_retry;
  bool timeout_is_exact = false;  ///< A device may raise the one that RDMA CM gives.
  std::optional<bool> in_order;   ///< As stated, for the next two.
  bool requests_in_order = true;  ///< Nothing reordered them before the tap.
  bool responses_in_order = true;
  bool keeps_early = false;  ///< Its responder let a gap be filled without a NAK.
  bool is_disconnected = false;
  bool from_cm = false;
  bool is_blind = false;  ///< The capture lacks headers that the model would need.
  bool has_responses = false;
  bool is_tracked = false;  ///< It has delivery headers.
  // Of its requester, as the headers show or the user has said.
  bool probes = false;
  bool sprays = false;
  bool is_ambiguous = false;  ///< The capture does not show which responses are its own.

  // What the capture alone decides.
  std::map<Position, FrameNumber> unready;  ///< Packets that found no receive until this frame.
  std::optional<Refusal> refusal;
  Access access = Access::all();
  bool takes_receives = false;
  bool has_earlier_requests = false;      ///< Than `first_psn`.
  bool counts_reads_early = false;        ///< An MSN may take in READs that are yet to be answered.
  std::optional<bool> first_counts_read;  ///< Whether the MSN of a READ's First takes that READ in.

  /// The one nearest to `near`.
  [[nodiscard]] Position position_of(Psn psn, Position near) const {
    const std::uint32_t ahead = psn.distance_from(psn_at(near));
    return near + (ahead < Psn::window ? Position{ahead} : Position{ahead} - Psn::modulus);
  }
  [[nodiscard]] Psn psn_at(Position position) const {
    return first_psn + static_cast<std::uint64_t>(position);
  }
};

[[nodiscard]] inline Position span_of(const wire::TransportHeaders& request, Bytes mtu) {
  return checker::span_of(request, static_cast<std::uint32_t>(mtu.value));
}

struct Region {
  Address address;
  Bytes size;
  Access access{.local_write = true};
  bool stated = false;
  bool was_refused = false;  ///< So it was not valid throughout.
  std::string initial_file;
  std::vector<std::uint8_t> initial;
};

/// A QP as frames name it: from which host, to which, and its number there.
using QpName = std::tuple<std::size_t, std::size_t, Qpn>;

struct Setup {
  std::vector<Host> hosts;
  std::vector<Connection> connections;
  std::map<std::pair<std::size_t, MemoryKey>, Region> regions;  ///< By host and key.
  /// What responses name by mistake, in place of this connection's requester.
  std::map<QpName, std::size_t> strays;
  std::set<QpName> datagram_senders;  ///< As a response to them would name them.

  [[nodiscard]] std::optional<std::size_t> find_host(const wire::IpAddress& address) const {
    const auto found = host_places_.find({address.version, address.bytes});
    return found == host_places_.end() ? std::nullopt : std::optional(found->second);
  }
  std::size_t add_host(const wire::IpAddress& address, const wire::MacAddress& mac) {
    const auto [entry, is_new] =
        host_places_.try_emplace({address.version, address.bytes}, hosts.size());
    if (is_new) {
      hosts.push_back({address, mac});
    }
    return entry->second;
  }
  [[nodiscard]] std::optional<QpName> name_in(const FrameInfo& frame) const {
    const auto from = find_host(frame.parsed.route.source_ip);
    const auto to = find_host(frame.parsed.route.destination_ip);
    return from && to ? std::optional(QpName{*from, *to, frame.headers().destination_qp})
                      : std::nullopt;
  }

 private:
  std::map<std::pair<wire::IpVersion, decltype(wire::IpAddress::bytes)>, std::size_t> host_places_;
};

/// Finds a frame's connection. A QP that is used again belongs to the latest that has begun.
class ConnectionIndex {
 public:
  explicit ConnectionIndex(const Setup& setup) : setup_(setup) {
    for (std::size_t place = 0; place < setup.connections.size(); ++place) {
      const Connection& each = setup.connections[place];
      requests_[{each.requester, each.responder, each.responder_qp}][each.first_frame] = place;
      if (each.requester_qp) {
        responses_[{each.responder, each.requester, *each.requester_qp}][each.first_frame] = place;
      }
    }
  }

  [[nodiscard]] std::optional<std::size_t> find(const FrameInfo& frame) const {
    const auto place = find_or_next(frame);
    return place && setup_.connections[*place].first_frame <= frame.number ? place : std::nullopt;
  }
  /// Before its first request, a QP belongs to the connection that is to come.
  [[nodiscard]] std::optional<std::size_t> find_or_next(const FrameInfo& frame) const {
    return look_up(frame.opcode().is_response() ? responses_ : requests_, frame);
  }
  /// Whatever the frame is: the connection whose requester, or whose responder, it is sent to.
  [[nodiscard]] std::optional<std::size_t> to_requester(const FrameInfo& frame) const {
    return look_up(responses_, frame);
  }
  [[nodiscard]] std::optional<std::size_t> to_responder(const FrameInfo& frame) const {
    return look_up(requests_, frame);
  }

 private:
  using Index = std::map<QpName, std::map<FrameNumber, std::size_t>>;

  [[nodiscard]] std::optional<std::size_t> look_up(const Index& index,
                                                   const FrameInfo& frame) const {
    const auto name = setup_.name_in(frame);
    const auto uses = name ? index.find(*name) : index.end();
    if (uses == index.end()) {
      return std::nullopt;
    }
    const auto later = uses->second.upper_bound(frame.number);
    return (later == uses->second.begin() ? later : std::prev(later))->second;
  }

  const Setup& setup_;
  Index requests_;
  Index responses_;
};

[[nodiscard]] std::string to_text(const wire::IpAddress& address);

}  // namespace nim::replay
