// The choice of a congestion control. See docs/develop/adding-a-congestion-control.md.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "nim/rdma/cc/dcqcn.hpp"
#include "nim/rdma/cc/hpcc.hpp"
#include "nim/rdma/cc/nscc.hpp"
#include "nim/rdma/cc/qcn.hpp"
#include "nim/rdma/cc/timely.hpp"
#include "nim/wire/spelling.hpp"

namespace nim::rdma::cc {

enum class Algorithm : std::uint8_t { dcqcn, qcn, hpcc, timely, nscc, none };  // `none` stays last.

/// Its keys are under this name.
[[nodiscard]] inline std::string_view name_of(Algorithm algorithm) {
  return spelling_among<static_cast<std::size_t>(Algorithm::none) + 1>(algorithm);
}

struct Config {
  Algorithm algorithm = Algorithm::dcqcn;
  /// If set, it reacts in place of `algorithm`'s own rules, to the same notifications.
  RateControlMaker own_algorithm;
  std::optional<Bytes> own_state;  ///< What that adds to a QP's context; by default `algorithm`'s.
  std::uint32_t cnp_priority = 6;
  Time pacing_slack = 1_us;
  Bytes pacing_burst = 17_KiB;
  std::optional<Time> base_rtt;
  std::optional<Time> fetch_delay;
  Cycles sample_cycles{4};
  DcqcnConfig dcqcn;
  QcnConfig qcn;
  HpccConfig hpcc;
  TimelyConfig timely;
  NsccConfig nscc;

  /// QCN takes the CNMs of switches, and any other that does not measure its path takes CNPs.
  [[nodiscard]] bool heeds(Notification::Kind kind) const {
    return algorithm != Algorithm::none && !measures_path() &&
           (algorithm == Algorithm::qcn) == (kind == Notification::Kind::cnm);
  }
  /// These learn from receipts.
  [[nodiscard]] bool measures_path() const {
    return algorithm == Algorithm::hpcc || algorithm == Algorithm::timely ||
           algorithm == Algorithm::nscc;
  }
  [[nodiscard]] bool wants_telemetry() const { return algorithm == Algorithm::hpcc; }
  /// Beyond the datasheet's context, which has room for DCQCN or QCN.
  [[nodiscard]] Bytes state_size() const;
  /// The floor that a key sets for `algorithm`, if any does.
  [[nodiscard]] std::optional<Rate> min_rate() const;
  [[nodiscard]] std::unique_ptr<RateControl> make(Rate line_rate) const;
  void declare(Parameters p) {
    p.add_choice("algorithm", algorithm,
                 {{"dcqcn", Algorithm::dcqcn},
                  {"qcn", Algorithm::qcn},
                  {"hpcc", Algorithm::hpcc},
                  {"timely", Algorithm::timely},
                  {"nscc", Algorithm::nscc},
                  {"none", Algorithm::none}},
                 Origin::datasheet,
                 "Congestion control; only dcqcn answers an ECN mark with a CNP");
    p.add("cnp_priority", cnp_priority, {0, 7}, Origin::measured,
          "Priority of CNPs and receipts, sent as DSCP 8 x priority");
    p.add("pacing_slack", pacing_slack, {0_ns, 1_s}, Origin::assumed,
          "How far a paced QP that was kept waiting may catch up");
    p.add("pacing_burst", pacing_burst, {0_B, 16_MiB}, Origin::assumed,
          "Or this many bytes, if that is further; one grant lets it keep up beside unpaced QPs");
    p.add_optional("base_rtt", base_rtt, {100_ns, 1_s}, "auto", Origin::assumed,
                   "An idle round trip, for first windows and timers; auto is the longest path's");
    p.add_optional("fetch_delay", fetch_delay, {0_ns, 1_ms}, "auto", Origin::assumed,
                   "What windows allow for fetching a payload; auto is an idle host's time");
    p.add("sample_cycles", sample_cycles, {1_cycles, 10'000_cycles}, Origin::assumed,
          "Cycles that hpcc, timely or nscc takes over one receipt");
    dcqcn.declare(p.scope("dcqcn"));
    qcn.declare(p.scope("qcn"));
    hpcc.declare(p.scope("hpcc"));
    timely.declare(p.scope("timely"));
    nscc.declare(p.scope("nscc"));
  }
};

}  // namespace nim::rdma::cc
