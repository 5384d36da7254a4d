#include "testbench/tools/replay/model_run.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "nim/sim/quantity_text.hpp"
#include "testbench/tools/replay/frame_counts.hpp"

namespace nim::replay {
namespace {

/// What one side may run ahead of the other, if that has stopped.
template <class Map>
void keep_bounded(Map& waiting) {
  if (std::cmp_greater(waiting.size(), farthest_unseen)) {
    waiting.erase(waiting.begin());
  }
}

}  // namespace

ModelRun::ModelRun(const scenario::Scenario& scenario, const Setup& setup, const Options& options,
                   checker::Findings& findings)
    : setup_(setup),
      options_(options),
      findings_(findings),
      lanes_(setup.connections.size()),
      driver_(scenario, setup, options,
              [this](std::size_t connection, const wire::ParsedFrame& answer, Time at_tap) {
                on_answer(connection, answer, at_tap);
              }) {}

ModelRun::Lane& ModelRun::lane_of(std::size_t connection) {
  std::unique_ptr<Lane>& lane = lanes_[connection];
  if (!lane) {
    lane = std::make_unique<Lane>();
  }
  return *lane;
}

void ModelRun::add(const Sighting& seen) {
  if (seen.connection && seen.frame->is_request()) {
    on_request(seen, *seen.connection);
  } else if (seen.connection) {
    on_response(seen, *seen.connection);
  }
}

void ModelRun::on_request(const Sighting& seen, std::size_t connection) {
  const Connection& captured = setup_.connections[connection];
  Lane& lane = lane_of(connection);
  const auto send = [&](const StoredFrame& frame) { driver_.send(frame, seen.time, connection); };
  lane.is_abandoned |= seen.unseen > farthest_unseen;
  tally_.lacks_requests |= seen.unseen > 0;
  // With delivery headers, the model need not keep what the captured responder does.
  bool is_taken = (captured.is_tracked ? seen.is_new : seen.arrives) && !lane.is_abandoned;
  if (seen.is_new) {
    lane.frontier = seen.at + span_of(seen.frame->headers(), captured.mtu);
    if (captured.has_responses) {
      lane.requests.push({seen.at, lane.frontier, seen.frame->number, seen.time});
    }
    if (std::cmp_greater(lane.requests.size(), farthest_unseen)) {
      lane.requests.pop();
    }
    if (captured.type == QpType::rc && findings_.may_miss() && !lane.is_abandoned) {
      is_taken = lane.filler.lead_up_to(seen, captured, send) && is_taken;
    }
  }
  if ((seen.is_sent && !seen.is_new) || seen.is_inferred || seen.unseen > 0) {
    lane.timed_from = lane.frontier;
  }
  if (is_taken && seen.frame->headers().delivery) {
    send(without_delivery_headers(*seen.frame));
  } else if (is_taken) {
    send(*seen.frame);
  }
}

void ModelRun::on_response(const Sighting& seen, std::size_t connection) {
  Lane& lane = lane_of(connection);
  const FrameInfo& frame = *seen.frame;
  const Position at = seen.at;
  if (frame.is_nak()) {
    lane.captured_naks.insert(at);
    keep_bounded(lane.captured_naks);
  }
  if (frame.is_nak() || at < lane.answered || at >= lane.frontier) {
    return;
  }
  lane.answered = at + 1;
  while (!lane.requests.empty() && lane.requests.front().end <= at) {
    lane.requests.pop();
  }
  if (!lane.requests.empty() && lane.requests.front().first == at && at >= lane.timed_from) {
    tally_.response_times.add(excess(seen.time, lane.requests.front().time));
  }
  const checker::Culprit response{frame.number, seen.time.value, frame.headers().destination_qp,
                                  frame.headers().psn};
  if (at >= lane.timed_from && at >= lane.answers_end) {
    lane.captured.emplace_hint(lane.captured.end(), at, response);
    keep_bounded(lane.captured);
  } else if (at >= lane.timed_from) {
    const auto answer = lane.answers.find(at);
    compare(connection, response, answer == lane.answers.end() ? nullptr : &answer->second);
  }
  lane.answers.erase(lane.answers.begin(), lane.answers.upper_bound(at));
}

void ModelRun::on_answer(std::size_t connection, const wire::ParsedFrame& answer, Time at_tap) {
  const Connection& captured = setup_.connections[connection];
  const wire::TransportHeaders& headers = answer.transport;
  Lane& lane = lane_of(connection);
  const Position at = captured.position_of(headers.psn, lane.frontier);
  if (!captured.has_responses) {
    return;
  }
  if (headers.opcode == wire::Opcode::rc_ack && !wire::is_ack(headers.aeth.syndrome)) {
    lane.naks.try_emplace(at, lane.requests.empty() ? 0 : lane.requests.back().frame);
    keep_bounded(lane.naks);
    return;
  }
  if (at < lane.answers_end) {
    return;
  }
  lane.answers_end = at + 1;
  const Answer own{headers.opcode, at_tap};
  while (!lane.captured.empty() && lane.captured.begin()->first <= at) {
    const auto waiting = lane.captured.extract(lane.captured.begin());
    compare(connection, waiting.mapped(), waiting.key() == at ? &own : nullptr);
  }
  if (at >= lane.answered) {
    lane.answers.emplace_hint(lane.answers.end(), at, own);
    keep_bounded(lane.answers);
  }
}

void ModelRun::compare(std::size_t connection, const checker::Culprit& response,
                       const Answer* answer) {
  using checker::Rule;
  const bool by_cycle = options_.comparison == Comparison::cycle;
  findings_.connection = 0;
  if (setup_.connections[connection].is_tracked) {
    return;  // The model has had neither its headers nor its losses.
  }
  if (answer == nullptr) {
    if (by_cycle) {
      findings_.add(response, Rule::response_time,
                    "a response with a PSN that the model leaves out");
    }
    return;
  }
  if (options_.timing != Timing::captured || options_.speed != 1) {
    return;
  }
  // A capture's times are cut to whole nanoseconds.
  const Time own = 1_ns * (answer->time / 1_ns);
  const Time seen{response.time_ps};
  const Time error = std::max(own, seen) - std::min(own, seen);
  tally_.time_errors.add(error);
  const Time cycle =
      sim::Clock(driver_.config_of(setup_.connections[connection].responder).nim.clock)
          .edge(1_cycles);
  if (options_.comparison != Comparison::content &&
      (by_cycle ? error >= cycle : error > options_.tolerance)) {
    findings_.add(findings_
                      .breach(response, Rule::response_time, "it must leave {} the model's",
                              by_cycle ? "in the same cycle as"
                                       : "within " + nim::to_text(options_.tolerance) + " of")
                      .of(fmt::format("{} ns", own / 1_ns), fmt::format("{} ns", seen / 1_ns)));
  }
}

void ModelRun::add_unmatched(std::size_t connection, Position at, std::string opcode,
                             FrameNumber request) {
  constexpr std::size_t most_listed = 100;
  const Connection& captured = setup_.connections[connection];
  if (++tally_.unmatched_count <= most_listed) {
    tally_.unmatched.push_back(
        {captured.responder_qp, captured.psn_at(at), std::move(opcode), request});
  }
}

void ModelRun::finish() {
  driver_.drain();
  driver_.end();
  for (std::size_t connection = 0; connection < lanes_.size(); ++connection) {
    Lane& lane = lane_of(connection);
    for (const auto& [at, response] : lane.captured) {
      compare(connection, response, nullptr);
    }
    for (const auto& [at, request] : lane.naks) {
      if (!lane.captured_naks.contains(at)) {
        add_unmatched(connection, at, "NAK", request);
      }
    }
    for (const auto& [at, answer] : lane.answers) {
      while (lane.requests.size() > 1 && lane.requests.front().end <= at) {
        lane.requests.pop();
      }
      add_unmatched(connection, at, name_of(answer.opcode),
                    lane.requests.empty() ? 0 : lane.requests.front().frame);
    }
  }
}

}  // namespace nim::replay
