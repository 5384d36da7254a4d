#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "nim/sim/input_error.hpp"
#include "testbench/scenario/load.hpp"

namespace nim::scenario {
namespace {

using testing::HasSubstr;

std::string refusal(std::string_view toml, const std::vector<std::string>& overrides = {}) {
  try {
    static_cast<void>(parse(toml, overrides));
  } catch (const InputError& error) {
    return error.what();
  }
  return "accepted";
}

struct Case {
  std::string toml;
  std::string message;
};

void expect_refusals(const std::vector<Case>& cases) {
  for (const Case& bad : cases) {
    EXPECT_THAT(refusal(bad.toml), HasSubstr(bad.message)) << bad.toml;
  }
}

/// `key` may be `last_good`, and is blamed when it is `first_bad`.
struct Edge {
  std::string toml;
  std::string key;
  std::string last_good;
  std::string first_bad;
};

void expect_edges(const std::vector<Edge>& edges) {
  for (const Edge& edge : edges) {
    EXPECT_EQ(refusal(edge.toml, {edge.key + "=" + edge.last_good}), "accepted") << edge.key;
    EXPECT_THAT(refusal(edge.toml, {edge.key + "=" + edge.first_bad}),
                HasSubstr(edge.key + " = \"" + edge.first_bad + "\" does not fit"));
  }
}

TEST(Refusal, GivesPlaceKeyValueAndWhatIsAllowed) {
  EXPECT_EQ(refusal("[link]\n\nrate = '3200G'"),
            R"(scenario:3: link.rate = "3200G" is out of range; allowed: 1Gbps to 1600Gbps)");
  EXPECT_EQ(refusal("[[flow]]", {"flow.flow0.port=2"}),
            R"(--set flow.flow0.port=2: flow.flow0.port = "2" is out of range; allowed: 0 to 1)");
}

TEST(Refusal, AnUnknownKeySuggestsTheNearest) {
  expect_refusals({
      {"link.rtae = '1G'", "nearest is link.rate); allowed in link: rate, medium"},
      {"nim.pcie.lanes = 8", "nearest is host.pcie.lanes"},
      {"host.pcie.gen = 4", "nearest is host.pcie.generation"},
      {"node.1.nim.clok = '1GHz'", "nearest is node.1.nim.clock"},
      {"node.1.link.rate = '1G'", "allowed in node.1: nim, host"},
      {"[[flows]]", "nearest is flow)"},
      {"[[flow]]\nname = 'f'\nsizes = 1", "scenario:3: flow.f.sizes = 1 is an unknown key"},
      {"[[budget]]\nmetric = 'x'\nmaxx = 1", "nearest is budget.max"},
      {"[[flow]]\nextends = 'base.toml'", "flow.flow0.extends"},
  });
}

TEST(Refusal, WhatIsNotModelledIsNotIgnored) {
  expect_refusals({
      {"\n[router]", "scenario:2: router"},
      {"nim.cc.algorithm = 'bbr'", "allowed: dcqcn, qcn, hpcc, timely, nscc or none"},
      {"[topology]\nkind = 'torus'\nleaves = 2",
       "allowed: direct, tester, star, leaf-spine, fat-tree"},
      {"[[flow]]\ntransport = 'xrc'", "allowed: rc, uc, ud or tcp"},
      {"[[workload]]\nranks = 8\nkind = 'multicast'", "allowed: frames"},
  });
}

TEST(Refusal, MalformedFiles) {
  expect_refusals({
      {"[link]\nrate = 400Gbps", "scenario:2: `rate = 400Gbps` is not valid TOML"},
      {"[link]\nrate = 400Gbps", "go in quotes"},
      {"link.rate = “400G”", "straight quotes"},
      {"\u00A0sim.seed = 1", "no-break space"},
      {"[sim]\rseed = 1\r", "CR alone"},
      {"\xFF\xFE[", "UTF-16"},
      {"a" + std::string(2000, '.') + " = 1", "too many dots"},
      {"'link.rate' = '1G'\nlink.rate = '2G'", "scenario:2: link.rate = \"2G\" sets that key a"},
      {"[flow]\nsize = 1", "start each with [[flow]]"},
      {"link.rate = ['1G']", "link.rate = [1G] is not a number"},
      {"sim.limit = 00:00:01", "sim.limit"},
      {R"(link.rate = "\u001B[2J")", R"("\x1B[2J")"},
      {"extends = ['a.toml']", "is not a path"},
      {"extends = 'no such file'", "scenario:1: extends = \"no such file\": cannot read"},
      {"node.2.nim.clock = '1GHz'", "N from 0 to 1"},
  });
}

TEST(Refusal, NamesAndBudgets) {
  expect_refusals({
      {"[[flow]]\nname = 'a.b'", "dotted path"},
      {"[[flow]]\nname = ''", "dotted path"},
      {"[[flow]]\nname = 'a'\n[[flow]]\nname = 'a'", "already used at scenario:2"},
      {"[[budget]]\nmin = 1", "scenario:1: this budget has no metric"},
      {"[[budget]]\nmetric = 'x'", "has no bound"},
      {"[[budget]]\nmetric = 'x'\nmax = nan", "scenario:3: budget.max = nan"},
      {"[[budget]]\nmetric = 'x'\nmax = inf", "finite"},
      {"[[budget]]\nmetric = 'x'\nmax = '1.2us'", "in the metric's unit"},
      {"[[budget]]\nmetric = 'x'\nmin = 2\nmax = 1", "can never be met"},
  });
}

TEST(Refusal, Overrides) {
  EXPECT_THAT(refusal("", {"link.rate"}), HasSubstr("--set link.rate: write KEY=VALUE"));
  EXPECT_THAT(refusal("[[flow]]", {"flow.bw.size=1"}), HasSubstr("the scenario has flow0"));
  EXPECT_THAT(refusal("[[flow]]", {"flow.size=1"}), HasSubstr("flow.NAME.KEY"));
  EXPECT_THAT(refusal("[[flow]]", {"flow.flow0.name=x"}), HasSubstr("unknown key"));
  EXPECT_THAT(refusal("", {"extends=a.toml"}), HasSubstr("only be set in a file"));
}

TEST(Conflict, BlamesTheKeyThatWasSetLast) {
  EXPECT_EQ(refusal("[nim.pfc]\nxon = '64KiB'\nxoff = '32KiB'"),
            "scenario:3: nim.pfc.xoff = \"32KiB\" does not fit: nim.pfc.xon (64KiB) must be below "
            "nim.pfc.xoff (32KiB)");
  EXPECT_THAT(refusal("nim.pfc.xon = 0\nnode.1.nim.pfc.xon = '1MiB'"),
              HasSubstr("scenario:2: node.1.nim.pfc.xon"));
  EXPECT_THAT(refusal("\n[[workload]]"), HasSubstr("scenario:2: workload.workload0 does not fit"));
}

TEST(Conflict, HardwareAtItsEdges) {
  expect_edges({
      {"sim.limit = '1us'", "sim.warmup", "999999ps", "1us"},
      {"", "topology.nodes", "2", "3"},
      {"", "link.length", "500m", "500.001m"},
      {"link.length = '3m'", "link.medium", "FR4", "CR4"},
      {"", "nim.pfc.xon", "131071", "128KiB"},
      {"", "nim.buffer.size", "128KiB", "131071"},
      {"", "nim.ingress.fifo_xon", "32767", "32KiB"},
      {"", "nim.ingress.fifo_size", "32KiB", "32767"},
      {"nim.egress.class_buffer = 20000", "nim.egress.grant", "20000", "20001"},
      {"nim.egress.forward_buffer = 9215", "nim.ingress.forward", "none", "non-roce"},
      {"nim.ingress.forward = 'non-roce'", "nim.egress.forward_buffer", "9216", "9215"},
      {"", "nim.dma.write_buffer", "9216", "9215"},
      {"", "host.pcie.posted_data_credits", "32", "31"},
      {"host.pcie.completion_boundary = 128", "node.1.host.pcie.completion_size", "128", "64"},
  });
}

TEST(Conflict, FlowsAtTheirEdges) {
  const std::string flow = "[[flow]]\nname = 'f'\n";
  expect_edges({
      {flow, "topology.kind", "direct", "tester"},
      {flow, "flow.f.to", "1", "2"},
      {flow, "flow.f.to", "1", "0"},
      {flow, "flow.f.from", "0-0", "0-1"},
      {flow, "flow.f.from", "0", "2"},
      {flow + "inline = true", "flow.f.size", "220", "221"},
      {flow + "inline = true\nop = 'send'", "flow.f.size", "236", "237"},
      {flow + "inline = true\nsize = 8", "flow.f.op", "send", "read"},
      {flow + "rate = '1G'", "flow.f.interval", "none", "1us"},
      {flow + "rate = '1G'", "flow.f.size", "1", "0"},
      {flow + "interval = '1s'\nstart = '1s'", "flow.f.count", "999999", "1000000"},
      {flow + "rate = '1kbps'\nsize = 125", "flow.f.count", "1000000", "1000001"},
      {flow, "flow.f.batch", "128", "129"},
      {flow + "qps = 4", "flow.f.threads", "4", "5"},
      {flow + "size = '1GiB'", "flow.f.count", "262144", "262145"},
      {"[[flow]]\nfrom = 1\nto = 0\n" + flow, "flow.f.qps", "16777198", "16777199"},
      {flow, "node.1.nim.ingress.max_frame", "4174", "4173"},
      {flow + "ip_version = 6\nvlan = 1", "node.0.nim.ingress.max_frame", "4198", "4197"},
  });
}

TEST(Conflict, FramesAtTheirEdges) {
  const std::string frames = "topology.kind = 'tester'\n[[workload]]\nname = 'w'\n";
  expect_edges({
      {frames, "nim.ingress.forward", "other-mac", "none"},
      {frames + "to = 'host'", "nim.ingress.forward", "other-mac", "non-roce"},
      {frames + "to = 'host'", "topology.kind", "tester", "direct"},
      {frames + "to = 'host'\ninterval = '1s'", "workload.w.count", "1000000", "1000001"},
      {"link.rate = '1G'\n" + frames + "to = 'host'\ncount = 1e12", "workload.w.size", "105",
       "106"},
  });
}

TEST(Conflict, ANodeTakesPartInALimitedNumberOfFlows) {
  std::string toml;
  for (int i = 0; i < 8193; ++i) {
    toml += "[[flow]]\n";
  }
  EXPECT_THAT(refusal(toml), HasSubstr("scenario:8193: flow.flow8192 does not fit: node 0"));
}

}  // namespace
}  // namespace nim::scenario
