// The share of a workload's own frames in the wire bytes that cross its nodes' cages.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <utility>

#include "testbench/workloads/nvmeof/station.hpp"

namespace nim::workloads::nvmeof {

class WireShare {
 public:
  enum class Way : std::uint8_t { in, out };

  /// It counts nothing until `open`.
  void watch(const Station& station, const system::StartContext& context) {
    system::Node& node = station.node();
    traffic_ = context.traffic();
    for (const Way way : {Way::in, Way::out}) {
      Cage& cage = cages_.emplace_back(Cage{.node = node.id.value, .way = way});
      auto& tap = way == Way::in ? node.ports[0].received : node.ports[0].sent;
      context.watch(tap, [this, &cage](const FrameTransfer& transfer) { count(cage, transfer); });
    }
  }

  /// A cage counts from the workload's first frame between these times to its last.
  void open(Time from, Time until) {
    from_ = from;
    until_ = until;
  }

  /// Over all the cages of these nodes. Nothing if no frame was counted.
  [[nodiscard]] std::optional<double> of(IndexRange nodes, Way way) const {
    Bytes own;
    Bytes all;
    for (const Cage& cage : cages_) {
      if (nodes.contains(cage.node) && cage.way == way) {
        own += cage.own;
        all += cage.own + cage.others;
      }
    }
    if (all == 0_B) {
      return std::nullopt;
    }
    return static_cast<double>(own.value) / static_cast<double>(all.value);
  }

 private:
  struct Cage {
    std::uint32_t node = 0;
    Way way{};
    Bytes own;
    Bytes others;
    Bytes others_since_own;
  };

  void count(Cage& cage, const FrameTransfer& transfer) const {
    if (transfer.at < from_ || transfer.at >= until_) {
      return;
    }
    if (transfer.frame.tag.traffic == traffic_) {
      cage.own += transfer.frame.wire_cost();
      cage.others += std::exchange(cage.others_since_own, {});
    } else if (cage.own > 0_B) {
      cage.others_since_own += transfer.frame.wire_cost();
    }
  }

  TrafficId traffic_;
  std::deque<Cage> cages_;
  Time from_ = Time::never();
  Time until_;
};

}  // namespace nim::workloads::nvmeof
