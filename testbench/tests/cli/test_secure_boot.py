"""A module boots only from a sound image, and one that does not passes no traffic."""

import random
import struct

import pytest
from firmware import LOADER, ROM, runtime, sha384
from scenario_text import TESTER, flow, flow_back, frames, poisson

# The first byte of each part of the image, and what a changed bit in it leads to.
PARTS = {0: "no_image", 4: "bad_signature", 8: "bad_signature", 12: "bad_signature",
         60: "bad_signature", 108: "wrong_key", 205: "bad_signature", 301: "altered_loader",
         1024: "altered_runtime"}
SMALL = flow(size=64, count=3)
FOREIGN = "nim.boot.signer=other"


def register(*measured):
    value = bytes(48)
    for each in measured:
        value = sha384(value + sha384(each))
    return value.hex()


def frames_at(node):
    return sum(node[f"port{p}"][f"{way}_packets_phy"] for p in (0, 1) for way in ("rx", "tx"))


def test_a_sound_image_is_measured_and_changes_no_timing(simulate):
    usual = simulate(SMALL)
    report = simulate(SMALL, "nim.boot.firmware=9", "nim.boot.security_version=5",
                      "nim.boot.rollback_counter=5")
    assert report["nodes"]["1"]["boot"] == {
        "status": "booted", "refused": 0,
        "loader_register": register(ROM, struct.pack("<I", 5), LOADER),
        "runtime_register": register(runtime(9), struct.pack("<I", 5))}
    assert report["flows"] == usual["flows"] and "refused_boots" not in report


def test_one_flipped_bit_anywhere_stops_the_boot(simulate):
    draw, expected = random.Random(20), {}
    for (start, status), end in zip(PARTS.items(), [*list(PARTS)[1:], 4096]):
        bits = range(8 * start, 8 * end)
        expected.update(dict.fromkeys([bits[0], bits[-1], *draw.sample(bits, 3)], status))
    scenario = f'topology = {{kind = "star", nodes = {2 + len(expected)}}}\n' + SMALL
    report = simulate(scenario, *(f"node.{2 + n}.nim.boot.flipped_bit={bit}"
                                  for n, bit in enumerate(expected)), exit_code=1)
    assert [node["boot"]["status"] for node in report["nodes"].values()] == [
        "booted", "booted", *expected.values()]
    # The others go on as if nothing had happened, but the run does not pass.
    assert report["flows"]["f"]["messages_completed"] == 3
    assert "boot" not in report["bottleneck"] and len(report["refused_boots"]) == 5


@pytest.mark.parametrize("setting, status, words", [
    ("signer=other", "wrong_key", "not the vendor's"),
    ("rollback_counter=2", "rolled_back", "security version 1, below the rollback counter of 2"),
    ("flipped_bit=20000", "altered_runtime", "runtime in the image does not match")])
def test_a_refused_module_neither_sends_nor_receives(simulate, setting, status, words):
    report = simulate(SMALL + flow_back(size=64, count=3), f"node.1.nim.boot.{setting}",
                      exit_code=1)
    sound, refused = report["nodes"].values()
    assert (report["status"], refused["boot"]["status"]) == ("failed", status)
    assert words in refused["boot"]["reason"] and refused["boot"]["runtime_register"] == "0" * 96
    assert report["refused_boots"] == ["node 1 did not boot: " + refused["boot"]["reason"]]
    assert report["bottleneck"].count(report["refused_boots"][0]) == 1
    assert frames_at(refused) == 0 and refused["boot"]["doorbells_ignored"] > 0
    assert refused["boot"]["drops"]["not_booted"] == frames_at(sound) > 0
    assert [each["bytes"] for each in report["flows"].values()] == [0, 0]


def test_it_forwards_nothing(simulate):
    report = simulate(TESTER + frames(count=20), FOREIGN, exit_code=1)
    assert frames_at(report["nodes"]["0"]) == 0 and report["totals"]["drops"] == 20
    assert report["bottleneck"].startswith("node 0 did not boot")


@pytest.mark.parametrize("traffic", [SMALL, poisson(count=5), flow(size=64, count=1, connect="cm")])
def test_the_summary_begins_with_the_cause(nimsim, write, traffic):
    result = nimsim("run", write("scenario.toml", traffic), "--set", FOREIGN)
    verdict, cause = result.stdout.splitlines()[:2]
    assert result.returncode == 1 and verdict.startswith("FAILED")
    assert cause.startswith("  nodes 0, 1 did not boot: the key in the image")
    assert "unfinished" not in result.stdout


@pytest.mark.parametrize("command", ["perftest", "comply", "replay"])
def test_tools_that_need_a_working_module_say_why_there_is_none(nimsim, source_dir, command):
    operands = {"perftest": ["write_lat"], "comply": [],
                "replay": [min((source_dir / "configs/samples").glob("*.pcap"))]}
    result = nimsim(command, *operands[command], "--set", FOREIGN)
    assert result.returncode == 2 and "node 0 does not boot" in result.stderr
