#include "testbench/tools/replay/replay.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "nim/sim/input_error.hpp"
#include "testbench/capture/source.hpp"
#include "testbench/report/counted.hpp"
#include "testbench/system/boots.hpp"
#include "testbench/tools/replay/damage_census.hpp"
#include "testbench/tools/replay/frame_counts.hpp"
#include "testbench/tools/replay/ladders.hpp"
#include "testbench/tools/replay/passes.hpp"
#include "testbench/tools/replay/replay_report.hpp"
#include "testbench/tools/replay/side_file.hpp"
#include "testbench/tools/replay/tap_reading.hpp"

namespace nim::replay {
namespace {

using Json = nlohmann::ordered_json;

}  // namespace

struct Replay::State {
  State(scenario::Scenario scenario, const std::filesystem::path& capture, Options given)
      : source(capture),
        options(std::move(given)),
        max_frame(scenario.nodes.front().nim.ingress.max_frame),
        limit(scenario.run.limit.value_or(Time::never())) {
    if (scenario.nodes.front().host.setup.takes_time()) {
      throw InputError(
          "a capture does not show when its QPs were made; remove the costs in host.setup");
    }
    system::require_boots(scenario);
    findings.options = {
        .violations_kept = 10'000,
        .tolerate_soft_roce = !options.strict,
        .device_delay_ps = scenario.run.device_delay.value,
        .history = 256,  // As many READs as a responder can remember.
        .vantage = options.strict ? checker::Vantage::perfect_tap : checker::Vantage::tap,
        .link_rate_bps = scenario.link.rate.value,
        .waived = options.waived,
        .coverage = options.coverage};
    survey();
    require_usable();
    take_habits_from(scenario);
    drop_guessed_pairs(setup);
    skip_opening_repeats(FrameFeed(feed()), setup);
    if (options.side_file) {
      side_inputs = apply_side_file(*options.side_file, setup);
    }
    checker::Findings trial{findings.options};
    TapReading reading(feed(), setup, trial);
    infer(reading, setup);

    if (!options.infers_reordering) {
      responders_reorder = scenario.nodes.front().nim.reorder.mode != ReorderMode::off;
    } else if (std::ranges::any_of(setup.connections, &Connection::keeps_early)) {
      reorders = true;
      for (scenario::NodeConfig& node : scenario.nodes) {
        node.nim.reorder.mode = ReorderMode::buffer;
      }
    }
    model = std::make_unique<ModelRun>(scenario, setup, options, findings);
  }

  [[nodiscard]] FrameFeed::Settings feed(bool keeps_payload = false) const {
    return {source, options.lost, max_frame, keeps_payload};
  }

  void survey() {
    FrameFeed::Settings settings = feed();
    settings.depth = 4096;  // To the first response on a QP that is used again.
    settings.on_read = [this](const FrameInfo& frame, const capture::CapturedFrame& captured) {
      frame_counts.add(frame, captured);
      damage.add(frame, captured.bytes);
    };
    FrameFeed frames(settings);
    setup = discover(frames);
    frame_counts.truncation = frames.reader().truncation();
  }

  /// What the settings allow a requester. The model only responds, and in plain RoCEv2.
  void take_habits_from(scenario::Scenario& scenario) {
    for (scenario::NodeConfig& node : scenario.nodes) {
      Config& nim = node.nim;
      for (Connection& connection : setup.connections) {
        connection.probes |= nim.rdma.adaptive_retransmission;
        connection.sprays |= nim.multipath != rdma::Multipath::off;
      }
      is_made_plain |= nim.tracks_delivery();
      nim.rdma.recovery = rdma::RecoveryMode::go_back_n;
      nim.multipath = rdma::Multipath::off;
      nim.cc = nim.cc.measures_path() ? rdma::cc::Config{} : nim.cc;
    }
  }

  [[nodiscard]] bool has_delivery_headers() const {
    return std::ranges::any_of(setup.connections, &Connection::is_tracked);
  }

  /// Why the model's memory need not be the device's. Empty if it must be.
  [[nodiscard]] std::string_view doubt_on_memory() const {
    if (has_delivery_headers() && model->tally().unmatched_count > 0) {
      return "not all requests are acknowledged, so nothing shows which were carried out";
    }
    if (!frame_counts.shows_disorder) {
      return "";
    }
    if (findings.racing_writes > 0) {
      return "WRITEs to the same bytes were under way together, and may have landed in any order";
    }
    const bool has_failed = std::ranges::any_of(
        setup.connections, [](const Connection& each) { return each.is_tracked && each.refusal; });
    return has_failed ? "WRITEs beyond the request that failed may have landed" : "";
  }

  void require_usable() const {
    if (!frame_counts.has_roce) {
      throw InputError(fmt::format(
          "{}: there is no RoCEv2 in it; it holds {}{}", source.name(),
          frame_counts.frames == 0
              ? "no frames"
              : fmt::format("{} frames: {}", frame_counts.frames, frame_counts.other_contents()),
          frame_counts.truncation ? ", and is cut off" : ""));
    }
    if (!options.lost.empty() && *options.lost.rbegin() > frame_counts.frames) {
      throw InputError(fmt::format("--lost names frame {}, but {} holds {} frames",
                                   *options.lost.rbegin(), source.name(), frame_counts.frames));
    }
  }

  [[nodiscard]] Json crcs() const {
    Json all = Json::array();
    for (const auto& [name, region] : setup.regions) {
      if (!region.initial.empty()) {
        const auto crc = model->tally().lacks_requests || !doubt_on_memory().empty()
                             ? std::nullopt
                             : model->driver().crc_of(name.first, name.second);
        all.push_back({{"host", to_text(setup.hosts[name.first].address)},
                       {"key", name.second.value},
                       {"crc32", crc ? Json(fmt::format("{:#010x}", *crc)) : Json()}});
      }
    }
    return all;
  }

  void describe_delivery(Json& report) const {
    if (has_delivery_headers() || is_made_plain) {
      report["replay"]["assumed"].push_back(
          "the model gets the requests in order and answers them in plain RoCEv2, without delivery "
          "headers");
    }
    if (has_delivery_headers() && options.comparison != Comparison::content && has_run &&
        !report.contains("inconclusive")) {
      report["inconclusive"] =
          "the times of connections with delivery headers are not compared, as the model answers "
          "in plain RoCEv2; use --compare content";
    }
    const auto unpaired = std::ranges::count_if(setup.connections, [&](const Connection& each) {
      return each.is_ambiguous && !each.requester_qp && setup.hosts[each.responder].is_heard;
    });
    if (unpaired > 0 && has_run) {
      report["inconclusive"] = fmt::format(
          "with sprayed ports and like PSNs, nothing shows which responses belong to {}; give "
          "requester_qp in a side file",
          report::counted(static_cast<std::uint64_t>(unpaired), "connection"));
    }
    if (!report["replay"]["regions"].empty() && !doubt_on_memory().empty()) {
      report["warnings"].push_back(
          fmt::format("replay.regions has no CRCs: {}", doubt_on_memory()));
    }
  }

  capture::Source source;
  Options options;
  Bytes max_frame;
  Time limit;
  FrameCounts frame_counts;
  DamageCensus damage;
  Setup setup;
  std::optional<bool> responders_reorder;  ///< As the user has said.
  bool reorders = false;                   ///< As the capture shows.
  bool is_made_plain = false;
  std::vector<std::string> side_inputs;
  checker::Findings findings;
  std::unique_ptr<ModelRun> model;
  Judge::Tally tally;
  Json ladders = Json::array();
  std::optional<FrameNumber> stopped_at;
  bool interrupted = false;
  bool has_run = false;
};

Replay::Replay(const scenario::Scenario& scenario, const std::filesystem::path& capture,
               Options options)
    : state_(std::make_unique<State>(scenario, capture, std::move(options))) {}

Replay::~Replay() = default;

void Replay::run(const system::Observers& observers) {
  constexpr FrameNumber frames_per_step = 1024;
  State& state = *state_;
  Driver& driver = state.model->driver();
  driver.begin(observers.on_frame);
  Judge judge(state.setup, state.responders_reorder, state.findings);
  TapReading reading(state.feed(true), state.setup, state.findings);
  std::uint64_t frames = 0;
  while (const Sighting* const seen = reading.next()) {
    ++frames;
    state.interrupted = observers.should_stop && observers.should_stop();
    if (state.interrupted || driver.elapsed() >= state.limit) {
      state.stopped_at = seen->frame->number;
      break;
    }
    judge.add(*seen);
    state.model->add(*seen);
    if (observers.on_step && frames % frames_per_step == 0) {
      observers.on_step({driver.elapsed(), reading.fraction_read()});
    }
  }
  state.model->finish();
  state.tally = judge.finish();
  state.damage.report(state.findings);
  checker::put_in_frame_order(state.findings.kept);
  if (!state.interrupted) {
    state.ladders = ladders_of(state.findings.kept, state.feed(), state.setup);
  }
  state_->has_run = true;
}

Json Replay::measurements() {
  const State& state = *state_;
  const FrameCounts& counts = state.frame_counts;
  const char* const stop = state.interrupted ? "interrupted" : "limit";
  Json report{{"ending", state.stopped_at ? stop : "finished"},
              {"unfinished", Json::array()},
              {"warnings", Json::array()},
              {"replay", counts.counts()}};
  if (state.stopped_at) {
    report["unfinished"].push_back(fmt::format("the frames from number {} on", *state.stopped_at));
  }
  if (counts.truncation) {
    report["warnings"].push_back(*counts.truncation);
  }
  if (!counts.lost_non_roce.empty()) {
    report["warnings"].push_back(fmt::format("--lost {} has no effect: that is not RoCEv2",
                                             fmt::join(counts.lost_non_roce, ",")));
  }
  if (counts.datagrams > 0) {
    report["warnings"].push_back(fmt::format(
        "{} UD packets are checked as frames only; they reach neither the model nor a trace",
        counts.datagrams));
  }
  describe(state.findings, report);
  report["replay"]["ladders"] = state.ladders;
  describe(state.tally, report);
  describe(state.model->tally(), report);
  describe(state.setup, report);
  if (state.reorders) {
    report["replay"]["assumed"].push_back(
        R"(responders keep early packets, so the model has nim.reorder.mode = "buffer")");
  }
  if (counts.checksums_offloaded > 0) {
    report["replay"]["assumed"].push_back(
        fmt::format("a NIC fills in the IP checksum that is zero in {}",
                    report::counted(counts.checksums_offloaded, "frame")));
  }
  if (const std::string why = why_inconclusive(state.tally, counts.headless);
      state.has_run && !why.empty()) {
    report["inconclusive"] = why;
  }
  report["replay"]["regions"] = state.has_run ? state.crcs() : Json::array();
  state.describe_delivery(report);
  state.model->driver().measure(report);
  const std::uint64_t damaged = counts.defects.at(static_cast<std::size_t>(wire::Defect::bad_icrc));
  if (damaged > 0 && std::ranges::count(state.findings.kept, checker::Rule::systematic_damage,
                                        &checker::Violation::rule) == 0) {
    report["warnings"].push_back(
        fmt::format("{} with a bad ICRC, taken as damaged on the way; the first is frame {}",
                    report::counted(damaged, "frame"), counts.first_with_bad_icrc));
  }
  return report;
}

bool Replay::inferred_reordering() const { return state_->reorders; }

const std::vector<std::string>& Replay::side_inputs() const { return state_->side_inputs; }

std::string Replay::side_file() const { return to_side_file(state_->setup); }

void Replay::extract(const std::function<void(std::string_view)>& write) const {
  checker::Findings unused{state_->findings.options};
  TapReading reading(state_->feed(), state_->setup, unused);
  extract_trace(reading, state_->setup, write);
}

}  // namespace nim::replay
