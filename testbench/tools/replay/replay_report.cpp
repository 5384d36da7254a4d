#include "testbench/tools/replay/replay_report.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "nim/wire/spelling.hpp"
#include "testbench/report/counted.hpp"
#include "testbench/workloads/common/figures.hpp"

namespace nim::replay {
namespace {

using Json = nlohmann::ordered_json;
using checker::Rule;
using wire::Syndrome;

constexpr std::size_t most_listed = 100;

std::string_view cause_of(const Refusal& refusal, const Connection& connection,
                          const Setup& setup) {
  if (refusal.syndrome == Syndrome::remote_access_error) {
    const auto region = setup.regions.find({connection.responder, refusal.key});
    return region != setup.regions.end() && region->second.stated
               ? ""
               : "the key was not valid for that request";
  }
  if (refusal.operation != wire::Operation::send) {
    return refusal.syndrome == Syndrome::invalid_request
               ? "the QP does not allow that operation, unless it has carried one out"
               : "the responder failed inside";
  }
  if (connection.receive_size) {
    return "";
  }
  const bool is_faulty =
      refusal.syndrome == Syndrome::remote_operational_error && refusal.at == refusal.message_start;
  return is_faulty ? "that SEND's receive had a bad key" : "that SEND's receive was too short";
}

std::vector<std::string> assumptions_of(const Connection& connection, const Setup& setup) {
  std::vector<std::string> all;
  if (!connection.unready.empty()) {
    const auto& [position, frame] = *connection.unready.begin();
    all.push_back(fmt::format("{} PSNs found no receive; the first is {}, until frame {}",
                              connection.unready.size(), connection.psn_at(position).value(),
                              frame));
  }
  if (const auto& refusal = connection.refusal) {
    if (const std::string_view cause = cause_of(*refusal, connection, setup); !cause.empty()) {
      all.push_back(fmt::format("frame {} is a NAK because {}", refusal->frame, cause));
    }
  }
  if (connection.first_msn.value_or(Msn{}) != Msn{}) {
    all.push_back(fmt::format("the capture begins in mid-connection, at MSN {}",
                              connection.first_msn.value_or(Msn{}).value()));
  }
  if (!connection.requests_in_order || !connection.responses_in_order) {
    all.emplace_back(
        "its frames are reordered before the tap, so the rules on order and on the causes of "
        "resends do not apply");
  }
  if (!connection.first_msn && connection.has_responses) {
    all.emplace_back("the first MSN that is judged is right");
  }
  if (connection.counts_reads_early) {
    all.emplace_back("the responder's MSN may take in READs that it has yet to answer");
  }
  return all;
}

std::string hint_for(const checker::Violation& violation, const checker::Findings& findings) {
  if (is_soft_roce_departure(violation.rule)) {
    return "Soft-RoCE is known to do this; it is tolerated without --strict";
  }
  switch (violation.rule) {
    case Rule::read_data:
    case Rule::atomic_data:
      return R"(if the host's software changes this memory, give it memory_changes = "always" in a side file)";
    case Rule::damaged_response:
      return fmt::format("if it was damaged on the way, give --lost {}", violation.frame);
    case Rule::nak_without_gap:
      return findings.may_miss() ? ""
                                 : "if that request was lost beyond the tap, name it with --lost";
    case Rule::resend_without_cause:
    case Rule::retries_exceeded:
      return "if the requester probes before its timeout, give --set "
             "nim.rdma.adaptive_retransmission=true";
    case Rule::source_port_changed:
      return "if the sender sprays, give --set nim.multipath=spray";
    case Rule::pause_ignored:
    case Rule::cnp_ignored:
      return fmt::format("if the sender is set up so, give --waive {}", name_of(violation.rule));
    default:
      return "";
  }
}

Json mismatch_of(const checker::Violation& violation, const checker::Findings& findings) {
  const checker::RuleText text = text_of(violation.rule);
  const bool has_values = !violation.expected.empty();
  // Which address is wrong is all its detail.
  const bool is_stray = violation.rule == Rule::response_address;
  return {{"frame", violation.frame},
          {"time_ns", violation.time_ps / 1000},
          {"qp", violation.qp.value},
          {"psn", violation.psn.value()},
          {"field", is_stray ? std::string_view(violation.detail) : text.field},
          {"expected", has_values ? std::string_view(violation.expected) : text.expects},
          {"seen", has_values ? violation.seen : violation.detail},
          {"rule", name_of(violation.rule)},
          {"hint", hint_for(violation, findings)},
          {"rule_expects", text.expects},
          {"detail", violation.detail},
          {"follows", violation.follows == 0 ? Json() : Json(violation.follows)}};
}

Json counts_by_rule(std::span<const std::uint64_t> counts) {
  Json named = Json::object();
  for (std::size_t rule = 0; rule < counts.size(); ++rule) {
    if (counts[rule] > 0) {
      named[std::string(name_of(static_cast<Rule>(rule)))] = counts[rule];
    }
  }
  return named;
}

std::uint64_t total_not_judged(const Judge::Tally& tally) {
  std::uint64_t total = 0;
  for (const auto& [reason, count] : tally.not_judged) {
    total += count;
  }
  return total;
}

}  // namespace

void describe(const Setup& setup, Json& report) {
  Json& replay = report["replay"];
  replay["hosts"] = replay["connections"] = replay["assumed"] = Json::array();
  for (const Host& host : setup.hosts) {
    replay["hosts"].push_back({{"address", to_text(host.address)}});
  }
  const auto unstated =
      std::ranges::count_if(setup.regions, [](const auto& entry) { return !entry.second.stated; });
  if (unstated > 0) {
    replay["assumed"].push_back(
        fmt::format("{} valid for the requests that were not refused",
                    unstated == 1 ? "1 key is" : fmt::format("{} keys are", unstated)));
  }
  if (std::ranges::any_of(setup.connections, &Connection::takes_receives)) {
    replay["assumed"].push_back(
        "a receive was posted wherever the responder did not say otherwise");
  }
  replay["connection_count"] = setup.connections.size();
  for (const Connection& connection : setup.connections) {
    const std::string responder = to_text(setup.hosts[connection.responder].address);
    for (const std::string& assumption : assumptions_of(connection, setup)) {
      if (replay["assumed"].size() < most_listed) {
        replay["assumed"].push_back(fmt::format("QP {:#x} of {}: {}", connection.responder_qp.value,
                                                responder, assumption));
      }
    }
    if (replay["connections"].size() < most_listed) {
      const std::optional<Qpn> known = connection.requester_qp;
      const Json requester_qp = known ? Json(known->value) : Json();
      replay["connections"].push_back(
          {{"requester", to_text(setup.hosts[connection.requester].address)},
           {"requester_qp", requester_qp},
           {"responder", responder},
           {"responder_qp", connection.responder_qp.value},
           {"transport", connection.type == QpType::rc ? "rc" : "uc"},
           {"mtu", connection.mtu.value},
           {"first_psn", connection.first_psn.value()},
           {"from_cm", connection.from_cm}});
    }
  }
  if (const auto silent = std::ranges::count_if(
          setup.connections,
          [](const Connection& each) { return each.type == QpType::rc && !each.has_responses; });
      silent > 0) {
    report["warnings"].push_back(fmt::format(
        "no response was found for {} RC connections, so only their requests are judged", silent));
  }
  if (const auto blind = std::ranges::count_if(setup.connections, &Connection::is_blind);
      blind > 0) {
    report["warnings"].push_back(fmt::format(
        "the snap length cuts into the headers of {} connections, which are not judged; 128 B is "
        "enough, or 192 B with delivery headers",
        blind));
  }
}

void describe(const checker::Findings& findings, Json& report) {
  Json& replay = report["replay"];
  replay["mismatch_count"] = findings.count;
  replay["mismatches"] = replay["inferences"] = Json::array();
  for (const checker::Violation& violation : findings.kept) {
    replay["mismatches"].push_back(mismatch_of(violation, findings));
  }
  replay["tolerated"] = counts_by_rule(findings.tolerated);
  replay["waived"] = counts_by_rule(findings.waived);
  using checker::Inference;
  const auto name = [](Inference::Kind kind) {
    return std::string(spelling_among<Inference::kind_count>(kind));
  };
  for (std::size_t kind = 0; kind < Inference::kind_count; ++kind) {
    replay["inferred"][name(static_cast<Inference::Kind>(kind))] = findings.inferred.at(kind);
  }
  for (const Inference& inference : findings.inferences) {
    // An excuse that a later frame has disproved.
    if (!std::ranges::binary_search(findings.kept, inference.frame, {},
                                    &checker::Violation::frame)) {
      replay["inferences"].push_back(
          {{"frame", inference.frame}, {"kind", name(inference.kind)}, {"text", inference.text}});
    }
  }
}

void describe(const Judge::Tally& tally, Json& report) {
  Json& replay = report["replay"];
  const std::uint64_t not_judged = total_not_judged(tally);
  replay["responses_compared"] = tally.responses_compared;
  replay["not_judged"] = tally.not_judged;
  replay["responses_not_judged"] = not_judged;
  replay["data_bytes_compared"] = tally.data_bytes_compared;
  if (not_judged > 0) {
    report["warnings"].push_back(fmt::format("{} not judged; replay.not_judged says why",
                                             report::counted(not_judged, "response")));
  }
  if (tally.times_forgotten > 0) {
    report["warnings"].push_back(fmt::format(
        "the record of memory was full {} times and began afresh, so some data were not compared",
        tally.times_forgotten));
  }
}

void describe(const ModelRun::Tally& tally, Json& report) {
  Json& replay = report["replay"];
  replay["responses_unmatched"] = tally.unmatched_count;
  replay["unmatched"] = Json::array();
  for (const ModelRun::Unmatched& response : tally.unmatched) {
    replay["unmatched"].push_back({{"responder_qp", response.responder_qp.value},
                                   {"psn", response.psn.value()},
                                   {"opcode", response.opcode},
                                   {"request_frame", response.request}});
  }
  replay["captured_response_ns"] = workloads::summarise_ns(tally.response_times);
  replay["time_error_ns"] = workloads::summarise_ns(tally.time_errors);
  if (!tally.unmatched.empty()) {
    const ModelRun::Unmatched& first = tally.unmatched.front();
    report["warnings"].push_back(
        fmt::format("the capture lacks {} that the model sends; the first is {} with PSN {}, "
                    "to frame {}",
                    report::counted(tally.unmatched_count, "response"), first.opcode,
                    first.psn.value(), first.request));
  }
}

std::string why_inconclusive(const Judge::Tally& tally, std::uint64_t headless) {
  if (!tally.unexplained.empty()) {
    return fmt::format(
        "frame {} and the requests after it get no answer, and nothing shows whether an end or the "
        "link has stopped",
        tally.unexplained.front().frame);
  }
  constexpr std::uint64_t most_unjudged_for_each = 9;
  if (total_not_judged(tally) + headless <= tally.responses_compared * most_unjudged_for_each) {
    return "";
  }
  std::vector<std::string> reasons;
  reasons.reserve(tally.not_judged.size() + 1);
  for (const auto& [reason, count] : tally.not_judged) {
    reasons.push_back(fmt::format("{} with {}", report::counted(count, "response"), reason));
  }
  if (headless > 0) {
    reasons.push_back(report::counted(headless, "frame") + " cut short of a whole BTH");
  }
  return fmt::format(
      "{} judged: {}",
      tally.responses_compared == 0 ? "no response was" : "under a tenth of the responses were",
      fmt::join(reasons, ", "));
}

}  // namespace nim::replay
