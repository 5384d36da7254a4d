#include "testbench/tools/replay/sending_order.hpp"

#include <algorithm>

namespace nim::replay {
namespace {

bool left_later(std::uint32_t sent_ns, std::uint32_t other_ns) {
  return static_cast<std::int32_t>(sent_ns - other_ns) > 0;
}

wire::DeliveryHeader delivery_of(const FrameInfo& frame) {
  return frame.headers().delivery.value_or(wire::DeliveryHeader{});
}

template <class Serial>
bool precedes(Serial earlier, Serial later) {
  return earlier.distance_from(later) >= Serial::window;
}

}  // namespace

SendingOrder::Name SendingOrder::name_of(const FrameInfo& frame) {
  const wire::Route& route = frame.parsed.route;
  return {route.source_ip.bytes, route.destination_ip.bytes, frame.headers().destination_qp,
          frame.opcode().is_response()};
}

const StoredFrame* SendingOrder::Stream::earliest(wire::DeliveryNumber number) const {
  const StoredFrame* first = nullptr;
  for (auto [each, end] = copies.equal_range(number.value()); each != end; ++each) {
    if (first == nullptr ||
        left_later(delivery_of(*first).sent_ns, delivery_of(*each->second).sent_ns)) {
      first = &*each->second;
    }
  }
  return first;
}

void SendingOrder::Stream::move_on(const FrameInfo& frame) {
  const wire::DeliveryHeader header = delivery_of(frame);
  next = header.number + 1;
  newest_psn = frame.headers().psn;
  if (!frame.is_resend()) {
    sent_ns = header.sent_ns;
    seen = frame.time;
  }
}

void SendingOrder::admit(const sim::Ref<StoredFrame>& frame) {
  if (const auto& header = frame->headers().delivery; header && frame->is_sound_roce()) {
    streams_[name_of(*frame)].copies.emplace(header->number.value(), frame);
  }
}

void SendingOrder::stand_in(const StoredFrame& copy, const FrameInfo& before, Stream& stream) {
  const sim::Ref<StoredFrame>& frame = stand_ins_.emplace_back(sim::make_pooled<StoredFrame>());
  static_cast<StoredFrame&>(*frame) = copy;
  frame->copy_of = copy.number;
  frame->number = before.number;
  frame->time = before.time;
  frame->turn = Turn::stands_in;
  const auto [first, end] = stream.copies.equal_range(delivery_of(copy).number.value());
  frame->lost = std::all_of(first, end, [](const auto& entry) { return entry.second->lost; });
  stream.move_on(*frame);
}

void SendingOrder::arrange_numbered(StoredFrame& frame, const wire::DeliveryHeader& header,
                                    Stream& stream) {
  const bool is_trimmed = frame.parsed.kind == wire::FrameKind::trimmed;
  const bool is_first_copy = !is_trimmed && !frame.is_resend();
  // The sender's clock wraps in a few seconds.
  const bool begins_anew =
      is_first_copy && stream.next && precedes(header.number, *stream.next) &&
      (left_later(header.sent_ns, stream.sent_ns) || frame.time > stream.seen + 1_s);
  // Under go-back-N nothing says how many packets the first to be seen has overtaken.
  constexpr std::uint32_t most_overtaken = 4096;
  const std::uint32_t reach = header.selective ? header.behind : most_overtaken;
  wire::DeliveryNumber from = header.number + (wire::DeliveryNumber::modulus - reach);
  from = stream.next && !begins_anew ? *stream.next : from;

  constexpr std::uint32_t widest_gap = 1U << 16U;
  const bool is_new = !precedes(header.number, from);
  const bool takes_own_turn = is_new && is_first_copy && !frame.lost;
  const std::uint32_t gap = is_new ? header.number.distance_from(from) : 0;
  for (std::uint32_t step = gap > widest_gap ? gap : 0;
       is_new && step < gap + (takes_own_turn ? 0 : 1); ++step) {
    const StoredFrame* const copy = stream.earliest(from + step);
    if (copy != nullptr &&
        (copy->is_resend() || !left_later(delivery_of(*copy).sent_ns, header.sent_ns))) {
      stand_in(*copy, frame, stream);
    }
  }
  if (takes_own_turn) {
    stream.move_on(frame);
  } else {
    frame.turn = Turn::past;
  }
}

void SendingOrder::arrange_before_ack(const FrameInfo& ack, Stream& stream) {
  const Psn covered = ack.headers().psn + (ack.is_nak() ? 0 : 1);
  while (const StoredFrame* const copy = stream.next ? stream.earliest(*stream.next) : nullptr) {
    const Psn psn = copy->headers().psn;
    if (!copy->is_resend() || !precedes(psn, covered) ||
        !precedes(stream.newest_psn.value_or(psn), psn)) {
      return;
    }
    stand_in(*copy, ack, stream);
  }
}

void SendingOrder::arrange(Frames& ahead) {
  if (arranged_ > 0) {
    --arranged_;
    return;
  }
  const sim::Ref<StoredFrame> frame = ahead.front();
  const auto found = streams_.find(name_of(*frame));
  if (found == streams_.end() || frame->parsed.defect != wire::Defect::none) {
    return;
  }
  Stream& stream = found->second;
  if (const auto& header = frame->headers().delivery) {
    arrange_numbered(*frame, *header, stream);
    const auto [first, end] = stream.copies.equal_range(header->number.value());
    const auto own =
        std::find_if(first, end, [&](const auto& entry) { return &*entry.second == &*frame; });
    stream.copies.erase(own, own == end ? own : std::next(own));
  } else if (frame->is_response()) {
    arrange_before_ack(*frame, stream);
  }
  ahead.insert(ahead.begin(), stand_ins_.begin(), stand_ins_.end());
  arranged_ = stand_ins_.size();
  stand_ins_.clear();
}

}  // namespace nim::replay
