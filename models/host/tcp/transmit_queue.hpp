// One core's raw-packet QP on one lane. It holds a bounded number of bytes, and beyond those its
// sockets take turns a batch at a time, as under Linux's byte queue limits and fair queueing.
#pragma once

#include <cstdint>

#include "models/host/tcp/connection.hpp"
#include "models/host/tcp/napi.hpp"

namespace nim::host::tcp {

class TransmitQueue : boost::noncopyable {
 public:
  /// Its region lies within one page, as the kernel's addresses need no translation.
  static constexpr Bytes region = 1_GiB;

  TransmitQueue(Kernel& kernel, Napi& napi, Lane lane, Qpn qp);

  [[nodiscard]] Napi& napi() const { return napi_; }
  /// For a segment with no data, which waits for no turn.
  [[nodiscard]] bool has_room() const { return qp_->send_room() > 0; }
  /// How long sockets have waited for room in it.
  [[nodiscard]] Time time_full() const { return time_full_; }
  /// The socket is in no line. It is asked for batches until it has none.
  void add_to_line(Socket& socket) { line_.push(&socket); }
  void serve_line(Thread& thread);
  /// `data` holds the departure's.
  void post(Thread& thread, const wire::Route& route, const Departure& departure, Bytes mss,
            const StreamBuffer& data);

 private:
  struct Request {
    Bytes end;  ///< Of its payload, in the region, counted without wrap.
    Bytes size;
  };

  [[nodiscard]] sim::Payload read(Bytes offset, Bytes size) const;
  void on_completion(Thread& thread);

  Kernel& kernel_;
  Napi& napi_;
  std::uint64_t id_;
  Address base_;
  MemoryKey key_;
  QueuePair* qp_ = nullptr;
  sim::Fifo<Socket*> line_;
  sim::Fifo<Request> requests_;
  StreamBuffer memory_;
  Bytes released_;
  Bytes used_;
  Bytes queued_;
  Time full_since_ = Time::never();
  Time time_full_;
};

}  // namespace nim::host::tcp
