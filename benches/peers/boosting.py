"""Runs SRLBoost, from the package srlearn, on one split: boosting.py SPLIT MODES TARGET.

It grows 10 trees of at most 8 tests, with 4 tests on a path and 2 literals in a test.
"""

from __future__ import annotations

import importlib.util
import json
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

SETTINGS = {"maxTreeDepth": 3, "nodeSize": 2, "numOfClauses": 8, "numOfCycles": 8}


def scores(results: Path) -> dict[str, float]:
    """A line ends in the probability of the example's label. A negative one starts with `!`."""
    lines = [line for line in results.read_text().splitlines() if line.strip()]
    right = np.array([float(line.split()[-1]) for line in lines])
    is_negative = np.array([line.startswith("!") for line in lines])
    gaps = right[~is_negative, None] - (1 - right[is_negative])
    area = np.mean(np.where(np.abs(gaps) < 1e-12, 0.5, gaps > 0))
    return {"auc_roc": float(area), "cll": float(np.log(right.clip(1e-12)).mean())}


def main(split: str, modes: str, target: str) -> None:
    found = importlib.util.find_spec("srlearn")
    if found is None or found.origin is None:
        raise SystemExit("srlearn is not installed")
    package = Path(found.origin).parent
    background = ["usePrologVariables: true."]
    background += [f"setParam: {key}={value}." for key, value in SETTINGS.items()]
    background += [f"mode: {line}" for line in Path(modes).read_text().split()]
    java = ["java", "-jar", str(package / "SRLBoost.jar"), "-target", target, "-trees", "10"]
    learn = ["-l", "-train", "train/"]
    infer = ["-i", "-test", "test/", "-model", "train/models/", "-aucJarPath", str(package)]
    # It writes beside its input.
    with tempfile.TemporaryDirectory() as work:
        for part in ("train", "test"):
            shutil.copytree(Path(split, part), Path(work, part))
            Path(work, part, f"{part}_bk.txt").write_text("\n".join(background) + "\n")
        start = time.perf_counter()
        for step in (learn, infer):
            subprocess.run(java + step, cwd=work, check=True, stdout=subprocess.DEVNULL)
        seconds = time.perf_counter() - start
        megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
        figures = scores(Path(work, "test", f"results_{target}.db"))
    print(json.dumps({"seconds": seconds, "megabytes": megabytes, **figures}))


if __name__ == "__main__":
    main(*sys.argv[1:])
