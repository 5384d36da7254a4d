#include "testbench/workloads/trace/trace_data.hpp"

#include <algorithm>
#include <iterator>
#include <utility>

#include "nim/sim/random.hpp"

namespace nim::workloads {

TraceData::TraceData(const TraceSetup& setup) : setup_(setup), word_(word_after(0)) {
  if (setup.qp.receives > 0) {
    buffers_.emplace(!is_reliable());
  }
  for (const Side side : {requester, responder}) {
    end_at(side).home.node.host.memory.map(
        end_at(side).base,
        {.size = side == requester ? TraceConfig::requester_memory(setup.qp)
                                   : setup.config.responder_memory(setup.qp),
         .read = [this, side](Bytes offset, Bytes size) { return read(side, offset, size); },
         .write =
             [this, side](Bytes offset, const sim::Payload& data, Time at) {
               write(side, offset, data, at);
               return false;
             }});
  }
}

/// The values never repeat, so an atomic that is lost, repeated or out of turn shows.
std::uint64_t TraceData::word_after(std::uint64_t atomics) const {
  return sim::scramble(sim::scramble(setup_.stream) + atomics);
}

std::uint32_t TraceData::immediate_at(Cursor cursor) const {
  return static_cast<std::uint32_t>(sim::scramble(setup_.stream) + cursor.row);
}

host::SendRequest TraceData::post(Time now) {
  const Cursor cursor = std::exchange(posted_, after(posted_));
  const TraceRow& row = row_at(cursor);
  host::SendRequest request{
      .opcode = row.opcode,
      .local = {{setup_.requester.base + cursor.offset, row.size(), setup_.requester.key}}};
  Message message{.row = &row, .posted = now};
  if (!is_send(row.opcode)) {
    request.remote_address =
        setup_.responder.base + (is_atomic(row.opcode) ? setup_.qp.span : cursor.offset);
    request.remote_key = setup_.responder.key;
  }
  if (has_immediate(row.opcode)) {
    request.immediate = immediate_at(cursor);
  } else if (is_atomic(row.opcode)) {
    message.old_word = word_after(atomics_posted_);
    set_operands(request, message.old_word, word_after(++atomics_posted_));
  }
  if (is_atomic(row.opcode) && setup_.meter.is_warming_up()) {
    leave_early(message, row.size());
  }
  if (setup_.config.timing == TraceTiming::as_recorded) {
    setup_.meter.on_offer(row.size(), setup_.due(row), setup_.due(row));
  }
  open_.emplace_hint(open_.end(), cursor.offset, message);
  setup_.requester.home.first_post = std::min(setup_.requester.home.first_post, now);
  setup_.meter.on_post(now);
  return request;
}

void TraceData::complete(CompletionStatus status, Time now) {
  const Cursor cursor = std::exchange(completed_, after(completed_));
  const TraceRow& row = row_at(cursor);
  const auto found = open_.find(cursor.offset);
  Message& message = found->second;
  const bool is_timed = setup_.config.timing == TraceTiming::as_recorded;
  setup_.meter.on_completion(status, {is_timed ? setup_.due(row) : Time::never(), message.posted},
                             now);
  setup_.requester.home.last_completion = std::max(setup_.requester.home.last_completion, now);
  if (status != CompletionStatus::success) {
    return;
  }
  message.succeeded = true;
  window_use_.add(now - message.posted);
  // Nothing else will ever tell of such a message.
  const bool leaves_no_mark = row.size() == 0_B && !takes_a_receive(row.opcode);
  if (is_reliable()) {
    setup_.meter.on_delivery(row.size());
  }
  if (leaves_no_mark) {
    count_arrival(message, now);
  }
  receives_due_ += is_reliable() && takes_a_receive(row.opcode) ? 1U : 0U;
  atomics_succeeded_ += is_atomic(row.opcode) ? 1U : 0U;
  expect(!pulls(row.opcode) || message.landed.reach() == row.size());
  if (message.arrived || leaves_no_mark) {
    open_.erase(found);
  }
}

void TraceData::stop(Time now) {
  completed_ = after(completed_);
  setup_.meter.on_stop(now);
  setup_.requester.home.last_completion = std::max(setup_.requester.home.last_completion, now);
}

std::optional<Bytes> TraceData::landed_at(Bytes offset) const {
  const auto found = open_.find(offset);
  if (found == open_.end() || (is_send(found->second.row->opcode) && !found->second.arrived)) {
    return std::nullopt;
  }
  return found->second.arrived ? found->second.row->size() : found->second.landed.reach();
}

TraceData::Messages::iterator TraceData::message_at(Bytes offset) {
  const auto beyond = open_.upper_bound(offset);
  if (beyond == open_.begin()) {
    return open_.end();
  }
  const auto found = std::prev(beyond);
  return offset < found->first + found->second.row->stride() ? found : open_.end();
}

void TraceData::leave_early(Message& message, Bytes reach) {
  const Bytes fresh = excess(reach, message.left_early);
  message.left_early += fresh;
  setup_.meter.reliable_payload().on_left_early(is_reliable() ? fresh.value : 0U);
}

sim::Payload TraceData::read(Side side, Bytes offset, Bytes size) {
  if (side == responder && offset == setup_.qp.span && size == atomic_size) {
    return host_word(word_);
  }
  if (setup_.meter.is_warming_up()) {
    if (const auto found = message_at(offset); found != open_.end()) {
      leave_early(found->second, offset + size - found->first);
    }
  }
  const auto data = sim::Payload::described(content_at(side, offset), size);
  return setup_.payload == sim::PayloadMode::bytes ? data.as_bytes() : data;
}

void TraceData::write(Side side, Bytes offset, const sim::Payload& data, Time at) {
  if (offset < setup_.qp.span) {
    land_in_message(side, offset, data, at);
  } else if (side == responder && offset == setup_.qp.span && data.size() == atomic_size) {
    word_ = value_of_word(data);
    expect(word_ == word_after(++atomics_executed_));
  } else if (side == responder && offset >= TraceConfig::receives_offset(setup_.qp) &&
             setup_.qp.receive_size > 0_B) {
    land_in_receive(offset - TraceConfig::receives_offset(setup_.qp), data, at);
  } else {
    expect(false);
  }
}

void TraceData::note_landing(Bytes size, Time at) {
  if (is_reliable()) {
    setup_.meter.reliable_payload().on_landed(size.value, at);
  }
}

void TraceData::count_arrival(const Message& message, Time at) {
  const Bytes size = message.row->size();
  const bool left_early =
      size == 0_B ? setup_.meter.is_early(message.posted) : message.left_early > 0_B;
  setup_.meter.on_arrival(size, is_reliable(), left_early, at);
}

void TraceData::land_in_message(Side side, Bytes offset, const sim::Payload& data, Time at) {
  const LandingOrder order =
      landing_order_of(is_reliable(), end_at(side).home.node.config.places_directly());
  const sim::Content source = content_at(side == requester ? responder : requester, offset);
  const auto found = message_at(offset);
  if (found == open_.end() || found->second.arrived) {
    // Only direct placement and UC may write again what has arrived.
    expect(order != LandingOrder::strict && offset < posted_.offset && data.holds(source));
    return;
  }
  auto& [start, message] = *found;
  const TraceRow& row = *message.row;
  const Bytes within = offset - start;
  if (is_send(row.opcode) || pulls(row.opcode) != (side == requester) ||
      within + data.size() > row.size()) {
    expect(false);
    return;
  }
  expect(is_atomic(row.opcode)
             ? data.size() == atomic_size && value_of_word(data) == message.old_word
             : data.holds(source));

  Bytes fresh = data.size();
  if (order == LandingOrder::any) {
    const Bytes before = message.landed.reach();
    message.landed.add(within, within + data.size());
    fresh = message.landed.reach() - before;
  } else {
    const bool begins_again = order == LandingOrder::within_messages && within == 0_B;
    expect((begins_again || within == message.landed.reach()) &&
           (!is_reliable() || offset >= landed_up_to_.at(side)));
    message.landed = ByteSet(within + data.size());
    landed_up_to_.at(side) = offset + data.size();
  }
  setup_.data_check.bytes_checked += fresh;
  note_landing(fresh, at);
  if (message.landed.reach() == row.size()) {
    arrive(found, at);
  }
}

void TraceData::arrive(Messages::iterator message, Time at) {
  Message& whole = message->second;
  whole.arrived = true;
  if (whole.row->size() > 0_B) {
    setup_.meter.on_landing(whole.posted, at);
  }
  count_arrival(whole, at);
  if (whole.succeeded) {
    open_.erase(message);
  }
}

BufferList TraceData::receive_buffer(std::uint32_t slot) const {
  const Bytes size = setup_.qp.receive_size;
  if (size == 0_B) {
    return {};  // A WRITE's immediate data needs no buffer.
  }
  return {{setup_.responder.base + TraceConfig::receives_offset(setup_.qp) + (size * slot), size,
           setup_.responder.key}};
}

void TraceData::land_in_receive(Bytes offset, const sim::Payload& data, Time at) {
  const Bytes size = setup_.qp.receive_size;
  Bytes fresh = data.size();
  if (buffers_ && is_reliable() && setup_.responder.home.node.config.nim.rdma.is_selective()) {
    fresh = buffers_->scatter(offset / size, offset % size, data, at);
  } else {
    expect(buffers_ && buffers_->land(offset / size, offset % size, data, at));
  }
  note_landing(fresh, at);
  // On RC all of it is checked when its receive completes, and a long SEND must show progress.
  setup_.data_check.bytes_checked += is_reliable() ? fresh : 0_B;
}

bool TraceData::was_sent(Cursor cursor, const Cqe& cqe,
                         const ReceiveBuffers::Contents& contents) const {
  const TraceRow& row = row_at(cursor);
  const bool send = is_send(row.opcode);
  const bool right_immediate =
      has_immediate(row.opcode) ? cqe.immediate == immediate_at(cursor) : !cqe.immediate;
  // A few bytes would not tell one message from another.
  const bool right_psn = is_reliable() || cqe.psn + 1 == after(cursor).psn;
  // A buffer that the message did not use may hold what an abandoned one left.
  return takes_a_receive(row.opcode) && right_psn &&
         cqe.size == row.size_of_part(row.parts() - 1) && right_immediate &&
         cqe.opcode == (send ? WorkOpcode::receive : WorkOpcode::receive_write) &&
         (!send || row.size() == 0_B ||
          (contents.size == row.size() && contents.holds(content_at(requester, cursor.offset))));
}

std::optional<TraceData::Cursor> TraceData::identify(const Cqe& cqe,
                                                     const ReceiveBuffers::Contents& contents) {
  for (Cursor cursor = received_; cursor.row < posted_.row; cursor = after(cursor)) {
    const bool matches = was_sent(cursor, cqe, contents);
    if (matches || (is_reliable() && takes_a_receive(row_at(cursor).opcode))) {
      received_ = after(cursor);
      return matches ? std::optional(cursor) : std::nullopt;
    }
  }
  // On UC a message may come late, or again.
  for (Cursor cursor = received_; !is_reliable() && cursor.row > 0;) {
    --cursor.row;
    cursor.offset = cursor.offset - row_at(cursor).stride();
    cursor.psn = cursor.psn + (Psn::modulus - packets_at(cursor));
    if (was_sent(cursor, cqe, contents)) {
      return cursor;
    }
  }
  return std::nullopt;
}

void TraceData::receive(std::uint32_t slot, const Cqe& cqe, Time now) {
  ++receives_polled_;
  const ReceiveBuffers::Contents contents =
      buffers_ ? buffers_->take(slot) : ReceiveBuffers::Contents{};
  const std::optional<Cursor> cursor = identify(cqe, contents);
  if (!cursor) {
    expect(false);
    return;
  }
  const auto found = open_.find(cursor->offset);
  const bool has_arrived = found == open_.end() || found->second.arrived;
  if (!is_send(row_at(*cursor).opcode) && cqe.size > 0_B) {
    expect(has_arrived);
  } else if (has_arrived) {
    setup_.meter.on_duplicate();
  } else if (cqe.size == 0_B) {
    arrive(found, now);
  } else {
    setup_.data_check.bytes_checked += is_reliable() ? 0_B : cqe.size;
    arrive(found, contents.landed);
  }
}

std::uint64_t TraceData::receives_owed() const {
  return receives_due_ - std::min(receives_due_, receives_polled_);
}

void TraceData::check_all_landed() {
  // An ACK may be ahead of what a WRITE or an atomic stores. One that failed may have run, or not.
  expect(!is_reliable() ||
         std::ranges::none_of(open_, [](const auto& entry) { return entry.second.succeeded; }));
  expect(atomics_succeeded_ <= atomics_executed_ && atomics_executed_ <= atomics_posted_);
}

}  // namespace nim::workloads
