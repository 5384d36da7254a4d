"""Captures with delivery headers or probes: right ones pass, and planted faults are named."""

import json
import zlib
from dataclasses import replace

import captured
import pcap_file
import pytest
from scenario_text import fault, flow, flow_back, table

SELECTIVE = 'nim.rdma.recovery = "selective"\n'
ROUGH = 'link.loss = 0.04\nlink.skew = "1us"\nlink.duplication = 0.02\n'
TRIMMING = ('topology.kind = "star"\ntopology.nodes = 3\n'
            'switch.trimming = true\nswitch.trim_queue = "8KiB"\n')
SMALL = {"size": 20_000, "mtu": 1024, "count": 4, "timeout": 5}
MIXED = "".join(make(f"{op}{place}", op=op, **SMALL) for op in ("write", "send", "read")
                for place, make in enumerate((flow, flow_back)))
INCAST = flow_back(**SMALL) + flow("other", from_=2, to=0, **SMALL)
ONE_LOST = SELECTIVE + flow_back(size=8000, mtu=1024, count=4) + fault(from_=1, psn=5)
WRITES, RECEIPTS = range(0xC6, 0xCC), (0xD1, 0xDC)


@pytest.fixture
def record(simulate, tmp_path):
    def run(scenario):
        simulate(scenario, flags=["--pcap", "own.pcap"])
        return pcap_file.read(tmp_path / "own.pcap")

    return run


@pytest.fixture
def judge(nimsim, tmp_path):
    def run(records, *flags, exit_code=0):
        path = pcap_file.write(tmp_path / "given.pcap", records)
        result = nimsim("replay", path, "--json", *flags)
        report = json.loads(result.stdout)
        assert result.returncode == exit_code, report["replay"]["mismatches"][:2]
        return {**report, **report["replay"]}

    return run


def is_trimmed(frame):
    return frame.data[frame.ip + 1] >> 2 == 49


def is_resent(frame):
    return frame.opcode not in RECEIPTS and frame.field(12, 1) & 0x60 == 0x60


@pytest.mark.parametrize("scenario, shows", [
    (SELECTIVE + ROUGH + 'nim.multipath = "spray"\n' + MIXED, "selective_resends"),
    (SELECTIVE + TRIMMING + INCAST, "trimmed_frames"),
    ('nim.cc.algorithm = "hpcc"\ntopology.kind = "star"\nlink.loss = 0.01\n' + MIXED, "receipts"),
], ids=["sprayed", "trimmed", "hpcc"])
def test_right_traffic_passes_and_is_counted(record, judge, tmp_path, scenario, shows):
    records = record(scenario)
    seen = judge(records)
    frames = [each for each in records if each.bth and each.opcode >= 0xC0]
    assert seen["receipts"] == sum(each.opcode in RECEIPTS for each in frames)
    assert seen["trimmed_frames"] == sum(map(is_trimmed, frames))
    assert seen["selective_resends"] == sum(map(is_resent, frames))
    assert seen[shows] > 0 and seen["responses_not_judged"] == 0
    assert seen["connection_count"] == scenario.count("[[flow]]")
    if shows == "trimmed_frames":
        assert captured.fields(tmp_path / "own.pcap", "_ws.malformed", "frame.number") == []


def test_a_read_that_the_link_repeats_beyond_the_tap_is_answered_twice(record, judge):
    copy = fault(action="duplicate", opcode="READ_REQUEST", delay="4us")
    reads = flow(op="read", size=3000, mtu=1024, count=1) + flow("busy", size=300_000, count=1)
    records = record('nim.multipath = "reps"\n' + reads + copy)
    assert judge(records)["inferred"]["repeated_by_link"] == 1
    found = judge(records, "--strict", exit_code=1)["mismatches"][0]
    assert found["rule"] == "repeat_without_duplicate"


def test_a_planted_fault_is_named(record, judge):
    records = record(ONE_LOST)
    judge(records, "--strict")
    resend = next(at for at, each in enumerate(records) if is_resent(each))
    gap = next(at for at, each in enumerate(records) if each.opcode == 0xDC and each.field(28, 8))
    cumulative = records[gap].field(21, 3)
    for at, offset, size, value, rule, flags in (
        (2, 24, 8, records[2].field(24, 8) + 4, "write_placement", []),
        (2, 13, 3, records[1].field(13, 3), "number_reused", []),
        (resend, 32, 4, 77, "write_placement", []),
        (gap, 16, 4, 1, "receipt_echo", []),
        (gap, 21, 3, cumulative + 1, "receipt_overstated", ["--strict"]),
        (len(records) - 1, 9, 3, 40, "response_to_undelivered", ["--strict"]),
    ):
        changed = [*records[:at], records[at].with_field(offset, size, value), *records[at + 1:]]
        found = judge(changed, *flags, exit_code=1)["mismatches"][0]
        assert (found["frame"], found["rule"]) == (at + 1, rule)


def test_a_ladder_names_numbers_and_receipts(record, judge):
    records = record(SELECTIVE + flow(size=8, count=1))
    records[0] = records[0].with_field(1, 1, records[0].field(1, 1) | 0x80)
    request, answer = (rung["text"] for rung in judge(records, exit_code=1)["ladders"][0]["frames"])
    assert request.endswith("PSN 0 8 B AckReq #0")
    assert answer.endswith("with receipt for #0, all before #1")


def test_a_trace_names_receipts_and_trimmed_frames(simulate, tmp_path):
    simulate(SELECTIVE + TRIMMING + INCAST, flags=["--perfetto", "trace.json"])
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    frames = {each["name"]: each["args"] for each in events if each.get("cat") == "frame"}
    assert "number" in frames["trimmed"] and "cumulative" in frames["receipt"]


def side_file(write, folder, request, address, size):
    """It gives zeros as the first contents of what `request` writes to."""
    (folder / "memory.bin").write_bytes(bytes(size))
    host = ".".join(map(str, request.data[30:34]))
    return write("side.toml", f'[[region]]\nhost = "{host}"\nkey = {request.field(32, 4)}\n'
                              f'address = "{address:#x}"\ninitial = "memory.bin"\n')


@pytest.mark.parametrize("make", [flow, flow_back])
def test_memory_is_rebuilt_from_either_end(record, judge, write, tmp_path, make):
    records = record(SELECTIVE + ROUGH + make(size=100_000, mtu=1024, count=1))
    writes = [each for each in records if each.opcode in WRITES]
    assert any(map(is_resent, writes))
    start = min(each.field(24, 8) for each in writes)
    memory = bytearray(100_000)
    for each in writes:
        place, data = each.field(24, 8) - start, each.data[each.bth + 40:-4]
        memory[place:place + len(data)] = data
    side = side_file(write, tmp_path, writes[0], start, len(memory))
    assert int(judge(records, "--side", side)["regions"][0]["crc32"], 16) == zlib.crc32(memory)


def test_writes_that_race_leave_the_memory_unknown(record, judge, write, tmp_path):
    records = record(SELECTIVE + flow_back(size=64, count=2) + fault(from_=1, psn=0))
    resend = next(filter(is_resent, records))
    address = resend.field(24, 8)
    same = [each.with_field(24, 8, address) if each.opcode in WRITES else each for each in records]
    seen = judge(same, "--side", side_file(write, tmp_path, resend, address, 64))
    assert seen["regions"][0]["crc32"] is None
    assert any("may have landed in any order" in each for each in seen["warnings"])


def test_what_cannot_be_judged_is_inconclusive(record, judge):
    records = record(ONE_LOST)
    assert "delivery headers" in judge(records, "--compare", "cycle", exit_code=3)["unfinished"][0]
    cut = [replace(each, data=each.data[:64]) for each in records]
    assert "headers_not_captured" in judge(cut, exit_code=3)["unfinished"][0]


def test_probes_in_plain_roce_need_the_setting(record, judge):
    setting = "nim.rdma.adaptive_retransmission=true"
    # The four packets are lost, and then three rounds of the oldest and the newest.
    records = record(f"{setting}\n" + flow(size=4096, mtu=1024, count=1) + fault(count=10))
    flags = ["--strict", "--lost", ",".join(map(str, range(1, 11)))]
    judge(records, *flags, "--set", setting)
    judge(records, *flags, exit_code=1)


def test_sprayed_qps_with_like_psns_are_paired_only_by_a_side_file(record, judge, write):
    setting = 'nim.multipath="spray"'
    records = record(f"{setting}\n" + flow(size=3000, mtu=1024, count=4, qps=2))
    assert "requester_qp" in judge(records, "--set", setting, exit_code=3)["unfinished"][0]
    side = write("side.toml", "".join(
        table("connection", requester="10.0.0.1", responder="10.0.0.2", responder_qp=qp,
              requester_qp=qp) for qp in (16, 17)))
    assert judge(records, "--set", setting, "--side", side)["responses_compared"] == 4


@pytest.mark.parametrize("command", [["comply"], ["bridge", "none", "--listen", "link.sock"]])
def test_a_real_peer_cannot_be_given_delivery_headers(nimsim, command):
    result = nimsim(*command, "--set", "nim.rdma.recovery=selective")
    assert result.returncode == 2 and "delivery headers" in result.stderr
