// The settings of a host's TCP and of its driver, and what their work costs. docs/model/tcp.md
// derives the costs.
#pragma once

#include <cstdint>

#include "nim/sim/parameters.hpp"

namespace nim::host::tcp {

enum class Algorithm : std::uint8_t { dctcp, cubic, reno };

struct Costs {
  Time system_call = 280_ns;
  Rate send_copy_rate = 128_Gbps;
  Rate receive_copy_rate = 65_Gbps;
  Time send = 515_ns;
  Time receive = 330_ns;
  Time transmit = 410_ns;
  Time packet = 275_ns;
  Time interrupt = 430_ns;
  Time interrupt_latency = 6600_ns;
  double far_core_factor = 1.5;
  double scale = 1;

  void declare(Parameters p);
};

struct Config {
  /// Timeouts double up to this, as in Linux.
  static constexpr Time longest_rto = 120_s;

  Algorithm congestion_control = Algorithm::dctcp;
  Bytes mtu{9000};
  std::uint32_t initial_window = 10;
  Bytes send_buffer = 4_MiB;
  Bytes receive_buffer = 6_MiB;
  bool rack = true;
  Time min_rto = 5_ms;
  Time probe_slack = 2_ms;
  Time delayed_ack = 1_ms;
  std::uint32_t retries = 15;
  bool tso = true;
  bool gro = true;
  Bytes batch = 64_KiB;
  Bytes transmit_queue = 512_KiB;
  bool flow_steering = true;
  std::uint32_t rss_queues = 16;
  Time interrupt_interval = 8_us;
  std::uint32_t interrupt_frames = 128;
  Costs costs;

  [[nodiscard]] bool uses_ecn() const { return congestion_control == Algorithm::dctcp; }
  /// With its FCS.
  [[nodiscard]] Bytes largest_frame(bool has_vlan_tag) const {
    return mtu + (has_vlan_tag ? 22_B : 18_B);
  }
  /// The longest that a connection may be silent before it gives up.
  [[nodiscard]] Time patience() const;

  void declare(Parameters p);
};

}  // namespace nim::host::tcp
