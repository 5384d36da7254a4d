#include "testbench/tools/replay/echoes.hpp"

#include <algorithm>

namespace nim::replay {

void Echoes::on_request(const FrameInfo& frame, std::size_t connection) {
  const std::optional<wire::DeliveryHeader>& header = frame.headers().delivery;
  if (!header || has_paired(connection)) {
    return;
  }
  constexpr std::size_t most_kept = 1U << 17U;
  if (expected_.size() == most_kept) {
    expected_.clear();  // A capture of one direction.
  }
  const wire::Route& route = frame.parsed.route;
  expected_[{route.source_ip.bytes, header->number.value(), header->sent_ns, route.source_port}] =
      connection;
}

std::optional<std::size_t> Echoes::connection_of(const FrameInfo& frame) const {
  const std::optional<wire::Receipt>& receipt = frame.headers().receipt;
  if (!receipt || receipt->of_responses) {
    return std::nullopt;
  }
  const wire::Route& route = frame.parsed.route;
  const auto found = expected_.find(
      {route.destination_ip.bytes, receipt->number.value(), receipt->sent_ns, route.source_port});
  return found == expected_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<std::size_t> Echoes::pair(const FrameInfo& frame, const QpName& name) {
  const std::optional<std::size_t> place = connection_of(frame);
  if (!place || !paired_.insert(*place).second) {
    return std::nullopt;
  }
  Connection& connection = setup_.connections[*place];
  connection.requester_qp = connection.requester_qp.value_or(std::get<Qpn>(name));
  return place;
}

std::optional<std::size_t> Echoes::on_receipt(const FrameInfo& frame, const QpName& name) {
  lacks_receipts_ |= frame.is_cut_in_headers();
  receipted_.insert(name);
  return pair(frame, name);
}

std::optional<std::size_t> Echoes::on_response(const FrameInfo& frame, const QpName& name,
                                               bool is_first,
                                               const std::deque<sim::Ref<StoredFrame>>& ahead) {
  if (!is_first || expected_.empty() || connection_of(frame)) {
    return pair(frame, name);
  }
  const auto receipt = std::ranges::find_if(ahead, [&](const sim::Ref<StoredFrame>& later) {
    return connection_of(*later) && setup_.name_in(*later) == name;
  });
  return receipt == ahead.end() ? std::nullopt : pair(**receipt, name);
}

bool Echoes::is_other(const QpName& name, std::size_t connection) const {
  return has_paired(connection) && receipted_.contains(name) &&
         setup_.connections[connection].requester_qp != std::get<Qpn>(name);
}

}  // namespace nim::replay
