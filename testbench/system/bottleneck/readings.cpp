#include "testbench/system/bottleneck/readings.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "models/fabric/fabric.hpp"

namespace nim::system::bottleneck {
namespace {

template <std::size_t Size>
void take_off(std::array<Time, Size>& later, const std::array<Time, Size>& earlier) {
  std::ranges::transform(later, earlier, later.begin(),
                         [](Time a, Time b) { return excess(a, b); });
}

void read_pauses(const sim::PauseTimers& timers, Time at, LinkReading& out) {
  for (const Priority priority : PrioritySet::all()) {
    out.paused.at(priority.value) = timers.time_paused(priority, at);
    out.ran_out.at(priority.value) = timers.time_run_out(priority, at);
  }
}

}  // namespace

NodeReading read_hardware(const sim::Statistics& node, std::uint32_t number, Time at) {
  return {.time = at,
          .loads = utilisation_of(node, fmt::format("node {}", number), at),
          .counts = {node.at("nim.rdma.qp_cache_misses"), node.at("nim.rdma.region_cache_misses"),
                     node.at("nim.rdma.translation_cache_misses"), node.at("nim.dma.bytes_read"),
                     node.at("nim.dma.bytes_written"), node.at("nim.dma.tlps_sent"),
                     node.total("fifo_overflow") + node.total("headroom_overflow") +
                         node.total("priority_full") + node.total("buffer_full"),
                     node.at("nim.buffer.ecn_marked"), node.at("nim.rdma.reorder.overflows"),
                     node.total("unreliable_no_receive"), node.at("nim.rdma.wqe_fetches"),
                     node.at("nim.rdma.wqe_fetches_cut"), node.at("nim.rdma.drops.raw_ring_full"),
                     node.at("nim.rdma.interrupts_held_ns")},
          .qps = node.at("nim.rdma.qps"),
          .regions = node.at("nim.rdma.regions"),
          .fifo_peak{std::max(node.at("nim.parser0.fifo_peak_bytes"),
                              node.at("nim.parser1.fifo_peak_bytes"))}};
}

NodeReading read_node(Node& node, TrafficId traffic, Time at, bool is_cut_short) {
  const sim::Statistics counted = sim::statistics_of(node, at);
  NodeReading reading = read_hardware(counted, node.id.value, at);
  for (const FunctionId id : node.config.nim.functions.ids()) {
    const std::string group = "nim.rdma." + node.config.nim.functions.at(id).group();
    reading.function_misses.push_back(counted.at(group + ".qp_cache_misses") +
                                      counted.at(group + ".region_cache_misses") +
                                      counted.at(group + ".translation_cache_misses"));
  }
  reading.account =
      is_cut_short ? node.nim.waits_so_far(traffic, at) : node.nim.waits().account_of(traffic);
  reading.core = node.host.cpu.busiest_core_of(traffic);
  return reading;
}

NodeReading NodeReading::since(const NodeReading& earlier) const {
  NodeReading change = *this;
  change.time = excess(time, earlier.time);
  for (std::size_t index = 0; index < std::min(loads.size(), earlier.loads.size()); ++index) {
    sim::Load& load = change.loads[index].load;
    load.time = excess(load.time, earlier.loads[index].load.time);
    load.occupied = excess(load.occupied, earlier.loads[index].load.occupied);
  }
  std::ranges::transform(counts, earlier.counts, change.counts.begin(), std::minus{});
  for (std::size_t id = 0; id < earlier.function_misses.size(); ++id) {
    change.function_misses.at(id) -= earlier.function_misses[id];
  }
  take_off(change.account.waits, earlier.account.waits);
  take_off(change.core.spent, earlier.core.spent);
  change.core.stalled = excess(core.stalled, earlier.core.stalled);
  return change;
}

LinkReading read_link(Bench& bench, const Bench::Direction& link, Time at) {
  LinkReading reading{.carried = link.cable->carried()};
  const auto counts_at = [&bench](fabric::Place place) {
    return bench.fabric()->switches()[place.at.value].counts(place.port);
  };
  const PortId port{static_cast<std::uint8_t>(link.port)};
  if (const std::optional<fabric::Place> place = link.from_switch) {
    const fabric::EgressPort& egress =
        bench.fabric()->switches()[place->at.value].egress(place->port);
    reading.busy = egress.busy(at);
    read_pauses(egress.pauses(), at, reading);
    reading.marks = counts_at(*place).ecn_marked + counts_at(*place).cnms;
    reading.drops = counts_at(*place).tx_discards;
    reading.trims = counts_at(*place).tx_trimmed;
  } else if (link.from) {
    reading.busy = bench.node(*link.from).ports.at(port.value).busy(at);
    read_pauses(bench.node(*link.from).nim.pauses(port), at, reading);
  } else {
    reading.busy = bench.tester()->ports.at(port.value).busy(at);
    read_pauses(bench.tester()->pauses(port), at, reading);
  }
  reading.drops += link.to_switch ? counts_at(*link.to_switch).rx_discards : 0;
  return reading;
}

LinkReading LinkReading::since(const LinkReading& earlier) const {
  LinkReading change = *this;
  change.busy = excess(busy, earlier.busy);
  take_off(change.paused, earlier.paused);
  take_off(change.ran_out, earlier.ran_out);
  change.marks -= earlier.marks;
  change.trims -= earlier.trims;
  change.drops -= earlier.drops;
  change.carried.take_off(earlier.carried);
  return change;
}

}  // namespace nim::system::bottleneck
