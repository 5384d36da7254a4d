#pragma once

#include <cstdint>
#include <optional>

#include "nim/sim/parameters.hpp"
#include "nim/sim/pcie_config.hpp"

namespace nim::host {

struct MemoryConfig {
  Time read_latency = 340_ns;
  Time write_latency = 170_ns;
  Rate bandwidth = 2400_Gbps;
  Time stall_start{};
  Time stall{};
  Time wake_time{};

  void declare(Parameters p) {
    p.add("read_latency", read_latency, {1_ns, 1_ms}, Origin::measured,
          "Root port to memory and back; with the link, the published 550 ns of a DMA read");
    p.add("write_latency", write_latency, {1_ns, 1_ms}, Origin::assumed,
          "Root port to memory, until the CPU can see the data");
    p.add("bandwidth", bandwidth, {100_Mbps, 100'000_Gbps}, Origin::assumed,
          "Rate at which memory serves DMA, reads and writes together");
    p.add("wake_time", wake_time, {0_ns, 1_s}, Origin::assumed,
          "After 1 us with no DMA, memory serves at half its bandwidth for this long");
    p.add("stall", stall, {0_ns, 1000_s}, Origin::assumed,
          "Memory serves no DMA for this long, once");
    p.add("stall_start", stall_start, {0_ns, 1000_s}, Origin::assumed, "When that begins");
  }
};

struct CpuConfig {
  Time post_cost = 50_ns;
  Time doorbell_cost = 75_ns;
  Time poll_cost = 20_ns;
  Time mmio_latency = 100_ns;
  std::uint32_t posted_writes = 4;
  bool blueflame = true;
  std::optional<std::uint32_t> cores;

  void declare(Parameters p) {
    p.add_optional("cores", cores, {1, 4096}, "auto", Origin::assumed,
                   "Cores that serve this module, to which threads are pinned in turn; auto is one "
                   "for each thread");
    p.add("post_cost", post_cost, {0_ns, 1_ms}, Origin::assumed,
          "A thread's time to write one work request");
    p.add("doorbell_cost", doorbell_cost, {0_ns, 1_ms}, Origin::assumed,
          "A thread's time to ring a doorbell, once for a list of requests");
    p.add("poll_cost", poll_cost, {0_ns, 1_ms}, Origin::assumed,
          "A thread's time to take one completion");
    p.add("mmio_latency", mmio_latency, {1_ns, 1_ms}, Origin::assumed,
          "From a core to the root port");
    p.add("posted_writes", posted_writes, {1, 1024}, Origin::assumed,
          "Doorbells of a core that the root port has yet to send; a further one stalls it");
    p.add("blueflame", blueflame, Origin::assumed,
          "Write a lone request whole to the module, saving its fetch");
  }
};

struct SetupConfig {
  Time create_qp{};
  Time modify_qp{};
  Time register_region{};
  Time pin_page{};

  [[nodiscard]] bool takes_time() const {
    return create_qp + modify_qp + register_region + pin_page > Time{};
  }

  void declare(Parameters p) {
    p.add("create_qp", create_qp, {0_ns, 100_ms}, Origin::assumed, "The time to make a QP");
    p.add("modify_qp", modify_qp, {0_ns, 100_ms}, Origin::assumed,
          "The time for each change of a QP's state; three take it to RTS");
    p.add("register_region", register_region, {0_ns, 100_ms}, Origin::assumed,
          "The time to register a region, apart from its pages");
    p.add("pin_page", pin_page, {0_ns, 100_ms}, Origin::assumed,
          "The further time for each page that a region touches, whatever the page's size");
  }
};

struct Config {
  Frequency clock = 1_GHz;
  std::uint32_t raw_ring = 4096;
  pcie::Config pcie;
  MemoryConfig memory;
  CpuConfig cpu;
  SetupConfig setup;

  void declare(Parameters p) {
    p.add("clock", clock, {10_MHz, 10_GHz}, Origin::assumed,
          "Clock on which the root port arbitrates and threads start work");
    p.add("raw_ring", raw_ring, {1, 1U << 20U}, Origin::assumed,
          "Frames that the raw receive queue, and each one for TCP, can hold");
    pcie.declare(p.scope("pcie"));
    memory.declare(p.scope("memory"));
    cpu.declare(p.scope("cpu"));
    setup.declare(p.scope("setup"));
  }
};

}  // namespace nim::host
