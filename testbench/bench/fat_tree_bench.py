"""Times a permutation of 1 MiB each on a three-tier fat tree. See docs/evidence/speed.md."""

import argparse
import random
import re
import sys
import tempfile
from pathlib import Path

from process_cost import BenchError, run

SCENARIO = """sim.payload = "virtual"
link.delay = "1us"
topology = {{kind = "fat-tree", nodes = {nodes}}}
workload = [{{kind = "flow-list", file = "flows.csv"}}]
"""


def write_permutation(folder: Path, nodes: int) -> None:
    ring = random.Random(1).sample(range(nodes), nodes)
    rows = (f"{ring[index - 1]},{to},1MiB\n" for index, to in enumerate(ring))
    (folder / "flows.csv").write_text("from,to,size\n" + "".join(rows))
    (folder / "scenario.toml").write_text(SCENARIO.format(nodes=nodes))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("nimsim", type=Path)
    parser.add_argument("--nodes", type=int, nargs="+", default=[1024, 16384], metavar="N")
    arguments = parser.parse_args()
    for nodes in arguments.nodes:
        with tempfile.TemporaryDirectory() as name:
            write_permutation(Path(name), nodes)
            command = [str(arguments.nimsim.resolve()), "run", "scenario.toml"]
            cost, summary = run(command, Path(name))
        counted = re.search(r"(\d+) with data", summary)
        if counted is None:
            raise BenchError(f"the summary of {nodes} nodes has no count of packets")
        print(f"{nodes} modules: {cost.cpu_seconds:.1f} s, {cost.peak_mib:.0f} MiB,"
              f" {1e6 * cost.cpu_seconds / int(counted[1]):.1f} us a packet", flush=True)


if __name__ == "__main__":
    try:
        main()
    except BenchError as failure:
        sys.exit(f"error: {failure}")
