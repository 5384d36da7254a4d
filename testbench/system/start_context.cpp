#include "testbench/system/start_context.hpp"

#include <stdexcept>

#include "models/host/tcp/stack.hpp"
#include "nim/sim/input_error.hpp"

namespace nim::system {

void Startable::postpone(Time /*delay*/) {
  throw InputError(title() + ": its kind cannot wait for set-up, so host.setup must be all zero");
}

QpRange StartContext::take_qps(std::uint32_t number, std::uint32_t count,
                               std::optional<std::uint64_t> first) {
  const std::optional<Qpn> taken = qp_numbers_.at(number).take(count, first);
  if (!taken) {
    throw std::invalid_argument("the QP numbers of " +
                                scenario.workloads.at(traffic_.value - 1)->name + " are not free");
  }
  node(number).nim.waits().assign(*taken, count, traffic_);
  const FunctionId function = scenario.workloads.at(traffic_.value - 1)->function;
  if (function != FunctionId{} && count > 0) {
    node(number).nim.control().assign_qps(*taken, count, function);
  }
  return {node(number), *taken};
}

std::vector<std::uint32_t> StartContext::end_turn() {
  std::vector<std::uint32_t> used;
  for (const std::uint32_t number : std::exchange(asked_for_, {})) {
    Node& asked = node_numbered(nodes_, number);
    if (asked.has_tcp()) {
      asked.tcp().start_rss();
    }
    const bool has_threads = asked.host.cpu.assign_new_threads(traffic_);
    if (has_threads || tester != nullptr || asked.nim.waits().has(traffic_)) {
      used.push_back(number);
    }
  }
  ++traffic_.value;
  return used;
}

}  // namespace nim::system
