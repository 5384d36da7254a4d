"""Clocking, payload mode, tracing and repetition change no result, over seeded random scenarios.

NIMSIM_SEEDS sets how many are tried.
"""

import os
import random

import pytest
from scenario_text import TESTER, fault, flow, flow_back, frames, poisson, table

SEEDS = range(int(os.environ.get("NIMSIM_SEEDS", "60")))

# Values that make queues fill, caches miss and credits run out.
NODE_CHOICES = {
    "nim.clock": ["250MHz", "733MHz", "1.3GHz"],
    "nim.bus_width": [32, 64, 256],
    "nim.ingress.latency": [1, 40],
    "nim.buffer.latency": [1, 9],
    "nim.buffer.cell": [64, 512],
    "nim.rdma.interval": [1, 7],
    "nim.rdma.rx_latency": [1, 90],
    "nim.rdma.tx_latency": [1, 50],
    "nim.rdma.input_queue": [1, 2],
    "nim.rdma.ack_interval": [1, 3],
    "nim.rdma.wqe_window": [8, 11],
    "nim.rdma.wqe_reads": [1, 2],
    "nim.rdma.wqe_room": [0, 512],
    "nim.rdma.pipelines": [2, 3],
    "nim.rdma.qp_switch": [1, 9],
    "nim.rdma.qp_rate": ["70Gbps"],
    "nim.rdma.message_gap": ["0.5ns", "130ns"],
    "nim.rdma.qp_cache": [1, 3],
    "nim.rdma.region_cache": [1],
    "nim.egress.grant_latency": [1, 12],
    "nim.egress.latency": [1, 30],
    "nim.egress.grant": [4224, 9000],
    "nim.egress.class_buffer": ["17KiB", "40KiB"],
    "nim.egress.forward_buffer": [9216],
    "nim.egress.ack_queue": [1, 2],
    "nim.dma.latency": [1, 20],
    "nim.dma.train": [128, 1000],
    "nim.dma.write_buffer": [9216],
    "nim.dma.class_tag_percent": [10, 50],
    "host.clock": ["300MHz", "1.7GHz"],
    "host.raw_ring": [8, 200],
    "host.pcie.generation": [2, 3, 4],
    "host.pcie.lanes": [4, 8],
    "host.pcie.max_payload": [128, 256, 1024],
    "host.pcie.max_read_request": [128, 4096],
    "host.pcie.completion_size": [128, 256],
    "host.pcie.tags": [4, 32],
    "host.pcie.posted_header_credits": [2, 16],
    "host.pcie.posted_data_credits": [64, 200],
    "host.pcie.nonposted_header_credits": [2, 16],
    "host.pcie.latency": ["1ns", "333ns"],
    "host.memory.bandwidth": ["40Gbps", "170Gbps"],
    "host.memory.wake_time": ["2us"],
    "host.memory.read_latency": ["1ns", "1us"],
    "host.memory.write_latency": ["1ns", "700ns"],
    "host.cpu.post_cost": ["0ns"],
    "host.cpu.doorbell_cost": ["0ns", "3.3ns"],
    "host.cpu.poll_cost": ["0ns"],
    "host.cpu.mmio_latency": ["1ns"],
    "host.cpu.blueflame": ["false"],
}

LINK_FAULTS = {
    "link.loss": [0.01],
    "link.bit_error_rate": [1e-7, 1e-6],
    "link.duplication": [0.02, 0.3],
    "link.skew": ["1ps", "30ns", "700ns"],
    "link.mean_time_up": ["20us", "100us"],
}

TCP_CHOICES = {
    "link.loss": [0.02],
    "link.skew": ["2us"],
    "link.duplication": [0.05],
    "host.cpu.cores": [1, 3],
    "host.tcp.congestion_control": ["reno", "cubic"],
    "host.tcp.mtu": [1500],
    "host.tcp.receive_buffer": ["32KiB"],
    "host.tcp.cost_scale": [0, 0.1],
    **{f"host.tcp.{key}": ["false"] for key in ("tso", "gro", "rack", "flow_steering")},
}


def random_settings(draw, nodes):
    settings = [f"sim.seed={draw.randrange(1 << 30)}"]
    for node in range(nodes):
        share = draw.choice([0, 0.1, 0.3])
        for key, values in NODE_CHOICES.items():
            if draw.random() < share:
                settings.append(f"node.{node}.{key}={draw.choice(values)}")
        if draw.random() < 0.5:
            settings += [f"node.{node}.nim.pfc.xoff=8KiB", f"node.{node}.nim.pfc.xon=4KiB"]
    settings += draw.choice([[], [], ["link.rate=100Gbps"], ["link.rate=333Gbps"]])
    instant = ["link.delay=1ps", "link.mac_pcs_delay=0ns", "link.fec_delay=0ns"]
    return settings + draw.choice([[], [], ["link.length=97m"], instant])


def random_flow(draw, name, lossy):
    op = draw.choice(["write", "read", "send"])
    size = draw.choice([0, 1, 63, 200, 1025, 4096, 9001, 40000])
    qps = draw.choice([1, 1, 2, 5])
    depth = draw.choice([1, 3, 64])
    keys = {
        "op": op,
        "size": size,
        "qps": qps,
        "depth": depth,
        "count": draw.randint(qps, 12 if size > 9000 else 60),
        "threads": draw.randint(1, qps),
        "batch": draw.randint(1, min(depth, 9)),
        "mtu": draw.choice([256, 1024, 4096]),
        "priority": draw.choice([0, 3, 3, 7]),
        "port": draw.choice([0, 0, 1]),
        "start_psn": draw.choice([0, 0xFFFFF0]),
        "inline": op != "read" and size <= 200 and draw.random() < 0.5,
        "ip_version": draw.choice([4, 6]),
        "timeout": 3 if lossy else 14,
    }
    keys.update(draw.choice([{}, {}, {"vlan": 7}, {"interval": "301ns"}, {"start": "2.5us"}]))
    if op == "read":
        keys["max_rd_atomic"] = draw.choice([1, 2, 16])
    return draw.choice([flow, flow_back])(name, **keys), keys["count"], size


def random_frames(draw, name):
    return frames(
        name,
        to=draw.choice(["host", "other-port"]),
        port=draw.choice([0, 1]),
        size=draw.choice([64, 133, 1500, 9000]),
        count=draw.randint(1, 300),
        priority=draw.choice([0, 5]),
        obey_pause=draw.random() < 0.7,
    )


def random_fault(draw, name):
    action = draw.choice(["drop", "corrupt", "duplicate", "delay", "link-down"])
    keys = {"action": action, "from": draw.randrange(2)}
    if action == "link-down":
        return fault(name, start=f"{draw.randrange(9000)}ns", duration="1.5us", **keys)
    if action in ("duplicate", "delay"):
        keys["delay"] = draw.choice(["auto", "1ps", "333ns", "40us"])
    keys.update(draw.choice([{}, {}, {"psn": 2}, {"opcode": 17}, {"frame": "pfc"}]))
    return fault(name, occurrence=draw.choice([1, 2, 9]), count=draw.choice([1, 3]), **keys)


def without(report, *keys):
    return {key: value for key, value in report.items() if key not in keys}


def cycle_accounts(tree):
    for name, below in tree.items():
        if isinstance(below, dict):
            yield from [below] if name == "cycles" else cycle_accounts(below)


def same_in_every_mode(simulate, scenario, settings):
    def run(*more, **options):
        return simulate(scenario, *settings, *more, exit_code=None, **options)

    report = run()
    assert run(flags=["--pcap", "out.pcap"]) == report
    expected = without(report, "provenance")
    assert without(run("sim.clocking=every-cycle"), "provenance") == expected
    assert without(run("sim.payload=virtual"), "provenance") == expected
    for node in report["nodes"].values():
        assert len({sum(unit.values()) for unit in cycle_accounts(node["nim"])}) == 1
    assert report["data_check"]["mismatches"] == 0
    return report


@pytest.mark.parametrize("seed", SEEDS)
def test_random_flows(simulate, seed):
    draw = random.Random(seed)
    lossy = draw.random() < 0.4
    flows = {name: random_flow(draw, name, lossy) for name in "abcd"[: draw.randint(1, 4)]}
    settings = random_settings(draw, 2) + (["link.loss=0.02"] if lossy else [])
    report = same_in_every_mode(simulate, "".join(text for text, _, _ in flows.values()), settings)
    assert report["unfinished"] == []
    if not lossy:
        assert report["totals"]["drops"] == report["totals"]["retransmitted_packets"] == 0
    for name, (_, count, size) in flows.items():
        measured = report["flows"][name]
        # A starved module can be slower than the short timeout of a lossy run.
        if not lossy or "RETRY_EXC_ERR" not in measured["errors"]:
            assert (measured["messages_completed"], measured["bytes"]) == (count, count * size)
    if report["status"] == "passed":
        sent = sum(count * size for _, count, size in flows.values())
        assert report["data_check"]["bytes_checked"] == sent


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 2])
def test_random_flows_with_faults(simulate, seed):
    draw = random.Random(f"faults {seed}")
    flows = {name: random_flow(draw, name, lossy=True) for name in "abc"[: draw.randint(1, 3)]}
    scenario = "".join(text for text, _, _ in flows.values())
    scenario += "".join(random_fault(draw, name) for name in "xyz"[: draw.randint(0, 3)])
    settings = random_settings(draw, 2) + ["link.mean_time_down=3us"]
    for key, values in LINK_FAULTS.items():
        if draw.random() < 0.4:
            settings.append(f"{key}={draw.choice(values)}")
    report = same_in_every_mode(simulate, scenario, settings)
    assert report["unfinished"] == []
    for name, (_, count, size) in flows.items():
        measured = report["flows"][name]
        if "RETRY_EXC_ERR" not in measured["errors"]:
            assert (measured["messages_completed"], measured["bytes"]) == (count, count * size)


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 3])
def test_random_frames(simulate, seed):
    draw = random.Random(seed)
    scenario = TESTER + "".join(random_frames(draw, name) for name in "abc"[: draw.randint(1, 3)])
    report = same_in_every_mode(simulate, scenario, random_settings(draw, 1))
    assert report["status"] == "passed"
    missing = sum(measured["frames_dropped"] for measured in report["workloads"].values())
    assert missing == report["totals"]["drops"]


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 4])
def test_random_tcp(simulate, seed):
    draw = random.Random(f"tcp {seed}")
    size, tcp = draw.choice([1, 999, 9001, 150_000]), {"transport": "tcp"}
    scenario = flow(size=size, count=6, qps=draw.randint(1, 3), **tcp) + draw.choice([
        flow_back(count=1, size=size, timeout=3),
        poisson("p", count=6, size=size, handshake=draw.random() < 0.5, **tcp),
        table("workload", kind="allreduce", size=4 * size, threads=2, **tcp),
        table("workload", kind="nvmeof", count=6, block_size=16384, read_share=0.5, **tcp),
    ])
    # A grant must hold a jumbo frame. The timers are short, since every cycle of them is run.
    settings = [each for each in random_settings(draw, 2) if "egress.grant=" not in each]
    settings += [f"host.tcp.{key}=50us" for key in ("min_rto", "probe_slack", "delayed_ack")]
    settings += [f"{key}={draw.choice(values)}" for key, values in TCP_CHOICES.items()
                 if draw.random() < 0.4]
    report = same_in_every_mode(simulate, scenario, settings)
    assert report["unfinished"] == [] and report["flows"]["f"]["bytes"] == 6 * size


@pytest.mark.parametrize("limit", ["1us", "7.777us", "30us"])
def test_a_run_that_is_cut_short(simulate, limit):
    settings = [f"sim.limit={limit}", "node.1.host.pcie.lanes=4"]
    report = same_in_every_mode(simulate, flow() + flow_back(op="read"), settings)
    assert report["status"] == "limit"


def test_a_run_that_is_cut_short_with_frames_held_back(simulate):
    scenario = flow() + fault(action="delay", delay="1ms")
    report = same_in_every_mode(simulate, scenario, ["sim.limit=7.777us", "link.skew=1us"])
    assert any("cable0: frames on their way" in line for line in report["unfinished"])


def test_the_datasheet_scenarios(simulate, source_dir):
    for path in sorted((source_dir / "configs" / "datasheet").glob("*.toml")):
        assert same_in_every_mode(simulate, path, [])["status"] == "passed"


def test_every_cycle_really_runs_every_cycle(simulate):
    report = simulate(flow(count=1), "sim.clocking=every-cycle")
    clocked_blocks = 2 * 8
    assert report["provenance"]["wake_ups"] >= clocked_blocks * report["sim_time_ns"]
