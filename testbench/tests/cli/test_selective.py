"""Selective repeat, probes, multipath and a reorder buffer that learns, against closed forms."""

import pytest
from scenario_text import failure, fault, flow, flow_back
from test_repeatability import same_in_every_mode

SELECTIVE = "nim.rdma.recovery=selective"
PROBES = "nim.rdma.adaptive_retransmission=true"
VIRTUAL = "sim.payload=virtual"
OPS = ["write", "send", "read"]
MIB = 1 << 20
# On the wire: RoCEv2's 82 B, the delivery header's 12, and a RETH or a SEND's offset.
OVERHEAD = {"write": 82 + 12 + 16, "send": 82 + 12 + 4, "read": 82 + 12}
TWO_LEAVES = ["topology.kind=leaf-spine", "topology.spines=4", "uplink.rate=100Gbps"]


def goodput(report):
    return report["flows"]["f"]["goodput_gbps"]


def rdma(report, node):
    return report["nodes"][str(node)]["nim"]["rdma"]


def slowest_us(report):
    return report["flows"]["f"]["completion_time_ns"]["max"] / 1000


@pytest.mark.parametrize("op", OPS)
def test_headers_alone_set_the_goodput_of_a_clean_link(simulate, op):
    report = simulate(flow(op=op, count=60), SELECTIVE, VIRTUAL, "sim.warmup=20us")
    assert goodput(report) == pytest.approx(400 * 4096 / (4096 + OVERHEAD[op]), rel=0.001)
    assert report["totals"]["retransmitted_packets"] == 0


@pytest.mark.parametrize("op", OPS)
def test_one_percent_loss_costs_little_more_than_the_lost_packets(simulate, op):
    settings = [SELECTIVE, VIRTUAL, "link.loss=0.01", "nim.pfc.enabled=false"]
    report = simulate(flow(op=op, count=100), *settings)
    assert report["data_check"] == {"bytes_checked": 100 * MIB, "mismatches": 0}
    assert goodput(report) >= 370
    sender, receiver = ("1", "0") if op == "read" else ("0", "1")
    lost = (report["nodes"][sender]["port0"]["tx_packets_phy"]
            - report["nodes"][receiver]["port0"]["rx_packets_phy"])
    assert 200 < lost <= report["totals"]["retransmitted_packets"] <= 1.2 * lost
    assert report["totals"]["naks"] == report["totals"]["timeouts"] == 0
    # Early data goes to memory, so the buffer holds only the ends of a message or two.
    assert rdma(report, receiver)["reorder"]["peak_bytes"] <= 4 * 128


def test_sends_are_placed_beyond_the_window_of_fetched_receives(simulate):
    # A repair takes 10 us, in which 120 messages come, and `wqe_window` holds 32 receives.
    settings = [SELECTIVE, VIRTUAL, "link.loss=0.002", "link.delay=2us", "nim.reorder.size=128KiB"]
    report = simulate(flow(op="send", size=4096, count=5000, depth=512, recv_depth=2048), *settings)
    assert report["totals"]["reorder_overflows"] == 0 < report["totals"]["retransmitted_packets"]


@pytest.mark.parametrize("op", ["read", "fetch_add"])
def test_many_lost_tails_do_not_stretch_the_wait_to_a_timeout(simulate, op):
    report = simulate(flow(op=op, size=8, count=3000), PROBES, "link.loss=0.06", "link.delay=2us")
    assert report["totals"]["timeouts"] == 0 < report["totals"]["probes"]


@pytest.mark.parametrize("op", OPS)
def test_a_path_that_is_slower_than_was_said_is_soon_probed_no_more(simulate, op):
    settings = [PROBES, "link.delay=50us", "nim.cc.base_rtt=1us"]
    report = simulate(flow(op=op, size=64, count=100, depth=1), *settings)
    # From 4 us, five doublings pass 100 us.
    assert 0 < report["totals"]["probes"] <= 5


@pytest.mark.parametrize("op", OPS)
def test_skew_is_not_taken_for_loss(simulate, op):
    report = simulate(flow(op=op, count=40), SELECTIVE, VIRTUAL, "link.skew=8us")
    assert goodput(report) >= 370
    assert report["totals"]["retransmitted_packets"] < 0.01 * 40 * 256


def test_the_bitmap_bounds_what_is_under_way(simulate):
    settings = [SELECTIVE, VIRTUAL, "link.delay=50us", "nim.rdma.bitmap=64"]
    # 64 packets in each round trip, which the modules and PCIe lengthen by about 2 us.
    expected = 64 * 4096 * 8 / 102_000
    assert goodput(simulate(flow(count=20), *settings)) == pytest.approx(expected, rel=0.02)


def test_a_bitmap_that_only_losses_fill_is_the_bottleneck(simulate):
    report = simulate(flow(count=100), SELECTIVE, VIRTUAL, "link.loss=0.01", "link.delay=10us")
    assert report["flows"]["f"]["bottleneck"]["keys"][0].endswith("nim.rdma.bitmap")


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize("recovery", [PROBES, SELECTIVE])
@pytest.mark.parametrize("lost_from", [0, 1])
def test_a_lost_tail_costs_a_few_round_trips(simulate, op, recovery, lost_from):
    scenario = flow(op=op, size=64, count=1) + fault(from_=lost_from)
    assert slowest_us(simulate(scenario)) > 67_000
    report = simulate(scenario, recovery)
    assert report["totals"]["drops"] == 1
    assert slowest_us(report) < 12


@pytest.mark.parametrize("recovery", [PROBES, SELECTIVE])
def test_probes_give_a_dead_peer_no_less_time(simulate, recovery):
    report = simulate(flow(size=64, count=1, retry_cnt=2), recovery, "link.loss=1", exit_code=1)
    assert report["flows"]["f"]["errors"] == {"RETRY_EXC_ERR": 1}
    assert slowest_us(report) == pytest.approx(3 * 4.096 * 2**14, rel=0.001)
    assert report["totals"]["retransmitted_packets"] < 60


@pytest.mark.parametrize("keys, recovery", [
    ({"count": 60}, []),
    ({"size": 16384, "count": 3000, "depth": 4}, [PROBES]),
], ids=["timeouts", "probes"])
def test_the_default_buffer_is_no_worse_than_none_under_loss(simulate, keys, recovery):
    def time_us(*more):
        """Less the timeouts, which chance alone gives to one run or the other."""
        settings = [VIRTUAL, "link.loss=0.01", *recovery, *more]
        reports = [simulate(flow(timeout=5, **keys), *settings, f"sim.seed={seed}")
                   for seed in range(1, 4)]
        return sum(slowest_us(each) - 131.072 * each["totals"]["timeouts"] for each in reports)

    assert time_us() <= 1.03 * time_us("nim.reorder.mode=off")


def test_skew_that_overflows_the_buffer_is_not_taken_for_loss(simulate):
    learning, fixed = (
        goodput(simulate(flow(count=40, timeout=5), VIRTUAL, "link.skew=24us", setting))
        for setting in ("nim.reorder.learns=true", "nim.reorder.learns=false"))
    assert learning > 0.85 * fixed


def test_a_buffer_that_has_learnt_loss_learns_reordering_again(simulate):
    losses = "".join(fault(f"lost{n}", psn=200 * n) for n in range(1, 7))
    late = "".join(fault(f"late{n}", action="delay", psn=200 * n, delay="1us") for n in (8, 9, 10))
    report = simulate(flow(count=10) + losses + late, VIRTUAL)
    assert report["totals"]["naks"] == 6 + 1


@pytest.mark.parametrize("multipath", ["spray", "reps"])
@pytest.mark.parametrize("recovery", ["go-back-n", "selective"])
def test_one_qp_fills_four_slow_paths(simulate, multipath, recovery):
    settings = [*TWO_LEAVES, VIRTUAL, f"nim.rdma.recovery={recovery}", "nim.entropies=4096",
                "nim.cc.algorithm=nscc"]
    assert goodput(simulate(flow(count=10), *settings)) < 100
    assert goodput(simulate(flow(count=10), *settings, f"nim.multipath={multipath}")) > 300


def test_reps_leaves_a_failed_path_and_spraying_does_not(simulate):
    scenario = flow(count=20) + failure(link=["leaf0", "spine0"], at="20us")
    settings = ["topology.kind=leaf-spine", "topology.spines=4", VIRTUAL, SELECTIVE]
    sprayed, recycled = (simulate(scenario, *settings, f"nim.multipath={mode}")["totals"]
                         for mode in ("spray", "reps"))
    assert sprayed["retransmitted_packets"] > 20 * 256 / 8
    assert recycled["retransmitted_packets"] < sprayed["retransmitted_packets"] / 5


@pytest.mark.parametrize("spine", range(4))
def test_reps_leaves_the_one_path_that_a_quiet_qp_knows(simulate, spine):
    scenario = flow(size=64, count=40, depth=1)
    scenario += failure(link=["leaf0", f"spine{spine}"], at="50us")
    settings = ["topology.kind=leaf-spine", "topology.spines=4", SELECTIVE, "nim.multipath=reps"]
    # Routes take 10 ms to converge.
    assert slowest_us(simulate(scenario, *settings)) < 1000


@pytest.mark.parametrize("seed", range(3))
def test_probes_get_past_half_the_paths_failing(simulate, seed):
    scenario = flow(size=65536, count=20, depth=1) + failure(link=["leaf0", "spine0"], at="0us")
    settings = ["topology.kind=leaf-spine", "topology.spines=2", "topology.convergence=1s"]
    report = simulate(scenario, *settings, SELECTIVE, "nim.multipath=spray", f"sim.seed={seed}")
    assert report["totals"]["timeouts"] == 0 < report["totals"]["probes"]


@pytest.mark.parametrize("settings, message", [
    (["topology.kind=star"], "this topology has one path"),
    ([*TWO_LEAVES, "topology.routing=per-packet"], "here the switches do"),
])
def test_multipath_that_can_choose_no_path_is_warned_of(simulate, settings, message):
    [warning] = simulate(flow(size=8, count=1), "nim.multipath=reps", *settings)["warnings"]
    assert message in warning


def test_sends_that_overflow_the_reorder_buffer_name_it(simulate):
    scenario = flow(op="send", srq=True, count=10)
    report = simulate(scenario, SELECTIVE, VIRTUAL, "link.loss=0.01", "link.delay=5us")
    assert report["flows"]["f"]["bottleneck"]["keys"][0].endswith("nim.reorder.size")


def test_the_checker_keeps_a_nak_that_came_as_a_step_back_looked_like_probes(simulate):
    settings = [PROBES, VIRTUAL, "sim.seed=176", "link.loss=0.01", "link.skew=2us",
                "link.delay=10ns", "nim.cc.algorithm=nscc", "topology.kind=star",
                "topology.nodes=5"]
    report = simulate(flow(from_="1-4", to=0, size=64, count=3000, mtu=1024), *settings)
    assert report["protocol_check"]["violations"] == 0 < report["totals"]["probes"]


def test_state_counts_in_the_context_the_cache_and_its_misses(simulate):
    scenario = "nim.rdma.qp_cache = 8\n" + flow(size=8, count=400, qps=200, threads=20)
    plain, selective = (simulate(scenario, *settings) for settings in ([], [SELECTIVE]))
    context = 256 + 12 + 2 * (32 + 24 + 512 // 2)
    stored = 14 * 64
    assert rdma(selective, 0)["context_bytes"] - rdma(plain, 0)["context_bytes"] == \
        rdma(plain, 0)["qps"] * (stored - 256)
    sram = [report["nodes"]["0"]["area"]["sram_bytes"] for report in (plain, selective)]
    assert sram[1] - sram[0] == 8 * (context - 256)
    assert slowest_us(selective) > slowest_us(plain)


@pytest.mark.parametrize("settings", [
    [PROBES],
    ["nim.cc.algorithm=hpcc", "topology.kind=star", PROBES],
    [SELECTIVE, "nim.rdma.qp_cache=1", "nim.rdma.bitmap=16"],
    [SELECTIVE, *TWO_LEAVES, "nim.multipath=reps", "nim.cc.algorithm=nscc", "switch.trimming=true",
     "switch.trim_queue=16KiB"],
], ids=["probes", "hpcc", "selective", "trimming"])
def test_clocking_and_payload_mode_change_nothing(simulate, settings):
    keys = {"size": 30_000, "count": 6, "qps": 2, "mtu": 1024, "timeout": 5}
    scenario = flow("w", **keys) + flow("r", op="read", **keys)
    scenario += flow_back("s", op="send", **keys) + flow("a", op="fetch_add", count=10, timeout=5)
    faults = ["link.skew=500ns", "link.loss=0.005"]
    report = same_in_every_mode(simulate, scenario, faults + settings)
    assert report["status"] == "passed"
