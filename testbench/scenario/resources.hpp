// What the workloads so far have taken of the nodes, for the checks that the next one fits.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "models/fabric/plan.hpp"
#include "testbench/scenario/qp_numbers.hpp"
#include "testbench/scenario/scenario.hpp"
#include "testbench/scenario/site.hpp"

namespace nim::scenario {

/// Each costs the simulator up to 300 B, and they are all posted in no time.
inline constexpr std::uint64_t most_posted_receives = 32'000'000;

class Resources {
 public:
  struct OfNode {
    std::uint64_t flows = 0;
    ContextNeed context;
    std::array<bool, port_count> has_manager{};
    QpNumbers numbers;
  };

  const Scenario& scenario;
  std::vector<OfNode> nodes;
  std::uint64_t posted_receives = 0;

  /// `plan` is null unless the topology has switches.
  Resources(const Scenario& whole, const fabric::Plan* plan);

  void take(const Need& need, Site site);

  /// An RC frame with the delivery headers that any node may give it.
  [[nodiscard]] Bytes as_sent(Bytes frame) const { return frame + delivery_headers_; }

  // `frame` is the largest that the workload has, as sent. The first two are of the site's node.
  void check_context(const Site& site) const;
  void check_frame(Bytes frame, const Site& site) const;
  void check_paths(const WorkloadSpec& spec, Bytes frame, const Site& site) const;

 private:
  const fabric::Plan* plan_;
  Bytes delivery_headers_;
};

}  // namespace nim::scenario
