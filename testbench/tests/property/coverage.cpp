#include "testbench/tests/property/coverage.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "nim/wire/parse.hpp"

namespace nim::property {
namespace {

constexpr std::array common_counters{
    "data_packets",          "retransmitted_packets", "packet_seq_err",    "rnr_nak_retry_err",
    "local_ack_timeout_err", "duplicate_request",     "credit_probes",     "rx_atomic_requests",
    "rx_read_requests",      "lost_on_link",          "rx_crc_errors_phy", "bad_icrc",
    "duplicated_frames",     "lost_to_link_down",     "unreliable_gap"};

}  // namespace

Coverage::Coverage(system::Bench& bench, std::vector<std::string_view> more_counters)
    : bench_(bench), counters_(std::move(more_counters)) {
  counters_.insert(counters_.end(), common_counters.begin(), common_counters.end());
  for (std::size_t node = 0; node < 2; ++node) {
    for (port::Port& port : bench.node(node).ports) {
      port.sent.attach([this](const FrameTransfer& transfer) {
        const Frame& frame = transfer.frame;
        const wire::ParsedFrame parsed =
            wire::parse_frame(frame.stored.bytes(), frame.length.value, frame.length.value);
        atomic_answers_ += parsed.transport.opcode == wire::Opcode::rc_atomic_ack ? 1U : 0U;
        wraps_ += parsed.transport.psn.value() == 0 && parsed.payload_length > 0 ? 1U : 0U;
      });
    }
  }
  using enum CompletionStatus;
  for (const CompletionStatus status :
       {success, local_length_error, local_protection_error, flushed, local_access_error,
        remote_invalid_request, remote_access_error, remote_operation_error, retries_exceeded,
        rnr_retries_exceeded}) {
    counts_[name_of(status)] = 0;
  }
}

void Coverage::add(const Plan& plan, const Record& record) {
  const sim::Statistics tree = bench_.context().statistics(bench_.context().now());
  for (const std::string_view counter : counters_) {
    counts_[counter] += tree.total(counter);
  }
  const std::uint64_t atomics = tree.total("rx_atomic_requests");
  counts_["atomics answered again"] += std::max(atomic_answers_, atomics) - atomics;
  counts_["data packets at the PSN wrap"] += wraps_;
  atomic_answers_ = wraps_ = 0;
  counts_["frames checked"] += bench_.checker()->frames_judged();
  add_traffic(plan, record);
}

void Coverage::add_traffic(const Plan& plan, const Record& record) {
  std::array<std::uint64_t, completion_status_names.size()> statuses{};
  std::array<std::uint64_t, 3> received{};
  std::uint64_t shared = 0;
  std::uint64_t requests = 0;
  for (std::size_t place = 0; place < plan.pairs.size(); ++place) {
    const Pair& pair = plan.pairs[place];
    for (std::size_t node = 0; node < 2; ++node) {
      const QpRecord& qp = record.at(node).qps[place];
      requests += pair.streams.at(node).requests.size();
      for (const Completion& done : qp.sends) {
        ++statuses.at(static_cast<std::size_t>(done.cqe.status));
      }
      for (const Completion& done : qp.receives) {
        ++statuses.at(static_cast<std::size_t>(done.cqe.status));
        if (done.cqe.status == CompletionStatus::success) {
          ++received.at(static_cast<std::size_t>(pair.type));
          shared += pair.streams.at(1 - node).to_shared_queue ? 1U : 0U;
        }
      }
    }
  }
  for (std::size_t status = 0; status < statuses.size(); ++status) {
    if (statuses.at(status) > 0) {
      counts_[completion_status_names.at(status)] += statuses.at(status);
    }
  }
  counts_["requests"] += requests;
  counts_["receives on RC"] += received[0];
  counts_["receives on UC"] += received[1];
  counts_["receives on UD"] += received[2];
  counts_["receives from a shared queue"] += shared;
}

}  // namespace nim::property
