// How the modules of a scenario boot, and what a run says of one that does not.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "models/trust/boot.hpp"
#include "testbench/scenario/scenario.hpp"

namespace nim::system {

class Bench;

/// Under the bench's present seed.
[[nodiscard]] std::shared_ptr<const trust::Boot> boot_of(Bench& bench, std::uint32_t node);

/// A sentence for each reason why some of these nodes did not boot.
[[nodiscard]] std::vector<std::string> refused_boots(Bench& bench,
                                                     const std::vector<std::uint32_t>& nodes);

/// Adds to a node's `boot` in the report.
void describe_boot(const trust::Boot& boot, nlohmann::ordered_json& entry);

/// For tools that need a working module. Throws an `InputError` that says why one is not.
void require_boots(const scenario::Scenario& scenario);

}  // namespace nim::system
