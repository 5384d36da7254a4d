// What the engine counts of the transport.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "nim/sim/statistics.hpp"
#include "nim/sim/work_queue.hpp"

namespace nim::rdma {

enum class Drop : std::uint8_t {
  unknown_qp,
  qp_not_ready,
  qp_in_error,
  wrong_source,
  wrong_transport,
  bad_partition_key,
  bad_queue_key,
  unreliable_gap,
  unreliable_no_receive,
  unreliable_refused,
  beyond_bitmap,
  delivered_before,
  no_raw_queue,
  raw_ring_full,
};
inline constexpr std::size_t drop_count = static_cast<std::size_t>(Drop::raw_ring_full) + 1;

/// As reports spell it.
[[nodiscard]] std::string_view name_of(Drop reason);

/// Named as in Linux's `hw_counters`, where that has them.
struct Counters {
  std::uint64_t rx_write_requests = 0;
  std::uint64_t rx_read_requests = 0;
  std::uint64_t rx_atomic_requests = 0;
  std::uint64_t out_of_sequence = 0;
  std::uint64_t duplicate_request = 0;
  std::uint64_t out_of_buffer = 0;
  std::uint64_t packet_seq_err = 0;
  std::uint64_t implied_nak_seq_err = 0;
  std::uint64_t rnr_nak_retry_err = 0;
  std::uint64_t local_ack_timeout_err = 0;
  std::uint64_t req_cqe_error = 0;
  std::uint64_t req_cqe_flush_error = 0;
  std::uint64_t req_remote_access_errors = 0;
  std::uint64_t req_remote_invalid_request = 0;
  std::uint64_t resp_cqe_error = 0;
  std::uint64_t resp_cqe_flush_error = 0;
  std::uint64_t resp_remote_access_errors = 0;
  std::uint64_t resp_local_length_error = 0;
  std::uint64_t np_ecn_marked_roce_packets = 0;
  std::uint64_t np_cnp_sent = 0;
  std::uint64_t np_cnp_no_room = 0;
  std::uint64_t rp_cnp_handled = 0;
  std::uint64_t rp_cnp_ignored = 0;
  std::uint64_t rp_cnm_handled = 0;
  std::uint64_t rp_cnm_ignored = 0;
  std::uint64_t ignored_responses = 0;   ///< Repeats, reserved codes, or to nothing that was sent.
  std::uint64_t ignored_duplicates = 0;  ///< Of a READ or atomic that is not remembered.
  std::uint64_t credit_probes = 0;
  std::uint64_t roce_adp_retrans = 0;
  std::uint64_t receipts_sent = 0;
  std::uint64_t receipts_no_room = 0;
  std::uint64_t receipts_received = 0;
  std::uint64_t packets_found_lost = 0;
  std::uint64_t trimmed_packets = 0;
  std::uint64_t wqe_fetches = 0;
  std::uint64_t wqe_fetches_cut = 0;  ///< Short of the window, for want of room.
  std::uint64_t blueflame_wqes = 0;
  std::array<std::uint64_t, drop_count> drops{};

  void count(Drop reason) { ++drops[static_cast<std::size_t>(reason)]; }
  void count_error(const Cqe& cqe);
  void report(sim::Statistics& out) const;
};

}  // namespace nim::rdma
