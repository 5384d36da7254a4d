#include "nim/rdma/counters.hpp"

#include "nim/wire/spelling.hpp"

namespace nim::rdma {

std::string_view name_of(Drop reason) { return spelling_among<drop_count>(reason); }

void Counters::count_error(const Cqe& cqe) {
  const auto add = [&](std::uint64_t& counter, CompletionStatus status) {
    counter += cqe.status == status ? 1U : 0U;
  };
  if (is_receive(cqe.opcode)) {
    ++resp_cqe_error;
    add(resp_cqe_flush_error, CompletionStatus::flushed);
    add(resp_local_length_error, CompletionStatus::local_length_error);
  } else {
    ++req_cqe_error;
    add(req_cqe_flush_error, CompletionStatus::flushed);
    add(req_remote_access_errors, CompletionStatus::remote_access_error);
    add(req_remote_invalid_request, CompletionStatus::remote_invalid_request);
  }
}

void Counters::report(sim::Statistics& out) const {
  out.count("rx_write_requests", rx_write_requests);
  out.count("rx_read_requests", rx_read_requests);
  out.count("rx_atomic_requests", rx_atomic_requests);
  out.count("out_of_sequence", out_of_sequence);
  out.count("duplicate_request", duplicate_request);
  out.count("out_of_buffer", out_of_buffer);
  out.count("packet_seq_err", packet_seq_err);
  out.count("implied_nak_seq_err", implied_nak_seq_err);
  out.count("rnr_nak_retry_err", rnr_nak_retry_err);
  out.count("local_ack_timeout_err", local_ack_timeout_err);
  out.count("req_cqe_error", req_cqe_error);
  out.count("req_cqe_flush_error", req_cqe_flush_error);
  out.count("req_remote_access_errors", req_remote_access_errors);
  out.count("req_remote_invalid_request", req_remote_invalid_request);
  out.count("resp_cqe_error", resp_cqe_error);
  out.count("resp_cqe_flush_error", resp_cqe_flush_error);
  out.count("resp_remote_access_errors", resp_remote_access_errors);
  out.count("resp_local_length_error", resp_local_length_error);
  out.count("np_ecn_marked_roce_packets", np_ecn_marked_roce_packets);
  out.count("np_cnp_sent", np_cnp_sent);
  out.count("np_cnp_no_room", np_cnp_no_room);
  out.count("rp_cnp_handled", rp_cnp_handled);
  out.count("rp_cnp_ignored", rp_cnp_ignored);
  out.count("rp_cnm_handled", rp_cnm_handled);
  out.count("rp_cnm_ignored", rp_cnm_ignored);
  out.count("ignored_responses", ignored_responses);
  out.count("ignored_duplicates", ignored_duplicates);
  out.count("credit_probes", credit_probes);
  out.count("roce_adp_retrans", roce_adp_retrans);
  out.count("receipts_sent", receipts_sent);
  out.count("receipts_no_room", receipts_no_room);
  out.count("receipts_received", receipts_received);
  out.count("packets_found_lost", packets_found_lost);
  out.count("trimmed_packets", trimmed_packets);
  out.count("wqe_fetches", wqe_fetches);
  out.count("wqe_fetches_cut", wqe_fetches_cut);
  out.count("blueflame_wqes", blueflame_wqes);
  for (std::size_t reason = 0; reason < drop_count; ++reason) {
    out.group("drops").count(name_of(static_cast<Drop>(reason)), drops.at(reason));
  }
}

}  // namespace nim::rdma
