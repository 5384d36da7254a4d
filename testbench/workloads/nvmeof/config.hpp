// The keys of a `[[workload]]` of kind `nvmeof`.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "nim/sim/parameters.hpp"
#include "testbench/scenario/topology.hpp"
#include "testbench/scenario/workload_spec.hpp"
#include "testbench/workloads/common/qp_settings.hpp"
#include "testbench/workloads/nvmeof/capsules.hpp"
#include "testbench/workloads/tcp/choice.hpp"

namespace nim::workloads::nvmeof {

struct MediaConfig {
  Time read_latency = 80_us;
  Time write_latency = 15_us;
  std::optional<std::uint32_t> channels;
  std::optional<Rate> bandwidth;
};

struct Config {
  IndexRange initiators{0, 0};
  IndexRange targets{1, 1};
  std::uint32_t queues = 1;
  std::uint32_t queue_depth = 32;
  Bytes block_size = 4_KiB;
  double read_share = 1;
  Bytes in_capsule_size = 4_KiB;
  MediaConfig media;
  Time initiator_cost = 1_us;
  Time target_cost = 1_us;
  std::uint32_t threads = 8;
  std::uint64_t count = 1000;
  std::optional<Time> duration;
  Time start{};
  std::uint32_t priority = 3;
  Bytes mtu = 4_KiB;
  Retries retries;
  std::uint32_t max_rd_atomic = 16;
  std::uint32_t service_port = 4420;
  tcp::Choice tcp;

  [[nodiscard]] QpSettings qp_settings() const {
    return {.mtu = mtu,
            .priority = priority,
            .retries = retries,
            .max_rd_atomic = max_rd_atomic,
            .credits = false};
  }
  [[nodiscard]] std::uint64_t io_queues() const {
    return std::uint64_t{initiators.size()} * targets.size() * queues;
  }
  /// Of a node with so many peers.
  [[nodiscard]] std::uint32_t threads_for(std::uint32_t peers) const {
    return std::min(threads, peers * queues);
  }
  /// A queue is full with one entry still empty.
  [[nodiscard]] std::uint32_t entries_of(QueueId queue) const {
    return queue == admin_queue ? admin_entries : queue_depth + 1;
  }

  void declare(Parameters p) {
    constexpr Bounds<std::uint32_t> nodes{0, scenario::max_nodes - 1};
    p.add("initiators", initiators, nodes, Origin::assumed,
          "The nodes that issue commands, each to every target");
    p.add("targets", targets, nodes, Origin::assumed, "The nodes that hold the media");
    p.add("queues", queues, {1, 1024}, Origin::assumed,
          "I/O queues from each initiator to each target; each is one RC QP or TCP connection");
    p.add("queue_depth", queue_depth, {1, 1024}, Origin::assumed,
          "Commands kept outstanding on each I/O queue");
    p.add("block_size", block_size, {sector_size, largest_transfer}, Origin::assumed,
          "Data of one command, a multiple of 512 B");
    p.add("read_share", read_share, {0.0, 1.0}, Origin::assumed,
          "The chance that a command is a Read, and not a Write");
    p.add("in_capsule_size", in_capsule_size, {0_B, 16_KiB}, Origin::measured,
          "A Write up to this size travels with its command; the default is that of Linux");
    p.add("read_latency", media.read_latency, {0_ns, 1_s}, Origin::assumed,
          "The time for which a Read holds a channel of the media");
    p.add("write_latency", media.write_latency, {0_ns, 1_s}, Origin::assumed,
          "The time for which a Write holds a channel of the media");
    p.add_optional("media_channels", media.channels, {1, 1U << 20U}, "unlimited", Origin::assumed,
                   "Commands that a target's media serves at once");
    p.add_optional("media_bandwidth", media.bandwidth, {100_Mbps, 100'000_Gbps}, "unlimited",
                   Origin::assumed, "Rate of a target's media, Reads and Writes together");
    p.add("initiator_cost", initiator_cost, {0_ns, 1_ms}, Origin::assumed,
          "An initiator thread's time for each command, on top of posting and polling");
    p.add("target_cost", target_cost, {0_ns, 1_ms}, Origin::assumed,
          "A target thread's time for each command, on top of posting and polling");
    p.add("threads", threads, {1, 1024}, Origin::assumed,
          "Threads of each node, which share out its I/O queues");
    p.add("count", count, {1, 1'000'000'000'000}, Origin::assumed, "Commands on each I/O queue");
    p.add_optional("duration", duration, {1_ns, 1000_s}, "none", Origin::assumed,
                   "Commands are issued for this long, in place of a count");
    p.add("start", start, {0_ns, 1000_s}, Origin::assumed, "When the initiators begin to connect");
    tcp.declare_transport(p);
    declare_priority(p, priority);
    declare_mtu(p, mtu);
    retries.declare(p);
    p.add("max_rd_atomic", max_rd_atomic, {1, 255}, Origin::measured,
          "RDMA READs that a target has outstanding on each queue, to fetch the data of Writes");
    p.add("service_port", service_port, {1024, 65535}, Origin::standard,
          "Where the targets listen; workloads that share a target need one each");
  }
};

[[nodiscard]] scenario::AnySpec default_spec();

}  // namespace nim::workloads::nvmeof
