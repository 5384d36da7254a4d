#include "testbench/checker/reply_rules.hpp"

#include <utility>

namespace nim::checker {
namespace {

/// A responder may abandon a reply, which nothing on the wire shows.
constexpr std::size_t most_interrupted = 32;

bool lies_within(const wire::Reth& asked, Position at, const Message& read, std::uint32_t mtu) {
  const wire::Reth& whole = read.target;
  const std::uint64_t offset = asked.address - whole.address;
  return read.is_read() && asked.key == whole.key && offset <= whole.length &&
         asked.length <= whole.length - offset && at + span_of(asked.length, mtu) <= read.end;
}

}  // namespace

bool is_answerable(const Packet& duplicate, Position at, const Message& original,
                   std::uint32_t mtu) {
  return duplicate.is(wire::Operation::read_request)
             ? lies_within(duplicate.headers.reth, at, original, mtu)
             : original.is_atomic();
}

void judge_read_size(const Packet& packet, Position left, const FlowContext& flow) {
  if (const bool is_last = std::cmp_less_equal(left, flow.mtu); packet.opcode->last != is_last) {
    flow.findings.add(packet, Rule::read_response_opcode, "{} with {} B left to send",
                      packet.opcode->name, left);
  } else if (is_last && std::cmp_not_equal(packet.payload, left)) {
    flow.findings.add(flow.findings
                          .breach(packet, Rule::read_response_size, "{} B, with {} B left to send",
                                  packet.payload, left)
                          .of(left, Position{packet.payload}));
  }
}

void judge_atomic_result(const Packet& packet, const Message& atomic, Findings& findings) {
  const std::uint64_t result = packet.headers.atomic_original;
  if (atomic.atomic_result && result != atomic.atomic_result) {
    findings.add(packet, Rule::atomic_result_changed, "{:#x}, where it first returned {:#x}",
                 result, *atomic.atomic_result);
  }
}

void ReplyRules::on_duplicate_delivered(const Packet& request, Position at,
                                        const FlowContext& flow) {
  const Message* message = flow.log.find(at);
  if (message == nullptr) {
    return;
  }
  const Position oldest = flow.log.messages().front().first;
  std::erase_if(duplicates_, [oldest](const Duplicate& each) { return each.at < oldest; });
  const bool is_read = request.is(wire::Operation::read_request);
  const Duplicate duplicate{.at = at,
                            .length = is_read ? request.headers.reth.length : 0,
                            .answerable = is_answerable(request, at, *message, flow.mtu)};
  const auto same = std::ranges::find_if(duplicates_, [&duplicate](const Duplicate& each) {
    return each.at == duplicate.at && each.length == duplicate.length &&
           each.answerable == duplicate.answerable;
  });
  if (same == duplicates_.end()) {
    duplicates_.push_back(duplicate);
  } else {
    ++same->count;
  }
}

void ReplyRules::interrupt() {
  if (running_) {
    if (interrupted_.size() == most_interrupted) {
      interrupted_.erase(interrupted_.begin());
    }
    interrupted_.push_back(*running_);
    running_.reset();
  }
}

std::optional<ReplyRules::Duplicate> ReplyRules::take_duplicate(Position at, bool answerable) {
  const auto found = std::ranges::find_if(duplicates_, [&](const Duplicate& each) {
    return each.at == at && each.answerable == answerable;
  });
  if (found == duplicates_.end()) {
    return std::nullopt;
  }
  const Duplicate duplicate = *found;
  if (--found->count == 0) {
    duplicates_.erase(found);
  }
  return duplicate;
}

std::optional<ReplyRules::Reply> ReplyRules::take_reply(Position Reply::* field, Position at) {
  const auto found = std::ranges::find(interrupted_.rbegin(), interrupted_.rend(), at, field);
  if (found == interrupted_.rend()) {
    return std::nullopt;
  }
  const Reply reply = *found;
  interrupted_.erase(std::next(found).base());
  return reply;
}

std::optional<ReplyRules::Reply> ReplyRules::legal_reply(const Packet& packet, Position at,
                                                         bool is_new, const Message& message) {
  if (!packet.opcode->first) {
    return running_ && running_->next == at ? std::exchange(running_, std::nullopt)
                                            : take_reply(&Reply::next, at);
  }
  if (is_new && at == message.first) {
    return Reply{at, at, message.target.length, false};
  }
  if (const std::optional<Duplicate> duplicate = take_duplicate(at, true)) {
    return Reply{at, at, duplicate->length, true};
  }
  // An interrupted reply may open again, where it stopped or where it began.
  std::optional<Reply> reply = take_reply(&Reply::next, at);
  if (!reply) {
    reply = take_reply(&Reply::origin, at);
  }
  if (reply) {
    reply->is_repeat = true;
  }
  return reply;
}

// It takes a lost response and a missed request, so something else must bear it out: the requester
// was seen to go back, or has nothing else to wait for and its timer may have run out.
bool ReplyRules::excuse_repeat(const Packet& packet, const Place& place, const Message& message,
                               const FlowContext& flow) {
  constexpr std::uint64_t usual_least_timeout_ps = 1'000'000'000;
  const std::uint64_t timeout_ps = flow.requester.ack_timeout_ps.value_or(usual_least_timeout_ps);
  const bool went_back = flow.log.went_back_turn > message.turn;
  const bool may_have_timed_out =
      place.is_all_answered &&
      (place.at > message.first || packet.time_ps >= last_reply_ps_ + timeout_ps / 2);
  // A plain answer to such a copy is itself a copy, but this one has a new number.
  if (flow.findings.may_miss() && packet.headers.delivery && !packet.headers.is_selective() &&
      !went_back && packet.opcode->first && place.at == message.first) {
    flow.findings.infer(packet.frame, Inference::Kind::repeated_by_link,
                        "it answers a copy of frame {} that was made beyond the tap",
                        message.frame);
    return true;
  }
  if (!flow.findings.may_miss() || (!went_back && !may_have_timed_out)) {
    return false;
  }
  if (flow.log.went_back_turn > 0) {
    unasked_.dispel();
  }
  unasked_.raise(flow.findings.breach(packet, Rule::repeat_without_duplicate,
                                      "no request asks for PSN {} again", on_wire(place.at)),
                 0, Inference::Kind::request_missed, flow.findings);
  return true;
}

std::optional<ReplyRules::Reply> ReplyRules::unseen_reply(const Packet& packet, const Place& place,
                                                          const Message& message,
                                                          const FlowContext& flow) {
  const Position at = place.at;
  const Reply rest{message.first, at, message.target.length, true};
  if (!packet.opcode->first && at > message.first) {
    if (place.skips) {
      return Reply{message.first, at, message.target.length,
                   flow.log.went_back_turn > message.turn};
    }
    const bool is_asked_here = std::ranges::count(duplicates_, at, &Duplicate::at) > 0;
    const bool goes_on = running_ && running_->next < at && running_->origin >= message.first;
    if (!place.is_new && !is_asked_here && (goes_on || flow.log.went_back_turn > message.turn)) {
      return rest;
    }
    if (is_asked_here) {
      return std::nullopt;
    }
  }
  const bool may_open = packet.opcode->first || at > message.first;
  const bool is_inside = running_ && running_->next == at && flow.log.went_back_turn < message.turn;
  if (may_open && !is_inside && excuse_repeat(packet, place, message, flow)) {
    return rest;
  }
  return std::nullopt;
}

ReplyRules::Reply ReplyRules::illegal_reply(const Packet& packet, Position at, bool is_new,
                                            const Message& message, const FlowContext& flow) {
  const std::string_view name = packet.opcode->name;
  if (running_ && running_->next == at) {
    flow.findings.add(packet, Rule::read_response_opcode, "{} inside a response", name);
    const Reply reply = *running_;
    running_.reset();
    return reply;
  }
  if (const std::optional<Duplicate> duplicate = take_duplicate(at, true)) {
    flow.findings.add(
        packet,
        at > message.first ? Rule::resumed_read_opens_with_middle : Rule::read_response_opcode,
        "{} opens the response to a duplicate", name);
    return {at, at, duplicate->length, true};
  }
  if (const std::optional<Duplicate> duplicate = take_duplicate(at, false)) {
    flow.findings.add(packet, Rule::bad_duplicate_answered,
                      "the duplicate lies outside the original READ or has another R_Key");
    return {at, at, duplicate->length, true};
  }
  if (!is_new) {
    flow.findings.add(packet, Rule::repeat_without_duplicate,
                      "no duplicate of this READ was delivered and is unanswered");
  } else if (packet.opcode->first != (at == message.first)) {
    flow.findings.add(packet, Rule::read_response_opcode, "{} as packet {} of the response", name,
                      at - message.first + 1);
  }
  return {message.first, at, message.target.length, !is_new};
}

bool ReplyRules::on_read_response(const Packet& packet, const Place& place, const Message& message,
                                  const FlowContext& flow) {
  const Position at = place.at;
  std::optional<Reply> legal = legal_reply(packet, at, place.is_new, message);
  if (!legal && flow.findings.at_tap()) {
    legal = unseen_reply(packet, place, message, flow);
  }
  Reply reply = legal ? *legal : illegal_reply(packet, at, place.is_new, message, flow);
  const Position left = Position{reply.length} - (at - reply.origin) * flow.mtu;
  judge_read_size(packet, left, flow);
  interrupt();
  if (std::cmp_greater(left, flow.mtu)) {
    reply.next = at + 1;
    running_ = reply;
  }
  last_reply_ps_ = packet.time_ps;
  // The first reply may have been lost before the tap.
  return reply.is_repeat || (flow.findings.at_tap() && flow.log.went_back_turn > message.turn);
}

bool ReplyRules::on_atomic_ack(const Packet& packet, const Place& place, Message& message,
                               const FlowContext& flow) {
  const std::uint64_t result = packet.headers.atomic_original;
  if (!place.is_new && !take_duplicate(message.first, true) &&
      !excuse_repeat(packet, place, message, flow)) {
    flow.findings.add(packet, Rule::repeat_without_duplicate,
                      "no duplicate of this atomic was delivered and is unanswered");
  } else {
    judge_atomic_result(packet, message, flow.findings);
  }
  message.atomic_result = message.atomic_result.value_or(result);
  last_reply_ps_ = packet.time_ps;
  return flow.findings.at_tap() && flow.log.went_back_turn > message.turn;
}

}  // namespace nim::checker
