"""Every parameter at both ends of its range, and mixes of them, runs or is refused by name."""

import os

import pytest
from extreme_runs import Runner, leaves
from parameter_cases import ALLREDUCE, BULK, CASES, STAR, key_of, path_of
from parameter_mixes import run_mix
from parameter_ranges import ends
from scenario_text import TESTER, fault, flow, frames, table

FIRST_MIX = int(os.environ.get("NIMSIM_FIRST_MIX", 0))
MIXES = int(os.environ.get("NIMSIM_MIXES", 100))

SHORT = {"sim.limit": "100us"}
SMALL_GRANT = {"nim.egress.grant": 4224}
# What an end needs beside it, to fit the other keys or to be over soon.
WITH = {
    "topology.leaves=2500": {"topology.nodes": 2500, "topology.spines": 1},
    "link.length=2000m": {"link.medium": "FR4"},
    "switch.buffer=1KiB": {"switch.pfc.enabled": "false", "switch.max_frame": 512,
                           "flow.f.mtu": 256, "flow.f.size": 5000},
    "switch.pfc.headroom=1GiB": {"switch.buffer": "64GiB"},
    "switch.ecn.kmax=0B": {"switch.ecn.kmin": 0},
    "switch.ets.caps=" + ",".join(["1Mbps"] * 8): {"flow.f.size": 9000, "flow.g.size": 9000},
    "nim.ingress.forward=non-roce": {"workload.f.to": "other-port"},
    "nim.ingress.fifo_xoff=1KiB": {"nim.ingress.fifo_xon": 0},
    "nim.ingress.fifo_size=1KiB": {"nim.ingress.fifo_xoff": "1KiB", "nim.ingress.fifo_xon": 0},
    "nim.buffer.size=16KiB": {"nim.pfc.xoff": "1KiB", "nim.pfc.xon": 0},
    "nim.pfc.xoff=1KiB": {"nim.pfc.xon": 0},
    "nim.pfc.xoff=1GiB": {"nim.buffer.size": "1GiB"},
    "nim.ecn.kmin=4GiB": {"nim.ecn.kmax": "4GiB"},
    "nim.ecn.kmax=0B": {"nim.ecn.kmin": 0},
    "nim.reorder.mode=off": SHORT,
    "nim.reorder.size=1KiB": SHORT,
    "nim.reorder.gap_timeout=100ns": SHORT,
    "nim.egress.grant=1MiB": {"nim.egress.class_buffer": "1MiB"},
    "nim.egress.class_buffer=4224B": SMALL_GRANT,
    "nim.egress.fetch_window=4224B": SMALL_GRANT,
    "nim.egress.forward_buffer=64B": {"nim.ingress.max_frame": 64, "workload.f.size": 64},
    "nim.dma.write_buffer=4KiB": {"nim.ingress.max_frame": "4KiB", "flow.f.mtu": 2048},
    "nim.dram.size=1MiB": {"flow.f.qps": 4000},
    "host.pcie.posted_data_credits=8": {"host.pcie.max_payload": 128},
    "host.pcie.tags=15360": {"host.pcie.generation": 6},
    "host.tcp.mtu=16000B": {"nim.ingress.max_frame": "16KiB"},
    "flow.to=0": {"flow.f.from": 2},
    "flow.op=fetch_add": {"flow.f.size": 8},
    "flow.op=cmp_swap": {"flow.f.size": 8},
    "flow.transport=ud": {"flow.f.op": "send"},
    "flow.size=2GiB": SHORT,
    "flow.count=1000000000000": SHORT,
    "flow.recv_start=1000s": {"flow.f.min_rnr_timer": 0},
    "flow.threads=1024": {"flow.f.qps": 1024, "flow.f.count": 1024},
    "flow.batch=1024": {"flow.f.depth": 1024, "flow.f.count": 1024},
    "function.cap=1Mbps": {"flow.f.count": 1},
    "function.cache_percent=100": {"flow.g.function": "x"},
    "workload.kind=poisson": {"workload.f.count": 30},
    "workload.FRAMES.count=1000000000000": SHORT,
    "workload.POISSON.to=0": {"workload.f.from": 1},
    "workload.POISSON.size=2GiB": {"workload.f.count": 1, "workload.f.load": 1, **SHORT},
    "workload.POISSON.size_unit=1GiB": {"workload.f.count": 1, "workload.f.load": 1, **SHORT},
    "workload.POISSON.duration=1000s": {"workload.f.load": 1e-6, "workload.f.size": "1MiB"},
    "workload.COLLECTIVE.size=64GiB": SHORT,
    "workload.COLLECTIVE.slice=4B": {"workload.f.size": 320},
    "workload.COLLECTIVE.steps=1000000": SHORT,
    "workload.GRAPH.model.hidden=131072": SHORT,
    "workload.NVMEOF.targets=0": {"workload.f.initiators": 1},
    "workload.NVMEOF.queues=1024": {"workload.f.queue_depth": 1, "sim.limit": "1ms"},
    "workload.NVMEOF.count=1000000000000": {"sim.limit": "1ms"},
    "workload.NVMEOF.duration=1000s": {"sim.limit": "1ms"},
    "workload.CAMERAS.width=1000000": {"workload.f.height": 1, "workload.f.frames": 1},
    "workload.CAMERAS.height=1000000": {"workload.f.width": 1, "workload.f.frames": 1},
    "workload.CAMERAS.frames=1000000": {"sim.limit": "10ms"},
    "workload.CAMERAS.udp.packet_size=16000B": {"nim.ingress.max_frame": "16KiB",
                                                "switch.max_frame": "16KiB"},
}
# Nothing can make these fit, or only thousands of nodes or millions of messages.
REFUSED = {
    "topology.kind=tester", "topology.nodes=1", "switch.max_frame=128B",
    "topology.kind=file", "topology.radix=128", "topology.rate_scale=0.0009765625",
    "topology.rate_scale=1024", "topology.format=simai", "topology.format=htsim",
    "topology.format=csv", "switch.telemetry=false",
    "nim.ingress.fifo_xon=64MiB", "nim.pfc.xon=1GiB", "flow.from=19999", "flow.to=19999",
    "flow.qps=4000000000", "flow.regions=4000000000", "flow.working_set=1B",
    "workload.POISSON.from=19999",
    "workload.POISSON.to=19999", "workload.POISSON.duration=1ns", "workload.POISSON.count=10000000",
    "workload.COLLECTIVE.ranks=20000", "workload.COLLECTIVE.first_node=19998",
    "workload.COLLECTIVE.rails=20000", "workload.NVMEOF.initiators=19999",
    "workload.NVMEOF.targets=19999", "workload.CAMERAS.host=19998", "workload.CAMERAS.count=19999",
    "flow.function=NAME", "fault.from=19999", "fault.from=tester",
    "workload.FLOW-LIST.format=csv", "workload.FLOW-LIST.format=htsim",
    "workload.POISSON.format=homa",
    *(f"workload.COLLECTIVE.{setting}" for setting in (
        "nodes=0-19999", "group_size=20000", "group_stride=10000", "root=19999")),
    *(f"workload.GRAPH.{setting}" for setting in (
        "nodes=0-19999", "first_node=19998", "rails=20000", "format=chakra", "format=simai",
        "model.tensor_parallel=16384", "model.pipeline_parallel=4096", "model.expert_parallel=4096",
        "model.top_k=4096", "model.data_parallel=16384")),
}
# Each kind has its own keys, which are all tried in scenarios of that kind.
OTHER_KINDS = {f"workload.kind={kind}"
               for kind in ("trace", "flow-list", "nvmeof", "cameras", "graph")}
# The first needs more memory than a run has here, and the second takes several seconds.
LEFT_OUT = OTHER_KINDS | {"topology.nodes=20000"}
LEFT_OUT |= set() if "NIMSIM_MIXES" in os.environ else {"topology.leaves=2500"}


@pytest.fixture(scope="module")
def runner(program, tmp_path_factory):
    return Runner(program, tmp_path_factory.mktemp("ends"))


@pytest.mark.parametrize("key", CASES)
def test_both_ends(runner, key):
    [entry] = (entry for entry in runner.entries if key_of(entry) == key)
    for value in ends(entry):
        name = f"{key}={value}"
        if name in LEFT_OUT or value == entry["default"]:
            continue
        run = runner.run(CASES[key][0], {**WITH.get(name, {}), path_of(key): value})
        if name in REFUSED:
            assert run.blames(path_of(key)), run.errors
        else:
            assert run.faults() == [], run.recipe


@pytest.mark.parametrize("seed", range(FIRST_MIX, FIRST_MIX + MIXES))
def test_a_mix(runner, seed):
    run = run_mix(runner, seed)
    # What is left may conflict with a key of the scenario, which the message then names.
    if not any(run.blames(path) for path in run.values):
        assert run.faults() == [], run.recipe


@pytest.mark.parametrize("key, value, claimed", [
    ("link.rate", "10Gbps", "9Gbps"),
    ("host.pcie.lanes", 2, 1),
    ("nim.clock", "100MHz", "90MHz"),
    ("link.delay", "1ms", "1.1ms"),
])
def test_the_physical_limits_are_tight(runner, key, value, claimed):
    run = runner.run(BULK, {key: value})
    assert run.faults() == []
    run.values[key] = claimed
    assert run.faults() != []


CRAWL = ",".join(["1Mbps"] * 8)
SLOW_RUNS = {
    "one PCIe tag for a long slice": (
        ALLREDUCE + 'slice = "512KiB"\ntimeout = 0\n',
        {"workload.f.size": "1MiB", "host.pcie.tags": 1, "host.memory.read_latency": "1ms"}),
    "slow memory for a long slice": (
        ALLREDUCE + 'slice = "2MiB"\ntimeout = 0\n',
        {"workload.f.size": "4MiB", "node.1.host.memory.bandwidth": "100Mbps"}),
    "a capped class and long frames": (
        TESTER + frames(count=5, size="16KiB"),
        {"nim.ets.caps": CRAWL, "nim.ingress.max_frame": "16KiB"}),
    "a long wait for a gap": (
        flow(size=5000, count=4, timeout=0) + fault(), {"nim.reorder.gap_timeout": "10s"}),
    "late frames both ways": (
        flow(op="read", size=8, count=1, timeout=0) + fault(action="delay", delay="100ms")
        + fault("y", from_=1, action="delay", delay="100ms"), {}),
}
SLOW_FAILURES = {
    "paced retries": (flow(count=1, rate_limit="1kbps"), {"link.loss": 1}),
    "capped retries": (flow(count=1, timeout=6), {"link.loss": 1, "nim.ets.caps": CRAWL}),
    "a paced response to a QP in error": (flow(op="read", count=1, rate_limit="1kbps"), {}),
    "a capped switch full of repeats": (
        STAR + flow(size="256KiB", count=1, timeout=2, retry_cnt=1), {"switch.ets.caps": CRAWL}),
}


@pytest.mark.parametrize("name", [*SLOW_RUNS, *SLOW_FAILURES])
def test_a_slow_run_is_not_stuck(runner, name):
    run = runner.run(*{**SLOW_RUNS, **SLOW_FAILURES}[name])
    assert run.report["status"] == ("passed" if name in SLOW_RUNS else "failed")
    assert run.report["sim_time_ns"] > 100e6  # The watchdog's default.


@pytest.mark.parametrize("traffic", [
    flow(connect="cm", size=8, count=1),
    table("workload", kind="nvmeof", count=1),
    table("workload", kind="cameras", width=10, height=10, frames=1),
], ids=["flow", "nvmeof", "cameras"])
def test_a_connect_request_that_outlives_its_connection_is_rejected(runner, traffic):
    # Its 15 repeats are sent within 66 us, and the switch lets one by every 2.7 ms.
    slow = {"switch.ets.caps": CRAWL, "switch.ets.cap_burst": 0, "host.cm.response_timeout": 0}
    run = runner.run('topology = {kind = "star", nodes = 2}\n' + traffic, slow)
    assert run.faults() == []
    assert any(path.endswith("requests_refused") and count > 0
               for path, count in leaves(run.report["nodes"]))


@pytest.mark.parametrize("pace, gbps", [({}, 100), ({"interval": "1us"}, (1500 + 20) * 8 / 1000)])
def test_a_backlog_of_frames_is_no_faster_than_it_came(runner, pace, gbps):
    backlog = TESTER + frames(to="host", size=1500, count=60, **pace)
    run = runner.run(backlog, {"link.rate": "100Gbps", "host.memory.stall": "1ms"})
    assert run.report["workloads"]["f"]["wire_gbps"] == pytest.approx(gbps)


@pytest.mark.parametrize("warmup", ["1011us", "1015us"])
def test_a_backlog_from_the_warm_up_leaves_the_frame_rate_alone(runner, warmup):
    stall = {"host.memory.stall": "1ms", "host.memory.stall_start": "10us", "sim.warmup": warmup}
    run = runner.run(TESTER + frames(to="host", size=1500, count=2000), stall)
    assert run.report["workloads"]["f"]["wire_gbps"] == pytest.approx(400, rel=1e-3)


def test_time_ends_before_it_wraps_round(runner):
    # Each loss costs a timeout of 8796 s, and 2098 of those are more than 2^64 ps.
    run = runner.run(flow(size=64, count=30_000, depth=1, timeout=31), {"link.loss": 0.07})
    assert (run.report["status"], run.report["sim_time_ns"]) == ("limit", 1e16)
    assert "simulated time ends at 10000000s" in run.report["unfinished"][0]
    assert run.faults() == []


def test_an_idle_link_cannot_flap_for_ever(runner):
    flapping = {"link.mean_time_up": "1us", "link.mean_time_down": "1us"}
    run = runner.run(flow(size=64, count=300, interval="1000s"), flapping)
    assert (run.report["status"], run.report["sim_time_ns"]) == ("limit", 1e7 * 2000)
    assert "link.mean_time_up" in run.report["unfinished"][0]


@pytest.mark.parametrize("scenario, path, value", [
    (flow(op="send", size=8, count=10**9, qps=1000), "flow.f.recv_depth", 32768),
    (flow(op="write_imm", size=8, count=10**9), "flow.f.qps", 10**6),
    ('topology = {kind = "star", nodes = 32}\n' + table("workload", kind="nvmeof"),
     "host.cm.receive_depth", 2**20),
    ('topology = {kind = "leaf-spine", nodes = 4}\n' + ALLREDUCE, "uplink.failed", "true"),
])
def test_what_cannot_be_run_is_refused_by_name(runner, scenario, path, value):
    assert runner.run(scenario, {path: value}).blames(path)
