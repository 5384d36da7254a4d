#include "testbench/workloads/tcp/end.hpp"

#include <algorithm>
#include <utility>

#include "models/host/tcp/stack.hpp"
#include "nim/sim/random.hpp"

namespace nim::workloads::tcp {

SocketSet::SocketSet(system::Node& home, host::Thread& owner)
    : node(home), thread(owner), napi_(home.tcp().join(owner)) {}

void SocketSet::use_lane(Lane lane, system::StartContext& context) {
  if (host::tcp::TransmitQueue*& queue = queues_[lane.index()]; queue == nullptr) {
    queue = &node.tcp().open_queue(napi_, lane, context.take_qps(node.id.value, 1).first_qp);
  }
}

bool SocketSet::serve() {
  // News that takes no system call takes no time, so it does not end the turn.
  const Time began = thread.now();
  for (std::size_t left = ready_.size(); left > 0 && thread.now() == began; --left) {
    ready_.pop()->serve();
  }
  return !ready_.empty();
}

void End::join(End& client, End& server, const Path& path) {
  // Both ranges are dynamic ports, and Wireshark takes none of them for another protocol.
  constexpr std::uint64_t first_service = 50'000;
  constexpr std::uint64_t first_client = 57'344;
  constexpr std::uint64_t clients = 65'536 - first_client;
  const std::uint64_t number = client.node().tcp().count_connection_to(server.node().id.value);
  const auto own = static_cast<std::uint16_t>(first_client + (number % clients));
  const std::uint16_t service = path.service.value_or(first_service + (number / clients));
  const std::uint64_t sequences = sim::scramble(
      sim::scramble(sim::scramble(path.seed + client.node().id.value) + server.node().id.value) +
      number);
  client.open(server, path, {{.source_port = own}, service, static_cast<std::uint32_t>(sequences)});
  server.open(client, path,
              {{.source_port = service}, own, static_cast<std::uint32_t>(sequences >> 32U)});
  client.must_connect_ = path.handshake;
  if (!path.handshake) {
    host::tcp::Socket::preset(*client.socket_, *server.socket_);
  }
}

void End::open(const End& peer, const Path& path, host::tcp::SocketSetup setup) {
  const std::uint16_t port = setup.route.source_port;
  setup.route = system::route_between(node().id, peer.node().id, path.lane, path.ip_version);
  setup.route.source_port = port;
  if (path.vlan) {
    setup.route.vlan = wire::VlanTag{static_cast<std::uint16_t>(*path.vlan), path.lane.priority};
  }
  socket_ = &node().tcp().open(*set_.queues_.at(path.lane.index()), setup, *this);
}

void End::on_ready(Time at) {
  if (!std::exchange(is_ready_, true)) {
    set_.ready_.push(this);
    node().host.cpu.announce(thread(), at);
  }
}

void End::wake(Time at) {
  not_before_ = std::max(not_before_, at);
  on_ready(at);
}

void End::queue(sim::Payload data, bool push) {
  queued_ += data.size();
  unwritten_.push({std::move(data), push});
}

void End::serve() {
  is_ready_ = false;
  thread().wait_until(not_before_);
  const host::tcp::Connection& connection = socket_->connection();
  if (connection.is_established() && !std::exchange(is_connected_, true)) {
    thread().wait_until(socket_->locked_until());
    on_connected();
  }
  if (sender().acknowledged() > acknowledged_ && !is_over_) {
    thread().wait_until(socket_->locked_until());
    acknowledged_ = sender().acknowledged();
    on_acknowledged(acknowledged_);
  }
  if (connection.has_failed() && !std::exchange(is_over_, true)) {
    on_failure();
  }
  if (can_read()) {
    read();
  }
  flush();
  if (can_read()) {
    on_ready(thread().now());
  } else if (connection.peer_has_closed() && !socket_->is_readable() && unwritten_.empty()) {
    close();
  }
}

void End::read() {
  std::vector<sim::Payload>& parts = set_.parts_read_;
  socket_->read(thread(), std::min(appetite(), socket_->config().batch), parts);
  for (const sim::Payload& part : parts) {
    on_data(part);
  }
  parts.clear();
}

Bytes End::writable() const {
  if (is_over_ || !socket_->connection().is_established()) {
    return 0_B;
  }
  const host::tcp::Config& config = socket_->config();
  const Bytes wanted = std::min(queued_ - sender().written(), config.batch);
  const Bytes room = socket_->room();
  return room >= std::min(wanted, config.send_buffer / 3) ? std::min(wanted, room) : 0_B;
}

void End::flush() {
  if (std::exchange(must_connect_, false)) {
    socket_->connect(thread());
  }
  const Bytes size = writable();
  if (size == 0_B) {
    return;
  }
  std::vector<sim::Payload>& parts = set_.parts_written_;
  // In a socket that is full, nothing may wait for more.
  bool push = socket_->room() - size < socket_->config().batch;
  for (Bytes left = size; left > 0_B;) {
    Unwritten& first = unwritten_.front();
    const Bytes taken = std::min(left, first.data.size());
    parts.push_back(first.data.slice(0_B, taken));
    left -= taken;
    if (taken == first.data.size()) {
      push = unwritten_.pop().push || push;
    } else {
      first.data = first.data.slice(taken, first.data.size() - taken);
    }
  }
  socket_->write(thread(), parts, push);
  parts.clear();
  on_written(sender().written());
  if (writable() > 0_B) {
    on_ready(thread().now());
  }
}

void End::close() {
  if (!std::exchange(is_over_, true)) {
    socket_->close(thread());
  }
}

void End::abort() {
  is_over_ = true;
  socket_->abort();
}

}  // namespace nim::workloads::tcp
