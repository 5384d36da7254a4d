// What carries the rows of a trace: QPs or TCP.
#pragma once

#include <cstdint>
#include <memory>

#include "testbench/workloads/common/message_meter.hpp"
#include "testbench/workloads/common/qp_setup.hpp"
#include "testbench/workloads/trace/trace_connection.hpp"

namespace nim::workloads {

/// What the connections of a trace have in common at one node.
struct TraceNode {
  system::Node& node;
  Time first_post = Time::never();
  Time last_completion;
};

/// A thread, by the order in which it was added.
using TraceWorker = Id<struct TraceWorkerTag, std::uint32_t>;

class TraceTransport : boost::noncopyable {
 public:
  /// It hears of each connection, by the order in which they were made, on that end's thread.
  class Listener {
   public:
    virtual void on_row_ended(TraceWorker sender, std::uint32_t connection,
                              CompletionStatus status) = 0;
    virtual void on_row_received(TraceWorker receiver, std::uint32_t connection) = 0;
    /// It has succeeded. This may come from either end.
    virtual void measure_row(std::uint32_t connection, const TraceRow& row, Time end) = 0;

   protected:
    ~Listener() = default;
  };

  virtual ~TraceTransport() = default;

  /// Ahead of that node's threads.
  virtual void open_node(TraceNode& home, const TraceConfig::Share& share,
                         system::StartContext& context) = 0;
  /// Of the node that was opened last. It may have so many work requests outstanding.
  virtual void add_worker(host::Thread& thread, std::uint64_t outstanding) = 0;
  [[nodiscard]] virtual TraceConnection& connect(const TraceQp& qp, TraceWorker sender,
                                                 TraceWorker receiver,
                                                 system::StartContext& context) = 0;

  // From a thread's program. Each returns whether it may have more to do.
  [[nodiscard]] virtual bool serve_sender(TraceWorker worker) = 0;
  [[nodiscard]] virtual bool serve_receiver(TraceWorker worker) = 0;
};

// What they are given must outlive them.
[[nodiscard]] std::unique_ptr<TraceTransport> make_qp_transport(const TraceConfig& config,
                                                                MessageMeter& meter,
                                                                TraceTransport::Listener& listener);
[[nodiscard]] std::unique_ptr<TraceTransport> make_tcp_transport(
    const TraceConfig& config, MessageMeter& meter, TraceTransport::Listener& listener);

}  // namespace nim::workloads
