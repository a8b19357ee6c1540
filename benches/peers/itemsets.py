"""Counts the frequent sets of up to four of Ager's labels and their negations.

`numpy` counts the positive sets by matrix products and derives the other sign patterns.
`pyfim` is its fastest miner, Eclat on bit vectors. Prints one JSON line; loading is not timed.
"""

from __future__ import annotations

import argparse
import gzip
import itertools
import json
import math
import os
import time
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def training_labels() -> Array:
    folder = Path(os.environ["LGC_DATA"]) / "Ager"
    genres = np.load(folder / "genres" / "class-all.npy")
    with gzip.open(folder / "keywords" / "class-all.npy.gz") as file:
        keywords = np.load(file)
    ratings = np.zeros((len(genres), 7), int)
    rated = np.loadtxt(folder / "ratings" / "matched_ids.txt", dtype=int)
    ratings[rated] = np.load(folder / "ratings" / "class-all.npy")
    rows = np.loadtxt(folder / "split_seed42" / "training.txt", dtype=int)
    return np.hstack([keywords, genres, ratings])[rows].astype(bool)


def by_numpy(labels: Array, least: int) -> int:
    floats, width = labels.astype(np.float32), labels.shape[1]

    def pairs(rows: Array) -> Array:
        return (rows.T @ rows).astype(np.int32)

    triples = np.stack([pairs(floats[column]) for column in labels.T])
    tables = [np.array(len(labels)), labels.sum(0, dtype=np.int32), pairs(floats), triples]

    def frequent(items: list[Any], whole: Array) -> int:
        cells = np.empty((1 << len(items), len(whole)), np.int32)
        for mask in range(len(cells) - 1):
            chosen = tuple(item for bit, item in enumerate(items) if mask >> bit & 1)
            cells[mask] = tables[len(chosen)][chosen]
        cells[-1] = whole
        for bit in range(len(items)):
            halves = cells.reshape(-1, 2, 1 << bit, len(whole))
            halves[:, 0] -= halves[:, 1]
        return int((cells >= least).sum())

    total = 0
    for size in (1, 2, 3):
        items = list(np.array(list(itertools.combinations(range(width), size))).T)
        total += frequent(items, tables[size][tuple(items)])
    for second in range(1, width - 2):
        third, fourth = np.triu_indices(width - second - 1, 1)
        having, later = labels[labels[:, second]], floats[labels[:, second], second + 1 :]
        for first in range(second):
            whole = pairs(later[having[:, first]])[third, fourth]
            total += frequent([first, second, third + second + 1, fourth + second + 1], whole)
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("miner", choices=["numpy", "pyfim"])
    miner, labels = parser.parse_args().miner, training_labels()
    least = math.ceil(0.008 * len(labels))
    baskets = [np.flatnonzero(row).tolist() for row in np.hstack([labels, ~labels])]
    start = time.perf_counter()
    if miner == "numpy":
        total = by_numpy(labels, least)
    else:
        import fim

        spectrum = fim.eclat(baskets, target="s", supp=-least, zmax=4, report="#", algo="b")
        total = int(sum(spectrum.values()))
    print(json.dumps({"seconds": time.perf_counter() - start, "itemsets": total}))


if __name__ == "__main__":
    main()
