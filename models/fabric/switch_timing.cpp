#include "models/fabric/switch_timing.hpp"

#include <algorithm>

#include "models/port/cable.hpp"

namespace nim::fabric {

sim::Clock clock_for(const Plan& plan, const SwitchPlan& own) {
  Time lookahead = Time::never();
  for (const PortPlan& port : own.ports) {
    lookahead = std::min(lookahead, port::least_reception(port.link));
  }
  if (lookahead < 1_ns) {  // With no MAC or FEC delay, above 400G.
    constexpr Frequency fastest = 4_GHz;
    static_assert(sim::Clock(fastest).edge(1_cycles) <=
                  sim::time_to_send(Bytes{wire::min_frame_bytes}, fastest_link));
    return sim::Clock(fastest);
  }
  Time cycle = 1_ns * (std::min(lookahead, 1_us) / 1_ns);
  while (cycle > 1_ns && (1_us % cycle != 0_ps || plan.exact_every % cycle != 0_ps)) {
    cycle -= 1_ns;
  }
  return sim::Clock(Frequency{1_s / cycle});
}

Time time_after_header(const FrameTransfer& transfer, Rate full_rate) {
  constexpr Bytes header = SwitchConfig::cut_through_header;
  const Time taken = transfer.end - transfer.at;
  return excess(taken, std::max(taken * header.value / transfer.frame.length_on_wire().value,
                                sim::time_to_send(header, full_rate)));
}

}  // namespace nim::fabric
