#pragma once

#include <cstdint>
#include <optional>

#include "nim/sim/inventory.hpp"
#include "nim/sim/parameters.hpp"

namespace nim::ingress {

enum class Trust : std::uint8_t { dscp, pcp };
enum class Forwarding : std::uint8_t { none, other_mac, non_roce };

struct Config {
  Cycles latency{12};
  Bytes max_frame{9216};
  Trust trust = Trust::dscp;
  Forwarding forward = Forwarding::none;
  Bytes fifo_xoff = 32_KiB;
  Bytes fifo_xon = 24_KiB;
  std::optional<Bytes> fifo_size;
  std::uint64_t gates = 4'000'000;

  void declare(Parameters p) {
    p.add("latency", latency, {1_cycles, 1000_cycles}, Origin::assumed,
          "Depth of the parser's pipeline");
    p.add("max_frame", max_frame, {64_B, 16_KiB}, Origin::assumed,
          "Longest frame accepted, FCS included");
    p.add_choice("trust", trust, {{"dscp", Trust::dscp}, {"pcp", Trust::pcp}}, Origin::assumed,
                 "The field that gives an IP frame its priority");
    p.add_choice("forward", forward,
                 {{"none", Forwarding::none},
                  {"other-mac", Forwarding::other_mac},
                  {"non-roce", Forwarding::non_roce}},
                 Origin::assumed,
                 "What leaves by the other port: nothing, unicast to another MAC address, or all "
                 "but RoCEv2");
    p.add("fifo_xoff", fifo_xoff, {1_KiB, 64_MiB}, Origin::assumed,
          "Backlog in a port's receive FIFO that pauses all its lossless priorities");
    p.add("fifo_xon", fifo_xon, {0_B, 64_MiB}, Origin::assumed, "Backlog at which they resume");
    p.add_optional(
        "fifo_size", fifo_size, {1_KiB, 1_GiB}, "auto", Origin::assumed,
        "Size of that FIFO; auto is fifo_xoff, a frame, and what comes while a pause acts");
    sim::declare_gates(p, gates);
  }

  /// `fifo` is `fifo_size`, worked out where that is `auto`.
  [[nodiscard]] sim::Inventory inventory(std::uint64_t ports, Bytes fifo) const {
    return {gates * ports, {{fifo, sim::Sram::Use::received_frames, ports}}};
  }
};

}  // namespace nim::ingress
