#include "testbench/tests/property/hardware.hpp"

namespace nim::property {
namespace {

/// One kind with the traits of all these.
Hardware combined(std::string name, const std::vector<Hardware>& traits) {
  Hardware all{std::move(name)};
  for (const Hardware& trait : traits) {
    all.settings.insert(all.settings.end(), trait.settings.begin(), trait.settings.end());
    all.counters.insert(all.counters.end(), trait.counters.begin(), trait.counters.end());
    all.conditions.direct_placement |= trait.conditions.direct_placement;
    all.conditions.selective |= trait.conditions.selective;
    all.conditions.rate_limits |= trait.conditions.rate_limits;
    all.conditions.sprayed |= trait.conditions.sprayed;
    all.conditions.switches += trait.conditions.switches;
  }
  return all;
}

}  // namespace

std::vector<Hardware> kinds_of_hardware() {
  const Hardware go_back_n{.settings{"nim.reorder.mode=off"}, .counters{"implied_nak_seq_err"}};
  const Hardware buffer{.counters{"held_packets", "gap_timeouts", "implied_nak_seq_err"}};
  const Hardware direct{
      .settings{"nim.reorder.mode=direct-placement"},
      .counters{"held_packets", "gap_timeouts", "placed_packets", "implied_nak_seq_err"},
      .conditions{.direct_placement = true}};
  const Hardware tiny_reorder{.settings{"nim.reorder.size=5KiB", "nim.reorder.gap_timeout=1500ns"},
                              .counters{"overflows"}};
  const Hardware tiny_caches{.settings{"nim.rdma.qp_cache=2", "nim.rdma.region_cache=2",
                                       "nim.rdma.translation_cache=1", "nim.rdma.misses=2",
                                       "nim.rdma.miss_queue=4"}};
  const Hardware host_context{.settings{"nim.rdma.context=host", "nim.rdma.qp_cache=4",
                                        "nim.rdma.region_cache=4", "nim.rdma.translation_cache=4",
                                        "nim.rdma.cache_policy=random"}};
  const Hardware short_queues{.settings{"nim.rdma.wqe_window=8", "nim.rdma.wqe_reads=1",
                                        "nim.rdma.input_queue=1", "nim.rdma.miss_queue=1",
                                        "nim.rdma.ack_interval=3", "nim.egress.ack_queue=1",
                                        "nim.egress.grant=4224B", "nim.egress.class_buffer=9KiB",
                                        "nim.dma.write_buffer=10KiB", "host.cpu.blueflame=false"}};
  const Hardware slow_host{
      .settings{"node.1.host.pcie.lanes=2", "host.memory.write_latency=1us",
                "nim.dma.write_buffer=10KiB", "nim.pfc.xoff=4KiB", "nim.pfc.xon=2KiB"},
      .counters{"pfc_pauses"}};
  const Hardware rate_limits{.settings{"node.0.nim.reorder.mode=off"},
                             .conditions{.rate_limits = true}};
  const Hardware costly_engine{
      .settings{"nim.rdma.pipelines=3", "nim.rdma.qp_switch=5", "nim.rdma.wqe_room=384B",
                "node.0.nim.rdma.qp_rate=90Gbps", "nim.rdma.message_gap=40ns"},
      .counters{"wqe_fetches_cut"}};
  // A seed's traffic is brief, so the thresholds are low and DCQCN's timers short.
  const Hardware congestion{
      .settings{"switch.buffer=8MiB", "switch.pfc.alpha=0.002", "switch.pfc.xon_offset=4KiB",
                "switch.pfc.quanta=2000", "switch.ecn.kmin=1KiB", "switch.ecn.kmax=8KiB",
                "nim.cc.dcqcn.increase_period=10us", "nim.cc.dcqcn.min_rate=5Gbps"},
      .counters{"np_cnp_sent", "rp_cnp_handled", "pfc_pauses"}};
  const Hardware star{.settings{"topology.kind=star", "node.1.link.rate=40Gbps"},
                      .conditions{.switches = 1}};
  const Hardware spray{
      .settings{"topology.kind=leaf-spine", "topology.spines=3", "topology.routing=per-packet",
                "topology.force_routing=true", "uplink.rate=25Gbps", "uplink.delay_step=700ns"},
      .conditions{.sprayed = true, .switches = 3}};
  const Hardware selective{
      .settings{"nim.rdma.recovery=selective"},
      .counters{"placed_packets", "packets_found_lost", "roce_adp_retrans", "delivered_before"},
      .conditions{.direct_placement = true, .selective = true}};
  const Hardware tiny_bitmap{
      .settings{"nim.rdma.bitmap=24", "node.1.nim.rdma.bitmap=8", "nim.reorder.size=1KiB"},
      .counters{"overflows", "beyond_bitmap"}};
  const Hardware probes{.settings{"nim.rdma.adaptive_retransmission=true"},
                        .counters{"roce_adp_retrans"}};
  const Hardware paths{.settings{"topology.kind=leaf-spine", "topology.spines=3",
                                 "uplink.rate=25Gbps", "uplink.delay_step=700ns"},
                       .conditions{.sprayed = true, .switches = 3}};
  const Hardware entropies{.settings{"nim.multipath=spray"}};
  const Hardware reps{.settings{"nim.multipath=reps"}, .counters{"receipts_received"}};
  const Hardware nscc{
      .settings{"nim.cc.algorithm=nscc", "switch.trimming=true", "switch.trim_queue=12KiB"},
      .counters{"trimmed_packets"}};
  const Hardware hpcc{.settings{"nim.cc.algorithm=hpcc"}, .counters{"receipts_received"}};

  std::vector<Hardware> kinds{
      combined("Defaults", {buffer}),
      combined("TinyCaches", {buffer, tiny_caches}),
      combined("HostContext", {buffer, host_context}),
      combined("ShortQueues", {buffer, short_queues}),
      combined("SlowHost", {buffer, slow_host}),
      combined("GoBackN", {go_back_n}),
      combined("DirectPlacement", {direct}),
      combined("TinyReorderBuffer", {buffer, tiny_reorder}),
      combined("StarvedDirectPlacement", {direct, tiny_reorder, tiny_caches, slow_host}),
      combined("RateLimits", {buffer, rate_limits}),
      combined("StarGoBackN", {star, congestion, go_back_n}),
      combined("StarBuffer", {star, congestion, buffer}),
      combined("StarDirectPlacement", {star, congestion, direct}),
      combined("SprayGoBackN", {spray, congestion, go_back_n}),
      combined("SprayBuffer", {spray, congestion, buffer}),
      combined("SprayDirectPlacement", {spray, congestion, direct}),
      combined("CostlyEngine", {direct, tiny_caches, costly_engine}),
      combined("Probes", {buffer, probes}),
      combined("ProbesGoBackN", {go_back_n, probes}),
      combined("EntropiesGoBackN", {paths, congestion, buffer, entropies}),
      combined("RepsGoBackN", {paths, congestion, buffer, probes, reps}),
      combined("Selective", {selective}),
      combined("StarvedSelective", {selective, tiny_bitmap, tiny_caches, short_queues}),
      combined("EntropiesSelective", {paths, congestion, selective, entropies}),
      combined("RepsSelective", {paths, congestion, selective, reps}),
      combined("Nscc", {paths, selective, reps, nscc}),
      combined("Hpcc", {star, buffer, probes, hpcc}),
  };
  constexpr std::uint64_t seeds_for_each = 1'000'000;
  for (std::size_t place = 0; place < kinds.size(); ++place) {
    kinds[place].first_seed = place * seeds_for_each;
  }
  return kinds;
}

}  // namespace nim::property
