// A program's side of its TCP connections. See docs/develop/adding-a-workload.md.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "models/host/tcp/socket.hpp"
#include "testbench/system/start_context.hpp"

namespace nim::workloads::tcp {

class End;

/// The connections of one thread, which it serves in turn as from an `epoll` loop.
class SocketSet : boost::noncopyable {
 public:
  system::Node& node;
  host::Thread& thread;

  SocketSet(system::Node& home, host::Thread& owner);

  /// While its workload starts, for each lane that its connections will use.
  void use_lane(Lane lane, system::StartContext& context);
  /// From the thread's program: a read and a write at most. Returns whether there is more to do.
  [[nodiscard]] bool serve();

 private:
  friend class End;

  host::tcp::Napi& napi_;
  std::map<std::size_t, host::tcp::TransmitQueue*> queues_;
  sim::Fifo<End*> ready_;
  std::vector<sim::Payload> parts_read_;
  std::vector<sim::Payload> parts_written_;
};

struct Path {
  Lane lane;
  wire::IpVersion ip_version = wire::IpVersion::v4;
  std::optional<std::uint32_t> vlan;
  std::optional<std::uint16_t> service;  ///< By default a port that no protocol claims.
  bool handshake = true;
  std::uint64_t seed = 0;
};

/// One end of a connection. Its virtual functions run on the thread of its set.
class End : private host::tcp::Watcher {
 public:
  explicit End(SocketSet& set) : set_(set) {}

  /// Makes both sockets. With a handshake, the client connects when it is first woken.
  static void join(End& client, End& server, const Path& path);

  /// From any thread of its node: has its own thread look at it, no sooner than `at`.
  void wake(Time at);
  /// It is written as the socket has room, once `wake` or `flush` is called. Without `push` it may
  /// wait for what follows.
  void queue(sim::Payload data, bool push);
  /// On its own thread: writes what one system call can. Any rest follows by itself.
  void flush();
  /// On its own thread, once all is written. It hears of no further ACK.
  void close();
  void abort();

  [[nodiscard]] system::Node& node() const { return set_.node; }
  [[nodiscard]] host::Thread& thread() const { return set_.thread; }
  [[nodiscard]] const host::tcp::Sender& sender() const { return socket_->connection().sender; }
  [[nodiscard]] const host::tcp::TransmitQueue& transmit_queue() const { return socket_->queue(); }
  /// All that `queue` has been given.
  [[nodiscard]] Bytes queued() const { return queued_; }

 private:
  friend class SocketSet;

  struct Unwritten {
    sim::Payload data;
    bool push = false;
  };

  virtual void on_connected() {}
  /// How much it can take now. It is not asked again until it is woken, or more arrives.
  [[nodiscard]] virtual Bytes appetite() const { return Bytes::never(); }
  virtual void on_data(const sim::Payload& /*data*/) {}
  // Each with the sum so far.
  virtual void on_written(Bytes /*bytes*/) {}
  virtual void on_acknowledged(Bytes /*bytes*/) {}
  /// The connection has given up, or was never made.
  virtual void on_failure() {}

  void on_ready(Time at) final;
  void open(const End& peer, const Path& path, host::tcp::SocketSetup setup);
  void serve();
  void read();
  [[nodiscard]] bool can_read() const { return socket_->is_readable() && appetite() > 0_B; }
  [[nodiscard]] Bytes writable() const;

  SocketSet& set_;
  host::tcp::Socket* socket_ = nullptr;
  sim::LentFifo<Unwritten> unwritten_;
  Bytes queued_;
  Bytes acknowledged_;
  Time not_before_;
  bool is_ready_ = false;
  bool must_connect_ = false;
  bool is_connected_ = false;
  bool is_over_ = false;
};

}  // namespace nim::workloads::tcp
