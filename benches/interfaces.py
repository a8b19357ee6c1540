"""The suite for the prompt, prepared queries, loading a table, and sweeps."""

from __future__ import annotations

import argparse
import random
from collections.abc import Iterator
from pathlib import Path

from measure import RELEASE, REPEATS, Command, median
from tables import Row

LGC = RELEASE / "lgc"
ROWS = 1_000_000
RUNS = 40
OTHER_RUNS = 200


def table(folder: Path) -> Command:
    draw = random.Random(0)
    with (folder / "table.csv").open("w") as file:
        file.write("id,user,item,score\n")
        for row in range(ROWS):
            user, item = draw.randrange(50_000), draw.randrange(5_000)
            file.write(f"{row},user{user},item{item},{draw.random():.4f}\n")
    program = folder / "table.lgc"
    program.write_text('data row(Id, User, Item, Score) { from = "table.csv". }')
    return [LGC, "query", program, "row(7, _, _, _)"]


def sweep(folder: Path, name: str, *arguments: str | Path) -> float:
    return median([LGC, "sweep", *arguments, "--out", folder / name], 1).seconds


def interfaces(folder: Path, _: argparse.Namespace) -> Iterator[Row]:
    return (Row("interfaces", cells) for cells in figures(folder))


def figures(folder: Path) -> Iterator[list[str]]:
    (folder / "line.pl").write_text("0.5::a. query(a).\n")
    line = median([LGC, "run", folder / "line.pl"], 21)
    yield ["a program of one line", f"{line.seconds * 1e3:.1f} ms"]
    start = median(["sh", "-c", 'exec "$0" < /dev/null', LGC], 21)
    yield ["the prompt starts and ends", f"{start.seconds * 1e3:.1f} ms"]
    calls = median([RELEASE / "examples" / "prepared"], REPEATS).json()
    yield ["a prepared query, on inputs that it has met", f"{calls['known']:.1f} µs"]
    yield ["the same on new inputs, which are grounded and compiled", f"{calls['new']:.1f} µs"]
    load = median(table(folder), REPEATS)
    yield [f"a CSV file of {ROWS:,} rows", f"{load.seconds:.2f} s, {load.megabytes:.0f} MB"]
    small = ["digit_addition", "--set=epochs=5"]
    loop = f'for seed in $(seq {RUNS}); do "$@" --seed=$seed; done'
    in_turn = median(["sh", "-c", loop, "sh", LGC, "run", *small, "--threads=1"], 1).seconds
    swept = sweep(folder, "small", *small, f"--seeds={RUNS}", "--jobs=2")
    figure = f"{swept:.1f} s, {in_turn / swept:.2f}x the same runs in turn"
    yield [f"a sweep of {RUNS} small runs on two cores", figure]
    (folder / "empty.lgc").touch()
    empty = sweep(folder, "empty", folder / "empty.lgc", f"--seeds={OTHER_RUNS}", "--jobs=1")
    yield ["a sweep's run of an empty program", f"{empty / OTHER_RUNS * 1e3:.1f} ms"]
