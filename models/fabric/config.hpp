// The parameters of switches, of the links between them, and of routing.
#pragma once

#include <cstdint>
#include <optional>

#include "nim/sim/ecn.hpp"
#include "nim/sim/ets.hpp"
#include "nim/sim/parameters.hpp"
#include "nim/sim/pause_control.hpp"

namespace nim::fabric {

struct PfcConfig : sim::PauseConfig {
  double alpha = 0.125;
  Bytes xon_offset = 18_KiB;
  std::optional<Bytes> headroom;
  std::optional<Time> watchdog;
  std::optional<Time> watchdog_restore;

  void declare(Parameters p);
};

enum class Marking : std::uint8_t { dequeue, enqueue };

struct EcnConfig {
  bool enabled = true;
  std::optional<Bytes> kmin;
  std::optional<Bytes> kmax;
  std::optional<double> pmax;
  Marking mark_at = Marking::dequeue;

  /// What is `auto` marks from 0.2 to 0.8 of `span`, if there is one.
  [[nodiscard]] sim::EcnConfig for_port(Rate rate, std::optional<Bytes> span = {}) const;
  void declare(Parameters p);
};

struct QcnConfig {
  std::optional<Bytes> set_point;
  std::uint32_t weight = 2;
  Bytes sample_bytes = 150_KiB;

  [[nodiscard]] Bytes set_point_for(Rate rate) const;
  void declare(Parameters p);
};

enum class Forwarding : std::uint8_t { store_and_forward, cut_through };

struct SwitchConfig {
  /// What `auto` adds to the headroom.
  static constexpr Bytes usual_shared_buffer = 32_MiB;

  /// What a switch that cuts through must have of a frame: the preamble and 64 B. That is as much
  /// as the shortest frame, so nothing acts sooner than `port::least_reception` allows.
  static constexpr Bytes cut_through_header{72};

  Time latency = 500_ns;
  std::optional<Bytes> buffer;
  Bytes max_frame{9216};
  double lossy_alpha = 1;
  PfcConfig pfc;
  EcnConfig ecn;
  sim::EtsConfig ets;
  QcnConfig qcn;
  Forwarding forwarding = Forwarding::store_and_forward;
  std::optional<Bytes> queue_limit;
  bool telemetry = true;
  bool trimming = false;
  std::optional<Bytes> trim_queue;
  double trim_share = 0.5;

  void declare(Parameters p);
};

enum class Routing : std::uint8_t { ecmp, flowlet, per_packet };

struct RoutingConfig {
  Routing mode = Routing::ecmp;
  bool forced = false;
  Bytes load_tolerance = 64_KiB;
  Time flowlet_timer = 100_us;
  std::uint32_t flowlet_table = 4096;
  Time convergence = 10_ms;

  void declare(Parameters p);
};

/// A link between a leaf and a spine. What is left open is as on the nodes' links.
struct UplinkConfig {
  std::optional<Rate> rate;
  std::optional<Time> delay;
  Time delay_step;
  bool failed = false;

  void declare(Parameters p);
};

}  // namespace nim::fabric
