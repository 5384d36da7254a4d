// The engine's side of set-up, which takes no time.
#pragma once

#include <functional>
#include <memory>
#include <utility>

#include "nim/sim/block.hpp"
#include "nim/sim/control.hpp"

namespace nim::rdma {

struct EngineUnits;

class EngineControl final : public DeviceControl {
 public:
  /// `wake` asks for a step on the next edge, and returns that.
  EngineControl(const std::unique_ptr<EngineUnits>& units, const sim::Context& context,
                std::function<Cycles()> wake)
      : units_(units), context_(context), wake_(std::move(wake)) {}

  KeyRange register_regions(const Region& first, std::uint32_t count) override;
  void deregister_region(MemoryKey key) override;
  AddressHandle create_address(const wire::Route& route) override;
  CqNumber create_cq(const CqSetup& setup) override;
  SrqNumber create_srq(const ReceiveRing& ring, ProtectionDomain domain) override;
  void arm_srq(SrqNumber srq, std::uint32_t limit) override;
  void assign_qps(Qpn first, std::uint32_t count, FunctionId function) override;
  [[nodiscard]] FunctionId function_of(Qpn qp) const override;
  Qpn reserve_qps(std::uint32_t count, std::optional<Qpn> first) override;
  Qpn create_qp(const QpSetup& setup) override;
  void modify_qp(Qpn qp, QpState state, const Connection& connection) override;
  [[nodiscard]] QpState query_qp(Qpn qp) const override;
  void preload_receives(Qpn qp, std::span<const Wqe> receives) override;
  void preload_receives(SrqNumber srq, std::span<const Wqe> receives) override;
  void open_raw_queue(const RawQueueSetup& setup) override;
  RawQueueNumber open_tcp_queue(const RawQueueSetup& setup, bool joins_rss) override;
  void steer(const wire::TcpFlow& flow, RawQueueNumber queue) override;
  void open_event_queue(const Ring& ring) override;

 private:
  void require_room_for(FunctionId function) const;

  const std::unique_ptr<EngineUnits>& units_;
  const sim::Context& context_;
  std::function<Cycles()> wake_;
};

}  // namespace nim::rdma
