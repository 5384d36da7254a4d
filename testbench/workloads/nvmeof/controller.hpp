// What a target answers on one queue, whatever carries the commands.
#pragma once

#include <cstdint>

#include "testbench/workloads/nvmeof/station.hpp"

namespace nim::workloads::nvmeof {

class Controller {
 public:
  struct Answer {
    std::uint64_t result = 0;
    sim::Payload data;
  };

  Controller(const Station& target, std::uint32_t initiator, QueueId queue)
      : setup_(target.setup()),
        target_(target.node().id.value),
        initiator_(initiator),
        queue_(queue) {}

  /// Whether it is one for `administer`, and not for the media.
  [[nodiscard]] bool is_administrative(const Command& command) const {
    return command.opcode == Opcode::fabrics || queue_ == admin_queue;
  }
  /// `brought` is the data of a Connect.
  [[nodiscard]] Answer administer(const Command& command, const sim::Payload& brought);
  [[nodiscard]] sim::Content content_of(const Command& command) const {
    return setup_.content_of(target_, command);
  }
  /// The queue's next.
  [[nodiscard]] Response respond_to(const Command& command, std::uint64_t result);

 private:
  [[nodiscard]] ControllerId id() const;
  [[nodiscard]] std::uint64_t result_of_fabrics(const Command& command,
                                                const sim::Payload& brought);

  const Setup& setup_;
  std::uint32_t target_;
  std::uint32_t initiator_;
  QueueId queue_;
  std::uint64_t responses_ = 0;
  bool enabled_ = false;
};

}  // namespace nim::workloads::nvmeof
