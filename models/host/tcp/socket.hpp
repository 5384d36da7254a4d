// A connection as a program and the kernel use it, at the cost of the thread that does so.
#pragma once

#include <cstdint>
#include <vector>

#include "models/host/tcp/transmit_queue.hpp"

namespace nim::host::tcp {

/// As `epoll` does, it hears that a socket has data, room or news.
class Watcher {
 public:
  Watcher() = default;
  Watcher(const Watcher&) = delete;
  Watcher& operator=(const Watcher&) = delete;
  virtual ~Watcher() = default;

  /// It must not use the socket from within this call.
  virtual void on_ready(Time at) = 0;
};

/// `route.source_port` is the socket's own.
struct SocketSetup {
  wire::Route route;
  std::uint16_t peer_port = 0;
  std::uint32_t initial_sequence = 0;
};

class Socket : boost::noncopyable {
 public:
  /// It listens for that one peer.
  Socket(Kernel& kernel, TransmitQueue& queue, const SocketSetup& setup, Watcher& watcher);

  /// In no time, both are as after a handshake.
  static void preset(Socket& a, Socket& b) { Connection::preset(a.connection_, b.connection_); }

  // System calls. None blocks.

  void connect(Thread& thread);
  /// All of `parts`, which must fit `room`. Without `push`, more is to follow.
  void write(Thread& thread, std::span<const sim::Payload> parts, bool push);
  /// Appends up to `most` to `out`. There must be something to read.
  void read(Thread& thread, Bytes most, std::vector<sim::Payload>& out);
  void close(Thread& thread);
  /// In no time, and with no word to the peer.
  void abort();

  [[nodiscard]] const Connection& connection() const { return connection_; }
  [[nodiscard]] const Config& config() const { return kernel_.config; }
  [[nodiscard]] const TransmitQueue& queue() const { return queue_; }
  [[nodiscard]] Bytes room() const { return connection_.sender.room(); }
  [[nodiscard]] bool is_readable() const {
    return connection_.receiver.readable_from() != Time::never();
  }
  /// Until then the kernel, on whichever core, is at work on its sending half.
  [[nodiscard]] Time locked_until() const { return locked_until_; }

  // For the kernel.

  [[nodiscard]] bool is_far_from(const Thread& thread) const {
    const Thread& own = queue_.napi().thread();
    return &own != &thread && !own.shares_core_with(thread);
  }
  void on_arrival(Thread& thread, const Arrival& arrival);
  void on_timer(Thread& thread);
  /// Posts a batch. If it has none, it leaves the line and returns false.
  [[nodiscard]] bool take_turn(Thread& thread);

 private:
  void enter_kernel(Thread& thread);
  void post(Thread& thread, Departure departure);
  /// Sends what is due, and sets its timer.
  void follow_up(Thread& thread);
  void send_control(Thread& thread);

  Kernel& kernel_;
  TransmitQueue& queue_;
  Watcher& watcher_;
  wire::Route route_;
  std::uint16_t peer_port_;
  std::size_t timer_;
  Connection connection_;
  StreamBuffer unacknowledged_;
  Time locked_until_;
  bool is_in_line_ = false;
  bool arrives_far_ = false;
};

}  // namespace nim::host::tcp
