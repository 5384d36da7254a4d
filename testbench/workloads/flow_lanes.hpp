// The record of what each QP of a sender has posted, completed and delivered.
#pragma once

#include <cstdint>
#include <deque>
#include <iterator>
#include <map>
#include <optional>
#include <utility>

#include "nim/sim/lent_fifo.hpp"
#include "testbench/workloads/flow_setup.hpp"
#include "testbench/workloads/landing_check.hpp"

namespace nim::workloads {

/// When the `number`th message of an open loop is due; `never` for a closed one.
[[nodiscard]] Time due_time(const FlowConfig& config, std::uint64_t number);

/// One QP and its peer. There may be millions, so it holds nothing that can be worked out.
struct FlowLane {
  struct Post {
    Time began;
    Time ended;
  };

  host::QueuePair* requester = nullptr;  ///< Null until it is connected.
  host::QueuePair* responder = nullptr;
  std::uint64_t posted = 0;
  std::uint64_t completed = 0;
  std::uint64_t succeeded = 0;
  std::uint64_t arrived = 0;  ///< Just beyond the latest message that has.
  std::uint64_t receives_posted = 0;
  std::uint64_t received = 0;
  sim::LentFifo<Post> post_times;  ///< Of the latest posts, until both completed and arrived.
  SendLog finished;                ///< What the module has finished, until it is polled.
  AddressHandle address;           ///< UD only.
  std::uint16_t unsignalled = 0;   ///< Posted since the last that was signalled.
  bool offered = false;

  [[nodiscard]] bool failed() const { return succeeded < completed; }
};

/// Message n of the flow is message n / lanes of lane n % lanes.
class FlowLanes {
 public:
  explicit FlowLanes(const FlowSetup& setup)
      : setup_(setup), config_(setup.config), meter_(setup.meter) {}

  /// A lane takes memory once it, or a higher one, is asked for.
  [[nodiscard]] FlowLane& operator[](std::size_t index) {
    if (index >= touched_) {
      lanes_.resize(touched_ = index + 1);
    }
    return lanes_[index];
  }
  [[nodiscard]] std::size_t touched() const { return touched_; }
  [[nodiscard]] std::uint64_t number_of(std::size_t index, std::uint64_t message) const {
    return (message * config_.lanes()) + index;
  }

  void post(std::size_t index, Time now);
  /// The doorbell for the lane's latest `messages` has been rung.
  void end_post(std::size_t index, std::size_t messages, Time now);
  /// The lane's oldest outstanding message. Of `host`, the times of the completion are filled in.
  void complete(std::size_t index, CompletionStatus status, HostTimes host);
  void arrive(const Landed& landed, Time at);

  [[nodiscard]] bool has_arrived(std::size_t index, std::uint64_t message) const {
    return message < lanes_[index].arrived && !missing_.contains({index, message});
  }
  /// A posted message that `matches`, and if possible one that has yet to arrive.
  template <class Matches>
  [[nodiscard]] std::optional<std::uint64_t> find(std::size_t index, const Matches& matches) const {
    const FlowLane& lane = lanes_[index];
    for (std::uint64_t message = lane.arrived; message < lane.posted; ++message) {
      if (matches(message)) {
        return message;
      }
    }
    auto gap = std::make_reverse_iterator(missing_.lower_bound({index + 1, 0}));
    for (; gap != missing_.rend() && gap->first.first == index; ++gap) {
      if (matches(gap->first.second)) {
        return gap->first.second;
      }
    }
    for (std::uint64_t beyond = lane.arrived; beyond > 0; --beyond) {
      if (matches(beyond - 1)) {
        return beyond - 1;
      }
    }
    return std::nullopt;
  }

  /// Messages still to be posted, completed or, on RC, received. A QP in error posts no more.
  [[nodiscard]] std::uint64_t messages_left() const;
  /// Adds the load on whichever bound on its outstanding messages was the fuller.
  void report_window(sim::Statistics& tree) const;
  [[nodiscard]] Time first_post() const { return first_post_; }
  [[nodiscard]] Time last_completion() const { return last_completion_; }

 private:
  [[nodiscard]] static FlowLane::Post post_of(const FlowLane& lane, std::uint64_t message) {
    return lane.post_times[lane.post_times.size() - (lane.posted - message)];
  }
  void record_life(std::size_t index, const HostTimes& host, const SendTimes& engine,
                   bool tops_bucket);
  void forget_old_posts(FlowLane& lane) const;

  const FlowSetup& setup_;
  const FlowConfig& config_;
  FlowMeter& meter_;
  std::deque<FlowLane> lanes_;
  std::size_t touched_ = 0;
  /// By lane and message, when those were posted that a later one has passed. They may yet come.
  std::map<std::pair<std::size_t, std::uint64_t>, Time> missing_;
  Time first_post_ = Time::never();
  Time last_completion_;
  // Summed over messages. In picoseconds, of which a deep queue could gather more than 2^64.
  double under_way_ = 0;       ///< From post to poll, but for the wait in the send queue.
  double on_the_network_ = 0;  ///< From the first packet to the last response.
};

}  // namespace nim::workloads
