"""The suite for `--device cuda`, beside the same machine's CPU and beside PyTorch on its GPU."""

from __future__ import annotations

import argparse
import os
import subprocess
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

from measure import HERE, REPEATS, median, peer, through_command
from tables import Row, duration, times

# Each program's size, and the epochs that are timed.
JOBS = {"wide": (60_000, 3), "convolution": (20_000, 3), "total": (5000, 3)}


def epoch(name: str, device: str) -> tuple[float, float]:
    """The seconds of an epoch, and of the whole process that has one."""
    size, epochs = JOBS[name]
    command = [
        *through_command(HERE / "assorted" / f"{name}.lgc", f"size={size}"),
        "--device",
        device,
    ]
    short, long = (median([*command, f"--set=epochs={own}"], REPEATS) for own in (1, epochs + 1))
    return (long.seconds - short.seconds) / epochs, short.seconds


def gpu(_: Path, __: argparse.Namespace) -> Iterator[Row]:
    ask = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
    card = subprocess.run(ask, check=True, capture_output=True, text=True).stdout.splitlines()[0]
    yield Row("machine", ["GPU", f"{card}, {os.cpu_count()} cores, torch {version('torch')}"])
    for name, (size, _epochs) in JOBS.items():
        (ours, whole), (on_cpu, _whole) = epoch(name, "cuda"), epoch(name, "cpu")
        theirs = peer("networks.py", name, str(size), "cuda")[0]["epoch"]
        cells = [duration(ours), duration(whole), duration(on_cpu), times(on_cpu / ours)]
        yield Row("gpu", [f"{name} {size:,}", *cells, duration(theirs), times(theirs / ours)])
