"""Times lgc beside its peers, and rewrites the tables of the manual. Use `benches/run`."""

from __future__ import annotations

import argparse
import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path

import assorted
import calibration
import combinations
import experiments
import fuzzy
import gpu
import interfaces
import logic
import recursive
import relational
from tables import Row

Suite = Callable[[Path, argparse.Namespace], Iterator[Row]]
PACKAGES = ["torch", "pydeeplog", "problog", "aspmc", "LTNtorch", "pyfim", "srlearn"]


def machine(_: Path, __: argparse.Namespace) -> Iterator[Row]:
    about = Path("/proc/cpuinfo").read_text()
    vectors = next((own for own in ("avx512f", "avx2", "asimd") if own in about), "no SIMD")
    name = "".join(re.findall(r"model name\s*: (.*)", about)[:1])
    yield Row("machine", ["processor", f"{name}, {os.cpu_count()} cores, {vectors}"])
    said = subprocess.run(["swipl", "--version"], check=True, capture_output=True, text=True)
    versions = [f"{name} {version(name).split('+')[0]}" for name in PACKAGES]
    yield Row("machine", ["peers", ", ".join([*versions, f"SWI-Prolog {said.stdout.split()[2]}"])])


SUITES: dict[str, Suite] = {
    "machine": machine,
    "addition": calibration.addition,
    "inference": logic.inference,
    "prolog": logic.prolog,
    "theories": fuzzy.theories,
    "mining": fuzzy.mining,
    "boosting": relational.boosting,
    "crm": relational.crm_training,
    "trees": recursive.training,
    "assorted": assorted.assorted,
    "interfaces": interfaces.interfaces,
    "experiments": experiments.experiments,
    "genres": fuzzy.genres,
    "advice": relational.advice,
    "constructions": relational.constructions,
    "combinations": combinations.combinations,
    "study": calibration.study,
    "gpu": gpu.gpu,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", choices=SUITES, help="all but gpu, if none is named")
    parser.add_argument("--seed", type=int, default=0, help="of the generated programs")
    parser.add_argument("--limit", type=float, default=30, help="seconds for a peer in logic")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in options.suites or [own for own in SUITES if own != "gpu"]:
            for row in SUITES[name](Path(folder), options):
                print(row.line(), end="", flush=True)
                row.publish()


if __name__ == "__main__":
    main()
