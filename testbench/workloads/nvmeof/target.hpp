// A target, on either transport: it gives initiators their queues, and serves those from its media.
#pragma once

#include <memory>
#include <vector>

#include "testbench/workloads/nvmeof/initiator_queue.hpp"
#include "testbench/workloads/nvmeof/media.hpp"

namespace nim::workloads::nvmeof {

/// It stays where it is, as its queues point at it.
class Target : boost::noncopyable {
 public:
  Station& station;
  Media media;

  explicit Target(Station& own) : station(own), media(own.setup().config.media) {}
  virtual ~Target() = default;

  /// The initiator's end of a queue to this target, which is not connected yet.
  [[nodiscard]] virtual std::unique_ptr<InitiatorQueue> queue_for(Station& initiator, QueueId id,
                                                                  Bytes in_capsule_size) = 0;
  /// Of both ends of its connections, if those are TCP's.
  virtual void add_waits(system::TcpWaits& /*waits*/) const {}
};

[[nodiscard]] std::unique_ptr<Target> make_rdma_target(Station& station);
[[nodiscard]] std::unique_ptr<Target> make_tcp_target(Station& station, std::uint64_t seed);

}  // namespace nim::workloads::nvmeof
