#include "testbench/workloads/flow/flow_lanes.hpp"

#include <algorithm>

namespace nim::workloads {

Time due_time(const FlowConfig& config, std::uint64_t number) {
  if (config.rate) {
    return config.start + sim::time_to_send(config.size * number, *config.rate);
  }
  return config.interval ? config.start + (*config.interval * number) : Time::never();
}

void list_rows(const FlowConfig& config, std::uint64_t reached, const system::FlowRows& rows,
               const std::function<system::FlowRow(std::uint64_t number)>& row_of) {
  // A count may be far more than any run can post.
  constexpr std::uint64_t most_unposted = 100'000;
  const std::uint64_t listed = config.count - reached > most_unposted ? reached : config.count;
  for (std::uint64_t number = 0; number < listed; ++number) {
    rows.add(row_of(number));
  }
  if (listed < config.count) {
    system::FlowRow rest = row_of(listed);
    rest.size = config.size * (config.count - listed);
    rows.add(rest);
  }
}

void FlowLanes::post(std::size_t index, Time now) {
  FlowLane& lane = lanes_[index];
  first_post_ = std::min(first_post_, now);
  meter_.on_post(now);
  lane.post_times.push({now, now});
  const std::uint64_t number = number_of(index, lane.posted++);
  if (const Time due = due_time(config_, number); due != Time::never()) {
    meter_.on_offer(config_.size, due, due_time(config_, number + 1));
  }
  if (config_.size == 0_B && meter_.is_warming_up()) {
    lane.left_early = lane.posted;
  } else if (is_atomic(config_.op)) {
    fetch(index, config_.size * lane.posted);
  }
}

void FlowLanes::fetch(std::size_t index, Bytes reach) {
  FlowLane& lane = lanes_[index];
  const Bytes fresh = excess(reach, lane.fetched);
  lane.fetched += fresh;
  fetched_ += fresh;
  if (fresh > 0_B && meter_.is_warming_up()) {
    lane.left_early = ceil_div(reach, config_.size);
    meter_.reliable_payload().on_left_early(config_.is_reliable() ? fresh.value : 0U);
  }
}

void FlowLanes::end_post(std::size_t index, std::size_t messages, Time now) {
  sim::LentFifo<FlowLane::Post>& posts = lanes_[index].post_times;
  for (std::size_t back = 1; back <= messages; ++back) {
    posts[posts.size() - back].ended = now;
  }
}

void FlowLanes::record_trace(std::size_t index, const system::HostTimes& host,
                             const SendTimes& engine, bool tops_bucket) {
  const Time latency = host.polled - host.due;
  window_use_.add(host.polled - host.posted);
  const TraceSampler::Rank rank{latency, host.woken, setup_.requester.node.id.value};
  setup_.traces.offer(rank, host.polled, tops_bucket, [&] {
    return system::MessageTrace{number_of(index, lanes_[index].completed),
                                setup_.requester.node.id.value,
                                setup_.requester.qp_of(index),
                                setup_.responder.qp_of(index),
                                host.posted,
                                host.due,
                                latency,
                                phases_of(host, engine, is_atomic(config_.op))};
  });
}

void FlowLanes::complete(std::size_t index, CompletionStatus status, system::HostTimes host) {
  FlowLane& lane = lanes_[index];
  const Time due = due_time(config_, number_of(index, lane.completed));
  const FlowLane::Post post = post_of(lane, lane.completed);
  const MessageMeter::Departure departure{due, post.began};
  host.due = departure.began();
  host.posted = post.began;
  host.rung = post.ended;
  const bool tops_bucket = meter_.on_completion(status, departure, host.polled);
  const SendTimes engine = lane.finished.pop();
  if (status == CompletionStatus::success) {
    record_trace(index, host, engine, tops_bucket);
    if (config_.is_reliable()) {
      deliver(lane, engine, host.polled);
    }
  }
  if (ends_) {
    (*ends_)[index].push_back({host.due, host.polled, status});
  }
  last_completion_ = std::max(last_completion_, host.polled);
  ++lane.completed;
  lane.succeeded += status == CompletionStatus::success ? 1U : 0U;
  forget_old_posts(lane);
}

void FlowLanes::deliver(const FlowLane& lane, const SendTimes& engine, Time polled) {
  meter_.on_delivery(config_.size);
  const bool left_early = meter_.is_early(engine.fetch);
  if (config_.size == 0_B) {
    meter_.on_arrival(0_B, true, left_early, polled);
  } else if (!left_early && lane.completed < lane.left_early &&
             (config_.inline_data || is_atomic(config_.op))) {
    // All of it is in its WQE, which was still in the host's memory.
    meter_.reliable_payload().on_left_late_after_all(config_.size.value);
  }
}

void FlowLanes::arrive(const Landed& landed, Time at) {
  FlowLane& lane = lanes_[landed.qp];
  Time posted;
  if (landed.message >= lane.arrived) {
    passed_ += config_.size * (landed.message + 1 - lane.arrived);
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
    meter_.on_landing(posted, at);
  }
  meter_.on_arrival(config_.size, config_.is_reliable(), landed.message < lane.left_early, at);
}

void FlowLanes::forget_old_posts(FlowLane& lane) const {
  const bool never_arrives = config_.is_reliable() && config_.size == 0_B;
  const std::uint64_t done =
      never_arrives ? lane.completed : std::min(lane.completed, lane.arrived);
  while (lane.post_times.size() > lane.posted - done) {
    lane.post_times.pop();
  }
}

system::FlowRow FlowLanes::row_of(std::uint64_t number, const system::FlowRows& rows) const {
  const std::size_t index = number % config_.lanes();
  const std::uint64_t message = number / config_.lanes();
  const std::uint64_t packets = ceil_div(std::max(config_.size, 1_B), config_.mtu);
  system::FlowRow row{
      .from = setup_.requester.node.id.value,
      .to = setup_.responder.node.id.value,
      .size = config_.size,
      .start = due_time(config_, number),
      .mishaps = rows.mishaps_of({setup_.requester.node, setup_.requester.qp_of(index)},
                                 {setup_.responder.node, setup_.responder.qp_of(index)},
                                 message * packets, packets)};
  if (index >= touched_ || message >= lanes_[index].posted) {
    return row;
  }
  using Status = system::FlowRow::Status;
  if (!ends_ || message >= lanes_[index].completed) {
    row.status = Status::unfinished;
    row.start = std::min(row.start, post_of(lanes_[index], message).began);
    return row;
  }
  const End& end = ends_->at(index)[message];
  row.start = end.began;
  row.on_completion(end.status, end.polled);
  const bool leaves_a_mark = config_.size > 0_B || takes_a_receive(config_.op);
  if (row.status == Status::completed && !config_.is_reliable() && leaves_a_mark &&
      !has_arrived(index, message)) {
    row.status = Status::lost;
  }
  return row;
}

void FlowLanes::add_rows(const system::FlowRows& rows) const {
  std::uint64_t reached = 0;
  for (std::size_t index = 0; index < touched_; ++index) {
    if (const std::uint64_t posted = lanes_[index].posted; posted > 0) {
      reached = std::max(reached, number_of(index, posted - 1) + 1);
    }
  }
  list_rows(config_, reached, rows, [&](std::uint64_t number) { return row_of(number, rows); });
}

std::uint64_t FlowLanes::messages_left() const {
  const bool awaits_receives = config_.is_reliable() && takes_a_receive(config_.op);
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
