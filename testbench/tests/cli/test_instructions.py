"""Guards the simulator's speed by its instructions, which do not depend on the machine's load."""

import json
import os
import re
import shutil
import subprocess

import pytest


# A bound is a little above the present count. Lower it when the count falls.
@pytest.mark.skipif(not shutil.which("valgrind"), reason="Valgrind is not installed")
@pytest.mark.skipif(os.environ.get("NIMSIM_OPTIMISED") != "1",
                    reason="the counts are of GCC's release build")
@pytest.mark.parametrize("name, key, short, long, bound", [
    ("w1", "flow.write.size", "4MiB", "16MiB", 17_200),
    ("small", "flow.small.count", 4096, 12288, 27_300),
])
def test_a_packet_keeps_to_its_count(program, source_dir, tmp_path, name, key, short, long, bound):
    def count(length):
        command = ["valgrind", "--tool=cachegrind", "--cache-sim=no", program, "run", "--json",
                   source_dir / f"configs/speed/{name}.toml", f"--set={key}={length}"]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        report = json.loads(result.stdout)
        assert report["unfinished"] == []
        executed = re.search(r"I\s+refs:\s+([\d,]+)", result.stderr)[1].replace(",", "")
        return int(executed), report["totals"]["data_packets"]

    # The difference of two runs leaves out the start-up.
    instructions, packets = (more - less for more, less in zip(count(long), count(short)))
    assert 1000 < instructions / packets <= bound
