"""Selective repeat under each kind of workload, and what scenarios and reports say of it."""

import json
import re

import pytest
from scenario_text import TESTER, failure, fault, flow, frames, poisson, table, trace

SELECTIVE = 'nim.rdma.recovery = "selective"\n'
VIRTUAL = 'sim.payload = "virtual"\n'
STAR = 'topology = {kind = "star", nodes = 4}\n'
TIERS = 'topology = {kind = "leaf-spine", nodes = 4, leaves = 2, spines = 2}\n'
INCAST = VIRTUAL + STAR + flow(from_="1-3", to=0, count=1)
ROWS = "time_ns,from,to,qp,op,size\n" + "".join(
    f"0,0,2,{1 + row % 2},{('write', 'send', 'read', 'write_imm')[row % 7 % 4]},{9000 + row}\n"
    for row in range(60)
)


def workload(kind, **keys):
    return table("workload", name="f", kind=kind, **keys)


def cycling(op):
    return flow(to=2, op=op, size="16KiB", count=64, depth=4, working_set="128KiB",
                **({"recv_depth": 8} if op == "send" else {}))


WORKLOADS = {
    "write": cycling("write"),
    "read": cycling("read"),
    "send": cycling("send"),
    "atomics": flow(to=2, op="fetch_add", count=100),
    "trace": trace(),
    "poisson": poisson(op="send", size="20KiB", count=10, qps=1),
    "allreduce": workload("allreduce", size="256KiB", slice="16KiB", slots=2),
    "alltoall": workload("alltoall", size="256KiB", slice="16KiB", slots=2),
    "graph": workload("graph", **{"model.layers": 1, "model.hidden": 64, "model.sequence": 128,
                                  "model.tensor_parallel": 2, "model.data_parallel": 2}),
    "nvmeof": workload("nvmeof", targets="2", count=40, queue_depth=8, block_size="16KiB",
                       read_share=0.5, in_capsule_size="16KiB"),
    "cameras": workload("cameras", width=400, height=200, frames=3, frame_rate="1kHz",
                        ring_time="4ms"),
}


@pytest.mark.parametrize("kind", WORKLOADS)
def test_every_byte_arrives_under_loss_and_spraying(simulate, write, kind):
    write("trace.csv", ROWS)
    report = simulate(SELECTIVE + TIERS + WORKLOADS[kind], "link.loss=0.02", "nim.multipath=spray",
                      "uplink.delay_step=1us", "nim.pfc.enabled=false")
    assert report["data_check"]["bytes_checked"] > 0 == report["data_check"]["mismatches"]
    assert report["totals"]["retransmitted_packets"] > 0 == report["totals"]["timeouts"]


def test_trimming_takes_the_place_of_drops_and_pauses(simulate, nimsim):
    report = simulate(SELECTIVE + INCAST, "switch.trimming=true", "nim.cc.algorithm=nscc")
    totals = report["totals"]
    assert totals["trims"] == report["nodes"]["0"]["nim"]["rdma"]["trimmed_packets"] > 0
    assert 0 <= totals["retransmitted_packets"] - totals["trims"] <= totals["probes"]
    assert totals["drops"] == totals["pfc_pauses"] == 0
    summary = nimsim("run", "scenario.toml", "--set", "switch.trimming=true").stdout
    assert re.search(r"trimmed in switches +[1-9]", summary)


def test_a_context_is_priced_in_each_entry_of_the_cache(simulate):
    plain, selective, lossy = (
        simulate(flow(size=64, count=1), *settings)["nodes"]["0"]["area"]
        for settings in ([], ["nim.rdma.recovery=selective"], ["nim.pfc.enabled=false"]))
    added = 12 + 2 * (32 + 24 + 512 * 4 // 8)
    assert (plain["qp_context_bytes"], selective["qp_context_bytes"]) == (256, 256 + added)
    assert selective["sram_bytes"] - plain["sram_bytes"] == 4096 * added
    assert lossy["sram_by_block_bytes"]["ingress"] == 2 * (32768 + 9216)


@pytest.mark.parametrize("settings, message", [
    (["node.2.nim.rdma.recovery=selective"], "but 0 and 2 differ"),
    (["node.0.nim.rdma.recovery=selective"], "but 0 and 1 differ"),
    (["nim.cc.algorithm=hpcc", "switch.telemetry=false"], "from nothing else"),
    (["nim.cc.algorithm=hpcc", "nim.egress.grant=4224"], "(4226B with its delivery headers"),
    (["nim.cc.algorithm=hpcc", "switch.max_frame=4229"], "(4230B, from its mtu)"),
    (["nim.multipath=reps", "nim.ingress.max_frame=4185"], "(4186B, from its mtu)"),
    (["nim.rdma.recovery=selective", "flow.f.qps=1000", "nim.dram.size=1MiB"], "QPs x 896 B"),
    (["nim.rdma.recovery=selective", "nim.rdma.bitmap=32768", "nim.rdma.context=host"],
     "nim.dma.write_buffer"),
])
def test_what_cannot_work_is_refused(nimsim, write, settings, message):
    result = nimsim("run", write("a.toml", INCAST), *(f"--set={each}" for each in settings))
    assert result.returncode == 2 and message in result.stderr


@pytest.mark.parametrize("settings, message", [
    (["switch.trimming=true"], "switch.trimming has no effect"),
    (["switch.trim_queue=1MiB"], "switch.trimming is false"),
    (["switch.queue_limit=1MiB"], "PFC covers every priority"),
    (["nim.rdma.bitmap=64"], "nim.rdma.bitmap has no effect"),
    (["nim.entropies=8"], "nim.entropies has no effect"),
    (["nim.rdma.recovery=selective", "nim.reorder.mode=off"], "nim.reorder.mode has no effect"),
    (["nim.multipath=spray", "nim.reorder.mode=off"], "makes it go back N"),
    (["nim.multipath=spray", "nim.cc.algorithm=hpcc"], "records of one path"),
])
def test_what_is_idle_or_unwise_is_warned_of(simulate, settings, message):
    warnings = simulate(INCAST, "flow.f.size=64", *settings)["warnings"]
    [warning] = [each for each in warnings if "has one path between nodes" not in each]
    assert message in warning


FAR = VIRTUAL + 'link.delay = "5us"\n'


@pytest.mark.parametrize("scenario, cause, to_try", [
    (SELECTIVE + "nim.rdma.bitmap = 32\n" + FAR + flow(count=1), "bitmap", "nim.rdma.bitmap=64"),
    ('nim.cc = {algorithm = "nscc", nscc.max_window = 0.25}\n' + FAR + flow(count=1),
     "NSCC's window", "nim.cc.nscc.max_window=0.5"),
    ('nim.cc = {algorithm = "hpcc", hpcc.eta = 0.4}\n' + VIRTUAL + STAR + flow(count=2),
     "HPCC's", "nim.cc.hpcc.eta=1"),
    (SELECTIVE + 'nim.rdma.least_probe_wait = "100us"\n' + flow(size=64, count=1) + fault(),
     "the silence before probes", "nim.rdma.least_probe_wait=50us"),
])
def test_the_bottleneck_names_what_then_helps(simulate, scenario, cause, to_try):
    before = simulate(scenario)["flows"]["f"]
    assert cause in before["bottleneck"]["cause"] and before["bottleneck"]["try"] == [to_try]
    after = simulate(scenario, to_try)["flows"]["f"]
    assert after["completion_time_ns"]["max"] < 0.7 * before["completion_time_ns"]["max"]


def test_a_failure_is_offered_other_transports_and_each_is_quicker_than_the_last(simulate):
    scenario = VIRTUAL + TIERS + flow(to=2, size="64KiB", count=8, qps=8)
    scenario += failure(link=["leaf0", "spine0"], at="3us")
    steps = ["nim.rdma.adaptive_retransmission=true", "nim.rdma.recovery=selective",
             "nim.multipath=reps"]
    plain, probing, moving = (simulate(scenario, *each)["flows"]["f"]
                              for each in ([], steps[:1], steps[1:]))
    assert plain["bottleneck"]["keys"][-3:] == [step.split("=")[0] for step in steps]
    # The timeout is 67 ms, and routing converges after 10.
    times = [each["completion_time_ns"]["max"] for each in (plain, probing, moving)]
    assert times[0] > 67e6 > times[1] > 10e6 > 10 * times[2]


def test_a_window_that_is_full_of_lost_packets_is_laid_to_the_failure(simulate):
    scenario = VIRTUAL + TIERS + flow(to=2, size="1MiB", count=1)
    scenario += failure(link=["node0", "leaf0"], at="3us", until="1ms")
    found = simulate(scenario, "nim.cc.algorithm=hpcc")["flows"]["f"]["bottleneck"]
    assert found["keys"][0] == "failure.x.until"


def test_a_testers_frames_are_not_taken_for_resends(simulate):
    found = simulate(SELECTIVE + TESTER + frames(count=100, to="host"))["workloads"]["f"]
    assert not any("resending" in charge["cause"] for charge in found["bottleneck"]["time"])


@pytest.mark.parametrize("action", ["drop", "corrupt"])
def test_a_fault_can_take_the_only_receipt(simulate, action):
    hit = fault(from_=1, frame="receipt", action=action)
    report = simulate(SELECTIVE + flow(size="32KiB", count=1) + hit)
    assert report["faults"]["x"]["frames_hit"] == report["totals"]["drops"] == 1
    assert report["totals"]["timeouts"] == 0


def test_a_study_can_name_its_points_and_leave_a_key_alone(nimsim, write, tmp_path):
    study = flow(size=64, count=1) + table("vary", key="label", values=["old", "new"])
    study += table("vary", key="nim.rdma.recovery", values=["unchanged", "selective"],
                   together=True)
    study += table("vary", key="nim.rdma.bitmap", values=["unchanged", "8"], together=True)
    metric = "nodes.0.area.qp_context_bytes"
    result = nimsim("sweep", write("a.toml", study), "--out=out", f"--metric={metric}")
    assert result.returncode == 0 and "Warning" not in result.stdout
    points = json.loads((tmp_path / "out/summary.json").read_text())["points"]
    assert [(point["values"][0]["text"], point["metrics"][metric]["mean"]) for point in points] == [
        ("old", 256), ("new", 256 + 12 + 2 * (32 + 24 + 4))]
