"""The suites for DeepProbLog's experiments, their calibration, and long addition."""

from __future__ import annotations

import argparse
import os
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean, stdev

from measure import WAYS, Row, Run, addition_rate, median, through_command

SEEDS = 4
EPOCHS = 10
PROGRAMS = "mnist_addition noisy_addition hwf coins poker forth_add forth_sort forth_wap clutrr"


def seeded(program: str, *params: str, seeds: int = SEEDS) -> list[Run]:
    """A run for each seed, each on one thread."""
    command = [*through_command(program, *params), "--threads=1"]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(lambda seed: median([*command, f"--seed={seed}"], 1), range(seeds)))


def spread(values: list[float]) -> str:
    return f"{mean(values):.3f}" + (f" ± {stdev(values):.3f}" if len(values) > 1 else "")


def scores(runs: list[Run], metric: str) -> str:
    return spread([run.json()["metrics"]["test"][metric] for run in runs])


def cost(runs: list[Run]) -> Row:
    return [f"{max(r.seconds for r in runs):.0f} s", f"{max(r.megabytes for r in runs):.0f}"]


def long_training(_: Path, __: argparse.Namespace) -> Iterator[Row]:
    """Examples a second at batch 32, over a whole `train` block with its grounding."""
    yield ["digits", "command", "library", "DeepLog", "PyTorch", "vs DeepLog", "vs PyTorch"]
    for digits in (4, 15):
        ours, params = [], [f"digits={digits}", "batch=32", "distortion=0", "pairings=1"]
        for way in WAYS:
            run = median(way("long_addition", *params, f"epochs={EPOCHS}"), 1)
            seconds = float(re.findall(r"epochs in ([\d.]+) s", run.output)[0])
            ours.append(EPOCHS * run.json()["training"][0]["examples"] / seconds)
        theirs = [addition_rate([form], digits, 32) for form in ("deeplog-carry", "torch-carry")]
        ratios = [f"{min(ours) / rate:.1f}x" for rate in theirs]
        yield [f"{each:,.0f}" for each in (digits, *ours, *theirs)] + ratios


def long_accuracy(_: Path, __: argparse.Namespace) -> Iterator[Row]:
    yield ["digits", "sums", "digits read", "time", "MB"]
    for digits in (4, 15, 100):
        runs = seeded("long_addition", f"digits={digits}", seeds=SEEDS if digits < 100 else 2)
        yield [str(digits), scores(runs, "accuracy"), scores(runs, "network_accuracy"), *cost(runs)]


def experiments(_: Path, __: argparse.Namespace) -> Iterator[Row]:
    yield ["program", "accuracy", "also", "time", "MB"]
    for program, *params in [*([name] for name in PROGRAMS.split()), ["hwf", "length=7"]]:
        runs = seeded(program, *params)
        queries = zip(*(run.json()["queries"] for run in runs))
        also = [f"{own[0]['atom']} {mean(each['value'] for each in own):.3f}" for own in queries]
        if "network_accuracy" in runs[0].json()["metrics"]["test"]:
            also.append(f"inputs read {scores(runs, 'network_accuracy')}")
        yield [" ".join([program, *params]), scores(runs, "accuracy"), ", ".join(also), *cost(runs)]
