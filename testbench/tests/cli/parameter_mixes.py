"""Seeded random settings for the scenarios of `parameter_cases`."""

import random
import re

from parameter_cases import CASES, key_of, path_of
from parameter_ranges import bounds, draw

# The most that a mix takes of the keys that only make a run long or large.
SMALL = {
    "topology.nodes": 12, "topology.leaves": 6, "topology.spines": 6, "flow.from": 3, "flow.to": 3,
    "topology.radix": 6, "topology.rails": 4,
    "flow.size": "300000B", "flow.count": 300, "workload.FRAMES.count": 1000,
    "workload.POISSON.size": "100000B", "workload.POISSON.size_unit": "10000B",
    "workload.POISSON.count": 100, "workload.POISSON.duration": "50us",
    "workload.COLLECTIVE.size": "100000B", "workload.COLLECTIVE.steps": 3,
    "workload.COLLECTIVE.ranks": 8, "workload.COLLECTIVE.rails": 8,
    "workload.COLLECTIVE.channels": 4, "workload.COLLECTIVE.qps": 4,
    "workload.GRAPH.channels": 4, "workload.GRAPH.qps": 4, "workload.GRAPH.threads": 4,
    "workload.COLLECTIVE.threads": 4,
    **{f"workload.GRAPH.model.{key}": 8 for key in (
        "layers", "hidden", "ffn_hidden", "sequence", "micro_batch_size", "micro_batches",
        "experts")},
    "workload.NVMEOF.count": 50, "workload.NVMEOF.duration": "200us", "workload.NVMEOF.queues": 8,
    "workload.CAMERAS.width": 500, "workload.CAMERAS.height": 500, "workload.CAMERAS.frames": 10,
    "host.cm.receive_depth": 4096, "flow.recv_start": "100ms",
    "nim.rdma.qp_cache": 65536, "nim.rdma.region_cache": 65536,
}
# These are about the checks, or would make the rest of the scenario meaningless.
NEVER_MIXED = {"sim.clocking", "sim.protocol_check", "sim.watchdog", "sim.device_delay",
               "workload.kind", "topology.kind", "uplink.failed", "flow.function",
               *(key for key in CASES if key.startswith("nim.boot."))}
# What a scenario must have for the keys of a table to apply to it.
MARKS = {
    "switch.": "star|leaf-spine", "uplink.": "leaf-spine", "topology.": "star|leaf-spine",
    "flow.": r'flow]]\nname = "f"', "fault.": "fault]]", "host.cm.": '"cm"|nvmeof|cameras',
    "workload.FRAMES.": '"frames"', "workload.TRACE.": '"trace"', "workload.POISSON.": "poisson",
    "workload.FLOW-LIST.": "flow-list", "workload.COLLECTIVE.": "allreduce",
    "workload.NVMEOF.": "nvmeof", "workload.CAMERAS.": "cameras",
    "workload.GRAPH.": '"graph"', "workload.GRAPH.model.": "model.layers",
    "function.": "function.x", "failure.": "failure]]", "host.tcp.": '"tcp"',
}


def applies(key, scenario):
    return all(re.search(mark, scenario) for table, mark in MARKS.items() if key.startswith(table))


def mix(entries, seed):
    """The scenario of some key, and settings for it: of that key's table, and of any other."""
    dice = random.Random(seed)
    entries = {key_of(entry): entry for entry in entries}
    centre = dice.choice(list(entries))
    scenario = CASES[centre][0]
    keys = [key for key in entries if key not in NEVER_MIXED and applies(key, scenario)]
    near = [key for key in keys if key.startswith((centre.rpartition(".")[0], "flow.", "work"))]
    chosen = dice.choices(near or keys, k=dice.randint(1, 8))
    chosen += dice.choices(keys, k=dice.randint(1, 16))
    settings = {"sim.payload": dice.choice(["bytes", "virtual"])}
    for key in chosen:
        entry = entries[key]
        if key in SMALL:
            entry = {**entry, "allowed": f"{bounds(entry)[0]} to {SMALL[key]}"}
        settings[path_of(key)] = draw(entry, dice)
    return scenario, settings


def run_mix(runner, seed):
    """Takes out each setting that is refused, until the rest run or none of them is to blame."""
    scenario, settings = mix(runner.entries, seed)
    while True:
        # Some mixes ask for hours of retries. They must stop when told to, with a sound report.
        # One that hangs within a moment cannot stop, and the watchdog ends one that gets nowhere.
        run = runner.run(scenario, settings, interrupt_after=2)
        blamed = [path for path in settings if run.blames(path)]
        if not blamed:
            return run
        del settings[blamed[0]]
