"""Includes point the way that docs/architecture.md gives."""

import re
from pathlib import Path

STAGES = {"ingress", "buffer", "rdma", "egress", "dma"}
KIT = {"wire", "sim"}
MODULE = KIT | STAGES | {"nim"}
MODELS = {"port", "host", "dram", "fabric"}
DRIVERS = {"capture", "checker", "scenario", "system", "workloads", "applications"}
RESULTS = {"report", "explain"}
COMMANDS = {"compare", "html", "sweep", "perftest", "bridge", "telemetry"}
BELOW_COMMANDS = MODULE | MODELS | DRIVERS | RESULTS | {"replay"}

MAY_INCLUDE = {
    "wire": set(),
    "sim": {"wire"},
    **dict.fromkeys(STAGES | MODELS, KIT),
    "fabric": KIT | {"port"},
    "nim": MODULE,
    **dict.fromkeys(DRIVERS, MODULE | MODELS | DRIVERS),
    **dict.fromkeys(RESULTS, MODULE | MODELS | DRIVERS | RESULTS),
    **dict.fromkeys({"replay", "cosim"}, BELOW_COMMANDS),
    "capture": {"wire", "sim"},
    "checker": {"wire"},
    **dict.fromkeys(COMMANDS | {"gnmi", "cli"}, BELOW_COMMANDS | COMMANDS),
}
OUTSIDE = {"tests", "race", "bench", "fuzz", "examples", "rtl"}


def layer_of(path):
    parts = [part for part in Path(path).parent.parts if part != "include"]
    return parts[1] if len(parts) > 1 else "nim"


def test_no_include_points_upward(source_dir):
    edges = set()
    for top in ("include", "src", "models", "testbench"):
        for path in (source_dir / top).rglob("*.[ch]pp"):
            own = path.relative_to(source_dir)
            names = re.findall(r'#include "(.*/.*)"', path.read_text())
            edges.update((str(own), layer_of(own), layer_of(name)) for name in names)
    assert ("src/nim.cpp", "nim", "nim") in edges
    assert [
        (file, other) for file, own, other in sorted(edges)
        if own not in OUTSIDE and other != own and other not in MAY_INCLUDE[own]
    ] == []
