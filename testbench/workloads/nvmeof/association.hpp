// One initiator's dealings with one target: it starts the controller, connects the I/O queues, and
// then keeps each of them full.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "nim/sim/random.hpp"
#include "testbench/system/flow_rows.hpp"
#include "testbench/workloads/common/window_use.hpp"
#include "testbench/workloads/nvmeof/target.hpp"

namespace nim::workloads::nvmeof {

/// It stays where it is, as its callbacks point at it.
class Association : boost::noncopyable {
 public:
  /// `on_ready` is told of each I/O queue that is connected.
  Association(Station& station, Target& target, std::uint64_t seed,
              std::function<void(Time)> on_ready);

  void begin_io(Time at);
  /// In words. It is empty once all its commands are complete.
  [[nodiscard]] std::string work_left() const;
  [[nodiscard]] bool is_connected() const { return ready_ == config().queues; }
  /// How full its queues were.
  [[nodiscard]] system::OwnLimit window(const std::string& latency_key) const;
  void keep_rows() { keeps_rows_ = true; }
  /// One for each Read or Write that it has issued.
  [[nodiscard]] const std::vector<system::FlowRow>& rows() const { return rows_; }

 private:
  struct Job {
    QueueId id;
    Worker& worker;
    std::unique_ptr<InitiatorQueue> queue;
    sim::RandomStream random;
    std::uint64_t issued = 0;
    std::uint64_t completed = 0;
    bool has_issued_all = false;
  };

  [[nodiscard]] const Config& config() const { return station_.setup().config; }
  [[nodiscard]] std::uint32_t target_node() const { return target_.station.node().id.value; }
  void administer(host::Thread& thread, std::size_t step);
  void connect_io_queues(Time now);
  [[nodiscard]] Bytes next_offset(const Job& job) const;
  void fill(host::Thread& thread, Job& job);
  bool issue(host::Thread& thread, Job& job);

  Station& station_;
  Target& target_;
  std::uint64_t seed_;
  std::function<void(Time)> on_ready_;
  std::unique_ptr<InitiatorQueue> admin_;
  ControllerId controller_;
  Bytes in_capsule_size_;
  std::deque<Job> jobs_;
  std::uint32_t ready_ = 0;
  Time deadline_ = Time::never();
  WindowUse window_use_;
  bool keeps_rows_ = false;
  std::vector<system::FlowRow> rows_;
};

}  // namespace nim::workloads::nvmeof
