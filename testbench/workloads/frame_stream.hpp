// A `frames` workload: numbered UDP frames, checked where they come out.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>

#include "nim/sim/messages.hpp"
#include "testbench/workloads/frames_config.hpp"
#include "testbench/workloads/workload.hpp"

namespace nim::workloads {

class FrameStream final : public Workload {
 public:
  FrameStream(FramesConfig config, std::uint16_t number, Time warmup, DataCheck& data_check);

  [[nodiscard]] const FramesConfig& config() const { return config_; }
  /// When its next frame is due; `never` after the last.
  [[nodiscard]] Time next_due() const;
  [[nodiscard]] Frame take_next();

  /// The number of the stream that a delivered frame says it is from.
  [[nodiscard]] static std::optional<std::uint16_t> number_in(std::span<const std::uint8_t> frame);
  /// A frame leaves the tester; those of other streams are passed over.
  void on_departed(const FrameTransfer& transfer);
  void on_delivered(std::span<const std::uint8_t> frame, Time time);
  /// One of its frames leaves the module's other cage.
  void on_forwarded(const FrameTransfer& transfer);

  [[nodiscard]] std::uint64_t items() const override { return config_.count; }
  [[nodiscard]] std::uint64_t items_done() const override { return sent_; }
  [[nodiscard]] Time longest_silence() const override;
  [[nodiscard]] std::pair<Time, Time> active() const override;
  void describe_unfinished(std::vector<std::string>& out) const override;
  void measure(nlohmann::ordered_json& report) const override;

 private:
  struct Passage {
    Time departed;
    Time delivered;
  };

  [[nodiscard]] sim::Payload build(std::uint64_t sequence) const;

  FramesConfig config_;
  std::uint16_t number_;
  Time warmup_;
  DataCheck* data_check_;
  wire::Route route_;

  std::uint64_t sent_ = 0;
  std::uint64_t delivered_ = 0;
  std::uint64_t next_expected_ = 0;
  std::uint64_t measured_ = 0;
  std::deque<Time> departures_;  ///< Of the frames from `next_expected_` on.
  Passage first_measured_;
  Passage last_;
  PortToPort port_to_port_;
};

}  // namespace nim::workloads
