// The verbs-like interface through which software reaches the module; see docs/guides/verbs.md.
// Misuse throws `std::invalid_argument`, and asking for more than the module holds
// `std::length_error`. Neither changes anything. Handles last until the simulation is reset.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <span>

#include "models/host/completion_queues.hpp"
#include "models/host/cpu.hpp"
#include "models/host/memory.hpp"
#include "models/host/verbs_types.hpp"
#include "models/host/wqe_writer.hpp"
#include "nim/sim/sparse_table.hpp"
#include "nim/sim/tap.hpp"

namespace nim::host {

class Verbs {
 public:
  static constexpr std::uint32_t max_depth = 1U << 24U;

  /// Each change of state that software makes, with the attributes that it gave.
  sim::Tap<QpChange, Connection> changed;

  Verbs(DeviceControl& device, Memory& memory, Cpu& cpu, const Config& config)
      : device_(device),
        memory_(memory),
        cpu_(cpu),
        config_(config),
        completions_(device, memory, cpu, config),
        writer_(memory) {}

  // Set-up, which may be done from a thread or between steps. It takes the times of `host.setup`.

  [[nodiscard]] SetupTime& setup_time() { return cpu_.setup(); }

  /// A domain that nothing uses yet. Regions and QPs that name none share domain 0.
  [[nodiscard]] ProtectionDomain create_domain() { return {++domains_}; }
  [[nodiscard]] MemoryKey register_region(Address address, Bytes size, Access access,
                                          RegionOptions options = {});
  /// `count` regions of `size` side by side, at the cost to the simulator of one.
  [[nodiscard]] KeyRange register_regions(Address address, Bytes size, std::uint32_t count,
                                          Access access, RegionOptions options = {});
  void deregister_region(MemoryKey key) { device_.deregister_region(key); }
  /// Where datagrams go.
  [[nodiscard]] AddressHandle create_address(const wire::Route& route);

  /// `poller` runs whenever a completion lands. One that finds the queue full overruns it.
  [[nodiscard]] CompletionQueue& create_cq(std::uint64_t entries, Thread& poller) {
    return completions_.create(entries, &poller);
  }
  /// One that wakes no thread, for use with `request_notification`.
  [[nodiscard]] CompletionQueue& create_cq(std::uint64_t entries) {
    return completions_.create(entries, nullptr);
  }
  /// One that interrupts the host.
  [[nodiscard]] CompletionQueue& create_cq(std::uint64_t entries, const InterruptSetup& interrupt) {
    return completions_.create(entries, nullptr, interrupt);
  }
  [[nodiscard]] SharedReceiveQueue& create_srq(std::uint32_t depth, std::uint32_t list_entries = 1,
                                               ProtectionDomain domain = {});
  /// Asks for one `srq_limit_reached` event, when a message leaves the queue fewer receives than
  /// `limit`. Zero withdraws the request.
  void arm_srq(const SharedReceiveQueue& srq, std::uint32_t limit);

  /// Sets aside numbers in a row, and returns the first. Each costs memory only once it is created.
  [[nodiscard]] Qpn reserve_qps(std::uint32_t count, std::optional<Qpn> first = {});
  [[nodiscard]] FunctionId function_of(Qpn qp) const { return device_.function_of(qp); }
  /// In RESET.
  [[nodiscard]] QueuePair& create_qp(const QpOptions& options);
  /// One change of state, which takes only its own attributes from `connection`.
  void modify_qp(QueuePair& qp, QpState state, const Connection& connection = {});
  /// From RESET through INIT and RTR to RTS.
  void connect(QueuePair& qp, const Connection& connection);
  [[nodiscard]] QpState query_qp(const QueuePair& qp) const;

  /// Receives that are in place before traffic starts.
  void prepost_receives(QueuePair& qp, std::span<const ReceiveRequest> requests);
  void prepost_receives(SharedReceiveQueue& srq, std::span<const ReceiveRequest> requests);
  /// Until this, events are only counted. `poller` runs whenever one lands.
  void open_event_queue(Thread& poller) { completions_.open_event_queue(poller); }
  void open_raw_queue(Thread& poller) { completions_.open_raw_queue(poller); }
  /// Each segment that lands there has a completion of `receive_segment`.
  [[nodiscard]] RawQueueNumber open_tcp_queue(const RawQueueSetup& setup, bool joins_rss) {
    return device_.open_tcp_queue(setup, joins_rss);
  }
  void steer(const wire::TcpFlow& flow, RawQueueNumber queue) { device_.steer(flow, queue); }

  // The data path, at the thread's cost. A list of requests takes one doorbell.

  void post_sends(Thread& thread, QueuePair& qp, std::span<const SendRequest> requests);
  void post_receives(Thread& thread, QueuePair& qp, std::span<const ReceiveRequest> requests);
  void post_receives(Thread& thread, SharedReceiveQueue& srq,
                     std::span<const ReceiveRequest> requests);
  [[nodiscard]] std::optional<WorkCompletion> poll(Thread& thread, CompletionQueue& cq);
  /// Asks for one `completion` event: at the next completion, or the next that is solicited or in
  /// error.
  void request_notification(Thread& thread, const CompletionQueue& cq, bool solicited_only);
  [[nodiscard]] std::optional<Event> poll_event(Thread& thread) {
    return completions_.poll_event(thread);
  }
  /// The next frame on the raw queue. The module gets its slot back with `return_raw_slots`.
  [[nodiscard]] std::optional<sim::Payload> poll_raw(Thread& thread) {
    return completions_.poll_raw(thread);
  }
  void return_raw_slots(Thread& thread);
  /// Of a TCP queue, from which `taken` segments have been taken in all.
  void return_raw_slots(Thread& thread, RawQueueNumber queue, std::uint64_t taken);
  /// Asks for one interrupt, once there is a completion beyond those polled so far.
  void arm_interrupt(Thread& thread, const CompletionQueue& cq);

  [[nodiscard]] Time post_cost() const { return config_.cpu.post_cost; }
  /// Completions, events and raw frames taken so far.
  [[nodiscard]] std::uint64_t entries_polled() const { return completions_.entries_polled(); }
  void reset();

 private:
  // Every node numbers its queues alike, so another node's handle would pass for one of these.
  void require_own(const QueuePair& qp) const;
  void require_own(const SharedReceiveQueue& srq) const;
  void ring(Thread& thread, Register target, sim::Payload data);

  DeviceControl& device_;
  Memory& memory_;
  Cpu& cpu_;
  Config config_;

  CompletionQueues completions_;
  WqeWriter writer_;
  std::uint32_t domains_ = 0;
  std::deque<SharedReceiveQueue> srqs_;
  sim::SparseTable<QueuePair> qps_;
};

}  // namespace nim::host
