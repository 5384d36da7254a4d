#include "testbench/workloads/trace/qp_connection.hpp"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

namespace nim::workloads {
namespace {

/// In a receive's id, its buffer stands above the connection's number.
constexpr unsigned slot_shift = 32;

}  // namespace

void QpConnection::connect() {
  data_ = std::make_unique<TraceData>(setup_);
  const system::QpRange near = setup_.requester.qps();
  const system::QpRange far = setup_.responder.qps();
  const host::SetupTime::Waiver paid_near(near.verbs().setup_time());
  const host::SetupTime::Waiver paid_far(far.verbs().setup_time());
  const std::uint32_t receive_depth = setup_.config.receive_depth(setup_.qp);
  requester_ = &near.verbs().create_qp({.type = setup_.qp.transport,
                                        .send_cq = &send_cq_,
                                        .send_depth = setup_.config.depth,
                                        .receive_depth = 0,
                                        .number = near.first_qp});
  responder_ = &far.verbs().create_qp({.type = setup_.qp.transport,
                                       .send_cq = &receive_cq_,
                                       .send_depth = 0,
                                       .receive_depth = receive_depth,
                                       .number = far.first_qp});
  const QpSettings settings = setup_.config.qp_settings(setup_.qp);
  near.verbs().connect(*requester_, connection_between(settings, near, far));

  std::vector<host::ReceiveRequest> receives;
  receives.reserve(receive_depth);
  for (std::uint32_t slot = 0; slot < receive_depth; ++slot) {
    receives.push_back(receive_request(slot));
  }
  connect_with_receives(far.verbs(), *responder_, connection_between(settings, far, near),
                        receives);
}

host::ReceiveRequest QpConnection::receive_request(std::uint32_t slot) {
  ++receives_posted_;
  return {(std::uint64_t{slot} << slot_shift) | number_, data_->receive_buffer(slot)};
}

void QpConnection::post(const TraceRow& row, host::Thread& thread) {
  if (!data_) {
    connect();
  }
  host::SendRequest request = data_->post(thread.now());
  if (row.parts() == 1) {
    post_request(std::move(request), thread);
    return;
  }
  // One part waits behind another, so that the wire does not.
  long_row_ = std::make_unique<LongRow>(LongRow{std::move(request)});
  post_part(thread);
  post_part(thread);
}

void QpConnection::post_request(host::SendRequest request, host::Thread& thread) {
  request.id = number_;
  setup_.requester.home.node.host.verbs.post_sends(thread, *requester_,
                                                   std::array{std::move(request)});
}

void QpConnection::post_part(host::Thread& thread) {
  const TraceRow& row = qp.rows.front();
  const std::uint64_t number = long_row_->posted++;
  const Bytes offset = TraceRow::largest_part * number;
  host::SendRequest part = long_row_->whole;
  part.local[0].address = part.local[0].address + offset;
  part.local[0].size = row.size_of_part(number);
  part.remote_address = part.remote_address + offset;
  if (part.opcode == WorkOpcode::write_immediate && number + 1 < row.parts()) {
    part.opcode = WorkOpcode::write;
  }
  post_request(std::move(part), thread);
}

bool QpConnection::on_completion(const host::WorkCompletion& completion, host::Thread& thread) {
  if (!is_under_way()) {
    return false;  // What is flushed after a stop, or behind a part that failed.
  }
  const CompletionStatus status = completion.cqe.status;
  if (long_row_ && status == CompletionStatus::success &&
      ++long_row_->completed < qp.rows.front().parts()) {
    if (long_row_->posted < qp.rows.front().parts()) {
      post_part(thread);
    }
    return false;
  }
  record(complete(status), status, thread.now());
  data_->complete(status, thread.now());
  return true;
}

void QpConnection::on_receive(const host::WorkCompletion& completion, host::Thread& thread) {
  const auto slot = static_cast<std::uint32_t>(completion.id >> slot_shift);
  data_->receive(slot, completion.cqe, thread.now());
  // Only on RC is it known how many more will come.
  if (setup_.qp.transport != QpType::rc || receives_posted_ < setup_.qp.receives) {
    setup_.responder.home.node.host.verbs.post_receives(thread, *responder_,
                                                        std::array{receive_request(slot)});
  }
}

void QpConnection::give_up(Time now) {
  data_->stop(now);
  host::Verbs& verbs = setup_.requester.home.node.host.verbs;
  const host::SetupTime::Waiver at_once(verbs.setup_time());
  verbs.modify_qp(*requester_, QpState::error);
}

void QpConnection::check_all_landed() {
  if (data_) {
    data_->check_all_landed();
  }
}

}  // namespace nim::workloads
