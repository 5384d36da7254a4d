// The record of what each QP of a sender has posted, completed and delivered.
#pragma once

#include <cstdint>
#include <deque>
#include <iterator>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "nim/sim/lent_fifo.hpp"
#include "testbench/system/flow_rows.hpp"
#include "testbench/workloads/common/window_use.hpp"
#include "testbench/workloads/flow/flow_setup.hpp"
#include "testbench/workloads/flow/landing_check.hpp"

namespace nim::workloads {

/// When the `number`th message of an open loop is due; `never` for a closed one.
[[nodiscard]] Time due_time(const FlowConfig& config, std::uint64_t number);
/// The rows of one sender, which has posted no message from `reached` on.
void list_rows(const FlowConfig& config, std::uint64_t reached, const system::FlowRows& rows,
               const std::function<system::FlowRow(std::uint64_t number)>& row_of);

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
  std::uint64_t arrived = 0;     ///< Just beyond the latest message that has.
  Bytes fetched;                 ///< How far into its messages the source has been read.
  std::uint64_t left_early = 0;  ///< The messages that set out within the warm-up.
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
  void complete(std::size_t index, CompletionStatus status, system::HostTimes host);
  /// The source has been read up to `reach` bytes into the lane's messages.
  void fetch(std::size_t index, Bytes reach);
  /// Payload, whether or not its message becomes whole. On RC, no byte twice.
  void land(Bytes size, Time at) {
    landed_ += size;
    if (config_.is_reliable()) {
      meter_.reliable_payload().on_landed(size.value, at);
    }
  }
  void arrive(const Landed& landed, Time at);

  [[nodiscard]] Bytes landed() const { return landed_; }
  /// Fetched, and neither landed nor passed by a later message.
  [[nodiscard]] Bytes in_flight() const {
    return excess(fetched_, config_.is_reliable() ? landed_ : passed_);
  }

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
  [[nodiscard]] const WindowUse& window_use() const { return window_use_; }
  [[nodiscard]] Time first_post() const { return first_post_; }
  [[nodiscard]] Time last_completion() const { return last_completion_; }

  void keep_rows() { ends_.emplace(); }
  /// In the order of the messages' numbers.
  void add_rows(const system::FlowRows& rows) const;

 private:
  struct End {
    Time began;
    Time polled;
    CompletionStatus status{};
  };

  [[nodiscard]] system::FlowRow row_of(std::uint64_t number, const system::FlowRows& rows) const;
  [[nodiscard]] static FlowLane::Post post_of(const FlowLane& lane, std::uint64_t message) {
    return lane.post_times[lane.post_times.size() - (lane.posted - message)];
  }
  void record_trace(std::size_t index, const system::HostTimes& host, const SendTimes& engine,
                    bool tops_bucket);
  void deliver(const FlowLane& lane, const SendTimes& engine, Time polled);
  void forget_old_posts(FlowLane& lane) const;

  const FlowSetup& setup_;
  const FlowConfig& config_;
  MessageMeter& meter_;
  std::deque<FlowLane> lanes_;
  std::size_t touched_ = 0;
  /// By lane and message, when those were posted that a later one has passed. They may yet come.
  std::map<std::pair<std::size_t, std::uint64_t>, Time> missing_;
  Bytes fetched_;
  Bytes landed_;
  Bytes passed_;  ///< The messages up to each lane's `arrived`.
  Time first_post_ = Time::never();
  Time last_completion_;
  WindowUse window_use_;
  std::optional<std::map<std::size_t, std::vector<End>>> ends_;  ///< By lane.
};

}  // namespace nim::workloads
