// A connection over RC QPs. A slice is a WRITE into a slot, whose number is its immediate data. The
// receiver hands slots back by empty SENDs, whose immediate data says how many.
#pragma once

#include <cstdint>
#include <vector>

#include "testbench/workloads/collective/pipe.hpp"
#include "testbench/workloads/common/byte_set.hpp"
#include "testbench/workloads/common/qp_setup.hpp"

namespace nim::workloads::collective {

class RdmaPipe;

/// What the connections of one rank share of its module: a completion queue and a region.
class Endpoint {
 public:
  /// One connection's part.
  struct Share {
    system::QpRange qps;
    host::CompletionQueue& cq;
    RateQueue& wire;
    Meter& meter;
    Address slots;
    MemoryKey key;
    std::uint32_t number = 0;
  };

  Endpoint(const Shared& shared, system::Node& node, Meter& meter, RateQueue& wire)
      : shared_(shared), node_(node), meter_(meter), wire_(wire) {}

  void open(host::Thread& poller, Qpn first_qp, std::uint32_t connections);
  [[nodiscard]] Share attach(RdmaPipe& pipe);
  /// Hands out a few completions, and returns whether there may be more.
  [[nodiscard]] bool poll(host::Thread& thread);
  [[nodiscard]] bool has_failed() const { return has_failed_; }

 private:
  const Shared& shared_;
  system::Node& node_;
  Meter& meter_;
  RateQueue& wire_;
  host::CompletionQueue* cq_ = nullptr;
  Qpn first_qp_;
  Address base_;
  MemoryKey key_;
  std::vector<RdmaPipe*> pipes_;
  bool has_failed_ = false;
};

class RdmaPipe final : public Pipe {
 public:
  RdmaPipe(const Shared& shared, Endpoint& from, Endpoint& to, PipeLoad load);

  [[nodiscard]] bool has_room(Time now) override;
  [[nodiscard]] Time clear_at() const override { return from_.wire.clear_at(); }
  void send(host::Thread& thread, Slice slice) override;
  [[nodiscard]] std::uint64_t acknowledged(Time /*now*/) override { return acknowledged_; }
  [[nodiscard]] const Slice* arrived(Time now) const override;
  void claim() override { ++claimed_; }
  [[nodiscard]] Slice release(host::Thread& thread) override;
  [[nodiscard]] std::vector<Crossing> history(const system::FlowRows& rows) const override;

  /// At either end.
  void on_completion(host::Thread& thread, const host::WorkCompletion& completion);

 private:
  enum class State : std::uint8_t { free, under_way, arrived };

  /// The buffer at the sender, and the one of the same number at the receiver.
  struct Slot {
    Slice sent;
    std::uint64_t number = 0;
    bool is_being_sent = false;
    State state = State::free;
    Slice received;
    ByteSet landed;
  };

  struct Lane {
    host::QueuePair* sender = nullptr;
    host::QueuePair* receiver = nullptr;
  };

  void connect(std::uint32_t lane);
  [[nodiscard]] std::uint32_t slot_of(std::uint64_t slice) const {
    return static_cast<std::uint32_t>(slice % slots_.size());
  }
  [[nodiscard]] bool reuses_slots() const { return slices_ > slots_.size(); }
  [[nodiscard]] sim::Payload read(Bytes offset, Bytes size) const;
  void land(Bytes offset, const sim::Payload& data);
  void on_success(host::Thread& thread, const host::WorkCompletion& completion);
  void on_error(const host::Thread& thread, const host::WorkCompletion& completion) const;
  void on_arrival(const Cqe& cqe);
  void return_slots(host::Thread& thread);

  const Shared& shared_;
  Endpoint::Share from_;
  Endpoint::Share to_;
  std::uint64_t slices_;
  Bytes slot_size_;
  std::vector<Slot> slots_;
  std::vector<Lane> lanes_;
  std::vector<Crossing> history_;

  // The sender's counts of slices, and then the receiver's.
  std::uint64_t sent_ = 0;
  std::uint64_t acknowledged_ = 0;
  std::uint64_t credited_ = 0;
  std::uint64_t claimed_ = 0;
  std::uint64_t released_ = 0;
  std::uint64_t returned_ = 0;
};

}  // namespace nim::workloads::collective
