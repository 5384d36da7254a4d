// The ports of one switch: what each holds and has counted, and which has work next.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "models/fabric/congestion_marker.hpp"
#include "models/fabric/egress_port.hpp"
#include "models/fabric/shared_buffer.hpp"
#include "nim/sim/deadlines.hpp"
#include "nim/sim/statistics.hpp"
#include "nim/wire/switch_headers.hpp"

namespace nim::fabric {

struct PortCounts {
  std::uint64_t rx_packets = 0;
  std::uint64_t rx_discards = 0;
  std::uint64_t tx_discards = 0;
  std::uint64_t lost_to_failure = 0;
  std::uint64_t ecn_marked = 0;
  std::uint64_t cnms = 0;
  std::uint64_t tx_trimmed = 0;
};

class SwitchPorts {
 public:
  struct Arrival {
    Time at;  ///< At the end of the pipeline.
    Frame frame;
    wire::SwitchHeaders headers;
    Time whole;  ///< When its last bit is there: later than `at` only if it cuts through.
    std::optional<SwitchPort> to;  ///< If it has its route, and has waited so as not to run dry.
  };
  struct Port : PortCounts {
    Port(const Plan& plan, Place place);

    sim::Inbox<Arrival> pipeline;
    EgressPort egress;
    CongestionMarker marker;
  };
  struct Work {
    SwitchPort port;
    bool is_arrival = false;  ///< Or else its egress wants service.
  };

  /// The plan must outlive it.
  SwitchPorts(const Plan& plan, SwitchId id);

  [[nodiscard]] Port& operator[](SwitchPort port) { return ports_[port.value]; }
  [[nodiscard]] const Port& operator[](SwitchPort port) const { return ports_[port.value]; }

  /// These two return whether the port now has work sooner.
  [[nodiscard]] bool push_arrival(SwitchPort port, Arrival&& arrival) {
    sim::Inbox<Arrival>& pipeline = ports_[port.value].pipeline;
    const Time at = arrival.at;
    const bool is_first = at < pipeline.next();
    pipeline.push(std::move(arrival));
    if (!is_first) {
      return false;
    }
    deadlines_.bring_forward(port.value, at);
    return true;
  }
  [[nodiscard]] bool hear(SwitchPort port, const wire::Pause& pause, Time at);
  [[nodiscard]] Arrival pop_arrival(SwitchPort port);
  /// After any change to the port's egress.
  void schedule(SwitchPort port, Time now);

  /// These two also pause or resume the port that a lossless frame came in by.
  [[nodiscard]] std::optional<Drop> take_room(SharedBuffer& buffer, Queued& queued,
                                              Priority priority, std::optional<SwitchPort> from,
                                              SwitchPort to);
  void release(SharedBuffer& buffer, const Queued& queued, Priority priority, Time now);

  [[nodiscard]] Time earliest() const { return deadlines_.earliest(); }
  /// At one moment, arrivals go first, and then the lowest port.
  [[nodiscard]] Work earliest_work() const;

  /// The most that any one egress queue has held.
  [[nodiscard]] Bytes peak_queue() const;
  [[nodiscard]] std::uint64_t trims() const;
  void report(sim::Statistics& out, Time end, const SharedBuffer& buffer) const;
  void sample(sim::Samples& out) const;
  void describe_unfinished(std::vector<std::string>& out, Time now) const;

 private:
  [[nodiscard]] std::size_t service_slot(SwitchPort port) const { return count_ + port.value; }
  void update_pause(const SharedBuffer& buffer, SwitchPort port, PrioritySet before, Time now);
  void report_loads(sim::Statistics& out, Time end) const;

  const Settings* settings_;
  const SwitchPlan* own_;
  std::size_t count_;
  std::vector<Port> ports_;
  sim::Deadlines deadlines_;  ///< Each port's next arrival, then each port's next service.
};

}  // namespace nim::fabric
