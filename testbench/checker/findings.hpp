// Where violations go, and what was inferred of frames that a tap did not see.
#pragma once

#include <fmt/core.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "testbench/checker/checker.hpp"
#include "testbench/checker/idle_times.hpp"
#include "testbench/checker/packet.hpp"

namespace nim::checker {

/// A violation that has yet to count.
struct Breach {
  Violation violation;
  bool is_judged = true;

  template <class Value>
  [[nodiscard]] Breach&& of(const Value& expected, const Value& seen) && {
    violation.expected = fmt::format("{}", expected);
    violation.seen = fmt::format("{}", seen);
    return std::move(*this);
  }
};

/// A legal event that the tap did not show, and that explains a frame.
struct Inference {
  enum class Kind : std::uint8_t {
    request_missed,
    response_missed,
    lost_before_tap,
    lost_beyond_tap,
    repeated_by_link,
    reordered,
  };
  static constexpr std::size_t kind_count = 6;

  std::uint64_t frame = 0;
  Kind kind{};
  std::string text;
};

struct Findings {
  template <class... Args>
  [[nodiscard]] Breach breach(const Culprit& frame, Rule rule, fmt::format_string<Args...> detail,
                              Args&&... args) const {
    return {{.frame = frame.frame,
             .time_ps = frame.time_ps,
             .qp = frame.qp,
             .psn = frame.psn,
             .rule = rule,
             .detail = fmt::format(detail, std::forward<Args>(args)...),
             .connection = connection,
             .answered_frame = answered_frame},
            frame.is_judged};
  }
  template <class... Args>
  void add(const Culprit& frame, Rule rule, fmt::format_string<Args...> detail, Args&&... args) {
    add(breach(frame, rule, detail, std::forward<Args>(args)...));
  }
  void add(Breach breach);
  /// Adds what is held, if anything, and lets go of it.
  void confirm(std::optional<Breach>& held);
  void leave_open(std::string question) {
    if (open_question.empty()) {
      open_question = std::move(question);
    }
  }

  template <class... Args>
  void infer(std::uint64_t frame, Inference::Kind kind, fmt::format_string<Args...> text,
             Args&&... args) {
    constexpr std::size_t most_kept = 100;
    ++inferred.at(static_cast<std::size_t>(kind));
    if (inferences.size() < most_kept) {
      inferences.push_back({frame, kind, fmt::format(text, std::forward<Args>(args)...)});
    }
  }

  /// Frames may have been lost before the observer.
  [[nodiscard]] bool at_tap() const { return options.vantage >= Vantage::perfect_tap; }
  /// Frames may have arrived unseen.
  [[nodiscard]] bool may_miss() const { return options.vantage == Vantage::tap; }
  [[nodiscard]] bool on_bench() const { return options.vantage == Vantage::bench; }
  /// A frame that counts as delivered was acted on.
  [[nodiscard]] bool drops_nothing() const {
    return on_bench() || options.vantage == Vantage::perfect_tap;
  }
  /// How long a pause or a CNP may take to show in what its receiver sends. At a tap that is a
  /// round trip in a data centre, however long a device may otherwise hold a frame.
  [[nodiscard]] std::uint64_t feedback_delay_ps() const {
    constexpr std::uint64_t round_trip_ps = 50'000'000;
    return at_tap() ? round_trip_ps : options.device_delay_ps;
  }
  [[nodiscard]] bool judges_silence() const { return options.vantage != Vantage::simulation; }
  [[nodiscard]] bool covers() const { return options.coverage != nullptr; }

  Options options;
  std::vector<Violation> kept;
  std::uint64_t count = 0;
  std::array<std::uint64_t, rule_count> tolerated{};
  std::array<std::uint64_t, rule_count> waived{};
  std::vector<Inference> inferences;
  std::array<std::uint64_t, Inference::kind_count> inferred{};
  // Only on a bench.
  std::string open_question;  ///< The first thing that could not be judged.
  IdleTimes idle_times;

  std::uint64_t frames_judged = 0;
  /// Responses to requests that were not seen, and to those that are forgotten.
  std::uint64_t answers_to_unseen = 0;
  std::uint64_t answers_to_forgotten = 0;
  /// WRITEs of selective repeat that may have landed before an earlier change to the same bytes.
  std::uint64_t racing_writes = 0;

  /// Counts the frames of connections, in the order in which they are judged.
  std::uint64_t turn = 0;
  // Of the connection that is being judged; see `Violation`.
  std::uint64_t connection = 0;
  std::uint64_t answered_frame = 0;
};

/// A breach that one unseen event would explain. At a tap it counts only when it comes again.
class Doubt {
 public:
  /// Breaches with the same `place` are the same one again.
  void raise(Breach breach, Position place, Inference::Kind excuse, Findings& findings,
             unsigned needed = 2);
  void dispel() { *this = {}; }
  void dispel_at(Position place) {
    if (place_ == place) {
      dispel();
    }
  }

 private:
  std::optional<Breach> held_;
  std::optional<Position> place_;
  unsigned count_ = 0;
};

}  // namespace nim::checker
