#include "testbench/workloads/nvmeof/controller.hpp"

#include <algorithm>

namespace nim::workloads::nvmeof {

ControllerId Controller::id() const {
  return {static_cast<std::uint16_t>(initiator_ - setup_.config.initiators.first + 1)};
}

Controller::Answer Controller::administer(const Command& command, const sim::Payload& brought) {
  const Config& config = setup_.config;
  if (command.opcode == Opcode::fabrics) {
    return {result_of_fabrics(command, brought)};
  }
  if (command.opcode == Opcode::set_features) {
    return {command.dword11};  // As many queues as were asked for.
  }
  if (static_cast<Subject>(command.dword10) == Subject::controller) {
    return {0, controller_data(target_, id(), config.queue_depth + 1, config.in_capsule_size)};
  }
  return {0, namespace_data()};
}

std::uint64_t Controller::result_of_fabrics(const Command& command, const sim::Payload& brought) {
  if (command.is(FabricsType::connect)) {
    const sim::Payload right =
        connect_data(initiator_, target_, queue_ == admin_queue ? any_controller : id());
    setup_.expect(std::ranges::equal(brought.bytes(), right.bytes()));
    return id().value;
  }
  if (command.is(FabricsType::property_set)) {
    enabled_ = (command.dword12 & 1U) != 0;
    return 0;
  }
  if (static_cast<Property>(command.dword11) == Property::capabilities) {
    return capabilities(setup_.config.queue_depth + 1);
  }
  return enabled_ ? 1U : 0U;  // The status: whether it is ready.
}

Response Controller::respond_to(const Command& command, std::uint64_t result) {
  return {.result = result,
          .queue_head = static_cast<std::uint16_t>(++responses_ % setup_.config.entries_of(queue_)),
          .queue = queue_,
          .command = command.id};
}

}  // namespace nim::workloads::nvmeof
