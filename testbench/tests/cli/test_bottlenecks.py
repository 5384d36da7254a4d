"""The bottleneck: what is named, that easing it helps, and the way to it."""

import json

import pytest
from bottleneck_experiment import speed_of, tally, try_seeds
from scenario_text import fault, flow, table

BULK = flow(count=10)
SMALL = flow(size=8, inline=True, count=4000)
MANY_QPS = flow(size=8, inline=True, count=12_000, qps=512, threads=32, window=512)
PAGES = flow(size="64KiB", count=400, page_size="4KiB", working_set="1MiB")
SLOW_MISSES = ["nim.dram.latency=1us"]
FAR = ["link.delay=10us"]
STAR = 'topology.kind = "star"\ntopology.nodes = 3\n'


def entry_of(report, name="f"):
    return {**report["flows"], **report["workloads"]}[name]


def of(report, name="f"):
    return entry_of(report, name)["bottleneck"]


# Scenario, settings, the key that is short, its two values, and the place.
CASES = {
    "link rate": (BULK, [], "link.rate", "100Gbps", "200Gbps", "node 0/port0"),
    "core clock": (BULK, [], "node.1.nim.clock", "200MHz", "400MHz", "node 1/rdma"),
    "bus width": (BULK, [], "node.1.nim.bus_width", 16, 32, "node 1/rdma"),
    "pcie generation": (BULK, [], "node.0.host.pcie.generation", 3, 4, "node 0/pcie"),
    "pcie lanes": (BULK, [], "node.1.host.pcie.lanes", 4, 8, "node 1/pcie"),
    "tags": (BULK, [], "host.pcie.tags", 16, 32, "node 0/pcie"),
    "write credits": (BULK, [], "host.pcie.posted_header_credits", 4, 8, "node 1/pcie"),
    "read credits": (BULK, [], "host.pcie.nonposted_header_credits", 4, 8, "node 0/pcie"),
    "host memory": (BULK, [], "node.1.host.memory.bandwidth", "80Gbps", "160Gbps", "node 1/host"),
    "transmit buffer": (BULK, [], "nim.egress.class_buffer", "17KiB", "64KiB", "node 0/egress"),
    "qp cache": (MANY_QPS, SLOW_MISSES, "node.1.nim.rdma.qp_cache", 8, 1024, "node 1/rdma"),
    "ddr4": (MANY_QPS, ["nim.rdma.qp_cache=8"], "nim.dram.channels", 1, 4, "node 0/dram"),
    "translation cache": (
        PAGES,
        SLOW_MISSES,
        "node.1.nim.rdma.translation_cache",
        8,
        1024,
        "node 1/rdma",
    ),
    "posting cpu": (flow(size=8, count=4000, qps=4), [], "flow.f.threads", 1, 4, "node 0/host"),
    "max_rd_atomic": (
        flow(op="read", size="4KiB", count=1000),
        [],
        "flow.f.max_rd_atomic",
        4,
        8,
        "node 0/rdma",
    ),
    "max_rd_atomic, nearly enough": (
        flow(op="read", size="16KiB", count=1000),
        [],
        "flow.f.max_rd_atomic",
        4,
        32,
        "node 0/rdma",
    ),
    "fence": (
        flow(op="fetch_add", size=8, count=500),
        [],
        "flow.f.fence",
        "true",
        "false",
        "node 0/rdma",
    ),
    "depth": (flow(size="64KiB", count=200), FAR, "flow.f.depth", 4, 8, "node 0/host"),
    "depth, nearly enough": (
        flow(size="64KiB", count=600),
        FAR,
        "flow.f.depth",
        14,
        28,
        "node 0/host",
    ),
    "depth, with bursts that wait for tags": (
        flow(size="64KiB", count=100),
        [*FAR, "host.pcie.tags=32"],
        "flow.f.depth",
        1,
        2,
        "node 0/host",
    ),
    "depth, with a busy thread": (SMALL, [], "flow.f.depth", 6, 32, "node 0/host"),
    "window": (flow(size="4KiB", count=2000, qps=8), FAR, "flow.f.window", 32, 64, "node 0/host"),
    "receives": (
        flow(op="send", size="4KiB", count=1000, min_rnr_timer=1),
        [],
        "flow.f.recv_depth",
        2,
        64,
        "node 0/rdma",
    ),
    "rate limit": (BULK, [], "flow.f.rate_limit", "50Gbps", "100Gbps", "node 0/rdma"),
    "reorder buffer": (
        flow(count=5, timeout=5),
        ["link.skew=4us"],
        "nim.reorder.size",
        "32KiB",
        "512KiB",
        "node 0/rdma",
    ),
    "incast": (
        STAR + flow(from_="1-2", to=0, count=10),
        ["nim.cc.algorithm=none"],
        "link.rate",
        "100Gbps",
        "200Gbps",
        "switch0/switch",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_starved_resource_is_named_and_more_of_it_helps(simulate, case):
    scenario, settings, key, short, more, place = CASES[case]
    starved, relieved = (
        simulate(scenario, "sim.payload=virtual", *settings, f"{key}={value}")
        for value in (short, more)
    )
    assert key in of(starved)["keys"]
    assert "{owner}/{block}".format(**starved["bottleneck_at"]) == place, starved["bottleneck"]
    rates = [report["flows"]["f"]["messages_per_s"] for report in (starved, relieved)]
    assert rates[1] > 1.15 * rates[0]


@pytest.mark.parametrize(
    "scenario, settings, bound",
    [
        (flow(size="64KiB", count=300, depth=8), [], "depth"),
        (flow(size="64KiB", count=300, depth=2), ["host.pcie.generation=3"], "depth"),
        (flow(size="4KiB", count=1000, depth=16), ["host.pcie.tags=8"], "depth"),
        (flow(size=8, count=3000, depth=32), [], "depth"),
        (flow(op="read", size="64KiB", count=300, max_rd_atomic=4), [], "max_rd_atomic"),
        (flow(count=5) + flow("probe", size=8, count=40, depth=1), [], "depth"),
    ],
)
def test_a_full_window_is_not_blamed_when_a_larger_one_would_not_help(
    simulate, scenario, settings, bound
):
    before = simulate(scenario, "sim.payload=virtual", *settings)
    after = simulate(scenario, "sim.payload=virtual", *settings, f"flow.f.{bound}=200")
    assert after["flows"]["f"]["goodput_gbps"] < 1.03 * before["flows"]["f"]["goodput_gbps"]
    assert f"flow.f.{bound}" not in of(before)["keys"]


def test_an_idle_system_has_no_bottleneck(simulate):
    report = simulate(flow(size=64, count=300, interval="10us"))
    assert report["bottleneck_at"] is None
    assert report["bottleneck"].endswith("; try flow.f.interval=5us")


def test_every_key_that_a_block_names_exists(simulate, nimsim):
    known = [entry["key"] for entry in json.loads(nimsim("params", "--json").stdout)]
    named = set()
    for scenario, settings, key, short, _, _ in CASES.values():
        report = simulate(scenario, *settings, f"{key}={short}", "sim.limit=40us", exit_code=None)
        named |= {k for loads in report["blocks"].values() for load in loads for k in load["keys"]}
    assert {
        "flow.NAME.max_rd_atomic",
        "flow.f.depth",
        "host.pcie.tags",
        "nim.rdma.qp_cache",
    } <= named
    named = {key.replace("flow.f.", "flow.NAME.") for key in named}
    assert [k for k in named if not any(f"{full}.".startswith(f"{k}.") for full in known)] == []


def test_easing_what_is_named_helps_in_drawn_scenarios(program):
    trials = try_seeds(program, range(1, 91))
    count = tally(trials)
    others = [trial for trial in trials if trial.outcome != "helped"]
    assert len({(trial.kind, trial.topology) for trial in trials}) > 25
    assert count["failed"] == 0, others
    assert count["helped"] >= 0.95 * (count["helped"] + count["missed"]), others
    assert count["apart"] <= len(trials) / 5, others


PROBE = flow("probe", size=64, count=200, interval="10us")
# Scenario, settings, what to try, and the place.
ROOTS = {
    "its own rate": (flow(rate="260Gbps", count=40), [], "flow.f.rate=520Gbps", None),
    "its own rate, despite losses": (
        flow(size="64KiB", count=500, rate="50Gbps", timeout=4),
        ["link.loss=0.01", "nim.reorder.mode=off"],
        "flow.f.rate=100Gbps",
        None,
    ),
    "PCIe, beside a probe that outlasts it": (
        flow(count=20) + PROBE,
        ["host.pcie.generation=4"],
        "host.pcie.generation=5",
        "node 1/pcie",
    ),
    "PCIe, long after the start": (
        flow(count=5, start="1ms") + flow("early", count=2, from_=1, to=0),
        ["node.1.host.pcie.lanes=4"],
        "node.1.host.pcie.lanes=8",
        "node 1/pcie",
    ),
    "a timeout": (
        flow(size="64KiB", count=100, depth=8)
        + fault(action="link-down", start="50us", duration="50us"),
        [],
        "flow.f.timeout=13",
        "node 0/rdma",
    ),
    "the window of WQEs": (
        flow(size=512, count=20000, batch=32, signal_every=32, depth=1024),
        ["host.cpu.post_cost=5ns"],
        "nim.rdma.wqe_window=64",
        "node 0/rdma",
    ),
    "a lost resume": (
        flow(count=4) + fault(from_=1, frame="resume"),
        ["node.1.host.memory.bandwidth=300Gbps"],
        "nim.pfc.quanta=32767",
        "node 0/egress",
    ),
    "DCQCN": (
        STAR + flow(from_="1-2", to=0, count=10),
        ["link.rate=100G"],
        "nim.cc.dcqcn.increase_period=150us",
        "switch0/switch",
    ),
    "the latency of a switch": (
        STAR + flow(size=64, count=1),
        [],
        "switch.latency=250ns",
        "switch0/switch",
    ),
    "timeouts in a fabric that its nodes make lossy": (
        STAR + flow(from_="1-2", to=0, count=2, timeout=8),
        ["nim.pfc.enabled=false", "switch.buffer=1MiB", "nim.cc.algorithm=none"],
        "flow.f.timeout=7",
        "node 2/rdma",
    ),
    "losses on UC, though the load is offered": (
        flow(transport="uc", size="256KiB", rate="100Gbps", count=50),
        ["link.loss=0.01"],
        "link.loss=0.005",
        "node 0/port0",
    ),
    "a camera's ring": (
        table("workload", name="f", kind="cameras", width=500, height=400, frames=20,
              frame_rate="1kHz", ring_time="1ms", processing_time="950us", transport="udp"),
        ["link.rate=10G"],
        "workload.f.ring_time=2ms",
        "node 0/host",
    ),
    "a shallow shared queue": (
        flow(op="send", size=4096, count=3000, srq=True, recv_depth=8, qps=4),
        [],
        "flow.f.recv_depth=16",
        "node 1/rdma",
    ),
    "computing": (
        table("workload", name="f", kind="allreduce", steps=2, compute_time="1ms"),
        [],
        "workload.f.compute_time=500us",
        "node 0/host",
    ),
}


@pytest.mark.parametrize("case", ROOTS)
def test_the_root_is_named_with_something_to_try(simulate, case):
    scenario, settings, to_try, place = ROOTS[case]
    report = simulate(scenario, "sim.payload=virtual", *settings)
    found = of(report)
    assert found["try"] == [to_try]
    assert found["keys"][0] == to_try.split("=")[0]
    assert (found["at"] and "{owner}/{block}".format(**found["at"])) == place
    assert report["bottleneck"].startswith(found["cause"])
    assert report["bottleneck"].endswith(f"; try {to_try}")
    assert report["bottleneck_at"] == found["at"]
    assert sum(charge["share"] for charge in found["time"]) == pytest.approx(1, abs=0.005)


def test_a_timeout_is_counted_charged_and_shown(simulate, nimsim):
    report = simulate(ROOTS["a timeout"][0])
    wait_ns = 4096 * 2**14
    assert (report["totals"]["timeouts"], report["totals"]["timeout_wait_ns"]) == (1, wait_ns)
    assert of(report)["time"][0]["share"] == pytest.approx(
        wait_ns / report["sim_time_ns"], abs=0.001
    )
    assert f"1, which one module sat out for {wait_ns} ns" in nimsim("run", "scenario.toml").stdout


def test_a_timeout_that_is_not_over_is_the_cause_of_a_run_that_was_cut_short(simulate):
    report = simulate(ROOTS["a timeout"][0], "sim.limit=5ms", exit_code=3)
    assert of(report)["keys"][0] == "flow.f.timeout"


def test_two_limits_that_are_equally_tight_are_both_named(simulate):
    settings = ["sim.payload=virtual", "link.rate=100G", "node.1.host.memory.bandwidth=99Gbps"]
    report = simulate(BULK, *settings)
    found = of(report)
    assert found["keys_together"] == 2
    assert set(found["keys"][:2]) == {"link.rate", "node.1.host.memory.bandwidth"}
    speed_ups = [
        simulate(BULK, *settings, *eased)["flows"]["f"]["goodput_gbps"]
        / report["flows"]["f"]["goodput_gbps"]
        for eased in (found["try"][:1], found["try"][1:], found["try"])
    ]
    assert max(speed_ups[:2]) < 1.05 and speed_ups[2] > 1.9


def test_a_key_at_the_end_of_its_range_is_named_but_not_offered(simulate):
    report = simulate(BULK, "sim.payload=virtual", "link.rate=1600G", "host.pcie.generation=6")
    assert of(report)["keys"][0] == "host.pcie.generation"
    assert of(report)["try"] == ["host.pcie.max_payload=1KiB"]
    assert "host.pcie.generation is at the end of its range" in report["bottleneck"]


def test_a_link_above_400g_is_offered_only_with_pcie_generation_6(simulate):
    report = simulate(BULK, "sim.payload=virtual")
    assert (of(report)["keys"], of(report)["try"]) == (["link.rate"], [])
    assert "link.rate is as high as suits PCIe up to generation 5" in report["bottleneck"]
    assert of(simulate(BULK, "link.rate=300G"))["try"] == ["link.rate=400Gbps"]
    assert of(simulate(BULK, "host.pcie.generation=6"))["try"] == ["link.rate=800Gbps"]


@pytest.mark.parametrize("generation, tags, advice", [
    (5, 512, "tags=768"), (5, 768, "max_read_request=1KiB"), (6, 768, "tags=1536")])
def test_no_more_tags_are_offered_than_the_generation_has(simulate, generation, tags, advice):
    far = ["host.memory.read_latency=20us", "nim.egress.class_buffer=4MiB", "sim.payload=virtual"]
    report = simulate(BULK, *far, f"host.pcie.generation={generation}", f"host.pcie.tags={tags}")
    assert of(report)["try"] == [f"host.pcie.{advice}"]


BESIDE_BULK = flow("bulk", priority=4, count=20) + flow(count=2)
WAYS_AROUND = {
    "nim.ets.strict=none": "nim.ets.strict = [4]\n" + BESIDE_BULK,
    "nim.ets.shares=0,0,0,55,45,0,0,0": "nim.ets.shares = [0,0,0,10,90,0,0,0]\n" + BESIDE_BULK,
    "flow.f.mtu=512B": flow(mtu=256, count=4),
    "flow.f.depth=2": flow("bulk", count=20) + flow(size=64, depth=1, count=50),
    "link.loss=0.0015": "link.loss = 0.003\nnim.reorder.learns = false\n" + flow(count=20),
    "workload.f.slice=64KiB": 'topology = {kind = "star", nodes = 8}\n'
    + table("workload", name="f", kind="allreduce"),
    "topology.routing=per-packet": 'topology = {kind = "leaf-spine", nodes = 8, leaves = 2, '
    "spines = 4}\n"
    + "".join(flow("f" if n == 0 else f"g{n}", from_=n, to=n + 4, count=6) for n in range(4)),
}


@pytest.mark.parametrize("setting", WAYS_AROUND)
def test_where_no_link_is_faster_another_key_helps(simulate, setting):
    before = entry_of(simulate(WAYS_AROUND[setting], "sim.payload=virtual"))
    assert before["bottleneck"]["try"] == [setting]
    after = entry_of(simulate(WAYS_AROUND[setting], "sim.payload=virtual", setting))
    assert speed_of(after) > 1.05 * speed_of(before)


def test_a_cap_that_cannot_double_goes_to_the_end_of_its_range(simulate):
    caps = 'nim.ets.caps = "none,none,none,810G,none,none,none,none"\n'
    assert of(simulate(caps + BULK, "link.rate=1600G", "host.pcie.generation=6"))["try"] == [
        "nim.ets.caps=none,none,none,1600Gbps,none,none,none,none"
    ]


def test_traffic_that_is_lost_whole_has_no_other_cause(simulate):
    report = simulate("link.loss = 1\n" + flow(transport="uc", size=64, count=5), exit_code=1)
    assert (of(report)["cause"], of(report)["keys"]) == ("all that it sent was lost", [])


def test_a_victim_is_told_of_the_node_that_it_never_talks_to(simulate, nimsim):
    """Both flows cross one uplink, which the slow node's pauses stop."""
    scenario = (
        'topology = {kind = "leaf-spine", nodes = 4, leaves = 2, spines = 1}\n'
        'switch.buffer = "4MiB"\nnim.cc.algorithm = "none"\nnode.2.host.pcie.lanes = 2\n'
        'sim.payload = "virtual"\n'
        + flow("hog", from_=0, to=2, count=16)
        + flow(from_=1, to=3, count=8, start="100us")
    )
    found = of(simulate(scenario))
    assert found["try"] == ["node.2.host.pcie.lanes=4"]
    owners = [step["cause"].split(":")[0] for step in found["chain"]]
    assert list(dict.fromkeys(owners))[-4:] == ["leaf0", "spine0", "leaf1", "node 2"]
    shown = nimsim("run", "scenario.toml", "--explain").stdout
    chain = shown.partition("What flow f waited for")[2]
    assert chain.index("spine0: room in its buffer") < chain.index("node 2: PCIe link to the host")


def test_what_the_warm_up_waited_for_is_left_out(simulate):
    stalled = ["sim.payload=virtual", "link.rate=100G", "node.1.host.memory.stall=2ms"]
    assert of(simulate(BULK, *stalled))["keys"][0] == "node.1.host.memory.stall"
    assert of(simulate(BULK, *stalled, "sim.warmup=2.1ms"))["keys"][0] == "link.rate"
