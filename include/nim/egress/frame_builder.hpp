// Turns the engine's packets into frames, and counts them by kind.
#pragma once

#include <cstdint>

#include "nim/sim/messages.hpp"
#include "nim/sim/statistics.hpp"

namespace nim::egress {

class FrameBuilder {
 public:
  [[nodiscard]] Frame build(Outgoing& packet);
  void count_discard() { ++discarded_packets_; }
  void report(sim::Statistics& out) const;

 private:
  [[nodiscard]] Frame build_segment(Outgoing& packet);

  std::uint64_t first_transmissions_ = 0;
  std::uint64_t data_packets_ = 0;
  std::uint64_t retransmitted_packets_ = 0;
  std::uint64_t discarded_packets_ = 0;
  std::uint64_t acks_ = 0;
  std::uint64_t naks_ = 0;
  std::uint64_t cnps_ = 0;
};

}  // namespace nim::egress
