#include "testbench/workloads/flow_lanes.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace nim::workloads {

Time due_time(const FlowConfig& config, std::uint64_t number) {
  if (config.rate) {
    return config.start + sim::time_to_send(config.size * number, *config.rate);
  }
  return config.interval ? config.start + (*config.interval * number) : Time::never();
}

void FlowLanes::post(std::size_t index, Time now) {
  FlowLane& lane = lanes_[index];
  first_post_ = std::min(first_post_, now);
  meter_.on_post(now);
  lane.post_times.push({now, now});
  ++lane.posted;
}

void FlowLanes::end_post(std::size_t index, std::size_t messages, Time now) {
  sim::LentFifo<FlowLane::Post>& posts = lanes_[index].post_times;
  for (std::size_t back = 1; back <= messages; ++back) {
    posts[posts.size() - back].ended = now;
  }
}

void FlowLanes::record_life(std::size_t index, const HostTimes& host, const SendTimes& engine,
                            bool tops_bucket) {
  const Time latency = host.polled - host.posted;
  const Time queued =
      excess(engine.fetch, engine.doorbell) + excess(engine.first_start, engine.on_chip);
  under_way_ += static_cast<double>(excess(latency, queued).value);
  on_the_network_ += static_cast<double>(excess(engine.finished, engine.first_start).value);
  const LifeBook::Rank rank{latency, host.woken, setup_.requester.node.id.value};
  setup_.lives.offer(rank, host.polled, tops_bucket, [&] {
    return Life{number_of(index, lanes_[index].completed),
                setup_.requester.node.id.value,
                setup_.requester.qp_of(index),
                setup_.responder.qp_of(index),
                host.posted,
                latency,
                phases_of(host, engine, is_atomic(config_.opcode()))};
  });
}

// By Little's law, the time that messages were in flight over the number allowed is the time for
// which the bound was in full use. A message that waits in its send queue is held by something
// else.
void FlowLanes::report_window(sim::Statistics& tree) const {
  const auto in_full_use = [this](double in_flight, std::uint64_t allowed) {
    return config_.count > allowed
               ? Time{static_cast<std::uint64_t>(in_flight / static_cast<double>(allowed))}
               : Time{};
  };
  const std::uint64_t by_depth = std::uint64_t{config_.depth} * config_.lanes();
  const std::uint64_t allowed =
      config_.window ? std::min<std::uint64_t>(config_.window.value_or(0), by_depth) : by_depth;
  const Time posts = in_full_use(under_way_, allowed);
  const std::uint64_t pulls_allowed =
      std::uint64_t{config_.fence ? 1U : config_.max_rd_atomic} * config_.lanes();
  const Time pulls = config_.pulls() && pulls_allowed < allowed
                         ? in_full_use(on_the_network_, pulls_allowed)
                         : Time{};

  sim::Statistics& node = tree.group(setup_.requester.node.name());
  if (pulls > posts) {
    node.group("nim").group("rdma").load(
        fmt::format("READs and atomics that flow {} may have outstanding (a flow's {})",
                    config_.name, config_.fence ? "fence" : "max_rd_atomic"),
        sim::Load::Kind::window, pulls);
  } else {
    node.group("host").load(fmt::format("messages that flow {} may have outstanding (a flow's {})",
                                        config_.name, allowed < by_depth ? "window" : "depth"),
                            sim::Load::Kind::window, posts);
  }
}

void FlowLanes::complete(std::size_t index, CompletionStatus status, HostTimes host) {
  FlowLane& lane = lanes_[index];
  const Time due = due_time(config_, number_of(index, lane.completed));
  const FlowLane::Post post = post_of(lane, lane.completed);
  host.posted = post.began;
  host.rung = post.ended;
  const bool tops_bucket = meter_.on_completion(status, {due, post.began}, host.polled);
  const SendTimes engine = lane.finished.pop();
  if (status == CompletionStatus::success) {
    record_life(index, host, engine, tops_bucket);
  }
  last_completion_ = std::max(last_completion_, host.polled);
  ++lane.completed;
  lane.succeeded += status == CompletionStatus::success ? 1U : 0U;
  forget_old_posts(lane);
}

void FlowLanes::arrive(const Landed& landed, Time at) {
  FlowLane& lane = lanes_[landed.qp];
  Time posted;
  if (landed.message >= lane.arrived) {
    for (; !config_.is_reliable() && lane.arrived < landed.message; ++lane.arrived) {
      missing_[{landed.qp, lane.arrived}] = post_of(lane, lane.arrived).began;
    }
    posted = post_of(lane, landed.message).began;
    lane.arrived = landed.message + 1;
    forget_old_posts(lane);
  } else if (const auto late = missing_.find({landed.qp, landed.message}); late != missing_.end()) {
    posted = late->second;
    missing_.erase(late);
  } else {
    meter_.on_duplicate();
    return;
  }
  if (config_.size > 0_B) {
    meter_.on_landing({.posted = posted}, at);
  }
  if (!config_.is_reliable()) {
    meter_.on_delivery(config_.size, landed.in_warmup, at);
  }
}

void FlowLanes::forget_old_posts(FlowLane& lane) const {
  const bool never_arrives = config_.is_reliable() && config_.size == 0_B;
  const std::uint64_t done =
      never_arrives ? lane.completed : std::min(lane.completed, lane.arrived);
  while (lane.post_times.size() > lane.posted - done) {
    lane.post_times.pop();
  }
}

std::uint64_t FlowLanes::messages_left() const {
  const bool awaits_receives = config_.is_reliable() && takes_a_receive(config_.opcode());
  std::uint64_t left = config_.count;
  std::size_t index = 0;
  for (const FlowLane& lane : lanes_) {
    left -= lane.completed + (lane.failed() ? config_.messages_of_lane(index) - lane.posted : 0);
    if (awaits_receives && lane.received < lane.succeeded) {
      left += lane.succeeded - lane.received;
    }
    ++index;
  }
  return left;
}

}  // namespace nim::workloads
