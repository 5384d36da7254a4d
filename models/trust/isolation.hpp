// Stands before every input of a module whose boot was refused. No frame and no doorbell reaches
// the module, so it sends nothing either, and none of its stages need know.
#pragma once

#include <array>
#include <cstdint>

#include "nim/sim/block.hpp"
#include "nim/sim/channel.hpp"
#include "nim/sim/frame.hpp"
#include "nim/sim/messages.hpp"
#include "nim/sim/pcie.hpp"

namespace nim::trust {

class Isolation final : public sim::Block {
 public:
  std::array<sim::Input<FrameTransfer>, port_count> from_cables{
      {{"from_cable0", [this](auto& /*frame*/) { ++frames_; }},
       {"from_cable1", [this](auto& /*frame*/) { ++frames_; }}}};
  sim::Input<pcie::TrainTransfer> from_host{"from_host", [this](auto& train) { discard(train); }};
  // Nothing is sent on these, but SystemC wants every socket bound.
  std::array<sim::Output<FrameTransfer>, port_count> to_ports{
      sim::Output<FrameTransfer>("to_port0"), sim::Output<FrameTransfer>("to_port1")};
  sim::Output<pcie::TrainTransfer> to_module{"to_module"};

  Isolation(const sc_core::sc_module_name& name, sim::Context& context) : Block(name, context) {}

  void reset() override { frames_ = doorbells_ = 0; }
  void report(sim::Statistics& out, Time /*end*/) const override {
    out.count("doorbells_ignored", doorbells_);
    out.group("drops").count("not_booted", frames_);
  }
  [[nodiscard]] Time busy_until() const override { return {}; }

 private:
  /// The module has asked for nothing, so each train is a posted write, whose credit PCIe returns.
  void discard(const pcie::TrainTransfer& transfer) {
    ++doorbells_;
    from_host.give_back({transfer.train->tlps.back().arrival, sim::one_item});
  }

  std::uint64_t frames_ = 0;
  std::uint64_t doorbells_ = 0;
};

}  // namespace nim::trust
