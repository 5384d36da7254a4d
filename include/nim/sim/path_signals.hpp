// What a congestion control can learn of its path. Sizes are wire bytes, with preamble and gap.
// A packet is in flight from when the engine begins it until a receipt tells of it.
#pragma once

#include <cstdint>

#include "nim/sim/units.hpp"
#include "nim/wire/delivery.hpp"

namespace nim::sim {

/// What the estimates of a round trip take for a packet of 4 KiB and its receipt, with preambles.
inline constexpr Bytes full_packet_on_wire = 4194_B;
inline constexpr Bytes receipt_on_wire = 106_B;

struct PathFacts {
  Rate line_rate = 400_Gbps;
  Bytes packet;      ///< A full one of this QP.
  Bytes mtu;         ///< Its payload.
  Time base_rtt;     ///< `nim.cc.base_rtt`: an idle round trip over the longest path.
  Time fetch_delay;  ///< `nim.cc.fetch_delay`: a packet is in flight this long before it leaves.
  bool trims = false;

  /// What must be in flight to fill an idle path with this round trip.
  [[nodiscard]] double bandwidth_delay(Time rtt) const {
    return static_cast<double>(line_rate.value) / 8 *
           static_cast<double>((rtt + fetch_delay).value) /
           static_cast<double>(picoseconds_per_second);
  }
};

/// One receipt.
struct RoundTripSample {
  Time sent_at;        ///< When the packet that drew it left.
  Time rtt;            ///< From then until the engine took the receipt.
  Bytes acknowledged;  ///< That no earlier receipt had told of.
  Bytes in_flight;     ///< Less those.
  bool marked = false;
  wire::Telemetry telemetry;  ///< No hop unless the algorithm is `hpcc`.
};

struct LossReport {
  enum class Kind : std::uint8_t {
    trimmed,
    missing,  ///< Later packets have arrived, or the peer has sent a NAK.
    timeout,  ///< Nothing has been heard for an ACK timeout.
  };

  Kind kind{};
  Bytes bytes;
  Bytes in_flight;  ///< Less those.
  Time rtt;         ///< Of a trimmed packet's headers.
};

}  // namespace nim::sim
