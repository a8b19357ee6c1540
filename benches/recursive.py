"""The suite for recursive embeddings."""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterator
from pathlib import Path

from measure import peer, per_epoch
from tables import Peer, Row, peak, speed


def training(_: Path, __: argparse.Namespace) -> Iterator[Row]:
    for batch in (25, 100):
        seconds, long = per_epoch(10, "sick_relatedness", "model=htu_sum", f"batch={batch}")
        ours = [long.json()["training"][0]["examples"] / own for own in seconds]
        theirs, run = peer("trees.py", os.environ["LGC_DATA"], str(batch))
        other = Peer("PyTorch", theirs["rate"], run.megabytes)
        yield speed(f"trees: SICK, batch {batch}", "epoch rate", ours, peak([long]), other)
