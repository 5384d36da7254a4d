#include <map>
#include <tuple>

#include "testbench/tools/replay/passes.hpp"

namespace nim::replay {

void drop_guessed_pairs(Setup& setup) {
  const auto is_guess = [](const Connection& each) {
    return each.sprays && each.type == QpType::rc && !each.is_tracked && !each.from_cm;
  };
  // Two first PSNs that are near share a block in one of two staggered grids.
  const auto block_of = [](const Connection& each, Position stagger) {
    return std::tuple(each.requester, each.responder, stagger,
                      each.psn_at(stagger).value() / (2 * farthest_unseen));
  };
  std::map<std::tuple<std::size_t, std::size_t, Position, Position>, std::size_t> starts;
  for (const Connection& each : setup.connections) {
    for (const Position stagger : {Position{0}, farthest_unseen}) {
      starts[block_of(each, stagger)] += is_guess(each) ? 1U : 0U;
    }
  }
  for (Connection& each : setup.connections) {
    if (is_guess(each) &&
        (starts[block_of(each, 0)] > 1 || starts[block_of(each, farthest_unseen)] > 1)) {
      each.is_ambiguous = true;
      each.has_responses = false;
      each.requester_qp.reset();
    }
  }
  std::erase_if(setup.strays,
                [&](const auto& stray) { return setup.connections[stray.second].is_ambiguous; });
}

}  // namespace nim::replay
