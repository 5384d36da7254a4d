#pragma once

#include <cstdint>
#include <optional>

#include "testbench/system/start_context.hpp"

namespace nim::workloads {

enum class FrameTarget : std::uint8_t { other_port, host };

/// One `[[workload]]` of kind `frames`: plain UDP frames from the tester.
class FramesSpec final : public system::Startable {
 public:
  FrameTarget to = FrameTarget::other_port;
  std::uint32_t port = 0;
  Bytes size = 64_B;
  std::uint64_t count = 100'000;
  std::uint32_t priority = 0;
  Time start_time{};
  std::optional<Time> interval;
  bool obey_pause = true;

  [[nodiscard]] Lane lane() const {
    return {{static_cast<std::uint8_t>(port)}, {static_cast<std::uint8_t>(priority)}};
  }

  [[nodiscard]] Bytes length() const { return size - Bytes{wire::fcs_bytes}; }

  void declare(Parameters p) override {
    p.add_choice("to", to, {{"other-port", FrameTarget::other_port}, {"host", FrameTarget::host}},
                 Origin::assumed, "Addressed to the tester's other port, or to the module");
    p.add("port", port, {0, 1}, Origin::assumed, "The module's port that the frames enter");
    p.add("size", size, {64_B, 16_KiB}, Origin::assumed, "Frame size, FCS included");
    p.add("count", count, {1, 1'000'000'000'000}, Origin::assumed, "Frames to send");
    p.add("priority", priority, {0, 7}, Origin::assumed, "Sent as DSCP 8 x priority");
    p.add("start", start_time, {0_ns, 1000_s}, Origin::assumed, "When sending begins");
    p.add_optional("interval", interval, {1_ps, 1000_s}, "none", Origin::assumed,
                   "Time between frames; none is back to back");
    p.add("obey_pause", obey_pause, Origin::assumed, "The tester stops when it is paused");
  }
  void check(const scenario::Scenario& scenario, const scenario::Site& site) const override;
  [[nodiscard]] std::vector<scenario::Traffic> traffic(
      const scenario::Scenario& /*scenario*/) const override {
    return {{.lane = lane()}};
  }
  [[nodiscard]] scenario::Carrier carrier() const override { return scenario::Carrier::tester; }
  void postpone(Time delay) override { start_time += delay; }
  [[nodiscard]] std::unique_ptr<system::Workload> start(
      system::StartContext& context) const override;
};

}  // namespace nim::workloads
