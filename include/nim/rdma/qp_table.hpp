// The QPs, shared receive queues and addresses that set-up has made.
#pragma once

#include <deque>
#include <map>
#include <vector>

#include "nim/rdma/engine_core.hpp"
#include "nim/rdma/qp_numbers.hpp"
#include "nim/rdma/queue_pair.hpp"
#include "nim/sim/sparse_table.hpp"

namespace nim::rdma {

class QpTable {
 public:
  explicit QpTable(EngineCore& core) : core_(core) {}

  sim::SparseTable<QueuePair> qps;
  QpNumbers numbers;
  std::map<Qpn, FunctionId> functions{{Qpn{}, FunctionId{}}};  ///< From each number on.
  std::deque<ReceiveQueue> srqs;
  std::vector<wire::Route> addresses;

  [[nodiscard]] QueuePair* find(Qpn qp) const { return qps.find(qp.value); }
  /// Throws `std::invalid_argument` if there is none.
  [[nodiscard]] QueuePair& at(Qpn qp) const {
    QueuePair* const pair = find(qp);
    return pair != nullptr ? *pair : refuse(qp);
  }
  /// Each is made when it is first asked for.
  SendSide& send_side(QueuePair& qp) const { return qp.sends ? *qp.sends : make_send_side(qp); }
  ReceiveSide& receive_side(QueuePair& qp) const {
    return qp.receives ? *qp.receives : make_receive_side(qp);
  }

  /// Throws `std::length_error` if the DDR4 has no room for it.
  void claim_context(const ContextNeed& more);
  [[nodiscard]] const ContextNeed& context_in_use() const { return in_use_; }

 private:
  [[noreturn]] static QueuePair& refuse(Qpn qp);
  SendSide& make_send_side(QueuePair& qp) const;
  ReceiveSide& make_receive_side(QueuePair& qp) const;
  void extend(QueuePair& qp) const;

  EngineCore& core_;
  ContextNeed in_use_;
};

}  // namespace nim::rdma
