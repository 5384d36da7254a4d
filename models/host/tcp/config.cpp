#include "models/host/tcp/config.hpp"

#include <algorithm>

namespace nim::host::tcp {

void Costs::declare(Parameters p) {
  constexpr Origin measured = Origin::measured;
  constexpr Bounds<Time> cost{0_ns, 1_ms};
  constexpr Bounds<Rate> rate{1_Gbps, 1'000'000_Gbps};
  p.add("cost_scale", scale, {0.0, 100.0}, Origin::assumed,
        "Multiplies all the times that follow: 0.5 is a host twice as fast, and 0 one that costs "
        "nothing");
  p.add("system_call_cost", system_call, cost, measured,
        "A core's time for a read or a write, which moves one batch at most");
  p.add("send_copy_rate", send_copy_rate, rate, measured,
        "At which a core copies into a socket, with its pages");
  p.add("receive_copy_rate", receive_copy_rate, rate, measured, "And out of one");
  p.add("send_cost", send, cost, measured,
        "TCP's time to send a batch, and again to take an ACK that brings no data");
  p.add("receive_cost", receive, cost, measured, "Its time to take a batch and acknowledge it");
  p.add("transmit_cost", transmit, cost, measured,
        "The driver's time for a batch or an ACK, beyond posting and polling");
  p.add("packet_cost", packet, cost, measured,
        "Its time for each frame that arrives, beyond polling");
  p.add("interrupt_cost", interrupt, cost, measured,
        "A core's time for an interrupt and the wake-up that follows");
  p.add("interrupt_latency", interrupt_latency, cost, measured,
        "From an interrupt until its frames are polled, in which the core is free");
  p.add("far_core_factor", far_core_factor, {1.0, 100.0}, measured,
        "Multiplies the costs of receiving if frames arrive on another core than the reader's");
}

Time Config::patience() const {
  Time sum;
  Time timeout = min_rto;
  for (std::uint32_t tries = 0; tries <= retries; ++tries) {
    sum += timeout;
    timeout = std::min(timeout * 2, longest_rto);
  }
  return sum;
}

void Config::declare(Parameters p) {
  constexpr Origin assumed = Origin::assumed;
  constexpr Origin measured = Origin::measured;
  p.add_choice(
      "congestion_control", congestion_control,
      {{"dctcp", Algorithm::dctcp}, {"cubic", Algorithm::cubic}, {"reno", Algorithm::reno}},
      assumed, "Only DCTCP uses ECN, and only if both ends have it");
  p.add("mtu", mtu, {576_B, 16'000_B}, assumed, "Longest IP packet");
  p.add("initial_window", initial_window, {1, 100'000}, Origin::standard,
        "Segments that a new connection may send at once");
  p.add("send_buffer", send_buffer, {32_KiB, 1_GiB}, measured,
        "Bytes that a socket holds until they are acknowledged; the most that Linux grows it to");
  p.add("receive_buffer", receive_buffer, {32_KiB, 1000_MiB}, measured,
        "Bytes that it holds until they are read, which is its largest window");
  p.add("rack", rack, measured,
        "Find losses by time and by tail probes; otherwise by three later segments alone");
  p.add("min_rto", min_rto, {10_us, 60_s}, assumed,
        "Least retransmission timeout, and the first; Linux has 200 ms unless it is tuned");
  p.add("probe_slack", probe_slack, {0_ns, 60_s}, measured,
        "A tail probe goes after two round trips and this");
  p.add("delayed_ack", delayed_ack, {0_ns, 500_ms}, assumed,
        "Longest that a lone segment waits for its ACK");
  p.add("retries", retries, {0, 255}, measured, "Timeouts in a row before a connection gives up");
  p.add("tso", tso, assumed, "The module cuts a batch into segments; otherwise each is posted");
  p.add("gro", gro, assumed, "The segments of one poll are joined into batches");
  p.add("batch", batch, {16_KiB, 512_KiB}, measured,
        "The most that TSO, GRO and one system call handle; above 64 KiB it is BIG TCP");
  p.add("transmit_queue", transmit_queue, {16_KiB, 64_MiB}, assumed,
        "Bytes of one core that may wait for the module; beyond them its connections take turns");
  p.add("flow_steering", flow_steering, assumed,
        "A connection's frames go to the core of its thread; otherwise RSS picks one");
  p.add("rss_queues", rss_queues, {1, 256}, assumed,
        "Receive queues that RSS picks from, each with a kernel thread");
  p.add("interrupt_interval", interrupt_interval, {0_ns, 10_ms}, assumed,
        "Least time between two interrupts of one queue");
  p.add("interrupt_frames", interrupt_frames, {1, 65'535}, assumed,
        "Completions that bring the next one at once");
  costs.declare(p);
}

}  // namespace nim::host::tcp
