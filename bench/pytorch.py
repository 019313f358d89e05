"""Products and copies on one GPU, beside PyTorch."""

import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial

import torch
from harness import Row, alternate, matmul

N = 8192
HIDING_BYTES = 512 << 20
TYPES = {
    "f64": torch.float64,
    "f32": torch.float32,
    "tf32": torch.float32,
    "f16": torch.float16,
    "bf16": torch.bfloat16,
}


def random(dtype: torch.dtype, n: int = N) -> torch.Tensor:
    return torch.empty(n, n, device="cuda", dtype=torch.float64).uniform_(-1, 1).to(dtype)


def median_ms(work: Callable[[], torch.Tensor], before: Callable[[], torch.Tensor]) -> float:
    """Times as ./matmul does: from a rested card, a warm-up, then 25 runs, each behind work that hides its launch."""
    time.sleep(0.5)
    times = []
    for _ in range(26):
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        before()
        start.record()
        work()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end))
    return statistics.median(times[1:])


def mm_ms(name: str, n: int = N) -> float:
    torch.backends.cuda.matmul.allow_tf32 = name == "tf32"
    a, b, c = (random(TYPES[name], n) for _ in range(3))

    def fill() -> torch.Tensor:
        for _ in range(max(HIDING_BYTES // c.nbytes, 1)):
            c.fill_(float("nan"))
        return c

    return median_ms(lambda: torch.mm(a, b, out=c), fill)


def copy_rate(direction: str) -> float:
    device = random(torch.float32)
    host = device.cpu().pin_memory()
    dst, src = (device, host) if direction == "upload" else (host, device)
    return device.nbytes / 1e6 / median_ms(lambda: dst.copy_(src, non_blocking=True), lambda: device.neg_())


def device_copy_rate() -> float:
    src, dst = random(torch.float32), random(torch.float32)
    return src.nbytes / 1e6 / median_ms(lambda: dst.copy_(src), lambda: src.neg_())


def ours(arguments: str, figure: str) -> Callable[[], float]:
    return lambda: matmul(f"-n {N} {arguments}").figure(figure)


def rows() -> Iterator[Row]:
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    for name in TYPES:
        flag = "-math tf32" if name == "tf32" else f"-dtype {name}"
        times = alternate(ours(f"-gpus 1 {flag}", "ms.step"), partial(mm_ms, name))
        yield Row(f"one rank, {name}", "TFLOP/s", *(2 * N**3 / ms / 1e9 for ms in times), at_least=0.99)

    times = alternate(ours("-gpus 8", "ms.step"), partial(mm_ms, "f32"))
    yield Row("8 virtual ranks, f32 step with gather", "ms", *times, at_most=1.02)

    for direction in ("upload", "download"):
        rates = alternate(ours("-gpus 8 -runs 1", f"gb_per_s.{direction}"), partial(copy_rate, direction), 3)
        yield Row(f"{direction}, pinned", "GB/s", *rates, at_least=0.9)
