// The interface of a congestion control algorithm; see docs/model/congestion.md.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include "nim/sim/path_signals.hpp"
#include "nim/sim/units.hpp"

namespace nim::rdma::cc {

struct Notification {
  enum class Kind : std::uint8_t { cnp, cnm };
  Kind kind = Kind::cnp;
  std::uint8_t feedback = 0;  ///< Of a CNM: 1 to 63.
};

using sim::LossReport;
using sim::PathFacts;
using sim::RoundTripSample;

/// Sets the rate and the window of one QP, and goes when that is reset. It is made when the QP is
/// first notified, or under an algorithm that measures its path, first has something to send.
/// Calls come in order of their times.
class RateControl {
 public:
  virtual ~RateControl() = default;

  /// In wire bytes, preamble and gap included. The line rate or more means no pacing.
  [[nodiscard]] virtual Rate rate() const = 0;
  virtual void on_notification(Time /*now*/, Notification /*notification*/) {}
  virtual void on_sent(Time /*now*/, Bytes /*wire_bytes*/) {}

  // Only under an algorithm that measures its path.
  /// Comes first.
  virtual void on_path(Time /*now*/, const PathFacts& /*path*/) {}
  virtual void on_round_trip(Time /*now*/, const RoundTripSample& /*sample*/) {}
  virtual void on_packets_lost(Time /*now*/, const LossReport& /*loss*/) {}
  /// A packet may begin while fewer wire bytes than this are in flight, or none is.
  [[nodiscard]] virtual std::optional<Bytes> congestion_window() const { return std::nullopt; }

  /// When it wants `on_timer`, which must move this on. The call is given that time, but is made
  /// only once the rate is needed, so an idle QP's timers cost nothing.
  [[nodiscard]] virtual Time next_timer() const { return Time::never(); }
  virtual void on_timer(Time /*now*/) {}

  /// For the time series alone.
  [[nodiscard]] virtual std::optional<double> alpha(Time /*now*/) const { return std::nullopt; }
};

using RateControlMaker = std::function<std::unique_ptr<RateControl>(Rate line_rate)>;

}  // namespace nim::rdma::cc
