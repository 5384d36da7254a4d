// The rings in which frames that are not RoCE reach the host: any number for TCP, by flow steering
// or else by RSS, and one for the rest.
#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "nim/rdma/completion_queues.hpp"
#include "nim/rdma/host_writer.hpp"

namespace nim::rdma {

class RawQueues {
 public:
  struct Route {
    RawQueueNumber queue;
    std::optional<wire::TcpLayout> tcp;  ///< If the queue is one for TCP.
  };

  void open(const RawQueueSetup& setup) { rings_.front() = {setup}; }
  [[nodiscard]] RawQueueNumber open_for_tcp(const RawQueueSetup& setup, bool joins_rss);
  void steer(const wire::TcpFlow& flow, RawQueueNumber queue);
  void on_doorbell(const Doorbell& doorbell);

  [[nodiscard]] Route route(const Frame& frame) const;
  [[nodiscard]] std::optional<Drop> reason_to_drop(const Route& route) const;
  void store(const Packet& packet, const Route& route, HostWriter& writer,
             CompletionQueues& completions, Cycles at);

 private:
  struct Slots {
    RawQueueSetup setup;
    std::uint64_t filled = 0;
    std::uint64_t consumed = 0;
  };

  std::vector<Slots> rings_ = std::vector<Slots>(1);
  std::unordered_map<wire::TcpFlow, RawQueueNumber, wire::TcpFlow::Hash> steered_;
  std::vector<RawQueueNumber> rss_;
};

}  // namespace nim::rdma
