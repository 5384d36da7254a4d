// What a running `[[flow]]` is on any transport: one copy for each sender, measured together.
#pragma once

#include <algorithm>
#include <deque>
#include <iterator>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "testbench/workloads/flow/flow_lanes.hpp"

namespace nim::workloads {

template <class Copy>
class FlowOf : public system::Workload {
 public:
  /// `keys` must outlive it.
  FlowOf(const scenario::WorkloadSpec& spec, const FlowConfig& keys,
         const system::StartContext& context)
      : Workload(spec),
        config(keys),
        line_rate(
            context.scenario.link_of(keys.op == WorkOpcode::read ? keys.to : keys.from.first).rate),
        meter(context.simulation, context.warmup(), keys.size),
        traces(context.warmup()) {}

  [[nodiscard]] std::uint64_t items() const final { return config.count * copies.size(); }
  [[nodiscard]] std::uint64_t items_done() const final { return meter.completions(); }

  [[nodiscard]] std::pair<Time, Time> active() const final {
    const bool connected = config.connects_over_the_wire() && meter.first_post() != Time::never();
    return {connected ? meter.first_post() : config.start,
            messages_left() == 0 ? meter.last_activity() : Time::never()};
  }
  [[nodiscard]] Time first_work() const final { return config.start; }

  void describe_unfinished(std::vector<std::string>& out) const final {
    if (const std::uint64_t left = messages_left(); left > 0) {
      out.push_back(
          fmt::format("flow {}: {} of {} messages are unfinished", spec().name, left, items()));
    }
  }

  void on_frame(const FrameTransfer& transfer) final {
    const bool is_response = transfer.frame.tag.kind == FrameTag::Kind::response;
    meter.on_frame(transfer, is_response == (config.op == WorkOpcode::read), transfer.end + gap_);
  }

  void sample(Time now) final {
    for (Copy& copy : copies) {
      copy.sample(now);
    }
  }

  void drain_samples(const system::SampleSink& sink) override {
    Bytes landed;
    for (const Copy& copy : copies) {
      landed += copy.landed();
    }
    for (std::size_t index = 0; index < copies.size(); ++index) {
      const std::string source = source_of(index);
      copies[index].series().drain(
          landed, effort().if_all_took_slowest,
          [&](Time time, double rate) { sink(time, source, "goodput_gbps", rate); });
    }
  }

  [[nodiscard]] bool keep_flow_rows() final {
    std::ranges::for_each(copies, &Copy::keep_rows);
    return true;
  }
  void add_flow_rows(const system::FlowRows& rows) const final {
    for (const Copy& copy : copies) {
      copy.add_rows(rows);
    }
  }

  [[nodiscard]] system::OwnLimits own_limits() const override {
    using enum system::OwnLimit::Kind;
    const std::uint64_t by_depth = std::uint64_t{config.depth} * config.lanes();
    const std::uint64_t allowed =
        config.is_tcp ? by_depth
                      : std::min<std::uint64_t>(config.window.value_or(by_depth), by_depth);
    system::OwnLimits own{.trips_in_a_row = (config.count + allowed - 1) / allowed,
                          .waits_for_answers = config.is_reliable(),
                          .has_work_for_more_threads = config.lanes() >= 2 * config.workers(),
                          .lost_on_the_way = meter.lost_share()};
    std::uint32_t sender = config.from.first;
    std::uint64_t least_done = config.count;
    for (const Copy& copy : copies) {
      const WindowUse& use = copy.window_use();
      least_done = std::min(least_done, use.requests());
      own.limits.push_back({window,
                            sender++,
                            fmt::format("messages that flow {} may have outstanding", spec().name),
                            {allowed < by_depth ? "window" : "depth"},
                            use.in_full_use(allowed),
                            use.unqueued(allowed)});
    }
    if (const Time due = due_time(config, std::max<std::uint64_t>(least_done, 1) - 1);
        due != Time::never()) {
      own.limits.push_back({schedule,
                            {},
                            fmt::format("the load that flow {} offers", spec().name),
                            {config.rate ? "rate" : "interval"},
                            due - config.start});
    }
    return own;
  }

  void measure(nlohmann::ordered_json& entry, scenario::Warnings& warnings) const override {
    meter.measure(entry, {effort().of_busiest, messages_left() > 0 ? run_end() : Time{}});
    constexpr std::size_t most_buckets = 100;
    nlohmann::ordered_json histogram = nlohmann::ordered_json::array();
    for (const sim::Histogram::Bucket& bucket : meter.latencies().coarse_buckets(most_buckets)) {
      histogram.push_back({to_ns(bucket.largest), bucket.samples});
    }
    entry["messages_unposted"] = items() - meter.posts();
    warnings = meter.warnings(messages_left() == 0, items(), config.connects_over_the_wire());

    std::vector<Time> taken;
    if (messages_left() == 0) {
      std::ranges::transform(copies, std::back_inserter(taken), &Copy::completion_time);
    }
    entry["completion_time_ns"] = mean_and_max_ns(taken);
    entry["latency_histogram_ns"] = std::move(histogram);
    entry["life"] = traces.measure(meter.latencies());
  }

 protected:
  const FlowConfig& config;
  Rate line_rate;
  MessageMeter meter;
  TraceSampler traces;
  std::deque<Copy> copies;

  /// In a time series.
  [[nodiscard]] std::string source_of(std::size_t copy) const {
    return fmt::format("flows.{}.from{}", spec().name, config.from.first + copy);
  }

 private:
  [[nodiscard]] std::uint64_t messages_left() const {
    std::uint64_t left = 0;
    for (const Copy& copy : copies) {
      left += copy.messages_left();
    }
    return left;
  }

  Time gap_ = sim::time_to_send(Bytes{wire::gap_bytes}, line_rate);
};

}  // namespace nim::workloads
