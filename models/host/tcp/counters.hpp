#pragma once

#include <cstdint>

#include "nim/sim/units.hpp"

namespace nim::host::tcp {

/// Of one host. Named as in Linux's `nstat`, where that has them.
struct Counters {
  std::uint64_t active_opens = 0;
  std::uint64_t in_segs = 0;
  std::uint64_t out_segs = 0;
  std::uint64_t retrans_segs = 0;
  std::uint64_t in_csum_errors = 0;
  std::uint64_t no_socket = 0;
  std::uint64_t sack_recoveries = 0;
  std::uint64_t loss_probes = 0;
  std::uint64_t rto_timeouts = 0;
  std::uint64_t undone_recoveries = 0;
  std::uint64_t ecn_reductions = 0;
  std::uint64_t window_probes = 0;
  std::uint64_t aborts_on_timeout = 0;
  std::uint64_t tso_batches = 0;
  std::uint64_t gro_batches = 0;
  std::uint64_t system_calls = 0;
  Time longest_timeout_wait;  ///< In all, of any one connection.
};

}  // namespace nim::host::tcp
