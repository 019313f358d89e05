"""The headline command as a whole process: its wall time and its host memory."""

import statistics
from collections.abc import Iterator

from harness import ROUNDS, Row, matmul


def rows() -> Iterator[Row]:
    matmul("-gpus 8 -n 8192 -runs 1")  # brings the libraries into the page cache
    runs = [matmul("-gpus 8 -n 8192") for _ in range(ROUNDS)]
    assert all(run.figure("runs") == 25 for run in runs)
    yield Row("whole process, against 1.6 s", "s", statistics.median(run.seconds for run in runs), 1.6, at_most=1)

    libraries = matmul("-gpus 8 -n 256").peak_bytes
    own = max(run.peak_bytes for run in runs) - libraries
    yield Row("host memory, against A + B + C", "MiB", own / 2**20, 3 * 256, at_most=1.5)
