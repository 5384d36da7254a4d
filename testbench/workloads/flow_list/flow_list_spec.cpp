#include "testbench/workloads/flow_list/flow_list_spec.hpp"

#include <algorithm>
#include <memory>
#include <utility>

#include <fmt/core.h>

#include "nim/sim/divisor.hpp"
#include "testbench/scenario/workload_file.hpp"

namespace nim::workloads {
namespace {

constexpr scenario::CsvRows::Kind flow_list_kind{.blanks_may_part_cells = true,
                                                 .most_lines = 10'000'000};

/// What only some formats can say adds nothing where it is not said.
std::uint64_t digest_of_list(const TraceFile& list) {
  std::uint64_t digest = 0;
  for (std::size_t index = 0; index < list.qps.size(); ++index) {
    const TraceQp& qp = list.qps[index];
    const TraceRow& row = qp.rows.front();
    scenario::add_to_digest(digest,
                            {qp.from, qp.to, qp.priority.value_or(priority_count), row.time.value,
                             row.size().value, static_cast<std::uint64_t>(row.opcode)});
    if (const ListedFlow& flow = list.flows[index];
        flow.stop != Time::never() || flow.has_no_end || flow.send_done || flow.receive_done) {
      scenario::add_to_digest(
          digest, {flow.stop.value, flow.has_no_end ? 1U : 0U, flow.send_done.value_or(~0U),
                   flow.receive_done.value_or(~0U)});
    }
  }
  for (const TraceTrigger& trigger : list.triggers) {
    scenario::add_to_digest(digest, {trigger.size()});
    for (const auto& [firing, connection] : trigger) {
      scenario::add_to_digest(digest, {firing, connection});
    }
  }
  return digest;
}

/// Finds the flows that cannot end in time, and gives those with no end more than they can move.
void hold_against_the_clock(TraceFile& list, const scenario::Scenario& scenario) {
  for (std::size_t index = 0; index < list.qps.size(); ++index) {
    TraceQp& qp = list.qps[index];
    const ListedFlow& flow = list.flows[index];
    const TraceRow row = qp.rows.front();
    const Time until = std::min(flow.stop, scenario.run.limit.value_or(Time::never()));
    if (until == Time::never()) {
      continue;
    }
    const sim::Wide most = sim::Wide{excess(until, row.time).value} *
                           scenario.link_of(qp.from).rate.value / picoseconds_per_second / 8;
    if (flow.has_no_end) {
      const sim::Wide size = std::min<sim::Wide>(most + (1_MiB).value, TraceRow::largest.value);
      qp = {qp.from, qp.to};
      qp.add(TraceRow::of(row.time, {static_cast<std::uint64_t>(size)}, row.opcode));
    }
    qp.is_cut_off = flow.has_no_end || row.size().value > most;
  }
}

}  // namespace

void FlowListSpec::complete(scenario::Scenario& scenario, const scenario::Site& site) {
  settle_transport(scenario, site);
  file = read_workload_file(file_key(), site, scenario, flow_list_kind, [&](auto& rows) {
    const bool is_matrix = format == FlowListFormat::htsim || is_connection_matrix(rows);
    if (is_matrix && format != FlowListFormat::automatic && format != FlowListFormat::htsim) {
      rows.refuse_file(fmt::format(
          "this is a connection matrix; allowed: workload.{}.format = \"htsim\"", name));
    }
    found_format = is_matrix ? FlowListFormat::htsim : FlowListFormat::csv;
    TraceFile list = is_matrix ? read_connection_matrix(rows, *this, scenario)
                               : read_flow_rows(rows, *this, scenario);
    list.rows = list.qps.size();
    list.has_times = true;
    list.digest = digest_of_list(list);
    hold_against_the_clock(list, scenario);
    list.spread_over(scenario.topology.planes);
    config.content = std::make_shared<TraceFile>(std::move(list));
    return config.content->digest;
  });
}

}  // namespace nim::workloads
