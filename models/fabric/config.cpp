#include "models/fabric/config.hpp"

namespace nim::fabric {
namespace {

constexpr Bounds<double> alpha_bounds{1.0 / 1024, 64};

}  // namespace

void PfcConfig::declare(Parameters p) {
  PauseConfig::declare(p);
  p.add("alpha", alpha, alpha_bounds, Origin::assumed,
        "One priority of one ingress port is paused at this multiple of the free shared buffer");
  p.add("xon_offset", xon_offset, {0_B, 1_GiB}, Origin::assumed,
        "It resumes this far below that threshold, or once it is empty");
  p.add_optional("headroom", headroom, {0_B, 1_GiB}, "auto", Origin::standard,
                 "What it may hold beyond the threshold; auto follows the 802.1Qbb delay model");
  p.add_optional("watchdog", watchdog, {1_us, 1000_s}, "none", Origin::assumed,
                 "An egress queue that is paused for this long drops its frames");
  p.add_optional("watchdog_restore", watchdog_restore, {0_ns, 1000_s}, "auto", Origin::assumed,
                 "How long it then drops all that comes; auto is as long as the watchdog");
}

sim::EcnConfig EcnConfig::for_port(Rate rate, std::optional<Bytes> span) const {
  constexpr std::uint64_t ratio = 4;
  const Bytes usual = span ? *span / (ratio + 1) : sim::sent_in(32_us, rate);
  const Bytes low = kmin.value_or(kmax ? *kmax / ratio : usual);
  return {.enabled = enabled,
          .kmin = low,
          .kmax = kmax.value_or(low * ratio),
          .pmax = pmax.value_or(0.2)};
}

void EcnConfig::declare(Parameters p) {
  p.add("enabled", enabled, Origin::assumed, "Mark ECN-capable frames in a long egress queue");
  p.add_optional("kmin", kmin, {0_B, 4_GiB}, "auto", Origin::assumed,
                 "Queue up to which none is marked; auto is kmax / 4, or 32 us at the port's rate, "
                 "or a fifth of a short queue's limit, or under nscc 0.2 BDP");
  p.add_optional("kmax", kmax, {0_B, 4_GiB}, "auto", Origin::assumed,
                 "Queue beyond which all are; auto is 4 x kmin, or kmin if all traffic is TCP");
  p.add_optional("pmax", pmax, {0, 1}, "auto", Origin::assumed,
                 "Chance of a mark at kmax; auto is 0.2, or 1 under nscc");
  p.add_choice("mark_at", mark_at, {{"dequeue", Marking::dequeue}, {"enqueue", Marking::enqueue}},
               Origin::assumed,
               "Judge a frame by the bytes it leaves behind, or by those it finds");
}

Bytes QcnConfig::set_point_for(Rate rate) const {
  return set_point.value_or(sim::sent_in(20_us, rate));
}

void QcnConfig::declare(Parameters p) {
  p.add_optional("set_point", set_point, {64_B, 1_GiB}, "auto", Origin::assumed,
                 "The queue that QCN steers toward; auto is 20 us at the port's rate");
  p.add("weight", weight, {0, 1024}, Origin::assumed,
        "Weight of the queue's growth against its excess");
  p.add("sample_bytes", sample_bytes, {64_B, 1_GiB}, Origin::assumed,
        "Mean bytes between samples; congestion shortens it to as little as an eighth");
}

void SwitchConfig::declare(Parameters p) {
  p.add("latency", latency, {0_ns, 1_ms}, Origin::assumed,
        "From a frame's last bit leaving the receiving MAC to its egress queue");
  p.add_choice("forwarding", forwarding,
               {{"store-and-forward", Forwarding::store_and_forward},
                {"cut-through", Forwarding::cut_through}},
               Origin::assumed,
               "With cut-through, the latency counts from a frame's 64th byte instead of its last");
  p.add_optional("buffer", buffer, {1_KiB, 64_GiB}, "auto", Origin::assumed,
                 "Packet buffer of each switch, PFC headroom included; auto is that plus 32 MiB");
  p.add("max_frame", max_frame, {128_B, 16_KiB}, Origin::assumed,
        "Longest frame forwarded, FCS included");
  p.add("lossy_alpha", lossy_alpha, alpha_bounds, Origin::assumed,
        "A frame without PFC is dropped at a queue of this multiple of the free shared buffer");
  p.add_optional("queue_limit", queue_limit, {1_KiB, 64_GiB}, "none", Origin::assumed,
                 "Or at a queue of this length, if that is less");
  p.add("telemetry", telemetry, Origin::assumed,
        "Write each port's load into the packets that ask for it, as those of hpcc do");
  p.add("trimming", trimming, Origin::assumed,
        "Cut a packet of selective repeat down to its headers if its queue is too long");
  p.add_optional("trim_queue", trim_queue, {0_B, 64_GiB}, "auto", Origin::assumed,
                 "The queue beyond which it does; auto is the port's rate x nim.cc.base_rtt");
  p.add("trim_share", trim_share, {0.01, 1}, Origin::assumed,
        "The most of a port that trimmed packets take while other classes wait");
  pfc.declare(p.scope("pfc"));
  ecn.declare(p.scope("ecn"));
  ets.declare(p.scope("ets"));
  qcn.declare(p.scope("qcn"));
}

void RoutingConfig::declare(Parameters p) {
  p.add_choice(
      "routing", mode,
      {{"ecmp", Routing::ecmp}, {"flowlet", Routing::flowlet}, {"per-packet", Routing::per_packet}},
      Origin::assumed,
      "Pick an uplink by hash, or the least loaded for each burst or for each packet");
  p.add("force_routing", forced, Origin::assumed,
        "Keep per-packet routing even if a node cannot reorder");
  p.add("load_tolerance", load_tolerance, {0_B, 1_GiB}, Origin::assumed,
        "Packets take in turn all uplinks whose backlog is within this of the least");
  p.add("flowlet_timer", flowlet_timer, {1_ns, 1000_s}, Origin::assumed,
        "Silence after which a flow may take another path");
  p.add("flowlet_table", flowlet_table, {1, 1U << 20U}, Origin::assumed,
        "Flows that a switch tells apart; those that share an entry move together");
  p.add("convergence", convergence, {0_ns, 1000_s}, Origin::assumed,
        "From a failure, or its repair, until all switches route by it");
}

void UplinkConfig::declare(Parameters p) {
  p.add_optional("rate", rate, {1_Gbps, fastest_link}, "auto", Origin::assumed,
                 "Line rate between a leaf and a spine; auto is link.rate");
  p.add_optional("delay", delay, {1_ps, 100_ms}, "auto", Origin::assumed,
                 "Cage to cage, one way; auto is as under link");
  p.add("delay_step", delay_step, {0_ns, 1_ms}, Origin::assumed,
        "A link to spine S takes S times this longer, so paths differ");
  p.add("failed", failed, Origin::assumed,
        "The link is down from the start, and routing avoids it");
}

}  // namespace nim::fabric
