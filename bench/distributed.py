"""torch.distributed's bus bandwidth at 64 MiB, as JSON. Run by collectives.py under torchrun."""

import json
import os
import sys
from collections.abc import Callable

# The settings that ./matmul makes for processes on one GPU. NCCL reads them once.
os.environ.update(NCCL_HOSTID=f"process-{os.environ['RANK']}", NCCL_SOCKET_IFNAME="lo", NCCL_IB_DISABLE="1")

import torch  # noqa: E402
import torch.distributed as dist  # noqa: E402

SIZE = 64 << 20
WARM_UPS, ITERATIONS = (int(argument) for argument in sys.argv[1:])


def mean_ms(collective: Callable[[], None]) -> float:
    for _ in range(WARM_UPS):
        collective()
    dist.barrier()
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    start.record()
    for _ in range(ITERATIONS):
        collective()
    end.record()
    end.synchronize()
    ms = torch.tensor(start.elapsed_time(end) / ITERATIONS, device="cuda")
    dist.all_reduce(ms, dist.ReduceOp.AVG)
    return ms.item()


def main() -> None:
    dist.init_process_group("nccl", device_id=torch.device("cuda:0"))
    ranks = dist.get_world_size()
    data = torch.rand(SIZE // 4, device="cuda")
    own, share = data.chunk(ranks)[dist.get_rank()], (ranks - 1) / ranks
    rates = {
        "all_gather": share * SIZE / 1e6 / mean_ms(lambda: dist.all_gather_into_tensor(data, own)),
        "all_reduce": 2 * share * SIZE / 1e6 / mean_ms(lambda: dist.all_reduce(data)),
    }
    if dist.get_rank() == 0:
        print(json.dumps(rates))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
