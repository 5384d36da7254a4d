// What the parts of one sender's copy of a flow are given.
#pragma once

#include <algorithm>
#include <cstdint>

#include "testbench/system/node.hpp"
#include "testbench/workloads/flow_config.hpp"
#include "testbench/workloads/flow_meter.hpp"
#include "testbench/workloads/life_book.hpp"

namespace nim::workloads {

/// Of every UD QP of a flow.
inline constexpr QueueKey flow_queue_key{0x11111111};

struct FlowEnd {
  system::Node& node;
  Qpn first_qp;  ///< The others follow in a row.

  [[nodiscard]] host::Verbs& verbs() const { return node.host.verbs; }
  [[nodiscard]] Qpn qp_of(std::size_t lane) const {
    return {first_qp.value + static_cast<std::uint32_t>(lane)};
  }
  /// A queue that stays under half full: beyond that, the module asks the host how far it has read.
  [[nodiscard]] host::CompletionQueue& create_cq(std::uint64_t outstanding,
                                                 host::Thread& poller) const {
    return verbs().create_cq(std::clamp<std::uint64_t>(4 * outstanding, 1U << 20U, 1ULL << 32U),
                             poller);
  }
};

/// The attributes of the lane's QP at `from`.
[[nodiscard]] Connection connection_between(const FlowConfig& config, const FlowEnd& from,
                                            const FlowEnd& to, std::size_t lane);

struct FlowSetup {
  const FlowConfig& config;
  FlowEnd requester;
  FlowEnd responder;
  sim::PayloadMode payload{};
  std::uint64_t stream = 0;  ///< Of its content; no other copy has the same.
  FlowMeter& meter;
  LifeBook& lives;
  DataCheck& data_check;
};

}  // namespace nim::workloads
