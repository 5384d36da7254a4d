#include "nim/rdma/engine_control.hpp"

#include <algorithm>
#include <iterator>
#include <stdexcept>

#include <fmt/format.h>

#include "nim/rdma/engine_units.hpp"

namespace nim::rdma {

void EngineControl::require_room_for(FunctionId function) const {
  const std::string& name = units_->core.setup.functions.at(function).name;
  if (!units_->context.caches.has_room_for(function)) {
    throw std::invalid_argument(
        fmt::format("the functions' cache_percent leave function {} no entry of a cache", name));
  }
}

KeyRange EngineControl::register_regions(const Region& first, std::uint32_t count) {
  require_room_for(first.function);
  units_->table.claim_context(units_->core.shared.mmu.need_of(first, count));
  const KeyRange keys = units_->core.shared.mmu.add(first, count).keys;
  // The page table goes straight to its store: only a packet brings a translation on chip.
  units_->context.caches.warm(ContextKind::region, {keys.first_index, count}, first.function);
  return keys;
}

void EngineControl::deregister_region(MemoryKey key) {
  if (!units_->core.shared.mmu.remove(key)) {
    throw std::invalid_argument(fmt::format("key {:#x} names no valid region", key.value));
  }
}

AddressHandle EngineControl::create_address(const wire::Route& route) {
  if (route.source_ip.version != route.destination_ip.version) {
    throw std::invalid_argument("a route's two addresses differ in IP version");
  }
  units_->table.addresses.push_back(route);
  return {static_cast<std::uint32_t>(units_->table.addresses.size() - 1)};
}

CqNumber EngineControl::create_cq(const CqSetup& setup) {
  const CqNumber cq = units_->completions.create(setup);
  if (setup.interrupt) {
    units_->completions.interrupts.open(cq, *setup.interrupt, units_->core.clock());
  }
  return cq;
}

SrqNumber EngineControl::create_srq(const ReceiveRing& ring, ProtectionDomain domain) {
  if (units_->table.srqs.size() > last_qpn.value) {
    throw std::length_error("24 bits cannot number another shared receive queue");
  }
  const SrqNumber number{static_cast<std::uint32_t>(units_->table.srqs.size())};
  units_->table.srqs.emplace_back(ring, units_->core.setup.config.wqe_window, domain, true, number);
  return number;
}

void EngineControl::arm_srq(SrqNumber srq, std::uint32_t limit) {
  units_->table.srqs.at(srq.value).set_limit(limit);
}

void EngineControl::assign_qps(Qpn first, std::uint32_t count, FunctionId function) {
  require_room_for(function);
  if (count == 0 || first > last_qpn || count - 1 > last_qpn.value - first.value) {
    throw std::invalid_argument(
        fmt::format("{} QPs from number {} on cannot be given to a function", count, first.value));
  }
  std::map<Qpn, FunctionId>& functions = units_->table.functions;
  const Qpn end{first.value + count};
  functions.emplace(end, function_of(end));
  functions.erase(functions.lower_bound(first), functions.find(end));
  functions.emplace(first, function);
}

FunctionId EngineControl::function_of(Qpn qp) const {
  return std::prev(units_->table.functions.upper_bound(qp))->second;
}

Qpn EngineControl::reserve_qps(std::uint32_t count, std::optional<Qpn> first) {
  const Qpn start = units_->table.numbers.place_for(count, first);
  units_->table.claim_context({.qps = count});
  units_->table.numbers.take(start, count);
  const std::map<Qpn, FunctionId>& functions = units_->table.functions;
  const Qpn end{start.value + count};
  for (Qpn from = start; from < end;) {
    const auto next = functions.upper_bound(from);
    const Qpn until = next == functions.end() ? end : std::min(end, next->first);
    units_->context.caches.warm(ContextKind::qp, {from.value, until.value - from.value},
                                function_of(from));
    from = until;
  }
  return start;
}

Qpn EngineControl::create_qp(const QpSetup& setup) {
  units_->completions.require(setup.send_cq);
  units_->completions.require(setup.receive_cq);
  ReceiveQueue* const srq = setup.srq ? &units_->table.srqs.at(setup.srq->value) : nullptr;
  Qpn number = setup.number.value_or(Qpn{});
  if (units_->table.qps.find(number.value) != nullptr) {
    throw std::invalid_argument(fmt::format("QP {} exists already", number.value));
  }
  const bool manages = number == management_qp({0}) || number == management_qp({1});
  if (manages && setup.type != QpType::ud) {
    throw std::invalid_argument("a management QP must be UD");
  }
  const bool is_new = !manages && !units_->table.numbers.is_taken(number);
  if (is_new) {
    number = units_->table.numbers.place_for(1, setup.number);
  }
  const FunctionId function = setup.function.value_or(function_of(number));
  require_room_for(function);
  if (function != function_of(number)) {
    assign_qps(number, 1, function);
  }
  if (manages) {
    units_->context.caches.warm(ContextKind::qp, {number.value, 1}, function);
  } else if (is_new) {
    reserve_qps(1, number);
  }
  units_->table.qps.make(number.value, number, setup, srq, units_->core.waits.account_for(number))
      .function = function;
  return number;
}

void EngineControl::modify_qp(Qpn qp, QpState state, const Connection& connection) {
  QueuePair& pair = units_->table.at(qp);
  if (state == QpState::rtr && pair.type == QpType::rc && units_->core.setup.delivery.tracks &&
      connection.route.dscp == wire::trimmed_dscp) {
    throw std::invalid_argument(
        fmt::format("DSCP {} marks trimmed packets, so a QP with delivery headers cannot have it",
                    wire::trimmed_dscp));
  }
  take_attributes(pair, state, connection);
  units_->core.log.info(context_.now(), "QP {} goes to {}", qp.value, name_of(state));
  if (state == QpState::rtr) {
    units_->notifications.on_connected(pair);
  }
  const bool has_event = state == QpState::sqd || (state == QpState::error && pair.srq != nullptr);
  if (!pair.sends && !pair.receives && state != QpState::reset && !has_event) {
    pair.state = state;  // Nothing follows, and a million QPs may come this way.
    return;
  }
  units_->effects.change_state(pair, state, wake_());
  units_->receiving.of(qp).waiting.release([qp](Qpn waiting) { return waiting == qp; });
}

void EngineControl::preload_receives(Qpn qp, std::span<const Wqe> receives) {
  QueuePair& pair = units_->table.at(qp);
  ReceiveQueue& queue = units_->table.receive_side(pair).own_queue;
  units_->fetcher.preload(queue, receives);
  // In the midst of traffic they may need fetching or flushing after all.
  if (pair.state == QpState::error || queue.wants_fetch()) {
    units_->effects.follow_up(pair, wake_());
  }
}

void EngineControl::preload_receives(SrqNumber srq, std::span<const Wqe> receives) {
  ReceiveQueue& queue = units_->table.srqs.at(srq.value);
  units_->fetcher.preload(queue, receives);
  if (queue.wants_fetch()) {
    units_->fetcher.want_receives(nullptr, queue, wake_());
  }
}

QpState EngineControl::query_qp(Qpn qp) const { return units_->table.at(qp).state; }

void EngineControl::open_raw_queue(const RawQueueSetup& setup) {
  units_->completions.require(setup.cq);
  units_->raw.open(setup);
}

RawQueueNumber EngineControl::open_tcp_queue(const RawQueueSetup& setup, bool joins_rss) {
  units_->completions.require(setup.cq);
  return units_->raw.open_for_tcp(setup, joins_rss);
}

void EngineControl::steer(const wire::TcpFlow& flow, RawQueueNumber queue) {
  units_->raw.steer(flow, queue);
}

void EngineControl::open_event_queue(const Ring& ring) { units_->completions.open_events(ring); }

}  // namespace nim::rdma
