"""What Chakra traces, GOAL schedules, SimAI workloads and a transformer's model turn into."""

import gzip
import json
import os
import random
import re
from pathlib import Path

import chakra_file as et
import pytest
from chakra_file import node, trace_file
from scenario_text import fault, table

FABRIC = 'sim.payload = "virtual"\ntopology = {{kind = "star", nodes = {}}}\n'


def job(nodes=4, model=None, **keys):
    keys.update({f"model.{key}": value for key, value in (model or {}).items()})
    return FABRIC.format(nodes) + table("workload", name="g", kind="graph", **keys)


@pytest.fixture
def run(simulate):
    """The workload's entry, with the report's warnings."""

    def run_job(**keys):
        report = simulate(job(**keys))
        return {**report["workloads"]["g"], "warnings": "\n".join(report["warnings"])}

    return run_job


@pytest.fixture
def refusal(nimsim, write):
    def message(**keys):
        result = nimsim("run", write("s.toml", job(**keys)).name)
        assert result.returncode == 2, result.stdout + result.stderr
        return result.stderr

    return message


@pytest.fixture
def trace(tmp_path):
    def write_ranks(*ranks):
        for rank, nodes in enumerate(ranks):
            (tmp_path / f"t.{rank}.et").write_bytes(trace_file(nodes))
        return "t"

    return write_ranks


def counts(entry, *keys):
    return tuple(entry["graph"][key] for key in keys)


def goal(*ranks):
    """A rank's statements are parted by semicolons here, and each gets a line."""
    blocks = (f"rank {rank} {{\n{text}\n}}\n" for rank, text in enumerate(ranks))
    return f"num_ranks {len(ranks)}\n" + "".join(blocks).replace("; ", "\n")


# What SOURCES.tsv says of each. A collective counts on each of its ranks.
@pytest.mark.parametrize("name, ranks, expected", [
    ("goal_tree_32.goal", 32, {"sends": 31, "send_bytes": 31, "receives": 31, "dependencies": 26}),
    ("goal_calc_send.goal", 16, {"send_bytes": 80_000_000, "dependencies": 1, "compute_ns": 8000}),
    ("chakra/all_reduce", 4, {"tasks": 4, "collectives": 4, "collective_bytes": 4 * 1048576}),
    ("chakra/custom_allreduce.5.et", 8, {"tasks": 280, "sends": 112, "receives": 112,
                                         "send_bytes": 14680064, "dependencies": 272}),
    # Each collective is followed by an update of 1 ns.
    ("simai_micro_allreduce.txt", 8, {"collectives": 8 * 2, "collective_bytes": 8 * 83886080,
                                      "compute_ns": 8 * (1112004 + 2)}),
])
def test_the_peers_own_files(simulate, name, ranks, expected):
    folder = Path(os.environ.get("NIMSIM_SHARED_DIR", "")).absolute() / "peer-files"
    if not folder.is_dir():
        pytest.skip("the shared peer-files are absent")
    report = simulate(job(ranks, file=str(folder / name)), "sim.limit=1ns", exit_code=3)
    entry = report["workloads"]["g"]
    assert entry["ranks"] == ranks
    assert {key: entry["graph"][key] for key in expected} == expected


# GOAL

@pytest.mark.parametrize("text, time_ns", [
    ("calc 300; calc 500", 800),
    ("calc 300; calc 500 cpu 1", 500),
    ("b requires a; b: calc 300 cpu 1; a: calc 500", 800),
    ("a: calc 100; b: calc 500; c: calc 700 cpu 7; b requires a; c irequires b", 800),
    # A message to the rank itself does not wait for the processor.
    ("r: recv 8b from 0; a: calc 100; calc 900; s: send 8b to 0; b: calc 1000 cpu 1; "
     "s requires a; b requires r", 1100),
])
def test_goal_dependencies_and_processors(run, write, text, time_ns):
    assert run(file=write("a", goal(text, "")).name)["step_time_ns"] == time_ns


def test_goal_wildcards_and_a_receive_with_room_to_spare(run, write):
    text = goal("recv 64b from -1 tag 5; recv 99b from 2 tag -1 nic 1",
                "send 64b to 0 tag 5", "send 10b to 0 tag 6")
    entry = run(file=write("a", text).name)
    assert counts(entry, "sends", "receives", "send_bytes") == (2, 2, 74)
    assert "a:4: nic has no effect" in entry["warnings"]


PING = goal("a: calc 50; b: send 64b to 1 tag 3; b requires a", "x: recv 64b from 0 tag 3")
SIMAI_HEAD = ("HYBRID_TRANSFORMER_FWD_IN_BCKWD model_parallel_NPU_group: 2 ep: 1 pp: 1 vpp: 8 "
              "ga: 1 all_gpus: 4 checkpoints: 0 checkpoint_initiates: 0")
LAYER = "l -1 1000 ALLREDUCE 64 2000 ALLGATHER 128 4000 REDUCESCATTER 256 0"


def simai(*layers, head=SIMAI_HEAD):
    return "\n".join([head, str(len(layers)), *layers]) + "\n"


@pytest.mark.parametrize("text", [PING, simai(LAYER)], ids=["goal", "simai"])
def test_text_as_users_save_it(run, tmp_path, text):
    def result(data):
        (tmp_path / "a").write_bytes(data)
        entry = run(file="a")
        return entry["graph"], entry["step_time_ns"], entry["warnings"]

    expected = result(text.encode())
    for data in (
        text.replace("\n", "\r\n").encode("utf-8-sig"),
        text.replace("\n", "\r").replace(" ", "\u00a0").encode(),
        text.swapcase().replace(" ", "\t").replace("\n", " \n\n").encode(),
        ("# Größe\n/* two\nlines */" + text.replace("\n", "// remark\n")).encode(),
        gzip.compress(text.strip().encode()),
    ):
        assert result(data) == expected, data


@pytest.mark.parametrize("text, words", [
    (goal("a: calc 1; b: calc 1; a requires b; b irequires a"),
     'a:3: rank 0\'s "a" is in a cycle: it waits for rank 0\'s "b" (a:4), which waits for the'),
    (goal("a: calc 1; a requires a"), "it waits for itself"),
    (goal("r: recv 1b from 1; s: send 1b to 1; s requires r",
          "q: recv 1b from -1; t: send 1b to 0; t requires q"),
     '"r" is in a cycle: it waits for rank 1\'s "t" (a:9), which waits for rank 1\'s "q" (a:8)'),
    (goal("a: recv 1b from 1; b: recv 1b from 1; s: send 1b to 1; s requires b",
          "send 1b to 0; r: recv 1b from 0; t: send 1b to 0; t requires r"), '"b" is in a cycle'),
    (goal("r: recv 1b from 0; s: send 1b to 0; s requires r"), "is in a cycle"),
    (goal("s: send 1b to 1 tag 1", "recv 1b from 0 tag 2"), 'a:3: rank 0\'s "s" is unmatched'),
    (goal("send 1b to 1", "recv 1b from 0; recv 1b from 0"), 'rank 1\'s "recv #2" is unmatched'),
    (goal("recv 1b from -1", "send 1b to 0", "send 1b to 0"), "sent 2 messages, and receives 1"),
    (goal("send 9b to 1", "r: recv 8b from 0"), '9 B, and rank 1\'s "r" (a:6) has room for 8'),
    (goal("send 1b to 0"), "it sends to its own rank, and no receive takes it"),
    (goal("a: calc 1", "b: calc 1; b requires a"), 'a:7: rank 1 has no task "a"'),
    (goal("a: calc 1; a: calc 2"), 'a:4: rank 0\'s "a" has the label of line 3'),
    (goal("send 1b to 2", ""), 'a:3: "2" is not a rank; allowed: a whole number from 0 to 1'),
    (goal("send 1kb to 1", ""), '"1kb" is not a size'),
    (goal("calc 1.5"), '"1.5" is not a time'),
    (goal("calc 1,500"), '"500" is no statement'),
    (goal("calc 1") + "rank 0 {}", "a:5: rank 0 has a block at line 2 already"),
    (goal("calc 1")[:-2], "the file ends early"),
    (goal("/* calc 1"), "a:3: this comment has no end"),
    ("num_ranks 16385", "from 1 to 16384"),
    ("\x7f\x10\0\0\0\0\0\0", "the GOAL text that txt2bin made it from"),
    ("2\n0 1 3 100 5 2\n", "begins a SimAI workload, or else a Chakra trace"),
    (simai(LAYER, head="MICRO all_gpus: 4"), "one of the SimAI policies that are modelled"),
    (simai(LAYER, head="DATA"), "a:1: the number of GPUs is missing"),
    (simai(LAYER, head="DATA all_gpus: 4 cp: 2"), '"cp" is an unknown key'),
    (simai(LAYER, head="DATA all_gpus: 4 ep: 3"), "all_gpus (4) is no multiple"),
    (simai(LAYER, head="DATA all_gpus: 4 checkpoint_initiates: 1 0"), "checkpoint_initiates has 0"),
    (simai(LAYER, ""), "a:2: it counts 2 layers; allowed: the 1 that follow"),
    (simai(LAYER[:-2], LAYER), "a:3: the line ends where a time in ns belongs"),
    (simai(LAYER + " 5"), 'a:3: "5" does not belong here'),
    (simai(LAYER.replace("ALLGATHER", "GATHER")), 'a:3: "GATHER" is no collective'),
], ids=lambda value: re.sub(r"\W+", "-", value)[-24:])
def test_bad_text_is_refused_by_name(refusal, write, text, words):
    assert words in refusal(file=write("a", text).name)


def test_a_long_cycle_is_named_in_part(refusal, write):
    count = 50_000
    text = "; ".join(f"l{i}: calc 1; l{i} requires l{(i + 1) % count}" for i in range(count))
    assert f"{count - 13} more in turn" in refusal(file=write("a", goal(text)).name)


@pytest.mark.parametrize("seed", range(3))
def test_a_drawn_schedule_runs_in_any_order_of_lines_until_it_is_spoilt(run, refusal, write, seed):
    draw = random.Random(seed)
    ranks, sizes = [["t0: calc 1"] for _ in range(4)], []
    last = [0] * 4
    for i in range(1, 30):
        source, target = draw.sample(range(4), 2)
        sizes.append(draw.randrange(2000))
        tag = draw.randrange(2)
        for rank, words in ((source, f"send {sizes[-1]}b to {target}"),
                            (target, f"recv {sizes[-1]}b from {source}")):
            ranks[rank] += [f"t{i}: {words} tag {tag}", f"t{i} requires t{last[rank]}"]
            last[rank] = i

    def file():
        return write("a", goal(*("; ".join(draw.sample(own, len(own))) for own in ranks))).name

    first, second = run(file=file()), run(file=file())
    assert counts(first, "sends", "send_bytes", "dependencies") == (29, sum(sizes), 58)
    assert first["step_time_ns"] == second["step_time_ns"]
    ranks[0].append(f"t0 requires t{last[0]}")
    assert "is in a cycle" in refusal(file=file())
    ranks[0][-1] = "recv 1b from 1 tag 1"
    assert "is unmatched" in refusal(file=file())


# Chakra

def collective(id=0, kind=et.ALL_REDUCE, size=4000, **more):
    return node(id, et.COLLECTIVE, comm_type=kind, comm_size=size, **more)


@pytest.mark.parametrize("kind, collective_bytes, send_bytes", [
    (et.ALL_REDUCE, 4000, 0), (et.REDUCE, 4000, 0), (et.ALL_GATHER, 16000, 0),
    (et.GATHER, 0, 3 * 4000), (et.SCATTER, 0, 3 * 1000), (et.BROADCAST, 4000, 0),
    (et.ALL_TO_ALL, 4000, 0), (et.REDUCE_SCATTER, 4000, 0), (et.REDUCE_SCATTER_BLOCK, 4000, 0),
    (et.BARRIER, 4, 0),
])
def test_comm_size_is_what_a_rank_puts_in(run, trace, kind, collective_bytes, send_bytes):
    entry = run(file=trace(*[[collective(kind=kind)]] * 4))
    assert counts(entry, "collective_bytes", "send_bytes") == (4 * collective_bytes, send_bytes)


def test_chakra_dependencies_processors_and_what_takes_no_time(run, trace):
    entry = run(file=trace([
        node(9, et.COMPUTE, "late", us=4, after=[2], control=[77]),
        node(0, et.COMPUTE, us=3),
        node(1, et.COMPUTE, us=5, is_cpu_op=True),
        node(2, et.LOAD, "fetch", control=[3]),
        node(3, et.COMPUTE, "untimed", after=[1]),
        node(4, et.METADATA),
    ], []))
    assert entry["step_time_ns"] == 9000
    for words in ('are left out: 1 in all, such as rank 0\'s "late #9"', "fetch #2", "untimed #3"):
        assert words in entry["warnings"]


@pytest.mark.parametrize("size", [
    et.field(7, 300), et.field(13, 300), et.field(15, 600),
    et.varint(19 << 3 | 5) + (300).to_bytes(4, "little"),
    et.varint(25 << 3 | 1) + (300).to_bytes(8, "little"),
])
def test_an_attribute_may_have_any_integer_type(run, trace, size):
    entry = run(file=trace([node(0, et.SEND, comm_dst=1, comm_size=size, comm_type=5)],
                           [node(0, et.RECEIVE, comm_src=0, comm_size=300)]))
    assert counts(entry, "send_bytes", "collectives") == (300, 0)


GROUPS = {"1": [2, 0], "2": [1, 3]}
IN_PAIRS = [[collective(1, et.ALL_GATHER, pg_name=name), collective(2, pg_name="0")]
            for name in "1212"]


def test_groups_come_from_the_trace_or_from_a_file(run, refusal, trace, write):
    assert 'names group "1", which the trace does not define' in refusal(file=trace(*IN_PAIRS))
    from_file = run(file="t", groups=write("g.json", json.dumps(GROUPS)).name)
    assert from_file["graph"]["collective_bytes"] == 4 * (8000 + 4000)
    text = json.dumps([{"pg_name": name, "ranks": ranks}
                       for name, ranks in {**GROUPS, "0": []}.items()])
    init = node(0, et.METADATA, "## process_group:init ##", inputs=str([text]))
    from_trace = run(file=trace(*([init, *nodes] for nodes in IN_PAIRS)))
    assert from_trace["step_time_ns"] == from_file["step_time_ns"]


@pytest.mark.parametrize("text, words", [
    ('{"1": [0, 2], "2": [1, 4]}', "has rank 4, but the trace has files for ranks 0 to 3"),
    ('{"1": [0, 1], "2": [1, 3]}', "which its rank is not in"),
    ('{"1": [0, 0]}', "has rank 0 twice"),
    ('{"1": [0.5]}', "is no list of ranks"),
    ('{"1": [0,', "g.json: "),
])
def test_bad_groups_are_refused(refusal, trace, write, text, words):
    assert words in refusal(file=trace(*IN_PAIRS), groups=write("g.json", text).name)


def test_any_file_names_a_trace_and_all_count_in_its_digest(run, nimsim, trace, write, tmp_path):
    expected = run(file=trace(*IN_PAIRS), groups=write("g.json", json.dumps(GROUPS)).name)
    plain = tmp_path / "t.2.et"
    (tmp_path / "t.2.et.gz").write_bytes(gzip.compress(plain.read_bytes()))
    plain.unlink()
    for name in ("t", "t.3.et", "t.2.et.gz"):
        assert run(file=name, groups="g.json", format="chakra") == expected
    nimsim("run", "scenario.toml", "--out", "out")
    assert nimsim("run", "out/scenario.toml").returncode == 0
    (tmp_path / "t.1.et").write_bytes(trace_file([*IN_PAIRS[1], node(3, et.COMPUTE, us=1)]))
    assert "have changed" in nimsim("run", "out/scenario.toml").stderr


@pytest.mark.parametrize("ranks, words", [
    ([[collective()], []], 'it is collective 1 of group "all", in which rank 1 has 0'),
    ([[collective()], [collective(size=8)]],
     'it is an all-reduce of 8 B, but rank 0\'s "n #0" (t.0.et) is an all-reduce of 4000 B'),
    ([[collective()], [collective(kind=et.ALL_TO_ALL)]], "it is an all-to-all"),
    ([[collective(kind=et.GATHER)], []], "is unmatched"),
    ([[collective(), node(1, et.SEND, "s", after=[0], comm_dst=1, comm_size=1)],
      [node(1, et.RECEIVE, "r", comm_src=0, comm_size=1), collective(after=[1])]],
     'is in a cycle: it waits for rank 1\'s "n #0" (t.1.et), which waits for rank 1\'s "r #1"'),
    ([[node(1, et.COMPUTE, after=[2])]], 't.0.et: rank 0\'s "n #1" depends on id 2'),
    ([[node(1, et.COMPUTE)] * 2], "has the id of an earlier node"),
    ([[node(1, et.SEND, comm_size=1)]], "lacks the attribute comm_dst"),
    ([[node(1, et.SEND, comm_size=1, comm_dst=1)]], "has files for ranks 0 to 0 only"),
    ([[collective(size=-4)]], "has comm_size -4"),
    ([[collective(size="4")]], "has a comm_size that is no integer"),
    ([[collective(kind=10)]], "has comm_type 10"),
    ([[node(1, 8)]], "has type 8"),
], ids=lambda value: "" if isinstance(value, list) else value[-24:])
def test_a_bad_trace_is_refused_by_name(refusal, trace, ranks, words):
    assert words in refusal(file=trace(*ranks))


def test_groups_whose_collectives_wait_for_each_other_are_a_cycle(refusal, trace, write):
    ranks = ([collective(1, pg_name=first), collective(2, pg_name=second, after=[1])]
             for first, second in ("ab", "ba"))
    groups = write("g.json", '{"a": [0, 1], "b": [0, 1]}').name
    assert "is in a cycle" in refusal(file=trace(*ranks), groups=groups)


WHOLE = trace_file([collective()])


@pytest.mark.parametrize("name, data, words", [
    ("t.1.et", WHOLE[:-3], "t.1.et: the node at byte 8 is cut short"),
    ("t.1.et", gzip.compress(WHOLE)[:-6], "the gzip data is damaged or cut short"),
    ("t.1.et", b'{"nodes": []}', "does not begin with the metadata"),
    ("t.1.et", WHOLE[8:], "does not begin with the metadata"),
    ("t.1.et", b"", "does not begin with the metadata"),
    ("t.3.et", WHOLE, "has a file for rank 3, but none for rank 1, 2"),
    ("t.0.et.gz", WHOLE, "is rank 0's file too"),
    ("t.16384.et", WHOLE, "the rank is too high"),
], ids=lambda value: "" if isinstance(value, bytes) else value[-24:])
def test_bad_bytes_and_missing_ranks_are_refused(refusal, trace, tmp_path, name, data, words):
    (tmp_path / name).write_bytes(data)
    assert words in refusal(file=trace([collective()]))


# SimAI

def test_simai_waits_for_all_but_the_weight_gradients(run, write):
    def time_with(phases):
        layers = ("first -1 100000 NONE 0 0 NONE 0 100000 NONE 0 0", f"last -1 {phases} 7000")
        return run(file=write("a", simai(*layers)).name)["step_time_ns"]

    assert time_with("0 ALLREDUCE 0 0 NONE 9 0 ALLREDUCE 64") == 200_000
    forward = time_with("0 ALLREDUCE 64 0 NONE 0 0 NONE 0")
    assert 207_000 < forward < 230_000
    assert time_with("0 NONE 0 0 ALLREDUCE 64 0 NONE 0") == pytest.approx(forward, abs=100)


@pytest.mark.parametrize("phases, group", [
    ("0 ALLTOALL 96 0 NONE 0 0 NONE 0", [0, 1]),
    ("0 NONE 0 0 NONE 0 0 ALLTOALL 96", [0, 2, 4, 6]),
    ("0 NONE 0 0 ALLTOALL_EP 96 0 NONE 0", [0, 2]),
    ("0 NONE 0 0 NONE 0 0 ALLTOALL_DP_EP 96", [0, 4]),
])
def test_simai_groups(simulate, write, phases, group):
    """With node 0's link down, just the ranks of its group cannot finish."""
    head = "HYBRID_TRANSFORMER model_parallel_NPU_group: 2 ep: 2 all_gpus: 8"
    file = write("a", simai(f"l -1 {phases} 0", head=head))
    report = simulate(job(8, file=file.name) + fault(action="link-down", from_=0), "sim.limit=50us",
                      exit_code=3)
    assert report["workloads"]["g"]["tasks_completed"] == 8 - len(group)
    named = re.findall(r"rank (\d+) at", json.dumps(report["unfinished"]))
    assert list(map(int, named)) == group


@pytest.mark.parametrize("head, collectives, compute_ns, warning", [
    (SIMAI_HEAD, 9, 21000, ""),
    (SIMAI_HEAD.replace(": 0", ": 1 0", 1).replace("ates: 0", "ates: 1 2"), 11, 23000, ""),
    (SIMAI_HEAD.replace("pp: 1", "pp: 2") + " pp_comm: 64.0", 6, 21000, "the pipeline's bubble"),
    ("DATA all_gpus: 4", 3, 19000, "6 of its collectives are left out"),
    ("MODEL all_gpus 4", 5, 21000, "3 of its collectives are left out"),
], ids=["plain", "checkpoints", "stages", "data", "model"])
def test_simai_headers(run, write, head, collectives, compute_ns, warning):
    entry = run(file=write("a", simai(LAYER, LAYER, LAYER, head=head)).name)
    assert counts(entry, "collectives", "compute_ns") == (4 * collectives, 4 * compute_ns)
    assert warning in entry["warnings"] and bool(warning) == bool(entry["warnings"])


def test_simai_sizes_pass_32_bits_and_spare_rows_are_warned_of(simulate, write):
    file = write("a", simai(f"l -1 0 ALLREDUCE {2**33} 0 NONE 0 0 NONE 0 0") + LAYER)
    report = simulate(job(file=file.name), "sim.limit=1ns", exit_code=3)
    assert report["workloads"]["g"]["graph"]["collective_bytes"] == 4 * 2**33
    assert any("all from line 4 on is left out" in warning for warning in report["warnings"])


# The model

SMALL = {"layers": 4, "hidden": 16, "sequence": 8, "tflops": 0.001}


def test_a_pipeline_has_the_bubble_of_1f1b(run):
    stages, batches, (layers, h, s, _) = 4, 6, SMALL.values()
    entry = run(model={**SMALL, "pipeline_parallel": stages, "micro_batches": batches})
    batch_ns = 72 * s * layers * h**2 * (1 + s / (6 * h)) / stages
    hops = 2 * (stages - 1) * batches
    assert counts(entry, "sends", "send_bytes") == (hops, hops * s * h * 2)
    ideal = (batches + stages - 1) * batch_ns
    assert ideal < entry["step_time_ns"] < ideal + hops * 3000 < ideal + batch_ns


@pytest.mark.parametrize("seed", range(4))
def test_a_drawn_model_finishes_with_the_closed_forms(run, seed):
    draw = random.Random(seed)
    t, p, d, e = [(2, 2, 2, 2), (1, 2, 4, 2), (2, 1, 3, 1), (4, 2, 1, 1)][seed]
    b, m, f, experts = draw.randint(1, 3), draw.randint(1, 3), 8 * draw.randint(1, 9), e * e
    k, layers, h, s = draw.randint(1, experts), 2, 16, 8
    entry = run(nodes=t * p * d, model={
        **SMALL, "layers": layers, "tensor_parallel": t, "pipeline_parallel": p, "data_parallel": d,
        "expert_parallel": e, "experts": experts, "top_k": k, "micro_batch_size": b,
        "micro_batches": m, "ffn_hidden": f})
    flops = 3 * b * s * h * (8 * h + 4 * s + 4 * f * k) * layers * m * d
    activations = 4 * m * b * s * h * 2 * ((t > 1) + k * (e > 1))
    gradients = 4 * (4 * h * h * (d > 1) + 2 * h * f * experts // e * (d > e)) // t
    assert entry["graph"]["compute_ns"] == pytest.approx(flops)
    assert entry["graph"]["collective_bytes"] == t * d * layers * (activations + gradients)


def test_only_the_first_layers_gradients_are_not_hidden(run):
    few, many = (run(model={**SMALL, "layers": layers, "data_parallel": 2}) for layers in (1, 4))
    exposed = [entry["exposed_communication_ns"]["max"] for entry in (few, many)]
    assert exposed[0] > 1000 and exposed[1] == pytest.approx(exposed[0], rel=0.3)


@pytest.mark.parametrize("keys, words", [
    ({"pipeline_parallel": 3}, "model.pipeline_parallel (3) must divide model.layers (4)"),
    ({"tensor_parallel": 3}, "must divide model.hidden"),
    ({"tensor_parallel": 2, "ffn_hidden": 7}, "must divide model.ffn_hidden"),
    ({"expert_parallel": 2, "data_parallel": 2}, "must divide model.experts"),
    ({"expert_parallel": 2, "experts": 2}, "must divide model.data_parallel"),
    ({"top_k": 2}, "must not exceed model.experts"),
    ({"data_parallel": 16384, "tensor_parallel": 2}, "has 32768 ranks"),
    ({"layers": 4096, "micro_batches": 4096}, "must not exceed 200000"),
])
def test_a_model_that_does_not_fit_is_refused(refusal, keys, words):
    assert words in refusal(model={**SMALL, **keys})


def test_a_graph_has_one_source(run, refusal, write):
    file = write("a", PING).name
    assert "has no graph" in refusal(model={"hidden": 8})
    assert "a graph has a file or a model" in refusal(file=file, model=SMALL)
    assert "the file is a GOAL schedule" in refusal(file=file, format="simai")
    assert "b: cannot be read" in refusal(file="b")
    warnings = run(file=file, groups="g.json", model={"hidden": 8})["warnings"]
    assert "model.hidden has no effect" in warnings and "groups has no effect" in warnings


def test_the_shipped_model(simulate, source_dir):
    report = simulate(source_dir / "configs/applications/transformer.toml")
    (entry,) = report["workloads"].values()
    assert (entry["ranks"], report["warnings"]) == (8, [])
    assert entry["tasks_completed"] == entry["graph"]["tasks"]
