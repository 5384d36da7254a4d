#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "testbench/scenario/topology.hpp"
#include "testbench/workloads/common/operations.hpp"
#include "testbench/workloads/common/qp_settings.hpp"

namespace nim::workloads {

/// What one taker gets of `items` that are dealt out in turn.
[[nodiscard]] constexpr std::uint64_t share_of(std::uint64_t items, std::uint64_t takers,
                                               std::uint64_t taker) {
  return (items + takers - 1 - taker) / takers;
}

/// The keys of a `[[flow]]`.
struct FlowConfig : QpSettings {
  IndexRange from{0, 0};
  std::uint32_t to = 1;
  WorkOpcode op = WorkOpcode::write;
  QpType transport = QpType::rc;  ///< Which stays `rc` on TCP.
  bool is_tcp = false;
  Connecting connect = Connecting::preset;
  Bytes size = 1_MiB;
  std::uint64_t count = 100;
  std::uint32_t qps = 1;
  std::optional<std::uint32_t> first_qp;
  std::uint32_t depth = 128;
  std::optional<std::uint32_t> window;
  std::uint32_t regions = 1;
  Bytes page_size = 2_MiB;
  std::optional<Bytes> working_set;
  std::uint32_t recv_depth = 512;
  Time recv_start{};
  bool srq = false;
  std::uint32_t threads = 1;
  std::uint32_t batch = 1;
  std::uint32_t signal_every = 1;
  std::uint32_t sges = 1;
  bool fence = false;
  bool inline_data = false;
  Time start{};
  std::optional<Time> interval;
  std::optional<Rate> rate;
  bool keep = false;

  /// Where the QP numbers of an end are to begin, behind those of its earlier copies.
  [[nodiscard]] std::optional<std::uint64_t> first_qp_of(std::uint64_t copy) const {
    return first_qp ? std::optional(*first_qp + (qps * copy)) : std::nullopt;
  }
  [[nodiscard]] bool is_reliable() const { return transport == QpType::rc; }
  [[nodiscard]] bool connects_over_the_wire() const { return is_tcp || connect == Connecting::cm; }
  [[nodiscard]] bool shares_receives() const { return srq && takes_a_receive(op); }

  /// The QPs that get a message, and the threads at each end that get such a QP.
  [[nodiscard]] std::uint32_t lanes() const {
    return static_cast<std::uint32_t>(std::min<std::uint64_t>(qps, count));
  }
  [[nodiscard]] std::uint32_t workers() const { return std::min(threads, lanes()); }
  [[nodiscard]] std::uint64_t messages_of_lane(std::size_t lane) const {
    return share_of(count, lanes(), lane);
  }
  [[nodiscard]] std::uint64_t lanes_of_worker(std::size_t worker) const {
    return share_of(lanes(), workers(), worker);
  }
  [[nodiscard]] std::uint64_t messages_of_worker(std::size_t worker) const {
    return (count / lanes() * lanes_of_worker(worker)) +
           share_of(count % lanes(), workers(), worker);
  }
  /// Receive queues: one for each worker if they are shared, or else for each lane.
  [[nodiscard]] std::uint32_t queues() const { return srq ? workers() : lanes(); }
  [[nodiscard]] std::uint64_t messages_of_queue(std::size_t queue) const {
    return srq ? messages_of_worker(queue) : messages_of_lane(queue);
  }
  /// The messages that each of a worker's QPs can count on having outstanding.
  [[nodiscard]] std::uint64_t assured_depth(std::size_t worker) const {
    return window ? std::min<std::uint64_t>(
                        depth, share_of(*window, workers(), worker) / lanes_of_worker(worker))
                  : depth;
  }

  void declare_transport(Parameters p) {
    constexpr int tcp = -1;
    p.add_numbered_choice(
        "transport",
        {{"rc", static_cast<int>(QpType::rc)},
         {"uc", static_cast<int>(QpType::uc)},
         {"ud", static_cast<int>(QpType::ud)},
         {"tcp", tcp}},
        [this] { return is_tcp ? tcp : static_cast<int>(transport); },
        [this](int choice) {
          is_tcp = choice == tcp;
          transport = is_tcp ? QpType::rc : static_cast<QpType>(choice);
        },
        Origin::assumed,
        "Reliable connection, unreliable connection, unreliable datagram, or the kernel's TCP");
  }

  void declare(Parameters p) {
    p.add("from", from, {0, scenario::max_nodes - 1}, Origin::assumed,
          "The requesting node, or a range of them: one copy of the flow each");
    p.add("to", to, {0, scenario::max_nodes - 1}, Origin::assumed, "The responding node");
    p.add_choice("op", op, operation_names(), Origin::assumed, "The operation; on TCP it is send");
    declare_transport(p);
    p.add_choice("connect", connect, {{"preset", Connecting::preset}, {"cm", Connecting::cm}},
                 Origin::assumed, "QPs are connected in no time, or over the wire by RDMA CM");
    p.add("size", size, {0_B, 2_GiB}, Origin::assumed, "Payload of one message; an atomic's is 8");
    p.add("count", count, {1, 1'000'000'000'000}, Origin::assumed,
          "Messages per sender, spread in turn over its QPs");
    p.add("qps", qps, {1, 4'000'000'000}, Origin::assumed, "QPs or TCP connections per sender");
    p.add_optional("first_qp", first_qp, {first_qpn.value, last_qpn.value}, "auto", Origin::assumed,
                   "Number of the first QP at each end; the others follow it");
    p.add("depth", depth, {1, 32768}, Origin::measured, "Messages outstanding per QP");
    p.add_optional("window", window, {1, 4'000'000'000}, "none", Origin::assumed,
                   "Messages outstanding per sender; with it, QPs are used strictly in turn");
    p.add("regions", regions, {1, 4'000'000'000}, Origin::assumed,
          "Memory regions at each end, which messages use in turn");
    p.add_one_of("page_size", page_size, {4_KiB, 2_MiB, 1_GiB}, Origin::assumed,
                 "Size of the pages of those regions");
    p.add_optional("working_set", working_set, {1_B, 1024_GiB}, "none", Origin::assumed,
                   "Bytes that its addresses cycle through at each end; with none, all are new");
    declare_mtu(p, mtu);
    p.add("priority", priority, {0, 7}, Origin::assumed,
          "Traffic class, sent as DSCP 8 x priority + 2 and as the PCP of a tag");
    p.add("port", port, {0, 1}, Origin::assumed, "The port used at both ends");
    p.add("start_psn", start_psn, {0, Psn::modulus - 1}, Origin::assumed, "First PSN of each QP");
    retries.declare(p);
    p.add("max_rd_atomic", max_rd_atomic, {1, 255}, Origin::measured,
          "READs and atomics outstanding per QP");
    p.add("recv_depth", recv_depth, {1, 32768}, Origin::assumed,
          "Receives kept posted per QP, or per shared queue");
    p.add("recv_start", recv_start, {0_ns, 1000_s}, Origin::assumed,
          "No receive is posted before this time");
    p.add("srq", srq, Origin::assumed, "The receiving QPs of a thread share one receive queue");
    p.add("credits", credits, Origin::standard,
          "ACKs tell the sender how many receives are posted");
    p.add("threads", threads, {1, 1024}, Origin::assumed,
          "Threads at each end, which share out the QPs");
    p.add("batch", batch, {1, 1024}, Origin::assumed, "Messages posted with one doorbell");
    p.add("signal_every", signal_every, {1, 32768}, Origin::assumed,
          "Messages of a QP per completion asked for");
    p.add("sges", sges, {1, max_list_entries}, Origin::assumed,
          "Entries in each gather and scatter list");
    p.add("fence", fence, Origin::assumed,
          "Each message waits for the READs and atomics before it");
    p.add("inline", inline_data, Origin::assumed,
          "Put the payload in the work request: up to 220 B for WRITE or UD, 236 B for SEND");
    p.add("start", start, {0_ns, 1000_s}, Origin::assumed, "When posting begins");
    p.add_optional("interval", interval, {1_ps, 1000_s}, "none", Origin::assumed,
                   "Open loop: time between a sender's messages");
    p.add_optional("rate", rate, {Rate{1000}, 10'000_Gbps}, "none", Origin::assumed,
                   "Open loop: payload offered by each sender");
    p.add_optional("rate_limit", rate_limit, {Rate{1000}, fastest_link}, "none", Origin::assumed,
                   "Wire rate to which the module paces each QP");
    p.add_choice("ip_version", ip_version, {{"4", wire::IpVersion::v4}, {"6", wire::IpVersion::v6}},
                 Origin::assumed, "IPv4 or IPv6");
    p.add_optional("vlan", vlan, {0, 4094}, "none", Origin::assumed, "VLAN ID to tag frames with");
    p.add("keep", keep, Origin::assumed,
          "Keep what lands in destination memory, instead of releasing it once checked");
  }
};

}  // namespace nim::workloads
