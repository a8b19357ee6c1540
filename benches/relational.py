"""The suites for boosted trees and for CRMs."""

from __future__ import annotations

import argparse
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from statistics import mean

from measure import RELEASE, REPEATS, WAYS, Row, median, peer

# Each data set's target and folds, and whether the peer finishes on it.
SETS = [
    ("uwcse", "advisedby", [f"fold{number}" for number in range(1, 6)], True),
    ("cora", "sameauthor", [f"fold{number}" for number in range(1, 6)], True),
    ("drug_interactions", "interacts", ["."], True),
    ("citeseer", "infield_ftitle", [f"fold{number}" for number in range(1, 5)], False),
]


def imported(scratch: Path, split: Path, modes: Path, target: str) -> Path:
    folders = [f"--{part}={split / part}" for part in ("train", "test")]
    command = [str(RELEASE / "lgc"), "import", "boostsrl", f"--modes={modes}", f"--target={target}"]
    program = scratch / "imported.lgc"
    program.write_bytes(subprocess.run(command + folders, check=True, capture_output=True).stdout)
    return program


def boosting(scratch: Path, _: argparse.Namespace) -> Iterator[Row]:
    """Means over the folds, but for memory, which is the peak."""
    metrics = ["auc_roc", "cll"]
    yield ["data", "command", "library", "MB", *metrics, "SRLBoost", "MB", *metrics, "ratio"]
    for name, target, folds, has_peer in SETS:
        folder = Path(os.environ["LGC_DATA"], name)
        modes, ours, theirs = folder / "background.txt", [], []
        for fold in folds:
            program = imported(scratch, folder / fold, modes, target)
            ours.append([median(way(program), REPEATS) for way in WAYS])
            if has_peer:
                theirs.append(peer("boosting.py", str(folder / fold), str(modes), target)[0])
        seconds = [mean(run.seconds for run in way) for way in zip(*ours, strict=True)]
        scores = [runs[0].json()["metrics"]["test"] for runs in ours]
        row = [name, *(f"{each:.2f} s" for each in seconds)]
        row.append(f"{max(run.megabytes for runs in ours for run in runs):.0f}")
        row += [f"{mean(each[metric] for each in scores):.3f}" for metric in metrics]
        if not has_peer:
            yield row + [""] * 5
            continue
        slow = mean(each["seconds"] for each in theirs)
        row += [f"{slow:.1f} s", f"{max(each['megabytes'] for each in theirs):.0f}"]
        row += [f"{mean(each[metric] for each in theirs):.3f}" for metric in metrics]
        yield [*row, f"{slow / max(seconds):.0f}x"]
