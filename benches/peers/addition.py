"""Training throughput on MNIST-shaped addition: `addition.py PEER`.

Images are random tensors held in memory; a step is forward, backward and Adam.
Every peer but `network` minimises the same exact -log P(sum) from the same seed,
so `first_loss` must agree between them. Prints one JSON line a setting.

Needs `pip install torch`, and on Python 3.12 or later `pydeeplog mv-sdd`.
"""

from __future__ import annotations

import argparse
import itertools
import json
import statistics
import time
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

# Takes images [batch, 2, digits, 1, 28, 28], most significant digit first, and
# the sums [batch]; runs the backward pass and returns the mean loss.
Step = Callable[[Tensor, Tensor], float]
Peer = Callable[[nn.Module, int], Step]
POOL = 32  # distinct examples


def lenet() -> nn.Module:
    """The 44,426-parameter network of the DeepProbLog paper."""
    layers: list[nn.Module] = []
    for inputs, outputs in ((1, 6), (6, 16)):
        layers += [nn.Conv2d(inputs, outputs, 5), nn.MaxPool2d(2), nn.ReLU()]
    layers.append(nn.Flatten())
    for inputs, outputs in ((256, 120), (120, 84)):
        layers += [nn.Linear(inputs, outputs), nn.ReLU()]
    return nn.Sequential(*layers, nn.Linear(84, 10), nn.Softmax(1))


def classify(net: nn.Module, images: Tensor) -> Tensor:
    return net(images.flatten(0, 2)).view(*images.shape[:3], 10)


def descend(likelihood: Tensor) -> float:
    loss = -likelihood.log().mean()
    loss.backward()
    return loss.item()


def pick(distribution: Tensor, sums: Tensor) -> Tensor:
    return distribution.gather(1, sums[:, None])


def convolve(a: Tensor, b: Tensor) -> Tensor:
    """Row by row, the distribution of the sum of two integers."""
    rows, width = a.shape
    return F.conv1d(a[None], b.flip(1)[:, None], padding=width - 1, groups=rows)[0]


def network_only(net: nn.Module, digits: int) -> Step:
    """No logic at all: what the network and the optimiser cost alone."""
    return lambda images, sums: descend(classify(net, images)[..., 0])


def torch_convolution(net: nn.Module, digits: int) -> Step:
    """The whole distribution of the sum, by convolving the two numbers'."""

    def step(images: Tensor, sums: Tensor) -> float:
        p = classify(net, images)
        number = p[:, :, 0]
        for place in range(1, digits):
            number = (number[..., None] * p[:, :, place, None]).flatten(2)
        return descend(pick(convolve(number[:, 0], number[:, 1]), sums))

    return step


def torch_carry(net: nn.Module, digits: int) -> Step:
    """Only the labelled sum, by a two-state carry chain: linear in the digits."""
    places = 10 ** torch.arange(digits + 1)
    # A column's digits add up to (its label digit) + 10 * carry out - carry in.
    # Index 0 of the padded column distribution stands for the impossible -1.
    offsets = torch.tensor([1, 11, 0, 10])
    pair = torch.arange(100)
    column_sum = F.one_hot(pair // 10 + pair % 10 + 1, 21).float()

    def step(images: Tensor, sums: Tensor) -> float:
        p = classify(net, images).flip(2)
        outer = p[:, 0, :, :, None] * p[:, 1, :, None, :]
        columns = outer.flatten(2) @ column_sum
        label = sums[:, None] // places % 10
        moves = columns.gather(2, label[:, :-1, None] + offsets).view(-1, digits, 2, 2)
        carry = moves[:, 0, :1]
        for place in range(1, digits):
            carry = carry @ moves[:, place]
        return descend(pick(carry[:, 0], label[:, -1]))

    return step


def naive_rule(digits: int) -> str:
    """`addition(Images..., Sum)`, which enumerates both numbers."""
    slots = [f"{name}{place}" for name in "AB" for place in range(digits)]
    reads = ", ".join(f"digit(I{slot},{slot})" for slot in slots)
    total = "0"
    for index, slot in enumerate(slots):
        total = f"+({total},*({slot},{10 ** (digits - 1 - index % digits)}))"
    images = ",".join(f"I{slot}" for slot in slots)
    return (
        "nn(net,[X],Y,[0,1,2,3,4,5,6,7,8,9]) :: digit(X,Y).\n"
        f"addition({images},S) :- {reads}, is(S,{total}).\n"
    )


def compile_deeplog(
    text: str, networks: dict[str, nn.Module], inputs: list[str]
) -> tuple[nn.Module, list[tuple]]:
    """A DeepLog program as a module over `inputs`, and the answer of each column."""
    from deeplog import Compiler, NetworkPredicate, SymTensor, reshape
    from deeplog.grounding.prolog import SimpleGrounder, str_to_rules
    from deeplog.systems.deepproblog import Solver, compile_to_module

    result = Solver(SimpleGrounder()).get_query_result(tuple(str_to_rules(text)))
    builders = {
        (name, 2, "probability"): partial(NetworkPredicate, module=module)
        for name, module in networks.items()
    }
    compiled = compile_to_module(result, Compiler(atom_builders=builders))
    shape = tuple(SymTensor((name,)) for name in inputs)
    return reshape(compiled, input=shape), list(result.formulas)


def deeplog(net: nn.Module, digits: int) -> Step:
    """One MV-SDD over every sum, compiled once and evaluated in layers by KLay."""
    slots = [f"i{place}{name}" for name in "ab" for place in range(digits)]
    text = naive_rule(digits) + f"?- addition({','.join(slots)},S).\n"
    module, answers = compile_deeplog(text, {"net": net}, slots)
    column = torch.tensor([int(answer[-1][0]) for answer in answers]).argsort()

    def step(images: Tensor, sums: Tensor) -> float:
        return descend(pick(module(*images.flatten(1, 2).unbind(1)), column[sums]))

    return step


def deeplog_carry(net: nn.Module, digits: int) -> Step:
    """DeepLog tuned by hand: a carry chain whose label digits are one-hot inputs.

    DeepLog orders variables by name, so the names put each column's together.
    """
    lines = [
        "nn(net,[X],Y,[0,1,2,3,4,5,6,7,8,9]) :: digit(X,Y).",
        "nn(given,[X],Y,[0,1,2,3,4,5,6,7,8,9]) :: digit(X,label,Y).",
        "carry0(0).",
    ]
    for place in range(digits):
        lines.append(
            f"carry{place + 1}(Out) :- carry{place}(In), digit(i{place:02}a,A), "
            f"digit(i{place:02}b,B), between(0,1,Out), "
            f"is(S,-(+(+(A,B),In),*(10,Out))), between(0,9,S), "
            f"digit(i{place:02}s,label,S)."
        )
    lines.append(f"correct :- carry{digits}(C), digit(i{digits:02}s,label,C).")
    lines.append("?- correct.")
    slots = [f"i{place:02}{name}" for name in "ab" for place in range(digits)]
    slots += [f"i{place:02}s" for place in range(digits + 1)]
    networks = {"net": net, "given": nn.Identity()}
    module, _ = compile_deeplog("\n".join(lines), networks, slots)
    places = 10 ** torch.arange(digits + 1)

    def step(images: Tensor, sums: Tensor) -> float:
        label = F.one_hot(sums[:, None] // places % 10, 10).float()
        pictures = images.flip(2).flatten(1, 2)
        return descend(module(*pictures.unbind(1), *label.unbind(1)))

    return step


PEERS: dict[str, Peer] = {
    "network": network_only,
    "torch-conv": torch_convolution,
    "torch-carry": torch_carry,
    "deeplog": deeplog,
    "deeplog-carry": deeplog_carry,
}


def measure(name: str, digits: int, args: argparse.Namespace) -> None:
    torch.manual_seed(0)
    net = lenet()
    images = torch.randn(POOL, 2, digits, 1, 28, 28)
    sums = torch.randint(10**digits, (POOL, 2)).sum(1)
    # A tiny rate keeps the digits uncertain: the cost is Adam's, nothing is learnt.
    optimiser = torch.optim.Adam(net.parameters(), lr=1e-6, fused=args.fused)
    start = time.perf_counter()
    step = PEERS[name](net, digits)
    first_loss = step(images, sums)  # fills any cache
    setup = time.perf_counter() - start
    for threads, batch in itertools.product(args.threads, args.batch):
        torch.set_num_threads(threads)
        batches = itertools.cycle(zip(images.split(batch), sums.split(batch)))
        rates = []
        for _ in range(4):  # the first window is warm-up
            seen, start = 0, time.perf_counter()
            while (elapsed := time.perf_counter() - start) < args.window:
                some_images, some_sums = next(batches)
                optimiser.zero_grad()
                step(some_images, some_sums)
                optimiser.step()
                seen += len(some_sums)
            rates.append(seen / elapsed)
        row = {"peer": name, "digits": digits, "batch": batch, "threads": threads}
        timing = {
            "examples_per_s": round(statistics.median(rates[1:]), 1),
            "setup_s": round(setup, 2),
            "distinct_sums": len(sums.unique()),
            "first_loss": round(first_loss, 4),
        }
        print(json.dumps(row | timing), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peers", nargs="+", choices=PEERS)
    parser.add_argument("--digits", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--batch", type=int, nargs="+", default=[2, 32])
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--window", type=float, default=0.5, help="seconds")
    parser.add_argument("--fused", action="store_true", help="PyTorch's fused Adam")
    args = parser.parse_args()
    if not all(1 <= digits <= 18 for digits in args.digits):
        parser.error("--digits must be from 1 to 18, so that a sum fits 64 bits")
    if not all(1 <= batch <= POOL for batch in args.batch):
        parser.error(f"--batch must be from 1 to {POOL}")
    for name, digits in itertools.product(args.peers, args.digits):
        measure(name, digits, args)


if __name__ == "__main__":
    main()
