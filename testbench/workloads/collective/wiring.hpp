// The connections between the ranks of a running job.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "testbench/workloads/collective/demand.hpp"
#include "testbench/workloads/collective/member.hpp"

namespace nim::workloads::collective {

class SocketThreads;
class TcpPipe;

class Wiring : boost::noncopyable {
 public:
  /// Takes the QPs that `demand` may need. `ranks` are in order.
  Wiring(const Shared& shared, const Demand& demand, std::vector<Rank*> ranks,
         system::StartContext& context);
  ~Wiring();

  [[nodiscard]] Pipe& connect(std::uint32_t from, std::uint32_t to, PipeLoad load);
  /// One route of a channel. `members` are those of `team`.
  void connect(const Team& team, std::span<Member* const> members, std::uint32_t from,
               std::uint32_t channel, Route to, PipeLoad load);
  /// One for each slice of a collective that crossed the network.
  void add_flow_rows(const system::FlowRows& rows) const;
  /// None unless its transport is TCP.
  [[nodiscard]] std::optional<system::TcpWaits> tcp_waits() const;

 private:
  [[nodiscard]] Pipe& connect_over_network(std::uint32_t from, std::uint32_t to, PipeLoad load);

  template <class SomePipe>
  SomePipe& add(auto&&... arguments) {
    auto pipe = std::make_unique<SomePipe>(arguments...);
    SomePipe& added = *pipe;
    pipes_.push_back(std::move(pipe));
    return added;
  }

  const Shared& shared_;
  std::vector<Rank*> ranks_;
  std::uint64_t seed_;
  std::vector<std::unique_ptr<SocketThreads>> socket_threads_;  ///< Of each rank, on TCP.
  std::vector<const TcpPipe*> tcp_pipes_;
  std::vector<std::unique_ptr<Pipe>> pipes_;
  std::vector<const Pipe*> of_collectives_;
};

}  // namespace nim::workloads::collective
