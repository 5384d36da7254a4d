#include "testbench/workloads/flow/tcp_flow.hpp"

#include "testbench/scenario/resources.hpp"
#include "testbench/workloads/common/checks.hpp"
#include "testbench/workloads/flow/flow_of.hpp"
#include "testbench/workloads/flow/tcp_copy.hpp"
#include "testbench/workloads/tcp/choice.hpp"

namespace nim::workloads {
namespace {

class TcpFlow final : public FlowOf<TcpCopy> {
 public:
  TcpFlow(const scenario::WorkloadSpec& spec, const FlowConfig& keys, system::StartContext& context)
      : FlowOf(spec, keys, context), patience_(tcp::patience_in(context.scenario)) {
    for (std::uint32_t sender = keys.from.first; sender <= keys.from.last; ++sender) {
      copies.emplace_back(keys, sender, meter, context);
    }
  }

  [[nodiscard]] Time longest_silence() const override {
    const Time first_due = due_time(config, std::uint64_t{config.batch} * config.lanes());
    return patience_ + (first_due == Time::never() ? config.start : first_due);
  }
  [[nodiscard]] bool leaves_nodes_apart() const override { return true; }

  void drain_samples(const system::SampleSink& sink) override {
    FlowOf::drain_samples(sink);
    for (std::size_t index = 0; index < copies.size(); ++index) {
      const std::string source = source_of(index);
      for (const auto& [time, window] : copies[index].take_congestion_windows()) {
        sink(time, source, "cwnd_bytes", static_cast<double>(window.value));
      }
    }
  }

  [[nodiscard]] system::OwnLimits own_limits() const override {
    system::OwnLimits own = FlowOf::own_limits();
    system::TcpWaits& waits = own.tcp.emplace(system::TcpWaits{});
    for (const TcpCopy& copy : copies) {
      copy.add_waits(waits);
    }
    if (config.count >= std::uint64_t{2} * config.qps) {
      waits.connections_key = "qps";
    }
    return own;
  }

  void measure(nlohmann::ordered_json& entry, scenario::Warnings& warnings) const override {
    FlowOf::measure(entry, warnings);
    if (entry["connections_failed"] != 0) {
      warnings.push_back(
          fmt::format("{} connections got no answer to their SYN, so their messages were not sent",
                      entry["connections_failed"].dump()));
    }
  }

 private:
  Time patience_;
};

}  // namespace

void check_tcp_flow(const FlowConfig& flow, const scenario::Site& site) {
  site.require(flow.op == WorkOpcode::send, {"transport", "op"},
               R"(transport = "tcp" has only op = "send")");
  site.require(flow.size > 0_B, {"transport", "size"},
               "TCP carries bytes and not messages, so size must be above 0");
  tcp::check_connections(std::uint64_t{flow.lanes()} * flow.from.size(), site, {"qps", "from"});
}

void reserve_tcp_flow(const scenario::WorkloadSpec& spec, const FlowConfig& flow,
                      scenario::Resources& resources, const scenario::Site& site) {
  Bytes frame;
  const auto take = [&](std::uint32_t node, std::uint32_t threads) {
    const scenario::Need need =
        tcp::need_of(resources.scenario, node, threads, flow.vlan.has_value());
    resources.take(need, site);
    frame = std::max(frame, need.largest_frame);
  };
  constexpr std::uint64_t most_threads = 16'384;
  const std::uint64_t receiving = std::uint64_t{flow.workers()} * flow.from.size();
  site.require(receiving <= most_threads, {"threads", "from"},
               fmt::format("node {} would have {} threads for it, and {} is the most", flow.to,
                           receiving, most_threads));
  take(flow.to, static_cast<std::uint32_t>(receiving));
  for (std::uint32_t sender = flow.from.first; sender <= flow.from.last; ++sender) {
    take(sender, flow.workers());
  }
  resources.check_paths(spec, frame, site);
}

std::vector<scenario::IdleKey> idle_keys_on_tcp() {
  std::vector<scenario::IdleKey> keys;
  tcp::Choice{scenario::Carrier::tcp}.add_idle_keys(keys);
  add_idle(keys,
           {"connect", "first_qp", "window", "regions", "page_size", "working_set", "start_psn",
            "recv_depth", "recv_start", "srq", "credits", "signal_every", "sges", "fence", "inline",
            "rate_limit", "keep"},
           R"(transport is "tcp")");
  return keys;
}

std::unique_ptr<system::Workload> start_tcp_flow(const scenario::WorkloadSpec& spec,
                                                 const FlowConfig& flow,
                                                 system::StartContext& context) {
  return std::make_unique<TcpFlow>(spec, flow, context);
}

}  // namespace nim::workloads
