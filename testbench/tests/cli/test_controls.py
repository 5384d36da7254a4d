"""HPCC, TIMELY and NSCC in whole runs, against other simulators' results and closed forms."""

import pytest
from scenario_text import flow

STAR = 'sim.payload = "virtual"\ntopology = {kind = "star", nodes = 2}\n'


@pytest.fixture
def matched(simulate, source_dir):
    return lambda name, *more: simulate(source_dir / f"configs/validation/{name}.toml", *more)


@pytest.mark.parametrize("algorithm, overhead, ns3_overhead, ns3_us, ns3_queue", [
    ("hpcc", 138, 90, 3700, 56e3),
    ("timely", 94, 56, 3989, 1593e3),
])
def test_against_ns3(matched, algorithm, overhead, ns3_overhead, ns3_us, ns3_queue):
    # That simulator's windows and rounds allow for no fetch.
    report = matched(f"{algorithm}-incast-2", "nim.cc.fetch_delay=0ns")
    headers = (1 + overhead / 1024) / (1 + ns3_overhead / 1000)
    last_us = report["flows"]["incast"]["completion_time_ns"]["max"] / 1e3
    assert last_us == pytest.approx(ns3_us * headers, rel=0.1)
    assert report["totals"]["switch_peak_queue_bytes"] == pytest.approx(ns3_queue, rel=0.25)


def test_nscc_against_htsim(matched):
    report = matched("nscc-incast")
    assert report["sim_time_ns"] == pytest.approx(354.4e3, rel=0.05)
    assert report["totals"]["trims"] == pytest.approx(1010, rel=0.15)
    assert report["totals"]["retransmitted_packets"] == report["totals"]["trims"]


@pytest.mark.parametrize("algorithm, topology, share, overhead", [
    ("hpcc", "", 1, 138),
    ("hpcc", STAR, 0.95, 138),
    ("timely", STAR, 1, 94),
    ("nscc", STAR, 1, 94),
], ids=["hpcc with no switch", "hpcc", "timely", "nscc"])
def test_one_flow_gets_its_share_of_the_line(simulate, algorithm, topology, share, overhead):
    report = simulate(topology + flow(count=10), f"nim.cc.algorithm={algorithm}", "sim.warmup=50us")
    line = 400 * 4096 / (4096 + overhead)
    assert report["flows"]["f"]["goodput_gbps"] == pytest.approx(line * share, rel=0.015)
