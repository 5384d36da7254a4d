#include "testbench/workloads/life_book.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "testbench/workloads/workload.hpp"

namespace nim::workloads {
namespace {

using Json = nlohmann::ordered_json;

Json to_json(const Life& life) {
  Json stages = Json::array();
  life.for_each_phase([&stages](std::string_view name, Time /*begin*/, Time spent) {
    stages.push_back({{"stage", name}, {"ns", to_ns(spent)}});
  });
  return {{"message", life.message},       {"node", life.node},
          {"qp", life.qp.value},           {"posted_ns", to_ns(life.posted)},
          {"total_ns", to_ns(life.total)}, {"stages", std::move(stages)}};
}

}  // namespace

bool LifeBook::beats_top(const Rank& rank) const {
  const auto top = top_of_bucket_.find(sim::Histogram::bucket_of(rank.latency));
  return top == top_of_bucket_.end() || rank.beats(tops_[top->second].rank);
}

void LifeBook::take(const Kept& kept, bool is_top, bool is_slow) {
  if (watcher_) {
    watcher_(kept.life);
  }
  if (is_top) {
    const auto [place, is_new] =
        top_of_bucket_.try_emplace(sim::Histogram::bucket_of(kept.life.total), tops_.size());
    (is_new ? tops_.emplace_back() : tops_[place->second]) = kept;
  }
  if (is_slow) {
    const auto is_beaten = [&kept](const Kept& other) { return kept.rank.beats(other.rank); };
    slowest_.insert(std::ranges::find_if(slowest_, is_beaten), kept);
    slowest_.resize(std::min(slowest_.size(), slowest_kept));
  }
}

Json LifeBook::measure(const sim::Histogram& latencies) const {
  const auto at_permille = [&](std::uint64_t rank) {
    const auto found = top_of_bucket_.find(sim::Histogram::bucket_of(latencies.permille(rank)));
    return found == top_of_bucket_.end() ? Json() : to_json(tops_[found->second].life);
  };
  Json slowest = Json::array();
  for (const Kept& kept : slowest_) {
    slowest.push_back(to_json(kept.life));
  }
  return {
      {"median", at_permille(500)}, {"p999", at_permille(999)}, {"slowest", std::move(slowest)}};
}

}  // namespace nim::workloads
