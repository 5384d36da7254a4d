#include "testbench/cosim/device.hpp"

#include <string>

#include "nim/sim/input_error.hpp"
#include "testbench/system/boots.hpp"
#include "testbench/system/node.hpp"

namespace nim::cosim {

struct Device::Parts {
  Parts(sim::Context& context, const scenario::NodeConfig& config, const Surroundings& surroundings)
      : nim("nim", context, config.nim, surroundings),
        dram("dram", context, config.dram),
        host("host", context, config.host, nim.control()) {
    nim.to_dram().bind(dram.accesses);
    nim.to_host().bind(host.root.from_module);
    host.root.to_module.bind(nim.from_host());
  }

  Nim nim;
  dram::Dram dram;
  host::Host host;
};

void Device::require_only_hardware(const scenario::Scenario& scenario) {
  const auto refuse_if = [](bool present, const std::string& what) {
    if (present) {
      throw InputError("a co-simulation takes only the hardware from its scenario; remove " + what);
    }
  };
  refuse_if(scenario.has_traffic(), "each [[flow]] and [[workload]]");
  refuse_if(!scenario.faults.empty() || scenario.random_faults.any(), "the faults of the link");
  refuse_if(!scenario.budgets.empty(), "each [[budget]]");
  refuse_if(scenario.run.protocol_check, "sim.protocol_check");
  refuse_if(scenario.run.limit.has_value(), "sim.limit");
  refuse_if(scenario.nodes.at(0).host.setup.takes_time(), "the costs in host.setup");
  refuse_if(scenario.topology.has_switches(), "the topology's switches");
  system::require_boots(scenario);
}

Device::Device(const sc_core::sc_module_name& name, sim::Context& context,
               const scenario::Scenario& scenario, const Macs& macs)
    : sc_module(name),
      context_(context),
      config_(scenario.nodes.at(0).nim),
      line_rate_(scenario.link.rate) {
  require_only_hardware(scenario);
  Surroundings surroundings =
      system::surroundings_of(scenario, {0}, scenario::network_of(scenario));
  for (std::size_t port = 0; port < port_count; ++port) {
    surroundings.macs.at(port) = macs.at(port).value_or(surroundings.macs.at(port));
  }
  parts_ = std::make_unique<Parts>(context, scenario.nodes.at(0), surroundings);
}

Device::~Device() = default;

sim::Input<FrameTransfer>& Device::from_port(PortId port) { return parts_->nim.from_port(port); }
sim::Output<FrameTransfer>& Device::to_port(PortId port) { return parts_->nim.to_port(port); }
host::Host& Device::host() { return parts_->host; }

Frame frame_of(std::span<const std::uint8_t> bytes) {
  return {.length{bytes.size()}, .stored = sim::Payload::copy_of(bytes)};
}

}  // namespace nim::cosim
