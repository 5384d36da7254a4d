// The engine between scripted neighbours.
#pragma once

#include "nim/rdma/engine.hpp"
#include "testbench/tests/support/rig.hpp"

namespace nim::test::engine {

using enum wire::Opcode;
using Role = Sender::Role;
using wire::Syndrome;

inline constexpr Lane lane{{0}, {3}};
inline constexpr Address virtual_base{0x10'0000};
inline constexpr Address physical_base{0x80'0000};
inline constexpr Ring send_ring{{0x1000}, 64};
inline constexpr Ring receive_ring{{0x2000}, 64};
inline constexpr Address cq_base{0x3000};

/// Three QPs, and two regions: the first lies within one page. A cache of one entry starts with the
/// last QP and the last region. The DDR4 answers in 100 ns.
struct Bench {
  explicit Bench(sim::Context& context, const rdma::Config& config = {},
                 Bytes write_buffer = 32_KiB, std::uint32_t ack_queue = 64,
                 QpType type = QpType::rc, std::uint64_t cq_entries = 64)
      : engine("rdma", context, {config, datapath, write_buffer, ack_queue}),
        cq(engine.control().create_cq({{cq_base, cq_entries}})),
        key(register_regions(2_MiB)) {
    for (Qpn& qp : qps) {
      qp = engine.control().create_qp({send_ring, {receive_ring}, cq, cq, type});
      for (const QpState state : {QpState::init, QpState::rtr, QpState::rts}) {
        engine.control().modify_qp(qp, state, {.lane = lane, .timeout = 1});  // 8192 ns
      }
    }
    dram.answer = [](const ContextAccess& access) {
      return access.is_write ? std::nullopt : std::optional(sim::Credit<Time>{access.at + 100_ns});
    };
  }

  /// Returns the key of the first.
  MemoryKey register_regions(Bytes page_size) {
    const KeyRange first = engine.control().register_regions(
        {virtual_base, 1_MiB, physical_base, Access::all(), {}, page_size}, 1);
    engine.control().register_regions({}, 1);
    return first[0];
  }

  void arrive(Cycles first_beat, Frame frame, Destination destination) {
    const sim::Ref<Packet> packet = sim::make_pooled<Packet>();
    packet->parsed = wire::parse_frame(frame.stored.bytes(), frame.length.value, 9212);
    packet->destination = destination;
    const Cycles last_beat = first_beat + datapath.beats(frame.length) - 1_cycles;
    packet->frame = std::move(frame);
    packets.send({first_beat, last_beat, packet});
  }
  /// With the QP's next PSN. A WRITE's frame is 74 B longer than its payload, a
  /// SEND's 58.
  void request(Cycles first_beat, wire::Opcode opcode, Bytes size, std::size_t qp = 0,
               Bytes offset = {}) {
    const wire::TransportHeaders transport{
        .opcode = opcode,
        .ack_request = true,
        .destination_qp = qps.at(qp),
        .psn = std::exchange(next_psn.at(qp), next_psn.at(qp) + 1),
        .reth{(virtual_base + offset).value, key, static_cast<std::uint32_t>(size.value)}};
    const sim::Payload payload = opcode == rc_read_request ? sim::Payload{} : some_data(size);
    arrive(first_beat, make_roce_frame({}, transport, payload), Destination::responder);
  }
  void respond(Cycles first_beat, Psn psn, Syndrome syndrome = Syndrome::ack_no_credit_info) {
    const wire::TransportHeaders transport{
        .opcode = rc_ack, .destination_qp = qps[0], .psn = psn, .aeth{syndrome}};
    arrive(first_beat, make_roce_frame({}, transport, {}), Destination::requester);
  }
  void grant(Cycles at, Role role, Bytes budget = 17_KiB) {
    grants.send({at, {qps[0], role, lane}, budget});
  }
  void ring(Cycles at, Register target, sim::Payload data) {
    registers.send({at, {static_cast<std::uint64_t>(target)}, std::move(data)});
  }
  [[nodiscard]] Wqe wqe(WorkOpcode opcode, std::uint32_t index, Bytes size = 64_B) const {
    return {
        .opcode = opcode, .qp = qps[0], .index = index, .local{Buffer{virtual_base, size, key}}};
  }
  /// BlueFlame WRITEs in 90, 91 and on, under one grant in 105. Its end is e = 105 + 2 x `count`.
  void send_writes(std::uint32_t count) {
    for (std::uint32_t index = 0; index < count; ++index) {
      ring(Cycles{90 + index}, Register::blueflame, wqe(WorkOpcode::write, index).encode());
    }
    grant(105_cycles, Role::requester);
  }
  /// The egress has picked the first `count` of them by 149.
  void report_sent(std::uint32_t count) { requests_sent.send({150_cycles, qps[0], count}); }

  rdma::Engine engine;
  CqNumber cq;
  MemoryKey key;
  std::array<Qpn, 3> qps{};
  std::array<Psn, 3> next_psn{};

  Source<PacketTransfer> packets{engine.packets};
  Sink<ReorderOrder> reorder_orders{engine.reorder_orders};
  Source<Released> released{engine.released};
  Source<GapOverdue> overdue_gaps{engine.overdue_gaps};
  Sink<PacedDemand> paced_demands{engine.paced_demands};
  Sink<Feedback> feedback{engine.feedback};
  Source<Allowance> allowances{engine.allowances};
  Source<WindowUpdate> windows{engine.windows};
  Source<Grant> grants{engine.grants};
  Source<RequestSent> requests_sent{engine.requests_sent};
  Source<DmaData> fetched{engine.fetched};
  Source<RegisterWrite> registers{engine.registers};
  Sink<Demand> demands{engine.demands};
  Sink<Descriptor> descriptors{engine.descriptors};
  Sink<QuickAck> acks{engine.acks};
  Sink<Discard> discards{engine.discards};
  Sink<DmaRead> reads{engine.reads};
  Sink<DmaWrite> writes{engine.writes};
  Sink<ContextAccess> dram{engine.to_dram};
};

}  // namespace nim::test::engine
