// What all parts of one host's TCP are given.
#pragma once

#include <cmath>
#include <unordered_map>
#include <vector>

#include "models/host/host.hpp"
#include "models/host/tcp/config.hpp"
#include "models/host/tcp/counters.hpp"
#include "nim/sim/sim_config.hpp"

namespace nim::host::tcp {

class Socket;

struct Kernel {
  Host& host;
  Config config;
  std::uint32_t ring_slots = 0;
  sim::PayloadMode payload{};
  Counters counters;
  /// By the flow that comes to each.
  std::unordered_map<wire::TcpFlow, Socket*, wire::TcpFlow::Hash> sockets;

  /// `is_far` for the receiving of data that another core polls or reads.
  [[nodiscard]] Time scaled(Time cost, bool is_far = false) const {
    const double factor = config.costs.scale * (is_far ? config.costs.far_core_factor : 1);
    return {static_cast<std::uint64_t>(std::llround(static_cast<double>(cost.value) * factor))};
  }
};

}  // namespace nim::host::tcp
