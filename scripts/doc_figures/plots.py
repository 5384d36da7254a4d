"""The pictures of docs/plots, each drawn by scripts/plot from the report of a run or a study."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from .recipe import Group
from .runs import ROOT, Runner

FOLDER = ROOT / "docs/plots"


@dataclass(frozen=True)
class Plot:
    name: str
    report: Callable[[Runner], Path]
    chart: tuple[str, ...] = ()
    group: Group = Group.plots

    @property
    def path(self) -> Path:
        return FOLDER / f"{self.name}.png"

    def draw(self, nim: Runner) -> bytes:
        command = [str(ROOT / "scripts/plot"), str(self.report(nim)), "plot.png", *self.chart]
        return (nim.once(command) / "plot.png").read_bytes()


def of_study(name: str, group: Group = Group.plots, chart: tuple[str, ...] = ()) -> Plot:
    return Plot(name, lambda nim: nim.sweep(f"studies/{name}").folder / "report.html", chart, group)


def behind_gen4(nim: Runner) -> Path:
    run = nim.run("datasheet/write-bandwidth", "host.pcie.generation=4", flags=["--html=a.html"])
    return run.folder / "a.html"


STUDIES = "cameras active-qps reorder storage-share clock-and-width headroom pcie".split()
STUDIES += ["noisy-bandwidth"]
PLOTS = [
    *map(of_study, STUDIES),
    of_study("allreduce-routing", Group.cluster),
    *(of_study(name, chart=("front",)) for name in ("sram", "800g", "transports")),
    Plot("pipeline", behind_gen4, ("pipeline",)),
]
