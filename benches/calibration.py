"""The suites for MNIST addition, and for the study of calibration."""

from __future__ import annotations

import argparse
import csv
import json
import re
from collections.abc import Iterator
from pathlib import Path

from measure import RELEASE, REPEATS, WAYS, median, peer
from tables import Peer, Row, peak, speed

TRAINING_IMAGES = 60_000
EPOCHS = 10
PROGRAMS = "mnist_addition noisy_addition hwf coins poker forth_add forth_sort forth_wap clutrr"
STRATEGIES = ["none", "after", "each_step"]


def addition_peers(digits: int, batch: int) -> Iterator[Peer]:
    """Each with its best form and thread count."""
    forms = {"DeepLog": ["deeplog-carry", "deeplog"], "PyTorch": ["torch-carry", "torch-conv"]}
    for name, own in forms.items():
        sizes = ["--digits", str(digits), "--batch", str(batch), "--fused"]
        run = peer("addition.py", *own[: 2 if digits < 4 else 1], *sizes)[1]
        rows = [json.loads(line) for line in run.output.splitlines() if line.startswith("{")]
        yield Peer(name, max(row["examples_per_s"] for row in rows), run.megabytes)


def addition(_: Path, __: argparse.Namespace) -> Iterator[Row]:
    for digits, batch in [(1, 2), (1, 32), (2, 32), (4, 32), (15, 32)]:
        params = [f"digits={digits}", f"batch={batch}"]
        if digits < 4:
            runs = [median(way("mnist_addition", *params, "epochs=1"), REPEATS) for way in WAYS]
            seconds, method = [run.seconds for run in runs], "process rate"
        else:
            params += ["distortion=0", "pairings=1", f"epochs={EPOCHS}"]
            runs, method = [median(way("long_addition", *params), 1) for way in WAYS], "block rate"
            found = [re.findall(r"epochs in ([\d.]+) s", run.output)[0] for run in runs]
            seconds = [float(own) / EPOCHS for own in found]
        ours = [TRAINING_IMAGES / (2 * digits) / own for own in seconds]
        for other in addition_peers(digits, batch):
            job = f"{digits}-digit addition, batch {batch}, beside {other.name}"
            yield speed(job, method, ours, peak(runs), other)


def study(folder: Path, _: argparse.Namespace) -> Iterator[Row]:
    grid = ["--grid=noise=0,0.2", f"--grid=calibration={','.join(STRATEGIES)}", "--seeds=3"]
    settings = ["--set=held_out=12000", "--set=every=50", f"--out={folder / 'study'}"]
    median([RELEASE / "lgc", "sweep", *PROGRAMS.split(), *grid, *settings], 1, limit=7200)
    with (folder / "study" / "summary.csv").open() as file:
        rows = list(csv.DictReader(file))
    for first in range(0, len(rows), len(STRATEGIES)):
        own = rows[first : first + len(STRATEGIES)]
        cells = [
            f"{float(row[f'test.{name} mean']):.3f} ± {float(row[f'test.{name} sd']):.3f}"
            for name in ("accuracy", "ece")
            for row in own
        ]
        yield Row("study", [f"`{own[0]['program']}`, {own[0]['noise']}", *cells])
