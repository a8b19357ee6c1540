"""The suites for boosted trees, for advice and for CRMs."""

from __future__ import annotations

import argparse
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path
from statistics import mean

from measure import RELEASE, REPEATS, WAYS, median, peer, per_epoch, seeded, through_command
from tables import Peer, Row, duration, peak, speed, spread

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
        megabytes, other = peak([run for runs in ours for run in runs]), None
        if has_peer:
            slow, most = mean(own["seconds"] for own in theirs), max(o["megabytes"] for o in theirs)
            other = Peer("SRLBoost", slow, most)
        yield speed(f"boosting: {name}", "process", seconds, megabytes, other)
        for metric in ("auc_roc", "cll"):
            cells = [f"boosting on {name}: {metric}", spread([own[metric] for own in scores])]
            cells += [str(len(folds)), duration(seconds[0]), megabytes]
            if has_peer:
                cells += [spread([own[metric] for own in theirs]), "SRLBoost, run here"]
            yield Row("experiments", cells)


def advice(_: Path, __: argparse.Namespace) -> Iterator[Row]:
    blocks = median(through_command("imdb_advice"), 1).json()["evaluations"]
    arms = zip(*(blocks[name]["groups"].items() for name in ("no_advice", "test")), strict=True)
    for plain, advised in arms:
        cells = [f"{own[1][name]:.4f}" for name in ("accuracy", "cll") for own in (plain, advised)]
        yield Row("advice", [plain[0].partition("(")[2].rstrip(")").replace(",", ", "), *cells])


def crm_training(_: Path, __: argparse.Namespace) -> Iterator[Row]:
    for name, prefix, epochs in [
        ("trains", "crm_trains_network/rand_crm_1np", 1000),
        ("chess", "krk/network/rand_crm_d3v6r1", 100),
        ("nci", "nci_gi50/786_0/network/rand_crm_d3c3v6r1", 300),
    ]:
        seconds, long = per_epoch(epochs, "crm_prebuilt", f"network={name}")
        ours = [long.json()["training"][0]["examples"] / own for own in seconds]
        theirs, run = peer("crm.py", str(Path(os.environ["LGC_DATA"], prefix)))
        other = Peer("PyTorch", theirs["rate"], run.megabytes)
        yield speed(f"CRM: {name}", "epoch rate", ours, peak([long]), other)
        goal = "positive(case(test, 1, {}))"
        explain = [str(RELEASE / "examples" / "explain"), "crm_prebuilt", goal]
        each = median([*explain, f"network={name}"], 1).json()["milliseconds"]
        yield Row("interfaces", [f"an explanation by the CRM for {name}", f"{each:.2f} ms"])


def constructions(_: Path, __: argparse.Namespace) -> Iterator[Row]:
    for program in ("trains", "chess", "mutagenesis", "nci"):
        both = [seeded(4, program), seeded(4, program, "construction=random", "rate=0.001")]
        asked = [(both[0], "accuracy"), (both[1], "accuracy"), (both[0], "majority")]
        cells = [[run.json()["metrics"]["test"][name] for run in runs] for runs, name in asked]
        yield Row("crms", [f"`{program}`", *map(spread, cells)])
