"""Runs a whole process, and measures its time and its peak memory."""

from __future__ import annotations

import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float
    output: str
    finished: bool
    timed_out: bool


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
        text = output.read(1 << 16)
    return Run(seconds, usage.ru_maxrss / 1024, text, process.returncode == 0, seconds >= limit)


def median(command: Command, repeats: int, limit: float = 600) -> Run:
    """The run of median time. Every run must succeed."""
    runs = sorted((once(command, limit) for _ in range(repeats)), key=lambda run: run.seconds)
    if failed := next((run for run in runs if not run.finished), None):
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{failed.output}")
    return runs[len(runs) // 2]
