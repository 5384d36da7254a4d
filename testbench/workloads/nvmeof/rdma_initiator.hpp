// The initiator's end of one queue on RDMA.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "testbench/workloads/nvmeof/endpoint.hpp"
#include "testbench/workloads/nvmeof/initiator_queue.hpp"

namespace nim::workloads::nvmeof {

class RdmaInitiatorQueue final : public InitiatorQueue {
 public:
  RdmaInitiatorQueue(Station& station, system::Node& target, QueueId id, Bytes in_capsule_size);

  void connect(ControllerId controller, Time at, Done done) override;
  void submit(host::Thread& thread, Request request) override;
  [[nodiscard]] std::string_view trouble() const override;

 private:
  struct Slot {
    Request request;
    std::uint16_t generation = 0;
    std::optional<MemoryKey> key;  ///< The last that its buffer had.
    bool sent = false;
    std::optional<Response> response;
    sim::Payload returned;
  };

  [[nodiscard]] host::ReceiveRequest receive_request(std::uint32_t index) const;
  [[nodiscard]] Buffer expose(host::Thread& thread, std::uint32_t index, Bytes size);
  void on_completion(host::Thread& thread, const host::WorkCompletion& completion);
  void on_response(host::Thread& thread, const host::WorkCompletion& completion);
  void finish_if_done(host::Thread& thread, std::uint32_t index);

  Station& station_;
  system::Node& target_;
  QueueId id_;
  Bytes in_capsule_size_;
  Endpoint end_;
  std::vector<Slot> slots_;
  std::vector<std::uint32_t> free_;
  std::uint64_t responses_ = 0;
  bool refused_ = false;  ///< RDMA CM's request was rejected, or went unanswered.
};

}  // namespace nim::workloads::nvmeof
