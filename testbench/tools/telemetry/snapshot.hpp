// What the management interfaces see of a run: the statistics of one moment, which never change.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "models/trust/boot.hpp"
#include "nim/sim/statistics.hpp"
#include "nim/wire/headers.hpp"

namespace nim::system {
class Bench;
}  // namespace nim::system

namespace nim::telemetry {

struct PortView {
  wire::MacAddress mac{};
  Rate rate;
  bool is_up = false;
};

struct ModuleView {
  /// The tree that the report has under `nodes.N`.
  sim::Statistics counters;
  std::array<PortView, 2> ports;
  std::uint32_t pcie_generation = 0;
  std::uint32_t pcie_lanes = 0;
  std::uint32_t node = 0;
  trust::Boot boot;
  std::uint64_t seed = 0;  ///< From which its keys follow.
};

struct Snapshot {
  Time time;
  bool is_final = false;  ///< The run has ended, and these are the report's values.
  std::vector<ModuleView> modules;

  /// Null if there is no such node.
  [[nodiscard]] const ModuleView* module_of(std::uint32_t node) const {
    const auto found = std::ranges::find(modules, node, &ModuleView::node);
    return found == modules.end() ? nullptr : &*found;
  }
};

/// Between steps, on the simulation's thread. It changes no result.
[[nodiscard]] Snapshot snapshot_of(system::Bench& bench, Time time, bool is_final);

/// Hands snapshots from the simulation's thread to the servers'.
class SnapshotStore {
 public:
  using Posted = std::shared_ptr<const Snapshot>;

  explicit SnapshotStore(Snapshot first)
      : latest_(std::make_shared<const Snapshot>(std::move(first))) {}

  void post(Snapshot snapshot) {
    Posted next = std::make_shared<const Snapshot>(std::move(snapshot));
    const std::scoped_lock lock(mutex_);
    latest_.swap(next);
  }
  /// Never null.
  [[nodiscard]] Posted latest() const {
    const std::scoped_lock lock(mutex_);
    return latest_;
  }

 private:
  mutable std::mutex mutex_;
  Posted latest_;
};

}  // namespace nim::telemetry
