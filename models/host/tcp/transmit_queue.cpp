#include "models/host/tcp/transmit_queue.hpp"

#include <array>

#include "models/host/tcp/socket.hpp"

namespace nim::host::tcp {
namespace {

/// Data may fill as many as Linux's ring has. The rest are for ACKs.
constexpr std::uint32_t requests_for_data = 1024;
constexpr std::uint32_t ring_depth = 8 * requests_for_data;

Bytes rounded_up(Bytes place, Bytes unit) { return unit * ceil_div(place, unit); }

}  // namespace

TransmitQueue::TransmitQueue(Kernel& kernel, Napi& napi, Lane lane, Qpn qp)
    : kernel_(kernel),
      napi_(napi),
      id_(napi.attach([this](Thread& thread) { on_completion(thread); })),
      base_{rounded_up(kernel.host.memory.allocate(region * 2) - Address{}, region).value} {
  Verbs& verbs = kernel.host.verbs;
  const SetupTime::Waiver done_at_boot(verbs.setup_time());
  kernel.host.memory.map(base_, {.size = region, .read = [this](Bytes offset, Bytes size) {
                                   return read(offset, size);
                                 }});
  key_ = verbs.register_region(base_, region, {},
                               {.page_size = region, .function = verbs.function_of(qp)});
  qp_ = &verbs.create_qp({.type = QpType::raw_packet,
                          .send_cq = &napi.cq(),
                          .send_depth = ring_depth,
                          .receive_depth = 0,
                          .number = qp});
  verbs.connect(*qp_, {.lane = lane, .mtu = RawQueueSetup::slot_size});
}

sim::Payload TransmitQueue::read(Bytes offset, Bytes size) const {
  const Bytes begin = released_ + ((offset + region - (released_ % region)) % region);
  sim::Payload data;
  memory_.visit({begin, begin + size}, [&data](const sim::Payload& part) { data.append(part); });
  return kernel_.payload == sim::PayloadMode::bytes ? data.as_bytes() : data;
}

void TransmitQueue::serve_line(Thread& thread) {
  time_full_ += excess(thread.now(), full_since_);
  while (!line_.empty() && queued_ < kernel_.config.transmit_queue &&
         requests_.size() < requests_for_data) {
    if (Socket* const socket = line_.pop(); socket->take_turn(thread)) {
      line_.push(socket);
    }
  }
  full_since_ = line_.empty() ? Time::never() : thread.now();
}

void TransmitQueue::post(Thread& thread, const wire::Route& route, const Departure& departure,
                         Bytes mss, const StreamBuffer& data) {
  const Bytes size = departure.data.size();
  SendRequest request{
      .id = id_,
      .opcode = WorkOpcode::tso,
      .immediate = static_cast<std::uint32_t>(std::max(mss, 1_B).value),
      .tcp_headers = sim::Payload::allocate({wire::tcp_headers_length(route, departure.header)}),
      .is_repeat = departure.is_repeat};
  wire::write_tcp_headers(request.tcp_headers.writable(), route, departure.header);
  if (size > 0_B) {
    constexpr Bytes cache_line = 64_B;
    used_ = rounded_up(used_, (used_ % region) + size + cache_line > region ? region : cache_line);
    request.local = {{base_ + (used_ % region), size, key_}};
    data.visit(departure.data, [this](const sim::Payload& part) {
      memory_.add(used_, part);
      used_ += part.size();
    });
    ++kernel_.counters.tso_batches;
  }
  requests_.push({used_, size});
  queued_ += size;
  kernel_.counters.out_segs += size > 0_B ? ceil_div(size, mss) : 1;
  thread.spend(kernel_.scaled(kernel_.config.costs.transmit), Work::packets);
  kernel_.host.verbs.post_sends(thread, *qp_, std::array{std::move(request)});
}

void TransmitQueue::on_completion(Thread& thread) {
  const Request done = requests_.pop();
  queued_ -= done.size;
  released_ = done.end;
  memory_.drop_before(released_);
  serve_line(thread);
}

}  // namespace nim::host::tcp
