// A connection over TCP, as NCCL's sockets have it: slices take several sockets in turn, which
// threads beside the rank's own write and read. A slice is read only once it has a slot.
#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "testbench/system/agent.hpp"
#include "testbench/workloads/collective/pipe.hpp"
#include "testbench/workloads/tcp/waits.hpp"

namespace nim::workloads::collective {

/// The socket threads of one rank.
class SocketThreads : boost::noncopyable {
 public:
  system::Agent<Meter>& rank;
  RateQueue& wire;

  SocketThreads(const Cluster& cluster, system::Agent<Meter>& owner, RateQueue& its_wire,
                std::uint32_t connections, system::StartContext& context);

  [[nodiscard]] tcp::SocketSet& next_sender() { return sets_[senders_++ % sets_.size()]; }
  [[nodiscard]] tcp::SocketSet& next_receiver() { return sets_[receivers_++ % sets_.size()]; }

 private:
  std::deque<tcp::SocketSet> sets_;
  std::size_t senders_ = 0;
  std::size_t receivers_ = 0;
};

class TcpPipe final : public Pipe {
 public:
  TcpPipe(const Shared& shared, SocketThreads& from, SocketThreads& to, PipeLoad load,
          std::uint64_t seed);

  [[nodiscard]] bool has_room(Time now) override;
  [[nodiscard]] Time clear_at() const override { return from_.wire.clear_at(); }
  void send(host::Thread& thread, Slice slice) override;
  [[nodiscard]] std::uint64_t acknowledged(Time now) override;
  [[nodiscard]] const Slice* arrived(Time now) const override;
  void claim() override { ++claimed_; }
  [[nodiscard]] Slice release(host::Thread& thread) override;
  [[nodiscard]] std::vector<Crossing> history(const system::FlowRows& /*rows*/) const override {
    return history_;
  }

  void add_waits(system::TcpWaits& waits) const;

 private:
  /// Until it is acknowledged.
  struct Sent {
    Bytes end;  ///< In the stream of its socket.
    Time written = Time::never();
    Time acknowledged = Time::never();
  };
  /// Until it is released. Its range is what a receiver knows of a slice that it awaits.
  struct Awaited {
    Slice slice;
    bool has_values = false;
    Bytes read;
    Time arrived = Time::never();
  };

  /// It has the slices from `first` on, one in each round of the sockets.
  class Sending final : public tcp::End {
   public:
    Sending(tcp::SocketSet& set, TcpPipe& pipe, std::uint64_t first)
        : End(set), pipe_(pipe), to_write_(first), to_acknowledge_(first) {}

   private:
    void on_written(Bytes bytes) override { stamp(to_write_, &Sent::written, bytes); }
    void on_acknowledged(Bytes bytes) override {
      stamp(to_acknowledge_, &Sent::acknowledged, bytes);
    }
    void on_failure() override;
    void stamp(std::uint64_t& next, Time Sent::* moment, Bytes through);

    TcpPipe& pipe_;
    std::uint64_t to_write_;
    std::uint64_t to_acknowledge_;
  };

  class Receiving final : public tcp::End {
   public:
    Receiving(tcp::SocketSet& set, TcpPipe& pipe, std::uint64_t first)
        : End(set), pipe_(pipe), next_(first) {}

   private:
    [[nodiscard]] Bytes appetite() const override;
    void on_data(const sim::Payload& data) override;

    TcpPipe& pipe_;
    std::uint64_t next_;
  };

  const Shared& shared_;
  SocketThreads& from_;
  SocketThreads& to_;
  std::uint64_t slots_;
  std::deque<Sending> sending_;
  std::deque<Receiving> receiving_;
  sim::LentFifo<Sent> unacknowledged_;
  sim::LentFifo<Awaited> awaited_;
  std::vector<Crossing> history_;

  // The sender's counts of slices, and then the receiver's.
  std::uint64_t sent_ = 0;
  std::uint64_t written_ = 0;
  std::uint64_t acknowledged_ = 0;
  std::uint64_t claimed_ = 0;
  std::uint64_t released_ = 0;
};

}  // namespace nim::workloads::collective
