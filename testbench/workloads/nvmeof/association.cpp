#include "testbench/workloads/nvmeof/association.hpp"

#include <array>
#include <utility>

#include <fmt/core.h>

namespace nim::workloads::nvmeof {

Association::Association(Station& station, Target& target, std::uint64_t seed,
                         std::function<void(Time)> on_ready)
    : station_(station),
      target_(target),
      seed_(seed),
      on_ready_(std::move(on_ready)),
      admin_(target.queue_for(station, admin_queue, 0_B)) {
  admin_->connect(any_controller, config().start,
                  [this](host::Thread& thread, const Response& response, const sim::Payload&) {
                    controller_ = {static_cast<std::uint16_t>(response.result)};
                    administer(thread, 0);
                  });
}

void Association::administer(host::Thread& thread, std::size_t step) {
  const std::array steps{
      Command::get(Property::capabilities),     Command::enable(),
      Command::get(Property::status),           Command::identify(Subject::controller),
      Command::ask_for_queues(config().queues), Command::identify(Subject::name_space)};
  if (step == steps.size()) {
    connect_io_queues(thread.now());
    return;
  }
  const Command& command = steps.at(step);
  const bool identifies = command.opcode == Opcode::identify;
  const bool tells_capsule_size =
      identifies && static_cast<Subject>(command.dword10) == Subject::controller;
  admin_->submit(thread,
                 {.command = command,
                  .incoming = identifies ? identify_size : 0_B,
                  .done = [this, step, tells_capsule_size](host::Thread& self, const Response&,
                                                           const sim::Payload& data) {
                    if (tells_capsule_size) {
                      in_capsule_size_ = in_capsule_size_in(data);
                    }
                    administer(self, step + 1);
                  }});
}

void Association::connect_io_queues(Time now) {
  for (std::uint32_t number = 1; number <= config().queues; ++number) {
    const sim::RandomStream random(
        seed_, fmt::format("{}.{}.{}", station_.node().id.value, target_node(), number));
    const QueueId id{static_cast<std::uint16_t>(number)};
    jobs_.push_back({id, station_.worker_of(target_node(), id),
                     target_.queue_for(station_, id, in_capsule_size_), random});
    jobs_.back().queue->connect(controller_, now,
                                [this](host::Thread& thread, const Response&, const sim::Payload&) {
                                  ++ready_;
                                  on_ready_(thread.now());
                                });
  }
}

void Association::begin_io(Time at) {
  if (const auto duration = config().duration) {
    deadline_ = at + *duration;
  }
  for (Job& job : jobs_) {
    job.worker.at(at, [this, &job](host::Thread& thread) { fill(thread, job); });
  }
}

/// One command at a time, so that the queues of a thread take turns.
void Association::fill(host::Thread& thread, Job& job) {
  if (job.issued - job.completed < config().queue_depth && issue(thread, job)) {
    job.worker.at(thread.now(), [this, &job](host::Thread& self) { fill(self, job); });
  }
}

/// No two commands to a target name the same place, so stale data cannot pass for fresh.
Bytes Association::next_offset(const Job& job) const {
  const std::uint64_t initiator = station_.node().id.value - config().initiators.first;
  const std::uint64_t round = (job.issued * config().initiators.size()) + initiator;
  const std::uint64_t block = (round * config().queues) + job.id.value - 1;
  return config().block_size * (block % (namespace_size / config().block_size));
}

bool Association::issue(host::Thread& thread, Job& job) {
  const Time now = thread.now();
  job.has_issued_all =
      config().duration ? now >= deadline_ && job.issued > 0 : job.issued == config().count;
  if (job.has_issued_all || !job.queue->trouble().empty()) {
    return false;
  }
  const Opcode opcode = job.random.chance(config().read_share) ? Opcode::read : Opcode::write;
  const std::size_t row = rows_.size();
  if (keeps_rows_) {
    rows_.push_back({.name = opcode == Opcode::read ? "read" : "write",
                     .from = station_.node().id.value,
                     .to = target_node(),
                     .size = config().block_size,
                     .status = system::FlowRow::Status::unfinished,
                     .start = now});
  }
  InitiatorQueue::Request request{
      .command = Command::io(opcode, next_offset(job), config().block_size),
      .done = [this, &job, opcode, now, row](host::Thread& self, const Response&,
                                             const sim::Payload&) {
        ++job.completed;
        if (keeps_rows_) {
          rows_[row].on_completion(CompletionStatus::success, self.now());
        }
        window_use_.add(self.now() - now);
        station_.setup().meter.on_command(opcode, now, self.now());
        issue(self, job);
      }};
  const sim::Content content = station_.setup().content_of(target_node(), request.command);
  if (opcode == Opcode::read) {
    request.incoming = config().block_size;
    request.expected = content;
  } else {
    request.outgoing = sim::Payload::described(content, config().block_size);
  }
  ++job.issued;
  job.queue->submit(thread, std::move(request));
  return true;
}

system::OwnLimit Association::window(const std::string& latency_key) const {
  const std::uint64_t allowed = std::uint64_t{config().queues} * config().queue_depth;
  return {system::OwnLimit::Kind::window,
          station_.node().id.value,
          fmt::format("commands that it may have outstanding at target {}", target_node()),
          {"queue_depth", latency_key},
          window_use_.in_full_use(allowed),
          window_use_.unqueued(allowed)};
}

std::string Association::work_left() const {
  std::string_view trouble = admin_->trouble();
  bool has_issued_all = is_connected();
  std::uint64_t outstanding = 0;
  for (const Job& job : jobs_) {
    trouble = trouble.empty() ? job.queue->trouble() : trouble;
    has_issued_all = has_issued_all && job.has_issued_all;
    outstanding += job.issued - job.completed;
  }
  if (has_issued_all && outstanding == 0) {
    return {};
  }
  const std::string state = is_connected()
                                ? fmt::format("has {} commands outstanding at", outstanding)
                                : std::string("has not connected all its queues to");
  return fmt::format("initiator {} {} target {}{}", station_.node().id.value, state, target_node(),
                     trouble);
}

}  // namespace nim::workloads::nvmeof
