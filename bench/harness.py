"""What the benchmarks share: running ./matmul, and setting a figure beside its peer's."""

import json
import os
import re
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
MATMUL = str(ROOT / "matmul")
ROUNDS = 5


class Shape(NamedTuple):
    """The sizes of an m×k matrix times a k×n one."""

    m: int
    n: int
    k: int

    @property
    def flags(self) -> str:
        return f"-m {self.m} -n {self.n} -k {self.k}"


@dataclass
class Row:
    """A figure of ours, the peer's, and the bound on their ratio, if there is one."""

    name: str
    unit: str
    ours: float
    peer: float
    at_least: float = 0
    at_most: float = float("inf")
    # For times: the least factor by which ours is to be faster.
    speedup: float = 0

    @property
    def ratio(self) -> float:
        return self.peer / self.ours if self.speedup else self.ours / self.peer

    @property
    def met(self) -> bool:
        return max(self.at_least, self.speedup) <= self.ratio <= self.at_most

    def __str__(self) -> str:
        figures = f"{self.name:<42}{self.ours:>11.4g}{self.peer:>11.4g} {self.unit:<8}{self.ratio:>6.3f}"
        least = self.at_least or self.speedup
        if not least and self.at_most == float("inf"):
            return figures
        target = f">= {least}" if least else f"<= {self.at_most}"
        if least and self.at_most < float("inf"):
            target = f"{least}-{self.at_most}"
        return f"{figures}  {target:<10}{'met' if self.met else 'MISSED'}"


HEADER = f"{'':<42}{'ours':>11}{'peer':>11} {'':<8}{'ratio':>6}  target"


@dataclass
class Run:
    """One verified run of ./matmul."""

    text: str
    seconds: float
    peak_bytes: int

    def figure(self, path: str) -> float:
        """Returns a number of the JSON report, such as "ms.step"."""
        value = json.loads(self.text)
        for key in path.split("."):
            value = value[int(key) if key.isdigit() else key]
        return float(value)


def matmul(arguments: str, launcher: str = "") -> Run:
    """Runs ./matmul, and raises unless its check passed."""
    command = [*launcher.split(), MATMUL, *arguments.split(), "-json"]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout
        text = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
    return Run(text, time.perf_counter() - start, usage.ru_maxrss * 1024)


def go_benchmarks(package: str, pattern: str, runs: int) -> dict[str, dict[str, float]]:
    """Runs a prebuilt package's benchmarks that match, and returns each one's figures by unit."""
    command = [f"{ROOT}/build/tests/{package}.test", "-test.run=^$", f"-test.bench={pattern}", f"-test.benchtime={runs}x"]
    text = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    lines = re.findall(r"^Benchmark(\S+?)(?:-\d+)?\s+\d+\s+(.*)", text, re.M)
    return {name: {unit: float(value) for value, unit in re.findall(r"(\S+) (\S+)", figures)} for name, figures in lines}


@cache
def has_gpu() -> bool:
    return bool(json.loads(matmul("-n 8 -runs 1").text)["backend"] != "cpu")


def alternate(ours: Callable[[], float], peer: Callable[[], float], rounds: int = ROUNDS) -> tuple[float, float]:
    """Returns both medians. Alternating gives both the same clocks and temperatures."""
    pairs = [(ours(), peer()) for _ in range(rounds)]
    return statistics.median(a for a, _ in pairs), statistics.median(b for _, b in pairs)
