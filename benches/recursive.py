"""The suites for recursive embeddings."""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterator
from pathlib import Path
from statistics import mean

from measure import REPEATS, WAYS, Row, median, peer, through_command

EPOCHS = 10


def training(_: Path, __: argparse.Namespace) -> Iterator[Row]:
    """Pairs a second. lgc's are from the difference between a long run and one of an epoch."""
    yield ["batch", "command", "library", "MB", "PyTorch", "its MB", "ratio"]
    for batch in (25, 100):
        ours, params = [], ["model=htu_sum", f"batch={batch}"]
        for way in WAYS:
            commands = [way("sick_relatedness", *params, f"epochs={n}") for n in (1, EPOCHS + 1)]
            short, long = (median(command, REPEATS) for command in commands)
            pairs = EPOCHS * long.json()["training"][0]["examples"]
            ours.append(pairs / (long.seconds - short.seconds))
        theirs, run = peer("trees.py", os.environ["LGC_DATA"], str(batch))
        figures = [batch, *ours, long.megabytes, theirs["rate"], run.megabytes]
        yield [*(f"{each:,.0f}" for each in figures), f"{min(ours) / theirs['rate']:.1f}x"]


def accuracy(_: Path, __: argparse.Namespace) -> Iterator[Row]:
    yield ["program", "metric", "seeds", "mean", "range", "time", "MB"]
    for metric, seeds, line in [
        ("pearson", 3, "sick_relatedness"),
        ("pearson", 1, "sick_relatedness model=htu_sum"),
        ("pearson", 1, "sick_relatedness unit=tree_lstm"),
        ("accuracy", 3, "sick_entailment"),
        ("accuracy", 3, "imdb_sentiment"),
        ("macro_f1", 3, "semeval_relations"),
        ("accuracy", 1, "tree_arithmetic"),
        ("accuracy", 1, "tree_arithmetic unit=flat reduce=sum"),
    ]:
        command = through_command(*line.split())
        runs = [median([*command, f"--seed={seed}"], 1) for seed in range(seeds)]
        scores = [run.json()["metrics"]["test"][metric] for run in runs]
        spread = f"{min(scores):.3f} to {max(scores):.3f}" if seeds > 1 else ""
        row = [line, metric, str(seeds), f"{mean(scores):.3f}", spread]
        yield [*row, f"{mean(run.seconds for run in runs):.0f} s", f"{runs[0].megabytes:.0f}"]
