// What Redfish says of a module's boot, its certificates and its measurements.
#pragma once

#include <stdexcept>
#include <string>

#include "testbench/tools/telemetry/redfish/metrics.hpp"
#include "testbench/tools/telemetry/snapshot.hpp"

namespace nim::telemetry::redfish {

/// Adds `Status`, and the boot under `Oem`.
void add_boot(const trust::Boot& boot, Json& resource);

// The others are for a module that has booted.

[[nodiscard]] Json certificate_properties(const ModuleView& module);
[[nodiscard]] Json measurement_set(const trust::Boot& boot);

struct BadParameter : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Carries out SPDMGetSignedMeasurements, as a requester of SPDM 1.2. `body` has its parameters.
[[nodiscard]] Json signed_measurements(const ModuleView& module, const std::string& body);

}  // namespace nim::telemetry::redfish
