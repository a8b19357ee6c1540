"""Times the Headed Tree Unit (sum, GRU, cosine head) on SICK in PyTorch, batched by height."""

from __future__ import annotations

import csv
import gzip
import json
import sys
import time
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cosine_similarity, dropout, mse_loss

SIZE, LABELS, RATE = 150, 64, 0.1


def sentences(folder: Path, words: dict[str, int]) -> dict[str, np.ndarray]:
    """A row for each token: its word, its label, its head's position or -1, and its height."""
    found, labels = {}, dict[str, int]()
    for block in gzip.decompress((folder / "train.conllu.gz").read_bytes()).decode().split("\n\n"):
        rows = []
        for cells in (line.split("\t") for line in block.splitlines() if line[0] != "#"):
            word = words.get(cells[1], words.get(cells[1].lower(), 0))
            rows.append([word, labels.setdefault(cells[7], len(labels)), int(cells[6]) - 1, 0])
        for row in rows:
            above, height = row[2], 1
            while above >= 0:
                rows[above][3] = max(rows[above][3], height)
                above, height = rows[above][2], height + 1
        if rows:
            found[block.split("sent_id = ")[1].split()[0]] = np.array(rows)
    return found


class Unit(nn.Module):
    def __init__(self, vectors: Tensor) -> None:
        super().__init__()
        self.vectors, self.labels = vectors, nn.Parameter(0.3 * torch.randn(LABELS, 50))
        self.of_word, self.of_label = nn.Linear(300, 3 * SIZE), nn.Linear(50, 3 * SIZE)
        self.gates, self.fresh = nn.Linear(SIZE, 2 * SIZE, False), nn.Linear(SIZE, SIZE, False)
        self.head = nn.Linear(SIZE, 300)

    def forward(self, trees: list[np.ndarray]) -> Tensor:
        rows, lengths = np.concatenate(trees), [len(tree) for tree in trees]
        is_root, top = rows[:, 2] < 0, rows[:, 3].max() + 1
        head = np.where(is_root, 0, rows[:, 2] + np.repeat(np.cumsum(lengths) - lengths, lengths))
        # Sorted by height and then by the head's height, each level reaches the others as slices.
        goal = np.where(is_root, top, rows[head, 3])
        order = np.lexsort((goal, rows[:, 3]))
        flows = np.zeros((top, top + 1), int)
        np.add.at(flows, (rows[:, 3], goal), 1)
        widths, place = flows.sum(1), np.empty(len(rows), int)
        place[order] = np.arange(len(rows)) - np.repeat(np.cumsum(widths) - widths, widths)
        slots = np.where(is_root, np.repeat(np.arange(len(trees)), lengths), place[head])[order]
        arriving = torch.from_numpy(slots[goal[order].argsort(kind="stable")])
        targets = arriving.split(flows.sum(0).tolist())

        distinct, which = np.unique(rows[order, 0], return_inverse=True)
        words = self.of_word(self.vectors[distinct] * dropout(torch.ones(300), RATE))
        labels = self.of_label(self.labels * dropout(torch.ones(50), RATE))
        inputs = words.index_select(0, torch.from_numpy(which))
        inputs = inputs + labels.index_select(0, torch.from_numpy(rows[order, 1]))

        waiting: list[list[Tensor]] = [[] for _ in targets]

        def summed(level: int, count: int) -> Tensor:
            return torch.zeros(count, SIZE).index_add_(0, targets[level], torch.cat(waiting[level]))

        for level, own in enumerate(inputs.split(widths.tolist())):
            if level == 0:
                _, keep, fresh = own.chunk(3, 1)
                state = (-keep).sigmoid() * fresh.tanh()
            else:
                below, (gates, fresh) = summed(level, len(own)), own.split([2 * SIZE, SIZE], 1)
                reset, keep = gates.addmm(below, self.gates.weight.T).sigmoid().chunk(2, 1)
                state = fresh.addmm(reset * below, self.fresh.weight.T).tanh().lerp(below, keep)
            used = flows[level].nonzero()[0]
            for above, part in zip(used, state.split(flows[level, used].tolist()), strict=True):
                waiting[above].append(part)
        ends = dropout(self.head(summed(top, len(trees))).tanh(), RATE)
        return cosine_similarity(*ends.view(-1, 2, 300).unbind(1)).clamp(min=0)


def main() -> None:
    data, batch = Path(sys.argv[1]), int(sys.argv[2])
    with gzip.open(data / "word_vectors" / "glove_840b_300d_sick.txt.gz", "rt") as file:
        lines = [line.split() for line in file]
    vectors = torch.from_numpy(np.array([line[1:] for line in lines], np.float32))
    trees = sentences(data / "sick", {line[0]: at for at, line in enumerate(lines)})
    with (data / "sick" / "train_labels.tsv").open() as file:
        pairs = list(csv.DictReader(file, delimiter="\t"))
    scores = torch.tensor([(float(pair["relatedness"]) - 1) / 4 for pair in pairs])
    torch.set_flush_denormal(True)
    unit, rates = Unit(vectors), []
    optimizer = torch.optim.Adam(unit.parameters(), 1e-3, fused=True)
    for threads in (1, 2):
        torch.set_num_threads(threads)
        times = []
        for _ in range(4):
            start = time.perf_counter()
            for chosen in torch.randperm(len(pairs)).split(batch):
                names = [pairs[at][side] for at in chosen.tolist() for side in ("sent_a", "sent_b")]
                optimizer.zero_grad()
                mse_loss(unit([trees[name] for name in names]), scores[chosen]).backward()
                nn.utils.clip_grad_norm_(unit.parameters(), 5, foreach=True)
                optimizer.step()
            times.append(time.perf_counter() - start)
        rates.append(len(pairs) / float(np.median(times[1:])))
    print(json.dumps({"rate": max(rates)}))


if __name__ == "__main__":
    main()
