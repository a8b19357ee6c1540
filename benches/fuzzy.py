"""The suites for theories, mining and the movie genres."""

from __future__ import annotations

import argparse
import statistics
from collections.abc import Iterator
from pathlib import Path

from measure import REPEATS, WAYS, Row, median, peer, through_command

FAMILIES = ["mlp", "original", "linear", "quadratic", "rbf", "prototype", "cuboid"]


def theories(_: Path, __: argparse.Namespace) -> Iterator[Row]:
    """lgc's step is the difference between two whole runs, divided by their extra steps."""
    yield ["theory", "command", "library", "MB", "peer", "its step", "its MB", "ratio"]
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
        runs = [
            [median(way(program, *params, f"epochs={count}"), REPEATS) for count in (1, steps + 1)]
            for way in WAYS
        ]
        ours = [1000 * (long.seconds - short.seconds) / steps for short, long in runs]
        figures, run = peer("theories.py", *arguments)
        yield [
            name,
            *(f"{each:.2g} ms" if each < 10 else f"{each:.0f} ms" for each in ours),
            f"{max(long.megabytes for _, long in runs):.0f}",
            "by hand" if "--transitivity=products" in arguments else "LTNtorch",
            f"{figures['ms']:.3g} ms",
            f"{run.megabytes:.0f}",
            f"{figures['ms'] / max(ours):.1f}x",
        ]


def mining(_: Path, __: argparse.Namespace) -> Iterator[Row]:
    yield ["job", "command", "library", "MB", "peer", "its time", "ratio"]
    for job, extract, miner in [
        ("count", "false", "numpy"),
        ("count and extract", "true", "pyfim"),
    ]:
        ours = [median(way("movie_rules", "limit=4", f"extract={extract}"), 5) for way in WAYS]
        figures, _run = peer("itemsets.py", miner, repeats=REPEATS if miner == "numpy" else 1)
        if ours[0].json()["metrics"]["mined"]["itemsets"] != figures["itemsets"]:
            raise SystemExit(f"{miner} finds {figures['itemsets']} itemsets:\n{ours[0].output}")
        yield [
            job,
            *(f"{run.seconds:.2f} s" for run in ours),
            f"{max(run.megabytes for run in ours):.0f}",
            miner,
            f"{figures['seconds']:.3g} s",
            f"{figures['seconds'] / max(run.seconds for run in ours):.1f}x",
        ]


def genres(_: Path, __: argparse.Namespace) -> Iterator[Row]:
    """Test figures of `movie_genres`, as the mean over three seeds."""
    metrics = ["average_precision", "one_error"]
    yield ["model", *(f"{name}{own}" for name in metrics for own in ("", ", no rules")), "time"]
    for family in FAMILIES:
        commands = [
            through_command("movie_genres", f"membership={family}", f"rules={rules}")
            for rules in ("true", "false")
        ]
        runs = [[median([*each, f"--seed={seed}"], 1) for seed in range(3)] for each in commands]
        results = [[run.json()["metrics"] for run in own] for own in runs]
        means = [
            statistics.mean(each["test"][name] for each in own)
            for name in metrics
            for own in results
        ]
        yield [family, *(f"{mean:.4f}" for mean in means), f"{runs[0][0].seconds:.1f} s"]
    for baseline in ("knn", "distribution", "constant"):
        figures = [f"{results[0][0][baseline][name]:.4f}" for name in metrics]
        yield [baseline, "", figures[0], "", figures[1], ""]
