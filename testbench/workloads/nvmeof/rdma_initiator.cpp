#include "testbench/workloads/nvmeof/rdma_initiator.hpp"

#include <array>
#include <utility>

namespace nim::workloads::nvmeof {
namespace {

/// A command's ID is its slot, under a count of that slot's uses.
constexpr unsigned slot_bits = 12;
constexpr std::uint32_t slot_mask = (1U << slot_bits) - 1;

/// The same entry of the module's table, with the next check byte.
MemoryKey successor_of(MemoryKey key) {
  constexpr std::uint32_t check_mask = (1U << KeyRange::check_bits) - 1;
  return {(key.value & ~check_mask) | ((key.value + 1) & check_mask)};
}

}  // namespace

RdmaInitiatorQueue::RdmaInitiatorQueue(Station& station, system::Node& target, QueueId id,
                                       Bytes in_capsule_size)
    : station_(station),
      target_(target),
      id_(id),
      in_capsule_size_(in_capsule_size),
      end_(station, target.id.value, id, shape_at_initiator(station.setup().config, id),
           std::bind_front(&RdmaInitiatorQueue::on_completion, this)),
      slots_(end_.shape.buffers) {
  for (std::uint32_t index = end_.shape.buffers; index > 0; --index) {
    free_.push_back(index - 1);
  }
}

host::ReceiveRequest RdmaInitiatorQueue::receive_request(std::uint32_t index) const {
  return {index, {end_.note(index, response_size)}};
}

void RdmaInitiatorQueue::connect(ControllerId controller, Time at, Done done) {
  const Config& config = station_.setup().config;
  const Request first{
      .command = Command::connect(id_, end_.shape.receives),
      .outgoing = connect_data(station_.node().id.value, target_.id.value, controller),
      .done = std::move(done)};
  const auto on_event = [this, request = first](const host::cm::Event& event) mutable {
    refused_ = event.outcome != host::cm::Outcome::established;
    if (refused_) {
      station_.setup().meter.errors.add_failed_connection();
    } else {
      end_.worker().at(event.time, [this, held = std::move(request)](host::Thread& thread) {
        submit(thread, held);
      });
    }
  };
  // The target's QP is not known yet, so the UDP source port follows from this one alone.
  const system::QpRange peer{target_, end_.qp().number()};
  const QueueRequest asked{id_, end_.shape.receives,
                           id_ == admin_queue ? ControllerId{} : controller};
  end_.connect(peer, {static_cast<std::uint16_t>(config.service_port)}, asked.encode(), on_event,
               at);
  end_.prepost_all(std::bind_front(&RdmaInitiatorQueue::receive_request, this));
}

std::string_view RdmaInitiatorQueue::trouble() const {
  if (refused_) {
    return ": RDMA CM gave up";
  }
  return end_.has_failed() ? ", and a QP in error" : "";
}

/// Gives the buffer a key for this one command.
Buffer RdmaInitiatorQueue::expose(host::Thread& thread, std::uint32_t index, Bytes size) {
  Slot& slot = slots_[index];
  host::Verbs& verbs = station_.node().host.verbs;
  const bool outward = slot.request.command.sends_data();
  const Access access{.local_write = !outward,
                      .remote_write = !outward,
                      .remote_read = outward,
                      .remote_invalidate = true};
  const std::optional<MemoryKey> last = slot.key;
  Buffer buffer = end_.buffer(index, size);
  // On hardware it is one more work request, under the command's doorbell.
  const host::SetupTime::Waiver fast(verbs.setup_time());
  buffer.key =
      verbs.register_region(buffer.address, size, access,
                            {.key = last ? std::optional(successor_of(*last)) : std::nullopt,
                             .function = verbs.function_of(end_.qp().number())});
  slot.key = buffer.key;
  thread.spend(verbs.post_cost(), host::Work::post);
  return buffer;
}

void RdmaInitiatorQueue::submit(host::Thread& thread, Request request) {
  thread.spend(station_.setup().config.initiator_cost);
  const std::uint32_t index = free_.back();
  free_.pop_back();
  Slot& slot = slots_[index];
  if (const auto expected = request.expected) {
    end_.data.expect(index, *expected);
  }
  const Bytes outgoing = request.outgoing.size();
  const Bytes size = outgoing + request.incoming;
  end_.data.offer(index, std::exchange(request.outgoing, {}));
  slot.request = std::move(request);

  Command& command = slot.request.command;
  command.id = {
      static_cast<std::uint16_t>((std::uint32_t{slot.generation++} << slot_bits) | index)};
  const bool in_capsule = outgoing > 0_B && outgoing <= in_capsule_size_;
  if (in_capsule) {
    command.sgl_type = SglType::in_capsule;
    command.data = {.size = size};
  } else if (size > 0_B) {
    command.sgl_type = SglType::keyed_invalidate;
    command.data = expose(thread, index, size);
  }
  std::array sends{
      host::SendRequest{.id = index,
                        .opcode = WorkOpcode::send,
                        .local = {end_.store(end_.shape.receives + index, command.encode())}}};
  if (in_capsule) {
    sends[0].local.push_back(end_.buffer(index, size));
  }
  end_.post(thread, sends);
}

void RdmaInitiatorQueue::on_completion(host::Thread& thread,
                                       const host::WorkCompletion& completion) {
  if (is_receive(completion.cqe.opcode)) {
    on_response(thread, completion);
    return;
  }
  const auto index = static_cast<std::uint32_t>(completion.id);
  slots_[index].sent = true;
  finish_if_done(thread, index);
}

void RdmaInitiatorQueue::on_response(host::Thread& thread, const host::WorkCompletion& completion) {
  const Setup& setup = station_.setup();
  const auto receive = static_cast<std::uint32_t>(completion.id);
  const Response response = Response::decode(end_.load(receive, response_size));
  end_.post(thread, receive_request(receive));
  setup.expect(completion.cqe.size == response_size && response.status == 0 &&
               response.queue == id_ && response.queue_head == ++responses_ % end_.shape.receives);

  const std::uint32_t index = response.command.value & slot_mask;
  if (index >= slots_.size() || !slots_[index].request.done || slots_[index].response ||
      slots_[index].request.command.id != response.command) {
    setup.expect(false);
    return;
  }
  Slot& slot = slots_[index];
  const Command& command = slot.request.command;
  const bool had_key = command.sgl_type == SglType::keyed_invalidate;
  setup.expect(completion.cqe.invalidated ==
               (had_key ? std::optional(command.data.key) : std::nullopt));
  slot.response = response;
  slot.returned = end_.data.close(index, slot.request.incoming);
  finish_if_done(thread, index);
}

/// The capsule is the module's until its SEND completes, which may be after the response.
void RdmaInitiatorQueue::finish_if_done(host::Thread& thread, std::uint32_t index) {
  Slot& slot = slots_[index];
  const std::optional<Response> response = slot.response;
  if (!slot.sent || !response) {
    return;
  }
  const Slot ended = std::exchange(slot, {.generation = slot.generation, .key = slot.key});
  free_.push_back(index);
  ended.request.done(thread, *response, ended.returned);
}

}  // namespace nim::workloads::nvmeof
