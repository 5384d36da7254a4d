// The buffer stage holds early packets, and the engine says which those are.
#pragma once

#include <cstdint>

#include "nim/sim/inventory.hpp"
#include "nim/sim/parameters.hpp"

namespace nim {

enum class ReorderMode : std::uint8_t { off, buffer, direct_placement };

struct ReorderConfig {
  ReorderMode mode = ReorderMode::buffer;
  Bytes size = 512_KiB;
  Bytes cell = 128_B;
  Time gap_timeout = 20_us;
  bool learns = true;

  void declare(Parameters p) {
    p.add_choice("mode", mode,
                 {{"buffer", ReorderMode::buffer},
                  {"off", ReorderMode::off},
                  {"direct-placement", ReorderMode::direct_placement}},
                 Origin::datasheet,
                 "An RC packet that comes early is held, discarded, or written to memory at once");
    p.add("size", size, {1_KiB, 1_GiB}, Origin::assumed, "Room for held packets, of all QPs");
    p.add_one_of("cell", cell, {64_B, 128_B, 256_B, 512_B}, Origin::assumed,
                 "Unit in which that is allocated");
    p.add("gap_timeout", gap_timeout, {100_ns, 10_s}, Origin::assumed,
          "Time without progress after which a gap counts as a loss");
    p.add("learns", learns, Origin::assumed,
          "A QP whose gaps turn out to be losses waits less, down to not at all");
  }

  /// Its logic counts with the packet buffer's.
  [[nodiscard]] sim::Inventory inventory() const {
    if (mode == ReorderMode::off) {
      return {};
    }
    return {0, {{sim::with_cell_links(size, cell), sim::Sram::Use::held_frames}}};
  }
};

}  // namespace nim
