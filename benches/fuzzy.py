"""The suites for theories, mining and the movie genres."""

from __future__ import annotations

import argparse
import statistics
from collections.abc import Iterator
from pathlib import Path

from measure import REPEATS, WAYS, median, peer, per_epoch, seeded
from tables import Peer, Row, duration, peak, speed

FAMILIES = ["mlp", "original", "linear", "quadratic", "rbf", "prototype", "cuboid"]


def theories(_: Path, __: argparse.Namespace) -> Iterator[Row]:
    as_ltntorch = ["loss=satisfaction", "rule_weight=1", "decay=0"]
    cases = [("movies", "movie_genres", as_ltntorch, 1000, ["movies"])]
    for people, transitivity, steps in [
        (14, "none", 20_000),
        (200, "none", 1000),
        (200, "products", 1000),
        (200, "axiom", 1000),
        (1000, "products", 30),
    ]:
        is_transitive = transitivity != "none"
        name = f"smokers {people}{', transitive' * is_transitive}"
        params = [f"people={people}", f"transitive={str(is_transitive).lower()}"]
        few = people > 200 or transitivity == "axiom"
        flags = [f"--people={people}", f"--transitivity={transitivity}", *["--steps=8"] * few]
        cases.append((name, "smokers", params, steps, ["smokers", *flags]))
    for name, program, params, steps, arguments in cases:
        seconds, long = per_epoch(steps, program, *params)
        figures, run = peer("theories.py", *arguments)
        is_by_hand = "--transitivity=products" in arguments
        other = Peer("PyTorch" if is_by_hand else "LTNtorch", figures["ms"] / 1e3, run.megabytes)
        job = f"theory: {name}{', beside products by hand' * is_by_hand}"
        yield speed(job, "step", seconds, peak([long]), other)


def mining(_: Path, __: argparse.Namespace) -> Iterator[Row]:
    for job, extract, miner in [
        ("count", "false", "numpy"),
        ("count and extract", "true", "pyfim"),
    ]:
        ours = [median(way("movie_rules", "limit=4", f"extract={extract}"), 5) for way in WAYS]
        figures, run = peer("itemsets.py", miner, repeats=REPEATS if miner == "numpy" else 1)
        if ours[0].json()["metrics"]["mined"]["itemsets"] != figures["itemsets"]:
            raise SystemExit(f"{miner} finds {figures['itemsets']} itemsets:\n{ours[0].output}")
        other = Peer(miner, figures["seconds"], run.megabytes)
        yield speed(f"mining: {job}", "process", [own.seconds for own in ours], peak(ours), other)


def genres(_: Path, __: argparse.Namespace) -> Iterator[Row]:
    metrics = ["average_precision", "one_error"]
    for family in FAMILIES:
        params = [(f"membership={family}", f"rules={rules}") for rules in ("true", "false")]
        runs = [seeded(4, "movie_genres", *own) for own in params]
        results = [[run.json()["metrics"] for run in own] for own in runs]
        means = [
            statistics.mean(each["test"][name] for each in own)
            for name in metrics
            for own in results
        ]
        cells = [family, *(f"{mean:.4f}" for mean in means), duration(runs[0][0].seconds)]
        yield Row("genres", cells)
    for baseline in ("knn", "distribution", "constant"):
        figures = [f"{results[0][0][baseline][name]:.4f}" for name in metrics]
        yield Row("genres", [baseline, "", figures[0], "", figures[1]])
