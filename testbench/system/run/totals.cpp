#include "testbench/system/run/totals.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

namespace nim::system {

void Totals::add(const sim::Statistics& tree) {
  for (const std::string_view name :
       {"data_packets", "retransmitted_packets", "naks", "drops", "pfc_pauses", "cnps", "overflows",
        "gap_timeouts", "ack_timeouts", "rto_timeouts", "trims", "roce_adp_retrans",
        "loss_probes"}) {
    sums_[name] += tree.total(name);
  }
}

void Totals::add_node(const sim::Statistics& node) {
  add(node);
  timeout_wait_ns_ = std::max(
      {timeout_wait_ns_, node.at("nim.rdma.ack_timeout_wait_ns"), node.total("rto_wait_ns")});
}

nlohmann::ordered_json Totals::with_the_rest_of(sim::Statistics& tree) {
  add(tree);
  std::uint64_t peak_queue = 0;
  for (const sim::Statistics& each : tree.group("switches").groups) {
    peak_queue = std::max(peak_queue, each.at("peak_queue_bytes"));
  }
  nlohmann::ordered_json totals;
  for (const char* name :
       {"data_packets", "retransmitted_packets", "naks", "drops", "pfc_pauses", "cnps"}) {
    totals[name] = sums_[name];
  }
  totals["switch_peak_queue_bytes"] = peak_queue;
  totals["reorder_overflows"] = sums_["overflows"];
  totals["reorder_gap_timeouts"] = sums_["gap_timeouts"];
  totals["timeouts"] = sums_["ack_timeouts"] + sums_["rto_timeouts"];
  totals["trims"] = sums_["trims"];
  totals["probes"] = sums_["roce_adp_retrans"] + sums_["loss_probes"];
  totals["timeout_wait_ns"] = timeout_wait_ns_;
  return totals;
}

}  // namespace nim::system
