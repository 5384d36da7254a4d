#include "nim/rdma/multipath.hpp"

#include <algorithm>

namespace nim::rdma {

wire::Entropy EntropyChooser::next(std::uint16_t own_port, Time now, sim::RandomStream& random) {
  const auto port_at = [own_port](std::uint64_t offset) {
    constexpr unsigned dynamic_ports = 0xC000;
    return wire::Entropy{static_cast<std::uint16_t>(dynamic_ports | (own_port + offset))};
  };
  if (mode_ == Multipath::spray) {
    if (left_in_round_ == 0) {
      left_in_round_ = count_;
      cursor_ = static_cast<std::uint32_t>(random.up_to(count_ - 1));
    }
    --left_in_round_;
    return port_at(cursor_++ % count_);
  }
  if (unused_ > 0) {
    return ring_.at((returned_ - unused_--) % ring_size);
  }
  if (now < frozen_until_ && returned_ > 0) {
    return ring_.at(cursor_++ % std::min(returned_, ring_size));
  }
  return port_at(random.up_to(count_ - 1));
}

void EntropyChooser::on_returned(wire::Entropy entropy) {
  ring_.at(returned_++ % ring_size) = entropy;
  unused_ = std::min(unused_ + 1, ring_size);
}

}  // namespace nim::rdma
