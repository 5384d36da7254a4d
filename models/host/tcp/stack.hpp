// One host's TCP: its queues, their kernel threads and its sockets. See docs/model/tcp.md.
#pragma once

#include <cstdint>
#include <deque>
#include <map>

#include "models/host/tcp/socket.hpp"

namespace nim::host::tcp {

class Stack : boost::noncopyable {
 public:
  Stack(Host& host, const Config& config, std::uint32_t ring_slots, sim::PayloadMode payload)
      : kernel_{host, config, ring_slots, payload} {}

  /// The kernel's part of the core on which `application` runs.
  [[nodiscard]] Napi& join(Thread& application) {
    return napis_.emplace_back(kernel_, &application);
  }
  /// `qp` is a free number.
  [[nodiscard]] TransmitQueue& open_queue(Napi& napi, Lane lane, Qpn qp) {
    return queues_.emplace_back(kernel_, napi, lane, qp);
  }
  /// Without flow steering, starts the threads of RSS if they are not there. They take the next
  /// cores, so it is best called once a workload has its own.
  void start_rss();
  [[nodiscard]] Socket& open(TransmitQueue& queue, const SocketSetup& setup, Watcher& watcher) {
    return sockets_.emplace_back(kernel_, queue, setup, watcher);
  }

  /// Returns how many this host had opened to that one before.
  [[nodiscard]] std::uint64_t count_connection_to(std::uint32_t peer) { return opened_[peer]++; }

  void report(sim::Statistics& out) const;

 private:
  Kernel kernel_;
  std::deque<Napi> napis_;
  std::deque<TransmitQueue> queues_;
  std::deque<Socket> sockets_;
  std::map<std::uint32_t, std::uint64_t> opened_;
  bool has_rss_ = false;
};

}  // namespace nim::host::tcp
