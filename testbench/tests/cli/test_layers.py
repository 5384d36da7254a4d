"""Includes point the way that docs/develop/architecture.md gives."""

import re
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

STAGES = {"ingress", "buffer", "rdma", "egress", "dma"}
MODELS = {"port", "host", "dram", "fabric", "trust"}
KIT = {"wire", "sim"}
MODULE = KIT | STAGES | {"cc", "nim"}
SCENARIO = MODULE | MODELS | {"scenario"}
SYSTEM = SCENARIO | {"checker", "system"}
REPORT = SYSTEM | {"workloads", "capture", "report"}

MAY_INCLUDE = {
    "wire": set(),
    "sim": {"wire"},
    "cc": KIT,
    **dict.fromkeys(STAGES, KIT | {"cc"}),
    "nim": MODULE,
    **dict.fromkeys(MODELS, KIT),
    "fabric": KIT | {"port"},
    "capture": KIT,
    "checker": {"wire"},
    "scenario": SCENARIO,
    "system": SYSTEM,
    "workloads": SYSTEM,
    **dict.fromkeys({"report", "tools", "cosim", "examples"}, REPORT),
    "cli": REPORT | {"tools", "cosim"},
}
FREE = {"tests", "bench"}


def folder_of(path):
    """Headers and sources of the module count as one tree."""
    return re.sub(r"^(include/nim|src)\b", "nim", Path(path).parent.as_posix())


def layer_of(folder):
    parts = folder.split("/")
    return "cc" if parts[:3] == ["nim", "rdma", "cc"] else parts[:2][-1]


@pytest.fixture
def includes(source_dir):
    """Each file with its folder, and a folder that it includes."""
    found = set()
    for top in ("include", "src", "models", "testbench"):
        for path in (source_dir / top).rglob("*.[ch]pp"):
            own = path.relative_to(source_dir)
            names = re.findall(r'#include "(.*/.*)"', path.read_text())
            found.update((str(own), folder_of(own), folder_of(name)) for name in names)
    assert ("src/nim.cpp", "nim", "nim") in found
    return sorted(found)


def test_no_include_points_upward(includes):
    layers = [(file, layer_of(own), layer_of(other)) for file, own, other in includes]
    assert {own for _, own, _ in layers} == set(MAY_INCLUDE) | FREE
    assert [
        (file, other) for file, own, other in layers
        if own not in FREE and other != own and other not in MAY_INCLUDE[own]
    ] == []


def test_no_folders_include_one_another(includes):
    """At any depth: a subfolder counts as a folder of its own."""
    graph = defaultdict(set)
    for _, own, other in includes:
        graph[own] |= {other} - {own}
    assert "testbench/workloads/trace" in graph["testbench/workloads/poisson"]
    TopologicalSorter(graph).prepare()  # It raises an error that names a cycle.


def test_the_testbench_has_twelve_folders_at_most(source_dir):
    assert len([path for path in (source_dir / "testbench").iterdir() if path.is_dir()]) <= 12
