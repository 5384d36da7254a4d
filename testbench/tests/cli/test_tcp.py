"""TCP through the module, against tshark, closed forms and published figures."""

import subprocess

import pytest
from captured import fields
from scenario_text import fault, flow, flow_list, poisson, table, trace

MIB = 1 << 20
VIRTUAL = "sim.payload=virtual"
TCP = {"transport": "tcp"}
KINDS = {
    "flow": flow(count=2, qps=2, size=300_000, **TCP),
    "tagged IPv6": flow(count=2, size=300_000, ip_version=6, vlan=7, **TCP),
    "collective": table("workload", kind="allreduce", size=MIB, threads=2, handshake=True, **TCP),
    "poisson": poisson(count=20, size=30_000, handshake=True, **TCP),
    "storage": table("workload", kind="nvmeof", count=12, block_size=65536, read_share=0.5, **TCP),
}
CHECKED = ["-o", "tcp.check_checksum:TRUE", "-o", "ip.check_checksum:TRUE"]


def counters(report, node):
    return report["nodes"][str(node)]["host"]["tcp"]


def tshark(capture, *words):
    command = ["tshark", "-r", capture, *CHECKED, *words]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("kind", KINDS)
def test_tshark_finds_no_fault(simulate, tmp_path, kind):
    report = simulate(KINDS[kind], flags=["--pcap", "out.pcap"])
    capture = tmp_path / "out.pcap"
    good = tshark(capture, "-Y", "tcp.checksum.status == 1").splitlines()
    assert len(good) == counters(report, 0)["out_segs"] + counters(report, 1)["out_segs"]
    faulty = "_ws.malformed || _ws.expert.severity >= warning || tcp.analysis.retransmission"
    assert tshark(capture, "-Y", faulty) == ""


def test_tshark_reads_storage_as_nvme_tcp(simulate, tmp_path):
    report = simulate(KINDS["storage"], flags=["--pcap", "out.pcap"])
    rows = fields(tmp_path / "out.pcap", "nvme-tcp", "nvme-tcp.type", "nvme.cmd.opc")
    types, opcodes = (",".join(column).split(",") for column in zip(*rows))
    # Both of a connection's set-up, capsules, data either way, and R2T.
    assert {int(kind) for kind in types if kind} == {0, 1, 4, 5, 6, 7, 9}
    assert opcodes.count("0x01") == types.count("9") > 0
    assert report["data_check"]["mismatches"] == 0


@pytest.mark.parametrize("algorithm", ["dctcp", "cubic", "reno"])
def test_under_loss_every_byte_arrives_once_and_in_order(simulate, algorithm):
    report = simulate(flow(count=20, **TCP), "link.loss=0.01",
                      f"host.tcp.congestion_control={algorithm}")
    assert report["data_check"]["bytes_checked"] == report["flows"]["f"]["bytes"] == 20 * MIB
    assert report["data_check"]["mismatches"] == 0
    assert counters(report, 0)["sack_recoveries"] > 10


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_traffic_outlives_a_bad_link(simulate, kind):
    report = simulate(KINDS[kind], "link.loss=0.05", "link.skew=3us", "link.duplication=0.05")
    assert report["data_check"]["bytes_checked"] == \
        simulate(KINDS[kind])["data_check"]["bytes_checked"] > 0
    assert report["totals"]["retransmitted_packets"] > 0


def test_a_damaged_segment_fails_its_checksum_and_is_sent_again(simulate):
    report = simulate(flow(count=1, **TCP) + fault(action="corrupt", from_=0, occurrence=20))
    assert counters(report, 1)["drops"]["in_csum_errors"] == 1
    assert counters(report, 0)["retrans_segs"] == 1


@pytest.mark.parametrize("lost", [(2, 3, 4, 9), (2, 10), (2, 9, 10)])
@pytest.mark.parametrize("rack", ["true", "false"])
def test_losses_near_the_end_of_a_recovery_need_no_timeout(simulate, rack, lost):
    # The SYN and its last ACK come first.
    drops = "".join(fault(f"x{each}", from_=0, occurrence=2 + each) for each in lost)
    report = simulate(flow(count=1, size=10 * 1448, **TCP) + drops, "host.tcp.mtu=1500",
                      f"host.tcp.rack={rack}")
    assert report["totals"]["drops"] == len(lost) and report["totals"]["timeouts"] == 0


@pytest.mark.parametrize("mtu", [1500, 9000])
def test_with_free_hosts_only_headers_take_from_the_link(simulate, mtu):
    report = simulate(flow(count=60, **TCP), VIRTUAL, "host.tcp.cost_scale=0", "link.rate=100G",
                      "sim.warmup=500us", f"host.tcp.mtu={mtu}")
    # IP, TCP and its timestamps; Ethernet, its FCS, preamble and gap.
    assert report["flows"]["f"]["goodput_gbps"] == pytest.approx(
        100 * (mtu - 52) / (mtu + 38), rel=0.003)


def test_one_connection_on_one_core_is_as_fast_as_published(simulate):
    report = simulate(flow(count=40, **TCP), VIRTUAL, "host.cpu.cores=1")
    assert 42 <= report["flows"]["f"]["goodput_gbps"] <= 63
    assert "core" in report["bottleneck"] and "node 1" in report["bottleneck"]
    assert report["nodes"]["1"]["cores_used"] == pytest.approx(1, abs=0.03)


def test_threads_share_the_cores_that_there_are(simulate):
    def run(cores):
        report = simulate(flow(count=64, qps=8, threads=8, **TCP), VIRTUAL,
                          f"host.cpu.cores={cores}")
        assert report["nodes"]["1"]["cores_used"] <= cores
        return report["flows"]["f"]["goodput_gbps"]

    assert run(4) == pytest.approx(4 * run(1), rel=0.1)


def test_only_its_own_nodes_set_a_jobs_threads(simulate):
    job = 'topology = {kind = "star", nodes = 3}\nhost.cpu.cores = 4\n'
    job += table("workload", name="f", kind="allreduce", size=MIB, ranks=2, **TCP)
    times = {simulate(job, *more)["workloads"]["f"]["time_ns"] for more in (
        [], ["node.2.host.cpu.cores=1"], ["node.2.host.cpu.cores=9"], ["workload.f.threads=4"])}
    assert len(times) == 1


def test_a_flow_list_uses_every_core_and_a_flow_ends_once_it_is_read(simulate, write):
    write("flows.csv", "from,to,size\n" + f"0,1,{8 * MIB}\n" * 4)
    measured = simulate(flow_list(**TCP), VIRTUAL, "host.cpu.cores=4")["workloads"]["f"]
    assert 42 <= measured["goodput_gbps"] / 4 <= 63
    assert 8 * 8 * MIB / measured["latency_ns"]["p50"] == pytest.approx(
        measured["goodput_gbps"] / 4, rel=0.02)


@pytest.mark.parametrize("scenario, first_key", [
    ('host.tcp = {interrupt_interval = "1ms", interrupt_frames = 10000}\n' + flow(count=8, **TCP),
     "host.tcp.interrupt_interval"),
    ('host.tcp = {transmit_queue = "16KiB", cost_scale = 0}\n' + flow(count=8, **TCP),
     "host.tcp.transmit_queue"),
    ('node.1.host.tcp.interrupt_latency = "200us"\n' + flow(count=8, size=8, depth=1, **TCP),
     "flow.f.depth"),
    ('node.1.host.tcp.interrupt_latency = "200us"\n'
     + table("workload", name="f", kind="allreduce", size=1024, **TCP),
     "node.1.host.tcp.interrupt_latency"),
    (table("workload", name="f", kind="allreduce", size=MIB, handshake=True, **TCP)
     + fault(from_=1), "host.tcp.min_rto"),
    ("node.1.host.cpu.cores = 1\n" + flow(size=4096, count=200, depth=1)
     + flow("t", count=8, **TCP), "flow.f.depth"),
], ids=["moderation", "transmit queue", "depth", "one slow host", "lost SYN", "RDMA beside it"])
def test_the_bottleneck_is_what_was_weakened(simulate, scenario, first_key):
    report = simulate(scenario, VIRTUAL)
    assert {**report["flows"], **report["workloads"]}["f"]["bottleneck"]["keys"][0] == first_key


def test_rdma_uses_a_core_for_posting_alone(simulate):
    report = simulate(flow(size=64, count=20_000), VIRTUAL, "sim.protocol_check=false")
    sender, receiver = (report["nodes"][node] for node in "01")
    busy = sender["host"]["cpu"]["busy_ns"] / report["sim_time_ns"]
    assert sender["cores_used"] == pytest.approx(busy, rel=0.01)
    assert sender["cores_used"] > 0.5 and receiver["cores_used"] == 0


def test_the_module_cuts_batches_and_moderates_interrupts(simulate):
    report = simulate(flow(count=10, **TCP), VIRTUAL, "host.tcp.interrupt_interval=50us")
    sent = counters(report, 0)
    # Seven segments of 8948 B fit in 64 KiB.
    assert 5 < sent["out_segs"] / sent["tso_batches"] <= 7.1
    interrupts = report["nodes"]["0"]["nim"]["rdma"]["interrupts"]
    assert 0 < interrupts <= 1 + report["sim_time_ns"] / 50_000


def test_timeouts_double_until_a_connection_gives_up(simulate, tmp_path):
    report = simulate(flow(count=1, **TCP), "link.loss=1", "host.tcp.retries=3", exit_code=1)
    assert report["sim_time_ns"] == pytest.approx((5 + 10 + 20 + 40) * 1e6, rel=1e-3)
    assert "could not connect" in report["bottleneck"]


@pytest.mark.parametrize("scenario, cause", [
    (flow(op="read", **TCP), 'only op = "send"'),
    (flow(size=0, **TCP), "size must be above 0"),
    (poisson(op="read", count=1, **TCP), "TCP"),
    (trace(**TCP), "from node 0 to node 1 there is a READ"),
    ("host.tcp.mtu = 16000\n" + flow(**TCP), "host.tcp.mtu"),
])
def test_what_tcp_cannot_carry_is_refused(nimsim, write, scenario, cause):
    write("trace.csv", "from,to,op,size\n0,1,read,64\n")
    result = nimsim("run", write("scenario.toml", scenario))
    assert result.returncode == 2 and cause in result.stderr


@pytest.mark.parametrize("scenario, key", [
    (flow(count=1, size=8, timeout=3, **TCP), "timeout"),
    ("host.tcp.gro = false\n" + flow(count=1, size=8), "host.tcp.gro"),
    (poisson(count=1, handshake=True), "handshake"),
])
def test_a_key_of_the_other_transport_is_not_ignored_silently(simulate, scenario, key):
    assert any(key in warning for warning in simulate(scenario)["warnings"])
