// Memory serves 300 B in a nanosecond. On the link, DLLPs fall due at multiples of 46.21 ns.
#include "models/host/host.hpp"

#include <stdexcept>

#include "testbench/tests/support/rig.hpp"

namespace nim::test {
namespace {

using host::SendRequest;
using host::Thread;
using pcie::Tlp;
using pcie::TlpKind;
using ByteList = std::vector<std::uint8_t>;

/// Stands in for the module, and remembers where the rings are.
struct RecordingDevice final : DeviceControl {
  KeyRange register_regions(const Region& /*first*/, std::uint32_t /*count*/) override {
    return {};
  }
  void deregister_region(MemoryKey /*key*/) override {}
  AddressHandle create_address(const wire::Route& /*route*/) override { return {}; }
  CqNumber create_cq(const CqSetup& setup) override {
    cq = setup.ring;
    return {};
  }
  SrqNumber create_srq(const ReceiveRing& /*ring*/, ProtectionDomain /*domain*/) override {
    return {};
  }
  void arm_srq(SrqNumber /*srq*/, std::uint32_t /*limit*/) override {}
  Qpn reserve_qps(std::uint32_t /*count*/, std::optional<Qpn> /*first*/) override { return {}; }
  void assign_qps(Qpn /*first*/, std::uint32_t /*count*/, FunctionId /*function*/) override {}
  [[nodiscard]] FunctionId function_of(Qpn /*qp*/) const override { return {}; }
  Qpn create_qp(const QpSetup& made) override {
    queues = made;
    return {++qps};
  }
  void modify_qp(Qpn /*qp*/, QpState /*state*/, const Connection& /*connection*/) override {}
  [[nodiscard]] QpState query_qp(Qpn /*qp*/) const override { return {}; }
  void preload_receives(Qpn /*qp*/, std::span<const Wqe> /*receives*/) override {}
  void preload_receives(SrqNumber /*srq*/, std::span<const Wqe> /*receives*/) override {}
  void open_raw_queue(const RawQueueSetup& /*setup*/) override {}
  RawQueueNumber open_tcp_queue(const RawQueueSetup& /*setup*/, bool /*joins_rss*/) override {
    return {};
  }
  void steer(const wire::TcpFlow& /*flow*/, RawQueueNumber /*queue*/) override {}
  void open_event_queue(const Ring& /*ring*/) override {}

  Ring cq;
  QpSetup queues;
  std::uint32_t qps = 0;
};

struct Bench {
  explicit Bench(sim::Context& context, const host::Config& config = {})
      : host("host", context, config, device) {}

  void from_module(TlpKind kind, Address address, const std::vector<Tlp>& tlps,
                   const sim::Payload& data = {}) {
    const sim::Ref<pcie::Train> train = sim::make_pooled<pcie::Train>();
    train->kind = kind;
    train->address = address;
    train->tlps = tlps;
    train->data = data;
    upstream.send({tlps.front().arrival, train});
  }
  void read(Address address, const std::vector<Tlp>& tlps) {
    from_module(TlpKind::read_request, address, tlps);
  }
  void ring(Time at, Bytes size = 8_B) {
    elaborate();
    host.root.write_register(at, Register::send_doorbell, some_data(size));
  }

  [[nodiscard]] std::vector<Tlp> tlps() const {
    std::vector<Tlp> all;
    for (const pcie::TrainTransfer& transfer : downstream.seen) {
      all.insert(all.end(), transfer.train->tlps.begin(), transfer.train->tlps.end());
    }
    return all;
  }
  [[nodiscard]] Numbers arrivals() const { return each(tlps(), &Tlp::arrival); }
  [[nodiscard]] Numbers sizes() const { return each(tlps(), &Tlp::size); }

  RecordingDevice device;
  host::Host host;
  Source<pcie::TrainTransfer> upstream{host.root.from_module};
  Sink<pcie::TrainTransfer> downstream{host.root.to_module};
};

/// When a TLP arrives, if its last byte is the `bytes`th since the link was last idle, in `cycle`.
constexpr std::uint64_t arrival(std::uint64_t cycle, std::uint64_t bytes) {
  return ((cycle + 100) * 1000) + on_pcie(bytes);
}

NIM_TIMING_SUITE(RootComplexTiming);

TEST_P(RootComplexTiming, ATrainOfWritesIsServedInOrderAndBecomesVisibleAtOnce) {
  Bench bench(context);
  // Served from 200 to 201.28 and on to 202.56; visible 170 ns after that.
  bench.from_module(TlpKind::write, {0x1000}, {{384_B, 200_ns}, {384_B, 200'500_ps}},
                    some_data(768_B));
  ASSERT_EQ(bench.upstream.credit_stamps(), Numbers({300'000, 301'280}));
  EXPECT_EQ(bench.upstream.credits[0].room, (sim::Room{1, 384_B}));
  run_until(372'559_ps);
  EXPECT_EQ(bytes_of(bench.host.memory.read({0x1000}, 768_B)), ByteList(768));
  run_until(372'560_ps);
  EXPECT_EQ(bytes_of(bench.host.memory.read({0x1000}, 768_B)), bytes_of(some_data(768_B)));
}

TEST_P(RootComplexTiming, InFlitModeCreditsRideInTheNextLinkBytes) {
  Bench bench(context, {.pcie{.generation = 6}});
  // The link bytes of the flit from 200 to 202 begin at 201.84375. Memory takes 13 ps for each TLP.
  bench.from_module(TlpKind::write, {0x1000}, {{4_B, 200_ns}, {4_B, 201'843_ps}, {4_B, 201'850_ps}},
                    some_data(12_B));
  EXPECT_EQ(bench.upstream.credit_stamps(), Numbers({302'000, 302'000, 304'000}));
}

TEST_P(RootComplexTiming, AReadIsAnsweredOnTheEdgeAfterItsLatency) {
  Bench bench(context);
  bench.read({0x1000}, {{300_B, 100_ns}});      // Ready at 100 + 1 + 340.
  bench.read({0x1000}, {{300_B, 200'001_ps}});  // Just misses edge 541.
  run_until(1_us);
  EXPECT_EQ(bench.arrivals(), Numbers({arrival(441, 320), arrival(542, 320)}));
  EXPECT_EQ(bench.upstream.credit_stamps(), Numbers({200'000, 300'001}));
}

TEST_P(RootComplexTiming, AReadNeverPassesAnEarlierWrite) {
  Bench bench(context, {.memory{.write_latency = 1_us}});
  bench.from_module(TlpKind::write, {0x1000}, {{384_B, 100_ns}}, some_data(384_B));  // 1101.28
  bench.read({0x1000}, {{64_B, 102_ns}});
  run_until(2_us);
  ASSERT_EQ(bench.arrivals(), Numbers({arrival(1102, 84)}));
  EXPECT_EQ(bytes_of(bench.downstream.seen[0].train->data), bytes_of(some_data(64_B)));
}

TEST_P(RootComplexTiming, AnAtomicWaitsForTheResultOfTheLastOnItsWordOnly) {
  Bench bench(context);
  const auto add = [&bench](Address word, Time at) {
    bench.from_module(TlpKind::fetch_add, word, {{8_B, at}}, host_word(1));
  };
  add({0x1000}, 100_ns);  // Ready at 100.03 + 340.
  add({0x1008}, 110_ns);
  add({0x1000}, 120_ns);  // It starts at 440.03.
  add({0x1000}, 130_ns);
  run_until(2_us);
  EXPECT_EQ(bench.arrivals(),
            Numbers({arrival(441, 28), arrival(451, 28), arrival(781, 28), arrival(1121, 28)}));
  EXPECT_EQ(value_of_word(bench.host.memory.read({0x1000}, 8_B)), 3);
}

TEST_P(RootComplexTiming, CompletionsSplitAtTheLastBoundaryThatFits) {
  Bench bench(context, {.pcie{.completion_size = 128_B}});
  bench.read({0x1060}, {{300_B, 100_ns}});  // Cut at 0x10C0 and 0x1140.
  bench.read({0x1060}, {{128_B, 200_ns}});  // Not larger than the limit, so whole.
  run_until(1_us);
  EXPECT_EQ(bench.sizes(), Numbers({96, 128, 76, 128}));
  EXPECT_EQ(each(bench.tlps(), &Tlp::ends_request), Numbers({0, 0, 1, 1}));
  EXPECT_EQ(bench.arrivals(),
            Numbers({arrival(441, 116), arrival(441, 264), arrival(441, 360), arrival(541, 148)}));
}

TEST_P(RootComplexTiming, MaxPayloadAndAWiderBoundarySplitThemToo) {
  Bench bench(context, {.pcie{.max_payload = 128_B, .completion_boundary = 128_B}});
  bench.read({0x1060}, {{300_B, 100_ns}});  // Cut at 0x1080, 0x1100 and 0x1180.
  run_until(1_us);
  EXPECT_EQ(bench.sizes(), Numbers({32, 128, 128, 12}));
}

TEST_P(RootComplexTiming, ATrainEndsWhereTheNextCompletionIsNotReady) {
  Bench bench(context);
  // Ready at 440.2, 442.2 and 450.2. The first is on the link until 442.33.
  bench.read({0x1000}, {{64_B, 100_ns}, {64_B, 102_ns}, {64_B, 110_ns}});
  run_until(1_us);
  EXPECT_EQ(bench.arrivals(), Numbers({arrival(441, 84), arrival(441, 168), arrival(451, 84)}));
  EXPECT_EQ(bench.downstream.seen.size(), 2);
}

TEST_P(RootComplexTiming, ADoorbellCutsInBetweenTrainsOnly) {
  Bench bench(context);
  bench.read({0x1000}, {{512_B, 100_ns}, {512_B, 100'400_ps}});  // Ready at 441.7 and 443.4.
  bench.read({0x2000}, {{512_B, 101_ns}});                       // Ready at 445.1.
  bench.ring(447_ns);
  run_until(1_us);
  // The first train ends at 458.88 and the doorbell at 459.39, so the link has no gap.
  EXPECT_EQ(bench.sizes(), Numbers({512, 512, 8, 512}));
  EXPECT_EQ(bench.arrivals(), Numbers({arrival(442, 532), arrival(442, 1064),
                                       arrival(442, 1064 + 32), arrival(442, 1096 + 532)}));
}

TEST_P(RootComplexTiming, OnlyCompletionsThatWereReadyFirstPassABlockedDoorbell) {
  Bench bench(context);
  for (int credit = 0; credit < 64; ++credit) {
    bench.ring(10_ns);
  }
  run_until(90_ns);
  ASSERT_EQ(bench.arrivals().size(), 64);
  EXPECT_EQ(bench.arrivals().back(), arrival(10 + 63, 32));
  bench.downstream.seen.clear();

  bench.read({0x1000}, {{64_B, 100_ns}, {64_B, 100'500_ps}});  // Ready at 440.2 and 440.7.
  bench.ring(440'500_ps);
  run_until(500_ns);
  bench.downstream.give_back({610_ns, sim::one_item});
  run_until(1_us);
  EXPECT_EQ(bench.sizes(), Numbers({64, 8, 64}));
  EXPECT_EQ(bench.arrivals(), Numbers({arrival(441, 84), arrival(610, 32), arrival(611, 84)}));
}

TEST_P(RootComplexTiming, ADoorbellCrossesInTlpsOf64Bytes) {
  Bench bench(context);
  bench.ring(100'500_ps, 192_B);
  run_until(1_us);
  EXPECT_EQ(bench.arrivals(), Numbers({arrival(101, 88), arrival(101, 176), arrival(101, 264)}));
}

/// One thread, which runs `work` at 100.3 ns and whenever a completion lands, and one QP.
struct VerbsBench : Bench {
  explicit VerbsBench(sim::Context& context, const host::Config& config = {})
      : Bench(context, config), thread(spawn()) {
    verbs.connect(qp, {});
  }

  Thread& spawn() {
    elaborate();
    const auto program = [this](Thread& /*self*/) {
      work();
      return Time::never();
    };
    return host.cpu.spawn(program, 100'300_ps);
  }
  void post(const std::vector<SendRequest>& requests) { verbs.post_sends(thread, qp, requests); }
  [[nodiscard]] Numbers registers_written() const {
    return each(downstream.seen, [](auto& transfer) { return transfer.train->address; });
  }

  std::function<void()> work = [] {};
  host::Verbs& verbs = host.verbs;
  Thread& thread;
  host::CompletionQueue& cq = verbs.create_cq(8, thread);
  host::QueuePair& qp = verbs.create_qp({.send_cq = &cq, .send_depth = 4, .receive_depth = 2});
};

NIM_TIMING_SUITE(CpuTiming);

TEST_P(CpuTiming, PostingCostsEachRequestAndOneDoorbellForTheList) {
  VerbsBench bench(context);
  bench.work = [&bench] {
    bench.post({{}, {}});  // From edge 101 to 101 + 2 x 50 + 75 = 276.
    bench.post({{}});      // To 401; a lone request goes whole.
    bench.verbs.post_receives(bench.thread, bench.qp, std::vector<host::ReceiveRequest>(2));  // 576
  };
  run_until(1_us);
  EXPECT_EQ(bench.arrivals(),
            Numbers({arrival(276 + 100, 32), arrival(401 + 100, 88), arrival(576 + 100, 32)}));
  ASSERT_EQ(bench.registers_written(), Numbers({0x000, 0x800, 0x100}));
  EXPECT_EQ(Doorbell::decode(bench.downstream.seen[0].train->data.bytes()).count, 2);
  EXPECT_EQ(counter("host.cpu.busy_ns"), 576 - 101);
}

TEST_P(CpuTiming, ADoorbellWithoutRoomStallsItsThreadAndAllThatFollows) {
  VerbsBench bench(context, {.cpu{.mmio_latency = 1_us, .posted_writes = 2}});
  bench.work = [&bench] {
    for (int request = 0; request < 4; ++request) {
      bench.post({{}});  // They would end at 226, 351, 476 and 601.
    }
  };
  run_until(5_us);
  // The first two are picked at 1226 and 1351, and each frees a place on the next edge.
  EXPECT_EQ(bench.arrivals(), Numbers({arrival(1226, 88), arrival(1351, 88),
                                       arrival(1227 + 1000, 88), arrival(1352 + 1000, 88)}));
  EXPECT_EQ(bench.thread.now(), 1352_ns);
  EXPECT_EQ(counter("host.cpu.doorbell_stall_ns"), 1227 - 476);
}

TEST_P(CpuTiming, WithoutBlueFlameALoneRequestWaitsInItsRing) {
  VerbsBench bench(context, {.cpu{.blueflame = false}});
  const BufferList source{{{0x7000}, 100_B, {9}}};
  bench.work = [&] { bench.post({{.local = source}}); };
  run_until(1_us);
  EXPECT_EQ(bench.registers_written(), Numbers({0x000}));
  EXPECT_EQ(Wqe::decode(bench.host.memory.read(bench.device.queues.send.base, 64_B)).local, source);
}

TEST_P(CpuTiming, ACompletionIsPolledFromTheEdgeAtWhichItIsVisible) {
  VerbsBench bench(context);
  bench.post({{.id = 77}});
  Numbers polled;
  bench.work = [&] {
    if (const auto done = bench.verbs.poll(bench.thread, bench.cq)) {
      polled = {done->id, bench.thread.now().value};
    }
  };
  const Cqe cqe{bench.qp.number(), WorkOpcode::write};
  bench.from_module(TlpKind::write, bench.device.cq.base, {{64_B, 500_ns}}, cqe.encode());
  run_until(1_us);
  EXPECT_EQ(polled, Numbers({77, 671'000 + 20'000}));  // Visible at 500 + 0.21 + 170.
  EXPECT_EQ(bench.host.memory.resident(), 0_B);        // Neither ring keeps a retired entry.
}

TEST_P(CpuTiming, WorkFollowsStraightAfterWorkAndThreadsDoNotWaitForEachOther) {
  Bench bench(context);
  host::Cpu& cpu = bench.host.cpu;
  std::array<Numbers, 2> starts;
  for (Numbers& own : starts) {
    const auto program = [&own](Thread& thread) {
      own.push_back(thread.now().value);
      thread.spend(10'400_ps);
      return own.size() < 3 ? thread.now() : Time::never();
    };
    elaborate();
    cpu.spawn(program, 100_ns);
  }
  run_until(1_us);
  EXPECT_EQ(starts[0], Numbers({100'000, 110'400, 120'800}));
  EXPECT_EQ(starts[1], starts[0]);
}

TEST_P(CpuTiming, ThreadsOfOneCoreTakeTurns) {
  Bench bench(context, {.cpu{.cores = 2}});
  std::array<Numbers, 3> starts;
  for (Numbers& own : starts) {
    const auto program = [&own](Thread& thread) {
      own.push_back(thread.now().value);
      thread.spend(10_ns);
      return own.size() < 2 ? thread.now() : Time::never();
    };
    elaborate();
    bench.host.cpu.spawn(program, 100_ns);
  }
  run_until(1_us);
  EXPECT_EQ(starts[0], Numbers({100'000, 120'000}));
  EXPECT_EQ(starts[1], Numbers({100'000, 110'000}));
  EXPECT_EQ(starts[2], Numbers({110'000, 130'000}));
}

class HostWithoutTime : public testing::Test {
 protected:
  sim::Context context{{}};
};

TEST_F(HostWithoutTime, ABadListIsRefusedWholeAndCostsNothing) {
  VerbsBench bench(context);
  const auto sized = [](WorkOpcode opcode, Bytes size, bool inline_data) {
    return SendRequest{.opcode = opcode, .local{Buffer{.size = size}}, .inline_data = inline_data};
  };
  for (const SendRequest& bad :
       {sized(WorkOpcode::receive, 8_B, false), sized(WorkOpcode::write, 2_GiB + 1_B, false),
        sized(WorkOpcode::read, 8_B, true), sized(WorkOpcode::write, 221_B, true),
        sized(WorkOpcode::send, 237_B, true)}) {
    EXPECT_THROW(bench.post({{}, bad}), std::invalid_argument);
  }
  EXPECT_THROW(bench.post(std::vector<SendRequest>(5)), std::invalid_argument);
  EXPECT_THROW(
      bench.verbs.post_receives(bench.thread, bench.qp, std::vector<host::ReceiveRequest>(3)),
      std::invalid_argument);
  EXPECT_EQ(bench.thread.now(), 0_ns);
  EXPECT_EQ(bench.host.memory.resident(), 0_B);

  // Each limit itself is allowed, and the queue is still empty: 1 + 4 + 4 + 1 blocks.
  bench.post({sized(WorkOpcode::write, 2_GiB, false), sized(WorkOpcode::write, 220_B, true),
              sized(WorkOpcode::send, 236_B, true), SendRequest{}});
  EXPECT_EQ(bench.host.memory.resident(), 64_B * 10);
  EXPECT_THROW(bench.post({{}}), std::invalid_argument);
}

TEST_F(HostWithoutTime, QueuesMustBeSetUpBeforeUse) {
  VerbsBench bench(context);
  host::Verbs& verbs = bench.verbs;
  EXPECT_THROW(static_cast<void>(verbs.poll_event(bench.thread)), std::invalid_argument);
  EXPECT_THROW(verbs.request_notification(bench.thread, bench.cq, false), std::invalid_argument);
  verbs.open_event_queue(bench.thread);
  EXPECT_THROW(verbs.open_event_queue(bench.thread), std::invalid_argument);
  EXPECT_THROW(static_cast<void>(verbs.poll_raw(bench.thread)), std::invalid_argument);
  verbs.open_raw_queue(bench.thread);
  EXPECT_THROW(verbs.open_raw_queue(bench.thread), std::invalid_argument);
}

TEST_F(HostWithoutTime, AMappingTakesThePlaceOfTheStoreWithinItsRangeOnly) {
  host::Memory memory(context);
  const Address base = memory.allocate(100_B);
  EXPECT_EQ(memory.allocate(1_B), base + 4_KiB);
  Numbers offered;
  const auto generate = [](Bytes offset, Bytes size) {
    return sim::Payload::described({1, offset}, size);
  };
  const auto check = [&offered](Bytes offset, const sim::Payload& data, Time landed) {
    offered = {offset.value, data.size().value, landed.value};
    return false;
  };
  memory.map(base, {.size = 100_B, .read = generate, .write = check});

  EXPECT_EQ(bytes_of(memory.read(base + 10_B, 20_B)), bytes_of(some_data(30_B).slice(10_B, 20_B)));
  memory.write_later(5_ns, base + 92_B, some_data(8_B));
  memory.settle(5_ns);
  EXPECT_EQ(offered, Numbers({92, 8, 5000}));
  EXPECT_EQ(memory.resident(), 0_B);
  memory.write(base + 100_B, some_data(8_B));
  EXPECT_EQ(memory.resident(), 64_B);
}

TEST(SparseStore, HoldsOnlyTheLinesWrittenAndReadsZeroElsewhere) {
  host::SparseStore store;
  const Address line{std::uint64_t{1} << 60U};
  const auto around_the_boundary = [&] {
    ByteList bytes(6, 0xFF);
    store.read(line + 61_B, bytes);
    return bytes;
  };
  store.write(line + 62_B, ByteList{1, 2, 3, 4});
  EXPECT_EQ(around_the_boundary(), ByteList({0, 1, 2, 3, 4, 0}));
  EXPECT_EQ(store.resident(), 128_B);
  store.release(line, 64_B);
  EXPECT_EQ(around_the_boundary(), ByteList({0, 0, 0, 3, 4, 0}));
  EXPECT_EQ(store.resident(), 64_B);
}

}  // namespace
}  // namespace nim::test
