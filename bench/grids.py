"""Sharded steps on one GPU: each grid beside torch.mm, on partitions beside one, and a tall product beside one rank.

The targets of grids that need no GPU are in shards.py.
"""

import statistics
from collections.abc import Iterator

from harness import Row, Shape, matmul
from pytorch import N, mm_ms

GRIDS = ("rows", "cols", "k", "2x2x2")
TALL = Shape(1024, 1024, 1_000_000)


def step_ms(grid: str, more: str = "") -> float:
    return matmul(f"-n {N} -gpus 8 -sharded -grid {grid} {more}").figure("ms.step")


def rows() -> Iterator[Row]:
    turns = [[*map(step_ms, GRIDS), mm_ms("f32")] for _ in range(3)]
    *steps, peer = map(statistics.median, zip(*turns, strict=True))
    for grid, step in zip(GRIDS, steps, strict=True):
        yield Row(f"8 virtual ranks, sharded, {grid}", "ms", step, peer, at_most=1.08)

    one = matmul(f"-n {N} -scale 1,8 -partition -runs 5").figure("scale.0.step_ms")
    for grid in GRIDS:
        yield Row(f"8 partitions against one, sharded, {grid}", "ms", step_ms(grid, "-partition -runs 9"), one, speedup=7)

    eight, alone = (matmul(f"{TALL.flags} -runs 9 {ranks}") for ranks in ("-gpus 8 -sharded -grid auto", "-gpus 1"))
    yield Row("tall, a rank's memory against 1.3 GB", "GB", eight.figure("device_bytes") / 1e9, 1.3, at_most=1)
    yield Row("tall, 8 virtual ranks against one", "TFLOP/s", eight.figure("tflops"), alone.figure("tflops"), at_least=0.95)
