// Two paired QPs, and what their directions share.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "testbench/checker/cnp_rules.hpp"
#include "testbench/checker/delivery_layer.hpp"
#include "testbench/checker/flow.hpp"

namespace nim::checker {

class Connection {
 public:
  enum class Fate : std::uint8_t {
    sent,
    delivered,
    damaged,  ///< A request was seen with a wrong ICRC, at a tap.
  };
  struct Event {
    Packet packet;
    std::uint8_t sender = 0;  ///< 0 for the pairing's `a`, 1 for its `b`.
    Fate fate = Fate::sent;
  };

  /// `number` is not zero, and no other connection's.
  Connection(const Pairing& pairing, std::uint64_t number);

  [[nodiscard]] const Endpoint& endpoint(std::size_t side) const { return ends_.at(side).endpoint; }
  void observe(const Event& event, Findings& findings);
  void finish(std::uint64_t now_ps, Findings& findings);
  /// Of the requests of one side.
  [[nodiscard]] SilenceRules& silence(std::size_t side) { return ends_.at(side).flow.silence; }

 private:
  /// A QP, and the flow of its requests to the other.
  struct End {
    Endpoint endpoint;
    std::optional<std::uint16_t> source_port;
    /// Its last packet, if that changed the port. A change of path does so once.
    std::optional<Breach> port_change;
    Flow flow;
    CnpRules cnps;
  };

  [[nodiscard]] FlowContext context_of(std::size_t requester, Findings& findings);
  void learn_mtu(const Packet& packet);
  void dispatch(const Event& event, Findings& findings);
  /// These take what the delivery layer lets through.
  void send(const Event& event, std::size_t requester, Findings& findings);
  void deliver(const Packet& packet, std::size_t requester, Findings& findings);
  /// These are false if it breaks their rule.
  bool judge_payload(const Packet& packet, Findings& findings) const;
  [[nodiscard]] bool judge_transport(const Packet& packet, Findings& findings);
  void judge_partition(const Packet& packet, Findings& findings);
  [[nodiscard]] bool is_in_partition(const Packet& packet) const;

  std::array<End, 2> ends_;
  DeliveryLayer delivery_;
  std::uint64_t number_;
  std::optional<wire::Transport> transport_;
  std::optional<std::uint16_t> partition_key_;
  std::uint32_t mtu_;  ///< A lower bound, until `mtu_known_`.
  bool mtu_known_;
  /// A READ's PSNs cannot be counted without the MTU, so all from that READ on waits for it.
  std::vector<Event> held_;
  std::uint32_t longest_read_ = 0;
  bool abandoned_ = false;
};

}  // namespace nim::checker
