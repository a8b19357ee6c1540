"""The suite for programs that combine methods. Each has its plain version beside it."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from pathlib import Path

from measure import median, through_command
from tables import Row, spread

PROGRAMS = [
    "few_labels",
    "neural_advice",
    "trees_under_rules",
    "explained_network",
    "mined_digits",
    "calibrated_trees",
]


def combinations(_: Path, __: argparse.Namespace) -> Iterator[Row]:
    for program in PROGRAMS:
        for arm, block in median(through_command(program), 1).json()["evaluations"].items():
            if runs := list(block.get("groups", {}).values()):
                figures = (f"{name} {spread([run[name] for run in runs])}" for name in runs[0])
                cells = [f"`{program}`: {arm}", str(len(runs)), ", ".join(figures)]
                yield Row("combinations", cells)
