"""docs/model/selective-repeat.md."""

import statistics

from ..recipe import Group, Page, Values, cells
from ..runs import Report, Runner

PAGE = Page("docs/model/selective-repeat.md", Group.long)
SELECTIVE, PROBES = "nim.rdma.recovery=selective", "nim.rdma.adaptive_retransmission=true"
CASES: tuple[list[str], ...] = (
    [], [PROBES], [SELECTIVE], [SELECTIVE, "flow.f.op=send"], [SELECTIVE, "flow.f.op=read"],
)


def run(nim: Runner, *settings: str) -> Report:
    return nim.run("studies/reorder", "link.skew=0ns", "nim.pfc.enabled=false",
                   "flow.f.timeout=14", *settings)


def resent_for_each_lost(report: Report, is_read: bool) -> float:
    sender, receiver = (1, 0) if is_read else (0, 1)
    lost = (report[f"nodes.{sender}.port0.tx_packets_phy"]
            - report[f"nodes.{receiver}.port0.rx_packets_phy"])
    return float(report["totals.retransmitted_packets"] / lost)


def under_loss(nim: Runner, percent: float) -> Values:
    values = []
    for case in CASES:
        reports = [run(nim, *case, f"link.loss={percent}%", f"sim.seed={seed}")
                   for seed in range(1, 6)]
        values += [
            statistics.median(report.only("goodput_gbps") for report in reports),
            statistics.median(resent_for_each_lost(report, "flow.f.op=read" in case)
                              for report in reports),
        ]
    return values


PAGE.rows(cells("{:.1f} ({:.2f})", 5), {f"{each}%": each for each in (0.1, 1, 5)})(under_loss)


@PAGE.text(f"\n| 0% | {cells('{:.1f}', 5)} |")
def with_no_loss(nim: Runner) -> Values:
    return [run(nim, *case).only("goodput_gbps") for case in CASES]


@PAGE.text("it completes after {:.1f} µs with probes and {:.1f} µs with selective repeat")
def lost_tail(nim: Runner) -> Values:
    one_lost = 'flow = [{name = "f", size = 64, count = 1}]\nfault = [{action = "drop"}]'
    return [nim.run(one_lost, recovery)["flows.f.completion_time_ns.max"] / 1000
            for recovery in (PROBES, SELECTIVE)]
