#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "nim/rdma/loss_recovery.hpp"
#include "nim/rdma/replacement_policy.hpp"
#include "nim/sim/context_layout.hpp"
#include "nim/sim/inventory.hpp"
#include "nim/sim/parameters.hpp"

namespace nim::rdma {

enum class RecoveryMode : std::uint8_t { go_back_n, selective };
enum class ContextHome : std::uint8_t { dram, host };

/// Among a module's counters: `receive`, `receive1`, and so on.
[[nodiscard]] inline std::string pipeline_name(std::string_view side, std::uint32_t index) {
  return std::string(side) + (index == 0 ? "" : std::to_string(index));
}

struct Config {
  Cycles interval{2};
  Cycles rx_latency{24};
  Cycles tx_latency{16};
  std::uint32_t input_queue = 8;
  std::uint32_t ack_interval = 16;
  std::uint32_t wqe_window = 32;
  std::uint32_t wqe_reads = 128;
  std::uint32_t qp_cache = 4096;
  std::uint32_t region_cache = 4096;
  std::uint32_t translation_cache = 1024;
  std::uint32_t cache_ways = 8;
  Replacement cache_policy = Replacement::lru;
  PolicyMaker own_policy;  ///< If set, it is used instead of `cache_policy`.
  std::uint32_t misses = 16;
  std::uint32_t miss_queue = 32;
  LossRecoveryMaker own_recovery;  ///< If set, it is used instead of go-back-N.
  ContextHome context = ContextHome::dram;
  std::uint64_t gates = 60'000'000;
  std::uint32_t pipelines = 1;
  Cycles qp_switch{};
  std::optional<Rate> qp_rate;
  Time message_gap{};
  Bytes wqe_room = 256_KiB;
  RecoveryMode recovery = RecoveryMode::go_back_n;
  std::uint32_t bitmap = 512;
  Cycles bitmap_cycles{1};
  bool adaptive_retransmission = false;
  Time least_probe_wait = 4_us;

  [[nodiscard]] bool is_selective() const { return recovery == RecoveryMode::selective; }
  [[nodiscard]] bool adapts() const { return adaptive_retransmission || is_selective(); }

  void declare(Parameters p) {
    p.add("interval", interval, {1_cycles, 1000_cycles}, Origin::assumed,
          "Cycles per packet in each direction of the engine");
    p.add("pipelines", pipelines, {1, 16}, Origin::assumed,
          "Receive pipelines, and as many transmit pipelines; a QP keeps to one, by its number");
    p.add("qp_switch", qp_switch, {0_cycles, 1000_cycles}, Origin::assumed,
          "Cycles that a pipeline takes to change from one QP to another");
    p.add_optional("qp_rate", qp_rate, {100_Mbps, 100'000_Gbps}, "none", Origin::assumed,
                   "Most that any one QP can send, on the wire");
    p.add("message_gap", message_gap, {0_ns, 1_ms}, Origin::assumed,
          "One QP's rest after each message or READ reply, during which others can send");
    p.add("rx_latency", rx_latency, {1_cycles, 1000_cycles}, Origin::assumed,
          "From taking a packet to its DMA write or ACK");
    p.add("tx_latency", tx_latency, {1_cycles, 1000_cycles}, Origin::assumed,
          "From starting a packet to its descriptor and DMA read");
    p.add("input_queue", input_queue, {1, 1024}, Origin::assumed,
          "Packets between the buffer and the engine");
    p.add("ack_interval", ack_interval, {1, 1U << 20U}, Origin::assumed,
          "Packets per requested ACK; a message's last packet always requests one");
    p.add_choice("recovery", recovery,
                 {{"go-back-n", RecoveryMode::go_back_n}, {"selective", RecoveryMode::selective}},
                 Origin::datasheet,
                 "After a loss, RC resends all from there on, or what is missing");
    p.add("bitmap", bitmap, {8, 32'768}, Origin::assumed,
          "Packets of a QP that selective repeat can have under way, from the oldest missing one");
    p.add("bitmap_cycles", bitmap_cycles, {0_cycles, 1000_cycles}, Origin::assumed,
          "What a look at those bitmaps adds to a received packet's interval");
    p.add("adaptive_retransmission", adaptive_retransmission, Origin::datasheet,
          "Probe for a lost tail after a few round trips; selective repeat always does");
    p.add("least_probe_wait", least_probe_wait, {100_ns, 1_s}, Origin::measured,
          "Least silence before such a probe");
    p.add("wqe_window", wqe_window, {8, 1024}, Origin::assumed,
          "64 B blocks of a work queue that are fetched ahead of use");
    p.add("wqe_room", wqe_room, {0_B, 1_GiB}, Origin::assumed,
          "WQEs that all send queues together hold beyond their next; as much again for receives");
    p.add("wqe_reads", wqe_reads, {1, 4096}, Origin::assumed,
          "Work queue fetches outstanding, over all QPs");
    p.add("qp_cache", qp_cache, {1, 1U << 24U}, Origin::assumed, "QP contexts held on chip");
    p.add("region_cache", region_cache, {1, 1U << 24U}, Origin::assumed,
          "Memory region entries held on chip");
    p.add("translation_cache", translation_cache, {1, 1U << 24U}, Origin::assumed,
          "Lines of 8 page entries held on chip");
    p.add("cache_ways", cache_ways, {1, 1024}, Origin::assumed,
          "Entries in each set of those caches; a smaller cache is one set");
    p.add_choice(
        "cache_policy", cache_policy,
        {{"lru", Replacement::lru}, {"fifo", Replacement::fifo}, {"random", Replacement::random}},
        Origin::assumed, "Which entry of a full set is evicted");
    p.add("misses", misses, {1, 1024}, Origin::assumed,
          "Cache fills outstanding; 11 cover the DDR4's latency at its peak rate");
    p.add("miss_queue", miss_queue, {1, 1024}, Origin::assumed,
          "Packets, grants or doorbells that each pipeline can set aside while they wait");
    p.add_choice("context", context, {{"dram", ContextHome::dram}, {"host", ContextHome::host}},
                 Origin::datasheet,
                 "What backs the caches: the on-board DDR4, or host memory over PCIe");
    sim::declare_gates(p, gates);
  }

  [[nodiscard]] sim::Inventory inventory(Bytes qp_context = qp_context_size) const {
    using enum sim::Sram::Use;
    // Each pipeline has a miss queue, as doorbells do.
    const std::uint32_t queued =
        input_queue + wqe_reads + misses + (((2 * pipelines) + 1) * miss_queue);
    return {gates * pipelines,
            {{qp_context * qp_cache, qp_lookups},
             {region_entry_size * region_cache, region_lookups},
             {translation_line * translation_cache, translation_lookups},
             {sim::descriptor_size * queued, descriptors},
             {wqe_room, reserve, 2}}};
  }
};

}  // namespace nim::rdma
