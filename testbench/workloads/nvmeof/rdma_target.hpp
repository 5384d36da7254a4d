// The target's end of one queue on RDMA.
#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "testbench/workloads/nvmeof/controller.hpp"
#include "testbench/workloads/nvmeof/endpoint.hpp"
#include "testbench/workloads/nvmeof/media.hpp"

namespace nim::workloads::nvmeof {

class RdmaTargetQueue {
 public:
  RdmaTargetQueue(Station& station, Media& media, std::uint32_t initiator,
                  const QueueRequest& asked);

  [[nodiscard]] host::cm::Acceptance accept(const host::cm::Request& request);

 private:
  /// A command, from its arrival until its response is acknowledged.
  struct Task {
    Command command;
    std::uint32_t receive = 0;  ///< Which holds its capsule until it is answered.
  };

  /// A task's capsule and buffer come after those of the receives.
  [[nodiscard]] std::uint32_t place_of(std::uint32_t task) const {
    return end_.shape.receives + task;
  }
  [[nodiscard]] std::uint32_t buffer_of(std::uint32_t task) const;
  [[nodiscard]] host::ReceiveRequest receive_request(std::uint32_t index) const;

  void on_completion(host::Thread& thread, const host::WorkCompletion& completion);
  void on_capsule(host::Thread& thread, const host::WorkCompletion& completion);
  void begin(host::Thread& thread, std::uint32_t task);
  void execute(host::Thread& thread, std::uint32_t task);
  void respond(host::Thread& thread, std::uint32_t task, const Controller::Answer& answer);

  Station& station_;
  Media& media_;
  Controller controller_;
  Endpoint end_;
  Bytes in_capsule_size_;
  std::vector<Task> tasks_;
  std::vector<std::uint32_t> free_;
  std::deque<Task> waiting_;
};

}  // namespace nim::workloads::nvmeof
