"""TCP against ns-3's recorded figures, and CUBIC against RFC 9438's closed forms."""

import csv
from statistics import mean

import pytest
from scenario_text import fault, flow

# So short that the first window fits in the 64 KiB that a SYN can offer.
MTU, MSS, W_MAX = 576, 524, 120
C, BETA = 0.4, 0.7


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.mark.parametrize("scenario, control, runs, tolerance", [
    ("one-flow", "dctcp", 1, 0.06),
    ("one-flow", "reno", 1, 0.06),
    ("slower-link", "dctcp", 1, 0.01),
    ("slower-link", "reno", 1, 0.01),
    ("incast", "dctcp", 3, 0.1),
    ("loss", "dctcp", 3, 0.15),  # Three runs leave a standard error of 4%.
])
def test_against_ns3(simulate, source_dir, scenario, control, runs, tolerance):
    folder, name = source_dir / "configs/validation", f"tcp-{scenario}"
    wanted = {"scenario": name, "control": control, "rules": "rfc"}
    (ns3,) = (row for row in rows_of(folder / "tcp-ns3.csv") if wanted.items() <= row.items())
    starts = range(1, int(ns3["senders"]) + 1)
    reports = [
        simulate(folder / f"{name}.toml", f"host.tcp.congestion_control={control}",
                 f"sim.seed={run}", *(f"flow.f{n}.start={run * n * n % 11}us" for n in starts))
        for run in range(1, runs + 1)
    ]
    flows = [each for report in reports for each in report["flows"].values()]
    assert [each["bytes"] for each in flows] == [int(ns3["size"])] * runs * len(starts)
    time_us = mean(each["completion_time_ns"]["max"] for each in flows) / 1e3
    assert time_us == pytest.approx(float(ns3["mean_us"]), rel=tolerance)
    resends = mean(report["totals"]["retransmitted_packets"] for report in reports)
    assert resends == pytest.approx(float(ns3["resends"]), rel=0.15)


@pytest.fixture
def windows_after_loss(simulate, tmp_path):
    """Loses the first segment of W_MAX. Gives the window at each round trip from its repair on."""

    def run(round_trip, rounds):
        scenario = flow(transport="tcp", op="send", size=W_MAX * MSS * rounds * 3 // 2, count=1)
        series = tmp_path / "series.csv"
        report = simulate(
            scenario + fault(start=f"{round_trip}s", occurrence=2), "sim.payload=virtual",
            f"link.delay={round_trip / 2}s", f"sim.sample_interval={round_trip}s",
            "host.tcp.congestion_control=cubic", f"host.tcp.mtu={MTU}", "host.tcp.min_rto=1s",
            f"host.tcp.initial_window={W_MAX}", "host.tcp.tso=false", "host.tcp.gro=false",
            "host.tcp.cost_scale=0", "host.tcp.interrupt_interval=0ns", "nim.pfc.enabled=false",
            flags=["--series", series],
        )
        assert report["totals"]["retransmitted_packets"] == 1
        windows = [float(row["value"]) for row in rows_of(series) if row["metric"] == "cwnd_bytes"]
        # The handshake, the first window and the resend take a round trip each. A round's ACKs come
        # together just after a sample, so the next sample shows what they did.
        return [window / MSS for window in windows[4:4 + rounds]]

    return run


def test_cubic_follows_its_curve_over_a_long_round_trip(windows_after_loss):
    k = (W_MAX * (1 - BETA) / C) ** (1 / 3)
    # Up to the plateau at K, and as far again beyond it.
    curve = [C * (n * 0.2 - k) ** 3 + W_MAX for n in range(round(2 * k / 0.2))]
    assert windows_after_loss(0.2, len(curve)) == pytest.approx(curve, rel=0.03)


def test_duplicate_acks_do_not_grow_the_window_before_it_is_cut(windows_after_loss):
    assert windows_after_loss(0.2, 1)[0] == pytest.approx(W_MAX * BETA, abs=1.01)


def test_cubic_keeps_up_with_reno_over_a_short_round_trip(windows_after_loss):
    alpha = 3 * (1 - BETA) / (1 + BETA)
    regained = W_MAX * (1 - BETA) / alpha
    line = [W_MAX + (n - regained) * (alpha if n < regained else 1) for n in range(100)]
    assert windows_after_loss(0.01, len(line)) == pytest.approx(line, rel=0.03)
