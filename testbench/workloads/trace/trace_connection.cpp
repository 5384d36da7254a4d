#include "testbench/workloads/trace/trace_connection.hpp"

#include <algorithm>

#include "testbench/workloads/trace/slowdown_meter.hpp"

namespace nim::workloads {

const TraceRow* TraceConnection::next_row() const {
  const bool may_post = !failed_ && posted_ < qp.rows.size() && posted_ - completed_ < config.depth;
  return may_post ? &qp.rows[posted_] : nullptr;
}

std::uint64_t TraceConnection::messages_left() const {
  return (failed_ ? posted_ : qp.rows.size()) - completed_ + receives_owed();
}

Bytes TraceConnection::partly_moved() const {
  return stopped_ || is_under_way() ? landed_of(qp.rows.front(), {}).value_or(0_B) : 0_B;
}

void TraceConnection::post_next(host::Thread& thread) {
  if (records_) {
    records_->push_back({.posted = thread.now()});
  }
  post(qp.rows[posted_++], thread);
}

std::size_t TraceConnection::complete(CompletionStatus status) {
  failed_ = failed_ || status != CompletionStatus::success;
  return completed_++;
}

void TraceConnection::record(std::size_t row, CompletionStatus status, Time end) {
  if (records_) {
    (*records_)[row] = {(*records_)[row].posted, end, status};
  }
}

void TraceConnection::stop(Time now) {
  stopped_ = true;
  ++completed_;
  give_up(now);
}

void TraceConnection::add_rows(const ListedFlow* flow, const system::FlowRows& rows) const {
  using Status = system::FlowRow::Status;
  const bool is_timed = config.timing == TraceTiming::as_recorded && origin != Time::never();
  std::size_t index = 0;
  Place place;
  for (const TraceRow& each : qp.rows) {
    const std::uint64_t packets = ceil_div(std::max(each.size(), 1_B), config.mtu);
    system::FlowRow row{.from = qp.from,
                        .to = qp.to,
                        .size = each.size(),
                        .start = is_timed ? origin + each.time : Time::never(),
                        .alone = time_alone_of(config.ideal.get(), qp, each),
                        .mishaps = mishaps_of(rows, place, packets)};
    if (flow != nullptr) {
      row.name = flow->name;
      row.size = flow->has_no_end ? std::nullopt : row.size;
    }
    if (index < posted_) {
      const Record& kept = (*records_)[index++];
      row.start = std::min(row.start, kept.posted);
      row.moved = landed_of(each, place);
      row.status = stopped_ ? Status::stopped : Status::unfinished;
      if (kept.status) {
        row.on_completion(*kept.status, kept.polled);
      }
      row.status = row.status == Status::completed && is_lost(place) ? Status::lost : row.status;
    }
    rows.add(row);
    place = {place.bytes + each.size(), place.strides + each.stride(), place.packets + packets};
  }
}

}  // namespace nim::workloads
