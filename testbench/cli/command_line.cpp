// The commands and flags of `nimsim`.
#include <functional>
#include <memory>
#include <sstream>
#include <string>

#include <spdlog/spdlog.h>
#include <CLI/CLI.hpp>

#include "nim/sim/input_error.hpp"
#include "nim/sim/log.hpp"
#include "testbench/cli/commands.hpp"
#include "testbench/cli/shipped.hpp"
#include "testbench/cli/verdicts.hpp"
#include "testbench/scenario/user_text.hpp"

namespace nim::cli {
namespace {

void add_list(CLI::App& command, const std::string& flag, std::vector<std::string>& list,
              const std::string& type, const std::string& help) {
  command.add_option(flag, list, help + "; repeatable")->type_name(type)->allow_extra_args(false);
}

void add_overrides(CLI::App& command, std::vector<std::string>& overrides) {
  add_list(command, "--set", overrides, "KEY=VALUE", "Change one key, as in link.rate=100Gbps");
}

/// CLI11 would take an empty value, as from an unset shell variable, for none at all.
void add_text(CLI::App& command, const std::string& flag, std::optional<std::string>& text,
              const std::string& type, const std::string& help,
              const char* if_empty = "its value is empty") {
  command.add_option(flag, text, help)
      ->type_name(type)
      ->check([if_empty](const std::string& given) {
        return std::string(given.empty() ? if_empty : "");
      });
}

void add_path(CLI::App& command, const std::string& flag, std::optional<std::string>& path,
              const std::string& type, const std::string& help) {
  add_text(command, flag, path, type, help, "the path is empty");
}

void add_operand(CLI::App& command, const std::string& name, auto& value, const std::string& help) {
  command.add_option(name, value, help)->type_name("")->required();
}

/// Lets the name of a shipped file stand for its path.
void accept_shipped(CLI::App& command, const std::string& option, Shipped kind) {
  command.get_option(option)->transform(
      [kind](const std::string& given) { return path_or_shipped(given, kind); });
}

void add_outputs(CLI::App& command, OutputOptions& options) {
  command.add_flag("--json", options.json, "Print the report instead of a summary");
  add_path(command, "--out", options.folder, "DIR",
           "Write report.json, report.html and scenario.toml there");
  add_path(command, "--html", options.html, "FILE", "Write the report as one HTML page");
  add_path(command, "--pcap", options.pcap, "FILE", "Write the frames at the first node's ports");
}

void add_coverage(CLI::App& command, std::optional<std::string>& path) {
  add_path(command, "--coverage", path, "FILE", "Write functional coverage, for nimsim coverage");
}

CLI::App& add_command(CLI::App& app, RunOptions& options) {
  CLI::App& command = *app.add_subcommand("run", "Run one scenario and judge its budgets");
  add_operand(command, "FILE", options.file, "A scenario in TOML");
  accept_shipped(command, "FILE", Shipped::scenario);
  add_overrides(command, options.overrides);
  add_outputs(command, options.output);
  add_coverage(command, options.output.coverage);
  add_path(command, "--series", options.output.series, "FILE",
           "Write queue depths, rates and alpha over time as CSV");
  add_path(command, "--flows", options.output.flows, "FILE",
           "Write a CSV row for each flow or message");
  command.add_flag("--explain", options.output.explain,
                   "Print each block's load and stalls, and where messages spent their time");
  add_path(command, "--perfetto", options.output.perfetto, "FILE", "Write a trace for Perfetto");
  add_path(command, "--vcd", options.output.vcd, "FILE", "Write a waveform");
  add_text(command, "--window", options.output.window, "FROM..TO", "Limit those two to a time");
  add_text(command, "--qp", options.output.qp, "N", "Limit those two to a QP");
  return command;
}

CLI::App& add_command(CLI::App& app, CheckOptions& options) {
  CLI::App& command = *app.add_subcommand("check", "Run many scenarios; one line per budget");
  add_operand(command, "FILE_OR_DIR", options.paths,
              "Scenarios, or folders to search for .toml files");
  accept_shipped(command, "FILE_OR_DIR", Shipped::scenario_or_folder);
  add_overrides(command, options.overrides);
  add_path(command, "--junit", options.junit, "FILE", "Write the verdicts as JUnit XML");
  return command;
}

CLI::App& add_command(CLI::App& app, ReplayOptions& options) {
  CLI::App& command =
      *app.add_subcommand("replay", "Judge both ends of a capture, and run the model on it");
  add_operand(command, "CAPTURE", options.capture,
              "A pcap or pcapng file, or - for standard input");
  add_path(command, "--config", options.config, "FILE", "A scenario with settings and budgets");
  accept_shipped(command, "CAPTURE", Shipped::capture);
  accept_shipped(command, "--config", Shipped::scenario);
  command.add_option("--lost", options.lost, "Frames, from 1, that never reached their receiver")
      ->type_name("N,N...")
      ->allow_extra_args(false);
  add_path(command, "--side", options.side, "FILE", "What the capture cannot tell, in TOML");
  add_path(command, "--write-side", options.write_side, "FILE", "Write what was inferred, to edit");
  add_path(command, "--extract", options.extract, "FILE", "Write its work requests as a CSV trace");
  add_coverage(command, options.output.coverage);
  command.add_option("--timing", options.timing, "When requests are sent")
      ->check(CLI::IsMember({"captured", "back-to-back"}));
  command.add_option("--speed", options.speed, "Run the captured times this many times as fast")
      ->check(CLI::Range(1e-6, 1e12));
  command.add_option("--compare", options.compare, "What must agree besides the content")
      ->check(CLI::IsMember({"content", "time", "cycle"}));
  add_text(command, "--tolerance", options.tolerance, "TIME", "For --compare time");
  command.add_flag("--strict", options.strict,
                   "Take the tap and the link beyond it for perfect, and tolerate no departure");
  add_list(command, "--waive", options.waived, "RULE,RULE...",
           "Count breaches of these rules, and pass");
  add_overrides(command, options.overrides);
  add_outputs(command, options.output);
  return command;
}

CLI::App& add_command(CLI::App& app, ComplyOptions& options) {
  CLI::App& command = *app.add_subcommand("comply", "Run directed protocol cases against a device");
  command.add_option("CASE", options.patterns, "Names, or patterns such as 'rc.responder.*'; all")
      ->type_name("");
  command.add_flag("--list", options.list, "Name the cases and their rules, and run nothing");
  add_list(command, "--waive", options.waived, "RULE,RULE...",
           "Show breaches of these rules, and pass");
  add_path(command, "--junit", options.junit, "FILE", "Write the verdicts as JUnit XML");
  add_coverage(command, options.coverage);
  add_path(command, "--out", options.folder, "DIR",
           "Write a capture of each failure there; comply-failures");
  add_path(command, "--config", options.config, "FILE", "A scenario with the model's hardware");
  accept_shipped(command, "--config", Shipped::scenario);
  add_overrides(command, options.overrides);
  add_path(command, "--plugin", options.plugin, "FILE", "Test the device in this shared library");
  add_path(command, "--listen", options.listen, "PATH",
           "Test a live peer: wait for QEMU's stream netdev on a new Unix socket");
  add_path(command, "--connect", options.connect, "PATH", "Or connect to one that listens");
  add_text(command, "--tap", options.tap, "NAME", "Or attach to a TAP device that exists");
  command.add_option("--ip", options.ip, "The tester's own; 192.0.2.2")->type_name("ADDRESS");
  add_text(command, "--delay", options.delay, "TIME",
           "The longest that the device may take to act; its own figure");
  add_text(command, "--patience", options.patience, "TIME",
           "Give up on a live peer that is silent for this long; 120s");
  return command;
}

CLI::App& add_command(CLI::App& app, SweepOptions& options) {
  CLI::App& command = *app.add_subcommand("sweep", "Run a what-if study");
  add_operand(command, "FILE", options.file, "A scenario or a study");
  accept_shipped(command, "FILE", Shipped::scenario);
  add_list(command, "--vary", options.vary, "KEY=VALUES",
           "A list as in 4,5, or a range as in 1us..8us:1us or 64..4096:x2");
  add_overrides(command, options.overrides);
  add_path(command, "--out", options.folder, "DIR", "Write results.csv and report.html there");
  command.get_option("--out")->required();
  add_list(command, "--metric", options.metrics, "PATH", "A metric to print and plot");
  add_text(command, "--seeds", options.seeds, "N", "Run each point with this many seeds");
  add_text(command, "--smallest", options.smallest, "KEY=VALUES",
           "Search for the smallest value that meets the budgets");
  add_text(command, "--largest", options.largest, "KEY=VALUES", "Search for the largest");
  add_list(
      command, "--minimise,--minimize", options.minimise, "PATH",
      "A goal: the least of this metric among the points that pass. Several give a Pareto front");
  add_list(command, "--maximise,--maximize", options.maximise, "PATH", "A goal: the greatest");
  add_text(command, "--sensitivity", options.sensitivity, "PATH",
           "Rank the parameters by their effect on this metric");
  add_text(command, "--by", options.by, "SHARE", "Move each by this much; 10% by default");
  add_list(command, "--only", options.only, "PREFIX", "Rank only the keys that begin so");
  command.add_flag("--skip-invalid", options.skip_invalid,
                   "Make a row of each point whose values conflict, and run the rest");
  add_text(command, "--jobs", options.jobs, "N", "Processes at once; one for each core by default");
  add_text(command, "--shard", options.shard, "I/N", "Run one of N parts, for nimsim merge");
  command.add_flag("--slurm", options.slurm, "Run the points as a Slurm job array");
  add_list(command, "--sbatch", options.sbatch, "OPTION", "Pass it on, as in --sbatch=--time=30");
  return command;
}

CLI::App& add_command(CLI::App& app, MergeOptions& options) {
  CLI::App& command = *app.add_subcommand("merge", "Join the shards of a sweep");
  add_operand(command, "DIR", options.shards, "Their folders");
  add_path(command, "--out", options.folder, "DIR", "Write results.csv and report.html there");
  command.get_option("--out")->required();
  return command;
}

CLI::App& add_command(CLI::App& app, CompareOptions& options) {
  CLI::App& command = *app.add_subcommand("compare", "Find regressions between two reports");
  add_operand(command, "A", options.baseline, "The baseline");
  add_operand(command, "B", options.candidate, "The new report");
  add_list(command, "--tolerance", options.tolerances, "[PATH=]AMOUNT",
           "What may get worse, as in 1% or 'flows.*.latency_ns.p99=20'");
  add_path(command, "--markdown", options.markdown, "FILE", "Write a table for a pull request");
  command.add_flag("--all", options.all, "List every difference, counters too");
  return command;
}

CLI::App& add_command(CLI::App& app, CoverageOptions& options) {
  CLI::App& command = *app.add_subcommand("coverage", "Merge coverage files and list the holes");
  add_operand(command, "FILE", options.files, "What --coverage wrote");
  add_path(command, "--out", options.out, "FILE", "Write their sum");
  return command;
}

/// What a banner says of a run, and the hardware under it.
void add_run_flags(CLI::App& command, perftest::Flags& flags) {
  add_text(command, "-q,--qp", flags.qps, "N", "QPs, all posted to by one thread; 1");
  add_text(command, "-m,--mtu", flags.mtu, "BYTES", "Path MTU; the scenario's flow's, or 4096");
  add_text(command, "-t,--tx-depth", flags.tx_depth, "N", "Messages outstanding per QP; 128");
  add_text(command, "-r,--rx-depth", flags.rx_depth, "N", "Receives posted per QP; 512");
  add_text(command, "-o,--outs", flags.outstanding_reads, "N", "READs outstanding per QP; 16");
  add_text(command, "-I,--inline_size", flags.inline_size, "BYTES",
           "Largest inline message; 220 for write_lat, 236 for send_lat, else 0");
  add_text(command, "-Q,--cq-mod", flags.cq_moderation, "N",
           "Messages per completion; 100, 1 for a single size above 8192, or the list's length");
  add_text(command, "-l,--post_list", flags.post_list, "N", "Messages per doorbell; 1");
  add_text(command, "--recv_post_list", flags.receive_list, "N", "Receives per doorbell; 1");
  command.add_flag("-b,--bidirectional", flags.bidirectional, "Both sides send; rates are the sum");
  add_path(command, "--config", flags.config, "FILE", "A scenario that describes the hardware");
  accept_shipped(command, "--config", Shipped::scenario);
  add_overrides(command, flags.overrides);
}

void add_idle_flags(CLI::App& command, perftest::Flags& flags) {
  for (std::size_t index = 0; index < perftest::idle_flags.size(); ++index) {
    const auto& [names, value, reason] = perftest::idle_flags.at(index);
    const std::string help = "No effect: " + std::string(reason);
    bool& is_given = flags.has_idle.at(index);
    if (value.empty()) {
      command.add_flag(std::string(names), is_given, help);
      continue;
    }
    const auto note = [&is_given](const std::string& /*value*/) { is_given = true; };
    command.add_option_function<std::string>(std::string(names), note, help)
        ->type_name(std::string(value));
  }
}

CLI::App& add_command(CLI::App& app, PerftestOptions& options) {
  CLI::App& command = *app.add_subcommand("perftest", "Run a benchmark of the perftest suite");
  perftest::Flags& flags = options.flags;
  add_operand(command, "TEST", flags.test,
              "write_bw, read_bw, send_bw, write_lat, read_lat, send_lat or atomic_lat");
  add_text(command, "-s,--size", flags.size, "BYTES", "Message size; 65536, or 2 for latency");
  command.add_flag("-a,--all", flags.all_sizes, "Every power of two from 2 B to 8 MiB");
  add_text(command, "-n,--iters", flags.iterations, "N",
           "Messages of each QP; 5000 for write_bw, else 1000, and fewer at large sizes");
  add_text(command, "-D,--duration", flags.duration, "SECONDS",
           "The steady rate of a timed test, from a shorter run");
  add_text(command, "-u,--qp-timeout", flags.qp_timeout, "N", "ACK timeout, 4.096 us x 2^N; 14");
  add_text(command, "-T,--tos", flags.type_of_service, "N", "The TOS byte; the priority is N / 32");
  add_text(command, "--tclass", flags.traffic_class, "N", "The same byte");
  add_text(command, "-c,--connection", flags.connection, "TYPE", "Only RC");
  command.add_flag("--report_gbits", flags.report_gbits, "Bandwidth in Gb/s, not MiB/s");
  add_run_flags(command, flags);
  command.add_flag("--json", options.json, "Print the rows as JSON instead of a table");
  add_idle_flags(command, flags);
  return command;
}

CLI::App& add_command(CLI::App& app, CalibrateOptions& options) {
  CLI::App& command = *app.add_subcommand("calibrate", "Fit the model to perftest's results");
  add_operand(command, "LOG", options.logs, "perftest's output, or a CSV of sizes and results");
  add_path(command, "--out", options.out, "FILE", "Write the scenario to extend");
  command.get_option("--out")->required();
  add_list(command, "--fit", options.keys, "KEY", "Fit this time or rate, not the usual ones");
  add_text(command, "--sizes", options.sizes, "BYTES,...", "Fit on these, three at most");
  add_list(command, "--where", options.where, "COLUMN=VALUE", "Take only these rows of a CSV");
  command.add_flag("--json", options.json, "Print the fit and the errors as JSON");
  command
      .add_option("--test", options.flags.test,
                  "As in write_bw. This and perftest's flags below give what a file does not say")
      ->type_name("TEST");
  add_run_flags(command, options.flags);
  return command;
}

CLI::App& add_command(CLI::App& app, ServeOptions& options) {
  CLI::App& command =
      *app.add_subcommand("serve", "Run one scenario and serve its modules' telemetry");
  add_operand(command, "FILE", options.run.file, "A scenario in TOML");
  accept_shipped(command, "FILE", Shipped::scenario);
  add_overrides(command, options.run.overrides);
  add_outputs(command, options.run.output);
  add_text(command, "--redfish", options.redfish, "[ADDRESS:]PORT",
           "Serve Redfish; on 127.0.0.1:8000 if no interface is named");
  add_text(command, "--gnmi", options.gnmi, "[ADDRESS:]PORT", "Serve gNMI over gRPC");
  add_text(command, "--spdm", options.spdm, "[ADDRESS:]PORT",
           "Serve one module's SPDM responder on loopback, for DMTF's spdm-emu");
  add_text(command, "--spdm-node", options.spdm_node, "N", "That module; the first");
  add_path(command, "--tls-cert", options.guard.certificate, "FILE", "A certificate chain in PEM");
  add_path(command, "--tls-key", options.guard.key, "FILE", "Its private key");
  add_path(command, "--token-file", options.guard.token, "FILE", "What clients must present");
  add_path(command, "--ncsi", options.ncsi, "FILE",
           "Poll each module by NC-SI, and write the exchanges as lines of JSON");
  add_text(command, "--ncsi-interval", options.ncsi_interval, "TIME", "Between polls; 100ms");
  add_text(command, "--smbus-clock", options.smbus_clock, "RATE", "100kHz, 400kHz or 1MHz");
  command
      .add_option("--slowdown", options.slowdown,
                  "Take at least this many seconds over each simulated one")
      ->type_name("N")
      ->check(CLI::Range(0.0, 1e9));
  return command;
}

CLI::App& add_command(CLI::App& app, RootCertOptions& options) {
  CLI::App& command =
      *app.add_subcommand("root-cert", "Print the test root certificate of a scenario's modules");
  add_operand(command, "FILE", options.file, "A scenario in TOML");
  accept_shipped(command, "FILE", Shipped::scenario);
  add_overrides(command, options.overrides);
  return command;
}

CLI::App& add_command(CLI::App& app, BridgeOptions& options) {
  CLI::App& command = *app.add_subcommand("bridge", "Attach a modelled port to a real peer");
  const auto add = [&](const std::string& flag, const std::string& type, const std::string& help) {
    add_text(command, flag, options.given[flag], type, help);
  };
  add_operand(command, "APPLICATION", options.application,
              "rping-server, rping-client, perftest-server or none");
  add("--listen", "PATH", "Wait for QEMU's stream netdev on a new Unix socket");
  add("--connect", "PATH", "Connect to one that listens");
  add("--tap", "NAME", "Attach to a TAP device that exists");
  add_list(command, "--ip", options.addresses, "ADDRESS",
           "The model's own; 192.0.2.2 and 2001:db8::2");
  add("--port", "N", "RDMA CM port; 7174 for rping and 18515 for perftest");
  add("--count", "N", "Pings; 10 for a client, and any number for a server");
  add("--peer", "ADDRESS", "The server of rping-client");
  add("--size", "BYTES", "Its pings' size; 64");
  add("--mtu", "BYTES", "Its path MTU; 1024");
  add("--ack-timeout", "N", "Its connection's ACK timeout, 4.096 us x 2^N; 17");
  add("--patience", "TIME", "Give up on a peer that is silent for this long; 60s");
  add("--time-limit", "TIME", "Give up after this long in all");
  add("--slowdown", "N", "Let the model's timers take N times as long; 1");
  add("--config", "FILE", "A scenario with hardware and faults");
  add_list(command, "--set", options.overrides, "KEY=VALUE",
           "Change one key, as in link.loss=0.01");
  add("--pcap", "FILE", "Write the frames at the model's port");
  command.add_flag("--json", options.json, "Print every counter instead of a summary");
  return command;
}

CLI::App& add_command(CLI::App& app, ParamsOptions& options) {
  CLI::App& command = *app.add_subcommand("params", "List every parameter");
  CLI::Option* markdown = command.add_flag("--markdown", options.markdown, "As a Markdown page");
  command.add_flag("--json", options.json, "As JSON")->excludes(markdown);
  return command;
}

}  // namespace

ExitCode dispatch(int argc, char** argv) {
  CLI::App app("A SystemC model of a 400G RoCEv2 network interface module", "nimsim");
  app.set_version_flag("--version", "nimsim " NIMSIM_VERSION);
  app.require_subcommand(0, 1);
  app.footer(
      "Exit codes: 0 passed; 1 a budget missed, a mismatch or a failed work request;\n"
      "2 bad input; 3 the simulation did not finish, or nothing was judged;\n"
      "4 internal error.");
  std::function<ExitCode()> chosen;
  const auto offer = [&chosen](CLI::App& command, const std::function<ExitCode()>& action) {
    command.callback([&chosen, action] { chosen = action; });
  };
  const auto offer_with = [&]<class Options>(ExitCode (*action)(const Options&),
                                             Options first = {}) {
    const auto options = std::make_shared<Options>(std::move(first));
    offer(add_command(app, *options), [action, options] { return action(*options); });
  };
  std::vector<std::string> words(argv, std::next(argv, argc));
  words.front() = "nimsim";
  offer_with(run);
  offer_with(check);
  offer_with(replay, {.command_line = words});
  offer_with(check_compliance);
  offer_with(sweep);
  offer_with(merge);
  offer_with(compare);
  offer_with(coverage);
  offer_with(perftest);
  offer_with(calibrate);
  offer_with(serve);
  offer_with(root_cert);
  offer_with(bridge);
  offer(*app.add_subcommand("schema", "Print the report's JSON Schema"), schema);
  offer_with(params);
  offer(*app.add_subcommand("list", "Name the shipped scenarios and captures"), list);
  std::string starter_file = "scenario.toml";
  CLI::App& init_command = *app.add_subcommand("init", "Write a commented scenario to start from");
  init_command.add_option("FILE", starter_file, "A new file; scenario.toml")->type_name("");
  offer(init_command, [&starter_file] { return init(starter_file); });
  std::vector<std::string> log;
  for (const char* const name :
       {"run", "check", "replay", "comply", "sweep", "perftest", "serve", "bridge"}) {
    add_list(*app.get_subcommand(name), "--log", log, "[PATH=]LEVEL",
             "Log to standard error, as in debug or node0.nim.rdma=trace");
  }
  const auto withdraw = [&app] {
    for (const char* const name : {"check", "comply"}) {
      for (const std::string& path : app.get_subcommand(name)->get_option("--junit")->results()) {
        withdraw_verdicts(path);
      }
    }
  };
  try {
    app.parse(argc, argv);
    sim::set_log_rules(log, spdlog::default_logger()->sinks().front());
  } catch (const CLI::Success& request) {
    std::ostringstream answer;
    app.exit(request, answer);
    print(answer.str());
    return ExitCode::passed;
  } catch (const InputError&) {
    withdraw();
    throw;
  } catch (const CLI::ExtrasError&) {  // Its own message lists them backwards.
    withdraw();
    throw InputError(
        fmt::format("not expected: {}; see nimsim --help",
                    scenario::printable(fmt::to_string(fmt::join(app.remaining(true), " ")))));
  } catch (const CLI::ParseError& error) {
    withdraw();
    throw InputError(scenario::printable(error.what()) + "; see nimsim --help");
  }

  if (chosen) {
    return chosen();
  }
  throw InputError(
      "give a command: run, check, replay, comply, sweep, merge, compare, perftest, calibrate, "
      "serve, root-cert, bridge, "
      "schema, coverage, params, list or init; see nimsim --help");
}

}  // namespace nim::cli
