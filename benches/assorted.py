"""Ten programs unlike the bundled ones, through each interface and at two sizes."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from pathlib import Path

from logic import SWIPL, workload
from measure import HERE, RELEASE, REPEATS, WAYS, Command, median, once, peer
from tables import Row, duration, outcome, peak, times

PROGRAMS = HERE / "assorted"
SIZES = {
    "sudoku": 500,
    "maze": 500,
    "total": 500,
    "convolution": 2000,
    "wide": 6000,
    "links": 2000,
    "messages": 3000,
    "rules": 10_000,
    "table": 1_000_000,
    "queens": 10,
}
MAIN = "main :- forall((query(Q), call(Q)), (write(Q), nl)).\n"


def through_prompt(program: Path, *params: str) -> Command:
    sets = [f"--set={each}" for each in params]
    return ["sh", "-c", 'echo :train | "$@"', "sh", RELEASE / "lgc", "repl", program, *sets]


def prepared(folder: Path, name: str, size: int, seed: int) -> tuple[Path, list[str], Path | None]:
    """The program, its params, and the same for SWI-Prolog if that is the peer."""
    theirs = folder / "theirs.pl"
    if name == "rules":
        ours, tabled = (workload(folder, f"rules {size}", seed, *own) for own in ([], ["--swi"]))
        return ours, [], tabled
    if name == "queens":
        theirs.write_text(f"{(PROGRAMS / 'queens.pl').read_text()}size({size}).\n{MAIN}")
        return theirs, [], theirs
    if name == "table":
        orders = workload(folder, f"orders {size}", seed).rename(folder / "orders.csv")
        read = f"csv_read_file_row('{orders}', Row, [functor(order)])"
        rules = (PROGRAMS / "table.lgc").read_text().partition("}")[2]
        theirs.write_text(f":- forall({read}, assertz(Row)).{rules}{MAIN}")
        return PROGRAMS / "table.lgc", [f'file="{orders}"'], theirs
    return PROGRAMS / f"{name}.lgc", [f"size={size}"], None


def assorted(folder: Path, options: argparse.Namespace) -> Iterator[Row]:
    for name, size in ((name, usual * own) for name, usual in SIZES.items() for own in (1, 10)):
        program, params, in_prolog = prepared(folder, name, size, options.seed)
        repeats = REPEATS if size == SIZES[name] else 1
        ours = [
            median(way(program, *params), repeats) for way in (WAYS[0], through_prompt, WAYS[1])
        ]
        cells, slowest = [f"{name} {size:,}", *map(outcome, ours)], max(o.seconds for o in ours)
        if in_prolog:
            run = once([*SWIPL, in_prolog], options.limit)
            ratio = times(run.seconds / slowest, run.timed_out) * (run.finished or run.timed_out)
            yield Row("assorted", [*cells, peak(ours), "SWI-Prolog", outcome(run), ratio])
        else:
            seconds = peer("networks.py", name, str(size))[0]["seconds"]
            theirs = ["PyTorch", duration(seconds), times(seconds / slowest)]
            yield Row("assorted", [*cells, peak(ours), *theirs])
