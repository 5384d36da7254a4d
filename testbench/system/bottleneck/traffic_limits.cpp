// Above the hardware: what the QPs, threads and software of one flow or workload waited for.
#include <algorithm>
#include <functional>

#include <fmt/format.h>

#include "testbench/system/bottleneck/control_limits.hpp"
#include "testbench/system/bottleneck/delays.hpp"
#include "testbench/system/bottleneck/failure_limits.hpp"
#include "testbench/system/bottleneck/path_limits.hpp"
#include "testbench/system/bottleneck/recovery_limits.hpp"
#include "testbench/system/bottleneck/tcp_limits.hpp"

namespace nim::system::bottleneck {
namespace {

using rdma::QpWait;

class TrafficLimits {
 public:
  explicit TrafficLimits(const Survey& survey) : survey_(survey), path_(graph_, survey) {}

  WaitGraph build() && {
    // Halts are charged in their order, and the software's own explain those of the transport.
    add_own({OwnLimit::Kind::halt, OwnLimit::Kind::idle}, below_qps_);
    if (!survey_.own.tcp) {
      add_recovery(graph_, survey_, path_, below_qps_);
    }
    graph_.connect(below_qps_, path_.hardware());
    add_pacing();
    add_own_pace();
    add_misses();
    graph_.connect(below_software_, below_qps_);
    add_own({OwnLimit::Kind::server, OwnLimit::Kind::schedule}, below_software_);
    for (const std::uint32_t node : survey_.nodes) {
      add_thread(node);
    }
    if (const std::optional<TcpWaits>& waits = survey_.own.tcp) {
      add_tcp_waits(graph_, survey_, *waits, path_, below_qps_, below_software_);
    }
    add_qp_windows();
    add_delivery_windows();
    add_own({OwnLimit::Kind::window}, graph_.add({}));
    add_own({OwnLimit::Kind::delay}, graph_.add({}));
    add_delays(graph_, survey_, path_);
    return std::move(graph_);
  }

 private:
  void add_own(std::initializer_list<OwnLimit::Kind> kinds, LimitId group) {
    using Kind = Limit::Kind;
    constexpr std::array by_kind{Kind::server, Kind::pace, Kind::pool,
                                 Kind::halt,   Kind::halt, Kind::delay};
    const Span span{survey_.whole, survey_.whole};
    for (const OwnLimit& own : survey_.own.limits) {
      if (std::ranges::count(kinds, own.kind) == 0) {
        continue;
      }
      const bool is_window = own.kind == OwnLimit::Kind::window;
      Limit limit{
          .kind = by_kind.at(static_cast<std::size_t>(own.kind)),
          .place = own.node ? Place{fmt::format("node {}", *own.node), "host"} : Place{},
          .words = own.words,
          .keys = survey_.keys.keys(own.keys, own.node),
          .in_full_use = span.share(own.time),
          .waited = span.share(own.time),
          .unqueued = own.unqueued ? std::optional(span.share(*own.unqueued)) : std::nullopt,
          .waits_on = std::vector<LimitId>(is_window ? 1 : 0, below_software_),
          .is_window = is_window,
          .advice = own.advice};
      if (!limit.keys.empty()) {
        limit.keys[0].present = own.present;
      }
      graph_.add(std::move(limit), own.kind == OwnLimit::Kind::idle ? graph_.add({}) : group);
    }
  }

  /// The wait of the QP that had the most of it, on whichever node.
  [[nodiscard]] Limit longest(QpWait wait, Limit::Kind kind, const std::string& words,
                              const std::vector<std::string>& keys) const {
    const std::uint32_t node = node_with_most(survey_, wait);
    const double share = survey_.span.share(survey_.node(node).account[wait]);
    return {.kind = kind,
            .place = {fmt::format("node {}", node), "rdma"},
            .words = words,
            .keys = survey_.keys.keys(keys, node),
            .in_full_use = share,
            .waited = share};
  }

  void add_pacing() {
    graph_.add(
        longest(QpWait::rate_limit, Limit::Kind::pace, "a QP's own rate limit", {"rate_limit"}),
        below_qps_);
    Limit control = longest(QpWait::congestion, Limit::Kind::pace, "", {});
    if (control.in_full_use > 0) {
      describe_congestion_control(control, QpWait::congestion, survey_, path_);
      control.waits_on = {path_.hardware()};
      graph_.add(std::move(control), below_qps_);
    }
  }

  void add_own_pace() {
    const std::uint32_t node = node_with_most(survey_, QpWait::own_pace);
    const rdma::QpAccount& account = survey_.node(node).account;
    if (account[QpWait::own_pace] == Time{}) {
      return;
    }
    const double gaps = Span{account[QpWait::own_pace]}.share(account[QpWait::message_gaps]);
    const bool has_own_rate =
        path_.survey_of(node).config.nim.rdma.qp_rate.value_or(Rate::never()) <
        path_.config_of(survey_.wiring.out_of_node[node].front()).rate;
    if (!has_own_rate && gaps < tolerance) {
      return;  // It is the link's time, nearly all.
    }
    std::vector<std::string> keys{has_own_rate ? "nim.rdma.qp_rate" : "link.rate"};
    const bool gaps_first = gaps > 0.5 || !has_own_rate;
    if (gaps > 0) {
      keys.insert(gaps_first ? keys.begin() : keys.end(), "nim.rdma.message_gap");
    }
    keys.emplace_back("qps");
    Limit pace = longest(QpWait::own_pace, Limit::Kind::pace, "what one QP can send", keys);
    pace.eased_part = gaps_first ? gaps : 1 - gaps;
    graph_.add(std::move(pace), below_qps_);
  }

  void add_misses() {
    const std::uint32_t node = node_with_most(survey_, QpWait::miss);
    Limit misses =
        longest(QpWait::miss, Limit::Kind::pool, "one QP's cache misses, one after another",
                keys_for_misses(path_.survey_of(node), {}));
    misses.waits_on = {path_.all_of_node(node)};
    graph_.add(std::move(misses), below_qps_);
  }

  [[nodiscard]] Limit thread_limit(std::uint32_t node) const {
    using host::Work;
    const host::CoreTimes& times = survey_.node(node).core;
    std::vector<std::pair<Time, std::vector<std::string>>> costs{
        {times[Work::doorbell], {"host.cpu.doorbell_cost"}},
        {times[Work::post], {"host.cpu.post_cost"}},
        {times[Work::poll], {"host.cpu.poll_cost"}},
        {times[Work::own], survey_.own.cost_keys(node)}};
    std::ranges::stable_sort(costs, std::greater{},
                             [](const auto& cost) { return cost.first.value; });
    std::vector<std::string> keys;
    const bool is_shared = times.programs > 1;
    if (is_shared || survey_.own.has_work_for_more_threads) {
      keys.emplace_back(is_shared ? "host.cpu.cores" : "threads");
    }
    for (const auto& [time, names] : costs) {
      if (survey_.span.share(time) > tolerance || keys.empty()) {
        keys.insert(keys.end(), names.begin(), names.end());
      }
    }
    if (times[Work::doorbell] > times[Work::post]) {
      keys.emplace_back("batch");
    }
    return {.kind = Limit::Kind::server,
            .place = {fmt::format("node {}", node), "host"},
            .words = is_shared ? "host CPU, its busiest core" : "host CPU, its busiest thread",
            .keys = survey_.keys.keys(keys, node),
            .in_full_use = survey_.span.share(times.busy()),
            .eased_part = is_shared || survey_.own.has_work_for_more_threads
                              ? 1
                              : Span{times.busy()}.share(costs.front().first)};
  }

  void add_thread(std::uint32_t node) {
    const host::CoreTimes& times = survey_.node(node).core;
    const LimitId thread = graph_.add(
        times.runs_kernel ? kernel_core_limit(survey_, node) : thread_limit(node), below_software_);
    const Place place = graph_[thread].place;
    graph_.add(
        {.kind = Limit::Kind::pool,
         .place = place,
         .words = "room for a thread's doorbells on their way to PCIe",
         .keys = survey_.keys.keys({"host.cpu.posted_writes", "host.cpu.mmio_latency"}, node),
         .in_full_use = survey_.span.share(times.busy() + times.stalled),
         .waited = survey_.span.share(times.stalled),
         .waits_on = {thread, path_.all_of_node(node)}},
        below_software_);
  }

  void add_qp_windows() {
    // A receive is posted again by a thread.
    const LimitId below_receives = graph_.add({.waits_on = graph_[below_software_].waits_on});
    const auto add_window = [this](QpWait wait, const std::string& words,
                                   const std::vector<std::string>& keys, LimitId below) {
      Limit window = longest(wait, Limit::Kind::pool, words, keys);
      window.waits_on = {below};
      graph_.add(std::move(window), below_software_);
    };
    add_window(QpWait::receive_credits, "credits for receives that the peer had not posted",
               {"recv_depth"}, below_receives);
    add_window(QpWait::read_slots, "the READs and atomics that a QP may have outstanding",
               {"max_rd_atomic"}, below_qps_);
    add_window(QpWait::fence, "fences, for the READs and atomics before them", {"fence"},
               below_qps_);
    const bool lacks_room = survey_.node(node_with_most(survey_, QpWait::wqes)).lacks_wqe_room();
    add_window(
        QpWait::wqes,
        lacks_room ? "a QP's share of the room for fetched WQEs" : "a QP's window of fetched WQEs",
        {lacks_room ? "nim.rdma.wqe_room" : "nim.rdma.wqe_window", "host.memory.read_latency"},
        below_qps_);
  }

  /// What is lost stays in a window until something gets through again.
  bool blames_a_failure(Limit& window) const {
    const Blame blame = blame_for_losses(survey_);
    if (blame.words.empty() || 2 * survey_.span.share(blame.blackout) < window.waited) {
      return false;
    }
    window.words += ", after " + blame.words;
    window.keys = blame.keys;
    return true;
  }

  void add_delivery_windows() {
    Limit window = longest(QpWait::window, Limit::Kind::pool, "a QP's congestion window", {});
    if (window.in_full_use > 0) {
      if (!blames_a_failure(window)) {
        describe_congestion_control(window, QpWait::window, survey_, path_);
      }
      window.waits_on = {below_qps_};
      graph_.add(std::move(window), below_software_);
    }
    Limit bitmap = longest(QpWait::bitmap, Limit::Kind::pool,
                           "a QP's bitmap, from its oldest packet that has no receipt", {});
    if (bitmap.in_full_use > 0) {
      // The smaller of the two ends' counts.
      const std::uint32_t node = std::ranges::min(survey_.nodes, {}, [this](std::uint32_t each) {
        return survey_.bench.scenario().nodes[each].nim.rdma.bitmap;
      });
      bitmap.keys = survey_.keys.keys({"nim.rdma.bitmap", "qps"}, node);
      // After a loss it is full only now and then, and the QP sends in between.
      Time sending;
      for (const std::size_t link : path_.way()) {
        sending = std::max(sending, survey_.link(link).busy);
      }
      bitmap.in_full_use = std::min(1.0, bitmap.waited + survey_.span.share(sending));
      bitmap.waits_on = {below_qps_};
      graph_.add(std::move(bitmap), below_software_);
    }
  }

  const Survey& survey_;
  WaitGraph graph_;
  PathLimits path_;
  LimitId below_qps_ = graph_.add({});
  LimitId below_software_ = graph_.add({});
};

}  // namespace

WaitGraph graph_of(const Survey& survey) { return TrafficLimits(survey).build(); }

}  // namespace nim::system::bottleneck
