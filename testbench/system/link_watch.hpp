// Feeds the protocol checker with the frames at the nodes' cages, and the connections that their
// software makes.
#pragma once

#include <cstdint>
#include <map>
#include <tuple>
#include <variant>

#include "testbench/checker/checker.hpp"
#include "testbench/system/node.hpp"

namespace nim::system {

class LinkWatch {
 public:
  LinkWatch(const sim::Context& context, const checker::Options& options)
      : context_(context), options_(options), checker_(options) {}

  void watch(Node& node);
  /// Judges all that happened up to `time`. Taps run ahead of their frames, so it comes in late.
  void catch_up(Time time);
  void reset();

  [[nodiscard]] const checker::Checker& checker() const { return checker_; }

 private:
  using QpName = std::tuple<std::array<std::uint8_t, 16>, Qpn>;

  struct Sent {
    wire::ParsedFrame frame;
    sim::Payload bytes;  ///< None for a virtual payload.
    Qpn qp;
  };
  struct Changed {
    NodeId node;
    host::QpChange change;
    Connection connection;
  };
  /// What a node's settings allow all its QPs.
  struct Habits {
    bool reorders = false;
    bool probes = false;
    bool sprays = false;
  };
  /// One end of a connection, from RTR on.
  struct End {
    Connection connection;
    bool sends = false;      ///< It has reached RTS, so its attributes for sending are known.
    bool announced = false;  ///< The checker knows of this connection.
  };

  void apply(const Changed& changed);
  void announce(const Sent& sent);

  const sim::Context& context_;
  checker::Options options_;
  checker::Checker checker_;
  std::multimap<std::uint64_t, std::variant<Sent, wire::ParsedFrame, Changed>> events_;
  std::map<NodeId, Habits> habits_;
  std::map<QpName, End> ends_;
  std::map<std::tuple<NodeId, Qpn>, QpName> names_;
  std::map<QpName, Qpn> awaited_;  ///< Ends whose peer began before they were ready, and that peer.
};

}  // namespace nim::system
