// How long the hardware on its way was busy with one flow or workload.
#include <algorithm>

#include "testbench/system/bottleneck/path_limits.hpp"

namespace nim::system::bottleneck {

Effort effort_of(const Survey& survey) {
  const auto payload_on = [&survey](const std::vector<std::size_t>& links) {
    Bytes sum;
    for (const std::size_t link : links) {
      const port::Carried own = survey.link(link).carried.of(survey.traffic);
      sum += excess(own.with_payload, own.repeated);
    }
    return sum;
  };
  Bytes total;
  for (const std::uint32_t node : survey.nodes) {
    total += payload_on(survey.wiring.out_of_node[node]);
  }

  Effort effort;
  const auto add = [&](Time busy, Bytes payload) {
    effort.of_busiest = std::max(effort.of_busiest, busy);
    if (payload > 0_B) {
      effort.if_all_took_slowest = std::max(
          effort.if_all_took_slowest, {sim::scale_down(busy.value, total.value, payload.value)});
    }
  };
  WaitGraph unused;
  const PathLimits path(unused, survey);
  for (const std::size_t link : path.way()) {
    const port::Carried own = survey.link(link).carried.of(survey.traffic);
    const Rate rate = path.config_of(link).rate;
    add(sim::time_to_send(own.all - own.repeated, std::min(rate, path.cap_on(link).value_or(rate))),
        payload_on({link}));
  }
  for (const std::uint32_t node : survey.nodes) {
    const NodeReading& seen = survey.node(node);
    add(seen.account[rdma::QpWait::rate_limit], {});
    add(seen.account[rdma::QpWait::own_pace], {});
    add(seen.core.busy(), {});
    for (const Utilisation& each : seen.loads) {
      using enum sim::Resource;
      const bool sends = each.load.id == read_path || each.load.id == transmit_path;
      if (each.load.kind != sim::Load::Kind::busy ||
          (!sends && each.load.id != write_path && each.load.id != receive_path)) {
        continue;
      }
      const Bytes own =
          payload_on((sends ? survey.wiring.out_of_node : survey.wiring.into_node)[node]);
      const Bytes all{
          seen[sends ? NodeReading::Count::bytes_read : NodeReading::Count::bytes_written]};
      // The bytes count from when they are sent, so the time must too.
      const Time busy = std::max(each.load.time, each.load.occupied);
      add({sim::scale_down(busy.value, own.value, std::max({own, all, 1_B}).value)}, own);
    }
  }
  for (const OwnLimit& own : survey.own.limits) {
    add(own.kind == OwnLimit::Kind::server ? own.time : Time{}, {});
  }
  return effort;
}

}  // namespace nim::system::bottleneck
