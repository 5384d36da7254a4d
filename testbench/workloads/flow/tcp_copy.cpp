#include "testbench/workloads/flow/tcp_copy.hpp"

#include <algorithm>

#include "testbench/workloads/flow/flow_lanes.hpp"

namespace nim::workloads {

TcpCopy::TcpCopy(const FlowConfig& config, std::uint32_t sender, MessageMeter& meter,
                 system::StartContext& context)
    : config_(config), meter_(meter), lines_(config.workers()), unsettled_(config.lanes()) {
  system::Node& near = context.node(sender);
  system::Node& far = context.node(config.to);
  for (std::size_t worker = 0; worker < config.workers(); ++worker) {
    const auto sending = [this, worker](host::Thread&) { return send(worker); };
    const auto receiving = [this, worker](host::Thread& thread) {
      return receivers_[worker].serve() ? thread.now() : Time::never();
    };
    senders_.emplace_back(near, near.host.cpu.spawn(sending, Time::never()))
        .use_lane(config.lane(), context);
    receivers_.emplace_back(far, far.host.cpu.spawn(receiving, Time::never()))
        .use_lane(config.lane(), context);
  }
  const tcp::Path path{.lane = config.lane(),
                       .ip_version = config.ip_version,
                       .vlan = config.vlan,
                       .seed = context.seed()};
  for (std::size_t index = 0; index < config.lanes(); ++index) {
    const std::size_t worker = index % config.workers();
    connections_
        .emplace_back(tcp::MessageStream::Setup{senders_[worker], receivers_[worker], path, meter,
                                                context.take_streams(1)},
                      *this, index)
        .sending()
        .wake(config.start);
  }
}

void TcpCopy::on_connected(std::size_t index, bool established) {
  const Time now = connections_[index].sending().thread().now();
  meter_.on_connection(established, now - config_.start);
  connected_ = std::max(connected_, now);
  if (--unsettled_ > 0) {
    return;
  }
  for (std::size_t each = 0; each < connections_.size(); ++each) {
    offer(each);
  }
  for (const tcp::SocketSet& set : senders_) {
    set.node.host.cpu.announce(set.thread, connected_);
  }
}

Time TcpCopy::due(std::uint64_t number) const {
  const Time planned = due_time(config_, number);
  return planned == Time::never() ? planned : planned + (connected_ - config_.start);
}

std::uint64_t TcpCopy::next_batch(std::size_t index) const {
  return std::min<std::uint64_t>(config_.batch,
                                 config_.messages_of_lane(index) - connections_[index].posted());
}

void TcpCopy::offer(std::size_t index) {
  Connection& connection = connections_[index];
  const std::uint64_t batch = next_batch(index);
  if (batch > 0 && connection.posted() - connection.completed() + batch <= config_.depth &&
      !std::exchange(connection.is_in_line, true)) {
    lines_[index % lines_.size()].push((connection.posted() * connections_.size()) + index);
  }
}

Time TcpCopy::next_due(Line& line) const {
  while (!line.empty() && connections_[line.top() % connections_.size()].has_failed()) {
    line.pop();
  }
  if (line.empty()) {
    return Time::never();
  }
  // In an open loop a batch goes when its last message is due.
  const Time last =
      due(line.top() + ((next_batch(line.top() % connections_.size()) - 1) * connections_.size()));
  return last == Time::never() ? connected_ : last;
}

Time TcpCopy::send(std::size_t worker) {
  const host::Thread& thread = senders_[worker].thread;
  const bool has_more = senders_[worker].serve();
  Line& line = lines_[worker];
  if (next_due(line) <= thread.now()) {
    const std::size_t index = line.top() % connections_.size();
    line.pop();
    post(index);
  }
  return has_more ? thread.now() : next_due(line);
}

void TcpCopy::post(std::size_t index) {
  Connection& connection = connections_[index];
  tcp::End& end = connection.sending();
  const Time now = end.thread().now();
  first_post_ = std::min(first_post_, now);
  for (std::uint64_t left = next_batch(index); left > 0; --left) {
    const std::uint64_t number = (connection.posted() * connections_.size()) + index;
    if (due(number) != Time::never()) {
      meter_.on_offer(config_.size, due(number), due(number + 1));
    }
    if (keeps_rows_) {
      connection.rows.push_back(
          {.status = system::FlowRow::Status::unfinished, .start = std::min(due(number), now)});
    }
    connection.post(config_.size, due(number));
  }
  end.flush();
  connection.is_in_line = false;
  offer(index);
}

void TcpCopy::on_completed(std::size_t index, CompletionStatus status) {
  if (status != CompletionStatus::success) {
    return;
  }
  Connection& connection = connections_[index];
  offer(index);
  if (connection.completed() == config_.messages_of_lane(index)) {
    connection.sending().close();
  }
}

std::uint64_t TcpCopy::messages_left() const {
  std::uint64_t left = 0;
  for (std::size_t index = 0; index < connections_.size(); ++index) {
    const Connection& connection = connections_[index];
    left +=
        connection.unread() +
        (connection.has_failed() ? 0 : config_.messages_of_lane(index) - connection.completed());
  }
  return left;
}

WindowUse TcpCopy::window_use() const {
  WindowUse all;
  for (const Connection& connection : connections_) {
    all += connection.window_use();
  }
  return all;
}

Bytes TcpCopy::landed() const {
  Bytes sum;
  for (const Connection& connection : connections_) {
    sum += connection.bytes_read();
  }
  return sum;
}

void TcpCopy::add_waits(system::TcpWaits& waits) const {
  for (const Connection& connection : connections_) {
    connection.add_waits(waits);
  }
}

void TcpCopy::sample(Time now) {
  Bytes sent;
  Bytes window;
  for (const Connection& connection : connections_) {
    sent += connection.sending().sender().sent();
    window += connection.sending().sender().congestion_window();
  }
  series_.add(now, landed(), excess(sent, landed()));
  congestion_windows_.emplace_back(now, window);
}

void TcpCopy::keep_rows() { keeps_rows_ = true; }

void TcpCopy::add_rows(const system::FlowRows& rows) const {
  std::uint64_t reached = 0;
  for (const Connection& connection : connections_) {
    reached = std::max(reached, std::min(config_.count, connection.posted() * connections_.size()));
  }
  list_rows(config_, reached, rows, [this](std::uint64_t number) {
    const std::vector<system::FlowRow>& posted = connections_[number % connections_.size()].rows;
    const std::uint64_t place = number / connections_.size();
    system::FlowRow row = place < posted.size() ? posted[place] : system::FlowRow{};
    row.from = senders_.front().node.id.value;
    row.to = config_.to;
    row.size = config_.size;
    return row;
  });
}

}  // namespace nim::workloads
