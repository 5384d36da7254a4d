// The model as a device: node 0, seen from the far end of its cable.
#include <algorithm>
#include <bit>
#include <deque>

#include "nim/sim/input_error.hpp"
#include "testbench/tools/bridge/rig.hpp"
#include "testbench/tools/comply/device.hpp"
#include "testbench/tools/comply/session.hpp"

namespace nim::comply {
namespace {

constexpr Bytes buffer_size{NIMSIM_DEVICE_MEMORY};
constexpr Lane tested_lane{.priority{Session::priority}};

WorkOpcode model_opcode_of(std::uint64_t opcode) {
  using enum WorkOpcode;
  constexpr std::array numbered{write, write_immediate, send,     send_immediate,
                                read,  compare_swap,    fetch_add};
  return opcode == NIMSIM_WR_SEND_INVALIDATE ? send_invalidate : numbered.at(opcode);
}

class Model final : public Device {
 public:
  explicit Model(const scenario::Scenario& scenario)
      : scenario_(scenario), context_(scenario.sim), rig_("comply", context_, scenario) {
    context_.set_alone(true);
    sc_core::sc_start(sc_core::SC_ZERO_TIME);  // Completes the binding of the sockets.
  }

  nimsim_facts facts() override {
    const Config& config = rig_.node.config.nim;
    const bool reorders = config.reorder.mode != ReorderMode::off;
    const Rate rate = scenario_.link_of(0).rate;
    // It waits out a gap before it asks for what is missing.
    const Time delay = 30_us + (reorders ? config.reorder.gap_timeout : Time{}) +
                       sim::Serializer(sim::Period::of_byte(rate)).duration(buffer_size);
    constexpr Bytes longest_headers = 78_B;
    const Bytes room = excess(config.ingress.max_frame, longest_headers);
    nimsim_facts facts{.features = NIMSIM_HAS_PFC - 1,
                       .delay_ps = delay / 1_ps,
                       .link_rate_bps = rate.value,
                       .largest_mtu = std::bit_floor(std::min(room, 4_KiB).value),
                       .reorders = reorders ? 1U : 0U};
    if (config.pfc.lossless().contains(tested_lane.priority)) {
      facts.features |= NIMSIM_HAS_PFC;
    }
    if (config.cc.algorithm == rdma::cc::Algorithm::dcqcn) {
      facts.features |= NIMSIM_HAS_CNP;
    }
    std::ranges::copy(route_.source_mac, std::begin(facts.mac));
    std::copy_n(route_.source_ip.bytes.begin(), sizeof facts.ip, std::begin(facts.ip));
    return facts;
  }

  nimsim_handles open(const nimsim_setup& setup) override {
    context_.reset(scenario_.sim.seed);
    rig_.reset();
    completions_.clear();
    host::Host& host = rig_.node.host;
    buffer_ = host.memory.allocate(buffer_size);
    const auto key = [&](Access access, ProtectionDomain domain = {}) {
      return host.verbs.register_region(buffer_, buffer_size, access, {domain}).value;
    };
    key_ = {key({true, true, true, true})};
    poster_ = &host.cpu.spawn([](host::Thread&) { return Time::never(); }, Time::never());
    cq_ = &host.verbs.create_cq(
        std::uint64_t{4} * NIMSIM_DEVICE_DEPTH,
        host.cpu.spawn([this](host::Thread& thread) { return poll(thread); }, Time::never()));
    qp_ = &host.verbs.create_qp({.type = static_cast<QpType>(setup.transport), .send_cq = cq_});
    connect(setup);
    return {qp_->number().value,
            buffer_.value,
            {key_.value, key({.remote_read = true}),
             key({.local_write = true, .remote_write = true, .remote_invalidate = true}),
             key(Access::all(), host.verbs.create_domain())}};
  }

  void post(const nimsim_work& work) override {
    host::Verbs& verbs = rig_.node.host.verbs;
    BufferList local;
    if (work.length > 0) {
      local.push_back({buffer_ + Bytes{work.offset}, Bytes{work.length}, key_});
    }
    if (work.opcode == NIMSIM_WR_RECEIVE) {
      const host::ReceiveRequest request{work.id, local};
      verbs.prepost_receives(*qp_, {&request, 1});
      return;
    }
    const host::SendRequest request{.id = work.id,
                                    .opcode = model_opcode_of(work.opcode),
                                    .local = local,
                                    .remote_address{work.remote_address},
                                    .remote_key{static_cast<std::uint32_t>(work.remote_key)},
                                    .signalled = (work.flags & NIMSIM_WR_SIGNALLED) != 0,
                                    .fenced = (work.flags & NIMSIM_WR_FENCED) != 0,
                                    .solicited = (work.flags & NIMSIM_WR_SOLICITED) != 0,
                                    .immediate = static_cast<std::uint32_t>(work.immediate),
                                    .swap_or_add = work.swap_or_add,
                                    .compare = work.compare,
                                    .target = datagram_target_};
    const sim::Clock clock(rig_.node.config.host.clock);
    poster_->spend(excess(clock.edge(clock.at_or_after(context_.now())), poster_->now()));
    verbs.post_sends(*poster_, *qp_, {&request, 1});
  }

  void write_memory(std::uint64_t offset, OctetView bytes) override {
    rig_.node.host.memory.write(buffer_ + Bytes{offset}, sim::Payload::copy_of(bytes));
  }
  Octets read_memory(std::uint64_t offset, std::uint64_t length) override {
    Octets bytes(length);
    rig_.node.host.memory.read(buffer_ + Bytes{offset}, Bytes{length}).copy_to(bytes);
    return bytes;
  }
  void push(OctetView frame) override { rig_.send_from_peer(frame); }

  Event wait(std::uint64_t until_ps) override {
    for (const Time until = 1_ps * until_ps;;) {
      if (const sim::Payload frame = rig_.take_arrival(); !frame.bytes().empty()) {
        return Octets(frame.bytes().begin(), frame.bytes().end());
      }
      if (!completions_.empty()) {
        const nimsim_completion completion = completions_.front();
        completions_.pop_front();
        return completion;
      }
      if (context_.now() >= until) {
        return {};
      }
      constexpr Time step = 10_ns;
      const Time busy = std::max(context_.now(), std::min(context_.next_work(), until));
      context_.run_until(std::min({until, rig_.next_arrival(), busy + step}));
    }
  }
  std::uint64_t now() override { return context_.now() / 1_ps; }

 private:
  void connect(const nimsim_setup& setup) {
    const auto code = [](std::uint64_t value) { return static_cast<std::uint8_t>(value); };
    std::ranges::copy(setup.peer_mac, route_.destination_mac.begin());
    std::ranges::copy(setup.peer_ip, route_.destination_ip.bytes.begin());
    route_.dscp = code(setup.dscp);
    const Connection connection{.lane = tested_lane,
                                .queue_key{static_cast<std::uint32_t>(setup.queue_key)},
                                .route = route_,
                                .peer{static_cast<std::uint32_t>(setup.peer_qp)},
                                .mtu{setup.mtu},
                                .receive_psn = Psn{setup.receive_psn},
                                .rnr_timer = code(setup.rnr_timer),
                                .max_dest_rd_atomic = code(setup.max_rd_atomic),
                                .send_psn = Psn{setup.send_psn},
                                .timeout = code(setup.timeout),
                                .retry_count = code(setup.retry_count),
                                .rnr_retry = code(setup.rnr_retry),
                                .max_rd_atomic = code(setup.max_rd_atomic)};
    host::Verbs& verbs = rig_.node.host.verbs;
    verbs.connect(*qp_, connection);
    datagram_target_.reset();
    if (setup.transport == NIMSIM_QP_UD) {
      datagram_target_ = {verbs.create_address(route_), connection.peer, connection.queue_key};
    }
  }

  Time poll(host::Thread& thread) {
    while (const auto done = rig_.node.host.verbs.poll(thread, *cq_)) {
      const Cqe& cqe = done->cqe;
      completions_.push_back({done->id, static_cast<std::uint64_t>(cqe.status), cqe.size.value,
                              cqe.immediate ? 1U : 0U, cqe.immediate.value_or(0),
                              cqe.source_qp.value});
    }
    return Time::never();
  }

  const scenario::Scenario& scenario_;
  sim::Context context_;
  bridge::Rig rig_;
  wire::Route route_ = system::route_between({0}, {1}, tested_lane);

  // Of the case that is running.
  Address buffer_;
  MemoryKey key_;
  host::Thread* poster_ = nullptr;
  host::CompletionQueue* cq_ = nullptr;
  host::QueuePair* qp_ = nullptr;
  std::optional<DatagramTarget> datagram_target_;
  std::deque<nimsim_completion> completions_;
};

}  // namespace

std::unique_ptr<Device> make_model(const scenario::Scenario& scenario) {
  if (!scenario.faults.empty() || scenario.random_faults.any()) {
    throw InputError("the cases make their own faults; remove those of the link");
  }
  if (scenario.link_of(0).round_trip() > 600_ns) {
    throw InputError(
        "the tester times the model from the far end of its link, whose round trip may be 600ns at "
        "most; shorten link.length or the link's delays");
  }
  bridge::require_fit_for_bridge(scenario, "comply takes only hardware");
  if (const Config& nim = scenario.nodes.at(0).nim;
      nim.rdma.adaptive_retransmission || nim.multipath != rdma::Multipath::off) {
    throw InputError(
        "the cases hold a device to RoCEv2's own timer and one source port; remove "
        "nim.rdma.adaptive_retransmission and nim.multipath");
  }
  return std::make_unique<Model>(scenario);
}

}  // namespace nim::comply
