"""Brings the tables of docs/reference/counters.md up to date with the counters that nimsim reports.

Usage: python3 scripts/counter_page.py NIMSIM [PAGE]

The names and their order come from the program, and the meanings from the page. A new counter gets
a row with no meaning, and the exit code is 1 until one is written there.
"""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

PAGE = Path(__file__).resolve().parents[1] / "docs/reference/counters.md"
TREES = ("nodes", "switches", "tester")
NOT_COUNTERS = ("nodes.N.power.", "nodes.N.area.", "nodes.N.boot.", "nodes.N.cores_used")
# Between them they build every kind of block, and fill every kind of histogram.
SCENARIOS = (
    """
    topology = {kind = "leaf-spine", nodes = 2}
    link.skew = "1us"
    flow = [{size = "64KiB", count = 1, connect = "cm"}, {name = "t", transport = "tcp", count = 1}]
    """,
    """
    topology.kind = "tester"
    nim.ingress.forward = "other-mac"
    workload = [{kind = "frames", count = 1}]
    """,
)
PLACEHOLDERS = (
    (r"^nodes\.\d+", "nodes.N"),
    (r"^switches\.\w+", "switches.NAME"),
    (r"\b(port|parser|cable|cm)\d+\b", r"\1P"),
    (r"prio\d", "prioK"),
    (r"under_\d+", "under_T"),
)
# A table's heading names the groups that it covers, each with a dot at its end.
TABLE = re.compile(r"^(\| `.*\.` \| Meaning \|\n\|---\|---\|\n)((?:\|.*\n)*)", re.MULTILINE)
ROW = re.compile(r"^\| `(\S+)` \| *(.*?) *\|$", re.MULTILINE)


def leaves(path: str, tree: object) -> Iterator[str]:
    if isinstance(tree, dict):
        for name, branch in tree.items():
            yield from leaves(f"{path}.{name}", branch)
    else:
        for pattern, placeholder in PLACEHOLDERS:
            path = re.sub(pattern, placeholder, path)
        yield path


def reported_counters(program: str) -> list[str]:
    paths: list[str] = []
    with tempfile.TemporaryDirectory() as folder:
        scenario = Path(folder, "scenario.toml")
        for text in SCENARIOS:
            scenario.write_text(text)
            report = json.loads(subprocess.check_output([program, "run", scenario, "--json"]))
            paths += (path for tree in TREES for path in leaves(tree, report.get(tree, {})))
    return [path for path in dict.fromkeys(paths) if not path.startswith(NOT_COUNTERS)]


def groups_of(heading: str) -> list[str]:
    return re.findall(r"`(\S+\.)`", heading)


def updated(page: str, counters: list[str]) -> tuple[str, list[str]]:
    """The page with each counter in the table of its nearest group, and what it still lacks."""
    groups = [group for heading, _ in TABLE.findall(page) for group in groups_of(heading)]
    names: dict[str, list[str]] = {group: [] for group in groups}
    lacking = []
    for path in counters:
        if nearest := max(filter(path.startswith, groups), key=len, default=""):
            names[nearest].append(path.removeprefix(nearest))
        else:
            lacking.append(f"{path} has no table")

    def refill(table: re.Match[str]) -> str:
        text, meanings = table[1], dict(ROW.findall(table[2]))
        covered = groups_of(text)
        for name in dict.fromkeys(name for group in covered for name in names[group]):
            text += f"| `{name}` | {meanings.get(name, '')} |\n"
            if not meanings.get(name):
                lacking.append(f"{covered[0]}{name} has no meaning")
        return text

    return TABLE.sub(refill, page), lacking


def main(arguments: list[str]) -> int:
    if len(arguments) not in (1, 2) or arguments[0].startswith("-"):
        print(__doc__, end="", file=sys.stderr)
        return 2
    page = Path(arguments[1]) if arguments[1:] else PAGE
    text, lacking = updated(page.read_text("utf-8"), reported_counters(arguments[0]))
    page.write_text(text, "utf-8")
    for line in lacking:
        print(f"{page}: {line}", file=sys.stderr)
    return 1 if lacking else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
