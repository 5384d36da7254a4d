// Replaces the rules in which ns-3 3.37's senders depart from the RFCs; see docs/evidence/tcp.md.
#pragma once

#include <ns3/internet-module.h>
#include <ns3/tcp-dctcp.h>
#include <ns3/tcp-linux-reno.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>

namespace conforming {

using State = ns3::TcpSocketState;

template <class Stock>
class Control : public Stock {
 public:
  ns3::Ptr<ns3::TcpCongestionOps> Fork() override { return ns3::CopyObject<Control>(this); }

  void CongestionStateSet(ns3::Ptr<State> tcb, State::TcpCongState_t next) override {
    found_loss_ = next == State::CA_RECOVERY;
    Stock::CongestionStateSet(tcb, next);
  }

  // A loss halves the window (RFC 8257, 3.5), and a mark during its repair cuts no more (RFC 3168).
  std::uint32_t GetSsThresh(ns3::Ptr<const State> tcb, std::uint32_t in_flight) override {
    if (std::exchange(found_loss_, false)) {
      return half(*tcb);
    }
    return tcb->m_congState >= State::CA_RECOVERY ? tcb->m_ssThresh.Get()
                                                  : Stock::GetSsThresh(tcb, in_flight);
  }

  void CwndEvent(ns3::Ptr<State> tcb, State::TcpCAEvent_t event) override {
    // `GetSsThresh` cannot tell a timeout from a mark. This follows it, with the window intact.
    if (event == State::CA_EVENT_LOSS && tcb->m_congState < State::CA_RECOVERY) {
      tcb->m_ssThresh = half(*tcb);
    }
    Stock::CwndEvent(tcb, event);
  }

  // Recovery ends with the window at ssthresh (RFC 6937), so what was SACKed in it earns nothing.
  void IncreaseWindow(ns3::Ptr<State> tcb, std::uint32_t acked) override {
    const std::uint32_t newly = tcb->m_lastAckedSackedBytes / tcb->m_segmentSize;
    Stock::IncreaseWindow(tcb, std::min(acked, newly));
  }

 private:
  static std::uint32_t half(const State& tcb) {
    return std::max(tcb.m_cWnd.Get() / 2, 2 * tcb.m_segmentSize);
  }

  bool found_loss_ = false;
};

// RFC 6937 with its slow-start bound. The stock one multiplies two byte counts in 32 bits.
class Prr : public ns3::TcpRecoveryOps {
 public:
  std::string GetName() const override { return "Rfc6937"; }
  ns3::Ptr<ns3::TcpRecoveryOps> Fork() override { return ns3::CopyObject<Prr>(this); }

  void EnterRecovery(ns3::Ptr<State> tcb, std::uint32_t /*duplicates*/, std::uint32_t flight,
                     std::uint32_t delivered) override {
    delivered_ = sent_ = 0;
    flight_ = std::max(flight, 1U);
    DoRecovery(tcb, delivered);
  }

  void DoRecovery(ns3::Ptr<State> tcb, std::uint32_t delivered) override {
    const std::int64_t pipe = tcb->m_bytesInFlight;
    const std::int64_t target = tcb->m_ssThresh;
    const std::int64_t segment = tcb->m_segmentSize;
    delivered_ += delivered;
    const std::int64_t share = (delivered_ * target + flight_ - 1) / flight_ - sent_;
    const std::int64_t bound = std::max<std::int64_t>(delivered_ - sent_, delivered) + segment;
    const std::int64_t allowed = pipe > target ? share : std::min(target - pipe, bound);
    tcb->m_cWnd = static_cast<std::uint32_t>(pipe + std::max(allowed, sent_ > 0 ? 0 : segment));
  }

  void ExitRecovery(ns3::Ptr<State> /*tcb*/) override {}
  void UpdateBytesSent(std::uint32_t bytes) override { sent_ += bytes; }

 private:
  std::int64_t delivered_ = 0;
  std::int64_t sent_ = 0;
  std::int64_t flight_ = 1;
};

// With no new data, the stock one resends whatever is in flight. RFC 6675's third rule of NextSeg
// reaches only below the highest SACK. It is left out here; a partial ACK still resends a segment.
class Socket : public ns3::TcpSocketBase {
 public:
  template <class Stock>
  static ns3::Ptr<Socket> create(ns3::Ptr<ns3::Node> node) {
    const auto socket = ns3::CreateObject<Socket>();
    socket->SetNode(node);
    socket->SetTcp(node->GetObject<ns3::TcpL4Protocol>());
    socket->SetRtt(ns3::CreateObject<ns3::RttMeanDeviation>());
    socket->SetCongestionControlAlgorithm(ns3::CreateObject<Control<Stock>>());
    socket->SetRecoveryAlgorithm(ns3::CreateObject<Prr>());
    return socket;
  }

 protected:
  std::uint32_t AvailableWindow() const override {
    ns3::SequenceNumber32 first;
    ns3::SequenceNumber32 last;
    const bool has_none =
        m_tcb->m_congState == State::CA_RECOVERY && !m_txBuffer->NextSeg(&first, &last, false);
    return has_none ? 0 : TcpSocketBase::AvailableWindow();
  }
};

}  // namespace conforming
