// The scoreboard's verdict on a device.
#include "testbench/tests/checker/kit_bench.hpp"

namespace nim::checker::kit {
namespace {

TEST(Scoreboard, PassesAWriteAtEachEdgeAndThePeerHoldsItsBytes) {
  for (const Edge edge : {Edge::ethernet, Edge::udp_payload, Edge::udp_payload_without_icrc}) {
    Bench bench(edge);
    bench.post(write_of(600));
    EXPECT_THAT(bench.send_write(), ElementsAre(Answers(2U, 0x1F, 1)));
    bench.complete();
    EXPECT_EQ(bench.verdict(), "passed");
    EXPECT_EQ(bench.peer.memory.read(address, 600), counting(600));
  }
}

TEST(Scoreboard, TheUdpEdgeRunsFromTheBthAndHasTheIcrcOfTheRoute) {
  const Octets ack{0x11, 0x40, 0xFF, 0xFF, 0, 0, 0, 18, 0, 0, 0, 5, 0x1F, 0, 0, 1};
  const Framing bare{Edge::udp_payload_without_icrc};
  const Octets frame = bare.to_frame(ack, Sender::device);
  EXPECT_EQ(frame, build_frame(bare.route, {.opcode = Opcode::rc_ack,
                                            .destination_qp = peer_qp,
                                            .psn = Psn{5},
                                            .aeth = {.msn = Msn{1}}}));
  EXPECT_EQ(bare.to_edge(frame), ack);
  EXPECT_EQ(Framing{Edge::udp_payload}.to_edge(frame), Octets(frame.begin() + 42, frame.end()));
}

TEST(Scoreboard, PassesWhatALegalRequesterMayDoDifferently) {
  const std::vector<std::function<void(Bench&)>> habits{
      [](Bench& bench) { bench.alter = [](Headers& each) { each.migrated = false; }; },
      [](Bench& bench) { bench.alter = [](Headers& each) { each.ack_request = true; }; },
      [](Bench& bench) {
        bench.alter = [](Headers& each) { each.ack_request = false; };
        bench.peer.acks_every_packet = true;
      },
      [](Bench& bench) { bench.peer.ack = Syndrome::ack; },
      [](Bench& bench) { bench.framing.route.source_port = 49; },
      [](Bench& bench) {
        bench.framing.route.hop_limit = 3;
        bench.framing.route.dscp = 46;
        bench.framing.route.vlan = wire::VlanTag{5};
      },
      // An IP id that counts. The TTL goes down as much, which keeps the checksum right.
      [](Bench& bench) {
        bench.alter_bytes = [count = std::uint8_t{0}](Octets& frame) mutable {
          frame.at(18) = ++count;
          frame.at(22) -= count;
          wire::seal_roce_frame(frame, frame.size() - wire::icrc_bytes);
        };
      },
  };
  for (const auto& habit : habits) {
    EXPECT_EQ(write_verdict([&](Bench& bench, WorkRequest&) { habit(bench); }), "passed")
        << &habit - habits.data();
  }
}

TEST(Scoreboard, NamesWhatDiffersFromTheWorkRequest) {
  EXPECT_EQ(write_verdict([](Bench&, WorkRequest& work) { ++work.remote_address; }),
            "work_address");
  EXPECT_EQ(write_verdict([](Bench&, WorkRequest& work) { work.remote_key = {}; }), "work_key");
  EXPECT_EQ(write_verdict([](Bench&, WorkRequest& work) { work = write_of(601); }), "work_length");
  EXPECT_EQ(write_verdict([](Bench&, WorkRequest& work) { work.immediate = 0; }), "work_immediate");
  EXPECT_EQ(write_verdict([](Bench&, WorkRequest& work) { ++work.payload.at(599); }),
            "work_payload");
  EXPECT_EQ(write_verdict([](Bench&, WorkRequest& work) { work.operation = Operation::send; }),
            "work_operation");
  EXPECT_EQ(write_verdict([](Bench&, WorkRequest& work) { work.signalled = false; }),
            "completion_unexpected");
}

TEST(Scoreboard, NamesWhatIsWrongInAFrame) {
  const auto first_rule = [](const std::function<void(Bench&)>& fault, Edge edge = Edge::ethernet) {
    const std::string rules =
        write_verdict([&](Bench& bench, WorkRequest&) { fault(bench); }, edge);
    return rules.substr(0, rules.find(' '));
  };
  const auto damage = [](Bench& bench) {
    bench.alter_bytes = [](Octets& frame) { frame.back() ^= 1U; };
  };
  EXPECT_EQ(first_rule(damage), "frame_defect");
  EXPECT_EQ(first_rule(damage, Edge::udp_payload), "frame_defect");
  EXPECT_EQ(first_rule([](Bench& bench) {
              bench.alter = [](Headers& each) { each.destination_qp = {19}; };
            }),
            "unknown_connection");
  EXPECT_EQ(first_rule(
                [](Bench& bench) { bench.alter = [](Headers& each) { each.psn = each.psn + 1; }; }),
            "first_psn");
  EXPECT_EQ(first_rule([](Bench& bench) {
              bench.alter = [&bench](Headers&) { ++bench.framing.route.source_port; };
            }),
            "source_port_changed");
  EXPECT_EQ(first_rule([](Bench& bench) {
              bench.connection.dscp = 26;
              bench.connect();
            }),
            "outer_header");
  EXPECT_EQ(first_rule([](Bench& bench) {
              bench.connection.transport = wire::Transport::uc;
              bench.connect();
            }),
            "transport_changed");
}

TEST(Scoreboard, AWaivedRuleIsCountedAndFailsNothing) {
  Bench bench;
  bench.board.waive("work_key");
  bench.board.waive("first_psn");
  EXPECT_THROW(bench.board.waive("work-key"), std::invalid_argument);
  bench.post({.remote_address = address, .length = 8, .signalled = false});
  bench.peer.connect({.device = {.qp = device_qp}, .peer = {.qp = peer_qp}});
  bench.send(request(Opcode::rc_write_only, 9, 8), counting(8));
  EXPECT_EQ(bench.verdict(), "passed");
  EXPECT_EQ(bench.board.waived(Rule::work_key), 1U);
  EXPECT_EQ(bench.board.waived(Rule::first_psn), 1U);
}

TEST(Scoreboard, ARunThatShowsTooLittleIsInconclusive) {
  EXPECT_EQ(Bench().verdict(), "inconclusive");
  Bench bench;
  bench.post(write_of(600));
  bench.send_write({0});
  EXPECT_EQ(bench.verdict(0), "inconclusive");
  EXPECT_THROW(bench.send_write({1}), std::invalid_argument);
}

TEST(Scoreboard, HoldsMessagesAndCompletionsToOneForEachWorkRequest) {
  const auto after_a_write = [](const std::function<void(Bench&)>& ending) {
    Bench bench;
    bench.post(write_of(600));
    bench.send_write();
    ending(bench);
    return bench.verdict();
  };
  const auto send_another = [](Bench& bench) {
    bench.send(request(Opcode::rc_write_only, 3, 8), counting(8));
  };
  EXPECT_EQ(after_a_write([](Bench&) {}), "completion_missing");
  EXPECT_EQ(after_a_write([](Bench& bench) { bench.complete(1, Status::flushed); }),
            "completion_status");
  EXPECT_EQ(after_a_write([](Bench& bench) {
              bench.complete();
              bench.complete();
            }),
            "completion_unexpected");
  EXPECT_EQ(after_a_write([&](Bench& bench) {
              bench.complete();
              send_another(bench);
            }),
            "work_not_posted");
  EXPECT_EQ(after_a_write([](Bench& bench) {
              bench.complete();
              bench.post(write_of(8, 2));
            }),
            "work_not_sent");
  EXPECT_EQ(after_a_write([&](Bench& bench) {
              bench.post(write_of(8, 2));
              bench.complete();
              bench.complete(2);
              send_another(bench);
            }),
            "completion_early");
  EXPECT_EQ(after_a_write([&](Bench& bench) {
              bench.post(write_of(8, 2));
              send_another(bench);
              bench.complete(2);
              bench.complete();
            }),
            "completion_order");
}

TEST(Scoreboard, ADropEarnsOneNakAndTheRequesterMustGoBack) {
  const auto after_the_nak = [](std::initializer_list<unsigned> resent) {
    Bench bench;
    bench.inject(Fault::Action::drop, 0);
    EXPECT_THAT(bench.send_write(), ElementsAre(Answers(0U, 0x60, 0)));
    EXPECT_TRUE(bench.peer.pending_faults().empty());
    bench.send_write(resent);
    return bench.verdict();
  };
  EXPECT_EQ(after_the_nak({0, 1, 2}), "passed");
  EXPECT_EQ(after_the_nak({1, 2}), "psn_skipped");
  EXPECT_EQ(after_the_nak({}), "nak_ignored");
}

TEST(Scoreboard, TheTimerRunsOutWithinOneToFourTimeouts) {
  const auto resent_after = [](std::uint64_t wait) {
    Bench bench;
    bench.inject(Fault::Action::withhold, 2);
    EXPECT_THAT(bench.send_write(), ElementsAre());
    bench.now += wait;
    EXPECT_THAT(bench.send_write(), ElementsAre(Answers(2U, 0x1F, 1)));
    return bench.verdict();
  };
  EXPECT_EQ(resent_after(timeout / 2), "resend_without_cause");
  EXPECT_EQ(resent_after(timeout), "passed");
  EXPECT_EQ(resent_after(4 * timeout), "passed");
  EXPECT_EQ(resent_after(5 * timeout), "timeout_missing");
}

TEST(Scoreboard, ARequesterGivesUpOnlyWhenItsRetriesAreSpent) {
  for (const bool retries : {false, true}) {
    Bench bench;
    bench.post(write_of(600));
    bench.inject(Fault::Action::drop, 2, 0x60, 2);
    bench.send_write();
    bench.now += timeout;
    if (retries) {
      bench.send_write();
      bench.now += timeout;
    }
    bench.complete(1, Status::retries_exceeded);
    EXPECT_EQ(bench.verdict(), retries ? "passed" : "completion_status");
  }
}

TEST(Scoreboard, NaksUseUpTheRetriesOfTheirOwnKind) {
  const auto gives_up = [](unsigned syndrome, unsigned tries, Status status) {
    Bench bench;
    bench.post({.id = 1, .operation = Operation::send});
    bench.inject(Fault::Action::nak, 0, syndrome, tries);
    for (unsigned each = 0; each < tries; ++each) {
      bench.now += syndrome == 0x21 ? 10 * microsecond : 0;
      bench.send(request(Opcode::rc_send_only, 0));
    }
    bench.complete(1, status);
    std::string verdict = bench.verdict();
    for (const Violation& each : bench.board.findings()) {
      verdict += each.expected.empty() ? "" : ", not " + each.expected;
    }
    return verdict;
  };
  EXPECT_EQ(gives_up(0x60, 2, Status::retries_exceeded), "passed");
  EXPECT_EQ(gives_up(0x60, 2, Status::rnr_retries_exceeded), "completion_status, not 12");
  EXPECT_THAT(gives_up(0x60, 1, Status::retries_exceeded), HasSubstr("nak_ignored"));
  EXPECT_EQ(gives_up(0x21, 2, Status::rnr_retries_exceeded), "passed");
  EXPECT_EQ(gives_up(0x21, 2, Status::retries_exceeded), "completion_status, not 13");
}

TEST(Scoreboard, AnRnrNakAsksForItsWait) {
  for (const std::uint64_t wait : {10U, 20U, 5000U}) {
    Bench bench;
    bench.post({.id = 1, .operation = Operation::send, .length = 5, .payload = counting(5)});
    bench.inject(Fault::Action::nak, 0, 0x22);
    EXPECT_THAT(bench.send(request(Opcode::rc_send_only, 0), counting(5)),
                ElementsAre(Answers(0U, 0x22, 0)));
    bench.now += wait * microsecond;
    bench.send(request(Opcode::rc_send_only, 0), counting(5));
    bench.complete();
    EXPECT_EQ(bench.verdict(), wait < 20 ? "rnr_wait" : "passed");
    ASSERT_EQ(bench.peer.received.size(), 1U);
    EXPECT_EQ(bench.peer.received.front().payload, counting(5));
  }
}

TEST(Scoreboard, AFatalNakFailsItsWorkAndFlushesTheRest) {
  const auto completed_as = [](Status first, Status second) {
    Bench bench;
    bench.peer.regions = {{{key, {address, 599}}}, true};
    bench.post(write_of(600));
    bench.post(write_of(8, 2));
    EXPECT_THAT(bench.send_write(), ElementsAre(Answers(0U, 0x62, 0)));
    bench.complete(1, first);
    bench.complete(2, second);
    return bench.verdict();
  };
  EXPECT_EQ(completed_as(Status::remote_access_error, Status::flushed), "passed");
  EXPECT_EQ(completed_as(Status::remote_invalid_request, Status::flushed), "completion_status");
  EXPECT_EQ(completed_as(Status::remote_access_error, Status::success), "completion_status");
}

TEST(Scoreboard, ANakWithAReservedCodeIsAsIfLost) {
  Bench bench;
  bench.inject(Fault::Action::nak, 0, 0x65);
  bench.send_write();
  bench.now += timeout;
  EXPECT_THAT(bench.send_write(), ElementsAre(Answers(2U, 0x1F, 1)));
  EXPECT_EQ(bench.verdict(), "passed");
}

TEST(Scoreboard, AReadCompletesWithAllItsData) {
  const auto read = [](bool resumes, const Octets& data) {
    Bench bench;
    bench.peer.memory.write(address, counting(600));
    bench.post({.id = 1,
                .operation = Operation::read_request,
                .remote_address = address,
                .remote_key = key,
                .length = 600});
    bench.inject(Fault::Action::withhold, 1);
    EXPECT_EQ(bench.send(request(Opcode::rc_read_request, 0, 600)).size(), 2U);
    if (resumes) {
      Headers rest = request(Opcode::rc_read_request, 1, 344);
      rest.reth.address += 256;
      EXPECT_EQ(bench.send(rest).at(0).opcode, Opcode::rc_read_response_first);
    }
    bench.complete(1, Status::success, data);
    return bench.verdict();
  };
  EXPECT_EQ(read(true, counting(600)), "passed");
  EXPECT_EQ(read(true, counting(600, 2)), "completion_data");
  EXPECT_EQ(read(false, counting(600)), "completion_early");
}

/// The device is the responder to three WRITEs of 8 B, and acknowledges as `acks` say.
struct Acknowledge {
  unsigned index = 0;
  unsigned msn = 0;
  unsigned syndrome = 0x1F;
};
std::string responder_verdict(std::initializer_list<Acknowledge> acks,
                              const Octets& memory = counting(24)) {
  Bench bench;
  bench.board.post_receives(device_qp, 5);
  for (const unsigned index : {0U, 1U, 2U}) {
    const Headers write{.opcode = Opcode::rc_write_only,
                        .ack_request = index != 1,
                        .destination_qp = device_qp,
                        .psn = Psn{500 + index},
                        .reth = {address + 8UL * index, key, 8}};
    bench.board.to_device(0, build_frame(reversed(bench.framing.route), write,
                                         counting(8, static_cast<std::uint8_t>(1 + 8 * index))));
  }
  for (const auto& [index, msn, syndrome] : acks) {
    bench.send({.opcode = Opcode::rc_ack,
                .destination_qp = peer_qp,
                .psn = Psn{500 + index},
                .aeth = {static_cast<Syndrome>(syndrome), Msn{msn}}});
  }
  bench.board.check_memory(bench.now, address, key, memory);
  return bench.verdict();
}

TEST(Scoreboard, JudgesAResponderByItsAnswersAndItsMemory) {
  EXPECT_EQ(responder_verdict({{0, 1}, {2, 3}}), "passed");
  EXPECT_EQ(responder_verdict({{2, 3}}), "passed");
  EXPECT_EQ(responder_verdict({{0, 1, 4}, {1, 2, 0}, {2, 3, 2}}), "passed");
  EXPECT_EQ(responder_verdict({{2, 3, 5}}), "credits_overstated");
  EXPECT_EQ(responder_verdict({{2, 2}}), "msn_wrong");
  EXPECT_EQ(responder_verdict({{0, 1}}), "responder_silent");
  EXPECT_EQ(responder_verdict({{2, 3}}, counting(24, 2)), "memory_contents");
  EXPECT_EQ(responder_verdict({{2, 3}}, {}), "inconclusive");
}

/// The test plays both a device that responds, and its peer. PSNs count from the peer's first.
struct Responding : Bench {
  void ask(Opcode opcode, unsigned index, std::uint32_t length = 8) {
    const Headers headers{.opcode = opcode,
                          .ack_request = true,
                          .destination_qp = device_qp,
                          .psn = Psn{500 + index},
                          .reth = {address, key, length}};
    board.to_device(now, build_frame(reversed(framing.route), headers,
                                     counting(wire::info(opcode).payload ? length : 0)));
  }
  void answer(unsigned index, unsigned msn, unsigned syndrome = 0x1F,
              Opcode opcode = Opcode::rc_ack) {
    send({.opcode = opcode,
          .destination_qp = peer_qp,
          .psn = Psn{500 + index},
          .aeth = {static_cast<Syndrome>(syndrome), Msn{msn}}},
         counting(opcode == Opcode::rc_ack ? 0 : 256));
  }
};

/// After a WRITE and its ACK.
std::string goes_on(const std::function<void(Responding&)>& rest,
                    std::uint64_t later = timeout / 10) {
  Responding bench;
  bench.ask(Opcode::rc_write_only, 0);
  bench.answer(0, 1);
  rest(bench);
  return bench.verdict(later);
}

/// The longest, which lasts 84 us at 400G.
void pause(Bench& bench) {
  wire::Pause all{.priorities = 0xFF};
  all.quanta.fill(0xFFFF);
  std::array<std::uint8_t, wire::min_frame_bytes> frame{};
  wire::write_pfc_frame(frame, bench.framing.route.destination_mac, all);
  bench.board.to_device(bench.now, frame);
}

TEST(Scoreboard, AResponderOwesAllOfAReadAndAnAnswerToEachDuplicateAndGap) {
  for (const bool answers : {false, true}) {
    const auto due = [answers](const char* rule) { return answers ? "passed" : rule; };
    EXPECT_EQ(goes_on([&](Responding& bench) {
                bench.ask(Opcode::rc_read_request, 1, 512);
                bench.answer(1, 1, 0x1F, Opcode::rc_read_response_first);
                if (answers) {
                  bench.answer(2, 2, 0x1F, Opcode::rc_read_response_last);
                }
              }),
              due("responder_silent"));
    EXPECT_EQ(goes_on([&](Responding& bench) {
                bench.ask(Opcode::rc_write_only, 0);
                if (answers) {
                  bench.answer(0, 1);
                }
              }),
              due("responder_silent"));
    EXPECT_EQ(goes_on([&](Responding& bench) {
                bench.ask(Opcode::rc_read_request, 1, 256);
                bench.answer(1, 2, 0x1F, Opcode::rc_read_response_only);
                bench.ask(Opcode::rc_read_request, 1, 256);
                bench.answer(1, 2, 0x1F, answers ? Opcode::rc_read_response_only : Opcode::rc_ack);
              }),
              due("responder_silent"));
    EXPECT_EQ(goes_on([&](Responding& bench) {
                bench.board.to_device(
                    bench.now,
                    build_frame(reversed(bench.framing.route), {.opcode = Opcode::rc_send_only,
                                                                .destination_qp = device_qp,
                                                                .psn = Psn{501}}),
                    Fate::lost);
                bench.ask(Opcode::rc_write_only, 2);
                if (answers) {
                  bench.answer(1, 1, 0x60);
                }
                bench.ask(Opcode::rc_write_only, 3);
              }),
              due("nak_missing"));
  }
  EXPECT_EQ(goes_on([](Responding& bench) { bench.ask(Opcode::rc_write_only, 1); }, 0),
            "inconclusive");
}

TEST(Scoreboard, AnAnswerIsLateOnceTheDeviceHasIdledForItsDelay) {
  const auto acked_after = [](std::uint64_t wait, void (*meanwhile)(Bench&)) {
    return goes_on([&](Responding& bench) {
      bench.ask(Opcode::rc_write_only, 1);
      meanwhile(bench);
      bench.now += wait * microsecond;
      bench.answer(1, 2);
    });
  };
  const auto work = [](Bench& bench) {
    for (unsigned index = 0; index < 9; ++index) {
      bench.now += 4 * microsecond;
      bench.send(request(Opcode::rc_send_only, index));
    }
  };
  EXPECT_EQ(acked_after(4, [](Bench&) {}), "passed");
  EXPECT_EQ(acked_after(6, [](Bench&) {}), "responder_silent");
  EXPECT_EQ(acked_after(4, work), "passed");
  EXPECT_EQ(acked_after(6, work), "responder_silent");
  EXPECT_EQ(acked_after(88, pause), "passed");
  EXPECT_EQ(acked_after(90, pause), "responder_silent");
}

TEST(Scoreboard, AFrameThatBeganBeforeAPauseWasHeardMayEnd) {
  // 4 KiB take 33.3 us at 1G, 3.33 us at 10G and 0.083 us at 400G. To hear takes 4, 4 and 1.16 us.
  for (const auto& [gbps, limit_ns] : {std::pair(1U, 37'300U), {10U, 7330U}, {400U, 1243U}}) {
    for (const unsigned percent : {98U, 102U}) {
      Bench bench;
      bench.board = Scoreboard({.options = {.link_rate_bps = gbps * 1'000'000'000ULL}});
      bench.connection.mtu = 4096;
      bench.connect();
      pause(bench);
      bench.now += std::uint64_t{limit_ns} * 10 * percent;
      bench.send(request(Opcode::rc_send_only, 0), counting(4096));
      EXPECT_EQ(bench.verdict(), percent < 100 ? "passed" : "pause_ignored") << gbps;
    }
  }
}

TEST(Scoreboard, AQueuedPacketMayFollowItsFlushWithinTheDelay) {
  const auto leaves_after = [](std::uint64_t wait, std::uint32_t length) {
    Bench bench;
    bench.inject(Fault::Action::nak, 0, 0x62);
    bench.post(write_of(8));
    bench.post(write_of(8, 2));
    bench.send(request(Opcode::rc_write_only, 0, 8), counting(8));
    bench.complete(1, Status::remote_access_error);
    bench.complete(2, Status::flushed);
    bench.now += wait * microsecond;
    bench.send(request(Opcode::rc_write_only, 1, length), counting(length));
    return bench.verdict();
  };
  EXPECT_EQ(leaves_after(4, 8), "passed");
  EXPECT_EQ(leaves_after(4, 12), "work_length");
  EXPECT_EQ(leaves_after(6, 8), "request_after_fatal_nak work_not_posted");
}

TEST(Scoreboard, TheAckTimerDoesNotCutAnRnrWaitShort) {
  for (const std::uint64_t wait : {110U, 640U}) {
    Bench bench;
    bench.inject(Fault::Action::nak, 0, 0x2C);  // 640 us
    bench.send(request(Opcode::rc_send_only, 0));
    bench.now += wait * microsecond;
    bench.send(request(Opcode::rc_send_only, 0));
    EXPECT_EQ(bench.verdict(), wait < 640 ? "rnr_wait" : "passed");
  }
}

TEST(Scoreboard, ConnectingAgainHidesNothing) {
  for (const bool abandons : {false, true}) {
    for (const bool is_overdue : {false, true}) {
      const auto reconnect = [&](Responding& bench) {
        bench.now += is_overdue ? timeout : 0;
        bench.board.check_memory(bench.now, address, key, counting(8));
        bench.connection.abandons = abandons;
        bench.connect();
      };
      const char* const in_time = abandons ? "passed" : "inconclusive";
      EXPECT_EQ(goes_on([&](Responding& bench) {
                  bench.post(write_of(8));
                  reconnect(bench);
                }),
                is_overdue ? "work_not_sent" : in_time);
      EXPECT_EQ(goes_on([&](Responding& bench) {
                  bench.ask(Opcode::rc_write_only, 0);
                  reconnect(bench);
                }),
                is_overdue ? "responder_silent" : in_time);
    }
  }
  EXPECT_EQ(goes_on([](Responding& bench) { bench.connect(); }), "passed");
}

TEST(Scoreboard, NamesAFrameThatOnlyLooksLikeRoce) {
  const auto with_byte = [](std::size_t at, Qpn qp, std::size_t size = 60) {
    return goes_on([&](Responding& bench) {
      Octets frame =
          build_frame(bench.framing.route, {.opcode = Opcode::rc_send_only, .destination_qp = qp});
      frame.at(at) ^= 1U;
      frame.resize(size);
      bench.board.from_device(bench.now, frame);
    });
  };
  constexpr std::size_t ether_type = 12;
  constexpr std::size_t udp_port = 37;
  EXPECT_EQ(with_byte(udp_port, peer_qp), "frame_defect");
  EXPECT_EQ(with_byte(ether_type, peer_qp), "frame_defect");
  EXPECT_EQ(with_byte(0, peer_qp, 9), "frame_defect");
  EXPECT_EQ(with_byte(udp_port, Qpn{99}), "passed");
}

TEST(Scoreboard, WhatWasNotJudgedIsNoPass) {
  Bench notifier;
  notifier.send({.opcode = Opcode::cnp, .destination_qp = peer_qp});
  EXPECT_EQ(notifier.verdict(), "inconclusive");
  Bench refused;
  refused.inject(Fault::Action::nak, 0, 0x2C);
  refused.send(request(Opcode::rc_send_only, 0));
  EXPECT_EQ(refused.verdict(), "inconclusive");
  for (const bool is_meant : {false, true}) {
    const char* const due = is_meant ? "passed" : "inconclusive";
    Bench reader;
    reader.post({.id = 1,
                 .operation = Operation::read_request,
                 .remote_address = address,
                 .remote_key = key,
                 .length = 8,
                 .any_payload = is_meant});
    reader.send(request(Opcode::rc_read_request, 0, 8));
    reader.complete();
    EXPECT_EQ(reader.verdict(), due);
    EXPECT_EQ(goes_on([&](Responding& bench) {
                if (is_meant) {
                  bench.board.waive(Rule::nak_without_cause);
                }
                bench.board.regions().by_key[key] = {address, 8};
                bench.ask(Opcode::rc_write_only, 1);
                bench.answer(1, 1, 0x63);
              }),
              due);
  }
}

TEST(Scoreboard, ASendNeedsAReceiveThatWasPosted) {
  for (const unsigned syndrome : {0x1FU, 0x21U}) {
    EXPECT_EQ(goes_on([&](Responding& bench) {
                bench.board.post_receives(device_qp, 1);
                bench.ask(Opcode::rc_send_only, 1);
                bench.ask(Opcode::rc_send_only, 2);
                bench.answer(2, syndrome == 0x1F ? 3 : 2, syndrome);
              }),
              syndrome == 0x1F ? "rnr_nak_missing" : "passed");
  }
}

TEST(Scoreboard, TakesNoDeliveryHeaders) {
  Bench bench;
  bench.alter_bytes = [&bench](Octets& frame) {
    Headers headers = request(Opcode::rc_send_only, 0);
    headers.delivery.emplace();
    frame = build_frame(bench.framing.route, headers, {});
  };
  EXPECT_TRUE(bench.send(request(Opcode::rc_send_only, 0)).empty());
  EXPECT_EQ(bench.verdict(), "frame_defect");
  EXPECT_NE(bench.board.findings().at(0).detail.find("delivery headers"), std::string::npos);
}

TEST(Scoreboard, ReservedBitsAreZeroButForThoseThatDevicesUse) {
  for (const auto& [at, bits] : {std::pair(4U, 0xC0U), {8U, 0x40U}, {4U, 0x20U}, {8U, 0x01U}}) {
    Bench bench;
    bench.alter_bytes = [place = at, set = bits](Octets& frame) {
      frame.at(42 + place) |= static_cast<std::uint8_t>(set);
      wire::seal_roce_frame(frame, frame.size() - wire::icrc_bytes);
    };
    bench.send(request(Opcode::rc_send_only, 0), counting(8));
    EXPECT_EQ(bench.verdict(), bits >= 0x40 ? "passed" : "reserved_bits");
  }
}

TEST(Scoreboard, RefusesCallsThatCannotBeMeant) {
  Bench bench;
  const auto refuses = [](const char* why) {
    return testing::ThrowsMessage<std::invalid_argument>(HasSubstr(why));
  };
  bench.send_write();
  EXPECT_THAT([&] { bench.board.post(0, device_qp, {}); },
              refuses("before that of an earlier call"));
  EXPECT_THAT([&] { bench.board.post(bench.now, peer_qp, {}); }, refuses("QP 18 is not connected"));
  EXPECT_THAT([&] { bench.post({.length = 9, .payload = counting(8)}); }, refuses("all the bytes"));
  EXPECT_THAT([&] { bench.inject(Fault::Action::nak, 0, 0x1F); }, refuses("from 0x20"));
  bench.connection.mtu = 1500;
  EXPECT_THAT([&] { bench.connect(); }, refuses("not 1500"));
}

}  // namespace
}  // namespace nim::checker::kit
