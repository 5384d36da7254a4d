"""docs/evidence/studies.md."""

from ..recipe import Group, Page, Values, cells, expect, expect_near, expect_within, percent_above
from ..runs import Runner
from .congestion import default_headroom

PAGE = Page("docs/evidence/studies.md", Group.long)
GOODPUT = "flows.f.goodput_gbps"


@PAGE.text(f"of the powers of two | {cells('{:d} B', 5)} |")
def narrowest_bus(nim: Runner) -> Values:
    return [int(each.removesuffix("B")) for each in nim.sweep("studies/clock-and-width").answers()]


@PAGE.text("64 B at 750 MHz gives {:.0f} Gb/s")
def too_narrow(nim: Runner) -> Values:
    return [nim.run("studies/clock-and-width", "nim.clock=750MHz", "nim.bus_width=64B")[GOODPUT]]


def pcie(nim: Runner, generation: int, tags: int) -> list[float]:
    where = {"host.pcie.generation": str(generation), "host.pcie.tags": str(tags)}
    return nim.sweep("studies/pcie").column(GOODPUT, where)


@PAGE.text(
    "Gen5 with 64 tags feeds the port at any payload size. Below that each tag is worth {:.1f} Gb/s"
)
def tags(nim: Runner) -> Values:
    expect_within("the least goodput with 64 tags", min(pcie(nim, 5, 64)), 390)
    expect_within("the most with 48", max(pcie(nim, 5, 48)), high=390)
    return [max(pcie(nim, 5, 32)) / 32]


@PAGE.text("Gen4 stops at {:.0f} to {:.0f} Gb/s, by payload size, and more tags do not help it.")
def gen4(nim: Runner) -> Values:
    most = pcie(nim, 4, 256)
    expect_near("the goodput with 256 tags", max(most), max(pcie(nim, 4, 64)), 0.01)
    return [min(most), max(most)]


@PAGE.text(
    "As many as it has entries. At twice that, every message misses, and the rate falls"
    " to {:.0f}%, whatever the cache's size."
)
def cliff(nim: Runner) -> Values:
    def rate(entries: int, qps: int) -> float:
        where = {"nim.rdma.qp_cache": str(entries), "flow.f.qps": str(qps)}
        return nim.sweep("studies/active-qps").value("flows.f.messages_per_s", where)

    full, fallen = rate(4096, 512), rate(4096, 8192)
    for entries in (1024, 4096, 16384):
        expect_near(f"the rate of {entries} QPs", rate(entries, entries), full, 0.05)
        expect_near(f"that of {2 * entries}", rate(entries, 2 * entries), fallen, 0.1)
    return [100 * fallen / full]


def by_skew(nim: Runner, size: str) -> dict[int, float]:
    points = nim.sweep("studies/reorder").points({"nim.reorder.size": size})
    return {int(row["link.skew"].removesuffix("us")): float(row[GOODPUT]) for row in points}


@PAGE.text(f"tried that keeps 390 Gb/s | {cells('{:d} us', 4)} |")
def greatest_skew(nim: Runner) -> Values:
    return [max(skew for skew, goodput in by_skew(nim, f"{size}KiB").items() if goodput >= 390)
            for size in (64, 128, 256, 512)]


@PAGE.claim(
    "about 32 KiB for each microsecond is just enough,"
    " and a skew half as great again costs two thirds of the goodput"
)
def just_enough(nim: Runner) -> None:
    goodput = by_skew(nim, "256KiB")
    expect_within("the goodput of 256 KiB at 8 us", goodput[8], 390)
    expect_near("that at 12 us", goodput[12], goodput[8] / 3, 0.2)


def least_headroom_kib(nim: Runner) -> list[int]:
    return [int(each.removesuffix("KiB")) for each in nim.sweep("studies/headroom").answers()]


PAGE.text(f"with no drop | {cells('{:d} KiB', 4)} |")(least_headroom_kib)


@PAGE.text("That is {:.0f} KiB, and {:.1f} KiB for each metre")
def headroom_by_metre(nim: Runner) -> Values:
    shortest, *_, longest = least_headroom_kib(nim)
    slope = (longest - shortest) / 498
    expect_near("the bytes for each metre", slope * 1024, 2 * 5 * 50, 0.05)
    return [shortest - 2 * slope, slope]


@PAGE.claim("is nearly twice as much")
def default_is_larger(nim: Runner) -> None:
    ratios = [default_headroom(nim, cable) / 1024 / least
              for cable, least in zip(("2m", "100m", "300m", "500m"), least_headroom_kib(nim))]
    expect(all(1.6 < ratio < 2 for ratio in ratios), f"it is: the ratios are {ratios}")


def beside(nim: Runner, resource: str, metric: str, where: dict[str, str]) -> list[float]:
    """Without the victim's share, and with it."""
    return nim.sweep(f"studies/noisy-{resource}").column(metric, where)


@PAGE.text("An equal weight | Goodput, Gb/s | {:.1f} | {:.0f} |")
def beside_many_qps(nim: Runner) -> Values:
    return beside(nim, "bandwidth", "flows.victim.goodput_gbps", {"flow.noisy.qps": "64"})


@PAGE.claim("A weight gives the victim the same goodput beside any number of QPs.")
def weight_holds(nim: Runner) -> None:
    found = beside(nim, "bandwidth", "flows.victim.goodput_gbps", {"flow.noisy.function": "none"})
    expect_near("the least goodput", min(found), max(found), 0.01)


@PAGE.text("in 1024 messages | {:.0f} | {:.0f} |\n| | | Median latency, ns | {:.0f} | {:.0f} |")
def beside_thrashing(nim: Runner) -> Values:
    metrics = ("functions.victim.nodes.0.qp_cache_misses", "flows.victim.latency_ns.p50")
    return [value for metric in metrics
            for value in beside(nim, "cache", metric, {"flow.noisy.qps": "8192"})]


@PAGE.text("beside a neighbour whose QPs fit, its median is {:.0f} ns. The neighbour's misses"
           " still fill the pipelines' miss queues")
def beside_a_quiet_neighbour(nim: Runner) -> Values:
    quiet = beside(nim, "cache", "flows.victim.latency_ns.p50", {"flow.noisy.qps": "256"})[1]
    roomy = nim.run("studies/noisy-cache", "nim.rdma.miss_queue=1024")
    expect_near("the median with room", roomy["flows.victim.latency_ns.p50"], quiet, 0.1)
    return [quiet]


@PAGE.text("Half of the tags | Goodput, Gb/s | {:.0f} | {:.0f} |")
def beside_short_reads(nim: Runner) -> Values:
    return beside(nim, "tags", "flows.victim.goodput_gbps", {"flow.noisy.priority": "3"})


@PAGE.text("The share takes its goodput from {:.0f} to {:.0f} Gb/s")
def neighbours_loss(nim: Runner) -> Values:
    return beside(nim, "tags", "flows.noisy.goodput_gbps", {"flow.noisy.priority": "3"})


SINGLE_PATHS = ["DCQCN + PFC", "DCQCN + PFC + probes", "HPCC + PFC", "TIMELY + PFC",
                "selective + DCQCN"]
DESIGNS = [*SINGLE_PATHS, "selective + NSCC + spray", "selective + NSCC + REPS"]
INCAST = "flows.incast.completion_time_ns.max"
PERMUTATION = "workloads.permutation.job_time_ns"
FAILED = "workloads.failed_allreduce.job_time_ns"
SRAM, POWER = "nodes.*.area.sram_bytes", "nodes.*.power.total_w"
UNITS = {INCAST: 1e3, PERMUTATION: 1e3, "workloads.alltoall.job_time_ns": 1e3, FAILED: 1e6,
         "totals.switch_peak_queue_bytes": 1e6, "nodes.0.area.qp_context_bytes": 1, SRAM: 2**20,
         POWER: 1}


def by_design(nim: Runner, metric: str) -> list[float]:
    return [nim.sweep("studies/transports").value(metric, {"label": each}) for each in DESIGNS]


@PAGE.rows(f"{cells('{:.0f}', 3)} | {cells('{:.2f}', 2)} | {{:.0f}} | {{:.2f}} | {{:.1f}}",
           {design: place for place, design in enumerate(DESIGNS)})
def transport(nim: Runner, place: int) -> Values:
    return [by_design(nim, metric)[place] / unit for metric, unit in UNITS.items()]


@PAGE.claim("is bound by one wire, so all come within 20% of the quickest")
def incast_is_alike(nim: Runner) -> None:
    times = by_design(nim, INCAST)
    expect_within("the slowest incast over the quickest", max(times) / min(times), high=1.2)


@PAGE.claim("Spraying of either kind is at least a third quicker than any single path")
def spraying_spreads(nim: Runner) -> None:
    *single, spray, reps = by_design(nim, PERMUTATION)
    expect_within("spraying's time over a path's", max(spray, reps) / min(single), high=2 / 3)


@PAGE.claim("With them a single path waits for routing. So does HPCC here")
def ways_out_of_a_failure(nim: Runner) -> None:
    plain, probes, hpcc, timely, selective, spray, reps = by_design(nim, FAILED)
    expect_within("the time without probes, in ns", min(plain, timely), low=40e6)
    for time in (probes, hpcc, selective):
        expect_within("the time with probes, in ns", time, 6e6, 25e6)
    expect_within("the time with spraying, in ns", max(spray, reps), high=5e6)


@PAGE.text("over the first is {:.0f}% more SRAM and {:.1f}% more power")
def price_of_reps(nim: Runner) -> Values:
    return [percent_above(by_design(nim, metric)[-1], by_design(nim, metric)[0])
            for metric in (SRAM, POWER)]
