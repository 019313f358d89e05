"""The time of an NCCL call on one rank, beside the same calls from a loop in C."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

from harness import ROUNDS, Row, matmul

CALLS = 2000
PLACEMENTS = ("out_of_place", "in_place")
# Microseconds, by size and placement.
Times = dict[tuple[int, str], float]


def our_times(operation: str) -> tuple[Times, str]:
    """Also returns the back end."""
    report = json.loads(matmul(f"collective {operation} -comm nccl -b 8 -e 1M -f 2 -n {CALLS}").text)
    return {(row["size"], placement): row[placement]["time_us"] for row in report["results"] for placement in PLACEMENTS}, report["backend"]


def peer_times(program: Path, backend: str, operation: str) -> Times:
    lines = subprocess.check_output([program, backend, operation, str(CALLS)], text=True).splitlines()
    rows = [line.split() for line in lines if line[:1].isdigit()]
    return {(int(row[0]), placement): float(time) for row in rows for placement, time in zip(PLACEMENTS, row[1:], strict=True)}


def row_of(name: str, ours: float, peer: float) -> Row:
    """The target is 1.25 times the peer's time, or 2 µs more."""
    return Row(name, "µs", ours, peer, at_most=max(1.25, int(100 + 200 / peer) / 100))


def share_pips_nccl() -> None:
    """Where pip has installed NCCL, both sides get that one. The loader alone would not find it."""
    folders = [str(folder) for path in sys.path for folder in Path(path).glob("nvidia/nccl/lib")]
    os.environ["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, [os.environ.get("LD_LIBRARY_PATH"), *folders]))


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ):
        share_pips_nccl()
        program = Path(folder, "ncclloop")
        subprocess.run([os.environ.get("CC", "cc"), "-O2", "-o", program, Path(__file__).with_name("ncclloop.c"), "-ldl"], check=True)
        for operation in ("sendrecv", "all_reduce"):
            rounds = []
            for _ in range(ROUNDS):
                ours, backend = our_times(operation)
                rounds.append((ours, peer_times(program, backend, operation)))
            medians = {case: [statistics.median(pair[side][case] for pair in rounds) for side in range(2)] for case in rounds[0][0]}
            cases = [row_of(f"{operation}, {size} B, {placement.replace('_', ' ')}", *times) for (size, placement), times in medians.items()]
            yield cases[0]
            worst = max(cases, key=lambda row: row.ratio / row.at_most)
            yield replace(worst, name=f"worst: {worst.name}")
