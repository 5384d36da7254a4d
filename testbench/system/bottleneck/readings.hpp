// What nodes and links have counted up to one moment, and so between two.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "models/host/cpu.hpp"
#include "models/port/traffic_tally.hpp"
#include "nim/rdma/wait_ledger.hpp"
#include "nim/sim/pause_control.hpp"
#include "testbench/system/bench.hpp"
#include "testbench/system/loads.hpp"

namespace nim::system::bottleneck {

struct NodeReading {
  enum class Count : std::uint8_t {
    qp_misses,
    region_misses,
    translation_misses,
    bytes_read,
    bytes_written,
    tlps_sent,
    buffer_drops,
    marks,
    reorder_overflows,
    no_receive,
    wqe_fetches,
    wqe_fetches_cut,
    ring_drops,
    interrupts_held_ns,
  };

  Time time;  ///< When it was taken; of a difference, how long it covers.
  std::vector<Utilisation> loads;
  std::array<std::uint64_t, 14> counts{};
  std::vector<std::uint64_t> function_misses;  ///< In all caches, by id.
  /// These are as they stand, in a difference too.
  std::uint64_t qps = 0;
  std::uint64_t regions = 0;
  Bytes fifo_peak;
  // Of one flow or workload.
  rdma::QpAccount account;
  host::CoreTimes core;

  [[nodiscard]] std::uint64_t operator[](Count count) const {
    return counts.at(static_cast<std::size_t>(count));
  }
  /// If the room cuts fetches at all often, a larger window would only lead to more of that.
  [[nodiscard]] bool lacks_wqe_room() const {
    return (*this)[Count::wqe_fetches_cut] * 20 > (*this)[Count::wqe_fetches];
  }
  [[nodiscard]] NodeReading since(const NodeReading& earlier) const;
};

/// The hardware's part, from a node's statistics.
[[nodiscard]] NodeReading read_hardware(const sim::Statistics& node, std::uint32_t number, Time at);
/// `is_cut_short` if its QPs may be in the midst of long waits.
[[nodiscard]] NodeReading read_node(Node& node, TrafficId traffic, Time at,
                                    bool is_cut_short = false);

/// One direction of a link, and the port that sends on it.
struct LinkReading {
  Time busy;
  std::array<Time, priority_count> paused{};
  std::array<Time, priority_count> ran_out{};
  std::uint64_t marks = 0;
  std::uint64_t drops = 0;  ///< In the switch that sends on it, or in the one that it feeds.
  std::uint64_t trims = 0;
  port::TrafficTally carried;

  [[nodiscard]] LinkReading since(const LinkReading& earlier) const;
};

[[nodiscard]] LinkReading read_link(Bench& bench, const Bench::Direction& link, Time at);

}  // namespace nim::system::bottleneck
