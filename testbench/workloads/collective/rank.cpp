#include "testbench/workloads/collective/rank.hpp"

#include <algorithm>

#include "nim/sim/quantity_text.hpp"

namespace nim::workloads::collective {

Rank::Rank(const Shared& whole, std::uint32_t number, system::StartContext& context)
    : Agent(context.node(whole.cluster.node_of(number)), whole.config().start),
      wire(Rate{context.scenario.link_of(node.id.value).rate.value * whole.cluster.planes}, {}),
      endpoint(whole, node, meter, wire),
      shared(whole),
      reducer_(whole.config().reduce_rate, whole.config().reduce_latency) {
  if (const std::optional<ServerLinkConfig>& link = whole.cluster.server_link) {
    server_link.emplace(*link, context.server_link_free_at(node.id.value));
  }
}

Time Rank::run() {
  const Time woken = thread.now();
  bool has_more = endpoint.poll(thread);
  Time next = Time::never();
  if (!endpoint.has_failed() && meter.errors.total() == 0) {
    for (RelayPipe* const relay : relays) {
      has_more = relay->forward(thread, woken, shared.config().slice_cost) || has_more;
    }
    next = finished == Time::never() ? work(woken) : Time::never();
    next = reductions_.empty() ? next : std::min(next, reductions_.front().done);
  }
  return has_more ? thread.now() : next;
}

std::uint64_t Rank::absorb_due() {
  const std::uint64_t before = node.data_check.mismatches;
  std::uint64_t slices = 0;
  for (; !reductions_.empty() && reductions_.front().done <= thread.now(); ++slices) {
    reductions_.pop().absorber->absorb(thread, node.data_check);
  }
  meter.mismatches += node.data_check.mismatches - before;
  return slices;
}

void Rank::expect(bool is_right) {
  node.data_check.expect(is_right);
  meter.mismatches += is_right ? 0U : 1U;
}

void Rank::add_limits(std::vector<system::OwnLimit>& limits, Time without_slots) const {
  using enum system::OwnLimit::Kind;
  const std::uint32_t home = node.id.value;
  limits.push_back({server, home, "summing and copying slices", {"reduce_rate"}, reducer_.busy()});
  if (server_link) {
    limits.push_back({server,
                      home,
                      "the link inside its server",
                      {"server_link_rate"},
                      server_link->queue().busy(),
                      {},
                      to_text(server_link->rate())});
  }
  limits.push_back({window, home, "a collective's slots", {"slots", "slice"}, without_slots});
}

}  // namespace nim::workloads::collective
