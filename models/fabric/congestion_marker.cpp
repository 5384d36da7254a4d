#include "models/fabric/congestion_marker.hpp"

namespace nim::fabric {

CongestionMarker::CongestionMarker(const Plan& plan, Place place)
    : place_(place),
      ecn_(plan.ecn_at(plan.port_at(place))),
      trim_queue_(plan.trim_queue_at(plan.port_at(place))),
      points_(plan.qcn ? priority_count : 0, {plan.config.qcn, plan.port_at(place).link.rate}) {}

void CongestionMarker::add_record(Frame& frame, wire::HopRecord hop) const {
  // The ports of one switch all differ, up to 256 of them.
  hop.port = static_cast<std::uint8_t>(sim::scramble(place_.at.value) + place_.port.value);
  frame.add_hop_record(hop);
}

std::optional<Frame> CongestionMarker::cnm_for(const Frame& frame, Priority priority, Bytes queued,
                                               const wire::MacAddress& source,
                                               sim::RandomStream& random) {
  const Bytes size = frame.length_with_fcs();
  std::optional<wire::Cnm> fields = points_[priority.value].on_frame(size, queued + size, random);
  if (!fields) {
    return std::nullopt;
  }
  fields->source = source;
  fields->priority = sim::EtsConfig::notification_priority;
  fields->sampled_priority = priority;
  fields->congestion_point = (std::uint64_t{place_.at.value} << 32U) |
                             (std::uint64_t{place_.port.value} << 8U) | priority.value;
  Frame cnm{.length{wire::cnm_frame_bytes}};
  cnm.stored = sim::Payload::allocate(cnm.length);
  // It quotes the start of the payload, which a virtual one must first be given.
  wire::write_cnm_frame(cnm.stored.writable().first<wire::cnm_frame_bytes>(), *fields,
                        frame.as_captured().bytes());
  return cnm;
}

}  // namespace nim::fabric
