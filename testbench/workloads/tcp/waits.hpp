// What the senders of a workload have waited for, for its bottleneck.
#pragma once

#include <algorithm>

#include "testbench/workloads/tcp/end.hpp"

namespace nim::workloads::tcp {

/// Keeps the longest of each wait that any one connection has had.
inline void add_waits(system::TcpWaits& waits, const End& from, const End& to) {
  using host::tcp::Wait;
  const auto raise = [&from](system::TcpWaits::Longest& longest, Wait wait, const End& culprit) {
    if (const Time time = from.sender().waited(wait); time > longest.time) {
      longest = {time, culprit.node().id.value};
    }
  };
  raise(waits.congestion_window, Wait::congestion_window, from);
  raise(waits.receive_window, Wait::receive_window, to);
  raise(waits.send_buffer, Wait::send_buffer, from);
  if (const Time full = from.transmit_queue().time_full(); full > waits.transmit_queue.time) {
    waits.transmit_queue = {full, from.node().id.value};
  }
  raise(waits.probes, Wait::probe, from);
  raise(waits.timeouts, Wait::timeout, from);
}

}  // namespace nim::workloads::tcp
