// What the program cannot show: a reset to another seed. test_secure_boot.py has the rest.
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "models/trust/identity.hpp"
#include "testbench/scenario/load.hpp"
#include "testbench/system/simulation.hpp"
#include "testbench/tools/telemetry/snapshot.hpp"

namespace nim::telemetry {
namespace {

trust::ByteString root_served_by(system::Simulation& simulation) {
  const ModuleView module = snapshot_of(simulation.bench(), {}, false).modules.front();
  return identity_of(trust::Vendor(module.seed), module.node, module.boot).chain.front();
}

TEST(Boot, AResetBringsTheKeysOfItsSeedAndTheSameVerdicts) {
  system::Simulation simulation(scenario::parse(R"(
    node.1.nim.boot.flipped_bit = 1700
    flow = [{size = 64, count = 1}])"));
  simulation.run();
  const nlohmann::ordered_json first = simulation.measurements();
  EXPECT_EQ(first.at("nodes").at("1").at("boot").at("status"), "bad_signature");
  EXPECT_EQ(root_served_by(simulation), root_certificate_of(trust::Vendor(1)));

  simulation.reset(2);
  simulation.run();
  const nlohmann::ordered_json second = simulation.measurements();
  for (const char* const node : {"0", "1"}) {
    EXPECT_EQ(second.at("nodes").at(node).at("boot"), first.at("nodes").at(node).at("boot"));
  }
  EXPECT_EQ(root_served_by(simulation), root_certificate_of(trust::Vendor(2)));
  EXPECT_NE(root_served_by(simulation), root_certificate_of(trust::Vendor(1)));
}

}  // namespace
}  // namespace nim::telemetry
