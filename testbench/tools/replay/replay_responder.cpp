#include "testbench/tools/replay/replay_responder.hpp"

#include <isa-l/crc.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include <boost/endian/conversion.hpp>

#include "nim/ingress/classifier.hpp"
#include "nim/sim/pause_control.hpp"
#include "nim/wire/build.hpp"

namespace nim::replay {
namespace {

using wire::Operation;
using wire::Syndrome;

/// Memory that keeps nothing, behind every receive and every region whose contents are not given.
constexpr Address void_base{std::uint64_t{1} << 61U};
constexpr Bytes void_size{std::uint64_t{1} << 60U};
constexpr Bytes largest_region = 1_GiB * (1U << 20U);
constexpr std::uint8_t most_pulls = 255;

host::Mapping void_mapping() {
  return {.size = void_size,
          .read =
              [](Bytes offset, Bytes size) {
                const auto data = sim::Payload::described({0, offset}, size);
                return size <= atomic_size ? data.as_bytes() : data;
              },
          .write = [](Bytes /*offset*/, const sim::Payload& /*data*/,
                      Time /*landed*/) { return false; }};
}

Frame frame_of(const StoredFrame& request) {
  Frame frame{.length = request.length, .stored = request.stored};
  if (request.stored.size() < request.length) {
    frame.stored = request.stored.slice(0_B, {request.parsed.payload_offset});
    frame.described = sim::Payload::described({}, {request.parsed.payload_length});
  }
  return frame;
}

void redirect(Frame& frame, const StoredFrame& request, Qpn qp) {
  const bool whole = frame.stored.size() == frame.length;
  frame.stored = sim::Payload::copy_of(frame.stored.bytes());
  constexpr std::size_t qp_in_bth = 5;
  const std::span<std::uint8_t> bytes = frame.stored.writable();
  const std::size_t bth = request.parsed.payload_offset - request.opcode().header_bytes;
  boost::endian::store_big_u24(&bytes[bth + qp_in_bth], qp.value);
  if (whole) {
    wire::seal_roce_frame(bytes, request.parsed.payload_offset + request.parsed.payload_length);
  }
}

}  // namespace

ReplayResponder::PortState::PortState(ReplayResponder& owner, PortId port, Rate rate)
    : out(sc_core::sc_gen_unique_name("out")),
      in(sc_core::sc_gen_unique_name("in"), [](const FrameTransfer& /*sent*/) {}),
      wire(sim::Period::of_byte(rate)) {
  out.bind(owner.node.cables_in.at(port.value).in);
  owner.node.ports.at(port.value).to_cable.bind(in);
  owner.node.ports.at(port.value).sent.attach([&owner, port](const FrameTransfer& transfer) {
    owner.on_sent(port, transfer);
  });
}

ReplayResponder::ReplayResponder(const sc_core::sc_module_name& name, sim::Context& context,
                                 const scenario::Scenario& scenario, system::NodeId id,
                                 const Setup& setup, Hooks hooks)
    : sc_module(name),
      node("node", context, scenario, id),
      setup_(setup),
      hooks_(std::move(hooks)),
      link_(scenario.link_of(id.value)),
      ports_{{{*this, {0}, link_.rate}, {*this, {1}, link_.rate}}} {
  node.nim.decided().attach([this](const Packet& packet, const rdma::Verdict& verdict) {
    Qp& qp = qps_.at(packet.parsed.transport.destination_qp);
    qp.expected = static_cast<Position>(verdict.expected);
    qp.given.erase(qp.given.begin(), qp.given.lower_bound(qp.expected));
  });
  host::Host& host = node.host;
  host.memory.map(void_base, void_mapping());
  const auto take_completions = [this](host::Thread& thread) {
    return node.host.verbs.poll(thread, *cq_) ? thread.now() : Time::never();
  };
  cq_ = &host.verbs.create_cq(1ULL << 32U, host.cpu.spawn(take_completions, Time::never()));
  const auto is_captured = [&](MemoryKey key) {
    return std::ranges::any_of(setup.regions,
                               [key](const auto& entry) { return entry.first.second == key; });
  };
  for (receive_key_ = {0xFFFF'FE5A}; is_captured(receive_key_);) {
    --receive_key_.value;
  }
  receive_key_ = host.verbs.register_region(void_base, longest_message, {.local_write = true},
                                            {.page_size = 1_GiB, .key = receive_key_});
}

void ReplayResponder::on_sent(PortId port, const FrameTransfer& transfer) {
  // The headers alone, which spares the ICRC.
  constexpr std::size_t most_header_bytes = 128;
  const auto bytes = transfer.frame.stored.bytes();
  const wire::ParsedFrame parsed =
      wire::parse_frame(bytes.first(std::min(bytes.size(), most_header_bytes)),
                        transfer.frame.length.value, transfer.frame.length.value);
  PortState& state = ports_.at(port.value);
  if (parsed.kind == wire::FrameKind::pause) {
    // The captured sender was a round trip away too, so what it had sent by then is in the capture.
    state.paused_from =
        transfer.at < state.paused_until ? state.paused_from : transfer.end + link_.round_trip();
    state.paused_until =
        transfer.end + sim::pause_time(std::ranges::max(parsed.pause.quanta), link_.rate);
  } else if (transfer.frame.tag.kind == FrameTag::Kind::response) {
    Qp& qp = qps_.at({transfer.frame.tag.source});
    const wire::OpcodeInfo& opcode = wire::info(parsed.transport.opcode);
    qp.pulls_open -= opcode.operation != Operation::ack && opcode.last && qp.pulls_open > 0 ? 1 : 0;
    hooks_.on_answer(qp.connection, parsed, transfer);
  }
}

bool ReplayResponder::holds_back(PortId port, Time start, std::size_t connection) const {
  const PortState& state = ports_.at(port.value);
  const Connection& captured = setup_.connections[connection];
  return (start >= state.paused_from && start < state.paused_until) ||
         qps_.at(numbers_.at({captured.responder, captured.responder_qp})).pulls_open >= most_pulls;
}

void ReplayResponder::on_idle() {
  for (auto& [number, qp] : qps_) {
    qp.pulls_open = 0;
  }
  ports_[0].paused_until = ports_[1].paused_until = {};
}

void ReplayResponder::send(PortId port, Time start, Frame frame) {
  PortState& state = ports_.at(port.value);
  const Time at = state.wire.occupy(start, frame.wire_cost());
  const Time end = at + state.wire.duration(frame.length_on_wire());
  state.out.send({at, end, std::move(frame)});
}

/// The captured number, unless the module keeps that for itself or has it at its other port.
Qpn ReplayResponder::number_for(const Connection& connection) {
  const auto [entry, is_new] = numbers_.try_emplace({connection.responder, connection.responder_qp},
                                                    connection.responder_qp);
  Qpn& number = entry->second;
  if (is_new && (number < first_qpn || number > last_qpn || qps_.contains(number))) {
    for (number = last_qpn; qps_.contains(number);) {
      --number.value;
    }
  }
  return number;
}

ReplayResponder::Qp& ReplayResponder::open_qp(const StoredFrame& request, std::size_t place,
                                              PortId port) {
  const Connection& connection = setup_.connections[place];
  Qpn number = number_for(connection);
  host::Verbs& verbs = node.host.verbs;
  host::QueuePair* handle = nullptr;
  if (const auto known = qps_.find(number); known != qps_.end()) {
    if (known->second.connection == place) {
      return known->second;
    }
    hooks_.drain();
    handle = known->second.handle;
    verbs.modify_qp(*handle, QpState::reset);
  }
  // A QP cannot change its type, so a new one takes the captured number's traffic.
  if (handle != nullptr && handle->type() != connection.type) {
    numbers_.erase({connection.responder, connection.responder_qp});
    number = number_for(connection);
    handle = nullptr;
  }
  if (handle == nullptr) {
    handle = &verbs.create_qp({.type = connection.type,
                               .send_cq = cq_,
                               .send_depth = 0,
                               .receive_depth = 1U << 16U,
                               .number = number});
  }
  wire::Route route = connection.route;
  std::swap(route.source_mac, route.destination_mac);
  std::swap(route.source_ip, route.destination_ip);
  route.ecn = route.ecn == wire::Ecn::congestion ? wire::Ecn::ect0 : route.ecn;
  verbs.connect(*handle,
                {.lane{port, ingress::priority_of(request.parsed, node.config.nim.ingress.trust)},
                 .access = connection.access,
                 .partition_key = static_cast<std::uint16_t>(connection.partition_key | 0x8000U),
                 .route = route,
                 .peer = std::min(connection.requester_qp.value_or(last_qpn), last_qpn),
                 .mtu = connection.mtu,
                 .receive_psn = connection.first_psn,
                 .rnr_timer = static_cast<std::uint8_t>(connection.rnr_timer.value_or(12)),
                 .max_dest_rd_atomic = most_pulls});
  Qp& qp = qps_[number] = {.handle = handle, .connection = place};
  // Otherwise it gets each request only once, and must take it then.
  if (!connection.is_tracked) {
    qp.unready = connection.unready;
  }
  return qp;
}

void ReplayResponder::provide_key(std::size_t host, MemoryKey key, bool valid) {
  const auto found = setup_.regions.find({host, key});
  if (found == setup_.regions.end()) {
    return;
  }
  const Region& region = found->second;
  Key& entry = keys_[key];
  const bool is_settled = region.stated
                              ? entry.state != KeyState::absent
                              : entry.state == (valid ? KeyState::valid : KeyState::absent);
  if (is_settled) {
    return;
  }
  host::Host& own = node.host;
  if (std::exchange(entry.state, KeyState::absent) != KeyState::absent) {
    hooks_.drain();
    try {
      own.verbs.deregister_region(key);
    } catch (const std::invalid_argument&) {  // NOLINT(bugprone-empty-catch): it was invalidated
    }
  }
  if (!valid && !region.stated) {
    return;
  }
  if (!region.initial.empty()) {
    const Bytes in_page = Bytes{region.address.value} % 4_KiB;
    entry.physical = own.memory.allocate(region.size + in_page) + in_page;
    own.memory.write(*entry.physical, sim::Payload::copy_of(region.initial));
  }
  const Bytes size = std::min(region.size, largest_region);
  entry.state = KeyState::valid;
  static_cast<void>(own.verbs.register_region(
      region.address, size, region.access,
      {.page_size = size > 1024_GiB ? 1_GiB : 2_MiB,
       .key = key,
       .physical = entry.physical.value_or(void_base + (Bytes{region.address.value} % 1_GiB))}));
}

void ReplayResponder::provide_keys(const StoredFrame& request, const Connection& connection,
                                   Position at) {
  const wire::TransportHeaders& headers = request.headers();
  const wire::OpcodeInfo& opcode = request.opcode();
  const std::optional<Refusal>& refusal = connection.refusal;
  const bool is_refused =
      refusal && refusal->at == at && refusal->syndrome == Syndrome::remote_access_error;
  if (opcode.ieth) {
    provide_key(connection.responder, headers.invalidate_key, !is_refused);
    Key& key = keys_[headers.invalidate_key];
    // The captured requester waited for its READs, however fast its frames are now sent.
    if (std::exchange(key.may_be_in_use, false)) {
      hooks_.drain();
    }
    if (key.state == KeyState::valid) {
      key.state = KeyState::perhaps_invalidated;
    }
  } else if (is_refused) {
    provide_key(connection.responder, refusal->key, false);
  } else if (opcode.reth || opcode.atomic_eth) {
    provide_key(connection.responder, opcode.reth ? headers.reth.key : headers.atomic.key, true);
    if (opcode.operation == Operation::read_request && keys_.contains(headers.reth.key)) {
      keys_[headers.reth.key].may_be_in_use = true;
    }
  }
}

void ReplayResponder::post_receive(Qp& qp, Position at) {
  const Connection& connection = setup_.connections[qp.connection];
  Buffer buffer{void_base, connection.receive_size.value_or(longest_message), receive_key_};
  if (const auto& refusal = connection.refusal;
      refusal && refusal->message_start == at && refusal->operation == Operation::send &&
      refusal->syndrome != Syndrome::remote_access_error && !connection.receive_size) {
    if (refusal->at == at && refusal->syndrome == Syndrome::remote_operational_error) {
      buffer.address = {};  // Outside its region.
    } else {
      buffer.size = connection.mtu * static_cast<std::uint64_t>(refusal->at - at);
    }
  }
  if (qp.handle->receive_room() == 0) {
    hooks_.drain();
  }
  if (qp.handle->receive_room() > 0) {
    const host::ReceiveRequest receive{0, {buffer}};
    node.host.verbs.prepost_receives(*qp.handle, {&receive, 1});
    qp.given.insert(at);
  }
}

// One receive for each packet that takes one, so that a packet lacks it just when the capture says.
void ReplayResponder::provide_receives(const StoredFrame& request, Qp& qp, Position at) {
  const auto is_withheld = [&qp](Position packet) {
    return !qp.unready.empty() && qp.unready.begin()->first <= packet;
  };
  while (!qp.unready.empty() && qp.unready.begin()->second < request.number) {
    hooks_.drain();
    qp.unready.erase(qp.unready.begin());
    while (!qp.withheld.empty() && !is_withheld(*qp.withheld.begin())) {
      post_receive(qp, qp.withheld.extract(qp.withheld.begin()).value());
    }
  }
  const wire::OpcodeInfo& opcode = request.opcode();
  const bool takes_one = opcode.operation == Operation::send ? opcode.first : opcode.immediate;
  const bool is_new = at >= qp.expected || qp.handle->type() == QpType::uc;
  if (!takes_one || !is_new || qp.given.contains(at)) {
    return;
  }
  if (is_withheld(at)) {
    qp.withheld.insert(at);
  } else {
    post_receive(qp, at);
  }
}

Frame ReplayResponder::prepare(const StoredFrame& request, std::size_t connection, PortId port) {
  const Connection& captured = setup_.connections[connection];
  Qp& qp = open_qp(request, connection, port);
  const Position at = captured.position_of(request.headers().psn, qp.expected);
  provide_keys(request, captured, at);
  provide_receives(request, qp, at);
  const wire::OpcodeInfo& opcode = request.opcode();
  qp.pulls_open += opcode.operation == Operation::read_request || opcode.atomic_eth ? 1 : 0;

  Frame frame = frame_of(request);
  lacks_payload_ |= opcode.operation == Operation::write && !frame.described.empty();
  if (qp.handle->number() != captured.responder_qp) {
    redirect(frame, request, qp.handle->number());
  }
  return frame;
}

std::optional<std::uint32_t> ReplayResponder::crc_of(std::size_t host, MemoryKey key) {
  const Region& region = setup_.regions.at({host, key});
  const std::optional<Address> physical = keys_[key].physical;
  const sim::Payload bytes = physical ? node.host.memory.read(*physical, region.size)
                                      : sim::Payload::copy_of(region.initial);
  return lacks_payload_
             ? std::nullopt
             : std::optional(crc32_gzip_refl(0, bytes.bytes().data(), region.size.value));
}

}  // namespace nim::replay
