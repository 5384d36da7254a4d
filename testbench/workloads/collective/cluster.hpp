// A job's ranks on their nodes and in their servers, and the groups that they form.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "testbench/workloads/collective/config.hpp"

namespace nim::workloads::collective {

struct Seat {
  std::uint32_t server = 0;
  std::uint32_t rail = 0;

  friend auto operator<=>(const Seat&, const Seat&) = default;
};

struct ServerLinkConfig {
  Rate rate;
  Time latency;
};

/// Ranks that run collectives together: a communicator. Its members are numbered by their place.
struct Team {
  std::vector<std::uint32_t> ranks;
  /// If each of its servers has a link and this many members in a row. Otherwise 1.
  std::uint32_t per_server = 1;
  std::vector<Operation> operations;  ///< That it may run, each once.

  [[nodiscard]] std::uint32_t size() const { return static_cast<std::uint32_t>(ranks.size()); }
  [[nodiscard]] std::uint32_t servers() const { return size() / per_server; }
  /// Its data goes both over the links in servers and over the network.
  [[nodiscard]] bool has_two_legs() const { return per_server > 1 && servers() > 1; }
};

class Cluster {
 public:
  Config config;
  std::optional<ServerLinkConfig> server_link;
  std::uint32_t planes = 1;

  /// `nodes` and `seats` have one entry for each rank.
  Cluster(Config keys, std::vector<std::uint32_t> nodes, std::vector<Seat> seats);

  [[nodiscard]] std::uint32_t ranks() const { return static_cast<std::uint32_t>(nodes_.size()); }
  [[nodiscard]] std::uint32_t node_of(std::uint32_t rank) const { return nodes_[rank]; }
  /// The QPs of one end of a connection.
  [[nodiscard]] std::uint32_t lanes() const { return config.qps * planes; }
  /// Of a rank with this many connections.
  [[nodiscard]] std::uint32_t socket_threads(std::uint32_t connections) const {
    return std::min(config.threads, connections * lanes());
  }
  [[nodiscard]] bool uses_network(std::uint32_t from, std::uint32_t to) const {
    return !server_link || seats_[from].server != seats_[to].server;
  }
  /// The rank whose module sends for `from`: itself, or its server's on the rail of `to`.
  [[nodiscard]] std::uint32_t gateway(std::uint32_t from, std::uint32_t to) const;
  /// The nodes of each server that has a link.
  [[nodiscard]] std::vector<std::vector<std::uint32_t>> linked_nodes() const;
  [[nodiscard]] Team team_of(std::vector<std::uint32_t> members) const;
  /// Some of its members share a server, but it cannot make use of that.
  [[nodiscard]] bool is_uneven(const Team& team) const;

 private:
  std::vector<std::uint32_t> nodes_;
  std::vector<Seat> seats_;
  std::map<Seat, std::uint32_t> rank_at_;
};

}  // namespace nim::workloads::collective
