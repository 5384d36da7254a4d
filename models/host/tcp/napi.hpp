// The kernel's thread for one queue of the module. An interrupt starts it polling, and it hands the
// segments to their sockets, joined by GRO. It runs the timers of its core's sockets too.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include <boost/core/noncopyable.hpp>

#include "models/host/tcp/kernel.hpp"
#include "nim/sim/deadlines.hpp"

namespace nim::host::tcp {

class Napi : boost::noncopyable {
 public:
  using OnCompletion = std::function<void(Thread&)>;

  /// On the core of `application`. With none, it is one of RSS's.
  Napi(Kernel& kernel, Thread* application);

  [[nodiscard]] const Thread& thread() const { return thread_; }
  [[nodiscard]] CompletionQueue& cq() const { return cq_; }
  [[nodiscard]] RawQueueNumber queue() const { return queue_; }
  /// Returns the id for the work requests whose completions are this handler's.
  [[nodiscard]] std::uint64_t attach(OnCompletion handler);

  [[nodiscard]] std::size_t add_timer(Socket& socket);
  void set_timer(std::size_t timer, Time deadline);

 private:
  struct Landed {
    sim::Payload headers;
    sim::Payload payload;
  };
  struct Batch {
    Socket* socket = nullptr;  ///< Null once it has been handed on.
    wire::TcpHeader header;
    bool is_marked = false;
    Bytes size;
    std::vector<sim::Payload> parts;
  };

  [[nodiscard]] CompletionQueue& open_cq();
  [[nodiscard]] RawQueueNumber open_ring(bool joins_rss);
  [[nodiscard]] Time run();
  [[nodiscard]] Time next_work() const;
  void poll();
  void receive(const Cqe& cqe);
  [[nodiscard]] Batch& batch_for(Socket& socket, const wire::TcpHeader& header, bool is_marked,
                                 Bytes size);
  void flush(Batch& batch);

  Kernel& kernel_;
  Thread& thread_;
  CompletionQueue& cq_;
  RawQueueNumber queue_;
  std::vector<OnCompletion> handlers_;
  sim::Fifo<Time> interrupts_;  ///< When each is taken.
  bool is_polling_ = false;
  sim::Fifo<Landed> ring_;
  std::uint64_t taken_ = 0;
  std::uint64_t returned_ = 0;
  std::vector<Batch> batches_;
  std::vector<Socket*> timed_;
  sim::Deadlines timers_{1};
};

}  // namespace nim::host::tcp
