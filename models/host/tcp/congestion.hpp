// How the congestion window grows and shrinks. It counts segments, as Linux does.
#pragma once

#include <cstdint>
#include <limits>
#include <memory>

#include "models/host/tcp/config.hpp"

namespace nim::host::tcp {

struct Window {
  double cwnd = 0;
  double ssthresh = std::numeric_limits<double>::infinity();
};

enum class Signal : std::uint8_t { mark, loss, timeout };

/// By itself it is Reno (RFC 5681).
class CongestionControl {
 public:
  CongestionControl() = default;
  CongestionControl(const CongestionControl&) = delete;
  CongestionControl& operator=(const CongestionControl&) = delete;
  virtual ~CongestionControl() = default;

  /// Slow start, and beyond `ssthresh` congestion avoidance. `segments` have just been delivered.
  void grow(Window& window, double segments, Time now, Time round_trip);
  /// The new `ssthresh`.
  [[nodiscard]] double back_off(const Window& window, Signal signal);

  /// An ACK for which the window must not grow, as it was not in full use.
  virtual void rest(Time /*now*/) {}
  /// Every ACK. `ends_window` is true once in each round trip.
  virtual void observe(Bytes /*delivered*/, bool /*is_marked*/, bool /*ends_window*/) {}
  /// The last backing off was for nothing.
  virtual void undo() {}

 private:
  virtual void avoid_congestion(Window& window, double segments, Time now, Time round_trip);
  [[nodiscard]] virtual double share_kept(const Window& /*window*/, Signal /*signal*/) {
    return 0.5;
  }
};

[[nodiscard]] std::unique_ptr<CongestionControl> make_congestion_control(Algorithm algorithm);

}  // namespace nim::host::tcp
