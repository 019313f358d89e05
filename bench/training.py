"""matmul train beside PyTorch's SGD, beside the pinned copy rate, and fused beside naive."""

import time
from collections.abc import Iterator

import torch
from harness import Row, alternate, matmul
from pytorch import copy_rate

SAMPLES, FEATURES = 65536, 10240  # 2.5 GiB, far beyond any L2 cache
STREAMED = "-samples 32768 -batch 1024 -epochs 10 -mem 256MiB"


def ours(arguments: str, figure: str = "samples_per_s") -> float:
    return matmul(f"train -features {FEATURES} -lr 0.1 -standardize=false {arguments}").figure(figure)


def torch_rate(x: torch.Tensor, batch: int, epochs: int = 40) -> float:
    """Returns samples/s of the leanest SGD that PyTorch has: no autograd, no bias, no penalty and no loss."""
    weights, labels = torch.zeros(FEATURES, device="cuda"), (x[:, 0] > 0).float()
    batches = list(zip(x.split(batch), labels.split(batch), strict=True))

    def train(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            for samples, wanted in batches:
                weights.addmv_(samples.T, samples.mv(weights).sigmoid_().sub_(wanted), alpha=-0.1 / batch)
        torch.cuda.synchronize()
        return time.perf_counter() - start

    train(2)
    return epochs * len(x) / train(epochs)


def rows() -> Iterator[Row]:
    x = torch.empty(SAMPLES, FEATURES, device="cuda").uniform_(-1, 1)
    for batch, factor in ((1024, 2.5), (8192, 1.5), (65536, 1.5)):
        peers = [torch_rate(x, batch)]
        rate = ours(f"-gpus 1 -samples {SAMPLES} -batch {batch} -epochs 200")
        peers.append(torch_rate(x, batch))
        yield Row(f"training, resident, batch {batch}", "M/s", rate / 1e6, max(peers) / 1e6, at_least=factor)

    rates = alternate(lambda: ours(f"-gpus 1 {STREAMED}", "gb_per_s"), lambda: copy_rate("upload"), 2)
    yield Row("training, streamed, against a pinned copy", "GB/s", *rates, at_least=0.9)

    for title, arguments in (
        ("streamed, 1024", STREAMED),
        ("streamed, 8192", STREAMED.replace("1024", "8192")),
        ("resident, 8192", "-samples 32768 -batch 8192 -epochs 100"),
    ):
        fused, naive = (ours(f"-gpus 4 -mode {mode} {arguments}") / 1e6 for mode in ("fused", "naive"))
        yield Row(f"fused / naive, 4 ranks, {title}", "M/s", fused, naive, at_least=1)
