"""The tables of the manual, and how a measured row takes its place in one."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mean, stdev

from measure import HERE, Run

COLUMNS = {
    "machine": "part|version",
    "speed": "job|method|command|library|MB|peer|its figure|its MB|ratio",
    "assorted": "program|command|prompt|library|MB|peer|its time|ratio",
    "gpu": "program|an epoch|its whole process|on the CPU|ratio|PyTorch|ratio",
    "interfaces": "job|figure",
    "experiments": "experiment|lgc|runs|time|MB|published|by",
    "genres": "model|average_precision|without rules|one_error|without rules|time",
    "crms": "program|guided|random|majority",
    "advice": "noise, share of examples|accuracy|with advice|cll|with advice",
    "combinations": "program and arm|runs|figures",
    "study": "program, noise|accuracy: none|after|each_step|ECE: none|after|each_step",
}


@dataclass(frozen=True)
class Row:
    """Its first cell tells it from the other rows of its table."""

    table: str
    cells: Sequence[str]

    def line(self) -> str:
        blanks = [""] * (COLUMNS[self.table].count("|") + 1 - len(self.cells))
        return f"| {' | '.join([*self.cells, *blanks])} |\n"

    def publish(self) -> None:
        """Replaces its row under the table's marker in `docs/`, or adds it at the end."""
        marked = re.compile(rf"(<!-- table: {self.table} -->\n)((?:\|.*\n)*)")
        for page in (HERE.parent / "docs").glob("*.md"):
            if found := marked.search(text := page.read_text()):
                names = COLUMNS[self.table].split("|")
                lines = [Row(self.table, names).line(), "|---" * len(names) + "|\n"]
                rows = {own.split(" | ")[0]: own for own in found[2].splitlines(True)[2:]}
                rows[f"| {self.cells[0]}"] = self.line()
                table = "".join([*lines, *rows.values()])
                page.write_text(text[: found.end(1)] + table + text[found.end() :])
                return
        raise SystemExit(f"no page of docs/ has the table {self.table}")


def duration(seconds: float) -> str:
    value, unit = (seconds, "s") if seconds >= 0.1 else (seconds * 1e3, "ms")
    return f"{value:.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def outcome(run: Run) -> str:
    if run.finished:
        return duration(run.seconds)
    return f"over {run.seconds:.0f} s" if run.timed_out else "fails"


def times(ratio: float, is_bound: bool = False) -> str:
    return "over " * is_bound + f"{ratio:,.{0 if ratio >= 20 else 1 if ratio >= 1 else 2}f}x"


def peak(runs: Sequence[Run]) -> str:
    return f"{max(run.megabytes for run in runs):.0f}"


def spread(values: Sequence[float]) -> str:
    return f"{mean(values):.3f}" + (f" ± {stdev(values):.3f}" if len(values) > 1 else "")


@dataclass(frozen=True)
class Peer:
    name: str
    figure: float
    megabytes: float | None = None
    # Whether it was stopped, so that its time is longer than this.
    is_bound: bool = False


def speed(job: str, method: str, ours: Sequence[float], megabytes: str, peer: Peer | None) -> Row:
    """The figures are seconds, or examples a second for the methods that say `rate`."""
    is_rate = "rate" in method
    shown = [f"{own:,.0f}/s" if is_rate else duration(own) for own in ours]
    cells = [job, method, *shown, megabytes]
    if peer:
        ratio = min(ours) / peer.figure if is_rate else peer.figure / max(ours)
        theirs = f"{peer.figure:,.0f}/s" if is_rate else duration(peer.figure)
        memory = f"{peer.megabytes:.0f}" if peer.megabytes else ""
        cells += [peer.name, "over " * peer.is_bound + theirs, memory, times(ratio, peer.is_bound)]
    return Row("speed", cells)
