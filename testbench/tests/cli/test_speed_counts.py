"""Guards the simulator's speed by counts, which do not depend on the machine's load.

Each is the difference between a run and a longer one, so start-up does not count. A bound is a
little above the present count: lower it when the count falls.
"""

import json
import os
import re
import shutil
import subprocess

import pytest

# The scenario, the key that lengthens it with two values, and the most wake-ups and instructions.
CASES = {
    "w1": ("flow.write.size", "4MiB", "16MiB", 0, 0),
    "small": ("flow.small.count", 4096, 12288, 0, 0),
}


@pytest.fixture
def for_each_packet(program, source_dir, tmp_path):
    """Gives the rise in `count(report, stderr)` over the rise in packets."""

    def measure(name, count, launcher=()):
        key, *lengths, _, _ = CASES[name]
        rises = [0, 0]
        for sign, length in zip((-1, 1), lengths):
            command = [*launcher, program, "run", source_dir / f"configs/speed/{name}.toml"]
            result = subprocess.run([*command, "--json", f"--set={key}={length}"], cwd=tmp_path,
                                    capture_output=True, text=True)
            report = json.loads(result.stdout)
            assert report["unfinished"] == []
            rises[0] += sign * count(report, result.stderr)
            rises[1] += sign * report["totals"]["data_packets"]
        return rises[0] / rises[1]

    return measure


@pytest.mark.parametrize("name", CASES)
def test_wake_ups(for_each_packet, name):
    wake_ups = for_each_packet(name, lambda report, _: report["provenance"]["wake_ups"])
    assert 1 < wake_ups <= CASES[name][-2]


@pytest.mark.skipif(not shutil.which("valgrind"), reason="Valgrind is not installed")
@pytest.mark.skipif(os.environ.get("NIMSIM_OPTIMISED") != "1",
                    reason="the counts are of GCC's release build")
@pytest.mark.parametrize("name", CASES)
def test_instructions(for_each_packet, name):
    def executed(_, log):
        return int(re.search(r"I\s+refs:\s+([\d,]+)", log)[1].replace(",", ""))

    cachegrind = ("valgrind", "--tool=cachegrind", "--cache-sim=no")
    assert 1000 < for_each_packet(name, executed, cachegrind) <= CASES[name][-1]
