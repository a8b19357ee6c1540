"""The suite that puts each reproduced experiment beside its published figure."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from pathlib import Path

from measure import Run, seeded
from tables import Row, duration, peak, spread

CALIBRATED_TWICE = ("first.temperature(vgg)", "before.ece", "once.ece", "second.temperature(vgg)")

# A program with its params, its seeds, and each figure's name, published value and source.
# A name is a metric of the block `test`, a `block.metric`, or a query's atom.
EXPERIMENTS: list[tuple[str, int, list[tuple[str, str, str]]]] = [
    ("digit_addition", 4, [("accuracy", "", "")]),
    ("mnist_addition", 4, [("accuracy", "0.945", "Schroijen")]),
    ("noisy_addition", 4, [("accuracy", "0.765, on noisy sums", "Schroijen"), ("noisy", "", "")]),
    ("hwf", 4, [("accuracy", "0.915", "Schroijen")]),
    ("hwf length=7", 2, [("accuracy", "", "")]),
    ("coins", 4, [("accuracy", "0.45", "Schroijen")]),
    ("poker", 4, [("accuracy", "0.62", "Schroijen"), ("network_accuracy", "", "")]),
    ("forth_add", 4, [("accuracy", "0.911", "Schroijen")]),
    ("forth_sort", 4, [("accuracy", "1.0", "Schroijen")]),
    ("forth_wap", 4, [("accuracy", "0.20", "Schroijen")]),
    ("clutrr", 4, [("accuracy", "0.987", "Schroijen")]),
    ("double_calibration", 1, [(name, "", "") for name in CALIBRATED_TWICE]),
    ("long_addition digits=4", 4, [("accuracy", "0.940, in 25 minutes", "DeepProofLog")]),
    ("long_addition digits=15", 4, [("accuracy", "0.808, in 42 minutes", "DeepProofLog")]),
    ("long_addition digits=100", 2, [("accuracy", "0.378, in 106 minutes", "DeepProofLog")]),
    ("ltn_binary", 4, [("accuracy", "0.90", "LTN")]),
    ("ltn_classification", 4, [("accuracy", "0.93 to 0.97", "LTN")]),
    ("ltn_addition", 4, [("accuracy", "0.925", "LTN")]),
    ("ltn_regression", 4, [("rmse", "7.7", "LTN")]),
    ("ltn_clustering", 4, [("satisfaction", "0.854", "LTN")]),
    ("smokers", 4, [("satisfaction", "0.846", "LTN")]),
    ("movie_genres", 4, [("average_precision", "0.777", "Bechberger")]),
    ("trains", 6, [("accuracy", "1.0", "CRM"), ("explanatory_fidelity", "1.0", "CRM")]),
    ("chess", 6, [("accuracy", "1.0", "CRM"), ("explanatory_fidelity", "0.9", "CRM")]),
    ("nci", 4, [("accuracy", "0.66", "CRM")]),
    ("nci labels=botgnn", 4, [("botgnn.fidelity", "0.77", "CRM")]),
    ("crm_prebuilt network=trains", 6, [("explanatory_fidelity", "1.0", "CRM")]),
    ("crm_prebuilt network=chess", 6, [("explanatory_fidelity", "0.819", "CRM's log")]),
    ("sick_relatedness", 4, [("pearson", "0.868", "Tree-LSTM")]),
    ("sick_relatedness model=htu_sum", 2, [("pearson", "0.849", "rec-emb")]),
    ("sick_entailment", 4, [("accuracy", "0.768", "rec-emb")]),
    ("imdb_sentiment", 4, [("accuracy", "0.906, on five times the data", "rec-emb")]),
    ("semeval_relations", 4, [("macro_f1", "0.807", "rec-emb")]),
    ("tree_arithmetic", 2, [("accuracy", "", "")]),
    ("tree_arithmetic unit=flat reduce=sum", 2, [("accuracy", "", "")]),
]


def figure(run: Run, name: str) -> float:
    results, (block, _, metric) = run.json(), name.rpartition(".")
    values = {own["atom"]: own["value"] for own in results["queries"]}
    return float((values | results["metrics"][block or "test"])[metric])


def experiments(_: Path, __: argparse.Namespace) -> Iterator[Row]:
    for line, seeds, figures in EXPERIMENTS:
        runs = seeded(seeds, *line.split())
        cost = [str(seeds), duration(max(run.seconds for run in runs)), peak(runs)]
        for name, published, source in figures:
            ours = spread([figure(run, name) for run in runs])
            yield Row("experiments", [f"`{line}`: {name}", ours, *cost, published, source])
