#include "nim/config.hpp"

namespace nim {

// docs/model/selective-repeat.md lists the fields.
Bytes Config::qp_context() const {
  constexpr Bytes probe_timer = 12_B;
  constexpr Bytes stream_counters = 32_B;
  constexpr Bytes loss_marks = 24_B;
  constexpr std::uint64_t bits_for_each_packet = 4;  // Three at the sender, one at the receiver.
  constexpr std::uint64_t streams = 2;               // Requests and responses.
  constexpr Bytes spray_cursor = 4_B;
  constexpr Bytes reps_ring = 24_B;

  Bytes size = qp_context_size + cc.state_size();
  size += rdma.adapts() || tracks_delivery() ? probe_timer : 0_B;
  size += tracks_delivery() ? stream_counters * streams : 0_B;
  if (rdma.is_selective()) {
    size += (loss_marks + Bytes{((rdma.bitmap * bits_for_each_packet) + 7) / 8}) * streams;
  }
  size += multipath == rdma::Multipath::spray ? spray_cursor : 0_B;
  size += multipath == rdma::Multipath::reps ? reps_ring : 0_B;
  return size;
}

}  // namespace nim
