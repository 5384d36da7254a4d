// One connection of a trace, on any transport: which of its rows is next, and what became of each.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "models/host/cpu.hpp"
#include "testbench/system/flow_rows.hpp"
#include "testbench/system/own_limits.hpp"
#include "testbench/workloads/common/window_use.hpp"
#include "testbench/workloads/trace/trace_config.hpp"

namespace nim::workloads {

class TraceConnection : boost::noncopyable {
 public:
  const TraceConfig& config;
  const TraceQp& qp;
  Time origin = config.origin;  ///< Of its rows' times. A trigger sets it, and until then `never`.
  bool is_in_line = false;

  TraceConnection(const TraceConfig& whole, const TraceQp& own) : config(whole), qp(own) {}
  virtual ~TraceConnection() = default;

  [[nodiscard]] std::size_t posted() const { return posted_; }
  /// Null if it has no room, no row left, or has failed.
  [[nodiscard]] const TraceRow* next_row() const;
  [[nodiscard]] const TraceRow& last_completed() const { return qp.rows[completed_ - 1]; }
  [[nodiscard]] bool is_under_way() const { return completed_ < posted_; }
  /// What a failed one has not posted is given up, and so not left.
  [[nodiscard]] std::uint64_t messages_left() const;
  /// What has landed of its only row, if that is under way or was stopped.
  [[nodiscard]] Bytes partly_moved() const;

  /// Both its ends are made with the first.
  void post_next(host::Thread& thread);
  /// Gives up its only row, which is under way.
  void stop(Time now);

  [[nodiscard]] virtual WindowUse window_use() const = 0;
  virtual void add_waits(system::TcpWaits& /*waits*/) const {}
  /// Once all has come to rest.
  virtual void check_all_landed() {}

  void keep_rows() { records_ = std::make_unique<std::vector<Record>>(); }
  /// `flow` is null unless it is one of a list.
  void add_rows(const ListedFlow* flow, const system::FlowRows& rows) const;

 protected:
  /// A row, by what lies before it on its connection.
  struct Place {
    Bytes bytes;
    Bytes strides;
    std::uint64_t packets = 0;
  };

  /// The sender is done with the oldest row under way. Returns its index.
  std::size_t complete(CompletionStatus status);
  /// For `--flows`.
  void record(std::size_t row, CompletionStatus status, Time end);

 private:
  struct Record {
    Time posted;
    Time polled;
    std::optional<CompletionStatus> status;
  };

  virtual void post(const TraceRow& row, host::Thread& thread) = 0;
  virtual void give_up(Time now) = 0;
  /// Messages that have succeeded, and that the receiver has yet to take.
  [[nodiscard]] virtual std::uint64_t receives_owed() const = 0;
  /// Of a row that was posted, unless that is not known or it has both succeeded and arrived.
  [[nodiscard]] virtual std::optional<Bytes> landed_of(const TraceRow& row, Place place) const = 0;
  [[nodiscard]] virtual bool is_lost(Place /*place*/) const { return false; }
  [[nodiscard]] virtual std::optional<system::Mishaps> mishaps_of(const system::FlowRows& /*rows*/,
                                                                  Place /*place*/,
                                                                  std::uint64_t /*packets*/) const {
    return std::nullopt;
  }

  std::size_t posted_ = 0;
  std::size_t completed_ = 0;
  std::unique_ptr<std::vector<Record>> records_;  ///< Of the rows posted, for `--flows`.
  bool failed_ = false;
  bool stopped_ = false;
};

}  // namespace nim::workloads
