#include "nim/rdma/raw_queues.hpp"

#include <stdexcept>

namespace nim::rdma {

RawQueueNumber RawQueues::open_for_tcp(const RawQueueSetup& setup, bool joins_rss) {
  const RawQueueNumber number{static_cast<std::uint32_t>(rings_.size())};
  rings_.push_back({setup});
  if (joins_rss) {
    rss_.push_back(number);
  }
  return number;
}

void RawQueues::steer(const wire::TcpFlow& flow, RawQueueNumber queue) {
  if (queue == RawQueueNumber{} || queue.value >= rings_.size()) {
    throw std::invalid_argument("a flow can be steered only to a TCP queue that is open");
  }
  steered_[flow] = queue;
}

void RawQueues::on_doorbell(const Doorbell& doorbell) {
  Slots& ring = rings_.at(doorbell.queue);
  ring.consumed = widen_count(ring.consumed, doorbell.count);
}

RawQueues::Route RawQueues::route(const Frame& frame) const {
  const std::optional<wire::TcpLayout> tcp =
      rings_.size() > 1 ? wire::find_tcp(frame.stored.bytes()) : std::nullopt;
  if (!tcp) {
    return {};
  }
  const wire::TcpFlow flow = wire::flow_of(frame.stored.bytes(), *tcp);
  if (const auto steered = steered_.find(flow); steered != steered_.end()) {
    return {steered->second, tcp};
  }
  // The queues fill the indirection table in turn.
  constexpr std::uint32_t table_entries = 256;
  return rss_.empty() ? Route{}
                      : Route{rss_[wire::rss_hash(flow) % table_entries % rss_.size()], tcp};
}

std::optional<Drop> RawQueues::reason_to_drop(const Route& route) const {
  const Slots& ring = rings_[route.queue.value];
  if (ring.setup.slots == 0) {
    return Drop::no_raw_queue;
  }
  return ring.filled - ring.consumed == ring.setup.slots ? std::optional(Drop::raw_ring_full)
                                                         : std::nullopt;
}

void RawQueues::store(const Packet& packet, const Route& route, HostWriter& writer,
                      CompletionQueues& completions, Cycles at) {
  Slots& ring = rings_[route.queue.value];
  const std::uint64_t slot = ring.filled++;
  const Frame& frame = packet.frame;
  const Bytes credit = HostWriter::need_of(packet).bytes;
  if (!route.tcp) {
    writer.write({at, ring.setup.address_of(slot), frame.as_captured()}, credit);
    completions.add(ring.setup.cq, {.opcode = WorkOpcode::receive, .size = frame.length}, at);
    return;
  }
  const Bytes headers{route.tcp->payload};
  const Bytes size{route.tcp->payload_length};
  const bool is_virtual = !frame.described.empty();
  writer.write({at, ring.setup.headers_of(slot), frame.stored.slice(0_B, headers)},
               size == 0_B ? credit : 0_B);
  if (size > 0_B) {
    writer.write({at, ring.setup.address_of(slot),
                  is_virtual ? frame.described : frame.stored.slice(headers, size)},
                 credit);
  }
  const bool is_sound = is_virtual || wire::has_good_tcp_checksum(frame.stored.bytes(), *route.tcp);
  completions.add(ring.setup.cq,
                  {.opcode = WorkOpcode::receive_segment, .size = size, .bad_checksum = !is_sound},
                  at);
}

}  // namespace nim::rdma
