"""docs/model/reorder.md."""

import statistics

from ..recipe import Group, Page, Values, cells, expect, expect_within
from ..runs import Report, Runner

PAGE = Page("docs/model/reorder.md", Group.long)
OFF, DIRECT = "nim.reorder.mode=off", "nim.reorder.mode=direct-placement"
NOT_LEARNING = "nim.reorder.learns=false"
HALF_SIZE = "nim.reorder.size=256KiB"
READ = "flow.f.op=read"
# For runs that resend nearly all the time.
SHORT = "flow.f.count=20"
PEAK = "nodes.1.nim.rdma.reorder.peak_bytes"


def run(nim: Runner, *settings: str) -> Report:
    return nim.run("studies/reorder", *settings)


def goodput(nim: Runner, *settings: str) -> float:
    return run(nim, *settings).only("goodput_gbps")


def is_clean(nim: Runner, *settings: str) -> bool:
    report = run(nim, *settings)
    return report["totals.naks"] == report["totals.retransmitted_packets"] == 0


def cell(nim: Runner, *settings: str) -> str:
    figure = f"{goodput(nim, *settings):.1f}"
    return (f"**{figure}**" if is_clean(nim, *settings) else figure) + r"\*" * (SHORT in settings)


def skew(microseconds: float) -> str:
    return f"link.skew={microseconds}us"


SKEWS = (0, 0.1, 0.2, 1, 2, 4, 8, 10, 12, 16, 20, 24, 32)


@PAGE.rows("{} | {} | {} | {:.0f} | {} | {}", {f"{each} µs": each for each in SKEWS})
def against_skew(nim: Runner, microseconds: float) -> Values:
    late = skew(microseconds)
    return [
        cell(nim, late, OFF, *[SHORT] * (microseconds >= 1)),
        cell(nim, late, HALF_SIZE),
        cell(nim, late),
        run(nim, late)[PEAK] / 1024,
        cell(nim, late, DIRECT),
        cell(nim, late, DIRECT, READ),
    ]


@PAGE.text(
    "At 8 µs the default buffer also gives {:.1f} for READ and {:.1f} for SEND, with no resend."
    " With 128 KiB it overflows, and delivers every byte at {:.1f}"
)
def other_operations(nim: Runner) -> Values:
    cases = [READ, "flow.f.op=send"]
    small = run(nim, "nim.reorder.size=128KiB", SHORT)
    expect(all(is_clean(nim, case) for case in cases), "nothing is sent again")
    expect(small["totals.reorder_overflows"] > 0, "128 KiB overflow")
    return [*(goodput(nim, case) for case in cases), small.only("goodput_gbps")]


@PAGE.claim("which causes a few pauses from 12 µs on")
def pauses(nim: Runner) -> None:
    at_10, at_12 = (run(nim, skew(each), DIRECT)["totals.pfc_pauses"] for each in (10, 12))
    expect(at_10 == 0 < at_12, f"they begin there: there are {at_10} at 10 µs, and {at_12} at 12")


def late_share(percent: float) -> str:
    return f"link.skew_share={percent}%"


DELAYS: tuple[list[str], ...] = ([], ["link.delay=1us"], ["link.delay=10us"])


@PAGE.rows(cells("{}", 6), {f"{each}%": each for each in (0.01, 0.1, 0.5, 1, 2, 5, 10, 50, 100)})
def against_rate(nim: Runner, percent: float) -> Values:
    cases = [[OFF, *delay, *[SHORT] * (percent >= 50)] for delay in DELAYS]
    cases += [[HALF_SIZE], [], [DIRECT]]
    return [cell(nim, late_share(percent), *case) for case in cases]


LOSSES = {f"Of {each}%": each for each in (0.01, 0.1, 1)}


def under_loss(nim: Runner, percent: float) -> list[float]:
    lossy = [skew(0), f"link.loss={percent}%", *["flow.f.count=2000"] * (percent == 1)]

    def median(mode: str) -> float:
        return statistics.median(
            goodput(nim, *lossy, mode, f"sim.seed={seed}")
            for seed in range(1, 11))

    return [median(mode) for mode in (OFF, "nim.reorder.mode=buffer", DIRECT, NOT_LEARNING)]


PAGE.rows(cells("{:.1f}", 4), LOSSES)(under_loss)


@PAGE.text("over 200 WRITEs the same seeds give {:.1f} for `off` and {:.1f} for `buffer`")
def shorter_runs(nim: Runner) -> Values:
    return [statistics.median(goodput(nim, skew(0), "link.loss=1%", mode, f"sim.seed={seed}")
                              for seed in range(1, 11))
            for mode in (OFF, "nim.reorder.mode=buffer")]


@PAGE.text(
    "At 2%, one WRITE flow gets {:.0f}% of 400 Gb/s on a 2 m cable, {:.0f}% with 1 µs each way"
    " and {:.0f}% with 10 µs. At 10% it gets {:.0f}% at best"
)
def share_of_the_link(nim: Runner) -> Values:
    at_2, at_10 = ([goodput(nim, late_share(percent), OFF, *delay) / 4 for delay in DELAYS]
                   for percent in (2, 10))
    expect_within("the share that fits the claim", at_2[1], 40, 60)
    return [*at_2, max(at_10)]


@PAGE.claim("and 8 µs but not 10 µs if all are spread evenly")
def half_size_covers(nim: Runner) -> None:
    expect(is_clean(nim, skew(8), HALF_SIZE), "256 KiB cover 8 µs")
    expect(not is_clean(nim, skew(10), HALF_SIZE), "they do not cover 10 µs")


@PAGE.text("but its peak is {:.0f} KiB")
def peak(nim: Runner) -> Values:
    return [run(nim, skew(10))[PEAK] / 1024]
