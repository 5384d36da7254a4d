// One sender's copy of a flow over TCP: its connections, and their threads at both ends.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <queue>
#include <vector>

#include "testbench/system/flow_rows.hpp"
#include "testbench/workloads/flow/flow_config.hpp"
#include "testbench/workloads/flow/goodput_series.hpp"
#include "testbench/workloads/tcp/message_stream.hpp"

namespace nim::workloads {

class TcpCopy : boost::noncopyable {
 public:
  TcpCopy(const FlowConfig& config, std::uint32_t sender, MessageMeter& meter,
          system::StartContext& context);

  /// What a failed connection has not posted is given up, and so not left.
  [[nodiscard]] std::uint64_t messages_left() const;
  [[nodiscard]] Time completion_time() const { return excess(last_completion_, first_post_); }
  [[nodiscard]] Bytes landed() const;
  [[nodiscard]] WindowUse window_use() const;
  void add_waits(system::TcpWaits& waits) const;

  void sample(Time now);
  [[nodiscard]] GoodputSeries& series() { return series_; }
  /// The sum over its connections, at each sample since the last call.
  [[nodiscard]] std::vector<std::pair<Time, Bytes>> take_congestion_windows() {
    return std::exchange(congestion_windows_, {});
  }
  void keep_rows();
  void add_rows(const system::FlowRows& rows) const;

 private:
  class Connection final : public tcp::MessageStream {
   public:
    std::vector<system::FlowRow> rows;  ///< Of the messages posted, for `--flows`.
    bool is_in_line = false;

    Connection(const Setup& setup, TcpCopy& copy, std::size_t index)
        : MessageStream(setup), copy_(copy), index_(index) {}

   private:
    void on_connected(bool established) override { copy_.on_connected(index_, established); }
    void on_completed(CompletionStatus status) override { copy_.on_completed(index_, status); }
    void on_ended(std::uint64_t number, CompletionStatus status, Time at) override {
      copy_.last_completion_ = std::max(copy_.last_completion_, at);
      if (copy_.keeps_rows_) {
        rows[number].on_completion(status, at);
      }
    }

    TcpCopy& copy_;
    std::size_t index_;
  };

  /// The next message of each connection that has room, by its number in the flow.
  using Line = std::priority_queue<std::uint64_t, std::vector<std::uint64_t>, std::greater<>>;

  [[nodiscard]] Time send(std::size_t worker);
  [[nodiscard]] Time due(std::uint64_t number) const;
  [[nodiscard]] std::uint64_t next_batch(std::size_t index) const;
  [[nodiscard]] Time next_due(Line& line) const;
  void offer(std::size_t index);
  void post(std::size_t index);
  void on_connected(std::size_t index, bool established);
  void on_completed(std::size_t index, CompletionStatus status);

  const FlowConfig& config_;
  MessageMeter& meter_;
  std::deque<tcp::SocketSet> senders_;
  std::deque<tcp::SocketSet> receivers_;
  std::vector<Line> lines_;
  std::deque<Connection> connections_;
  std::size_t unsettled_;
  Time connected_;  ///< The last of them. Posting begins then, and so does a schedule.
  Time first_post_ = Time::never();
  Time last_completion_;
  GoodputSeries series_;
  std::vector<std::pair<Time, Bytes>> congestion_windows_;
  bool keeps_rows_ = false;
};

}  // namespace nim::workloads
