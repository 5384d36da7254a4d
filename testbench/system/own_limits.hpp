// What a flow or workload waits for in its own software, for the bottleneck.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "nim/sim/units.hpp"

namespace nim::system {

struct OwnLimit {
  enum class Kind : std::uint8_t {
    server,    ///< `time` is how long it was busy.
    schedule,  ///< When the last of what has been done was due.
    window,    ///< How long a bound on the work outstanding was in full use.
    halt,      ///< How long work that was outstanding had to wait for it.
    idle,      ///< How long nothing was to be sent.
    delay,     ///< A latency, summed over all that meets it in a row.
  };

  Kind kind{};
  std::optional<std::uint32_t> node;
  std::string words;
  std::vector<std::string> keys;  ///< Of its own table, best first.
  Time time;
  /// A window's time if no message had queued, where that is known.
  std::optional<Time> unqueued;
  std::string present;  ///< The value of its first key, where the scenario leaves that open.
  std::string advice;   ///< If no key can ease it.
};

/// Work that its own software threw away.
struct OwnLoss {
  double share = 0;
  std::uint32_t node = 0;
  std::string words;
  std::vector<std::string> keys;
};

/// The most that any one TCP connection has had of each.
struct TcpWaits {
  struct Longest {
    Time time;
    std::uint32_t node = 0;  ///< Whose keys bound it.
  };

  Longest congestion_window;
  Longest receive_window;
  Longest send_buffer;
  Longest transmit_queue;
  Longest probes;
  Longest timeouts;
  std::string connections_key;  ///< That would spread its work over more connections, if any.
};

struct OwnLimits {
  std::vector<OwnLimit> limits;
  /// The messages that had to follow one another, each with the whole latency of its way.
  std::uint64_t trips_in_a_row = 1;
  /// Their payload, where it passed different links, so that none of those looks busy.
  Bytes bytes_in_a_row;
  bool waits_for_answers = true;
  /// If so, a halt on any node holds up all.
  bool nodes_wait_for_one_another = false;
  bool has_work_for_more_threads = false;
  /// Its messages take many packets, whose headers are a noticeable part of them.
  bool has_small_mtu = false;
  /// The share of its messages or frames that left, and did not arrive whole.
  double lost_on_the_way = 0;
  OwnLoss loss;
  std::optional<TcpWaits> tcp;  ///< If that is its transport.
  /// The size of its messages, if smaller ones would overlap the delays of the way.
  std::optional<Bytes> slice;
  /// The keys for what its threads on a node spend beside the verbs.
  std::function<std::vector<std::string>(std::uint32_t node)> cost_keys = [](std::uint32_t) {
    return std::vector<std::string>{};
  };
};

}  // namespace nim::system
