// A `[[flow]]`: one copy for each sender, measured together.
#pragma once

#include <deque>

#include "testbench/workloads/flow_copy.hpp"

namespace nim::workloads {

class Flow final : public Workload {
 public:
  Flow(FlowConfig config, Time warmup, Rate line_rate)
      : config_(std::move(config)),
        line_rate_(line_rate),
        meter_(warmup, config_.size, config_.is_reliable()),
        lives_(warmup) {}

  void add_copy(FlowEnd requester, FlowEnd responder, sim::PayloadMode payload,
                std::uint64_t stream, DataCheck& data_check) {
    copies_.emplace_back(
        FlowSetup{config_, requester, responder, payload, stream, meter_, lives_, data_check});
  }
  /// A frame of one of its QPs leaves a cage.
  void on_frame(const FrameTransfer& transfer);

  [[nodiscard]] std::uint64_t items() const override { return config_.count * copies_.size(); }
  [[nodiscard]] std::uint64_t items_done() const override { return meter_.completions(); }
  [[nodiscard]] Time longest_silence() const override;
  [[nodiscard]] std::pair<Time, Time> active() const override;
  void describe_unfinished(std::vector<std::string>& out) const override;
  [[nodiscard]] bool leaves_nodes_apart() const override;
  void finish() override;
  void sample(sim::Samples& out, Time now) override;
  void show_lives(const LifeSink& sink) override;
  void report_windows(sim::Statistics& tree) const override;
  void measure(nlohmann::ordered_json& report) const override;

 private:
  [[nodiscard]] std::uint64_t messages_left() const;

  FlowConfig config_;
  Rate line_rate_;
  Time gap_ = sim::time_to_send(Bytes{wire::gap_bytes}, line_rate_);
  FlowMeter meter_;
  LifeBook lives_;
  Time last_sample_;
  std::deque<FlowCopy> copies_;
};

}  // namespace nim::workloads
