// A trace on QPs: each node's region and QP numbers, and a completion queue for each thread.
#include <deque>
#include <utility>
#include <vector>

#include "testbench/workloads/trace/qp_connection.hpp"

namespace nim::workloads {
namespace {

class QpTransport final : public TraceTransport {
 public:
  QpTransport(const TraceConfig& config, MessageMeter& meter, Listener& listener)
      : config_(config), meter_(meter), listener_(listener) {}

  void open_node(TraceNode& home, const TraceConfig::Share& share,
                 system::StartContext& context) override {
    const auto [node, first] = context.take_qps(home.node.id.value, share.qps);
    constexpr Bytes page = TraceConfig::page_size;
    const Address base = allocate_aligned(node.host.memory, share.memory, page);
    const MemoryKey key = node.host.verbs.register_region(
        base, share.memory, Access::all(),
        {.page_size = page, .function = node.host.verbs.function_of(first)});
    const Qpn first_qp = config_.contexts == TraceContexts::at_start
                             ? node.host.verbs.reserve_qps(share.qps, first)
                             : first;
    node.host.verbs.setup_time().pay_ahead_for_qps(share.qps);
    supplies_.push_back({home, first_qp, key, base});
  }

  void add_worker(host::Thread& thread, std::uint64_t outstanding) override {
    TraceEnd& supply = supplies_.back();
    workers_.push_back(
        {supply, thread, system::QpRange{supply.home.node}.create_cq(outstanding, thread)});
  }

  [[nodiscard]] TraceConnection& connect(const TraceQp& qp, TraceWorker sender,
                                         TraceWorker receiver,
                                         system::StartContext& context) override {
    Worker& near = workers_[sender.value];
    Worker& far = workers_[receiver.value];
    return connections_.emplace_back(
        TraceSetup{config_, qp, near.take(TraceConfig::requester_memory(qp)),
                   far.take(config_.responder_memory(qp)), context.scenario.sim.payload,
                   context.take_streams(2), meter_, far.supply.home.node.data_check},
        static_cast<std::uint32_t>(connections_.size()), near.cq, far.cq);
  }

  [[nodiscard]] bool serve_sender(TraceWorker number) override {
    Worker& worker = workers_[number.value];
    return poll_burst(worker.verbs(), worker.thread, worker.cq, [&](const auto& done) {
      const std::uint32_t connection = QpConnection::number_in(done);
      if (connections_[connection].on_completion(done, worker.thread)) {
        listener_.on_row_ended(number, connection, done.cqe.status);
        if (done.cqe.status == CompletionStatus::success) {
          listener_.measure_row(connection, connections_[connection].last_completed(),
                                worker.thread.now());
        }
      }
    });
  }

  [[nodiscard]] bool serve_receiver(TraceWorker number) override {
    Worker& worker = workers_[number.value];
    const auto done = worker.verbs().poll(worker.thread, worker.cq);
    if (done && done->cqe.status == CompletionStatus::success) {
      const std::uint32_t connection = QpConnection::number_in(*done);
      connections_[connection].on_receive(*done, worker.thread);
      listener_.on_row_received(number, connection);
    }
    return done.has_value();
  }

 private:
  struct Worker {
    TraceEnd& supply;  ///< Its node's next QP number and memory.
    host::Thread& thread;
    host::CompletionQueue& cq;

    [[nodiscard]] host::Verbs& verbs() const { return supply.home.node.host.verbs; }
    TraceEnd take(Bytes memory) {
      const TraceEnd end = supply;
      ++supply.qp.value;
      supply.base += memory;
      return end;
    }
  };

  const TraceConfig& config_;
  MessageMeter& meter_;
  Listener& listener_;
  std::deque<TraceEnd> supplies_;
  std::deque<Worker> workers_;
  std::deque<QpConnection> connections_;
};

}  // namespace

std::unique_ptr<TraceTransport> make_qp_transport(const TraceConfig& config, MessageMeter& meter,
                                                  TraceTransport::Listener& listener) {
  return std::make_unique<QpTransport>(config, meter, listener);
}

}  // namespace nim::workloads
