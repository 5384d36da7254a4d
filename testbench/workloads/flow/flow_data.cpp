#include "testbench/workloads/flow/flow_data.hpp"

#include <algorithm>
#include <utility>

namespace nim::workloads {
namespace {

LandingOrder landing_order(const FlowSetup& setup) {
  const FlowConfig& config = setup.config;
  const system::QpRange& end = pulls(config.op) ? setup.requester : setup.responder;
  const scenario::NodeConfig& node = end.node.config;
  return landing_order_of(config.is_reliable(), is_send(config.op) ? node.nim.rdma.is_selective()
                                                                   : node.places_directly());
}

}  // namespace

FlowData::FlowData(const FlowSetup& setup, FlowLanes& lanes)
    : setup_(setup),
      config_(setup.config),
      lanes_(lanes),
      local_{requester_layout(config_)},
      remote_{responder_layout(config_)},
      landings_(pulls(config_.op) ? local_.layout : remote_.layout, setup.stream, setup.data_check,
                landing_order(setup)),
      atomics_(local_.layout, remote_.layout, setup.stream, setup.data_check),
      buffers_(!config_.is_reliable()) {
  const WorkOpcode opcode = config_.op;
  map(setup.requester, local_, pulls(config_.op) ? destination() : source(local_.layout),
      {.local_write = pulls(config_.op)});
  if (is_atomic(opcode)) {
    map(setup.responder, remote_, target_words(), {.local_write = true, .remote_atomic = true});
  } else if (opcode == WorkOpcode::read) {
    map(setup.responder, remote_, source(remote_.layout), {.remote_read = true});
  } else {
    map(setup.responder, remote_, destination(),
        {.local_write = true, .remote_write = is_write(opcode)});
  }
}

void FlowData::map(const system::QpRange& end, Area& area, host::Mapping mapping, Access access) {
  const Spread& spread = area.layout.spread();
  const Bytes page = spread.page_size;
  host::Memory& memory = end.node.host.memory;
  mapping.size = area.layout.size();
  area.base = allocate_aligned(memory, mapping.size, page);
  memory.map(area.base, std::move(mapping));
  area.keys = end.verbs().register_regions(area.base, area.layout.region_size(), spread.regions,
                                           access, {.page_size = page, .function = end.function()});
}

std::uint64_t FlowData::latest_posted(const Layout& layout, std::uint64_t buffer) const {
  const std::size_t lane = buffer % layout.qps();
  const std::uint64_t next = layout.next_use(buffer, lanes_.number_of(lane, lanes_[lane].posted));
  return next > buffer ? next - layout.buffers() : buffer;
}

Bytes FlowData::with_lap(Bytes offset, const sim::Payload& data) const {
  const Layout& layout = pulls(config_.op) ? local_.layout : remote_.layout;
  if (!layout.cycles()) {
    return offset;
  }
  const Layout::Place place = layout.place_of(offset);
  const std::size_t lane = place.slot % layout.qps();
  const std::uint64_t due =
      layout.next_use(place.slot, lanes_.number_of(lane, lanes_[lane].arrived));
  const auto is_of = [&](std::uint64_t slot) {
    return data.holds({setup_.stream, layout.content_of(slot) + place.within});
  };
  std::uint64_t slot = due;
  // Where laps may be lost, late or repeated, only the content tells which this is.
  if (landing_order(setup_) != LandingOrder::strict && !is_atomic(config_.op) && !is_of(due)) {
    slot = latest_posted(layout, place.slot);
    while (slot > place.slot && !is_of(slot)) {
      slot -= layout.buffers();
    }
  }
  return layout.on_lap_of(slot, offset);
}

host::Mapping FlowData::source(const Layout& layout) const {
  return {.read = [this, &layout](Bytes offset, Bytes size) {
    const auto [buffer, within, room] = layout.place_of(offset);
    const std::uint64_t slot = layout.cycles() ? latest_posted(layout, buffer) : buffer;
    // A read that overruns its piece gets bytes that belong to no flow.
    const std::uint64_t stream = size <= room ? setup_.stream : 0;
    note_fetch(layout, {buffer, within}, size);
    const auto data = sim::Payload::described({stream, layout.content_of(slot) + within}, size);
    return setup_.payload == sim::PayloadMode::bytes ? data.as_bytes() : data;
  }};
}

host::Mapping FlowData::destination() {
  return {.write = [this](Bytes offset, const sim::Payload& data, Time at) {
    if (receives_are_anonymous(config_)) {
      land_in_receive(offset, data, at);
    } else {
      land_message(with_lap(offset, data), data, at);
    }
    return config_.keep;
  }};
}

host::Mapping FlowData::target_words() {
  return {.read = [this](Bytes offset, Bytes size) { return atomics_.read_target(offset, size); },
          .write =
              [this](Bytes offset, const sim::Payload& data, Time /*at*/) {
                atomics_.write_target(offset, data);
                return config_.keep;
              }};
}

host::SendRequest FlowData::request(std::size_t lane, std::uint64_t message) const {
  const std::uint64_t number = lanes_.number_of(lane, message);
  host::SendRequest request{.id = number,
                            .opcode = config_.op,
                            .local = local_.list_of(number),
                            .inline_data = config_.inline_data,
                            .fenced = config_.fence && pulls(config_.op)};
  if (!is_send(request.opcode)) {
    const Buffer remote = remote_.list_of(is_atomic(request.opcode) ? lane : number).front();
    request.remote_address = remote.address;
    request.remote_key = remote.key;
  }
  if (has_immediate(config_.op)) {
    request.immediate = immediate_of(lane, message);
  } else if (is_atomic(request.opcode)) {
    set_operands(request, atomics_.value_before(lane, message),
                 atomics_.value_before(lane, message + 1));
  }
  return request;
}

host::ReceiveRequest FlowData::next_receive(std::size_t queue, std::uint64_t& used) {
  if (!is_send(config_.op)) {
    return {used++};  // A WRITE's immediate data needs no buffer.
  }
  const std::uint64_t buffers = std::min(remote_.layout.buffers_per_qp(),
                                         receives_for(config_, config_.messages_of_queue(queue)));
  const auto take = [&] { return (used++ % buffers * remote_.layout.qps()) + queue; };
  // Going round its buffers, it may meet one that a slow or abandoned message still holds.
  std::uint64_t slot = take();
  for (std::uint64_t tried = 1; tried < buffers && buffers_.is_open(slot); ++tried) {
    slot = take();
  }
  if (remote_.layout.cycles() && receives_are_anonymous(config_)) {
    buffers_.open(slot);
  }
  return {slot, remote_.list_of(slot)};
}

void FlowData::note_fetch(const Layout& layout, Layout::Place place, Bytes size) const {
  const std::size_t lane = place.slot % layout.qps();
  std::uint64_t slot = place.slot;
  if (layout.cycles()) {
    // Of the messages that share the buffer, the first that has yet to be fetched whole.
    const std::uint64_t next = lanes_.number_of(lane, lanes_[lane].fetched / config_.size);
    slot = std::min(latest_posted(layout, slot), layout.next_use(slot, next));
  }
  lanes_.fetch(lane, (config_.size * (slot / layout.qps())) + place.within + size);
}

void FlowData::land_message(Bytes offset, const sim::Payload& data, Time at) {
  lanes_.land(data.size() - landings_.repeated(offset, data.size()), at);
  std::optional<Landed> landed =
      is_atomic(config_.op) ? atomics_.land_result(offset, data) : landings_.land(offset, data);
  for (; landed; landed = landings_.catch_up(landed->qp)) {
    if (config_.size > 0_B && landed->message < lanes_[landed->qp].posted) {
      lanes_.arrive(*landed, at);
    } else {
      ++setup_.data_check.mismatches;
    }
  }
}

void FlowData::land_in_receive(Bytes offset, const sim::Payload& data, Time at) {
  const auto [slot, within, room] = remote_.layout.place_of(offset);
  const Bytes header = remote_.layout.message_size() - config_.size;
  const Bytes skipped = excess(header, within);
  bool right = data.size() <= room;
  if (right && data.size() > skipped) {
    const sim::Payload payload = data.slice(skipped, data.size() - skipped);
    lanes_.land(payload.size(), at);
    right = buffers_.land(slot, excess(within, header), payload, at);
  }
  setup_.data_check.expect(right);
}

void FlowData::check_completion(std::size_t lane) {
  if (config_.op == WorkOpcode::read) {
    landings_.expect_landed(lane, lanes_[lane].succeeded);
  } else if (pulls(config_.op)) {
    atomics_.expect_returned(lane, lanes_[lane].succeeded);
  }
}

std::uint32_t FlowData::immediate_of(std::size_t lane, std::uint64_t message) const {
  return static_cast<std::uint32_t>(sim::scramble((setup_.stream << 32U) + lane) + message);
}

std::optional<std::uint64_t> FlowData::named_by(std::size_t lane, const Cqe& cqe) const {
  const FlowLane& state = lanes_[lane];
  std::uint64_t message = state.received;
  if (!config_.is_reliable()) {
    const std::uint64_t latest = state.posted - 1;
    const Psn psn_of_latest = Psn{config_.start_psn} + latest;  // If each is one packet.
    message =
        latest - (has_immediate(config_.op) ? immediate_of(lane, latest) - cqe.immediate.value_or(0)
                                            : psn_of_latest.distance_from(cqe.psn));
  }
  const bool right = message < state.posted &&
                     (!has_immediate(config_.op) || cqe.immediate == immediate_of(lane, message));
  return right ? std::optional(message) : std::nullopt;
}

bool FlowData::is_as_sent(std::size_t lane, const Cqe& cqe) const {
  const bool send = is_send(config_.op);
  return cqe.opcode == (send ? WorkOpcode::receive : WorkOpcode::receive_write) &&
         cqe.size == remote_.layout.message_size() &&
         cqe.immediate.has_value() == has_immediate(config_.op) &&
         (config_.transport != QpType::ud || cqe.source_qp == setup_.requester.qp_of(lane));
}

bool FlowData::accept_buffer(std::size_t lane, const host::WorkCompletion& completion, Time now) {
  const ReceiveBuffers::Contents contents = buffers_.take(completion.id);
  setup_.data_check.bytes_checked += contents.size;
  const auto matches = [&](std::uint64_t message) {
    return contents.holds(
        {setup_.stream, local_.layout.content_of(lanes_.number_of(lane, message))});
  };
  // A few bytes would not tell one message from another.
  const bool named =
      config_.is_reliable() || has_immediate(config_.op) || config_.size <= config_.mtu;
  const auto message = named ? named_by(lane, completion.cqe) : lanes_.find(lane, matches);
  if (!message || contents.size != config_.size || (named && !matches(*message))) {
    return false;
  }
  if (config_.size > 0_B) {
    lanes_.arrive({lane, *message}, contents.landed);
  } else if (!config_.is_reliable()) {
    lanes_.arrive({lane, *message}, now);
  }
  return true;
}

bool FlowData::accept_in_place(std::size_t lane, const Cqe& cqe, Time now) {
  const auto message = named_by(lane, cqe);
  if (!message) {
    return false;
  }
  if (config_.size > 0_B) {
    return lanes_.has_arrived(lane, *message);
  }
  if (!config_.is_reliable()) {
    lanes_.arrive({lane, *message}, now);
  }
  return true;
}

void FlowData::check_receive(std::size_t lane, const host::WorkCompletion& completion, Time now) {
  const bool accepted = receives_are_anonymous(config_)
                            ? accept_buffer(lane, completion, now)
                            : accept_in_place(lane, completion.cqe, now);
  setup_.data_check.expect(accepted && is_as_sent(lane, completion.cqe));
}

void FlowData::check_all_landed() {
  // An ACK may be ahead of what a WRITE or an atomic stores; the rest was checked as it completed.
  for (std::size_t index = 0; config_.is_reliable() && index < lanes_.touched(); ++index) {
    const FlowLane& lane = lanes_[index];
    if (config_.op == WorkOpcode::write) {
      landings_.expect_landed(index, lane.succeeded);
    } else if (is_atomic(config_.op)) {
      atomics_.expect_executed(index, lane.succeeded, lane.posted);
    }
  }
}

}  // namespace nim::workloads
