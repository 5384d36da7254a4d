#include "testbench/workloads/nvmeof/rdma_target.hpp"

#include <array>
#include <functional>
#include <set>
#include <span>
#include <utility>

#include "testbench/workloads/nvmeof/rdma_initiator.hpp"
#include "testbench/workloads/nvmeof/target.hpp"

namespace nim::workloads::nvmeof {

RdmaTargetQueue::RdmaTargetQueue(Station& station, Media& media, std::uint32_t initiator,
                                 const QueueRequest& asked)
    : station_(station),
      media_(media),
      controller_(station, initiator, asked.queue),
      end_(station, initiator, asked.queue, shape_at_target(station.setup().config, asked.entries),
           std::bind_front(&RdmaTargetQueue::on_completion, this)),
      in_capsule_size_(asked.queue == admin_queue ? 0_B : station.setup().config.in_capsule_size),
      tasks_(end_.shape.buffers - end_.shape.receives) {
  for (std::uint32_t task = end_.shape.buffers - end_.shape.receives; task > 0; --task) {
    free_.push_back(task - 1);
  }
}

std::uint32_t RdmaTargetQueue::buffer_of(std::uint32_t task) const {
  const Task& held = tasks_[task];
  return held.command.sgl_type == SglType::in_capsule ? held.receive : place_of(task);
}

host::ReceiveRequest RdmaTargetQueue::receive_request(std::uint32_t index) const {
  host::ReceiveRequest request{index, {end_.note(index, command_size)}};
  if (in_capsule_size_ > 0_B) {
    request.local.push_back(end_.buffer(index, in_capsule_size_));
  }
  return request;
}

host::cm::Acceptance RdmaTargetQueue::accept(const host::cm::Request& request) {
  host::cm::Acceptance acceptance = end_.accept(request, queue_reply(end_.shape.receives));
  end_.prepost_all(std::bind_front(&RdmaTargetQueue::receive_request, this));
  return acceptance;
}

void RdmaTargetQueue::on_completion(host::Thread& thread, const host::WorkCompletion& completion) {
  const auto task = static_cast<std::uint32_t>(completion.id);
  if (is_receive(completion.cqe.opcode)) {
    on_capsule(thread, completion);
  } else if (completion.cqe.opcode == WorkOpcode::read) {
    execute(thread, task);
  } else {
    end_.data.offer(place_of(task), {});
    free_.push_back(task);
  }
  if (!waiting_.empty() && !free_.empty()) {
    const std::uint32_t next = free_.back();
    free_.pop_back();
    tasks_[next] = waiting_.front();
    waiting_.pop_front();
    begin(thread, next);
  }
}

void RdmaTargetQueue::on_capsule(host::Thread& thread, const host::WorkCompletion& completion) {
  end_.confirm(thread.now());
  const auto receive = static_cast<std::uint32_t>(completion.id);
  const Command command = Command::decode(end_.load(receive, command_size));
  const Bytes carried = command.sgl_type == SglType::in_capsule ? command.data.size : 0_B;
  station_.setup().expect(completion.cqe.size == command_size + carried);
  waiting_.push_back({command, receive});
}

void RdmaTargetQueue::begin(host::Thread& thread, std::uint32_t task) {
  const Setup& setup = station_.setup();
  const Command& command = tasks_[task].command;
  thread.spend(setup.config.target_cost);
  if (command.opcode == Opcode::write) {
    end_.data.expect(buffer_of(task), controller_.content_of(command));
  }
  if (!command.sends_data() || command.sgl_type == SglType::in_capsule) {
    execute(thread, task);
    return;
  }
  std::array fetch{host::SendRequest{.id = task,
                                     .opcode = WorkOpcode::read,
                                     .local = {end_.buffer(place_of(task), command.data.size)},
                                     .remote_address = command.data.address,
                                     .remote_key = command.data.key}};
  end_.post(thread, fetch);
}

/// Any data that the command brings has landed.
void RdmaTargetQueue::execute(host::Thread& thread, std::uint32_t task) {
  const Command& command = tasks_[task].command;
  if (controller_.is_administrative(command)) {
    const sim::Payload brought =
        command.sends_data() ? end_.data.close(buffer_of(task), command.data.size) : sim::Payload{};
    respond(thread, task, controller_.administer(command, brought));
    return;
  }
  sim::Payload data;
  if (command.opcode == Opcode::write) {
    end_.data.close(buffer_of(task), command.size());
  } else {
    data = sim::Payload::described(controller_.content_of(command), command.size());
  }
  end_.worker().at(media_.serve(command.opcode, command.size(), thread.now()),
                   [this, task, data](host::Thread& self) { respond(self, task, {0, data}); });
}

void RdmaTargetQueue::respond(host::Thread& thread, std::uint32_t task,
                              const Controller::Answer& answer) {
  const sim::Payload& data = answer.data;
  const auto& [command, receive] = tasks_[task];
  // Ahead of the response, which lets the initiator send another command.
  end_.post(thread, receive_request(receive));
  end_.data.offer(place_of(task), data);
  const Response response = controller_.respond_to(command, answer.result);
  const bool invalidates = command.sgl_type == SglType::keyed_invalidate;
  std::array sends{
      host::SendRequest{.id = task,
                        .opcode = WorkOpcode::write,
                        .local = {end_.buffer(place_of(task), data.size())},
                        .remote_address = command.data.address,
                        .remote_key = command.data.key,
                        .signalled = false},
      host::SendRequest{.id = task,
                        .opcode = invalidates ? WorkOpcode::send_invalidate : WorkOpcode::send,
                        .local = {end_.store(place_of(task), response.encode())},
                        .remote_key = command.data.key}};
  end_.post(thread, std::span(sends).subspan(data.empty() ? 1U : 0U));
}

namespace {

class RdmaTarget final : public Target {
 public:
  explicit RdmaTarget(Station& own) : Target(own) {
    const auto port = static_cast<std::uint16_t>(own.setup().config.service_port);
    own.manager().listen({port}, std::bind_front(&RdmaTarget::decide, this));
  }

  [[nodiscard]] std::unique_ptr<InitiatorQueue> queue_for(Station& initiator, QueueId id,
                                                          Bytes in_capsule_size) override {
    return std::make_unique<RdmaInitiatorQueue>(initiator, station.node(), id, in_capsule_size);
  }

 private:
  [[nodiscard]] host::cm::Decision decide(const host::cm::Request& request) {
    const std::uint32_t initiator = system::node_at(request.peer).value;
    const QueueRequest asked = QueueRequest::decode(request.private_data);
    // A repeat of a request looks new if it comes after its connection has ended.
    if (!accepted_.emplace(initiator, asked.queue.value).second) {
      return host::cm::Rejection{};
    }
    return queues_.emplace_back(station, media, initiator, asked).accept(request);
  }

  std::deque<RdmaTargetQueue> queues_;
  std::set<std::pair<std::uint32_t, std::uint16_t>> accepted_;  ///< Initiators and queues.
};

}  // namespace

std::unique_ptr<Target> make_rdma_target(Station& station) {
  return std::make_unique<RdmaTarget>(station);
}

}  // namespace nim::workloads::nvmeof
