"""Times lgc beside its peers, and prints a Markdown table for each suite. Use `benches/run`."""

from __future__ import annotations

import argparse
import json
import re
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import calibration
import combinations
import fuzzy
import interfaces
import recursive
import relational
from measure import HERE, RELEASE, REPEATS, WAYS, Command, Row, Run, addition_rate, median, once

PEER_COMMANDS = Path(sys.executable).parent
TRAINING_IMAGES = 60_000

Suite = Callable[[Path, argparse.Namespace], Iterator[Row]]


def training(_: Path, options: argparse.Namespace) -> Iterator[Row]:
    peers = {"DeepLog": ["deeplog", "deeplog-carry"], "PyTorch": ["torch-conv", "torch-carry"]}
    if options.deepproblog:
        peers["DeepProbLog"] = ["deepproblog"]
    yield ["digits", "batch", "command", "library", "MB", *peers, *(f"vs {name}" for name in peers)]
    for digits, batch in [(1, 2), (1, 32), (2, 32)]:
        params = ["epochs=1", f"digits={digits}", f"batch={batch}"]
        runs = [median(way("mnist_addition", *params), REPEATS) for way in WAYS]
        ours = [TRAINING_IMAGES / (2 * digits) / run.seconds for run in runs]
        theirs = [addition_rate(forms, digits, batch) for forms in peers.values()]
        figures = [digits, batch, *ours, max(run.megabytes for run in runs), *theirs]
        yield [f"{each:,.0f}" for each in figures] + [f"{min(ours) / rate:.1f}x" for rate in theirs]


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


def seconds(run: Run) -> str:
    if run.finished:
        return f"{run.seconds:.3g} s"
    return f"over {run.seconds:.0f} s" if run.timed_out else "fails"


def inference(folder: Path, options: argparse.Namespace) -> Iterator[Row]:
    shared = ["grid 5", "grid-dag 12", "smokers 20", "bayes 100", "hmm 100", "add-carry 15"]
    beyond = ["grid 6", "grid-dag 14", "smokers 25", "bayes 1000", "hmm 10000"]
    beyond += ["add-carry 1000", "add-naive 4"]
    yield ["program", "command", "library", "MB", "ProbLog", "aspmc", "vs the better"]
    for name in shared + beyond:
        path = workload(folder, name, options.seed)
        ours = [median(way(path), REPEATS) for way in WAYS]
        row = [name, *map(seconds, ours), f"{max(run.megabytes for run in ours):.0f}"]
        if name in beyond:
            yield [*row, "", "", ""]
            continue
        theirs = [problog(path, options.limit), aspmc(path, options.limit)]
        finished = [run for run in theirs if run.finished]
        if theirs[0].finished:
            check_agreement(ours[0], theirs[0])
        best = min((run.seconds for run in finished), default=options.limit)
        ratio = f"{'' if finished else 'over '}{best / max(run.seconds for run in ours):,.0f}x"
        yield [*row, *map(seconds, theirs), ratio]


def prolog(folder: Path, options: argparse.Namespace) -> Iterator[Row]:
    yield ["program", "command", "MB", "SWI-Prolog", "its MB", "vs SWI-Prolog"]
    for name in ["closure 1000", "join 1000000"]:
        ours = median([RELEASE / "lgc", "run", workload(folder, name, options.seed)], REPEATS)
        tabled = workload(folder, name, options.seed, "--swi")
        theirs = median(
            ["swipl", "-O", "--table-space=4g", "-g", "main", "-t", "halt", tabled], REPEATS
        )
        cells = [cell for run in (ours, theirs) for cell in (seconds(run), f"{run.megabytes:.0f}")]
        yield [name, *cells, f"{theirs.seconds / ours.seconds:.1f}x"]
    line = folder / "line.pl"
    line.write_text("0.5::a. query(a).\n")
    yield ["one line", seconds(median([RELEASE / "lgc", "run", line], 21)), "", "", "", ""]


SUITES: dict[str, Suite] = {
    "training": training,
    "inference": inference,
    "prolog": prolog,
    "theories": fuzzy.theories,
    "mining": fuzzy.mining,
    "genres": fuzzy.genres,
    "boosting": relational.boosting,
    "crm": relational.crm_training,
    "crm-accuracy": relational.crm_accuracy,
    "trees": recursive.training,
    "trees-accuracy": recursive.accuracy,
    "long-training": calibration.long_training,
    "long-accuracy": calibration.long_accuracy,
    "experiments": calibration.experiments,
    "combinations": combinations.combinations,
    "interfaces": interfaces.interfaces,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", choices=SUITES, help="all, if none is named")
    parser.add_argument("--seed", type=int, default=0, help="of the generated programs")
    parser.add_argument("--limit", type=float, default=40, help="seconds for one run of a peer")
    parser.add_argument("--deepproblog", action="store_true", help="time it too, which is slow")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in options.suites or SUITES:
            for number, row in enumerate(SUITES[name](Path(folder), options)):
                print(f"| {' | '.join(row)} |", flush=True)
                if number == 0:
                    print("|---" * len(row) + "|")
            print()


if __name__ == "__main__":
    main()
