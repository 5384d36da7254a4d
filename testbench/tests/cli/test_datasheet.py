"""The datasheet's budgets, and rates and latencies against closed forms and published figures."""

import pytest
from scenario_text import TESTER, flow, flow_back, frames

VIRTUAL = "sim.payload=virtual"
LONG_FIBRE = ["link.medium=FR4", "link.length=2km"]
BANDWIDTH = ["write-bandwidth", "read-bandwidth", "send-bandwidth", "write-both-ways"]


@pytest.fixture
def datasheet(source_dir):
    return lambda name: source_dir / "configs" / "datasheet" / f"{name}.toml"


def total_goodput(report, *names):
    return sum(report["flows"][name]["goodput_gbps"] for name in names)


def test_every_datasheet_budget_is_met(nimsim, source_dir):
    result = nimsim("check", source_dir / "configs" / "datasheet")
    assert result.returncode == 0, result.stdout
    assert "11 of 11 scenarios passed" in result.stdout


@pytest.mark.parametrize("name", BANDWIDTH)
def test_goodput_is_at_line_rate_and_every_byte_is_checked(simulate, datasheet, name):
    report = simulate(datasheet(name))
    for measured in report["flows"].values():
        assert 390 <= measured["goodput_gbps"] <= 400 * 4096 / 4178
        assert measured["wire_gbps"] <= 400
    messages = 100 * len(report["flows"])
    assert report["data_check"] == {"bytes_checked": messages << 20, "mismatches": 0}
    assert report["totals"]["data_packets"] == messages * 256
    assert "line rate" in report["bottleneck"]


# Sums of the delays in docs/model/microarchitecture.md, before up to a cycle's wait for an edge.
MAC = 62.5 + 75 + 62.5
LATENCIES = {
    "forward-latency": 72 * 0.02 + MAC + 12 + 4 + 8,
    "write-latency": 150 * 0.02 + MAC + (12 + 1) + 4 + 24 + 8,
    "read-latency": 86 * 0.02 + MAC + 12 + 4 + 24 + 4 + 16 + 551 + 8,
}


@pytest.mark.parametrize("name", LATENCIES)
def test_port_to_port_is_the_sum_of_its_stages(simulate, datasheet, name):
    report = simulate(datasheet(name))
    (measured,) = {**report["flows"], **report["workloads"]}.values()
    stages = dict(measured["port_to_port_breakdown_ps"])
    total = stages.pop("total")
    assert sum(stages.values()) == total == round(measured["port_to_port_ns"]["max"] * 1000)
    assert measured["port_to_port_ns"]["samples"] == 1000
    assert LATENCIES[name] - 1e-9 <= total / 1000 < LATENCIES[name] + 1 < 1200


def test_shortest_frames_are_forwarded_at_line_rate_in_both_directions(simulate):
    report = simulate(TESTER + frames("a", count=20000) + frames("b", count=20000, port=1))
    for measured in report["workloads"].values():
        assert measured["frames_per_s"] == pytest.approx(400e9 / 8 / 84, rel=1e-4)
        assert measured["frames_delivered"] == 20000
    assert report["totals"]["drops"] == report["totals"]["pfc_pauses"] == 0


@pytest.mark.parametrize("name", BANDWIDTH)
@pytest.mark.parametrize(
    "setting, resource",
    [("host.pcie.generation=4", "PCIe link"), ("nim.clock=250MHz", "core clock")],
)
def test_a_starved_module_misses_its_budget_and_loses_nothing(
    simulate, datasheet, name, setting, resource
):
    report = simulate(datasheet(name), setting, VIRTUAL, exit_code=1)
    assert resource in report["bottleneck"]
    assert report["totals"]["drops"] == report["totals"]["retransmitted_packets"] == 0
    for measured in report["flows"].values():
        assert measured["messages_completed"] == 100
        assert 220 < measured["goodput_gbps"] < 256


@pytest.mark.parametrize("obey", [True, False])
def test_frames_beyond_a_slow_clock_are_paused_or_counted(simulate, datasheet, obey):
    report = simulate(
        datasheet("forward-rate"),
        "nim.clock=250MHz",
        f"workload.forward.obey_pause={str(obey).lower()}",
        exit_code=1,
    )
    measured = report["workloads"]["forward"]
    assert "core clock" in report["bottleneck"]
    assert measured["frames_per_s"] == pytest.approx(250e6, rel=1e-3)
    assert report["totals"]["pfc_pauses"] > 0
    assert measured["frames_dropped"] == report["totals"]["drops"]
    assert (measured["frames_dropped"] == 0) == obey


@pytest.mark.parametrize(
    "settings, resource",
    [
        (["node.1.host.memory.bandwidth=100Gbps"], "node 1: host memory"),
        (["node.1.host.memory.bandwidth=20Gbps", *LONG_FIBRE], "node 1: host memory"),
        (["node.1.host.pcie.lanes=4"], "node 1: PCIe link to the host"),
        (["node.1.nim.clock=100MHz"], "node 1: core clock"),
        (["node.1.host.pcie.posted_header_credits=8"], "node 1: PCIe write credits"),
    ],
)
def test_a_slow_receiver_pauses_its_peer_and_drops_nothing(simulate, settings, resource):
    report = simulate(flow(count=30), *settings)
    assert report["nodes"]["1"]["nim"]["egress"]["port0"]["tx_prio3_pause"] > 0
    assert report["nodes"]["0"]["nim"]["egress"]["port0"]["rx_prio3_pause_duration_ns"] > 0
    assert report["totals"]["drops"] == report["totals"]["retransmitted_packets"] == 0
    assert resource in report["bottleneck"]


def test_without_pfc_a_slow_receiver_drops_and_the_flow_recovers(simulate):
    slow = "node.1.host.memory.bandwidth=100Gbps"
    report = simulate(flow(count=4), slow, "nim.pfc.enabled=false")
    assert report["totals"]["pfc_pauses"] == 0
    assert report["nodes"]["1"]["nim"]["buffer"]["drops"]["priority_full"] > 0
    assert report["totals"]["data_packets"] == 1024
    assert report["data_check"] == {"bytes_checked": 4 << 20, "mismatches": 0}


BOTH_PORTS = flow("a", count=40) + flow("b", count=40, port=1)


def test_each_port_has_its_own_counters_beside_the_others(simulate):
    report = simulate(TESTER + frames(count=7, port=1))
    node = report["nodes"]["0"]
    assert set(node) == {"nim", "dram", "host", "port0", "port1", "cable0", "cable1", "boot",
                         "cores_used",
                         "power", "area"}
    assert set(node["nim"]) == {"parser0", "parser1", "buffer", "rdma", "dma", "egress"}
    assert set(report["tester"]) == {"port0", "port1", "cable0", "cable1"}
    assert node["port1"]["rx_packets_phy"] == node["nim"]["parser1"]["other_frames"] == 7
    assert node["port0"]["tx_bytes_phy"] == report["tester"]["port0"]["rx_bytes_phy"] == 7 * 64


def test_two_ports_share_what_pcie_can_carry(simulate):
    report = simulate(BOTH_PORTS, VIRTUAL)
    # 512 B writes with 24 B of overhead, two DLLPs in 182 symbol times, and the skip sets.
    limit = 32 * 16 * 128 / 130 * 512 / 536 * (1 - 1 / 182 - 4 / 1538)
    assert total_goodput(report, "a", "b") == pytest.approx(limit, rel=0.005)
    assert total_goodput(report, "a") == pytest.approx(total_goodput(report, "b"), rel=0.01)
    assert "PCIe link" in report["bottleneck"]
    assert report["totals"]["drops"] == 0


# Payload Gb/s of a Gen5 x16 link: DMA write, DMA read, and each way with both at once.
DMA_GBPS = {128: (420, 432, 405), 256: (457, 464, 438), 512: (478, 481, 457)}


@pytest.mark.parametrize("payload", DMA_GBPS)
def test_dma_bandwidth(simulate, payload):
    write, read, both = DMA_GBPS[payload]
    size = f"host.pcie.max_payload={payload}"
    # The node that is not under test gets a payload size that makes it the faster.
    for faster, expected in ((0, write), (1, read)):
        fast = [f"node.{faster}.host.pcie.max_{key}=4096" for key in ("payload", "read_request")]
        report = simulate(BOTH_PORTS, VIRTUAL, size, *fast)
        assert total_goodput(report, "a", "b") == pytest.approx(expected, rel=0.005)
    back = flow_back("c", count=40) + flow_back("d", count=40, port=1)
    report = simulate(BOTH_PORTS + back, VIRTUAL, size)
    assert total_goodput(report, "a", "b") == pytest.approx(both, rel=0.005)
    assert total_goodput(report, "c", "d") == pytest.approx(both, rel=0.005)


def test_completions_split_at_64_bytes_fall_short_of_line_rate(simulate):
    report = simulate(flow(count=40), VIRTUAL, "host.pcie.completion_size=64")
    assert total_goodput(report, "f") == pytest.approx(381, rel=0.005)


@pytest.mark.parametrize("op", ["write", "read", "send"])
@pytest.mark.parametrize(
    "mtu, ceiling", [(256, 303.0), (512, 344.8), (1024, 370.3), (2048, 384.6), (4096, 392.1)]
)
def test_goodput_at_every_mtu(simulate, op, mtu, ceiling):
    report = simulate(flow(op=op, mtu=mtu, count=40), VIRTUAL)
    assert total_goodput(report, "f") == pytest.approx(ceiling, rel=0.005)
    assert total_goodput(report, "f") <= 400 * mtu / (mtu + 82)


@pytest.mark.parametrize("gbps", [1, 25, 100, 123.456])
def test_goodput_at_other_line_rates(simulate, gbps):
    report = simulate(flow(count=20), VIRTUAL, f"link.rate={gbps}Gbps")
    assert total_goodput(report, "f") == pytest.approx(gbps * 4096 / 4178, rel=0.003)


def test_tags_bound_the_read_rate_by_littles_law(simulate):
    report = simulate(flow(count=10), VIRTUAL, "host.pcie.tags=16")
    # A tag is out for the link both ways, memory, and its own 512 B completion.
    assert total_goodput(report, "f") == pytest.approx(16 * 512 * 8 / (540 + 10), rel=0.02)
    assert "PCIe read tags" in report["bottleneck"]


@pytest.mark.parametrize("threads, batch", [(1, 1), (1, 8), (4, 1)])
def test_small_messages_go_at_the_rate_of_their_threads(simulate, threads, batch):
    report = simulate(flow(size=64, count=40000, qps=threads, threads=threads, batch=batch))
    per_message_ns = 50 + 75 / batch + 20
    rate = report["flows"]["f"]["messages_per_s"]
    assert rate == pytest.approx(threads * 1e9 / per_message_ns, rel=0.005)
    assert "host CPU" in report["bottleneck"]


def test_each_dependent_pcie_read_adds_its_round_trip(simulate):
    def latency(*settings, **keys):
        report = simulate(flow(size=16, count=1, **keys), *settings)
        return report["flows"]["f"]["post_to_memory_ns"]["max"]

    none = latency(inline=True)
    assert latency() - none == pytest.approx(551, abs=3)
    no_blueflame = "host.cpu.blueflame=false"
    assert latency(no_blueflame, inline=True) - none == pytest.approx(551 + 8, abs=3)
    assert latency(no_blueflame) - none == pytest.approx(2 * 551 + 8, abs=5)


@pytest.mark.parametrize("medium, metres, ns", [("DR4", 500, 2500), ("FR4", 2000, 10000)])
def test_the_cable_adds_its_length_each_way(simulate, medium, metres, ns):
    def latency(*settings):
        return simulate(flow(size=8, count=1), *settings)["flows"]["f"]["latency_ns"]["max"]

    long = latency(f"link.medium={medium}", f"link.length={metres}m")
    assert long - latency() == pytest.approx(2 * (ns - 10), abs=2)


def test_an_open_loop_runs_at_its_offered_rate_and_queues_beyond_line_rate(simulate):
    light = simulate(flow(size=4096, count=4000, rate="100Gbps"))["flows"]["f"]
    assert light["goodput_gbps"] == pytest.approx(100, rel=0.003)
    assert light["arrival_to_completion_ns"]["max"] < light["latency_ns"]["max"] + 25
    heavy = simulate(flow(size="64KiB", count=2000, depth=8, rate="800Gbps"), VIRTUAL)["flows"]["f"]
    # The last message is due half way through the run.
    half = heavy["completion_time_ns"]["max"] * (1 - 392 / 800)
    assert heavy["arrival_to_completion_ns"]["max"] == pytest.approx(half, rel=0.01)


@pytest.mark.parametrize("warmup", ["3us", "21.3us", "23us", "100us"])
@pytest.mark.parametrize("op", ["write", "read"])
@pytest.mark.parametrize("qps", [1, 8])
def test_a_warm_up_never_shows_more_than_line_rate(simulate, warmup, op, qps):
    scenario = flow(op=op, count=8, qps=qps)
    measured = simulate(scenario, VIRTUAL, f"sim.warmup={warmup}")["flows"]["f"]
    assert 385 < measured["goodput_gbps"] <= 400 * 4096 / 4178
    assert measured["messages_per_s"] * 8 * 2**20 == pytest.approx(measured["goodput_gbps"] * 1e9)
    assert 390 < measured["wire_gbps"] <= 400


def test_a_write_buffer_does_not_flatter_goodput(simulate):
    slow = [VIRTUAL, "node.1.host.pcie.generation=3"]
    for more in ([], ["nim.dma.write_buffer=16MiB"]):
        report = simulate(flow(count=10), *slow, *more)
        # 16 lanes at 8 GT/s, with 24 B around each TLP of 512 B.
        most = 16 * 8 * 128 / 130 * 512 / 536
        assert 0.98 * most < report["flows"]["f"]["goodput_gbps"] < most
        assert report["warnings"] == []


LATER = flow(count=10) + flow("g", count=10, start="1ms")
ATOMICS = flow(op="fetch_add", size=8, count=3000, timeout=5)
SCATTERED = flow(size=8, count=8000, qps=4000, regions=4000, threads=64)


@pytest.mark.parametrize(
    "scenario, settings, cause, relief",
    [
        (LATER, ["host.pcie.generation=4"], "PCIe link", ["host.pcie.generation=5"]),
        (LATER, ["node.1.nim.clock=250MHz"], "node 1: core clock", ["node.1.nim.clock=1GHz"]),
        (flow(count=20, timeout=2), ["link.loss=0.01", "link.delay=3us"], "going back N",
         ["link.loss=0"]),
        (flow(size=64, depth=1), ["link.loss=0.05"], "ACK timeouts after losses", ["link.loss=0"]),
        (ATOMICS, ["link.loss=0.05"], "ACK timeouts after losses", []),
        (SCATTERED, ["nim.rdma.region_cache=64", "nim.egress.class_buffer=4MiB"], "region", []),
        (SCATTERED, ["nim.rdma.qp_cache=8", "nim.dram.refresh=false"], "DDR4", []),
        (flow(), ["nim.egress.class_buffer=17KiB"], "transmit buffer", []),
        (
            flow(),
            ["node.1.nim.clock=250MHz", "link.length=500m"],
            "try nim.ingress.fifo_xon=",
            ["nim.ingress.fifo_xoff=1MiB", "nim.ingress.fifo_xon=900KiB"],
        ),
        (
            flow(),
            ["node.1.host.pcie.generation=4", *LONG_FIBRE],
            "try nim.pfc.xon=",
            ["nim.pfc.xoff=1MiB", "nim.pfc.xon=900KiB"],
        ),
    ],
)
def test_relieving_the_named_bottleneck_helps(simulate, scenario, settings, cause, relief):
    limited = simulate(scenario, VIRTUAL, *settings)
    assert cause in limited["bottleneck"]
    relieved = simulate(scenario, VIRTUAL, *(settings + relief if relief else []))
    assert total_goodput(relieved, "f") > 1.15 * total_goodput(limited, "f")


def test_qps_and_classes_share_a_port_evenly(simulate):
    report = simulate(flow("a", count=20) + flow("b", count=20) + flow("c", count=40, priority=5))
    times = [report["flows"][name]["completion_time_ns"]["max"] for name in "abc"]
    assert min(times) == pytest.approx(max(times), rel=0.01)


def test_raw_frames_reach_the_host_or_are_counted(simulate):
    slow = simulate(TESTER + frames(to="host", size=1500, count=2000, interval="100ns"))
    assert slow["workloads"]["f"]["frames_delivered"] == 2000
    assert slow["data_check"] == {"bytes_checked": 2000 * 1496, "mismatches": 0}
    flood = simulate(TESTER + frames(to="host", count=20000), "host.raw_ring=64")
    ring_full = flood["nodes"]["0"]["nim"]["rdma"]["drops"]["raw_ring_full"]
    assert 0 < ring_full == flood["workloads"]["f"]["frames_dropped"] == flood["totals"]["drops"]
