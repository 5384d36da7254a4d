"""docs/evidence/tcp.md: TCP beside the figures that testbench/bench/ns3/record.py took."""

import math
from dataclasses import dataclass
from random import Random
from statistics import mean, stdev

from ..recipe import Group, Page, Values, cells, expect, expect_near, greatest_size, percent_above
from ..runs import ROOT, Report, Row, Runner, rows_of

PAGE = Page("docs/evidence/tcp.md", Group.long)
SIGNED = "{:+z.1f}%"
OFFLOADS = ("host.tcp.tso=true", "host.tcp.gro=true", "host.tcp.rack=true")
MODERATION = (*OFFLOADS, "host.tcp.interrupt_interval=8us")
NEAR_HOST = tuple(f"host.{key}=1ns" for key in (
    "pcie.latency", "cpu.mmio_latency", "memory.read_latency", "memory.write_latency"
))
NS3_IDLE_NS = 8364  # What star.cpp gives with no flags: one segment and its ACK.
LINK_NS = 1474


@dataclass(frozen=True)
class Case:
    scenario: str
    control: str

    def recorded(self, rules: str = "rfc") -> Row:
        wanted = {"scenario": self.scenario, "control": self.control, "rules": rules}
        rows = rows_of(ROOT / "configs/validation/tcp-ns3.csv")
        (row,) = (row for row in rows if wanted.items() <= row.items())
        return row

    def ns3(self, figure: str, rules: str = "rfc") -> float:
        return float(self.recorded(rules)[figure])

    def run(self, nim: Runner, seed: int, *more: str) -> Report:
        dice, senders = Random(seed), int(self.ns3("senders"))
        starts = [f"flow.f{n + 1}.start={int(dice.random() * 1e4)}ns" for n in range(senders)]
        report = nim.run(
            f"validation/{self.scenario}", f"host.tcp.congestion_control={self.control}",
            f"sim.seed={seed}", *(starts if senders > 1 else []), *more,
        )
        expect(report.each("bytes") == [self.ns3("size")] * senders, "both have the same flows")
        return report

    def runs(self, nim: Runner, *more: str) -> list[Report]:
        return [self.run(nim, seed + 1, *more) for seed in range(int(self.ns3("runs")))]

    def times_us(self, nim: Runner, *more: str) -> list[list[float]]:
        runs = self.runs(nim, *more)
        return [[time / 1e3 for time in run.each("completion_time_ns.max")] for run in runs]

    def mean_us(self, nim: Runner, *more: str) -> float:
        return mean(mean(run) for run in self.times_us(nim, *more))

    def last_us(self, nim: Runner, *more: str) -> float:
        return mean(max(run) for run in self.times_us(nim, *more))

    def differences(self, nim: Runner, rules: str, *more: str) -> list[float]:
        """Of the mean completion time and of goodput."""
        return [percent_above(self.mean_us(nim, *more), self.ns3("mean_us", rules)),
                percent_above(self.ns3("last_us", rules), self.last_us(nim, *more))]

    def error(self, nim: Runner) -> float:
        """The standard error of the first of those."""
        runs = [mean(run) for run in self.times_us(nim)]
        ours = stdev(runs) / math.sqrt(len(runs)) / mean(runs) if len(runs) > 1 else 0
        theirs = self.ns3("mean_error_us") / self.ns3("mean_us")
        return 100 * math.hypot(ours, theirs) * mean(runs) / self.ns3("mean_us")


SCENARIOS = {
    "One flow, 1 MB": "tcp-one-flow",
    "One flow, 100 MB": "tcp-long-flow",
    "Onto 100G, 200 MB": "tcp-slower-link",
    "8 to 1, 1 MB each": "tcp-incast",
    "8 to 1, 16 MB each": "tcp-long-incast",
    "0.1% loss, 1 GB": "tcp-rare-loss",
    "1% loss, 200 MB": "tcp-loss",
}
CASES = {
    f"{label} | {control}": Case(scenario, control.lower())
    for label, scenario in SCENARIOS.items() for control in ("DCTCP", "Reno")
}
SHORT_INCAST = Case("tcp-incast", "reno")


@PAGE.rows(f"{{:d}} | {cells('{:,.0f}', 2)} | {SIGNED} | {{:.1f}}% | {{:.0f}} | {cells(SIGNED, 3)}",
           CASES)
def against_ns3(nim: Runner, case: Case) -> Values:
    time, goodput = case.differences(nim, "rfc")
    gbps = case.ns3("senders") * case.ns3("size") * 8e-3 / case.last_us(nim)
    return [int(case.ns3("runs")), case.mean_us(nim), case.ns3("mean_us"), time, case.error(nim),
            gbps, goodput, *case.differences(nim, "stock")]


def idle_ns(nim: Runner, *more: str) -> float:
    report = nim.run("validation/tcp-one-flow", "flow.f1.size=8948", *more)
    return report.only("completion_time_ns.max")


@PAGE.claim("so that one segment on an idle path is acknowledged after the same time")
def idle_paths_agree(nim: Runner) -> None:
    expect_near("the idle round trip", idle_ns(nim), NS3_IDLE_NS, 0.01)


@PAGE.rows(cells(SIGNED, 3), {
    f"{label}, DCTCP": Case(scenario, "dctcp") for label, scenario in SCENARIOS.items()
} | {"8 to 1, 1 MB each, Reno": SHORT_INCAST})
def with_other_hosts(nim: Runner, case: Case) -> Values:
    longer = f"link.delay={LINK_NS + round((NS3_IDLE_NS - idle_ns(nim, *NEAR_HOST)) / 4)}ns"
    return [case.differences(nim, "rfc", *more)[0]
            for more in ((*NEAR_HOST, longer), OFFLOADS, MODERATION)]


@PAGE.text("Ours has {:.1f} timeouts a run, and ns-3 {:.1f}")
def timeouts(nim: Runner) -> Values:
    ours = mean(run["totals.timeouts"] for run in SHORT_INCAST.runs(nim))
    return [ours, SHORT_INCAST.ns3("timeouts")]


@PAGE.text("With the step at 512 KiB, the long incast's difference is " + SIGNED)
def higher_step(nim: Runner) -> Values:
    step = ("switch.ecn.kmin=512KiB", "switch.ecn.kmax=512KiB")
    return Case("tcp-long-incast", "dctcp").differences(nim, "rfc", *MODERATION, *step)[:1]


def misses(nim: Runner, rules: str) -> set[Case]:
    return {case for case in CASES.values() if greatest_size(case.differences(nim, rules)) > 10}


@PAGE.claim("within 10% of ns-3's in all 14 cases")
def all_agree(nim: Runner) -> None:
    expect(not misses(nim, "rfc"), "every case is within 10%")


@PAGE.text("Against ns-3 as it is packaged, {:d} are, and the others are on a lossy link")
def cases_that_agree_with_stock(nim: Runner) -> Values:
    missed = misses(nim, "stock")
    expect(all("loss" in case.scenario for case in missed), "only lossy links are beyond 10%")
    return [len(CASES) - len(missed)]
