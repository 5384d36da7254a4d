"""No parameter is dead: for each there is a scenario in which changing it changes a result."""

import json

import pytest
from parameter_cases import CASES, FILES, PRICE_CASES, key_of, path_of

# These leave the timing alone, and each shows in a place of its own.
SHOWN_BY = {
    **dict.fromkeys(PRICE_CASES,
                    lambda report, _: [report["nodes"]["0"][key] for key in ("power", "area")]),
    "nim.boot.firmware": lambda report, _: report["nodes"]["0"]["boot"]["runtime_register"],
    "sim.clocking": lambda report, _: report["provenance"]["wake_ups"],
    "sim.protocol_check": lambda report, _: "protocol_check" in report,
    "sim.device_delay": lambda report, _: report["protocol_check"]["violations"],
    "sim.sample_interval": lambda _, folder: (folder / "series.csv").read_text(),
    "flow.keep": lambda report, _: report["nodes"]["1"]["host"]["resident_bytes"],
    "workload.NVMEOF.service_port": lambda _, folder: (folder / "frames.pcap").read_bytes(),
}
# These kinds post each receive ahead of its message. traffic_test.cpp sees the keys reach the QPs.
ALWAYS_READY = {f"workload.{kind}.{key}" for key in ("rnr_retry", "min_rnr_timer")
                for kind in ("FLOW-LIST", "COLLECTIVE", "GRAPH", "NVMEOF", "CAMERAS")}
# These decide whether the scenario can run at all.
REFUSALS = {
    "sim.payload": "its partial sums would take",
    "topology.planes": "only port 0 of a node is cabled",
    "topology.format": "no header of SimAI's",
    "switch.telemetry": "from nothing else",
    "nim.dram.size": "but nim.dram.size is",
    "workload.POISSON.format": "this is no mean",
    "workload.GRAPH.format": "the file is a GOAL schedule",
    "nim.ingress.forward": "needs nim.ingress.forward",
}


def results(report, _):
    return [report[key] for key in ("status", "sim_time_ns", "flows", "workloads", "totals")]


def test_every_parameter_has_a_case(nimsim):
    assert {key_of(entry) for entry in json.loads(nimsim("params", "--json").stdout)} == set(CASES)


@pytest.mark.parametrize("key", [key for key in CASES if key not in ALWAYS_READY])
def test_changing_it_changes_a_result(nimsim, write, tmp_path, key):
    scenario, value = CASES[key]
    for name, text in {**FILES, "scenario.toml": scenario}.items():
        write(name, text)
    outputs = ("--series", "series.csv", "--pcap", "frames.pcap") if key in SHOWN_BY else ()

    def run(*more):
        return nimsim("run", "scenario.toml", "--json", "--set", "sim.protocol_check=true",
                      *outputs, *more)

    def outcome(result):
        assert result.stdout, result.stderr
        return SHOWN_BY.get(key, results)(json.loads(result.stdout), tmp_path)

    before = outcome(run())
    changed = run("--set", f"{path_of(key)}={value}")
    if key in REFUSALS:
        assert changed.returncode == 2 and REFUSALS[key] in changed.stderr
    else:
        assert outcome(changed) != before
