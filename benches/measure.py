"""Runs a whole process, and measures its time and its peak memory."""

from __future__ import annotations

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
RELEASE = HERE.parent / "target" / "release"
REPEATS = 3

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float
    output: str
    finished: bool
    timed_out: bool

    def json(self) -> dict[str, Any]:
        """The last object that it printed."""
        return json.loads([line for line in self.output.splitlines() if line.startswith("{")][-1])


def once(command: Command, limit: float) -> Run:
    """A run that passes `limit` seconds is killed, with all that it started."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryDirectory() as scratch:
        start = time.perf_counter()
        process = subprocess.Popen(
            command,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            env=os.environ | {"TMPDIR": scratch},
        )
        timer = threading.Timer(limit, os.killpg, (process.pid, signal.SIGKILL))
        timer.start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        timer.cancel()
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        text = output.read(1 << 20)
    return Run(seconds, usage.ru_maxrss / 1024, text, process.returncode == 0, seconds >= limit)


def median(command: Command, repeats: int, limit: float = 600) -> Run:
    """The run of median time. Every run must succeed."""
    runs = sorted((once(command, limit) for _ in range(repeats)), key=lambda run: run.seconds)
    if failed := next((run for run in runs if not run.finished), None):
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{failed.output}")
    return runs[len(runs) // 2]


def through_command(program: str | Path, *params: str) -> Command:
    return [RELEASE / "lgc", "run", program, "--json", *(f"--set={each}" for each in params)]


def through_library(program: str | Path, *params: str) -> Command:
    return [RELEASE / "examples" / "run", program, *params]


WAYS = (through_command, through_library)


def seeded(seeds: int, program: str, *params: str) -> list[Run]:
    """A run for each seed, each on one thread, with as many at a time as there are cores."""
    command = [*through_command(program, *params), "--threads=1"]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(lambda seed: median([*command, f"--seed={seed}"], 1), range(seeds)))


def per_epoch(
    epochs: int, program: str, *params: str, repeats: int = REPEATS
) -> tuple[list[float], Run]:
    """Each way's seconds, from the difference between a long run and one of an epoch."""
    seconds = []
    for way in WAYS:
        commands = [way(program, *params, f"epochs={count}") for count in (1, epochs + 1)]
        short, long = (median(command, repeats) for command in commands)
        seconds.append((long.seconds - short.seconds) / epochs)
    return seconds, long


def peer(script: str, *arguments: str, repeats: int = 1) -> tuple[dict[str, Any], Run]:
    """What a script of `peers/` reports, and its run."""
    run = median([sys.executable, HERE / "peers" / script, *arguments], repeats)
    return run.json(), run
