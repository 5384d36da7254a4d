// `nimsim serve`: a run whose modules can be watched; see docs/guides/telemetry.md.
#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <memory>
#include <thread>
#include <vector>

#include <fmt/format.h>
#include <spdlog/spdlog.h>
#include <nlohmann/json.hpp>

#include "models/trust/identity.hpp"
#include "nim/sim/input_error.hpp"
#include "testbench/cli/commands.hpp"
#include "testbench/cli/interruption.hpp"
#include "testbench/cli/run.hpp"
#include "testbench/scenario/load.hpp"
#include "testbench/scenario/resolved.hpp"
#include "testbench/scenario/user_text.hpp"
#include "testbench/system/bench.hpp"
#include "testbench/system/memory_need.hpp"
#include "testbench/tools/telemetry/ncsi/controller.hpp"

namespace nim::cli {
namespace {

using namespace std::chrono_literals;
using WallClock = std::chrono::steady_clock;

constexpr auto poll_interval = 20ms;
constexpr auto snapshot_interval = 100ms;
constexpr std::size_t longest_transcript = 1U << 30U;

std::optional<telemetry::ncsi::Controller> controller_for(const ServeOptions& options) {
  if (!options.ncsi) {
    if (options.ncsi_interval || options.smbus_clock) {
      throw InputError("--ncsi-interval and --smbus-clock need --ncsi");
    }
    return std::nullopt;
  }
  telemetry::ncsi::BusConfig bus;
  ParameterList flags;
  flags.root().add("--ncsi-interval", bus.interval, {1_ms, 1000_s}, Origin::assumed, "");
  flags.root().add_one_of("--smbus-clock", bus.clock,
                          {Frequency{100'000}, Frequency{400'000}, 1_MHz}, Origin::standard, "");
  const auto set = [&flags](const std::string& flag, const std::optional<std::string>& text) {
    const Parameter& parameter = *flags.find(flag);
    const std::string value = text.value_or(parameter.text());
    scenario::in_context(
        flag + " " + scenario::printable(value) + " ", [&] { parameter.set(value); },
        "; allowed: " + parameter.allowed);
  };
  set("--ncsi-interval", options.ncsi_interval);
  set("--smbus-clock", options.smbus_clock);
  return telemetry::ncsi::Controller(bus);
}

/// What happens between the steps of the run. It only reads the bench.
class TelemetrySampler {
 public:
  TelemetrySampler(system::Simulation& simulation, telemetry::SnapshotStore& store,
                   telemetry::ncsi::Controller* controller, double slowdown)
      : simulation_(simulation), store_(store), controller_(controller), slowdown_(slowdown) {}

  void run(system::Observers observers) {
    observers.on_idle_until = [this](Time end) {
      const Time now = simulation_.bench().context().now();
      keep_pace(now, std::max(now, end));
      answer_polls(now, end);
    };
    simulation_.run(observers);
    store_.post(telemetry::snapshot_of(simulation_.bench(), simulation_.end(), true));
    if (controller_ != nullptr) {
      controller_->finish(*store_.latest());
    }
  }

 private:
  /// Lets simulated time pass at its pace. Links go up and down meanwhile, so snapshots go on.
  void keep_pace(Time now, Time end) {
    post_if_due(now);
    const std::chrono::duration<double> due(slowdown_ * static_cast<double>(end.value) / 1e12);
    while (!Interruption::is_asked_for()) {
      const std::chrono::duration<double> passed = WallClock::now() - start_;
      if (passed >= due) {
        return;
      }
      const Time paced{static_cast<std::uint64_t>(passed / due * static_cast<double>(end.value))};
      post_if_due(std::clamp(paced, now, end));
      std::this_thread::sleep_for(
          std::min<std::chrono::duration<double>>(poll_interval, due - passed));
    }
  }

  void post_if_due(Time time) {
    if (const WallClock::time_point began = WallClock::now(); began >= next_snapshot_) {
      store_.post(telemetry::snapshot_of(simulation_.bench(), time, false));
      // Snapshots of a large fabric take no more than a tenth of the time.
      next_snapshot_ =
          began + std::max<WallClock::duration>(snapshot_interval, 10 * (WallClock::now() - began));
    }
  }

  void answer_polls(Time now, Time end) {
    while (controller_ != nullptr && controller_->next_reading() <= end &&
           !Interruption::is_asked_for()) {
      const Time time = std::max(now, controller_->next_reading());
      controller_->read(telemetry::snapshot_of(simulation_.bench(), time, false));
      if (controller_->transcript().size() > longest_transcript) {
        throw InputError("--ncsi: the transcript has passed 1 GiB; give a longer --ncsi-interval");
      }
    }
  }

  system::Simulation& simulation_;
  telemetry::SnapshotStore& store_;
  telemetry::ncsi::Controller* controller_;
  double slowdown_;
  WallClock::time_point start_ = WallClock::now();
  WallClock::time_point next_snapshot_ = start_;
};

struct Listening {
  telemetry::Guard guard;
  std::optional<telemetry::Endpoint> redfish;
  std::optional<telemetry::Endpoint> gnmi;
  std::optional<telemetry::Endpoint> spdm;
  std::uint32_t spdm_node = 0;
};

std::uint32_t node_to_attest(const ServeOptions& options, const scenario::Scenario& scenario) {
  const std::vector<std::uint32_t> nodes = scenario.node_numbers();
  if (!options.spdm_node) {
    return nodes.front();
  }
  if (!options.spdm) {
    throw InputError("--spdm-node needs --spdm");
  }
  const auto found = std::ranges::find(nodes, *options.spdm_node,
                                       [](std::uint32_t node) { return std::to_string(node); });
  if (found == nodes.end()) {
    throw InputError(fmt::format("--spdm-node {} names no node; the first is {} and the last {}",
                                 scenario::excerpt(*options.spdm_node), nodes.front(),
                                 nodes.back()));
  }
  return *found;
}

Listening listening_for(const ServeOptions& options, const scenario::Scenario& scenario) {
  Listening wanted{telemetry::load_guard(options.guard)};
  if (options.redfish || (!options.gnmi && !options.ncsi && !options.spdm)) {
    wanted.redfish = endpoint_of("--redfish", options.redfish.value_or("8000"), wanted.guard);
  }
  if (options.gnmi) {
    wanted.gnmi = endpoint_of("--gnmi", *options.gnmi, wanted.guard);
  }
  if (options.spdm) {
    wanted.spdm = unguarded_endpoint_of("--spdm", *options.spdm, wanted.guard);
  }
  wanted.spdm_node = node_to_attest(options, scenario);
  if (!wanted.redfish && !wanted.gnmi && (wanted.guard.tls || wanted.guard.token)) {
    throw InputError("TLS and a token need --redfish or --gnmi");
  }
  return wanted;
}

std::vector<std::unique_ptr<telemetry::Server>> start_servers(
    const Listening& wanted, const telemetry::SnapshotStore& store) {
  std::vector<std::unique_ptr<telemetry::Server>> servers;
  std::vector<std::string> news;  // Told only once all listen.
  if (wanted.redfish) {
    servers.push_back(serve_redfish(store, *wanted.redfish, wanted.guard));
    news.push_back(fmt::format("Redfish: {}://{}/redfish/v1", wanted.guard.tls ? "https" : "http",
                               servers.back()->endpoint().text()));
  }
  if (wanted.gnmi) {
    servers.push_back(serve_gnmi(store, *wanted.gnmi, wanted.guard));
    news.push_back("gNMI: " + servers.back()->endpoint().text());
  }
  if (wanted.spdm) {
    servers.push_back(serve_spdm(store, *wanted.spdm, wanted.spdm_node));
    news.push_back(
        fmt::format("SPDM of node {}: {}", wanted.spdm_node, servers.back()->endpoint().text()));
  }
  if (!news.empty()) {
    spdlog::info("{}", fmt::join(news, "\n"));
  }
  return servers;
}

ExitCode serve_scenario(const ServeOptions& options, const scenario::Scenario& scenario) {
  const Listening wanted = listening_for(options, scenario);
  std::optional<telemetry::ncsi::Controller> controller = controller_for(options);
  // It may fork, so it comes before any thread.
  system::Simulation simulation(scenario, system::Simulation::Nodes::may_run_apart);
  telemetry::SnapshotStore store(telemetry::snapshot_of(simulation.bench(), {}, false));
  const auto servers = start_servers(wanted, store);

  TelemetrySampler sampler(simulation, store, controller ? &*controller : nullptr,
                           options.slowdown);
  Model model{options.run.file,
              scenario.files,
              [&](const system::Observers& observers) { sampler.run(observers); },
              [&] { return simulation.measurements(); },
              {},
              scenario::command_to_run(options.run.file, options.run.overrides)};
  for (const auto& file : {options.guard.certificate, options.guard.key, options.guard.token}) {
    if (file) {
      model.inputs.push_back(*file);
    }
  }
  if (controller && options.ncsi) {
    model.extras.push_back(
        {"--ncsi", *options.ncsi, report::kinds::ncsi_transcript(),
         [&done = *controller](const auto& write) { write(done.transcript()); }});
  }
  const ExitCode code = run_and_report(model, scenario, options.run.output);
  if (!servers.empty()) {
    const Interruption interruption({});
    spdlog::info("The run has ended; its last values are served until Ctrl-C");
    while (!Interruption::is_asked_for()) {
      std::this_thread::sleep_for(poll_interval);
    }
  }
  return code;
}

}  // namespace

ExitCode serve(const ServeOptions& options) {
  if (std::isnan(options.slowdown)) {
    throw InputError("--slowdown is not a number");
  }
  const scenario::Scenario scenario = scenario::load(options.run.file, options.run.overrides);
  scenario::require_traffic(scenario);
  return system::with_memory_for(scenario, [&] { return serve_scenario(options, scenario); });
}

ExitCode root_cert(const RootCertOptions& options) {
  const trust::Vendor vendor(scenario::load(options.file, options.overrides).sim.seed);
  print(trust::pem_of(trust::root_certificate_of(vendor)));
  return ExitCode::passed;
}

}  // namespace nim::cli
