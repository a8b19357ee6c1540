"""The networks of `assorted/`, by hand in PyTorch: `networks.py NAME SIZE [cuda]`.

Prints the seconds of the program's warm steps, in all and an epoch, on one thread or two.
For the three programs with logic over images it runs LeNet alone, which any peer must.
"""

from __future__ import annotations

import json
import statistics
import sys
import time
from collections.abc import Callable

import torch
from addition import lenet
from torch import Tensor, nn, optim
from torch.nn import functional as F

# The weights, the loss of one batch, and the steps of an epoch.
Job = tuple[nn.Module, Callable[[], Tensor], float]


def classifier(net: nn.Module, batch: int, images: int) -> Job:
    inputs, labels = torch.randn(batch, 1, 28, 28), torch.randint(10, (batch,))
    return net, lambda: F.cross_entropy(net(inputs), labels), images / batch


def convolution(size: int) -> Job:
    first = [nn.Conv2d(1, 32, 3, padding=1), nn.BatchNorm2d(32), nn.ReLU()]
    second = [nn.Conv2d(32, 64, 3, 2, 1), nn.BatchNorm2d(64), nn.ReLU()]
    third = [nn.Conv2d(64, 64, 3, padding=1), nn.ReLU(), nn.AvgPool2d(2)]
    net = nn.Sequential(*first, *second, *third, nn.Flatten(), nn.Linear(64 * 49, 10))
    return classifier(net, 64, size)


def wide(size: int) -> Job:
    hidden = [nn.Linear(784, 2048), nn.ReLU(), nn.Linear(2048, 2048), nn.ReLU()]
    return classifier(nn.Sequential(nn.Flatten(), *hidden, nn.Linear(2048, 10)), 128, size)


def links(size: int) -> Job:
    """Sparse updates are the faster from about this size."""
    entity, relation = (nn.Embedding(rows, 64, sparse=size > 5000) for rows in (size, 20))

    def loss() -> Tensor:
        heads, tails = entity(torch.randint(size, (2, 512)))
        scores = (heads * relation(torch.randint(20, (512,))) * tails).sum(1)
        return F.binary_cross_entropy_with_logits(scores, (torch.arange(512) % 2).float())

    return nn.ModuleList([entity, relation]), loss, 20 * size / 512


def messages(size: int) -> Job:
    start, reader = nn.Embedding(size, 64), nn.Linear(64, 4)
    rounds = [nn.Linear(128, 64) for _ in range(2)]
    neighbours, labels = torch.randint(size, (size, 5)), torch.arange(size) % 4

    def loss() -> Tensor:
        state = start.weight
        for layer in rounds:
            mean = F.embedding_bag(neighbours, state, mode="mean")
            state = layer(torch.cat([state, mean], 1)).relu()
        return F.cross_entropy(reader(state), labels)

    return nn.ModuleList([start, *rounds, reader]), loss, 1


JOBS: dict[str, Callable[[int], Job]] = {
    "sudoku": lambda size: classifier(lenet(), 32 * 16, 16 * size),
    "maze": lambda size: classifier(lenet(), 32 * 16, 16 * size),
    "total": lambda size: classifier(lenet(), 32 * 20, 20 * size),
    "convolution": convolution,
    "wide": wide,
    "links": links,
    "messages": messages,
}
EPOCHS = {"convolution": 1, "wide": 1, "messages": 50}


def epoch(job: Job, threads: int) -> float:
    torch.set_num_threads(threads)
    net, loss, steps = job
    weights, times = list(net.parameters()), []
    is_sparse = any(getattr(layer, "sparse", False) for layer in net.modules())
    optimizer = optim.SparseAdam(weights) if is_sparse else optim.Adam(weights, fused=True)
    for _ in range(200 if weights[0].is_cuda else 18):
        start = time.perf_counter()
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()
        if weights[0].is_cuda:
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return steps * statistics.median(times[3:])


if __name__ == "__main__":
    name, size, *device = sys.argv[1:]
    with torch.device(device[0] if device else "cpu"):
        jobs = [JOBS[name](int(size)) for _ in range(2)]
    best = min(epoch(job, threads) for job, threads in zip(jobs, (1, 2), strict=True))
    print(json.dumps({"seconds": best * EPOCHS.get(name, 5), "epoch": best}))
