"""The suite for recursive embeddings."""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from measure import peer, per_epoch
from tables import Peer, Row, peak, speed

TURNS = 5


def training(_: Path, __: argparse.Namespace) -> Iterator[Row]:
    """Both take turns, since one measurement lasts long enough for the machine's speed to drift."""
    for batch in (25, 100):
        times, rates, params = [], [], ["model=htu_sum", f"batch={batch}"]
        for _turn in range(TURNS):
            seconds, long = per_epoch(10, "sick_relatedness", *params, repeats=1)
            theirs, run = peer("trees.py", os.environ["LGC_DATA"], str(batch))
            times.append(seconds)
            rates.append(theirs["rate"])
        examples = long.json()["training"][0]["examples"]
        ours = [examples / median(way) for way in zip(*times, strict=True)]
        other = Peer("PyTorch", median(rates), run.megabytes)
        yield speed(f"trees: SICK, batch {batch}", "epoch rate", ours, peak([long]), other)
