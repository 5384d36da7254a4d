"""The report's JSON Schema, against real reports of every kind."""

import copy
import json
import subprocess

import pytest
from jsonschema import Draft202012Validator
from scenario_text import TESTER, failure, fault, flow, frames, table, trace

SMALL = flow(size=4096, count=4)
SCENARIOS = {
    "flows": ("passed", SMALL + flow("c", count=1, size=8, connect="cm")
              + table("budget", metric="flows.f.bytes", min=1)),
    "frames": ("passed", TESTER + frames(count=20)),
    "trace": ("passed", trace()),
    "poisson": ("passed", table("workload", kind="poisson", load=0.2, size=4096, duration="5us")),
    "collective": ("passed", table("workload", kind="allreduce", size=4096)),
    "nvmeof": ("passed", table("workload", kind="nvmeof", count=4, read_share=0.5)),
    "cameras": ("passed", table("workload", kind="cameras", height=4, frames=2)),
    "fabric": ("passed", 'topology.kind = "star"\ntopology.nodes = 3\n' + SMALL),
    "tcp": ("passed", flow(count=1, transport="tcp")
            + trace("t", transport="tcp", file="writes.csv")
            + table("workload", kind="nvmeof", count=4, transport="tcp")),
    "faults": ("passed", SMALL + fault(psn=1)),
    "failures": ("passed", 'topology.kind = "star"\n' + SMALL + trace("t")
                 + failure(switch="switch0", until="1us")),
    "functions": ("passed", "function.a.tag_percent = 50\n" + SMALL
                  + flow("g", count=1, function="a")),
    "errors": ("failed", "link.loss = 1\n" + SMALL),
    "limit": ("limit", 'sim.limit = "1ns"\n' + SMALL + trace("t")),
    "stuck": ("stuck", "link.loss = 1\n" + flow(count=1, timeout=0)),
}
KINDS = [*SCENARIOS, "deadlock", "replay", "replay-mismatch"]


@pytest.fixture(scope="module")
def schema(program):
    return json.loads(subprocess.check_output([program, "schema"]))


@pytest.fixture(scope="module")
def reports(program, source_dir, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    (folder / "trace.csv").write_text("from,to,op,size\n0,1,write,64\n1,0,read,9000\n")
    (folder / "writes.csv").write_text("from,to,op,size\n0,1,write,64\n")
    samples = source_dir / "configs/samples"
    commands = {
        "deadlock": ("deadlock", "run", source_dir / "configs/fabric/deadlock.toml"),
        "replay": ("passed", "replay", samples / "cm_rping.pcap"),
        "replay-mismatch": ("failed", "replay", samples / "drop_request.pcap", "--strict"),
    }
    for name, (status, text) in SCENARIOS.items():
        (folder / f"{name}.toml").write_text(text)
        commands[name] = (status, "run", f"{name}.toml", "--set", "sim.protocol_check=true")
    found = {}
    for name, (status, *words) in commands.items():
        result = subprocess.run([program, *words, "--json"], cwd=folder, stdout=subprocess.PIPE)
        found[name] = json.loads(result.stdout)
        assert found[name]["status"] == status
    return found


def with_value(report, path, value):
    """A copy with a dotted path set to the value; `...` removes it."""
    place = report = copy.deepcopy(report)
    *tables, key = (int(part) if part.startswith("+") else part for part in path.split("."))
    for name in tables:
        place = place[name]
    if value is ...:
        del place[key]
    else:
        place[key] = value
    return report


def undescribed(value, rules, schema, path=""):
    """The keys under `value` that none of `rules` describes, nor takes as a free name."""
    rules = list(rules)
    for rule in rules:
        if "$ref" in rule:
            rules.append(schema["$defs"][rule["$ref"].rpartition("/")[2]])
        rules += rule.get("allOf", []) + rule.get("anyOf", [])
        if "then" in rule and Draft202012Validator(rule["if"]).is_valid(value):
            rules.append(rule["then"])
    if isinstance(value, list):
        for item in value:
            yield from undescribed(item, [r["items"] for r in rules if "items" in r], schema, path)
    elif isinstance(value, dict):
        free = [rule["additionalProperties"] for rule in rules if "additionalProperties" in rule]
        for key, item in value.items():
            named = [rule["properties"][key] for rule in rules if key in rule.get("properties", {})]
            if free or any(rule.get("description") for rule in named):
                yield from undescribed(item, named or free, schema, f"{path}{key}.")
            else:
                yield path + key


def test_the_program_prints_the_source_file(nimsim, source_dir, schema):
    source = source_dir / "testbench/report/report.schema.json"
    assert nimsim("schema").stdout == source.read_text()
    assert schema["$schema"] == Draft202012Validator.META_SCHEMA["$id"]
    Draft202012Validator.check_schema(schema)


@pytest.mark.parametrize("kind", KINDS)
def test_real_reports_are_valid_and_every_key_is_described(schema, reports, kind):
    errors = Draft202012Validator(schema).iter_errors(reports[kind])
    assert [(list(error.path), error.message[:200]) for error in errors] == []
    assert list(undescribed(reports[kind], [schema], schema)) == []


@pytest.mark.parametrize("path", ["new", "flows.f.new", "flows.f.latency_ns.new", "totals.new"])
def test_a_key_may_be_added(schema, reports, path):
    report = with_value(reports["flows"], path, [1])
    assert Draft202012Validator(schema).is_valid(report)
    assert list(undescribed(report, [schema], schema)) == [path]


def test_an_interrupted_run_and_a_new_kind_of_workload_are_valid(schema, reports):
    report = with_value(reports["flows"], "workloads.disk", {"iops": 1e6})
    assert Draft202012Validator(schema).is_valid({**report, "status": "interrupted"})


@pytest.mark.parametrize(
    "kind, path, value",
    [
        ("flows", "schema", 2),
        ("flows", "status", "fine"),
        ("flows", "status", ...),
        ("flows", "flows", ...),
        ("flows", "totals.naks", 0.5),
        ("flows", "provenance.scenario_hash", "abc"),
        ("flows", "budgets.+0.passed", "true"),
        ("flows", "flows.f.goodput_gbps", "391"),
        ("flows", "flows.f.wire_gbps", ...),
        ("flows", "flows.f.bytes", -1),
        ("flows", "flows.f.latency_ns.p99", ...),
        ("flows", "flows.f.latency_histogram_ns", [[1]]),
        ("flows", "flows.f.life", {"median": {"message": 1}, "slowest": []}),
        ("flows", "blocks", {"node 0": [{"block": "pcie"}]}),
        ("flows", "bottleneck_at", "pcie"),
        ("flows", "nodes.0.nim.parser0.drops.runt", None),
        ("frames", "workloads.f.frames_sent", ...),
        ("trace", "workloads.f.messages_completed", ...),
        ("trace", "workloads.f.slowdown", 1.5),
        ("faults", "faults.x.frames_hit", ...),
        ("deadlock", "deadlock_cycle", ...),
        ("replay", "replay.frames", ...),
        ("replay-mismatch", "replay.mismatches.+0.frame", "18"),
    ],
)
def test_a_broken_report_is_invalid(schema, reports, kind, path, value):
    assert not Draft202012Validator(schema).is_valid(with_value(reports[kind], path, value))
