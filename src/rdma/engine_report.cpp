#include "nim/rdma/engine_report.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace nim::rdma {
namespace {

constexpr std::array<std::pair<QpWait, std::string_view>, 11> qp_waits{{
    {QpWait::ack_timeout, "ACK timeouts after lost packets (link.loss, drops; a flow's timeout)"},
    {QpWait::rnr,
     "RNR waits for receives that the peer had not posted (a flow's recv_depth and min_rnr_timer)"},
    {QpWait::receive_credits, "end-to-end credits for receives (a flow's recv_depth)"},
    {QpWait::read_slots,
     "READs and atomics that a QP may have outstanding (a flow's max_rd_atomic)"},
    {QpWait::wqes, "a QP's window of fetched WQEs (nim.rdma.wqe_window)"},
    {QpWait::rate_limit, "a QP's own rate limit (a flow's rate_limit)"},
    {QpWait::congestion, "pacing by congestion control (nim.cc, switch.ecn)"},
    {QpWait::window, "a QP's congestion window (nim.cc)"},
    {QpWait::bitmap, "a QP's bitmap of packets under way (nim.rdma.bitmap)"},
    {QpWait::probe, "the silence before probes (link.loss, drops; nim.rdma.least_probe_wait)"},
    {QpWait::own_pace, "what one QP can send (nim.rdma.qp_rate, nim.rdma.message_gap)"},
}};

std::string_view reason_to_wait(const QueuePair& qp) {
  const Requester& requester = qp.sends->requester;
  if (requester.in_rnr_wait()) {
    return "waits for its peer to post a receive";
  }
  if (requester.awaits_response()) {
    return qp.timer.running() ? "waits for a response" : "waits for a response, with no timeout";
  }
  return qp.state == QpState::sqd ? "is in SQD" : "waits for its turn to send";
}

/// `keys` are for its work on packets.
std::string pipeline_keys(const EngineUnits& units, std::string keys, Cycles switching,
                          Cycles work) {
  if (switching > 0_cycles) {
    keys = switching * 2 > work ? "nim.rdma.qp_switch, " + keys : keys + ", nim.rdma.qp_switch";
  }
  const bool has_qps_to_spread = units.table.qps.size() > units.core.setup.config.pipelines;
  return has_qps_to_spread ? keys + ", nim.rdma.pipelines" : keys;
}

}  // namespace

void report(const EngineUnits& units, sim::Statistics& out, Time end) {
  const sim::Clock& clock = units.core.clock();
  using Kind = sim::Load::Kind;
  using sim::Resource;
  units.core.shared.counters.report(out);
  units.completions.report(out);
  units.context.caches.report(out);
  out.group("reorder");  // The buffer stage fills it in.
  out.count("qps", units.table.context_in_use().qps);
  out.count("qps_created", units.table.qps.size());
  out.count("regions", units.table.context_in_use().regions);
  out.count("context_bytes", units.table.context_in_use().size(units.core.setup.qp_context).value);

  const WaitLedger& waits = units.core.waits;
  out.count("ack_timeouts", waits.ack_timeouts());
  out.count("ack_timeout_wait_ns", waits.longest(QpWait::ack_timeout) / 1_ns);

  const Cycles span = clock.at_or_after(end);
  const std::string_view cache = units.context.caches.most_missed();
  out.load(fmt::format("fills outstanding for the {}, nim.rdma.misses)", cache), Kind::exhausted,
           clock.edge(units.context.caches.time_at_limit(span)), Resource::fills);
  const Cycles missing = units.context.caches.time_missing(span);
  out.load(fmt::format("misses in the {})", cache), Kind::timer, clock.edge(missing),
           Resource::misses);
  out.load("fetches of WQEs outstanding (nim.rdma.wqe_reads)", Kind::exhausted,
           clock.edge(units.fetcher.time_at_limit(span)), Resource::wqe_reads);
  for (const auto& [wait, words] : qp_waits) {
    out.load(words, Kind::timer, waits.longest(wait));
  }

  // Only a receive pipeline also sets packets aside for a receive.
  const std::string_view other_waits =
      units.core.shared.counters.rx_atomic_requests > 0
          ? "atomics that wait for their word (host.memory.read_latency)"
          : "receives that are still being fetched (nim.rdma.wqe_window, host.memory.read_latency)";
  const auto report_pipeline = [&](const auto& pipeline, const std::string& name,
                                   std::string_view words, Resource id) {
    out.group(name).count("set_aside", pipeline.waiting.added());
    sim::Statistics& cycles = out.group(name).group("cycles");
    pipeline.unit.report(cycles, clock, end, words, id);
    const Cycles stalled{cycles.at("stall_miss_queue")};
    const bool for_misses = missing * 2 >= stalled;
    out.load(for_misses ? fmt::format("misses in the {}, nim.rdma.miss_queue)", cache)
                        : std::string(other_waits),
             Kind::exhausted, clock.edge(stalled),
             for_misses ? Resource::miss_queue : Resource::receive_fetch,
             clock.edge(stalled + Cycles{cycles.at("work")}));
  };
  const auto report_bank = [&](const auto& bank, std::string_view side, const char* keys,
                               Resource id) {
    std::uint32_t index = 0;
    bank.for_each([&](const auto& each) {
      report_pipeline(each, pipeline_name(side, index++),
                      fmt::format("core clock, in the engine's {} pipeline ({})", side,
                                  pipeline_keys(units, keys, each.switching, each.unit.worked())),
                      id);
    });
  };
  report_bank(units.receiving, "receive", "nim.clock, nim.bus_width, nim.rdma.interval",
              Resource::receive_path);
  report_bank(units.transmitting, "transmit", "nim.clock, nim.rdma.interval",
              Resource::transmit_path);
  report_pipeline(units.doorbells, "doorbell", "core clock, taking doorbells (nim.clock)",
                  Resource::transmit_path);
  units.completing.unit.report(out.group("completion").group("cycles"), clock, end,
                               "core clock, writing completions (nim.clock)",
                               Resource::receive_path);
}

QpAccount waits_so_far(const EngineUnits& units, TrafficId traffic, Time now) {
  const sim::Clock& clock = units.core.clock();
  QpAccount account = units.core.waits.account_of(traffic);
  Time unanswered_since = now;
  units.table.qps.for_each([&](const QueuePair& qp) {
    if (qp.account->traffic != traffic || !qp.sends) {
      return;
    }
    RequesterWaits(qp.sends->waits).note(QpWait::none, clock.at_or_after(now), clock, account);
    if (qp.timer.running() && !qp.sends->requester.in_rnr_wait()) {
      account.timeout_code = qp.connection.timeout;
      unanswered_since = std::min(
          unanswered_since, excess(clock.edge(qp.timer.deadline), qp.connection.ack_timeout()));
    }
  });
  account.add_timer(QpWait::ack_timeout, unanswered_since, now);
  return account;
}

void describe_unfinished_qps(const QpTable& table, std::vector<std::string>& out) {
  constexpr std::size_t most_named = 4;
  std::size_t found = 0;
  table.qps.for_each([&](const QueuePair& qp) {
    if (qp.sends && qp.sends->requester.outstanding() > 0 && ++found <= most_named) {
      out.push_back(fmt::format("QP {} {}; its oldest unacknowledged PSN is {}", qp.number.value,
                                reason_to_wait(qp),
                                qp.sends->requester.window().oldest_unacknowledged().value()));
    }
  });
  if (found > most_named) {
    out.push_back(fmt::format("{} more QPs have work outstanding", found - most_named));
  }
}

}  // namespace nim::rdma
