// Both ends of a queue on NVMe/TCP, and the target that makes them.
#include <deque>
#include <map>
#include <utility>

#include "testbench/workloads/nvmeof/controller.hpp"
#include "testbench/workloads/nvmeof/pdu_end.hpp"
#include "testbench/workloads/nvmeof/target.hpp"
#include "testbench/workloads/tcp/waits.hpp"

namespace nim::workloads::nvmeof {
namespace {

class TcpInitiatorQueue final : public InitiatorQueue, public PduEnd {
 public:
  TcpInitiatorQueue(Station& station, std::uint32_t target, QueueId id, Bytes in_capsule_size)
      : PduEnd(station.worker_of(target, id).sockets()),
        setup_(station.setup()),
        target_(target),
        id_(id),
        in_capsule_size_(in_capsule_size) {}

  void connect(ControllerId controller, Time at, Done done) override {
    first_ = {.command = Command::connect(id_, setup_.config.entries_of(id_)),
              .outgoing = connect_data(node().id.value, target_, controller),
              .done = std::move(done)};
    wake(at);
  }

  void submit(host::Thread& own, Request request) override {
    own.spend(setup_.config.initiator_cost);
    while (open_.contains(next_id_)) {
      ++next_id_.value;
    }
    Command& command = request.command;
    command.id = {next_id_.value++};
    const Bytes outgoing = request.outgoing.size();
    // A Connect's data always fits.
    const bool in_capsule =
        outgoing > 0_B && (outgoing <= in_capsule_size_ || command.opcode == Opcode::fabrics);
    command.sgl_type = in_capsule ? SglType::in_capsule : SglType::transport;
    command.data = {.size = outgoing + request.incoming};
    send({Pdu::Type::command, command.encode()}, in_capsule ? request.outgoing : sim::Payload{});
    open_.emplace(CommandId(command.id), Open{std::move(request)});
  }

  [[nodiscard]] std::string_view trouble() const override { return trouble_; }

 private:
  struct Open {
    Request request;
    Bytes returned_size;
    sim::Payload returned;
  };

  void on_connected() override { send({Pdu::Type::connection_request}); }

  void on_failure() override {
    if (queued() == 0_B) {
      trouble_ = ": its SYN went unanswered";
      setup_.meter.errors.add_failed_connection();
    } else {
      trouble_ = ", and a connection that timed out";
      setup_.meter.errors.add(CompletionStatus::retries_exceeded);
    }
  }

  [[nodiscard]] std::optional<sim::Content> expected_in(const Pdu& pdu) override {
    return open_.at(pdu.command).request.expected;
  }

  void on_pdu(const Pdu& pdu, Bytes size, const sim::Payload& data) override {
    if (pdu.type == Pdu::Type::connection_response) {
      submit(thread(), std::move(first_));
    } else if (pdu.type == Pdu::Type::ready_to_transfer) {
      const sim::Payload& outgoing = open_.at(pdu.command).request.outgoing;
      setup_.expect(pdu.length == outgoing.size());
      send({Pdu::Type::data_to_controller, {}, pdu.command, outgoing.size()}, outgoing);
    } else if (pdu.type == Pdu::Type::data_to_host) {
      Open& open = open_.at(pdu.command);
      open.returned_size = size;
      open.returned = data;
    } else {
      const Response response = Response::decode(pdu.capsule);
      const Open ended = std::move(open_.at(response.command));
      open_.erase(response.command);
      setup_.expect(response.status == 0 && response.queue == id_ &&
                    response.queue_head == ++responses_ % setup_.config.entries_of(id_) &&
                    ended.returned_size == ended.request.incoming);
      ended.request.done(thread(), response, ended.returned);
    }
  }

  const Setup& setup_;
  std::uint32_t target_;
  QueueId id_;
  Bytes in_capsule_size_;
  Request first_;
  std::map<CommandId, Open> open_;
  CommandId next_id_;
  std::uint64_t responses_ = 0;
  std::string_view trouble_;
};

class TcpTargetQueue final : public PduEnd {
 public:
  const tcp::End& peer;

  TcpTargetQueue(Target& target, const tcp::End& initiator, QueueId id)
      : PduEnd(target.station.worker_of(initiator.node().id.value, id).sockets()),
        peer(initiator),
        target_(target),
        worker_(target.station.worker_of(initiator.node().id.value, id)),
        controller_(target.station, initiator.node().id.value, id) {}

 private:
  [[nodiscard]] const Setup& setup() const { return target_.station.setup(); }

  void on_failure() override { setup().meter.errors.add(CompletionStatus::retries_exceeded); }

  [[nodiscard]] std::optional<sim::Content> expected_in(const Pdu& pdu) override {
    const Command command = pdu.type == Pdu::Type::command ? Command::decode(pdu.capsule)
                                                           : awaiting_data_.at(pdu.command);
    return command.opcode == Opcode::write ? std::optional(controller_.content_of(command))
                                           : std::nullopt;
  }

  void on_pdu(const Pdu& pdu, Bytes size, const sim::Payload& data) override {
    if (pdu.type == Pdu::Type::connection_request) {
      send({Pdu::Type::connection_response});
    } else if (pdu.type == Pdu::Type::data_to_controller) {
      execute(awaiting_data_.at(pdu.command), size, data);
      awaiting_data_.erase(pdu.command);
    } else {
      thread().spend(setup().config.target_cost);
      const Command command = Command::decode(pdu.capsule);
      if (command.sends_data() && command.sgl_type != SglType::in_capsule) {
        awaiting_data_.emplace(command.id, command);
        send({Pdu::Type::ready_to_transfer, {}, command.id, command.data.size});
      } else {
        execute(command, size, data);
      }
    }
  }

  void execute(const Command& command, Bytes brought_size, const sim::Payload& brought) {
    setup().expect(brought_size == (command.sends_data() ? command.data.size : 0_B));
    if (controller_.is_administrative(command)) {
      respond(command, controller_.administer(command, brought));
      return;
    }
    worker_.at(target_.media.serve(command.opcode, command.size(), thread().now()),
               [this, command](host::Thread&) {
                 const Bytes size = command.opcode == Opcode::read ? command.size() : 0_B;
                 respond(command,
                         {0, sim::Payload::described(controller_.content_of(command), size)});
               });
  }

  void respond(const Command& command, const Controller::Answer& answer) {
    if (!answer.data.empty()) {
      send({Pdu::Type::data_to_host, {}, command.id, answer.data.size()}, answer.data, false);
    }
    send({Pdu::Type::response, controller_.respond_to(command, answer.result).encode()});
  }

  Target& target_;
  Worker& worker_;
  Controller controller_;
  std::map<CommandId, Command> awaiting_data_;
};

class TcpTarget final : public Target {
 public:
  TcpTarget(Station& own, std::uint64_t seed) : Target(own), seed_(seed) {}

  [[nodiscard]] std::unique_ptr<InitiatorQueue> queue_for(Station& initiator, QueueId id,
                                                          Bytes in_capsule_size) override {
    const Config& config = station.setup().config;
    auto queue = std::make_unique<TcpInitiatorQueue>(initiator, station.node().id.value, id,
                                                     in_capsule_size);
    tcp::End::join(
        *queue, queues_.emplace_back(*this, *queue, id),
        {.lane = config.qp_settings().lane(), .service = config.service_port, .seed = seed_});
    return queue;
  }

  void add_waits(system::TcpWaits& waits) const override {
    for (const TcpTargetQueue& queue : queues_) {
      tcp::add_waits(waits, queue, queue.peer);
      tcp::add_waits(waits, queue.peer, queue);
    }
  }

 private:
  std::uint64_t seed_;
  std::deque<TcpTargetQueue> queues_;
};

}  // namespace

std::unique_ptr<Target> make_tcp_target(Station& station, std::uint64_t seed) {
  return std::make_unique<TcpTarget>(station, seed);
}

}  // namespace nim::workloads::nvmeof
