// A `[[flow]]` on QPs.
#include <algorithm>

#include "testbench/workloads/flow/flow_copy.hpp"
#include "testbench/workloads/flow/flow_of.hpp"
#include "testbench/workloads/flow/flow_spec.hpp"
#include "testbench/workloads/flow/tcp_flow.hpp"

namespace nim::workloads {
namespace {

bool has_setup_costs(const FlowConfig& flow, const scenario::Scenario& scenario) {
  bool has_any = scenario.nodes[flow.to].host.setup.takes_time();
  for (std::uint32_t node = flow.from.first; node <= flow.from.last; ++node) {
    has_any = has_any || scenario.nodes[node].host.setup.takes_time();
  }
  return has_any;
}

class Flow final : public FlowOf<FlowCopy> {
 public:
  Flow(const scenario::WorkloadSpec& spec, const FlowConfig& keys, system::StartContext& context)
      : FlowOf(spec, keys, context), times_setup_(has_setup_costs(config, context.scenario)) {
    for (std::uint32_t copy = 0; copy < config.from.size(); ++copy) {
      copies.emplace_back(
          FlowSetup{config, context.take_qps(config.from.first + copy, config.qps, config.first_qp),
                    context.take_qps(config.to, config.qps, config.first_qp_of(copy)),
                    context.scenario.sim.payload, context.take_streams(1), meter, traces,
                    context.node(config.to).data_check});
      // The receiver sets its senders up one by one, which would count against the flow's rates.
      if (times_setup_) {
        copies.back().on_connected = [this](Time at) { begin_once_all_are_connected(at); };
      }
    }
  }

  [[nodiscard]] Time longest_silence() const override {
    const RetryWaits waits = waits_of(config.retries, config.connect);
    // The messages that may have to be posted before the first completion.
    const std::uint64_t first_round = std::min(
        config.count, std::uint64_t{config.batch + config.signal_every - 1} * config.lanes());
    const Time first_due = due_time(config, first_round);
    Time posting;
    Time connecting;
    for (const FlowCopy& copy : copies) {
      posting = std::max(posting, copy.batch_cost());
      connecting = std::max(connecting, copy.connect_timeout());
    }
    const Time receive_wait =
        takes_a_receive(config.op) ? config.recv_start + waits.for_a_receive : Time{};
    // On UC and UD all of those may be lost. Headers add less than the payload again.
    const Time loss = config.is_reliable()
                          ? waits.all_timeouts
                          : sim::time_to_send(config.size * first_round, line_rate) * 2;
    return connecting + loss + receive_wait + posting +
           (first_due == Time::never() ? config.start : first_due);
  }

  [[nodiscard]] Rate rate_limit() const override {
    return config.rate_limit.value_or(Rate::never());
  }

  // A QP's peer is made at its first post. On UC and UD the receiver looks at what has been posted.
  [[nodiscard]] bool leaves_nodes_apart() const override {
    return config.is_reliable() && std::ranges::all_of(copies, &FlowCopy::has_used_every_qp);
  }

  void finish() override { std::ranges::for_each(copies, &FlowCopy::check_all_landed); }

  void show_traces(const system::MessageTraceSink& sink) override {
    traces.show_to({});
    if (sink) {
      traces.show_to([this, sink](const system::MessageTrace& trace) { sink(spec().name, trace); });
    }
  }

  [[nodiscard]] system::OwnLimits own_limits() const override {
    system::OwnLimits own = FlowOf::own_limits();
    own.has_small_mtu = config.mtu < 1_KiB && config.size >= config.mtu * 2;
    if (takes_a_receive(config.op)) {
      own.limits.push_back({system::OwnLimit::Kind::halt,
                            config.to,
                            "the time before its first receives are posted",
                            {"recv_start"},
                            excess(config.recv_start, config.start)});
    }
    return own;
  }

  void measure(nlohmann::ordered_json& entry, scenario::Warnings& warnings) const override {
    FlowOf::measure(entry, warnings);
    if (config.connect == Connecting::cm && (config.rate || config.interval) && times_setup_) {
      warnings.emplace_back(
          "its messages came due while its QPs were connecting, so its rates and latencies hold "
          "the times of host.setup");
    }
    if (entry["connections_failed"] != 0) {
      warnings.push_back(fmt::format(
          "the connection manager could not connect {} QPs, so their messages were flushed",
          entry["connections_failed"].dump()));
    }
  }

 private:
  void begin_once_all_are_connected(Time at) {
    last_connected_ = std::max(last_connected_, at);
    if (++connected_ == copies.size()) {
      for (FlowCopy& copy : copies) {
        copy.begin(last_connected_);
      }
    }
  }

  bool times_setup_;
  std::size_t connected_ = 0;
  Time last_connected_;
};

}  // namespace

std::unique_ptr<system::Workload> FlowSpec::start(system::StartContext& context) const {
  if (config.is_tcp) {
    return start_tcp_flow(*this, config, context);
  }
  return std::make_unique<Flow>(*this, config, context);
}

}  // namespace nim::workloads
