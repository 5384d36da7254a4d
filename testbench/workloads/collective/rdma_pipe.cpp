#include "testbench/workloads/collective/rdma_pipe.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <span>
#include <utility>

#include <fmt/core.h>

namespace nim::workloads::collective {
namespace {

/// A receiver hands its slots back in this many lots.
constexpr std::uint64_t credit_lots = 4;

enum class Purpose : std::uint8_t { slice_out, slice_in, credit_out, credit_in };

/// What a work request's id holds.
struct Tag {
  std::uint32_t connection = 0;
  Purpose purpose{};
  std::uint32_t index = 0;  ///< The slot of a slice that goes out, or the lane of a receive.

  [[nodiscard]] std::uint64_t id() const {
    return (std::uint64_t{connection} << 32U) | (index << 8U) | static_cast<unsigned>(purpose);
  }
  [[nodiscard]] static Tag of(std::uint64_t id) {
    return {static_cast<std::uint32_t>(id >> 32U), static_cast<Purpose>(id & 0xFFU),
            static_cast<std::uint32_t>(id) >> 8U};
  }
};

}  // namespace

void Endpoint::open(host::Thread& poller, Qpn first_qp, std::uint32_t connections) {
  const Config& config = shared_.config();
  const Bytes size = config.slot_memory() * connections;
  base_ = allocate_aligned(node_.host.memory, size, page_size);
  key_ = node_.host.verbs.register_region(
      base_, size, Access::all(),
      {.page_size = page_size, .function = node_.host.verbs.function_of(first_qp)});
  first_qp_ = node_.host.verbs.reserve_qps(connections * shared_.cluster.lanes(), first_qp);
  cq_ = &system::QpRange{node_}.create_cq(std::uint64_t{connections} * config.slots * 2, poller);
}

Endpoint::Share Endpoint::attach(RdmaPipe& pipe) {
  const auto number = static_cast<std::uint32_t>(pipes_.size());
  pipes_.push_back(&pipe);
  return {{node_, {first_qp_.value + (number * shared_.cluster.lanes())}},
          *cq_,
          wire_,
          meter_,
          base_ + (shared_.config().slot_memory() * number),
          key_,
          number};
}

bool Endpoint::poll(host::Thread& thread) {
  return cq_ != nullptr && poll_burst(node_.host.verbs, thread, *cq_, [&](const auto& done) {
           has_failed_ = has_failed_ || done.cqe.status != CompletionStatus::success;
           pipes_[Tag::of(done.id).connection]->on_completion(thread, done);
         });
}

RdmaPipe::RdmaPipe(const Shared& shared, Endpoint& from, Endpoint& to, PipeLoad load)
    : shared_(shared),
      from_(from.attach(*this)),
      to_(to.attach(*this)),
      slices_(load.slices),
      slot_size_(shared.config().slot_size_for(load.largest)),
      slots_(std::min(shared.config().slots_for(load.largest), slices_)) {
  const Bytes memory = shared.config().slot_memory();
  from_.qps.node.host.memory.map(
      from_.slots,
      {.size = memory, .read = [this](Bytes offset, Bytes size) { return read(offset, size); }});
  to_.qps.node.host.memory.map(
      to_.slots, {.size = memory, .write = [this](Bytes offset, const sim::Payload& data, Time) {
                    land(offset, data);
                    return false;
                  }});
  for (std::uint32_t lane = 0; lane < shared.cluster.lanes() && lane < slices_; ++lane) {
    connect(lane);
  }
}

void RdmaPipe::connect(std::uint32_t lane) {
  const auto slots = static_cast<std::uint32_t>(slots_.size());
  const QpSettings settings =
      shared_.config().qp_settings((lane + from_.number) % shared_.cluster.planes);
  const auto open = [&](const Endpoint::Share& own, const Endpoint::Share& peer, Purpose purpose,
                        std::uint32_t receives) {
    host::Verbs& verbs = own.qps.verbs();
    host::QueuePair& qp = verbs.create_qp({.send_cq = &own.cq,
                                           .send_depth = slots,
                                           .receive_depth = receives,
                                           .number = own.qps.qp_of(lane)});
    connect_with_receives(
        verbs, qp, connection_between(settings, own.qps, peer.qps, lane),
        std::vector(receives, host::ReceiveRequest{Tag{own.number, purpose, lane}.id()}));
    return &qp;
  };
  // Twice what can be in use, so that a receive that is posted again is never waited for.
  const std::uint32_t receives = reuses_slots() ? 2 * slots : slots;
  lanes_.push_back(
      {open(from_, to_, Purpose::credit_in, lane == 0 && reuses_slots() ? receives : 0),
       open(to_, from_, Purpose::slice_in, receives)});
}

bool RdmaPipe::has_room(Time /*now*/) {
  return sent_ - credited_ < slots_.size() && !slots_[slot_of(sent_)].is_being_sent;
}

void RdmaPipe::send(host::Thread& thread, Slice slice) {
  const std::uint32_t index = slot_of(sent_);
  const Bytes offset = slot_size_ * index;
  const std::array requests{
      host::SendRequest{.id = Tag{from_.number, Purpose::slice_out, index}.id(),
                        .opcode = WorkOpcode::write_immediate,
                        .local = {{from_.slots + offset, slice.range.size(), from_.key}},
                        .remote_address = to_.slots + offset,
                        .remote_key = to_.key,
                        .immediate = index}};
  static_cast<void>(from_.wire.pass(thread.now(), slice.range.size()));
  if (shared_.keeps_history) {
    history_.push_back({slice.envelope,
                        {.from = from_.qps.node.id.value,
                         .to = to_.qps.node.id.value,
                         .size = slice.range.size(),
                         .status = system::FlowRow::Status::unfinished,
                         .start = thread.now()}});
  }
  Slot& slot = slots_[index];
  slot = {.number = sent_,
          .is_being_sent = true,
          .state = State::under_way,
          .received = {slice.range, slice.inputs, std::vector<std::uint32_t>(slice.values.size()),
                       slice.envelope}};
  slot.sent = std::move(slice);
  from_.qps.verbs().post_sends(thread, *lanes_[sent_++ % lanes_.size()].sender, requests);
}

sim::Payload RdmaPipe::read(Bytes offset, Bytes size) const {
  const Slice& slice = slots_.at(offset / slot_size_).sent;
  const Bytes within = offset % slot_size_;
  const auto bytes = std::as_bytes(std::span(slice.values));
  // It has no values, or a fetch for a resend has outlasted the ACK that freed the buffer.
  if ((within + size).value > bytes.size()) {
    const auto content = sim::Payload::described(slice.content_at(within), size);
    return shared_.payload == sim::PayloadMode::bytes ? content.as_bytes() : content;
  }
  sim::Payload data = sim::Payload::allocate(size);
  std::memcpy(data.writable().data(), bytes.subspan(within.value).data(), size.value);
  return data;
}

void RdmaPipe::land(Bytes offset, const sim::Payload& data) {
  const std::uint64_t index = offset / slot_size_;
  const Bytes within = offset % slot_size_;
  if (index >= slots_.size() || slots_[index].state != State::under_way ||
      within + data.size() > slots_[index].sent.range.size()) {
    ++to_.qps.node.data_check.mismatches;
    return;
  }
  Slot& slot = slots_[index];
  slot.landed.add(within, within + data.size());
  if (!slot.received.values.empty()) {
    const sim::Payload real = data.as_bytes();
    const auto bytes = std::as_writable_bytes(std::span(slot.received.values));
    std::memcpy(bytes.subspan(within.value).data(), real.bytes().data(), data.size().value);
  } else if (!data.holds(slot.sent.content_at(within))) {
    slot.received.spoil();
  }
}

void RdmaPipe::on_arrival(const Cqe& cqe) {
  const std::uint64_t index = cqe.immediate.value_or(slots_.size());
  if (index >= slots_.size() || slots_[index].state != State::under_way) {
    ++to_.qps.node.data_check.mismatches;
    return;
  }
  Slot& slot = slots_[index];
  slot.state = State::arrived;
  if (cqe.size != slot.sent.range.size() || slot.landed.reach() < cqe.size) {
    slot.received.spoil();
  }
  to_.meter.network_bytes += cqe.size;
}

const Slice* RdmaPipe::arrived(Time /*now*/) const {
  const Slot& slot = slots_[slot_of(claimed_)];
  return claimed_ - released_ < slots_.size() && slot.state == State::arrived ? &slot.received
                                                                              : nullptr;
}

Slice RdmaPipe::release(host::Thread& thread) {
  Slot& slot = slots_[slot_of(released_++)];
  slot.state = State::free;
  return_slots(thread);
  return std::exchange(slot.received, {});
}

void RdmaPipe::return_slots(host::Thread& thread) {
  host::QueuePair& qp = *lanes_.front().receiver;
  const std::uint64_t owed = released_ - returned_;
  const bool are_needed = returned_ + slots_.size() < slices_;
  if (!are_needed || owed * credit_lots < slots_.size() || qp.send_room() == 0) {
    return;
  }
  returned_ = released_;
  ++to_.meter.credit_messages;
  to_.qps.verbs().post_sends(
      thread, qp,
      std::array{host::SendRequest{.id = Tag{to_.number, Purpose::credit_out}.id(),
                                   .opcode = WorkOpcode::send_immediate,
                                   .immediate = static_cast<std::uint32_t>(owed)}});
}

void RdmaPipe::on_completion(host::Thread& thread, const host::WorkCompletion& completion) {
  if (const Tag tag = Tag::of(completion.id);
      shared_.keeps_history && tag.purpose == Purpose::slice_out) {
    history_[slots_[tag.index].number].row.on_completion(completion.cqe.status, thread.now());
  }
  if (completion.cqe.status == CompletionStatus::success) {
    on_success(thread, completion);
  } else {
    on_error(thread, completion);
  }
}

void RdmaPipe::on_success(host::Thread& thread, const host::WorkCompletion& completion) {
  const Tag tag = Tag::of(completion.id);
  const std::array same_again{host::ReceiveRequest{completion.id}};
  switch (tag.purpose) {
    case Purpose::slice_out:
      slots_[tag.index].is_being_sent = false;
      slots_[tag.index].sent.values = std::vector<std::uint32_t>();
      while (acknowledged_ < sent_ && !slots_[slot_of(acknowledged_)].is_being_sent) {
        ++acknowledged_;
      }
      break;
    case Purpose::slice_in:
      on_arrival(completion.cqe);
      if (reuses_slots()) {
        to_.qps.verbs().post_receives(thread, *lanes_[tag.index].receiver, same_again);
      }
      break;
    case Purpose::credit_out:
      return_slots(thread);  // It may have found the send queue full.
      break;
    case Purpose::credit_in:
      credited_ += completion.cqe.immediate.value_or(0);
      from_.qps.verbs().post_receives(thread, *lanes_.front().sender, same_again);
      break;
  }
}

void RdmaPipe::on_error(const host::Thread& thread, const host::WorkCompletion& completion) const {
  const CompletionStatus status = completion.cqe.status;
  const Purpose purpose = Tag::of(completion.id).purpose;
  const bool is_send = purpose == Purpose::slice_out || purpose == Purpose::credit_out;
  if (!is_send && status == CompletionStatus::flushed) {
    return;  // Idle receives say nothing of the traffic.
  }
  const bool at_sender = purpose == Purpose::slice_out || purpose == Purpose::credit_in;
  (at_sender ? from_ : to_)
      .meter.add_error(
          status, thread.woken(),
          fmt::format("the connection from node {} to node {} failed with {}",
                      from_.qps.node.id.value, to_.qps.node.id.value, name_of(status)));
}

std::vector<Crossing> RdmaPipe::history(const system::FlowRows& rows) const {
  std::vector<Crossing> all = history_;
  std::vector<std::uint64_t> psns_used(lanes_.size());
  for (std::size_t slice = 0; slice < all.size(); ++slice) {
    const std::size_t lane = slice % lanes_.size();
    system::FlowRow& row = all[slice].row;
    const std::uint64_t packets =
        ceil_div(std::max(row.size.value_or(0_B), 1_B), shared_.config().mtu);
    row.mishaps = rows.mishaps_of({from_.qps.node, from_.qps.qp_of(lane)},
                                  {to_.qps.node, to_.qps.qp_of(lane)}, psns_used[lane], packets);
    psns_used[lane] += packets;
  }
  return all;
}

}  // namespace nim::workloads::collective
