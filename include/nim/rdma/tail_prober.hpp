// Adaptive retransmission: asks again for an answer that RC lacks, well before its ACK timeout.
#pragma once

#include <optional>

#include "nim/rdma/engine_core.hpp"
#include "nim/rdma/queue_pair.hpp"

namespace nim::rdma {

/// The QP's ACK timeout, or if it has none, the usual one.
[[nodiscard]] inline Time longest_silence(const QpAttributes& qp) {
  return qp.connection.timeout == 0 ? Connection{}.ack_timeout() : qp.connection.ack_timeout();
}

/// How long this silence may last. With multipath a probe may just have picked a failed path, so
/// several go out before the wait doubles; else half the paths failing would leave it no bound.
[[nodiscard]] inline Time probe_wait(const QueuePair& qp, const Silence& silence,
                                     const DeliverySetup& setup) {
  const unsigned at_each_wait = setup.multipath == Multipath::off ? 1 : 4;
  return qp.delivery->round_trip.probe_wait(
      static_cast<std::uint8_t>(silence.probes / at_each_wait), longest_silence(qp));
}

/// It takes only QPs that have a `Delivery`.
class TailProber {
 public:
  explicit TailProber(EngineCore& core) : core_(core) {}

  void on_request_left(QueuePair& qp, Sequence end, Time time) const;
  /// Takes in the effects of an event on the QP's requester.
  void follow_up(QueuePair& qp, Time now) const;
  /// Begins or ends the silence, and returns when the next probe is due.
  [[nodiscard]] Time review(QueuePair& qp, Time now) const;
  void probe(QueuePair& qp, Time now) const;
  /// The first of those that are still of use.
  [[nodiscard]] static std::optional<Segment> next_probe(QueuePair& qp);

 private:
  [[nodiscard]] bool is_waiting(const QueuePair& qp) const;

  EngineCore& core_;
};

}  // namespace nim::rdma
