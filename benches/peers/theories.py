"""LTNtorch's training step on the theories of `movie_genres` and `smokers`.

Each predicate is evaluated once a step, which is the fastest use of LTNtorch.
Prints one JSON line with the median step in milliseconds. Needs `pip install LTNtorch`.
"""

from __future__ import annotations

import argparse
import gzip
import json
import os
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import ltn
import torch
from ltn import fuzzy_ops as ops
from torch import Tensor, nn

Theory = tuple[list[Tensor], Callable[[], Tensor]]
MARGIN = 1e-4

Not = ltn.Connective(ops.NotStandard())
And = ltn.Connective(ops.AndProd())
Implies = ltn.Connective(ops.ImpliesReichenbach())
Forall = ltn.Quantifier(ops.AggregPMeanError(p=2), "f")
Exists = ltn.Quantifier(ops.AggregPMean(p=2), "e")
all_of = ops.AggregPMeanError(p=2)


class Net(nn.Module):
    def __init__(self, inputs: int, hidden: int, outputs: int) -> None:
        super().__init__()
        inner = [nn.Linear(inputs, hidden), nn.ELU(), nn.Linear(hidden, hidden), nn.ELU()]
        self.layers = nn.Sequential(*inner, nn.Linear(hidden, outputs), nn.Sigmoid())

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.layers(torch.cat(inputs, 1))


def movies() -> Theory:
    folder = Path(os.environ["LGC_DATA"]) / "Schockaert"
    genres = (folder / "genres.txt").read_text().split()
    with gzip.open(folder / "features_20" / "training.csv.gz", "rt") as file:
        rows = [line.strip().split(",") for line in file]
    points = torch.tensor([[float(cell) for cell in row[:20]] for row in rows])
    points = (points - points.mean(0)) / points.std(0)
    labels = torch.tensor([[genre in row[20:] for row in rows] for genre in genres])
    sides = [[torch.nonzero(own == side)[:, 0] for side in (True, False)] for own in labels]
    rules = [line.split() for line in (folder / "rules_mined.txt").read_text().splitlines()]
    net, x = Net(20, 64, len(genres)), ltn.Variable("x", points)

    def satisfaction() -> Tensor:
        degrees = net(points).T.contiguous().unbind()
        axioms = []
        for own, (members, others) in zip(degrees, sides, strict=True):
            axioms += [all_of(own[members], dim=0), all_of(1 - own[others], dim=0)]
        for first, kind, second in rules:
            a, b = (ltn.LTNObject(degrees[genres.index(name)], ["x"]) for name in (first, second))
            axioms.append(Forall(x, Implies(a, b if kind == "IMPLIES" else Not(b))))
        return ops.SatAgg()(*axioms)

    return list(net.parameters()), satisfaction


def transitivity_by_products(friends: Tensor) -> Tensor:
    """The same value as the axiom's, rewritten by hand as two matrix products."""
    kept = 1 - MARGIN
    raised, missing = kept * friends + MARGIN, 1 - kept * friends
    first, second = (each @ each / len(friends) for each in (raised, raised.square()))
    linear = kept * first + MARGIN
    square = kept**2 * second + 2 * MARGIN * kept * first + MARGIN**2
    errors = MARGIN**2 + 2 * MARGIN * kept * linear * missing + kept**2 * square * missing**2
    return 1 - errors.mean().sqrt()


def smokers(people: int, transitivity: str) -> Theory:
    everyone = range(people)
    near = [(a, b) for a in everyone for b in (a + 1, a + 2) if b < people and a // 10 == b // 10]
    far = [(a, (a + step) % people) for a in everyone for step in (10, 23, 37, 51)]
    together, apart = (tuple(torch.tensor(pairs).T) for pairs in (near, far))
    index = torch.arange(people)
    smoker, examined = index // 10 % 3 == 0, index < people // 2
    patient = examined & smoker & (index % 2 == 0)
    lists = [index[each] for each in (smoker, ~smoker, patient, examined & ~patient)]
    table = torch.randn(people, 5, requires_grad=True)
    smokes, cancer, friends = (ltn.Predicate(Net(width, 16, 1)) for width in (5, 5, 10))

    def satisfaction() -> Tensor:
        x, y, z = (ltn.Variable(name, table * 1) for name in "xyz")
        pairs, habit, illness = friends(x, y).value, smokes(x).value, cancer(x).value

        def on(degrees: Tensor, names: str) -> ltn.LTNObject:
            return ltn.LTNObject(degrees, list(names))

        known = [pairs[together], 1 - pairs[apart], habit[lists[0]], 1 - habit[lists[1]]]
        known += [illness[lists[2]], 1 - illness[lists[3]]]
        axioms = [all_of(each, dim=0) for each in known] + [
            Forall(x, Not(on(pairs.diagonal(), "x")), p=5),
            Forall([x, y], Implies(on(pairs, "xy"), on(pairs, "yx")), p=5),
            Forall(x, Exists(y, on(pairs, "xy"), p=1)),
            Forall([x, y], Implies(And(on(pairs, "xy"), on(habit, "x")), on(habit, "y"))),
            Forall(x, Implies(on(habit, "x"), on(illness, "x"))),
            Forall(x, Implies(Not(on(habit, "x")), Not(on(illness, "x")))),
        ]
        if transitivity == "products":
            axioms.append(transitivity_by_products(pairs))
        elif transitivity == "axiom":
            chain = And(on(pairs, "xy"), on(pairs, "yz"))
            axioms.append(Forall([x, y, z], Implies(chain, on(pairs, "xz"))))
        return ops.SatAgg()(*axioms)

    weights = [each for net in (smokes, cancer, friends) for each in net.parameters()]
    return [table, *weights], satisfaction


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("theory", choices=["movies", "smokers"])
    parser.add_argument("--people", type=int, default=200)
    parser.add_argument("--transitivity", choices=["none", "products", "axiom"], default="none")
    parser.add_argument("--steps", type=int, default=60)
    options = parser.parse_args()
    is_movies = options.theory == "movies"
    weights, satisfaction = movies() if is_movies else smokers(options.people, options.transitivity)
    optimiser, medians = torch.optim.Adam(weights, fused=True), []
    for threads in (1, 2):
        torch.set_num_threads(threads)
        times = []
        for _ in range(options.steps):
            start = time.perf_counter()
            optimiser.zero_grad()
            (1 - satisfaction()).backward()
            optimiser.step()
            times.append(time.perf_counter() - start)
        medians.append(statistics.median(times))
    print(json.dumps({"ms": 1000 * min(medians)}))


if __name__ == "__main__":
    main()
