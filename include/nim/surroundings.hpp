// What the module is told about where it is plugged in, and the buffer sizes that follow.
#pragma once

#include <array>

#include "nim/config.hpp"
#include "nim/sim/frame.hpp"
#include "nim/sim/pcie_config.hpp"

namespace nim {

struct Surroundings {
  Rate line_rate = 400_Gbps;
  /// From the module to its peer and back: MAC, PCS, FEC and cable, each way.
  Time link_round_trip;
  std::array<wire::MacAddress, port_count> macs{};
  pcie::Config pcie;
  Bytes dram_size = 8_GiB;
  /// What switches and further links add to `link_round_trip`, on the longest idle path, for a
  /// full packet and its receipt.
  Time fabric_round_trip;
  /// Host memory's time to answer a read.
  Time memory_latency;
  bool switches_trim = false;
  /// Some peer tracks delivery, so this module must answer with receipts even if it does not.
  bool peers_track_delivery = false;
};

/// With `nim.cc.base_rtt` and `nim.cc.fetch_delay` worked out where they are `auto`. These are
/// settings, as an operator would estimate them; no packet's time comes from them.
[[nodiscard]] sim::PathFacts path_facts(const Config& config, const Surroundings& surroundings);

/// The bytes that can still arrive once the module has decided to pause, by 802.1Qbb's delay model.
[[nodiscard]] Bytes bytes_until_pause_acts(const Config& config, const Surroundings& surroundings);

/// `nim.ingress.fifo_size` and `nim.pfc.headroom`, worked out where they are `auto`.
[[nodiscard]] Bytes receive_fifo_size(const Config& config, const Surroundings& surroundings);
[[nodiscard]] Bytes headroom(const Config& config, const Surroundings& surroundings);
/// What `auto` gives, whether or not it is asked for.
[[nodiscard]] Bytes needed_headroom(const Config& config, const Surroundings& surroundings);

}  // namespace nim
