#include "models/host/tcp/stack.hpp"

#include <utility>

namespace nim::host::tcp {

void Stack::start_rss() {
  if (kernel_.config.flow_steering || std::exchange(has_rss_, true)) {
    return;
  }
  for (std::uint32_t queue = 0; queue < kernel_.config.rss_queues; ++queue) {
    napis_.emplace_back(kernel_, nullptr);
  }
}

void Stack::report(sim::Statistics& out) const {
  const Counters& all = kernel_.counters;
  out.count("sockets", sockets_.size());
  out.count("active_opens", all.active_opens);
  out.count("in_segs", all.in_segs);
  out.count("out_segs", all.out_segs);
  out.count("retrans_segs", all.retrans_segs);
  out.count("sack_recoveries", all.sack_recoveries);
  out.count("loss_probes", all.loss_probes);
  out.count("rto_timeouts", all.rto_timeouts);
  out.count("rto_wait_ns", all.longest_timeout_wait / 1_ns);
  out.count("undone_recoveries", all.undone_recoveries);
  out.count("ecn_reductions", all.ecn_reductions);
  out.count("window_probes", all.window_probes);
  out.count("aborts_on_timeout", all.aborts_on_timeout);
  out.count("tso_batches", all.tso_batches);
  out.count("gro_batches", all.gro_batches);
  out.count("system_calls", all.system_calls);
  sim::Statistics& drops = out.group("drops");
  drops.count("in_csum_errors", all.in_csum_errors);
  drops.count("no_socket", all.no_socket);
}

}  // namespace nim::host::tcp
