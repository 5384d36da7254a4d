// What may go wrong on a link: at random, or to chosen frames.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "nim/sim/parameters.hpp"
#include "nim/wire/ids.hpp"

namespace nim::port {

struct RandomFaults {
  double loss = 0;
  double bit_error_rate = 0;
  double duplication = 0;
  Time skew{};
  double skew_share = 1;
  std::optional<Time> mean_time_up;
  Time mean_time_down = 100_us;

  [[nodiscard]] bool reorders() const { return duplication > 0 || skew > 0_ns; }
  [[nodiscard]] bool any() const {
    return loss > 0 || bit_error_rate > 0 || reorders() || mean_time_up.has_value();
  }

  void declare(Parameters p) {
    p.add("loss", loss, {0.0, 1.0}, Origin::assumed, "Chance that a frame is lost");
    p.add("bit_error_rate", bit_error_rate, {0.0, 1.0}, Origin::assumed,
          "Chance that a bit is wrong after FEC; the receiving MAC drops its frame");
    p.add("duplication", duplication, {0.0, 1.0}, Origin::assumed,
          "Chance that a frame arrives twice");
    p.add("skew", skew, {0_ns, 10_ms}, Origin::assumed,
          "Each frame but MAC control takes a further uniform 0 to skew, so frames reorder");
    p.add("skew_share", skew_share, {0.0, 1.0}, Origin::assumed,
          "Chance that a frame is skewed; the others are on time");
    p.add_optional("mean_time_up", mean_time_up, {1_us, 1000_s}, "none", Origin::assumed,
                   "Mean time until a link goes down, at random; none keeps it up");
    p.add("mean_time_down", mean_time_down, {1_ns, 1000_s}, Origin::assumed,
          "Mean time until it comes up again");
  }
};

enum class FaultAction : std::uint8_t { drop, corrupt, duplicate, delay, link_down };

/// `data` is any frame but MAC control, and `pfc` is a `pause` or a `resume`.
enum class FrameClass : std::uint8_t { data, ack, nak, pfc, pause, resume, receipt };

/// One `[[fault]]`. A field with no value matches any frame.
struct Fault {
  std::string name;
  FaultAction action = FaultAction::drop;
  std::optional<std::uint32_t> from = 0;  ///< With no value, the tester.
  std::optional<std::uint32_t> port;
  FrameClass frame = FrameClass::data;
  std::optional<std::uint32_t> opcode;
  std::optional<std::uint32_t> psn;
  std::optional<std::uint32_t> qp;
  std::uint64_t occurrence = 1;
  std::optional<std::uint64_t> count = 1;
  std::optional<Time> delay;
  Time start{};
  std::optional<Time> duration;

  [[nodiscard]] bool reorders() const {
    return action == FaultAction::duplicate || action == FaultAction::delay;
  }
  [[nodiscard]] bool needs_bth() const { return opcode || psn || qp; }
  [[nodiscard]] Time lateness() const {
    return delay.value_or(action == FaultAction::delay ? 2_us : 0_ns);
  }
  [[nodiscard]] Time end() const { return duration ? start + *duration : Time::never(); }

  void declare(Parameters p) {
    constexpr std::uint64_t most = 1'000'000'000'000;
    p.add_choice("action", action,
                 {{"drop", FaultAction::drop},
                  {"corrupt", FaultAction::corrupt},
                  {"duplicate", FaultAction::duplicate},
                  {"delay", FaultAction::delay},
                  {"link-down", FaultAction::link_down}},
                 Origin::assumed, "What happens to the frames it hits, or to the whole link");
    p.add_optional("from", from, {0, 19'999}, "tester", Origin::assumed,
                   "The node that sends the frames, or that is at one end of the link");
    p.add_optional("port", port, {0, 1}, "any", Origin::assumed,
                   "The port of that node; with any, each port counts its own frames");
    p.add_choice("frame", frame,
                 {{"data", FrameClass::data},
                  {"ack", FrameClass::ack},
                  {"nak", FrameClass::nak},
                  {"pfc", FrameClass::pfc},
                  {"pause", FrameClass::pause},
                  {"resume", FrameClass::resume},
                  {"receipt", FrameClass::receipt}},
                 Origin::assumed,
                 "Frames to match: data is all but MAC control, and pfc is a pause or a resume");
    p.add_optional("opcode", opcode, {0, 255}, "any", Origin::assumed,
                   "BTH opcode to match, by number or by a name such as RC_WRITE_LAST");
    p.add_optional("psn", psn, {0, Psn::modulus - 1}, "any", Origin::assumed, "PSN to match");
    p.add_optional("qp", qp, {0, 0xFFFFFF}, "any", Origin::assumed, "Destination QP to match");
    p.add("occurrence", occurrence, {1, most}, Origin::assumed, "The first match that it hits");
    p.add_optional("count", count, {1, most}, "all", Origin::assumed,
                   "How many matches in a row it hits");
    p.add_optional("delay", delay, {0_ns, 100_ms}, "auto", Origin::assumed,
                   "How late a delayed frame or a copy is; auto is 2 us, or none for a copy");
    p.add("start", start, {0_ns, 1000_s}, Origin::assumed,
          "When the link goes down, or when frames begin to match");
    p.add_optional("duration", duration, {1_ps, 1000_s}, "forever", Origin::assumed,
                   "How long that lasts");
  }
};

/// All that afflicts one direction of one link.
struct CableFaults {
  RandomFaults random;
  /// A cable applies them all: it does not read `from` or `port`.
  std::vector<Fault> exact;
  /// Cables that share this name go down at random together.
  std::string link = "link";
};

}  // namespace nim::port
