"""-math split beside PyTorch's f32 in speed and in error, on everyday data too, and beside -math ieee on a list of shapes."""

import os
import tempfile
from collections.abc import Callable, Iterator
from functools import partial

import numpy
import torch
from harness import Row, alternate, go_benchmarks, matmul
from pytorch import N, mm_ms

DATA: dict[str, Callable[[torch.Tensor], torch.Tensor]] = {
    "(-1, 1)": lambda t: t.uniform_(-1, 1),
    "(0, 1)": lambda t: t.uniform_(0, 1),
    "normal": lambda t: t.normal_(),
}

SIDE = 4096


def normal(columns: int = SIDE) -> torch.Tensor:
    return torch.randn(SIDE, columns, device="cuda")


def gaussian_kernel(dimensions: int) -> torch.Tensor:
    points = normal(dimensions)
    return torch.exp(-torch.cdist(points, points).square() / 2)


def one_thin_row() -> torch.Tensor:
    a = normal()
    a[1234, 1:] = 0
    return a


EVERYDAY: dict[str, Callable[[], torch.Tensor]] = {
    "normal": normal,
    "ReLU": lambda: (normal() - 1).relu(),  # 84% zeros
    "softmax": lambda: (4 * normal()).softmax(1),
    "Student's t": lambda: normal() / torch.empty(SIDE, SIDE, device="cuda").exponential_().clamp(1e-9).sqrt(),  # ν = 2
    "Gaussian kernel": lambda: gaussian_kernel(16),
    "counts": lambda: torch.poisson(torch.full((SIDE, SIDE), 0.02, device="cuda")),
    "triangle": lambda: normal().tril(),
    "one thin row": one_thin_row,
}
# Kinds that gain less when both operands are of them.
HARD: dict[str, Callable[[], torch.Tensor]] = {
    "half zeros": lambda: normal().relu(),
    "Cauchy": lambda: normal().cauchy_(),
    "softmax": EVERYDAY["softmax"],
}


def split_ms(arguments: str) -> float:
    run = matmul(f"-math split {arguments}")
    assert run.figure("split_share") == 1, "not all of the product was split"
    return run.figure("ms.step")


def errors(name: str) -> Iterator[Row]:
    """Sets both routes' ‖C − C₆₄‖ / ‖C₆₄‖ beside cuBLAS's, for m = n = 2048 and k = N."""
    torch.backends.cuda.matmul.allow_tf32 = False
    a, b = (DATA[name](torch.empty(*shape, device="cuda")) for shape in ((2048, N), (N, 2048)))
    exact = a.double() @ b.double()

    def error(c: torch.Tensor) -> float:
        return float((c.double() - exact).norm() / exact.norm())

    with tempfile.TemporaryDirectory() as folder:
        numpy.save(f"{folder}/a.npy", a.cpu().numpy())
        numpy.save(f"{folder}/b.npy", b.cpu().numpy())
        for route, flag in (("split", ""), ("by the vendor", "-split-by-vendor")):
            split_ms(f"-gpus 1 -runs 1 {flag} -a {folder}/a.npy -b {folder}/b.npy -o {folder}/c.npy")
            c = torch.from_numpy(numpy.load(f"{folder}/c.npy")).cuda()
            yield Row(f"{route}, error on {name}", "", error(c), error(a @ b), at_most=1)


def everyday() -> Iterator[Row]:
    """Multiplies one kind by the transpose of another, so that both have their own rows as lines."""
    torch.manual_seed(1)
    kinds = EVERYDAY | HARD
    with tempfile.TemporaryDirectory() as folder:

        def step_ms(left: str, right: str, math: str = "split") -> float:
            numpy.save(f"{folder}/a.npy", kinds[left]().cpu().numpy())
            numpy.save(f"{folder}/b.npy", kinds[right]().T.contiguous().cpu().numpy())
            return matmul(f"-gpus 1 -math {math} -a {folder}/a.npy -b {folder}/b.npy").figure("ms.step")

        peer = mm_ms("f32", SIDE)
        for left, right in [*((kind, "normal") for kind in EVERYDAY), ("normal", "softmax"), ("triangle", "triangle")]:
            yield Row(f"split, {left} × {right}", "ms", step_ms(left, right), peer, speedup=3.5 if left == right == "normal" else 2.9)
        for kind in HARD:
            yield Row(f"{kind} × {kind}, against ieee", "ms", step_ms(kind, kind), step_ms(kind, kind, "ieee"), speedup=1)
        yield Row("refused, ReLU × ReLU, against ieee", "ms", step_ms("ReLU", "ReLU"), step_ms("ReLU", "ReLU", "ieee"), at_most=1.1)


def rows() -> Iterator[Row]:
    for title, arguments, n, factor in (
        ("split, one rank", "-gpus 1", N, 3.5),
        ("split, one rank, n = 16384", "-gpus 1", 2 * N, 3.5),
        ("split, 8 virtual ranks with gather", "-gpus 8", N, 3),
        ("split by the vendor's GEMM", "-gpus 1 -split-by-vendor", N, 1.9),
    ):
        times = alternate(partial(split_ms, f"{arguments} -n {n}"), partial(mm_ms, "f32", n), 3 if n == N else 2)
        yield Row(title, "ms", *times, speedup=factor)
    for name in DATA:
        yield from errors(name)
    yield from everyday()

    if "MATMUL_SHAPES" not in os.environ:
        print("shapes: skipped, since MATMUL_SHAPES names no file")
        return
    figures = go_benchmarks("split", "Shapes", 1)["Shapes"]
    title = f"worst of {figures['shapes']:.0f} shapes, {figures['split']:.0f} split"
    yield Row(title, "µs", figures["worst-µs"], figures["allowed-µs"], at_most=1)
