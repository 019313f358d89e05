"""Sharded products on the CPU: the bytes that move, each process's memory, and the rate beside ScaLAPACK's PDGEMM."""

import json
import os
import shutil
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

from harness import Row, Shape, alternate, matmul
from ring import OPEN_MPI

SHARDED = "-backend cpu -sharded"
SIZES = {"bf16": 2, "f32": 4, "f64": 8}
# Both sides get one core for each process.
ON_TWO_CORES = "env OPENBLAS_NUM_THREADS=1 mpirun -np 2 --bind-to core"
GRIDS, BLOCKS = ((1, 2), (2, 1)), (64, 128, 256, 512)
RUNS = 3


def bytes_row(grid: tuple[int, int, int], dtype: str) -> Row:
    """Takes the rank that is furthest from the formula. Partial sums of a narrow type travel in f32."""
    (p, q, r), size = grid, SIZES[dtype]
    m, n, k = shape = Shape(1001, 1203, 1405)
    operands = m * k / (p * r) * (1 - 1 / q) + k * n / (q * r) * (1 - 1 / p)
    formula = size * operands + max(size, 4) * m * n / (p * q) * (1 - 1 / r)
    run = matmul(f"{SHARDED} {shape.flags} -gpus 8 -grid {p}x{q}x{r} -dtype {dtype} -runs 1")
    received = [rank["received_bytes"] for rank in json.loads(run.text)["ranks"]]
    furthest = max(received, key=lambda count: abs(count - formula))
    return Row(f"received against the formula, {p}x{q}x{r} {dtype}", "MB", furthest / 1e6, formula / 1e6, at_least=0.95, at_most=1.05)


def memory_row(name: str, shape: Shape) -> Row:
    """A launcher's peak is that of its largest child."""
    eight, one = (matmul(f"{SHARDED} {shape.flags} -grid auto -dtype f64 -runs 1", f"mpirun -np {count}").peak_bytes for count in (8, 1))
    operands = SIZES["f64"] * shape.k * (shape.m + shape.n)
    assert operands >= 400e6 and eight > operands / 8, "the peak must be that of a rank"
    return Row(f"largest of 8 processes against 1, {name}", "MB", eight / 1e6, one / 1e6, at_most=0.333)


def pdgemm(program: Path, shape: Shape, grid: tuple[int, int], block: int, runs: int) -> tuple[float, str]:
    """Returns the median GFLOP/s, and the name of OpenBLAS's kernel."""
    command = [*ON_TWO_CORES.split(), str(program), *map(str, (*shape, *grid, block, runs))]
    kernel, *seconds = subprocess.check_output(command, text=True).split()
    return 2 * shape.m * shape.n * shape.k / statistics.median(map(float, seconds)) / 1e9, kernel


def our_rate(shape: Shape) -> float:
    return 1000 * matmul(f"{SHARDED} {shape.flags} -grid auto -dtype f64 -runs {RUNS}", ON_TWO_CORES).figure("tflops")


def rate_row(name: str, shape: Shape, program: Path) -> Row:
    trials = {choice: pdgemm(program, shape, *choice, 1) for choice in product(GRIDS, BLOCKS)}
    grid, block = max(trials, key=trials.__getitem__)
    print(f"PDGEMM is fastest on {grid[0]}x{grid[1]} in blocks of {block}, with OpenBLAS's {trials[grid, block][1]} kernel")
    rates = alternate(partial(our_rate, shape), lambda: pdgemm(program, shape, grid, block, RUNS)[0], 3)
    return Row(f"2 processes against PDGEMM, {name}", "GFLOP/s", *rates, at_least=1.2)


def builds(program: Path) -> bool:
    """OpenBLAS is linked first, so that ScaLAPACK calls it whatever the system's default BLAS is."""
    source = Path(__file__).with_name("pdgemm.c")
    command = ["mpicc", "-O2", "-o", str(program), str(source), "-lopenblas", "-lscalapack-openmpi"]
    if not shutil.which("mpicc"):
        reason = "there is no mpicc"
    elif (build := subprocess.run(command, stderr=subprocess.PIPE, text=True)).returncode != 0:
        reason = f"it did not build: {build.stderr.strip().splitlines()[0]}"
    else:
        return True
    print(f"shards: PDGEMM skipped, since {reason}; on Debian, install libopenmpi-dev, libscalapack-openmpi-dev and libopenblas-dev")
    return False


def rows() -> Iterator[Row]:
    for grid in ((8, 1, 1), (1, 8, 1), (1, 1, 8), (2, 2, 2)):
        yield bytes_row(grid, "f32")
    yield bytes_row((2, 2, 2), "bf16")

    if not shutil.which("mpirun"):
        print("shards: processes skipped, since there is no mpirun")
        return
    os.environ.update(OPEN_MPI)
    yield memory_row("square", Shape(5120, 5120, 5120))
    yield memory_row("tall", Shape(128, 128, 200_000))
    with tempfile.TemporaryDirectory() as folder:
        if builds(program := Path(folder, "pdgemm")):
            yield rate_row("n = 4096", Shape(4096, 4096, 4096), program)
            yield rate_row("tall", Shape(256, 256, 200_000), program)
