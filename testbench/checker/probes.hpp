// Tells a requester's probes from its going back. A step back may begin as a probe does, so which
// it was shows only in the packet that follows.
#pragma once

#include <algorithm>
#include <vector>

#include "testbench/checker/request_log.hpp"

namespace nim::checker {

class Probes {
 public:
  struct Progress {
    Position heard = 0;   ///< The oldest unacknowledged packet is no newer than this.
    Position cursor = 0;  ///< What follows the last packet that was surely no probe.
  };

  /// Whether the request at `at` may be a probe: the oldest or the newest, asking for an ACK.
  [[nodiscard]] bool takes(const Packet& packet, Position at, Progress progress,
                           const FlowContext& flow) {
    if (!flow.requester.probes || at >= flow.log.next() || !packet.headers.ack_request ||
        packet.opcode->transport != wire::Transport::rc) {
      return false;
    }
    const bool is_newest =
        at + span_of(packet.headers, flow.mtu) == flow.log.next() || at + 1 == progress.cursor;
    if (at > progress.heard && !is_newest) {
      return false;
    }
    if (at <= progress.heard || at == progress.cursor || may_follow(at)) {
      constexpr std::size_t most_kept = 64;
      sequels_.erase(sequels_.begin(), sequels_.begin() + (sequels_.size() == most_kept ? 1 : 0));
      sequels_.push_back(at + span_of(packet.headers, flow.mtu));
    }
    return true;
  }

  /// Whether `at` comes next if one of the packets that were taken was no probe.
  [[nodiscard]] bool may_follow(Position at) const { return std::ranges::count(sequels_, at) > 0; }
  /// Where a step back to `at` began, if those that were taken were its first packets.
  [[nodiscard]] Position start_of_step(Position at) const {
    return may_follow(at) ? std::ranges::min(sequels_) - 1 : at;
  }
  /// A packet that is none has shown where the requester stands.
  void settle() { sequels_.clear(); }

  /// Under go-back-N the probe for a READ or atomic is a step back, which an answer may cut short.
  [[nodiscard]] static bool may_go_back(const Packet& packet, Position to,
                                        const FlowContext& flow) {
    return flow.requester.probes && !packet.headers.is_selective() &&
           std::ranges::any_of(flow.log.messages(), [to](const Message& each) {
             return each.fetches() && each.first <= to;
           });
  }

 private:
  std::vector<Position> sequels_;
};

}  // namespace nim::checker
