#include "testbench/workloads/flow.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace nim::workloads {

void Flow::on_frame(const FrameTransfer& transfer) {
  const bool is_response = transfer.frame.tag.kind == FrameTag::Kind::response;
  meter_.on_frame(transfer, is_response == (config_.op == FlowOp::read), transfer.end + gap_);
}

Time Flow::longest_silence() const {
  const Connection connection{.timeout = static_cast<std::uint8_t>(config_.timeout)};
  // The messages that may have to be posted before the first completion.
  const std::uint64_t first_round = std::min(
      config_.count, std::uint64_t{config_.batch + config_.signal_every - 1} * config_.lanes());
  const Time first_due = due_time(config_, first_round);
  Time posting;
  Time connecting;
  for (const FlowCopy& copy : copies_) {
    posting = std::max(posting, copy.batch_cost());
    connecting = std::max(connecting, copy.connection_patience());
  }
  const Time receive_wait = takes_a_receive(config_.opcode())
                                ? config_.recv_start + rdma::rnr_delay(config_.min_rnr_timer)
                                : Time{};
  // On UC and UD all of those may be lost. Headers add less than the payload again.
  const Time loss = config_.is_reliable()
                        ? connection.ack_timeout() * (config_.retry_cnt + 1)
                        : sim::time_to_send(config_.size * first_round, line_rate_) * 2;
  return connecting + loss + receive_wait + posting +
         (first_due == Time::never() ? config_.start : first_due);
}

std::uint64_t Flow::messages_left() const {
  std::uint64_t left = 0;
  for (const FlowCopy& copy : copies_) {
    left += copy.messages_left();
  }
  return left;
}

std::pair<Time, Time> Flow::active() const {
  const bool connected = config_.connect == Connecting::cm && meter_.first_post() != Time::never();
  return {connected ? meter_.first_post() : config_.start,
          messages_left() == 0 ? meter_.last_activity() : Time::never()};
}

void Flow::describe_unfinished(std::vector<std::string>& out) const {
  if (const std::uint64_t left = messages_left(); left > 0) {
    out.push_back(
        fmt::format("flow {}: {} of {} messages are unfinished", config_.name, left, items()));
  }
}

// A QP's peer is made at its first post. On UC and UD the receiver looks at what has been posted.
bool Flow::leaves_nodes_apart() const {
  return config_.is_reliable() && std::ranges::all_of(copies_, &FlowCopy::has_used_every_qp);
}

void Flow::finish() {
  for (FlowCopy& copy : copies_) {
    copy.check_all_landed();
  }
}

void Flow::sample(sim::Samples& out, Time now) {
  const Time span = now - std::exchange(last_sample_, now);
  out.begin("flows." + config_.name);
  std::uint32_t sender = config_.from.first;
  for (FlowCopy& copy : copies_) {
    const Bytes landed = copy.take_newly_landed();
    out.add(fmt::format("from{}", sender++), "goodput_gbps",
            span == Time{} ? 0 : gbps(landed, span).get<double>());
  }
}

void Flow::show_lives(const LifeSink& sink) {
  lives_.show_to({});
  if (sink) {
    lives_.show_to([this, sink](const Life& life) { sink(config_.name, life); });
  }
}

void Flow::report_windows(sim::Statistics& tree) const {
  for (const FlowCopy& copy : copies_) {
    copy.report_window(tree);
  }
}

void Flow::measure(nlohmann::ordered_json& report) const {
  nlohmann::ordered_json& entry = report["flows"][config_.name];
  meter_.measure(entry);
  constexpr std::size_t most_buckets = 100;
  nlohmann::ordered_json histogram = nlohmann::ordered_json::array();
  for (const sim::Histogram::Bucket& bucket : meter_.latencies().coarse_buckets(most_buckets)) {
    histogram.push_back({to_ns(bucket.largest), bucket.samples});
  }
  entry["messages_unposted"] = items() - meter_.posts();
  for (const std::string& doubt :
       meter_.doubts(messages_left() == 0, items(), config_.connect == Connecting::cm)) {
    report["warnings"].push_back(fmt::format("flow {}: {}", config_.name, doubt));
  }
  if (entry["connections_failed"] != 0) {
    report["warnings"].push_back(fmt::format(
        "flow {}: the connection manager could not connect {} QPs, so their messages were flushed",
        config_.name, entry["connections_failed"].dump()));
  }

  double sum = 0;
  Time longest;
  for (const FlowCopy& copy : copies_) {
    sum += to_ns(copy.completion_time());
    longest = std::max(longest, copy.completion_time());
  }
  entry["completion_time_ns"] = {{"mean", nullptr}, {"max", nullptr}};
  if (messages_left() == 0) {
    entry["completion_time_ns"] = {{"mean", sum / static_cast<double>(copies_.size())},
                                   {"max", to_ns(longest)}};
  }
  entry["latency_histogram_ns"] = std::move(histogram);
  entry["life"] = lives_.measure(meter_.latencies());
}

}  // namespace nim::workloads
