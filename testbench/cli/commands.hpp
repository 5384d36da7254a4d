// The commands, each with its options. Bad input throws an `InputError`.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "testbench/report/outputs.hpp"
#include "testbench/report/report.hpp"
#include "testbench/tools/calibrate/options.hpp"
#include "testbench/tools/perftest/flags.hpp"
#include "testbench/tools/sweep/options.hpp"
#include "testbench/tools/telemetry/access.hpp"

namespace nim::cli {

using report::ExitCode;
using report::Outputs;
using report::OutputStream;
using report::print;

/// What `run` and `replay` share.
struct OutputOptions {
  bool json = false;
  std::optional<std::string> folder;
  std::optional<std::string> pcap;
  std::optional<std::string> html;
  std::optional<std::string> coverage;
  // For `run` only.
  std::optional<std::string> series;
  std::optional<std::string> flows;
  std::optional<std::string> perfetto;
  std::optional<std::string> vcd;
  std::optional<std::string> window;
  std::optional<std::string> qp;
  bool explain = false;
};

struct RunOptions {
  std::string file;
  std::vector<std::string> overrides;
  OutputOptions output;
};

struct CheckOptions {
  std::vector<std::string> paths;
  std::vector<std::string> overrides;
  std::optional<std::string> junit;
};

struct ReplayOptions {
  std::string capture;
  std::optional<std::string> config;
  std::vector<std::string> lost;
  std::vector<std::string> waived;
  std::optional<std::string> side;
  std::optional<std::string> write_side;
  std::optional<std::string> extract;
  std::string timing = "captured";
  std::optional<double> speed;
  std::optional<std::string> compare;
  std::optional<std::string> tolerance;
  bool strict = false;
  std::vector<std::string> command_line;
  std::vector<std::string> overrides;
  OutputOptions output;
};

using SweepOptions = sweep::Options;

struct MergeOptions {
  std::vector<std::string> shards;
  std::optional<std::string> folder;
};

struct CompareOptions {
  std::string baseline;
  std::string candidate;
  std::vector<std::string> tolerances;
  std::optional<std::string> markdown;
  bool all = false;
};

struct CoverageOptions {
  std::vector<std::string> files;
  std::optional<std::string> out;
};

struct PerftestOptions {
  perftest::Flags flags;
  bool json = false;
};

using CalibrateOptions = calibration::Options;

struct ServeOptions {
  RunOptions run;
  std::optional<std::string> redfish;
  std::optional<std::string> gnmi;
  std::optional<std::string> spdm;
  std::optional<std::string> spdm_node;
  telemetry::GuardFiles guard;
  std::optional<std::string> ncsi;
  std::optional<std::string> ncsi_interval;
  std::optional<std::string> smbus_clock;
  double slowdown = 0;
};

struct RootCertOptions {
  std::string file;
  std::vector<std::string> overrides;
};

struct BridgeOptions {
  std::string application;
  std::map<std::string, std::optional<std::string>> given;  ///< The flags that take one value.
  std::vector<std::string> addresses;
  std::vector<std::string> overrides;
  bool json = false;
};

struct ComplyOptions {
  std::vector<std::string> patterns;
  bool list = false;
  std::vector<std::string> waived;
  std::optional<std::string> junit;
  std::optional<std::string> coverage;
  std::optional<std::string> folder;
  std::optional<std::string> config;
  std::vector<std::string> overrides;
  std::optional<std::string> plugin;
  std::optional<std::string> listen;
  std::optional<std::string> connect;
  std::optional<std::string> tap;
  std::string ip = "192.0.2.2";
  std::optional<std::string> delay;
  std::optional<std::string> patience;
};

struct ParamsOptions {
  bool markdown = false;
  bool json = false;
};

/// Runs the command that the arguments name. Each program has its own.
ExitCode dispatch(int argc, char** argv);

ExitCode run(const RunOptions& options);
ExitCode check(const CheckOptions& options);
ExitCode replay(const ReplayOptions& options);
/// Where each rule of the lists of `--waive` stands among `names`.
[[nodiscard]] std::vector<std::size_t> places_of_rules(const std::vector<std::string>& lists,
                                                       const std::vector<std::string>& names);
ExitCode check_compliance(const ComplyOptions& options);
ExitCode sweep(const SweepOptions& options);
ExitCode merge(const MergeOptions& options);
ExitCode compare(const CompareOptions& options);
ExitCode coverage(const CoverageOptions& options);
ExitCode perftest(const PerftestOptions& options);
ExitCode calibrate(const CalibrateOptions& options);
ExitCode serve(const ServeOptions& options);
/// Prints the test root certificate of a scenario's modules.
ExitCode root_cert(const RootCertOptions& options);
ExitCode bridge(const BridgeOptions& options);
/// Prints the report's JSON Schema.
ExitCode schema();
ExitCode params(const ParamsOptions& options);
/// Prints the names of the shipped scenarios and captures.
ExitCode list();
/// Writes the starter scenario, to a file that must be new.
ExitCode init(const std::string& file);

}  // namespace nim::cli
