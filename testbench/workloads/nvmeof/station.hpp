// What one node gives to a workload: QP numbers, and threads that share out its queues.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>

#include "testbench/workloads/common/qp_setup.hpp"
#include "testbench/workloads/nvmeof/config.hpp"
#include "testbench/workloads/nvmeof/meter.hpp"
#include "testbench/workloads/tcp/end.hpp"

namespace nim::workloads::nvmeof {

/// What all parts of a workload are given.
struct Setup {
  const Config& config;
  Meter& meter;
  system::DataCheck& data_check;
  sim::PayloadMode payload{};
  std::uint64_t first_stream = 0;  ///< Of content; each target has two.

  void expect(bool holds) const { data_check.expect(holds); }
  /// What a Read finds at this place of a target's namespace, or a Write brings to it.
  [[nodiscard]] sim::Content content_of(std::uint32_t target, const Command& command) const {
    const std::uint64_t pair = target - config.targets.first;
    return {first_stream + (2 * pair) + (command.opcode == Opcode::read ? 0U : 1U),
            command.offset()};
  }
};

/// A thread that runs jobs as they fall due, and hands out the completions of its one queue or
/// serves its sockets. It stays where it is, as its thread points at it.
class Worker : boost::noncopyable {
 public:
  using Job = std::function<void(host::Thread&)>;
  /// The completion's `id` has lost the bits that `attach` gave.
  using Handler = std::function<void(host::Thread&, const host::WorkCompletion&)>;

  explicit Worker(system::Node& node);

  // One or the other.
  void use_cq(std::uint64_t outstanding);
  void use_sockets(Lane lane, system::StartContext& context);

  [[nodiscard]] host::CompletionQueue& cq() const { return *cq_; }
  [[nodiscard]] tcp::SocketSet& sockets() const { return *sockets_; }
  /// Returns the upper 32 bits for the ids of the requests that are this handler's.
  [[nodiscard]] std::uint64_t attach(Handler handler);
  void at(Time due, Job job);

 private:
  [[nodiscard]] Time run();

  system::Node& node_;
  host::Thread& thread_;
  host::CompletionQueue* cq_ = nullptr;
  std::unique_ptr<tcp::SocketSet> sockets_;
  std::deque<Handler> handlers_;
  std::multimap<Time, Job> jobs_;
  bool running_ = false;
};

class Station {
 public:
  /// It has an admin queue and the I/O queues for each of `peers`, on RDMA as QPs in a row.
  Station(const Setup& setup, std::uint32_t node, IndexRange peers, system::StartContext& context);

  [[nodiscard]] const Setup& setup() const { return setup_; }
  [[nodiscard]] system::Node& node() const { return node_; }
  [[nodiscard]] host::ConnectionManager& manager() const;
  [[nodiscard]] Qpn qp_of(std::uint32_t peer, QueueId queue) const;
  [[nodiscard]] Worker& worker_of(std::uint32_t peer, QueueId queue);

 private:
  const Setup& setup_;
  system::Node& node_;
  IndexRange peers_;
  Qpn first_qp_;
  std::deque<Worker> workers_;
};

}  // namespace nim::workloads::nvmeof
