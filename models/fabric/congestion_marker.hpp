// How one egress port tells senders of its queues: by ECN marks, telemetry, trimming and CNMs.
#pragma once

#include <optional>
#include <vector>

#include "models/fabric/congestion_point.hpp"
#include "models/fabric/plan.hpp"
#include "nim/sim/frame.hpp"

namespace nim::fabric {

/// `queued` is what the frame's queue holds besides it.
class CongestionMarker {
 public:
  CongestionMarker(const Plan& plan, Place place);

  /// Returns whether it has marked the frame.
  [[nodiscard]] bool mark(Frame& frame, Bytes queued, sim::RandomStream& random) const {
    return ecn_.marks(queued, random) && frame.mark_congestion();
  }
  /// Signs the record, and adds it.
  void add_record(Frame& frame, wire::HopRecord hop) const;
  /// With trimming only.
  [[nodiscard]] bool calls_for_trim(Bytes queued) const { return queued > trim_queue_; }
  /// With QCN only, for each RoCE frame that joins a queue.
  [[nodiscard]] std::optional<Frame> cnm_for(const Frame& frame, Priority priority, Bytes queued,
                                             const wire::MacAddress& source,
                                             sim::RandomStream& random);

 private:
  Place place_;
  sim::EcnConfig ecn_;
  Bytes trim_queue_;
  std::vector<CongestionPoint> points_;
};

}  // namespace nim::fabric
