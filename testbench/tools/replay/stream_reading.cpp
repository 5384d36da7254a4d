#include "testbench/tools/replay/stream_reading.hpp"

#include <algorithm>
#include <utility>

namespace nim::replay {
namespace {

using Kind = checker::Inference::Kind;
using wire::Opcode;
using wire::Syndrome;

constexpr Time longest_perfect_copy_delay = 10_us;  ///< Where no software is on the way.
constexpr Time longest_ack_delay = 100_us;
constexpr Position deepest_reordering = 256;

Sighting sighting_of(const Upcoming& upcoming, const checker::Findings& findings) {
  const FrameInfo& frame = *upcoming.frame;
  Sighting sighting{upcoming.frame, frame.time,  upcoming.connection, upcoming.at,
                    true,           !frame.lost, !frame.lost};
  if (frame.turn == Turn::stands_in) {
    sighting.is_inferred = frame.is_resend();
    sighting.may_arrive = frame.is_resend() && findings.may_miss();
  }
  return sighting;
}

void explain_stand_in(const FrameInfo& frame, checker::Findings& findings) {
  if (frame.is_resend()) {
    findings.infer(
        frame.number, Kind::lost_before_tap,
        "PSN {} was lost or trimmed before the tap, or missed by it; frame {} is its resend",
        frame.headers().psn.value(), frame.copy_of);
  } else if (frame.copy_of != frame.number) {
    findings.infer(frame.copy_of, Kind::reordered, "frame {} overtook it", frame.number);
  }
}

Sighting unfollowed(const Upcoming& upcoming) { return {upcoming.frame, upcoming.frame->time}; }

Position covered_by(const Upcoming& response) {
  return response.at + (response.frame->is_nak() ? 0 : 1);
}

/// Whether `filler`, which lies in the gap before `request`, opens a step back that passes it.
bool is_resend(const Upcoming& filler, const Upcoming& request) {
  Position newest = request.at;
  for (const Upcoming* each = request.next; each != nullptr && each != &filler; each = each->next) {
    newest = std::max(newest, each->at);
  }
  Position before = filler.at;
  for (const Upcoming* each = filler.next; each != nullptr && each->at <= newest;
       each = each->next) {
    if (each->at >= request.at) {
      return true;
    }
    if (each->at < std::exchange(before, each->at)) {
      break;
    }
  }
  return false;
}

/// Whether data among `responses` show that this READ had arrived before it passed the tap.
bool was_answered(const Upcoming& request, const Upcoming* responses) {
  for (const Upcoming* each = responses;
       each != nullptr && each->frame->number < request.frame->number; each = each->next) {
    if (each->at == request.at && each->frame->opcode().payload) {
      return true;
    }
  }
  return false;
}

/// After a frame that has only overtaken others, its PSN does not come again in its turn.
bool comes_first(const Upcoming& early, Position due) {
  Position left = early.at - due > deepest_reordering ? 0 : 2 * deepest_reordering;
  for (const Upcoming* each = early.next; each != nullptr && each->at != early.at && left-- > 0;
       each = each->next) {
    if (each->at == due || each->at > early.at) {
      return true;
    }
  }
  return false;
}

/// Less than any ACK timeout that the requester can have.
Time least_wait_of(const Connection& connection) {
  return 3_us * (std::uint64_t{1} << std::max(1U, connection.timeout.value_or(0)));
}

bool is_answered_again(const Upcoming& response) {
  if (response.next == nullptr || response.next->at > response.at) {
    return false;
  }
  const FrameInfo& first = *response.frame;
  const FrameInfo& again = *response.next->frame;
  return !first.opcode().aeth || !again.opcode().aeth ||
         again.headers().aeth.msn.distance_from(first.headers().aeth.msn) < Msn::window;
}

}  // namespace

void StreamReading::admit(Upcoming& upcoming) {
  const FrameInfo& frame = *upcoming.frame;
  upcoming.at = connection_.position_of(frame.headers().psn, requests_.newest);
  (frame.is_request() ? requests_ : responses_).push(upcoming);
  if (frame.is_nak() && wire::is_rnr_nak(frame.headers().aeth.syndrome)) {
    last_rnr_ahead_ = upcoming.at;
  } else if (frame.is_nak() && frame.headers().aeth.syndrome == Syndrome::sequence_error &&
             last_rnr_ahead_ != upcoming.at) {
    naks_ahead_.try_emplace(upcoming.at, frame.number);
  }
}

void StreamReading::take(const Upcoming& upcoming, const Output& out) {
  (upcoming.frame->is_request() ? requests_ : responses_).pop(upcoming);
  if (upcoming.frame->is_nak()) {
    naks_ahead_.erase(upcoming.at);
  }
  if (upcoming.frame->turn == Turn::stands_in) {
    explain_stand_in(*upcoming.frame, out.findings);
  }
  if (upcoming.frame->number < connection_.start_frame) {
    out.sightings.push(unfollowed(upcoming));
  } else if (upcoming.frame->is_request()) {
    take_request(upcoming, out);
  } else {
    take_response(upcoming, out);
  }
}

void StreamReading::on_damaged_request(const FrameInfo& frame) {
  if (connection_.position_of(frame.headers().psn, frontier_) == frontier_) {
    damaged_ = frontier_;
  }
}

void StreamReading::take_request(const Upcoming& request, const Output& out) {
  Sighting sighting = sighting_of(request, out.findings);
  if (request.was_sent || (request.at < cursor_ && takes_for_copy(request, out))) {
    sighting.is_sent = false;
    if (!request.has_arrived) {
      out.sightings.push(std::move(sighting));
    }
    return;
  }
  if (request.at != cursor_ && is_misnumbered(request)) {
    sighting.at = cursor_;
    sighting.has_wrong_psn = true;
  } else if ((request.at < 0 && !connection_.from_cm &&
              (connection_.type == QpType::rc || frontier_ == 0)) ||
             (request.at >= frontier_ && request.at < unseen_until_)) {
    out.sightings.push(unfollowed(request));
    return;
  } else if (request.at > frontier_ && requests_.steps_back > 0) {
    fill_gap(request, out);
  }
  if (out.findings.may_miss() && sighting.arrives && is_lost_beyond_tap(request)) {
    sighting.arrives = false;
    out.findings.infer(request.frame->number, Kind::lost_beyond_tap,
                       "it was lost beyond the tap, as the NAK in frame {} shows",
                       naks_ahead_.at(request.at));
  }
  requests_.remember(request);
  last_request_ = sighting.time;
  send_request(std::move(sighting), out);
}

void StreamReading::send_request(Sighting sighting, const Output& out) {
  const FrameInfo& frame = *sighting.frame;
  if (sighting.at < cursor_) {
    went_back_ = frame.number;
    damaged_.reset();
  }
  cursor_ = sighting.at + span_of(frame.headers(), connection_.mtu);
  sighting.is_new = sighting.at >= frontier_;
  if (sighting.is_new) {
    sighting.unseen = sighting.at - std::exchange(frontier_, cursor_);
    is_mid_message_ = !frame.opcode().last;
    if (frame.opcode().last && connection_.has_responses) {
      message_ends_.push(frontier_);
    }
    if (std::cmp_greater(message_ends_.size(), farthest_unseen)) {
      message_ends_.pop();
    }
  }
  out.sightings.push(std::move(sighting));
}

bool StreamReading::takes_for_copy(const Upcoming& request, const Output& out) {
  const FrameInfo& frame = *request.frame;
  const Position end = request.at + span_of(frame.headers(), connection_.mtu);
  const bool is_read = frame.headers().opcode == Opcode::rc_read_request;
  const bool is_slow = !out.findings.may_miss() && end <= answered_ &&
                       frame.time > last_request_ + longest_perfect_copy_delay;
  // A requester that goes back has had a reason, and goes on from there.
  Recent* const original =
      requests_.original_of(frame, is_read || is_slow ? last_response_ : last_nak_);
  if (original == nullptr || frame.headers().delivery ||
      (end != cursor_ && request.next != nullptr && request.next->at == end)) {
    return false;
  }
  original->was_copied = true;
  out.findings.infer(frame.number, Kind::repeated_by_link, "it is a copy of frame {}",
                     original->frame);
  return true;
}

// The next request goes on as if this one had had the PSN that was due.
bool StreamReading::is_misnumbered(const Upcoming& request) const {
  const FrameInfo& frame = *request.frame;
  const Position end = cursor_ + span_of(frame.headers(), connection_.mtu);
  if (!requests_in_order || request.next == nullptr || request.next->at != end || frontier_ == 0) {
    return false;
  }
  const bool is_repeat =
      request.next->frame->fingerprint == frame.fingerprint ||
      std::ranges::count(requests_.recent, frame.fingerprint, &Recent::fingerprint) > 0;
  const bool may_be_probe = connection_.probes && frame.headers().ack_request;
  if (unseen_until_ > cursor_ || is_repeat || may_be_probe || connection_.is_ambiguous) {
    return false;
  }
  if (request.at < cursor_) {
    const bool may_be_resent =
        request.at >= answered_ &&
        (last_nak_ > went_back_ || frame.time >= last_request_ + longest_copy_delay);
    return !may_be_resent;
  }
  return request.at != frontier_ && !comes_first(request, cursor_);
}

void StreamReading::fill_gap(const Upcoming& request, const Output& out) {
  std::map<Position, Upcoming*> fillers;
  for (Upcoming* each = request.next;
       each != nullptr && std::cmp_less(fillers.size(), request.at - frontier_);
       each = each->next) {
    if (each->at >= std::max(frontier_, unseen_until_) && each->at < request.at) {
      fillers.try_emplace(each->at, each);
    }
  }
  for (const auto& [at, filler] : fillers) {
    // A READ that is resent may ask for only the rest.
    const bool is_read = filler->frame->headers().opcode == Opcode::rc_read_request;
    const bool was_naked = naks_ahead_.contains(at);
    const bool is_numbered = filler->frame->headers().delivery.has_value();
    const bool is_original =
        !is_numbered && !is_resend(*filler, request) && !was_answered(*filler, responses_.first) &&
        (filler->next != nullptr || !was_naked || !requests_in_order) && damaged_ != at;
    if (at < frontier_ || (is_read && at > frontier_ && !is_original)) {
      continue;
    }
    Sighting sighting = sighting_of(*filler, out.findings);
    sighting.time = is_original ? request.frame->time : last_request_;
    sighting.is_inferred = !is_original;
    sighting.may_arrive = !is_original && out.findings.may_miss();
    sighting.arrives = sighting.may_arrive && !was_naked && damaged_ != at;
    sighting.has_later_number = is_numbered;
    const std::uint32_t psn = filler->frame->headers().psn.value();
    if (is_original) {
      filler->was_sent = true;
      requests_in_order = false;
      keeps_early |= !was_naked;
      out.findings.infer(filler->frame->number, Kind::reordered, "frame {} overtook it",
                         request.frame->number);
    } else if (damaged_ != at) {
      out.findings.infer(
          request.frame->number, sighting.arrives ? Kind::request_missed : Kind::lost_before_tap,
          "PSN {} was {}", psn,
          sighting.arrives ? "missed by the tap, or lost before it" : "lost before the tap");
    }
    send_request(std::move(sighting), out);
  }
}

bool StreamReading::is_lost_beyond_tap(const Upcoming& request) const {
  const auto nak = naks_ahead_.find(request.at);
  if (nak == naks_ahead_.end() || !requests_in_order) {
    return false;
  }
  for (const Upcoming* each = request.next; each != nullptr && each->frame->number < nak->second;
       each = each->next) {
    if (each->at == request.at) {
      return false;
    }
  }
  return true;
}

void StreamReading::take_response(const Upcoming& response, const Output& out) {
  const FrameInfo& frame = *response.frame;
  Sighting sighting = sighting_of(response, out.findings);
  if (Recent* const original =
          frame.headers().delivery ? nullptr : responses_.original_of(frame, went_back_)) {
    original->was_copied = true;
    out.findings.infer(frame.number, Kind::repeated_by_link, "it is a copy of frame {}",
                       original->frame);
    sighting.is_sent = false;
    out.sightings.push(response.at < frontier_ ? std::move(sighting) : unfollowed(response));
    return;
  }
  take_overtaken_requests(response, out);
  const bool may_be_earlier =
      connection_.has_earlier_requests ||
      (!connection_.start_is_known && (answered_ == 0 || connection_.is_tracked));
  // The MSN of a repeat may count requests that were missed.
  const bool is_unseen =
      out.findings.may_miss() &&
      (response.at >= frontier_ ? answers_unseen(response)
                                : response.at < answered_ && unseen_until_ > frontier_);
  if (is_unseen || (response.at < 0 && may_be_earlier && !connection_.from_cm)) {
    unseen_until_ = std::max(unseen_until_, covered_by(response));
    next_data_.reset();
    out.sightings.push(unfollowed(response));
    return;
  }
  if (next_data_ && response.at > *next_data_ && responses_in_order && !frame.opcode().first &&
      response.next != nullptr && response.next->at == *next_data_ + 1 &&
      !response.next->frame->opcode().first &&
      response.next->frame->fingerprint != frame.fingerprint &&
      !comes_first(response, *next_data_)) {
    sighting.at = *next_data_;
    sighting.has_wrong_psn = true;
  } else if (is_late(response)) {
    responses_in_order = false;
    out.findings.infer(frame.number, Kind::reordered, "frame {} overtook it", newest_answer_.frame);
  }
  note_answer(response, sighting.at);
  out.sightings.push(std::move(sighting));
}

std::uint32_t StreamReading::messages_counted_by(const FrameInfo& response) const {
  const Msn before = msn_.value_or(connection_.first_msn.value_or(Msn{}));
  const std::uint32_t counted =
      response.opcode().aeth ? response.headers().aeth.msn.distance_from(before) : 0;
  return counted < Msn::window ? counted : 0;
}

// A tap's two directions may be stamped by two clocks, or by one too coarse to tell their order.
void StreamReading::take_overtaken_requests(const Upcoming& response, const Output& out) {
  const Time time = response.frame->time;
  // No one wrong field moves both the PSN and the MSN, and leaves the request with no other answer.
  const bool is_sound = out.findings.may_miss() &&
                        messages_counted_by(*response.frame) > message_ends_.size() &&
                        (response.next == nullptr || response.next->at > response.at);
  const auto may_be_earlier = [&](const FrameInfo& request) {
    const bool is_coarse = time % 1_us == Time{} && request.time % 1_us == Time{};
    return request.number < response.frame->number ||
           request.time <= time + (is_coarse || is_sound ? 2_us : Time{});
  };
  for (Upcoming* each = requests_.first; each != nullptr && response.at >= frontier_ &&
                                         each->at == frontier_ && may_be_earlier(*each->frame);
       each = each->next) {
    Sighting sighting = sighting_of(*each, out.findings);
    sighting.time = time;
    each->was_sent = each->has_arrived = true;
    send_request(std::move(sighting), out);
  }
}

bool StreamReading::answers_unseen(const Upcoming& response) const {
  const FrameInfo& frame = *response.frame;
  const bool goes_on = unseen_until_ > frontier_ && !frame.opcode().first;
  if (response.at < unseen_until_ || goes_on) {
    return true;
  }
  if (response.at >= frontier_ + farthest_unseen || damaged_ == frontier_) {
    return false;
  }
  // No one wrong field moves both the PSN and the MSN beyond all that was seen.
  const std::uint32_t counted = messages_counted_by(frame);
  const bool counts_unseen = counted > message_ends_.size();
  if (frame.is_nak() && response.at == frontier_) {
    const bool counts_all = counted >= message_ends_.size();
    return frame.headers().aeth.syndrome == Syndrome::sequence_error
               ? requests_.first != nullptr && requests_.first->at > frontier_
               : counts_all;
  }
  const Upcoming* next = requests_.first;
  while (next != nullptr && next->was_sent) {
    next = next->next;
  }
  // A requester that goes back shows nothing of how far it had come.
  if (next != nullptr && next->at >= std::max(frontier_, unseen_until_) && !frame.is_nak()) {
    // A READ is asked for again at once if its data are lost or come out of order.
    const bool may_be_resend =
        frame.opcode().payload || (next->frame->time >= frame.time + least_wait_of(connection_) &&
                                   is_answered_again(response));
    return next->at > response.at || (counts_unseen && may_be_resend);
  }
  return counts_unseen || is_mid_message_ || unseen_until_ > frontier_ ||
         (answered_ >= frontier_ && frame.headers().opcode != Opcode::rc_ack);
}

bool StreamReading::is_late(const Upcoming& response) const {
  const FrameInfo& frame = *response.frame;
  const bool was_sent_earlier =
      !frame.opcode().aeth || !msn_ || msn_->distance_from(frame.headers().aeth.msn) < Msn::window;
  // A NAK covers the data just before its PSN, and may overtake those too.
  const bool trails_nak = last_nak_ > 0 && frame.headers().opcode != Opcode::rc_ack &&
                          last_nak_ == newest_answer_.frame;
  if (covered_by(response) >= answered_ + (trails_nak ? 1 : 0) || response.at < 0 ||
      !was_sent_earlier) {
    return false;
  }
  const bool is_first_seen = std::ranges::count(responses_.recent, response.at, &Recent::at) == 0;
  if (frame.headers().opcode != Opcode::rc_ack) {
    return is_first_seen && went_back_ < newest_answer_.frame;
  }
  // Amid a recovery, a responder rightly names one PSN several times.
  return frame.time <= newest_answer_.time + longest_ack_delay &&
         (is_first_seen || went_back_ > 0 || last_nak_ > 0 || frame.is_nak());
}

void StreamReading::note_answer(const Upcoming& response, Position at) {
  const FrameInfo& frame = *response.frame;
  const Position covered = covered_by(response) + (at - response.at);
  responses_.remember(response);
  last_response_ = frame.number;
  last_nak_ = frame.is_nak() ? frame.number : last_nak_;
  const bool has_more =
      frame.opcode().operation == wire::Operation::read_response && !frame.opcode().last;
  next_data_ = has_more ? std::optional(covered) : std::nullopt;
  if (covered <= answered_ || covered > frontier_) {
    return;
  }
  answered_ = covered;
  newest_answer_ = {.frame = frame.number, .time = frame.time};
  msn_ = frame.opcode().aeth ? frame.headers().aeth.msn : msn_;
  while (!message_ends_.empty() && message_ends_.front() <= covered) {
    message_ends_.pop();
  }
}

}  // namespace nim::replay
