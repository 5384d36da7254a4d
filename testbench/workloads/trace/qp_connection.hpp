// The two QPs of one connection of a trace. They are made at its first post.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "testbench/workloads/trace/trace_data.hpp"

namespace nim::workloads {

class QpConnection final : public TraceConnection {
 public:
  /// The completions of either end carry `number`.
  QpConnection(const TraceSetup& setup, std::uint32_t number, host::CompletionQueue& send_cq,
               host::CompletionQueue& receive_cq)
      : TraceConnection(setup.config, setup.qp),
        setup_(setup),
        number_(number),
        send_cq_(send_cq),
        receive_cq_(receive_cq) {
    setup_.origin = &origin;
  }

  [[nodiscard]] static std::uint32_t number_in(const host::WorkCompletion& completion) {
    return static_cast<std::uint32_t>(completion.id);
  }

  /// Returns whether it ends a row.
  [[nodiscard]] bool on_completion(const host::WorkCompletion& completion, host::Thread& thread);
  /// One that has succeeded.
  void on_receive(const host::WorkCompletion& completion, host::Thread& thread);

  [[nodiscard]] WindowUse window_use() const override {
    return data_ ? data_->window_use() : WindowUse{};
  }
  void check_all_landed() override;

 private:
  /// A row that takes several work requests.
  struct LongRow {
    host::SendRequest whole;
    std::uint64_t posted = 0;
    std::uint64_t completed = 0;
  };

  void post(const TraceRow& row, host::Thread& thread) override;
  /// By putting the QP into the error state.
  void give_up(Time now) override;
  [[nodiscard]] std::uint64_t receives_owed() const override {
    return data_ ? data_->receives_owed() : 0;
  }
  [[nodiscard]] std::optional<Bytes> landed_of(const TraceRow& /*row*/,
                                               Place place) const override {
    return data_->landed_at(place.strides);
  }
  [[nodiscard]] bool is_lost(Place place) const override {
    return qp.transport != QpType::rc && data_->is_open(place.strides);
  }
  [[nodiscard]] std::optional<system::Mishaps> mishaps_of(const system::FlowRows& rows, Place place,
                                                          std::uint64_t packets) const override {
    return rows.mishaps_of(setup_.requester.qps(), setup_.responder.qps(), place.packets, packets);
  }

  void connect();
  void post_request(host::SendRequest request, host::Thread& thread);
  void post_part(host::Thread& thread);
  [[nodiscard]] host::ReceiveRequest receive_request(std::uint32_t slot);

  TraceSetup setup_;
  std::uint32_t number_;
  host::CompletionQueue& send_cq_;
  host::CompletionQueue& receive_cq_;
  std::unique_ptr<TraceData> data_;
  host::QueuePair* requester_ = nullptr;
  host::QueuePair* responder_ = nullptr;
  std::uint64_t receives_posted_ = 0;
  std::unique_ptr<LongRow> long_row_;
};

}  // namespace nim::workloads
