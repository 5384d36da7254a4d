// The on-board DDR4 behind the context caches.
#pragma once

#include <algorithm>

#include "models/dram/controller.hpp"
#include "nim/sim/block.hpp"
#include "nim/sim/channel.hpp"
#include "nim/sim/control.hpp"

namespace nim::dram {

class Dram final : public sim::Block {
 public:
  sim::Input<ContextAccess> accesses{"accesses", [this](auto& access) { serve(access); }};

  Dram(const sc_core::sc_module_name& name, sim::Context& context, const Config& config)
      : Block(name, context), config_(config), controller_(config) {}

  void reset() override { controller_ = Controller(config_); }
  void report(sim::Statistics& out, Time end) const override { controller_.report(out, end); }
  [[nodiscard]] Time busy_until() const override { return controller_.busy_until(); }

 private:
  void serve(const ContextAccess& access) {
    // The engine's tables have gaps for numbers not in use, which a small memory closes up.
    const Bytes usable = config_.size - (config_.size % qp_context_size);
    const Address address{
        std::min(access.address.value % usable.value, excess(config_.size, access.size).value)};
    if (access.is_write) {
      controller_.write(access.at, address, access.size);
    } else {
      accesses.give_back({controller_.read(access.at, address, access.size), sim::one_item});
    }
  }

  Config config_;
  Controller controller_;
};

}  // namespace nim::dram
