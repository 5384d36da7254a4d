// A trace, a flow list or Poisson traffic: the threads that post its rows and take completions.
#include <algorithm>
#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <queue>
#include <ranges>
#include <tuple>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <boost/range/adaptor/indirected.hpp>
#include <nlohmann/json.hpp>

#include "nim/sim/clock.hpp"
#include "testbench/workloads/trace/slowdown_meter.hpp"
#include "testbench/workloads/trace/trace_spec.hpp"
#include "testbench/workloads/trace/trace_transport.hpp"

namespace nim::workloads {
namespace {

Time longest_silence_of(const TraceConfig& config, const scenario::Scenario& scenario) {
  Time longest;
  Time unreliable;
  for (const TraceQp& qp : config.content->qps) {
    Time latest;
    Time gap;
    for (const TraceRow& row : qp.rows) {
      gap = std::max(gap, excess(row.time, latest));
      latest = std::max(latest, row.time);
    }
    const Time posting = std::max(scenario.nodes[qp.from].host.cpu.post_cost,
                                  scenario.nodes[qp.to].host.cpu.post_cost);
    longest = std::max(longest, posting + (config.timing == TraceTiming::as_recorded ? gap : 0_ns));
    // On UC all of it may be lost. Headers add less than the payload again.
    if (qp.transport != QpType::rc) {
      unreliable += sim::time_to_send(qp.span, scenario.link_of(qp.from).rate) * 2;
    }
  }
  return longest + unreliable +
         (config.tcp.is_tcp() ? tcp::patience_in(scenario)
                              : waits_of(all_set(config.retries), Connecting::preset).sum());
}

/// A cycle of the slowest host. No hand-off may take less, or the order of the hosts would show.
Time hand_off_of(const scenario::Scenario& scenario) {
  Time longest;
  for (const scenario::NodeConfig& node : scenario.nodes) {
    longest = std::max(longest, sim::Clock(node.host.clock).edge(1_cycles));
  }
  return longest;
}

class Trace final : public system::Workload, private TraceTransport::Listener {
 public:
  Trace(const scenario::WorkloadSpec& spec, TraceConfig config, system::StartContext& context)
      : Workload(spec),
        config_(std::move(config)),
        meter_(context.simulation, context.warmup()),
        slowdown_(config_.ideal.get()),
        warmup_(context.warmup()),
        longest_silence_(longest_silence_of(config_, context.scenario)),
        hand_off_(hand_off_of(context.scenario)),
        firings_(config_.content->triggers.size()),
        transport_((config_.tcp.is_tcp() ? make_tcp_transport : make_qp_transport)(config_, meter_,
                                                                                   *this)) {
    std::map<std::uint32_t, Supply> supplies;
    for (const auto& [number, share] : config_.shares_by_node()) {
      supplies.emplace(number, open_node(number, share, context));
      line_rates_[number] = context.scenario.link_of(number).rate;
    }
    for (const TraceQp& qp : config_.content->qps) {
      const TraceWorker near = supplies.at(qp.from).next_sender();
      Worker& sender = workers_[near.value];
      const auto number = static_cast<std::uint32_t>(connections_.size());
      connections_.push_back(
          &transport_->connect(qp, near, supplies.at(qp.to).next_receiver(), context));
      if (const ListedFlow* const flow = listed(number); flow != nullptr && flow->awaits_trigger) {
        connections_.back()->origin = Time::never();
        awaiting_trigger_.emplace(number, &sender);
      } else {
        offer(sender, number);
      }
    }
  }

  [[nodiscard]] std::uint64_t items() const override { return config_.content->rows; }
  [[nodiscard]] std::uint64_t items_done() const override {
    return meter_.completions() + stopped_;
  }
  [[nodiscard]] Time longest_silence() const override { return longest_silence_; }

  [[nodiscard]] std::pair<Time, Time> active() const override {
    return {config_.origin, messages_left() == 0 ? meter_.last_activity() : Time::never()};
  }
  [[nodiscard]] Time first_work() const override { return meter_.first_post(); }

  void describe_unfinished(std::vector<std::string>& out) const override {
    if (const std::uint64_t left = messages_left(); left > 0) {
      out.push_back(
          fmt::format("workload {}: {} of {} messages are unfinished", spec().name, left, items()));
    }
  }

  /// A connection is made, at both its ends, at its first post. Once all are, no trigger has
  /// anything left to start on another node.
  [[nodiscard]] bool leaves_nodes_apart() const override {
    return reliable_and_made_ == connections_.size() && !config_.on_success;
  }
  void finish() override {
    std::ranges::for_each(connections_, &TraceConnection::check_all_landed);
  }

  [[nodiscard]] bool keep_flow_rows() override {
    std::ranges::for_each(connections_, &TraceConnection::keep_rows);
    return true;
  }
  void add_flow_rows(const system::FlowRows& rows) const override {
    for (std::uint32_t number = 0; number < connections_.size(); ++number) {
      connections_[number]->add_rows(listed(number), rows);
    }
  }

  [[nodiscard]] system::OwnLimits own_limits() const override {
    system::OwnLimits own{.lost_on_the_way = meter_.lost_share()};
    if (config_.timing == TraceTiming::as_recorded) {
      own.limits.push_back({system::OwnLimit::Kind::schedule,
                            {},
                            fmt::format("the load that workload {} offers", spec().name),
                            {"load", "timing"},
                            latest_due_});
    }
    std::map<std::uint32_t, std::size_t> qps_by_sender;
    system::OwnLimit fullest{
        .kind = system::OwnLimit::Kind::window,
        .words = fmt::format("messages that a QP of workload {} may have outstanding", spec().name),
        .keys = {"depth"}};
    if (config_.tcp.is_tcp()) {
      own.tcp.emplace(system::TcpWaits{});
    }
    for (const TraceConnection& connection : connections_ | boost::adaptors::indirected) {
      const TraceQp& qp = connection.qp;
      if (own.tcp) {
        connection.add_waits(*own.tcp);
      }
      own.has_work_for_more_threads |= ++qps_by_sender[qp.from] >= std::size_t{2} * config_.threads;
      own.trips_in_a_row = std::max(own.trips_in_a_row, qp.rows.size() / config_.depth);
      if (const Time time = connection.window_use().in_full_use(config_.depth);
          time > fullest.time) {
        fullest.node = qp.from;
        fullest.time = time;
        // The quickest row may be far shorter than the rest.
        fullest.unqueued = connection.window_use().unqueued(config_.depth) +
                           (sim::time_to_send(qp.span, line_rates_.at(qp.from)) / config_.depth);
      }
    }
    own.limits.push_back(std::move(fullest));
    return own;
  }

  void measure(nlohmann::ordered_json& entry, scenario::Warnings& warnings) const override {
    const bool finished = messages_left() == 0;
    warnings = meter_.warnings(finished, items());
    if (slowdown_.unrated() > 0) {
      warnings.push_back(fmt::format(
          "{} messages have no slowdown, as their like did not complete when sent alone",
          slowdown_.unrated()));
    }
    const bool is_timed = config_.timing == TraceTiming::as_recorded;
    const Time offered_for = finished ? config_.content->offered_for : Time{};
    const std::vector<ListedFlow>& flows = config_.content->flows;
    Bytes partly_moved;
    for (std::size_t number = 0; number < flows.size(); ++number) {
      partly_moved += connections_[number]->partly_moved();
    }
    meter_.measure(entry, {effort().of_busiest, finished ? Time{} : run_end(),
                           is_timed ? std::optional(offered_for) : std::nullopt, config_.origin,
                           partly_moved});
    // A trace neither watches the cages nor connects over the wire.
    for (const char* const key : {"wire_gbps", "port_to_port_ns", "port_to_port_breakdown_ps",
                                  "connect_time_ns", "connections_failed"}) {
      entry.erase(key);
    }
    entry["messages_unposted"] = items() - meter_.posts();
    if (!flows.empty() && flows.front().stop != Time::never()) {
      entry["messages_stopped"] = stopped_;
    }
    if (const std::optional<double> load = config_.content->offered_load) {
      entry["offered_load"] = *load;
    }
    slowdown_.measure(entry);
    std::vector<Time> taken;
    Time end;
    for (const TraceNode& node : nodes_) {
      if (finished && node.first_post != Time::never()) {
        taken.push_back(excess(node.last_completion, node.first_post));
        end = std::max(end, node.last_completion);
      }
    }
    entry["completion_time_ns"] = mean_and_max_ns(taken);
    entry["time_ns"] =
        finished ? nlohmann::ordered_json(to_ns(end - meter_.first_post())) : nullptr;
  }

 private:
  /// The next row of a connection that has room. Rows of equal time take turns.
  struct Turn {
    Time time;
    std::size_t row = 0;
    std::uint32_t connection = 0;

    friend bool operator>(const Turn& a, const Turn& b) {
      return std::tie(a.time.value, a.row, a.connection) >
             std::tie(b.time.value, b.row, b.connection);
    }
  };

  using Turns = std::priority_queue<Turn, std::vector<Turn>, std::greater<>>;

  struct Worker {
    host::Cpu& cpu;
    host::Thread& thread;
    Turns line;
    Turns triggered;  ///< Not in line until the thread wakes at their time.
    Turns stops;
    std::vector<std::uint32_t> to_fire;
  };

  /// A node's threads, as they are dealt out to its connections.
  struct Supply {
    std::vector<TraceWorker> senders;
    std::vector<TraceWorker> receivers;
    std::size_t requesting = 0;
    std::size_t responding = 0;

    TraceWorker next_sender() { return senders[requesting++ % senders.size()]; }
    TraceWorker next_receiver() { return receivers[responding++ % receivers.size()]; }
  };

  using Program = Time (Trace::*)(TraceWorker);

  [[nodiscard]] Supply open_node(std::uint32_t number, const TraceConfig::Share& share,
                                 system::StartContext& context) {
    system::Node& node = context.node(number);
    transport_->open_node(nodes_.emplace_back(TraceNode{node}), share, context);
    const std::uint64_t responding_qps = share.qps - share.requesting_qps;
    const std::uint64_t receives_each =
        std::max(2 * config_.depth, TraceConfig::least_receive_depth);
    const std::uint32_t threads =
        config_.threads_follow_cores
            ? std::min(config_.threads, node.config.host.cpu.cores.value_or(config_.threads))
            : config_.threads;
    Supply supply;
    while (supply.senders.size() < std::min(threads, share.requesting_qps)) {
      supply.senders.push_back(
          add_worker(node, &Trace::send, std::uint64_t{share.requesting_qps} * config_.depth));
    }
    while (supply.receivers.size() < std::min<std::uint64_t>(threads, responding_qps)) {
      supply.receivers.push_back(add_worker(node, &Trace::receive, responding_qps * receives_each));
    }
    return supply;
  }

  [[nodiscard]] TraceWorker add_worker(system::Node& node, Program program,
                                       std::uint64_t outstanding) {
    const TraceWorker worker{static_cast<std::uint32_t>(workers_.size())};
    host::Thread& thread = node.host.cpu.spawn(
        [this, program, worker](host::Thread&) { return (this->*program)(worker); },
        program == &Trace::send ? Time{} : Time::never());
    workers_.push_back({node.host.cpu, thread});
    transport_->add_worker(thread, outstanding);
    return worker;
  }

  void offer(Worker& sender, std::uint32_t number) {
    TraceConnection& connection = *connections_[number];
    if (const TraceRow* const row = connection.next_row();
        row != nullptr && !std::exchange(connection.is_in_line, true)) {
      sender.line.push({connection.origin + row->time, connection.posted(), number});
    }
  }

  [[nodiscard]] const ListedFlow* listed(std::uint32_t connection) const {
    return config_.content->flows.empty() ? nullptr : &config_.content->flows[connection];
  }

  void on_row_received(TraceWorker receiver, std::uint32_t number) override {
    if (const ListedFlow* const flow = listed(number); flow != nullptr && flow->receive_done) {
      workers_[receiver.value].to_fire.push_back(*flow->receive_done);
    }
  }

  void on_row_ended(TraceWorker worker, std::uint32_t number, CompletionStatus status) override {
    Worker& sender = workers_[worker.value];
    offer(sender, number);
    latest_due_ = std::max(latest_due_, connections_[number]->last_completed().time);
    const ListedFlow* const flow = listed(number);
    if (status == CompletionStatus::success && flow != nullptr && flow->send_done) {
      sender.to_fire.push_back(*flow->send_done);
    }
  }

  void measure_row(std::uint32_t number, const TraceRow& row, Time end) override {
    if (end < warmup_) {
      return;
    }
    const TraceConnection& connection = *connections_[number];
    slowdown_.add(connection.qp, row, excess(end, connection.origin + row.time));
    if (config_.on_success) {
      config_.on_success(number, row, end);
    }
  }

  /// A thread's own time runs ahead, so it fires as it next wakes. Firings are then in order of
  /// time over all nodes, and those of one moment start the same flows in any order.
  void fire_triggers(Worker& worker) {
    const Time start = worker.thread.woken() + hand_off_;
    for (const std::uint32_t trigger : worker.to_fire) {
      const auto [first, last] =
          config_.content->triggers[trigger].equal_range(++firings_[trigger]);
      for (const auto& [firing, number] : std::ranges::subrange(first, last)) {
        Worker& sender = *awaiting_trigger_.at(number);
        connections_[number]->origin = start;
        sender.triggered.push({start, 0, number});
        sender.cpu.announce(sender.thread, start);
      }
    }
    worker.to_fire.clear();
  }

  /// Stops those whose time is up, and returns the next such time.
  [[nodiscard]] Time stop_flows(Worker& sender) {
    for (; !sender.stops.empty(); sender.stops.pop()) {
      const Turn& next = sender.stops.top();
      if (TraceConnection& connection = *connections_[next.connection]; connection.is_under_way()) {
        if (next.time > sender.thread.now()) {
          return next.time;
        }
        connection.stop(sender.thread.now());
        ++stopped_;
      }
    }
    return Time::never();
  }

  [[nodiscard]] Time next_due(Worker& sender) {
    // A connection may have failed while it stood in line.
    while (!sender.line.empty() &&
           connections_[sender.line.top().connection]->next_row() == nullptr) {
      sender.line.pop();
    }
    if (sender.line.empty()) {
      return Time::never();
    }
    return config_.timing == TraceTiming::as_recorded ? sender.line.top().time : config_.origin;
  }

  [[nodiscard]] Time send(TraceWorker worker) {
    Worker& sender = workers_[worker.value];
    host::Thread& thread = sender.thread;
    fire_triggers(sender);
    for (; !sender.triggered.empty() && sender.triggered.top().time <= thread.woken();
         sender.triggered.pop()) {
      offer(sender, sender.triggered.top().connection);
    }
    const bool has_more = transport_->serve_sender(worker);
    if (next_due(sender) <= thread.now()) {
      const std::uint32_t number = sender.line.top().connection;
      sender.line.pop();
      TraceConnection& connection = *connections_[number];
      connection.is_in_line = false;
      reliable_and_made_ +=
          connection.posted() == 0 && connection.qp.transport == QpType::rc ? 1U : 0U;
      connection.post_next(thread);
      offer(sender, number);
      if (const ListedFlow* const flow = listed(number);
          flow != nullptr && flow->stop != Time::never()) {
        sender.stops.push({config_.origin + flow->stop, 0, number});
      }
    }
    if (has_more || !sender.to_fire.empty()) {
      return thread.now();
    }
    return std::min(stop_flows(sender), next_due(sender));
  }

  [[nodiscard]] Time receive(TraceWorker worker) {
    Worker& receiver = workers_[worker.value];
    fire_triggers(receiver);
    return transport_->serve_receiver(worker) || !receiver.to_fire.empty() ? receiver.thread.now()
                                                                           : Time::never();
  }

  [[nodiscard]] std::uint64_t messages_left() const {
    std::uint64_t left = 0;
    for (const TraceConnection* const connection : connections_) {
      left += connection->messages_left();
    }
    return left;
  }

  TraceConfig config_;
  MessageMeter meter_;
  SlowdownMeter slowdown_;
  Time warmup_;
  Time longest_silence_;
  Time hand_off_;
  std::vector<std::uint64_t> firings_;  ///< Of each trigger.
  std::map<std::uint32_t, Worker*> awaiting_trigger_;
  std::uint64_t stopped_ = 0;
  std::deque<TraceNode> nodes_;
  std::deque<Worker> workers_;
  std::unique_ptr<TraceTransport> transport_;
  std::vector<TraceConnection*> connections_;
  std::size_t reliable_and_made_ = 0;
  std::map<std::uint32_t, Rate> line_rates_;
  Time latest_due_;  ///< Of the rows that are complete.
};

}  // namespace

std::unique_ptr<system::Workload> TraceSpec::start_with(TraceConfig rows,
                                                        system::StartContext& context) const {
  return std::make_unique<Trace>(*this, std::move(rows), context);
}

}  // namespace nim::workloads
