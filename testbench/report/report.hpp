// The report: what was measured, with the verdicts on it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "testbench/scenario/scenario.hpp"

namespace nim::report {

using Json = nlohmann::ordered_json;

/// Where there are several, the highest stands for them all.
enum class ExitCode : std::uint8_t {
  passed = 0,
  failed = 1,
  bad_input = 2,
  unfinished = 3,
  internal_error = 4,
};

/// Throws an `InputError` for the first budget whose metric is not in `measurements`.
void require_metrics(const std::vector<scenario::Budget>& budgets, const Json& measurements);

[[nodiscard]] Json make_report(const scenario::Scenario& scenario, Json measurements);

[[nodiscard]] ExitCode exit_code_of(const Json& report);

/// What fails a run whatever its budgets say: not finishing, failed work requests, wrong data,
/// and traffic that is lost whole with no budget to judge that.
[[nodiscard]] std::vector<std::string> faults_of(const Json& report);

[[nodiscard]] std::string to_json_text(const Json& report);

/// Of a file that a user names. `refuse` must throw; it is told why the file is not JSON.
[[nodiscard]] Json read_json(const std::string& file, void (*refuse)(std::string_view why));

}  // namespace nim::report
