// Which path each packet of a QP asks the switches for.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "nim/sim/random.hpp"
#include "nim/sim/units.hpp"
#include "nim/wire/delivery.hpp"

namespace nim::rdma {

enum class Multipath : std::uint8_t { off, spray, reps };

class EntropyChooser {
 public:
  /// It chooses among `count` UDP ports, from the QP's own on.
  EntropyChooser(Multipath mode, std::uint32_t count) : mode_(mode), count_(count) {}

  [[nodiscard]] wire::Entropy next(std::uint16_t own_port, Time now, sim::RandomStream& random);
  /// A packet with this one has arrived unmarked.
  void on_returned(wire::Entropy entropy);
  void on_loss(Time now) { frozen_until_ = now + freeze; }

 private:
  static constexpr std::size_t ring_size = 8;
  static constexpr Time freeze = 10_ms;

  Multipath mode_;
  std::uint32_t count_;
  // Spraying.
  std::uint32_t cursor_ = 0;
  std::uint32_t left_in_round_ = 0;
  // REPS.
  std::array<wire::Entropy, ring_size> ring_{};
  std::size_t returned_ = 0;
  std::size_t unused_ = 0;  ///< The newest of the ring.
  Time frozen_until_;
};

}  // namespace nim::rdma
