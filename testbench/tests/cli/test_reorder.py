"""The reorder engine over a link with skew, held against closed forms."""

import pytest
from scenario_text import fault, flow, flow_back
from test_repeatability import same_in_every_mode

MODES = ["off", "buffer", "direct-placement"]
OPS = ["write", "read", "send"]
MIB = 1 << 20
# A packet of 4 KiB: its time on the wire at 400 Gb/s, and its cells in the reorder buffer.
PACKET_NS = 4178 * 8 / 400
PACKET_ROOM = 33 * 128
LINE_GOODPUT = 392.15


@pytest.fixture
def study(simulate, source_dir):
    def run(*settings, count=100):
        path = source_dir / "configs/studies/reorder.toml"
        report = simulate(path, f"flow.f.count={count}", *settings)
        assert report["data_check"] == {"bytes_checked": count * MIB, "mismatches": 0}
        return report

    return run


def goodput(report):
    return report["flows"]["f"]["goodput_gbps"]


def reorder(report, op="write"):
    return report["nodes"]["0" if op == "read" else "1"]["nim"]["rdma"]["reorder"]


def recoveries(report):
    return report["totals"]["naks"] + report["totals"]["retransmitted_packets"]


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize("mode", MODES[1:])
def test_the_default_buffer_hides_8_us_of_skew(study, op, mode):
    report = study("link.skew=8us", f"flow.f.op={op}", f"nim.reorder.mode={mode}")
    assert recoveries(report) == 0
    assert goodput(report) >= 385
    held = reorder(report, op)
    assert held["held_packets"] > 0.8 * 100 * 256
    assert (held["placed_packets"] > 0) == (mode == "direct-placement" and op != "send")


@pytest.mark.parametrize("op", OPS)
def test_128_kib_overflows_and_still_delivers_every_byte(study, op):
    report = study("link.skew=8us", "nim.reorder.size=128KiB", f"flow.f.op={op}", count=10)
    assert reorder(report, op)["overflows"] > 0
    assert reorder(report, op)["peak_bytes"] <= 128 * 1024
    assert report["totals"]["retransmitted_packets"] > 0


@pytest.mark.parametrize("op", OPS)
def test_go_back_n_collapses(study, op):
    report = study("link.skew=8us", "nim.reorder.mode=off", f"flow.f.op={op}", count=2)
    assert goodput(report) < LINE_GOODPUT / 10
    assert reorder(report, op)["held_packets"] == 0


@pytest.mark.parametrize("kib", [256, 512])
@pytest.mark.parametrize("margin, overflows", [(-2, False), (2, True)])
def test_one_late_packet_is_covered_until_the_buffer_is_full(simulate, kib, margin, overflows):
    packets = kib * 1024 // PACKET_ROOM + margin
    late = fault(action="delay", psn=300, delay=f"{round((packets + 1) * PACKET_NS)}ns")
    report = simulate(flow(count=3) + late, f"nim.reorder.size={kib}KiB")
    assert report["totals"]["naks"] == overflows


def test_placed_reads_need_one_cell_for_each_packet(study):
    settings = ["flow.f.op=read", "nim.reorder.mode=direct-placement", "nim.reorder.size=16KiB"]
    assert recoveries(study(*settings, count=20)) == 0


def test_bytes_that_are_placed_twice_count_once(study):
    lossy = ["link.skew=0ns", "link.loss=0.005", "nim.reorder.mode=direct-placement",
             "nim.reorder.learns=false"]
    whole = study(*lossy)
    assert reorder(whole)["gap_timeouts"] > 50
    late = study(*lossy, f"sim.warmup={int(whole['sim_time_ns'] / 2)}ns")
    assert goodput(late) == pytest.approx(goodput(whole), rel=0.2)


def test_a_late_packet_costs_go_back_n_one_round_trip(study):
    late = ["link.skew=1us", "link.skew_share=0.002", "link.delay=10us", "nim.reorder.mode=off"]
    report = study(*late, count=300)
    # A packet is overtaken only if it is later than one packet's time.
    share = 0.002 * (1 - PACKET_NS / 1000)
    window = (20_000 + 1300) / PACKET_NS
    assert goodput(report) == pytest.approx(LINE_GOODPUT / (1 + share * window), rel=0.08)


@pytest.mark.parametrize("op", OPS)
def test_a_slow_host_causes_no_gap_timeout(study, op):
    slow = ["node.{}.host.memory.bandwidth=10Gbps".format(0 if op == "read" else 1)]
    report = study(*slow, "link.skew=2us", "flow.f.timeout=14", f"flow.f.op={op}", count=4)
    assert reorder(report, op)["held_max_wait_ns"] > 40_000
    assert report["totals"]["pfc_pauses"] > 0
    assert recoveries(report) == 0


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "settings",
    [
        [],
        ["nim.reorder.size=20KiB", "nim.reorder.gap_timeout=1us", "link.duplication=0.02"],
        ["host.memory.bandwidth=40Gbps", "nim.rdma.qp_cache=1", "nim.rdma.input_queue=1"],
    ],
    ids=["defaults", "small", "slow"],
)
def test_clocking_and_payload_mode_change_nothing(simulate, mode, settings):
    keys = {"size": 30_000, "count": 6, "qps": 2, "mtu": 1024, "timeout": 3}
    scenario = flow("w", **keys) + flow("r", op="read", priority=0, **keys)
    scenario += flow_back("s", op="send", **keys) + flow("a", op="fetch_add", count=20, timeout=3)
    faults = ["link.skew=1500ns", "link.loss=0.005", f"nim.reorder.mode={mode}"]
    report = same_in_every_mode(simulate, scenario, faults + settings)
    assert report["status"] == "passed"
    assert (reorder(report)["held_packets"] > 0) == (mode != "off")
