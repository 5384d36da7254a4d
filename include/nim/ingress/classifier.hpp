// Gives a good frame its priority and its destination.
#pragma once

#include "nim/ingress/config.hpp"
#include "nim/sim/messages.hpp"

namespace nim::ingress {

[[nodiscard]] inline Priority priority_of(const wire::ParsedFrame& frame, Trust trust) {
  if (trust == Trust::dscp && frame.is_ip) {
    return {static_cast<std::uint8_t>(frame.route.dscp >> 3U)};
  }
  return frame.route.vlan ? frame.route.vlan->pcp : Priority{0};
}

[[nodiscard]] inline Destination destination_of(const wire::ParsedFrame& frame, Forwarding rule,
                                                const wire::MacAddress& own_mac) {
  const wire::MacAddress& target = frame.route.destination_mac;
  const bool unicast = (target[0] & 1U) == 0;
  if (rule == Forwarding::other_mac && unicast && target != own_mac) {
    return Destination::other_port;
  }
  if (frame.kind == wire::FrameKind::cnm || frame.kind == wire::FrameKind::receipt ||
      frame.kind == wire::FrameKind::trimmed) {
    return Destination::requester;
  }
  if (frame.kind == wire::FrameKind::roce) {
    return wire::info(frame.transport.opcode).is_response() ? Destination::requester
                                                            : Destination::responder;
  }
  return rule == Forwarding::non_roce ? Destination::other_port : Destination::raw_queue;
}

}  // namespace nim::ingress
