"""Builds star.cpp against Debian's libns3-dev, and prints configs/validation/tcp-ns3.csv.

The cases are those of configs/validation/tcp-*.toml. It takes about seven minutes.
"""

import csv
import math
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from statistics import mean, stdev

LIBRARIES = ("core", "network", "internet", "point-to-point", "traffic-control")
MB = 1_000_000


@dataclass(frozen=True)
class Case:
    scenario: str
    size: int
    runs: int = 1
    senders: int = 1
    flags: tuple[str, ...] = ()


CASES = [
    Case("tcp-one-flow", MB),
    Case("tcp-long-flow", 100 * MB),
    Case("tcp-slower-link", 200 * MB, flags=("--receiver_rate=100Gbps",)),
    Case("tcp-incast", MB, runs=40, senders=8, flags=("--spread=10us",)),
    Case("tcp-long-incast", 16 * MB, runs=16, senders=8, flags=("--spread=10us",)),
    Case("tcp-rare-loss", 1000 * MB, runs=10, flags=("--loss=0.001",)),
    Case("tcp-loss", 200 * MB, runs=16, flags=("--loss=0.01",)),
]


def build(folder: str) -> Path:
    program, source = Path(folder) / "star", Path(__file__).with_name("star.cpp")
    # Its headers are not valid C++20, and its pkg-config files are broken.
    libraries = [f"-lns3-{name}" for name in LIBRARIES]
    subprocess.run(["g++", "-std=c++17", "-O1", source, "-o", program, *libraries], check=True)
    return program


def one_run(command: list[str]) -> dict[str, float]:
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    flows = [{key: int(row[key]) for key in row} for row in csv.DictReader(output.splitlines())]
    times = [(flow["end_ns"] - flow["begin_ns"]) / 1e3 for flow in flows]
    return {
        "mean_us": mean(times),
        "last_us": max(times),
        "resends": sum(flow["resends"] for flow in flows),
        "timeouts": sum(flow["timeouts"] for flow in flows),
    }


def figures(program: Path, case: Case, control: str, rules: str) -> list[str]:
    command = [
        str(program), f"--control={control}", f"--conforming={int(rules == 'rfc')}",
        f"--senders={case.senders}", f"--size={case.size}", *case.flags,
    ]
    runs = [one_run([*command, f"--RngRun={run + 1}"]) for run in range(case.runs)]
    columns = {key: [run[key] for run in runs] for key in runs[0]}
    errors = [
        stdev(columns[key]) / math.sqrt(case.runs) if case.runs > 1 else 0
        for key in ("mean_us", "last_us")
    ]
    means = [mean(column) for column in columns.values()]
    return [f"{value:.1f}" for value in means + errors]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        program = build(folder)
        print("scenario,control,rules,runs,senders,size,mean_us,last_us,resends,timeouts,"
              "mean_error_us,last_error_us")
        for case, control, rules in product(CASES, ("dctcp", "reno"), ("stock", "rfc")):
            print(case.scenario, control, rules, case.runs, case.senders, case.size,
                  *figures(program, case, control, rules), sep=",", flush=True)


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as error:
        sys.exit(f"{error} This needs g++ and libns3-dev 3.37.")
