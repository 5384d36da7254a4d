#include "models/host/tcp/socket.hpp"

#include <tuple>
#include <utility>

#include "nim/sim/clock.hpp"

namespace nim::host::tcp {
namespace {

wire::TcpFlow flow_towards(const SocketSetup& setup) {
  const std::size_t address_bytes = setup.route.source_ip.version == wire::IpVersion::v4 ? 4 : 16;
  wire::TcpFlow flow;
  auto* next = flow.bytes.begin();
  for (const wire::IpAddress& address : {setup.route.destination_ip, setup.route.source_ip}) {
    next = std::copy_n(address.bytes.begin(), address_bytes, next);
  }
  for (const unsigned port : {setup.peer_port, setup.route.source_port}) {
    next = std::ranges::copy(
               std::array{static_cast<std::uint8_t>(port >> 8U), static_cast<std::uint8_t>(port)},
               next)
               .out;
  }
  return flow;
}

}  // namespace

Socket::Socket(Kernel& kernel, TransmitQueue& queue, const SocketSetup& setup, Watcher& watcher)
    : kernel_(kernel),
      queue_(queue),
      watcher_(watcher),
      route_(setup.route),
      peer_port_(setup.peer_port),
      timer_(queue.napi().add_timer(*this)),
      connection_(kernel.config, kernel.counters, setup.initial_sequence,
                  route_.source_ip.version == wire::IpVersion::v4 ? 20_B : 40_B) {
  const wire::TcpFlow flow = flow_towards(setup);
  require(kernel.sockets.emplace(flow, this).second,
          "two sockets have the same addresses and ports");
  if (kernel.config.flow_steering) {
    kernel.host.verbs.steer(flow, queue.napi().queue());
  }
}

void Socket::enter_kernel(Thread& thread) {
  ++kernel_.counters.system_calls;
  thread.spend(kernel_.scaled(kernel_.config.costs.system_call), Work::system_calls);
}

void Socket::connect(Thread& thread) {
  enter_kernel(thread);
  connection_.connect();
  follow_up(thread);
}

void Socket::write(Thread& thread, std::span<const sim::Payload> parts, bool push) {
  enter_kernel(thread);
  thread.wait_until(locked_until_);
  Sender& sender = connection_.sender;
  Bytes size;
  for (const sim::Payload& part : parts) {
    unacknowledged_.add(sender.written() + size, part);
    size += part.size();
  }
  require(size <= room(), "a write does not fit in its socket");
  thread.spend(kernel_.scaled(sim::time_to_send(size, kernel_.config.costs.send_copy_rate)),
               Work::copies);
  sender.write(size, push);
  locked_until_ = thread.now();
  follow_up(thread);
}

void Socket::read(Thread& thread, Bytes most, std::vector<sim::Payload>& out) {
  require(is_readable(), "a socket has nothing to read");
  thread.wait_until(connection_.receiver.readable_from());
  enter_kernel(thread);
  const Bytes size = connection_.receiver.read(most, thread.now(), out);
  thread.spend(
      kernel_.scaled(sim::time_to_send(size, kernel_.config.costs.receive_copy_rate), arrives_far_),
      Work::copies);
  follow_up(thread);
}

void Socket::close(Thread& thread) {
  enter_kernel(thread);
  connection_.close();
  follow_up(thread);
}

void Socket::abort() {
  connection_.abort();
  queue_.napi().set_timer(timer_, Time::never());
}

void Socket::on_arrival(Thread& thread, const Arrival& arrival) {
  const Sender& sender = connection_.sender;
  const auto news = [&] {
    return std::tuple(connection_.is_established(), connection_.peer_has_closed(),
                      sender.acknowledged(), connection_.receiver.next());
  };
  const auto before = news();
  const bool is_sending = sender.acknowledged() < sender.written();
  if (is_sending) {
    thread.wait_until(locked_until_);
  }
  const Costs& costs = kernel_.config.costs;
  arrives_far_ = is_far_from(thread);
  thread.spend(arrival.parts.empty() ? kernel_.scaled(costs.send)
                                     : kernel_.scaled(costs.receive, arrives_far_),
               Work::protocol);
  if (connection_.must_ack_before(arrival)) {
    connection_.receiver.ack_at_once();
    send_control(thread);
  }
  connection_.on_arrival(arrival, thread.now());
  unacknowledged_.drop_before(sender.acknowledged());
  if (is_sending || std::get<0>(before) != connection_.is_established()) {
    locked_until_ = thread.now();
  }
  if (news() != before) {
    watcher_.on_ready(thread.now());
  }
  follow_up(thread);
}

void Socket::on_timer(Thread& thread) {
  thread.wait_until(locked_until_);
  thread.spend(kernel_.scaled(kernel_.config.costs.interrupt), Work::interrupts);
  connection_.on_timer(thread.now());
  if (connection_.has_failed()) {
    watcher_.on_ready(thread.now());
  }
  follow_up(thread);
}

bool Socket::take_turn(Thread& thread) {
  thread.wait_until(locked_until_);
  const std::optional<Departure> departure = connection_.next_data(thread.now());
  if (departure) {
    thread.spend(kernel_.scaled(kernel_.config.costs.send), Work::protocol);
    post(thread, *departure);
    locked_until_ = thread.now();
  }
  queue_.napi().set_timer(timer_, connection_.deadline());
  is_in_line_ = departure.has_value();
  return is_in_line_;
}

void Socket::post(Thread& thread, Departure departure) {
  departure.header.source_port = route_.source_port;
  departure.header.destination_port = peer_port_;
  route_.ecn = departure.is_ecn_capable ? wire::Ecn::ect0 : wire::Ecn::not_capable;
  queue_.post(thread, route_, departure, connection_.sender.mss(), unacknowledged_);
}

void Socket::send_control(Thread& thread) {
  if (const std::optional<Departure> departure = connection_.next_control(thread.now());
      departure && queue_.has_room()) {
    post(thread, *departure);  // One that finds the ring full is lost, and TCP recovers from that.
  }
}

void Socket::follow_up(Thread& thread) {
  if (connection_.sender.has_unsent() && !std::exchange(is_in_line_, true)) {
    queue_.add_to_line(*this);
  }
  queue_.serve_line(thread);
  send_control(thread);
  queue_.napi().set_timer(timer_, connection_.deadline());
}

}  // namespace nim::host::tcp
