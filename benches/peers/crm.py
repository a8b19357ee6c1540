"""Trains a published CRM with PyTorch, a layer at a time: crm.py PREFIX."""

from __future__ import annotations

import json
import re
import sys
import time
from pathlib import Path

import torch

BATCH, EPOCHS = 32, 5


def read_layers(prefix: str) -> tuple[list[list[int]], dict[int, list[int]]]:
    edges = re.findall(r"connected\(a\((\d+)\),\[([^]]*)\]", Path(f"{prefix}.pl").read_text())
    parents = {
        int(node): sorted(set(map(int, re.findall(r"\d+", own))) - {0}) for node, own in edges
    }
    depths: dict[int, int] = {}
    for node in sorted(parents):
        depths[node] = max((depths[parent] + 1 for parent in parents[node]), default=0)
    levels = range(max(depths.values()) + 1)
    return [[node for node in depths if depths[node] == level] for level in levels], parents


def examples_a_second(prefix: str) -> float:
    layers, parents = read_layers(prefix)
    # Column 0 is always off, and stands for a missing second parent.
    columns = {node: at for at, node in enumerate(sum(layers, [0]))}
    files = [Path(f"{prefix}_train_features_{kind}") for kind in ("neg", "pos")]
    rows = [(label, line) for label in (0, 1) for line in files[label].read_text().splitlines()]
    gates = torch.zeros(len(rows), len(columns))
    for at, (_, line) in enumerate(rows):
        gates[at, [columns[int(node)] for node in line.split()[2:]]] = 1
    labels = torch.tensor([label for label, _ in rows])
    parts = gates.split([1 + len(layers[0]), *map(len, layers[1:])], 1)
    sources = [
        torch.tensor([[columns[(parents[node] + [0])[side]] for node in layer] for side in (0, 1)])
        for layer in layers[1:]
    ]
    inner = {parent for own in parents.values() for parent in own}
    outputs = torch.tensor([columns[node] for node in parents if node not in inner])
    weights = [torch.rand(each.shape, requires_grad=True) for each in sources]
    last = torch.rand(len(outputs), 2, requires_grad=True)
    optimizer = torch.optim.Adam([*weights, last], 0.01, fused=True)
    times = []
    for _ in range(EPOCHS):
        start = time.perf_counter()
        for batch in torch.randperm(len(rows)).split(BATCH):
            active = parts[0][batch]
            for gate, source, weight in zip(parts[1:], sources, weights, strict=True):
                sums = sum(active.index_select(1, source[side]) * weight[side] for side in (0, 1))
                active = torch.cat([active, gate[batch] * torch.as_tensor(sums).relu()], 1)
            scores = (active.index_select(1, outputs) @ last).relu()
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(scores, labels[batch]).backward()
            optimizer.step()
        times.append(time.perf_counter() - start)
    return len(rows) / sorted(times)[EPOCHS // 2]


if __name__ == "__main__":
    rates = []
    for threads in (1, 2):
        torch.set_num_threads(threads)
        rates.append(examples_a_second(sys.argv[1]))
    print(json.dumps({"rate": max(rates)}))
