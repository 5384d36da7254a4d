#include "testbench/workloads/nvmeof/station.hpp"

#include <algorithm>
#include <utility>

namespace nim::workloads::nvmeof {
namespace {

constexpr unsigned handler_shift = 32;

}  // namespace

Worker::Worker(system::Node& node)
    : node_(node),
      thread_(node.host.cpu.spawn([this](host::Thread&) { return run(); }, Time::never())) {}

void Worker::use_cq(std::uint64_t outstanding) {
  cq_ = &system::QpRange{node_}.create_cq(outstanding, thread_);
}

void Worker::use_sockets(Lane lane, system::StartContext& context) {
  sockets_ = std::make_unique<tcp::SocketSet>(node_, thread_);
  sockets_->use_lane(lane, context);
}

std::uint64_t Worker::attach(Handler handler) {
  handlers_.push_back(std::move(handler));
  return std::uint64_t{handlers_.size() - 1} << handler_shift;
}

void Worker::at(Time due, Job job) {
  jobs_.emplace(due, std::move(job));
  if (!running_) {
    // It wakes to set its alarm. A landing as late as `due` would hold up its completions.
    node_.host.cpu.announce(thread_, {});
  }
}

Time Worker::run() {
  const auto due = [this] { return jobs_.empty() ? Time::never() : jobs_.begin()->first; };
  running_ = true;
  bool worked = true;
  if (due() <= thread_.now()) {
    jobs_.extract(jobs_.begin()).mapped()(thread_);
  } else if (sockets_) {
    worked = sockets_->serve();
  } else if (auto completion = node_.host.verbs.poll(thread_, *cq_)) {
    const Handler& handler = handlers_[completion->id >> handler_shift];
    handler(thread_, {static_cast<std::uint32_t>(completion->id), completion->cqe});
  } else {
    worked = false;
  }
  running_ = false;
  return worked ? thread_.now() : due();
}

Station::Station(const Setup& setup, std::uint32_t node, IndexRange peers,
                 system::StartContext& context)
    : setup_(setup), node_(context.node(node)), peers_(peers) {
  const Config& config = setup.config;
  const std::uint32_t queues = peers.size() * (config.queues + 1);
  if (!config.tcp.is_tcp()) {
    first_qp_ = node_.host.verbs.reserve_qps(queues, context.take_qps(node, queues).first_qp);
  }
  while (workers_.size() < config.threads_for(peers.size())) {
    Worker& worker = workers_.emplace_back(node_);
    if (config.tcp.is_tcp()) {
      worker.use_sockets(config.qp_settings().lane(), context);
    } else {
      // A target may have a receive and four sends outstanding for each entry of a queue.
      worker.use_cq(std::uint64_t{5} * queues * std::max(admin_entries, config.queue_depth + 1));
    }
  }
}

host::ConnectionManager& Station::manager() const {
  return node_.managers.on(setup_.config.qp_settings().lane());
}

Qpn Station::qp_of(std::uint32_t peer, QueueId queue) const {
  return {first_qp_.value + ((peer - peers_.first) * (setup_.config.queues + 1)) + queue.value};
}

Worker& Station::worker_of(std::uint32_t peer, QueueId queue) {
  // The admin queue shares the thread of the first I/O queue.
  const std::uint32_t place = std::max<std::uint32_t>(queue.value, 1) - 1;
  return workers_[(((peer - peers_.first) * setup_.config.queues) + place) % workers_.size()];
}

}  // namespace nim::workloads::nvmeof
