"""-math modular beside PyTorch's f64 and f32, in speed and in error."""

import math
import tempfile
from collections.abc import Iterator
from functools import partial

import numpy
import torch
from harness import Row, alternate, matmul
from pytorch import TYPES, N, mm_ms
from splitting import DATA

SIDE = 2048
SAMPLES = 400


def modular_ms(arguments: str) -> float:
    run = matmul(f"-gpus 1 -math modular {arguments}")
    assert run.figure("reproducible"), "not all of the product was modular"
    return run.figure("ms.step")


def exact_errors(a: numpy.ndarray, b: numpy.ndarray, results: list[numpy.ndarray]) -> list[float]:
    """Returns each result's ‖C − A·B‖ / ‖A·B‖ over sampled elements, whose sums are exact."""

    def halves(x: numpy.ndarray) -> tuple[numpy.ndarray, numpy.ndarray]:  # of 26 bits, so that their products are exact
        scaled = x * (2.0**27 + 1)
        high = scaled - (scaled - x)
        return high, x - high

    errors, values = [[] for _ in results], []
    for i, j in numpy.random.default_rng(1).integers(SIDE, size=(SAMPLES, 2)):
        terms = numpy.concatenate([x * y for x in halves(a[i].astype("f8")) for y in halves(b[:, j].astype("f8"))]).tolist()
        values.append(math.fsum(terms))
        for found, c in zip(errors, results, strict=True):
            found.append(math.fsum([*terms, -float(c[i, j])]))
    return [math.hypot(*found) / math.hypot(*values) for found in errors]


def error(dtype: str, data: str) -> Row:
    torch.backends.cuda.matmul.allow_tf32 = False
    a, b = (DATA[data](torch.empty(*shape, device="cuda", dtype=TYPES[dtype])) for shape in ((SIDE, N), (N, SIDE)))
    on_host = [x.cpu().numpy() for x in (a, b)]
    with tempfile.TemporaryDirectory() as folder:
        numpy.save(f"{folder}/a.npy", on_host[0])
        numpy.save(f"{folder}/b.npy", on_host[1])
        modular_ms(f"-runs 0 -a {folder}/a.npy -b {folder}/b.npy -o {folder}/c.npy")
        errors = exact_errors(*on_host, [numpy.load(f"{folder}/c.npy"), (a @ b).cpu().numpy()])
    return Row(f"modular, {dtype}, error on {data}", "", *errors, at_most=1)


def rows() -> Iterator[Row]:
    for title, dtype, flags, n, factor in (
        ("modular, f64, n = 4096", "f64", "", N // 2, 1.15),
        ("modular, f64", "f64", "", N, 1.35),
        ("modular, f64, n = 16384", "f64", "", 2 * N, 1.6),
        ("modular, f32", "f32", "", N, 2.3),
        ("modular by the vendor's GEMM, f64", "f64", "-by-vendor", N, 1.15),
    ):
        times = alternate(partial(modular_ms, f"-dtype {dtype} -n {n} {flags}"), partial(mm_ms, dtype, n), 2 if n > N else 3)
        yield Row(title, "ms", *times, speedup=factor)
    for dtype in ("f64", "f32"):
        yield from map(partial(error, dtype), DATA)
