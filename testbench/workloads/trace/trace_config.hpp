#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "testbench/workloads/common/operations.hpp"
#include "testbench/workloads/common/qp_settings.hpp"
#include "testbench/workloads/tcp/choice.hpp"

namespace nim::workloads {

struct IdealTimes;

/// One message, in 16 B.
struct TraceRow {
  /// Of a work request. A longer row takes several, and is the only row of its QP.
  static constexpr Bytes largest_part = 2_GiB;
  static constexpr Bytes largest{1ULL << 44U};

  Time time;  ///< Since the earliest row of the file.
  std::uint32_t byte_count = 0;
  WorkOpcode opcode = WorkOpcode::write;
  std::uint16_t byte_count_high = 0;

  [[nodiscard]] static TraceRow of(Time due, Bytes bytes, WorkOpcode operation) {
    return {due, static_cast<std::uint32_t>(bytes.value), operation,
            static_cast<std::uint16_t>(bytes.value >> 32U)};
  }
  [[nodiscard]] Bytes size() const {
    return {(std::uint64_t{byte_count_high} << 32U) | byte_count};
  }
  [[nodiscard]] std::uint64_t parts() const {
    return ceil_div(std::max(size(), 1_B), largest_part);
  }
  [[nodiscard]] Bytes size_of_part(std::uint64_t part) const {
    return std::min(largest_part, size() - (largest_part * part));
  }
  /// From its address to that of its QP's next message. No two have the same.
  [[nodiscard]] Bytes stride() const { return 64_B * ceil_div(std::max(size(), 1_B), 64_B); }
};

/// The rows of one connection, in order, and sums over them.
struct TraceQp {
  std::uint32_t from = 0;
  std::uint32_t to = 0;
  QpType transport = QpType::rc;
  std::optional<std::uint8_t> priority;  ///< In place of the workload's.
  std::vector<TraceRow> rows;
  Bytes span;
  Bytes receive_size;  ///< The stride of the largest SEND.
  std::uint64_t receives = 0;
  bool has_reads = false;
  bool has_others = false;
  bool is_cut_off = false;  ///< Its link cannot carry it before its stop, or `sim.limit`.
  PortId port;

  void add(const TraceRow& row) {
    rows.push_back(row);
    span += row.stride();
    receive_size = std::max(receive_size, is_send(row.opcode) ? row.stride() : 0_B);
    receives += takes_a_receive(row.opcode) ? 1U : 0U;
    (row.opcode == WorkOpcode::read ? has_reads : has_others) = true;
  }
};

/// What a flow list says of a connection, which has one row.
struct ListedFlow {
  std::string name;
  Time stop = Time::never();
  bool has_no_end = false;  ///< Its row is then more than the run can move.
  bool awaits_trigger = false;
  // The places of the triggers that it fires.
  std::optional<std::uint32_t> send_done;
  std::optional<std::uint32_t> receive_done;
};

/// The connections that it starts, by the number of the firing that does so, from 1.
using TraceTrigger = std::multimap<std::uint64_t, std::uint32_t>;

struct TraceFile {
  std::vector<TraceQp> qps;  ///< In the order of their first rows.
  std::uint64_t rows = 0;
  bool has_times = false;
  std::uint64_t digest = 0;            ///< Of the values, however they were written.
  Time offered_for;                    ///< From 0. The last row may come sooner.
  std::optional<double> offered_load;  ///< If the rows were drawn for a load.
  std::vector<ListedFlow> flows;       ///< One for each QP, or none.
  std::vector<TraceTrigger> triggers;

  /// Gives each connection the port that its two ends have used least so far.
  void spread_over(std::uint32_t planes) {
    std::map<std::pair<std::uint32_t, std::uint32_t>, std::uint64_t> sent;
    auto received = sent;
    for (std::size_t index = 0; planes > 1 && index < qps.size(); ++index) {
      TraceQp& qp = qps[index];
      const auto use_of = [&](std::uint32_t plane) {
        return sent[{qp.from, plane}] + received[{qp.to, plane}];
      };
      std::uint32_t best = qp.from % planes;
      for (std::uint32_t plane = 0; plane < planes; ++plane) {
        best = use_of(plane) < use_of(best) ? plane : best;
      }
      ++sent[{qp.from, best}];
      ++received[{qp.to, best}];
      qp.port = {static_cast<std::uint8_t>(best)};
    }
  }
};

enum class TraceTiming : std::uint8_t { closed_loop, as_recorded };
/// When a QP's context is put in place, and so into the cache if that has room.
enum class TraceContexts : std::uint8_t { at_start, at_first_post };

/// Work requests by connection, and how they are posted.
struct TraceConfig {
  /// Its messages stand for a pool of reused buffers, so their new addresses should cost no misses.
  static constexpr Bytes page_size = 1_GiB;
  static constexpr std::uint32_t least_receive_depth = 512;

  [[nodiscard]] static Bytes whole_pages(Bytes size) { return 4_KiB * ceil_div(size, 4_KiB); }

  /// What the trace asks of one node, which has one region for it all.
  struct Share {
    std::uint32_t qps = 0;
    std::uint32_t requesting_qps = 0;
    Bytes memory;
  };

  std::shared_ptr<const TraceFile> content;  ///< Read by the loader; copies of a scenario share it.
  TraceTiming timing = TraceTiming::closed_loop;
  std::uint32_t depth = 128;
  std::uint32_t max_rd_atomic = QpSettings{}.max_rd_atomic;
  std::uint32_t threads = 1;
  bool threads_follow_cores = false;  ///< A node with fewer cores then has fewer.
  Bytes mtu = 4_KiB;
  std::uint32_t priority = 3;
  OwnRetries retries = perftest_retries;
  tcp::Choice tcp;
  std::optional<Bytes> mss;  ///< On TCP, the least that the nodes agree on.
  TraceContexts contexts = TraceContexts::at_start;
  Time origin;  ///< From which the times of its rows count.
  /// Measured ahead of the run, if rows have their times.
  std::shared_ptr<const IdealTimes> ideal;
  /// Only for the probes by which those are measured.
  std::function<void(std::uint32_t connection, const TraceRow& row, Time polled)> on_success;

  [[nodiscard]] QpSettings qp_settings(const TraceQp& qp) const {
    return {.mtu = mtu,
            .priority = qp.priority.value_or(priority),
            .port = qp.port.value,
            .retries = all_set(retries),
            .max_rd_atomic = max_rd_atomic};
  }

  [[nodiscard]] Bytes packet_payload() const { return mss.value_or(mtu); }

  [[nodiscard]] std::uint32_t receive_depth(const TraceQp& qp) const {
    // On UC each message may come twice.
    const std::uint64_t needed = qp.receives * (qp.transport == QpType::rc ? 1 : 2);
    return static_cast<std::uint32_t>(
        std::min<std::uint64_t>(needed, std::clamp(2 * depth, least_receive_depth, 32768U)));
  }

  /// A QP's messages have the same offsets at both ends. Behind them the responder has the word
  /// that atomics act on, and then its receive buffers.
  [[nodiscard]] static Bytes receives_offset(const TraceQp& qp) { return qp.span + 64_B; }
  [[nodiscard]] static Bytes requester_memory(const TraceQp& qp) { return whole_pages(qp.span); }

  [[nodiscard]] Bytes responder_memory(const TraceQp& qp) const {
    return whole_pages(receives_offset(qp) + (qp.receive_size * receive_depth(qp)));
  }

  [[nodiscard]] std::map<std::uint32_t, Share> shares_by_node() const {
    std::map<std::uint32_t, Share> shares;
    for (const TraceQp& qp : content->qps) {
      ++shares[qp.from].qps;
      ++shares[qp.from].requesting_qps;
      shares[qp.from].memory += requester_memory(qp);
      ++shares[qp.to].qps;
      shares[qp.to].memory += responder_memory(qp);
    }
    return shares;
  }

  void declare(Parameters p) {
    p.add_choice(
        "timing", timing,
        {{"closed-loop", TraceTiming::closed_loop}, {"as-recorded", TraceTiming::as_recorded}},
        Origin::assumed, "A row is posted once its QP has room, or not before its time");
    declare_depth(p);
    declare_posting(p);
  }
  void declare_depth(Parameters p) {
    p.add("depth", depth, {1, 32768}, Origin::measured, "Messages outstanding per QP");
    p.add("max_rd_atomic", max_rd_atomic, {1, 255}, Origin::measured,
          "READs and atomics outstanding per QP");
  }
  void declare_posting(Parameters p) {
    p.add("threads", threads, {1, 1024}, Origin::assumed,
          "Posting threads of each node, which share out its QPs; as many receive. On TCP it is 16 "
          "unless set, or the node's host.cpu.cores");
    tcp.declare(p);
    declare_mtu(p, mtu);
    declare_priority(p, priority);
    retries.declare(p);
  }
};

}  // namespace nim::workloads
