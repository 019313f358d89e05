"""NCCL among four processes beside torch.distributed, and virtual ranks beside the card's copy rate."""

import json
import statistics
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from harness import Row, alternate, matmul
from pytorch import device_copy_rate

TORCHRUN = f"{sys.executable} -m torch.distributed.run --nproc-per-node 4 --master-addr 127.0.0.1"
WARM_UPS, ITERATIONS = 3, 20
OPERATIONS = ("all_gather", "all_reduce")


def our_rate(operation: str) -> float:
    arguments = f"collective {operation} -b 64M -w {WARM_UPS} -n {ITERATIONS}"
    return matmul(arguments, f"{TORCHRUN} --no-python").figure("results.0.in_place.busbw")


def peer_rates() -> dict[str, float]:
    command = [*TORCHRUN.split(), str(Path(__file__).with_name("distributed.py")), str(WARM_UPS), str(ITERATIONS)]
    rates: dict[str, float] = json.loads(subprocess.check_output(command, text=True).splitlines()[-1])
    return rates


def moved_rate() -> float:
    """Each of the 8 ranks receives 7/8 of the array."""
    return 7 * matmul("collective all_gather -gpus 8 -b 256M").figure("results.0.in_place.algbw")


def rows() -> Iterator[Row]:
    yield Row("8 virtual ranks' all_gather against copy", "GB/s", *alternate(moved_rate, device_copy_rate, 3), at_least=0.8)

    rounds = [({operation: our_rate(operation) for operation in OPERATIONS}, peer_rates()) for _ in range(2)]
    for operation in OPERATIONS:
        ours, peer = (statistics.median(pair[side][operation] for pair in rounds) for side in range(2))
        yield Row(f"NCCL {operation}, 4 processes", "GB/s", ours, peer, at_least=0.97)
