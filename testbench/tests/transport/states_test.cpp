// QP states, and misuse of the verbs.
#include <stdexcept>

#include "testbench/tests/transport/two_nodes.hpp"

namespace nim::test {
namespace {

using enum QpState;

class State : public TwoNodes {
 protected:
  static void change(const End& end, QpState state, Time delay) {
    end.after(delay, [&end, state](auto&) { end.verbs().modify_qp(*end.qp, state); });
  }

  void reconnect(const Terms& terms = {}) {
    for (End* const end : {&near, &far}) {
      end->verbs().modify_qp(*end->qp, reset);
      end->verbs().connect(*end->qp, connection_of(*end, terms));
      end->sent.clear();
      end->done.clear();
    }
  }

  /// That a connection which has carried nothing yet works.
  void expect_working() {
    far.post_receives(1, 0_ns);
    near.post({send(2_KiB), read(), fetch_add(1)}, 5_us);
    run();
    EXPECT_EQ(opcodes(near), Numbers({0x00, 0x02, 0x0C, 0x14}));
    EXPECT_EQ(each(near.done, &Done::status), Numbers(3, 0));
    EXPECT_EQ(each(far.done, &Done::status), Numbers(1, 0));
  }

  void stop_at_any_moment(bool loses = false) {
    for (const QpState state : {error, reset}) {
      for (const bool at_requester : {true, false}) {
        for (Time moment = 100_ns; moment < 5_us; moment += 130_ns) {
          SCOPED_TRACE(testing::Message() << name_of(state) << at_requester << " " << moment.value);
          start({.retry_count = 1},
                loses && moment > 3_us ? std::vector{drop(from_near, 2)} : std::vector<Fault>{});
          far.prepost(2, 16_KiB);
          near.post(
              {send(16_KiB), read(16_KiB), fetch_add(1), write(16_KiB, 32_KiB), send(8_B, 32_KiB)});
          change(at_requester ? near : far, state, moment);
          run();
          if (state == error || !at_requester) {
            EXPECT_EQ(each(near.done, &Done::id), Numbers({1, 2, 3, 4, 5}));
          }
          EXPECT_EQ(near.qp->send_room(), 128);
          reconnect({.first_psn = 77});
          expect_working();
        }
      }
    }
  }
};

TEST_F(State, OnlyTheListedChangesAreAllowed) {
  start();
  const std::vector<std::pair<std::vector<QpState>, std::set<QpState>>> paths_and_exits{
      {{reset}, {reset, init}},
      {{init}, {reset, init, rtr, error}},
      {{init, rtr}, {reset, rts, error}},
      {{init, rtr, rts}, {reset, rts, sqd, error}},
      {{init, rtr, rts, sqd}, {reset, rts, sqd, error}},
      {{init, error}, {reset, error}}};
  for (const auto& [path, exits] : paths_and_exits) {
    for (const QpState to : {reset, init, rtr, rts, sqd, sqe, error}) {
      SCOPED_TRACE(testing::Message() << name_of(path.back()) << " to " << name_of(to));
      host::QueuePair& qp = near.make_qp();
      for (const QpState step : path) {
        near.verbs().modify_qp(qp, step);
      }
      if (exits.contains(to)) {
        near.verbs().modify_qp(qp, to);
      } else {
        EXPECT_THROW(near.verbs().modify_qp(qp, to), std::invalid_argument);
      }
      EXPECT_EQ(near.verbs().query_qp(qp), exits.contains(to) ? to : path.back());
    }
  }
  expect_working();
}

TEST_F(State, PacketsAreAcceptedFromRtrOnAndReceivesFromInit) {
  open();
  near.qp = &near.make_qp();
  far.qp = &far.make_qp();
  near.verbs().connect(*near.qp, connection_of(near));
  near.post({send(), read()});
  far.after(ack_timeout / 2, [this](auto&) {
    far.verbs().modify_qp(*far.qp, init, connection_of(far));
    far.post_receives(1, 0_ns);
  });
  far.after(ack_timeout * 3 / 2,
            [this](auto&) { far.verbs().modify_qp(*far.qp, rtr, connection_of(far)); });
  run();
  EXPECT_EQ(far.counter("rdma.drops.qp_not_ready"), 4);
  EXPECT_EQ(near.completions(), "1 SUCCESS, 2 SUCCESS");
  EXPECT_EQ(far.completions(), "101 SUCCESS");
  EXPECT_EQ(far.state(), rtr);
}

TEST_F(State, SqdFinishesWhatHasBegunAndThenRaisesAnEvent) {
  start({}, {drop(from_near, 255)});
  near.post({write(region_size), write()});
  change(near, sqd, 1500_ns);
  near.post({write()}, 2_us);
  near.after(ack_timeout / 2, [this](auto&) { EXPECT_TRUE(near.events.empty()); });
  EXPECT_TRUE(run_until_stuck().starts_with("node0.nim.rdma: QP 16 is in SQD"));
  EXPECT_EQ(near.completions(), "1 SUCCESS");
  EXPECT_TRUE(raised_only(near, Event::Kind::send_queue_drained));
  EXPECT_EQ(std::ranges::max(psns(near)), 255);

  change(near, rts, 0_ns);
  run();
  EXPECT_EQ(near.completions(), "1 SUCCESS, 2 SUCCESS, 3 SUCCESS");
}

TEST_F(State, AnIdleQpDrainsAtOnceAndGoesOnReceiving) {
  start();
  far.verbs().modify_qp(*far.qp, sqd);
  expect_working();
  EXPECT_TRUE(raised_only(far, Event::Kind::send_queue_drained));
}

TEST_F(State, ErrFlushesBothQueuesInOrderAndWhatIsPostedLater) {
  // More than the module has fetched of either.
  start({}, {{.count = std::nullopt}});
  near.prepost(100, 8_B);
  near.post(std::vector(100, with(write(), &SendRequest::signalled, false)));
  change(near, error, 6500_ns);
  run();
  near.post({write()});
  near.post_receives(1, 0_ns);
  run();
  ASSERT_EQ(each(near.done, &Done::status), Numbers(202, 5));
  std::array<std::uint64_t, 2> last_ids{0, 100};
  for (const Done& done : near.done) {
    EXPECT_EQ(done.id, ++last_ids.at(is_receive(done.opcode) ? 1 : 0));
  }
  EXPECT_LT(context().now(), ack_timeout);
  EXPECT_TRUE(near.events.empty());
}

TEST_F(State, AFailedSendFlushesTheReceivesIntoTheirOwnQueue) {
  open({drop(from_near, 0)});
  host::CompletionQueue& other = near.verbs().create_cq(4);
  connect({.retry_count = 0}, {.send_cq = &other, .receive_cq = near.cq});
  near.prepost(2);
  near.post({write()});
  run();
  EXPECT_EQ(near.completions(), "101 WR_FLUSH_ERR, 102 WR_FLUSH_ERR");
}

TEST_F(State, ARefusalFlushesTheRespondersOwnSends) {
  start({}, {drop(from_far, 0)});
  far.post({{.opcode = WorkOpcode::write}});
  near.post({with(write(), &SendRequest::remote_key, {0xBAD})}, 10_us);
  run();
  EXPECT_EQ(far.frames(), "WRITE_ONLY 0, NAK62 0");
  EXPECT_EQ(far.completions(), "1 WR_FLUSH_ERR");
}

TEST_F(State, ErrOrResetAtAnyMomentLeavesAQpThatCanBeUsedAgain) { stop_at_any_moment(); }

TEST_F(State, SoDoesItUnderSelectiveRepeatWithAWindowAndLoss) {
  settings = {"nim.rdma.recovery=selective", "nim.cc.algorithm=nscc", "nim.multipath=reps"};
  stop_at_any_moment(true);
}

TEST_F(State, ResetDiscardsRequestsAndUnpolledCompletions) {
  open({drop(from_near, 1)});
  host::CompletionQueue& unpolled = near.verbs().create_cq(16);
  connect({}, {.send_cq = &unpolled, .send_depth = 2, .receive_depth = 2});
  near.prepost(2);
  near.post({write(), write()});
  change(near, reset, 10_us);
  near.after(20_us, [&](auto& thread) { EXPECT_FALSE(near.verbs().poll(thread, unpolled)); });
  run();
  EXPECT_EQ(psns(near), Numbers({0, 1}));
  EXPECT_EQ(near.qp->send_room(), 2);
  EXPECT_EQ(near.qp->receive_room(), 2);
}

TEST_F(State, AQpCanBeReusedMoreOftenThanItsEpochCounts) {
  open();
  host::CompletionQueue& unpolled = near.verbs().create_cq(16);
  connect({}, {.send_cq = &unpolled});
  near.post({write()});
  run();
  for (int resets = 0; resets < 256; ++resets) {
    reconnect();
  }
  near.post({write()});
  Numbers polled;
  near.after(10_us, [&](host::Thread& thread) {
    while (const auto completion = near.verbs().poll(thread, unpolled)) {
      polled.push_back(completion->id);
    }
  });
  run();
  EXPECT_EQ(polled, Numbers({2}));
}

using Misuse = State;

TEST_F(Misuse, ABadRequestRefusesItsWholeList) {
  start();
  host::Thread idle;
  host::Verbs& verbs = near.verbs();
  const auto ready = [&](QpType type, std::uint8_t rd_atomic = 16) {
    host::QueuePair& qp = near.make_qp({.type = type});
    verbs.connect(qp, {.max_rd_atomic = rd_atomic});
    return &qp;
  };
  const auto inlined = [](const SendRequest& request) {
    return with(request, &SendRequest::inline_data, true);
  };
  const AddressHandle address = verbs.create_address(connection_of(near).route);
  const auto to = [](const SendRequest& request, DatagramTarget target) {
    return with(request, &SendRequest::target, target);
  };
  host::QueuePair* const uc = ready(QpType::uc);
  host::QueuePair* const ud = ready(QpType::ud);
  const std::vector<std::pair<host::QueuePair*, SendRequest>> rows{
      {near.qp, request(WorkOpcode::receive)},
      {near.qp, write(2_GiB + 1_B)},
      {near.qp, with(write(), &SendRequest::local, BufferList(2, near.part(0_B, 1_GiB + 1_B)))},
      {near.qp, with(write(), &SendRequest::local, BufferList(15, near.part(0_B, 1_B)))},
      {near.qp, request(WorkOpcode::fetch_add, 4_B)},
      {near.qp, with(fetch_add(1), &SendRequest::local, BufferList(2, near.part(0_B, 4_B)))},
      {near.qp, with(write(), &SendRequest::solicited, true)},
      {near.qp, inlined(read())},
      {near.qp, inlined(write(221_B))},
      {near.qp, inlined(send(237_B))},
      {near.qp, to(send(), {address})},
      {ready(QpType::rc, 0), read()},
      {uc, read()},
      {uc, fetch_add(1)},
      {uc, request(WorkOpcode::send_invalidate)},
      {ud, send()},
      {ud, to(write(), {address})},
      {ud, to(inlined(send(221_B)), {address})},
      {ud, to(send(), {{address.value + 1}})},
      {ud, to(send(), {address, {0xFFFFFF}})}};
  for (std::size_t row = 0; row < rows.size(); ++row) {
    const auto& [qp, bad] = rows[row];
    const SendRequest good = qp == ud ? to(send(), {address}) : send();
    EXPECT_THROW(verbs.post_sends(idle, *qp, std::array{good, bad}), std::invalid_argument) << row;
    EXPECT_EQ(qp->send_room(), 128);
  }
  EXPECT_THROW(verbs.post_sends(idle, *near.qp, std::vector(129, write())), std::invalid_argument);
  EXPECT_EQ(idle.now(), 0_ns);
  expect_working();
}

TEST_F(Misuse, PostingNeedsTheRightStateAndQueue) {
  start();
  host::Thread idle;
  host::Verbs& verbs = near.verbs();
  host::QueuePair& qp = near.make_qp({.receive_depth = 2});
  EXPECT_THROW(verbs.post_receives(idle, qp, near.receives(1, 8_B)), std::invalid_argument);
  for (const QpState state : {reset, init, rtr}) {
    verbs.modify_qp(qp, state);
    EXPECT_THROW(verbs.post_sends(idle, qp, std::array{write()}), std::invalid_argument);
  }
  EXPECT_THROW(verbs.post_receives(idle, qp, near.receives(3, 8_B)), std::invalid_argument);
  const std::array two_entries{host::ReceiveRequest{1, BufferList(2, near.region)}};
  EXPECT_THROW(verbs.post_receives(idle, qp, two_entries), std::invalid_argument);
  EXPECT_EQ(qp.receive_room(), 2);

  host::SharedReceiveQueue& srq = verbs.create_srq(1);
  host::QueuePair& sharer = near.make_qp({.srq = &srq});
  verbs.modify_qp(sharer, init);
  EXPECT_THROW(verbs.post_receives(idle, sharer, near.receives(1, 8_B)), std::invalid_argument);
  EXPECT_THROW(verbs.post_receives(idle, srq, near.receives(2, 8_B)), std::invalid_argument);
  expect_working();
}

TEST_F(Misuse, AnotherNodesHandleIsRefusedThoughItsNumberExistsHere) {
  start();
  host::Thread idle;
  host::Verbs& verbs = near.verbs();
  std::ignore = verbs.create_srq(1);
  host::SharedReceiveQueue& srq = far.verbs().create_srq(1);
  const auto receives = near.receives(1, 8_B);
  const std::vector<std::function<void()>> calls{
      [&] { verbs.post_sends(idle, *far.qp, std::array{write()}); },
      [&] { verbs.post_receives(idle, *far.qp, receives); },
      [&] { verbs.post_receives(idle, srq, receives); },
      [&] { verbs.prepost_receives(*far.qp, receives); },
      [&] { verbs.prepost_receives(srq, receives); },
      [&] { verbs.modify_qp(*far.qp, error); },
      [&] { verbs.request_notification(idle, *far.cq, false); },
      [&] { std::ignore = verbs.query_qp(*far.qp); },
      [&] { std::ignore = verbs.poll(idle, *far.cq); },
      [&] { std::ignore = near.make_qp({.send_cq = far.cq, .receive_cq = near.cq}); },
      [&] { std::ignore = near.make_qp({.receive_cq = far.cq}); },
      [&] { std::ignore = near.make_qp({.srq = &srq}); }};
  for (std::size_t call = 0; call < calls.size(); ++call) {
    EXPECT_THROW(calls[call](), std::invalid_argument) << call;
  }
  expect_working();
}

TEST_F(Misuse, ABadAttributeLeavesTheQpInReset) {
  start();
  near.verbs().modify_qp(*near.qp, reset);
  const std::vector<Connection> bad{
      {.lane{.port{2}}},  {.lane{.priority{8}}}, {.route{.source_ip{wire::IpVersion::v6}}},
      {.peer{0xFFFFFF}},  {.mtu = 128_B},        {.mtu = 1500_B},
      {.mtu = 8_KiB},     {.rnr_timer = 32},     {.timeout = 32},
      {.retry_count = 8}, {.rnr_retry = 8}};
  for (const Connection& connection : bad) {
    EXPECT_THROW(near.verbs().connect(*near.qp, connection), std::invalid_argument);
    EXPECT_EQ(near.state(), reset);
  }
  near.verbs().connect(*near.qp, connection_of(near));
  EXPECT_THROW(near.verbs().connect(*near.qp, connection_of(near)), std::invalid_argument);
  expect_working();
}

TEST_F(Misuse, BadSetUpIsRefused) {
  start();
  host::Verbs& verbs = near.verbs();
  const Address base = near.region.address;
  const auto qp_with = [this](host::QpOptions options) {
    return [this, options] { std::ignore = near.make_qp(options); };
  };
  const std::vector<std::function<void()>> calls{
      [&] { std::ignore = verbs.create_cq(0); },
      [&] { std::ignore = verbs.create_srq(0); },
      [&] { std::ignore = verbs.create_srq(1, 15); },
      [&] { std::ignore = verbs.create_qp({}); },
      qp_with({.send_depth = (1U << 24U) + 1}),
      qp_with({.receive_entries = 0}),
      qp_with({.number = near.qp->number()}),
      qp_with({.number = Qpn{0}}),
      qp_with({.number = Qpn{1}}),
      qp_with({.number = Qpn{15}}),
      qp_with({.number = Qpn{0xFFFFFF}}),
      [&] { std::ignore = near.key_with({.remote_write = true}); },
      [&] { std::ignore = near.key_with({.remote_atomic = true}); },
      [&] { std::ignore = verbs.register_region(base, 8_B, {}, {.page_size = 8_KiB}); },
      [&] { std::ignore = verbs.register_region(base, Bytes::never(), {}); },
      [&] { verbs.deregister_region({0xBAD}); },
      [&] { std::ignore = verbs.create_address({.source_ip{wire::IpVersion::v6}}); }};
  for (std::size_t call = 0; call < calls.size(); ++call) {
    EXPECT_THROW(calls[call](), std::invalid_argument) << call;
  }
  EXPECT_THROW(std::ignore = verbs.reserve_qps(1U << 24U), std::length_error);
  EXPECT_THROW(std::ignore = verbs.register_regions(base, 8_B, 1U << 24U, {}), std::length_error);
  EXPECT_EQ(near.make_qp().number(), Qpn{17});
  expect_working();
}

}  // namespace
}  // namespace nim::test
