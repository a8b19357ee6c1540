"""The suites for boosted trees and for CRMs."""

from __future__ import annotations

import argparse
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from statistics import mean

from measure import RELEASE, REPEATS, WAYS, Row, Run, median, peer, through_command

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
        row += [f"{mean(each[metric] for each in scores):.4f}" for metric in metrics]
        if not has_peer:
            yield row + [""] * 5
            continue
        slow = mean(each["seconds"] for each in theirs)
        row += [f"{slow:.1f} s", f"{max(each['megabytes'] for each in theirs):.0f}"]
        row += [f"{mean(each[metric] for each in theirs):.4f}" for metric in metrics]
        yield [*row, f"{slow / max(seconds):.0f}x"]


def crm_training(_: Path, __: argparse.Namespace) -> Iterator[Row]:
    """Examples a second. lgc's are from the difference between a long run and one of an epoch."""
    yield ["network", "command", "library", "PyTorch", "ratio", "an explanation"]
    for name, prefix, epochs in [
        ("trains", "crm_trains_network/rand_crm_1np", 1000),
        ("chess", "krk/network/rand_crm_d3v6r1", 100),
        ("nci", "nci_gi50/786_0/network/rand_crm_d3c3v6r1", 300),
    ]:
        ours = []
        for way in WAYS:
            commands = [
                way("crm_prebuilt", f"network={name}", f"epochs={n}") for n in (1, epochs + 1)
            ]
            short, long = (median(command, REPEATS) for command in commands)
            examples = epochs * long.json()["training"][0]["examples"]
            ours.append(examples / (long.seconds - short.seconds))
        theirs = peer("crm.py", str(Path(os.environ["LGC_DATA"], prefix)))[0]["rate"]
        goal = "positive(case(test, 1, {}))"
        explain = [str(RELEASE / "examples" / "explain"), "crm_prebuilt", goal]
        each = median([*explain, f"network={name}"], 1).json()["milliseconds"]
        rates = [f"{rate:,.0f}" for rate in (*ours, theirs)]
        yield [name, *rates, f"{min(ours) / theirs:.1f}x", f"{each:.2f} ms"]


def crm_accuracy(_: Path, __: argparse.Namespace) -> Iterator[Row]:
    """Test figures, as the mean over five seeds."""
    yield ["program", "accuracy", "random construction", "majority", "fidelity", "time", "MB"]
    for program, *params in [
        ("trains",),
        ("chess",),
        ("mutagenesis",),
        ("nci",),
        ("nci", "labels=botgnn"),
        ("crm_prebuilt", "network=trains"),
        ("crm_prebuilt", "network=chess"),
    ]:
        random = [] if program == "crm_prebuilt" else [["construction=random", "rate=0.001"]]
        commands = [through_command(program, *params, *more) for more in [[], *random]]
        runs = [[median([*each, f"--seed={seed}"], 1) for seed in range(5)] for each in commands]

        def figure(own: list[Run], name: str) -> str:
            blocks = [block for run in own for block in run.json()["metrics"].values()]
            values = [block[name] for block in blocks[:: len(blocks) // len(own)] if name in block]
            values = values or [block[name] for block in blocks if name in block]
            return f"{mean(values):.3f}" if values else ""

        yield [
            " ".join([program, *params]),
            figure(runs[0], "accuracy"),
            figure(runs[1], "accuracy") if random else "",
            figure(runs[0], "majority"),
            figure(runs[0], "explanatory_fidelity") or figure(runs[0], "fidelity"),
            f"{mean(run.seconds for run in runs[0]):.1f} s",
            f"{max(run.megabytes for run in runs[0]):.0f}",
        ]
