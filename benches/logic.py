"""The suites for exact inference and for certain programs."""

from __future__ import annotations

import argparse
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from measure import HERE, RELEASE, REPEATS, WAYS, Command, Run, median, once
from tables import Peer, Row, peak, speed

PEER_COMMANDS = Path(sys.executable).parent
SWIPL: Command = ["swipl", "-O", "--table-space=4g", "-g", "main", "-t", "halt"]


def workload(folder: Path, name: str, seed: int, *flags: str) -> Path:
    """Made in another process, since a child's peak memory starts from its parent's."""
    path = folder / f"{name.replace(' ', '-')}{''.join(flags)}.pl"
    write = 'exec "$@" > "$0"'
    script: Command = [
        sys.executable,
        HERE / "workloads.py",
        *name.split(),
        f"--seed={seed}",
        *flags,
    ]
    median(["sh", "-c", write, path, *script], 1)
    return path


def problog(path: Path, limit: float) -> Run:
    """The better of its two compilers."""
    best = once([PEER_COMMANDS / "problog", "-k", "sdd", path], limit)
    other = once([PEER_COMMANDS / "problog", "-k", "ddnnf", path], best.seconds)
    return other if other.finished else best


def aspmc(path: Path, limit: float) -> Run:
    """It ignores evidence, so it is asked for the evidence, and for each query together with it."""
    text = path.read_text()
    evidence = re.compile(r"(?m)^evidence\((.*),(true|false)\)\.$")
    seen = [("" if value == "true" else "\\+") + atom for atom, value in evidence.findall(text)]
    if seen:
        joint = r"joint_\1 :- \1, seen. query(joint_\1)."
        text = re.sub(r"(?m)^query\((.*)\)\.$", joint, evidence.sub("", text))
        text += f"seen :- {', '.join(seen)}.\nquery(seen).\n"
    rewritten = path.with_suffix(".aspmc.pl")
    rewritten.write_text(text)
    settings = ["-m", "problog", "-c", "-dt", "0.1", "-v", "result"]
    return once([PEER_COMMANDS / "aspmc", *settings, rewritten], limit)


def check_agreement(ours: Run, theirs: Run) -> None:
    """ProbLog prints each value at the end of a line, after the atom."""
    printed = re.findall(r"\)?:\s+([-\d.e]+)\s*$", theirs.output, re.MULTILINE)
    for answer in json.loads(ours.output)["queries"]:
        if all(abs(float(value) - answer["value"]) > 1e-6 for value in printed):
            raise SystemExit(f"the peer does not give {answer}:\n{theirs.output}")


def inference(folder: Path, options: argparse.Namespace) -> Iterator[Row]:
    shared = ["grid 5", "grid-dag 12", "smokers 20", "bayes 100", "hmm 100", "add-carry 15"]
    beyond = ["grid 6", "grid-dag 14", "smokers 25", "bayes 1000", "hmm 10000"]
    for name in [*shared, *beyond, "add-carry 1000", "add-naive 4"]:
        path, best = workload(folder, name, options.seed), None
        ours = [median(way(path), REPEATS) for way in WAYS]
        if name in shared:
            best = Peer("both", options.limit, is_bound=True)
            if (run := aspmc(path, best.figure)).finished:
                best = Peer("aspmc", run.seconds, run.megabytes)
            if (run := problog(path, best.figure)).finished:
                check_agreement(ours[0], run)
                best = Peer("ProbLog", run.seconds, run.megabytes)
        seconds = [run.seconds for run in ours]
        yield speed(f"exact inference: {name}", "process", seconds, peak(ours), best)


def prolog(folder: Path, options: argparse.Namespace) -> Iterator[Row]:
    for name in ["closure 1000", "join 1000000"]:
        path = workload(folder, name, options.seed)
        printing: list[Command] = [[RELEASE / "lgc", "run", path], WAYS[1](path)]
        ours = [median(command, REPEATS) for command in printing]
        theirs = median([*SWIPL, workload(folder, name, options.seed, "--swi")], REPEATS)
        peer = Peer("SWI-Prolog", theirs.seconds, theirs.megabytes)
        yield speed(f"certain: {name}", "process", [run.seconds for run in ours], peak(ours), peer)
