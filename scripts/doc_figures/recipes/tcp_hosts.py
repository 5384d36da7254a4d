"""What TCP costs a host, and the datasheet's cluster on both transports."""

from statistics import mean

from ..recipe import Group, Page, Values, cells, expect, expect_near, expect_within, percent_above
from ..runs import Report, Runner

MODEL = Page("docs/model/tcp.md", Group.long)
STORAGE = Page("docs/guides/storage.md", Group.long)
STUDY = Page("docs/evidence/tcp-baseline.md", Group.cluster)
FLOW = 'sim.payload = "virtual"\n[[flow]]\nname = "f"\ntransport = "tcp"\nop = "send"\ncount = 100'


def cores(report: Report, node: int) -> float:
    return report[f"nodes.{node}.cores_used"]


@MODEL.text(f"| Model | {cells('{:.1f}', 4)} |")
def offloads(nim: Runner) -> Values:
    lacking = ["flow_steering=false", "mtu=1500", "tso=false", "gro=false"]
    reports = [nim.run(FLOW, *(f"host.tcp.{key}" for key in lacking[:count]))
               for count in (4, 2, 1, 0)]
    return [report.only("goodput_gbps") / cores(report, 1) for report in reports]


@MODEL.text("a connection carries {:.1f} Gb/s. Newer hosts reach 63 Gb/s, which is a `cost_scale`"
            " of about {:.2f}. A message of 100 B takes {:.1f} µs one way.")
def one_core(nim: Runner) -> Values:
    rate = nim.run(FLOW, "host.cpu.cores=1").only("goodput_gbps")
    faster = nim.run(FLOW, "host.cpu.cores=1", f"host.tcp.cost_scale={rate / 63:.2f}")
    expect_within("the faster host's rate", faster.only("goodput_gbps"), 60, 66)
    small = nim.run(FLOW, "flow.f.size=100", "flow.f.interval=100us")
    return [rate, rate / 63, small.only("post_to_memory_ns.p50") / 1e3]


def on_more_cores(nim: Runner) -> list[Report]:
    return [*(nim.run(FLOW, f"flow.f.qps={n}", f"flow.f.threads={n}", f"flow.f.count={40 * n}")
              for n in (1, 4, 8, 16)), nim.run(FLOW, "flow.f.transport=rc")]


@MODEL.text(f"| Goodput, Gb/s | {cells('{:.0f}', 5)} |")
def goodput(nim: Runner) -> Values:
    return [report.only("goodput_gbps") for report in on_more_cores(nim)]


@MODEL.rows(cells("{:.2f}", 5), {"Cores used to send": 0, "Cores used to receive": 1})
def cores_used(nim: Runner, node: int) -> Values:
    return [cores(report, node) for report in on_more_cores(nim)]


@STORAGE.text("Over TCP `nvmeof.toml` has {:.2f} million IOPS at a depth of 32, and at a depth"
              " of 1 a Read takes {:.0f} µs longer.")
def nvme_tcp(nim: Runner) -> Values:
    def run(transport: str, depth: int) -> Report:
        return nim.run("applications/nvmeof", f"workload.storage.queue_depth={depth}",
                       f"workload.storage.transport={transport}")

    slow, quick = (run(transport, 1).only("read.latency_ns.p50") for transport in ("tcp", "rc"))
    return [run("tcp", 32).only("iops") / 1e6, (slow - quick) / 1e3]


ROCE, *RIVALS = (
    "RoCEv2", "TCP, 16 cores a module", "TCP, 4 cores a module", "CUBIC, 4 cores a module"
)
COMPUTING = {"400 µs": "400us", "2 ms": "2ms", "8 ms": "8ms"}
JOB, ALLREDUCE = "workloads.train.job_time_ns", "workloads.train.time_ns"
USE = "totals.fabric_utilisation"


def studied(nim: Runner, design: str, metric: str, computing: str = "400us") -> float:
    where = {"label": design, "workload.train.compute_time": computing}
    return nim.sweep("studies/tcp-baseline").value(metric, where)


@STUDY.rows("{:.2f} | {:.1f} | {:,.0f} | {:,.0f}", {design: design for design in (ROCE, *RIVALS)})
def designs(nim: Runner, design: str) -> Values:
    return [
        studied(nim, design, ALLREDUCE) / 1e6,
        studied(nim, design, "nodes.0.cores_used"),
        studied(nim, design, "workloads.storage.latency_ns.p99") / 1e3,
        studied(nim, design, "totals.drops"),
    ]


@STUDY.rows(f"{{:.1f}} | {cells('{:.0f}%; {:.0f}%', 3)}", COMPUTING)
def gains(nim: Runner, computing: str) -> Values:
    def above(rival: str, metric: str) -> float:
        return percent_above(*(studied(nim, each, metric, computing) for each in (ROCE, rival)))

    job, allreduce = (studied(nim, ROCE, metric, computing) for metric in (JOB, ALLREDUCE))
    return [job / allreduce - 1,
            *(gain for rival in RIVALS for gain in (-above(rival, JOB), above(rival, USE)))]


def mean_allreduce(nim: Runner, design: str) -> float:
    times = [studied(nim, design, ALLREDUCE, computing) for computing in COMPUTING.values()]
    expect(max(times) < 1.06 * min(times), "computing only adds to the all-reduce's time")
    return mean(times)


@STUDY.rows("{:.0f}% | {:.1f} | {:.1f}", {f"Against {rival}": rival for rival in RIVALS})
def break_even(nim: Runner, rival: str) -> Values:
    ours, theirs = (mean_allreduce(nim, design) for design in (ROCE, rival))
    # A link's busy time is its share times the job's.
    busy = [studied(nim, design, USE) * studied(nim, design, JOB) for design in (ROCE, rival)]
    speed_ups = (1 / 0.6, 1.3 * busy[1] / busy[0])
    return [100 * (1 - ours / theirs), *((theirs / ours - s) / (s - 1) for s in speed_ups)]


@STUDY.claim("CUBIC does as well as DCTCP, since the hosts are too slow to fill any queue")
def no_losses(nim: Runner) -> None:
    expect(not any(nim.sweep("studies/tcp-baseline").column("totals.drops")), "nothing is dropped")
    dctcp, cubic = (mean_allreduce(nim, rival) for rival in RIVALS[1:])
    expect_near("CUBIC's time", cubic, dctcp, 0.02)
