"""matmul train beside PyTorch's SGD, beside the pinned copy rate, and fused beside naive."""

import time
from collections.abc import Callable, Iterator

import torch
from harness import Row, alternate, matmul
from pytorch import copy_rate

SAMPLES, FEATURES = 65536, 10240  # 2.5 GiB, far beyond any L2 cache
STREAMED = "-samples 32768 -batch 1024 -epochs 10 -mem 256MiB"
Step = Callable[[torch.Tensor, torch.Tensor, torch.Tensor, float], None]


def ours(arguments: str, figure: str = "samples_per_s") -> float:
    return matmul(f"train -features {FEATURES} -lr 0.1 -standardize=false {arguments}").figure(figure)


def plain_step(weights: torch.Tensor, samples: torch.Tensor, labels: torch.Tensor, rate: float) -> None:
    weights.add_(samples.T @ (torch.sigmoid(samples @ weights) - labels), alpha=-rate)


def tuned_step(weights: torch.Tensor, samples: torch.Tensor, labels: torch.Tensor, rate: float) -> None:
    """The fewest kernels and allocations that PyTorch allows."""
    weights.addmv_(samples.T, samples.mv(weights).sigmoid_().sub_(labels), alpha=-rate)


def torch_rate(step: Step, x: torch.Tensor, batch: int, epochs: int = 40) -> float:
    """Returns samples/s of an SGD with no autograd, no bias, no penalty and no loss."""
    weights, labels = torch.zeros(FEATURES, device="cuda"), (x[:, 0] > 0).float()
    batches = list(zip(x.split(batch), labels.split(batch), strict=True))

    def train(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            for samples, wanted in batches:
                step(weights, samples, wanted, 0.1 / batch)
        torch.cuda.synchronize()
        return time.perf_counter() - start

    train(2)
    return epochs * len(x) / train(epochs)


def rows() -> Iterator[Row]:
    x = torch.empty(SAMPLES, FEATURES, device="cuda").uniform_(-1, 1)
    steps = {"plain": plain_step, "tuned": tuned_step}
    for batch, factor in ((1024, 2.5), (8192, 1.5), (65536, 1.5)):
        before = {name: torch_rate(step, x, batch) for name, step in steps.items()}
        rate = ours(f"-gpus 1 -samples {SAMPLES} -batch {batch} -epochs 200")
        for name, step in steps.items():
            peer = max(before[name], torch_rate(step, x, batch))
            yield Row(f"training, batch {batch}, {name} peer", "M/s", rate / 1e6, peer / 1e6, at_least=factor)

    rates = alternate(lambda: ours(f"-gpus 1 {STREAMED}", "gb_per_s"), lambda: copy_rate("upload"), 2)
    yield Row("training, streamed, against a pinned copy", "GB/s", *rates, at_least=0.9)

    for title, arguments in (
        ("streamed, 1024", STREAMED),
        ("streamed, 8192", STREAMED.replace("1024", "8192")),
        ("resident, 8192", "-samples 32768 -batch 8192 -epochs 100"),
    ):
        fused, naive = (ours(f"-gpus 4 -mode {mode} {arguments}") / 1e6 for mode in ("fused", "naive"))
        yield Row(f"fused / naive, 4 ranks, {title}", "M/s", fused, naive, at_least=1)
