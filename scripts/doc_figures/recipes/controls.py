"""docs/evidence/transports.md: HPCC, TIMELY and NSCC beside the simulators that they follow."""

from dataclasses import dataclass, replace
from statistics import mean

from ..recipe import Group, Page, Values, cells, expect, expect_near, percent_above
from ..runs import Report, Runner, rows_of

PAGE = Page("docs/evidence/transports.md", Group.long)
SIGNED = "{:+z.1f}%"
NO_FETCH = "nim.cc.fetch_delay=0ns"


@dataclass(frozen=True)
class Incast:
    """With the means that HPCC's simulator gave."""

    scenario: str
    mean_us: float
    last_us: float
    queue_kb: float

    def run(self, nim: Runner, *more: str) -> Report:
        return nim.run(f"validation/{self.scenario}", *more)

    def peak_kb(self, nim: Runner, *more: str) -> float:
        return self.run(nim, *more)["totals.switch_peak_queue_bytes"] / 1e3

    @property
    def adjustment(self) -> float:
        """A payload byte's time on our wire, over its time there, which is in whole ns a packet."""
        ours, theirs = (138, 90) if self.scenario.startswith("hpcc") else (94, 56)
        gbps, mtu, payload = (400, 4096, 4096) if "400g" in self.scenario else (100, 1024, 1000)
        return ((mtu + ours) * 8 / gbps / mtu) / ((payload + theirs) * 8 // gbps / payload)


INCASTS = {
    "HPCC, 2 to 1, 100G": Incast("hpcc-incast-2", 3645, 3700, 56),
    "HPCC, 8 to 1, 100G": Incast("hpcc-incast", 13_583, 14_820, 392),
    "HPCC, 8 to 1, 400G": Incast("hpcc-incast-400g", 15_968, 17_354, 1473),
    "TIMELY, 2 to 1, 100G": Incast("timely-incast-2", 3951, 3989, 1593),
    "TIMELY, 8 to 1, 100G": Incast("timely-incast", 15_505, 15_797, 15_889),
    "TIMELY, 8 to 1, 400G": Incast("timely-incast-400g", 19_589, 20_152, 63_478),
}
BESIDE = f"{cells('{:,.0f}', 2)} | {SIGNED}"


@PAGE.rows(f"{BESIDE} | {SIGNED} | {SIGNED} | {BESIDE} | {SIGNED}", INCASTS)
def against_ns3(nim: Runner, case: Incast) -> Values:
    report = case.run(nim)
    time, last = (report.only(f"completion_time_ns.{each}") / 1e3 for each in ("mean", "max"))
    return [
        time, case.mean_us, percent_above(time, case.mean_us),
        percent_above(time, case.mean_us * case.adjustment),
        percent_above(last, case.last_us * case.adjustment),
        case.peak_kb(nim), case.queue_kb, percent_above(case.peak_kb(nim), case.queue_kb),
        percent_above(case.peak_kb(nim, NO_FETCH), case.queue_kb),
    ]


@dataclass(frozen=True)
class Shift:
    """A quarter of what our first round is longer by, and its peak with links that much longer."""

    incast: Incast
    link_ns: int
    queue_kb: float


@PAGE.rows(f"{{:d}} | {BESIDE} | {BESIDE}", {
    "2 to 1, 100G": Shift(INCASTS["TIMELY, 2 to 1, 100G"], 375, 2227),
    "8 to 1, 100G": Shift(INCASTS["TIMELY, 8 to 1, 100G"], 750, 5928),
    "8 to 1, 400G": Shift(INCASTS["TIMELY, 8 to 1, 400G"], 750, 23_570),
})
def with_equal_first_rounds(nim: Runner, case: Shift) -> Values:
    shorter = case.incast.peak_kb(nim, f"link.delay={1000 - case.link_ns}ns")
    same = case.incast.peak_kb(nim)
    return [
        case.link_ns, shorter, case.incast.queue_kb, percent_above(shorter, case.incast.queue_kb),
        same, case.queue_kb, percent_above(same, case.queue_kb),
    ]


@dataclass(frozen=True)
class Traffic:
    """With the means that htsim gave."""

    scenario: str
    mean_us: float
    last_us: float
    resends: float
    nacks: float
    settings: tuple[str, ...] = ()

    def runs(self, nim: Runner) -> list[Report]:
        return [
            nim.run(f"validation/nscc-{self.scenario}", f"sim.seed={seed}", *self.settings,
                    flags=["--flows=flows.csv"])
            for seed in (1, 2, 3)
        ]

    def times_us(self, nim: Runner) -> tuple[float, float]:
        """Of the mean flow and the last, less the module's own latency."""
        runs = [
            [float(row["completion_time_ns"]) / 1e3 for row in rows_of(report.folder / "flows.csv")]
            for report in self.runs(nim)
        ]
        own = own_latency_us(nim)
        return mean(mean(run) for run in runs) - own, mean(max(run) for run in runs) - own


SPRAY = ("nim.multipath=spray",)
DROPPING = (*SPRAY, "switch.trimming=false", "switch.queue_limit=420160")
TRAFFIC = {
    "One flow": Traffic("one-flow", 50.85, 50.85, 0, 0),
    "8 to 1, REPS": Traffic("incast", 324.95, 354.40, 1010, 1010),
    "8 to 1, spraying": Traffic("incast", 333.04, 358.31, 1009, 1009, SPRAY),
    "8 to 1, spraying, drops for trims": Traffic("incast", 329.25, 354.92, 1067, 0, DROPPING),
    "Permutation, REPS": Traffic("permutation", 55.62, 59.45, 0, 0),
    "Permutation, spraying": Traffic("permutation", 55.95, 61.07, 20.3, 20.3, SPRAY),
    "Permutation, one path":
        Traffic("permutation", 92.54, 194.75, 5739, 5739, ("nim.multipath=off",)),
}
ONE_PACKET = """
sim.payload = "virtual"
link = { delay = "1us", mac_pcs_delay = "0ns", fec_delay = "0ns" }
nim = { rdma.recovery = "selective", cc.algorithm = "nscc" }
flow = [{ size = 4096, count = 1 }]
"""


def own_latency_us(nim: Runner) -> float:
    """What one packet takes on one link, beyond the cable and htsim's packet and ACK."""
    return nim.run(ONE_PACKET).only("completion_time_ns.max") / 1e3 - 2 - (4160 + 64) * 8 / 400e3


@PAGE.text("Our times are less the {:.2f} us")
def own_latency(nim: Runner) -> Values:
    return [own_latency_us(nim)]


@PAGE.rows(f"{cells(cells('{:.1f}', 2) + ' | ' + SIGNED, 2)} | {cells('{:,.0f}', 4)}", TRAFFIC)
def against_htsim(nim: Runner, case: Traffic) -> Values:
    time, last = case.times_us(nim)
    resends, trims = (mean(report[f"totals.{total}"] for report in case.runs(nim))
                      for total in ("retransmitted_packets", "trims"))
    return [
        time, case.mean_us, percent_above(time, case.mean_us),
        last, case.last_us, percent_above(last, case.last_us),
        resends, case.resends, trims, case.nacks,
    ]


@PAGE.text("With no `fetch_delay`, the incast under REPS has {:,.0f} trims")
def trims_with_no_fetch(nim: Runner) -> Values:
    case = replace(TRAFFIC["8 to 1, REPS"], settings=(NO_FETCH,))
    return [mean(report["totals.trims"] for report in case.runs(nim))]


@PAGE.claim("HPCC's peak queues are within 25% of its, and TIMELY's are not")
def peaks(nim: Runner) -> None:
    for name, case in INCASTS.items():
        agrees = abs(percent_above(case.peak_kb(nim), case.queue_kb)) <= 25
        expect(agrees == name.startswith("HPCC"), f"the peak of {name} is as the page says")


@PAGE.claim("HPCC and TIMELY complete within 10% of the HPCC paper's simulator")
def incasts_agree(nim: Runner) -> None:
    for case in INCASTS.values():
        time = case.run(nim).only("completion_time_ns.mean") / 1e3
        expect_near("the mean time", time, case.mean_us * case.adjustment, 0.1)


@PAGE.claim("NSCC's completion times are within 15% of Ultra Ethernet's htsim")
def nscc_agrees(nim: Runner) -> None:
    for case in TRAFFIC.values():
        for ours, theirs in zip(case.times_us(nim), (case.mean_us, case.last_us)):
            expect_near("the time", ours, theirs, 0.15)
