"""Our ring over MPI's messages beside MPI_Allreduce, on host memory and, staged, on the GPU."""

import os
import shutil
from collections.abc import Iterator
from functools import partial

from harness import Row, alternate, has_gpu, matmul

# As root and on few cores too, and through shared memory only.
OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
}


def rate(backend: str, algorithm: str) -> float:
    arguments = f"collective all_reduce -backend {backend} -comm mpi -algo {algorithm} -b 64M -n 8 -w 2"
    return matmul(arguments, "mpirun -np 4").figure("results.0.in_place.busbw")


def rows() -> Iterator[Row]:
    if not shutil.which("mpirun"):
        print("ring: skipped, since there is no mpirun")
        return
    os.environ.update(OPEN_MPI)
    for backend, where in [("cpu", "host"), ("auto", "GPU")][: 1 + has_gpu()]:
        rates = alternate(partial(rate, backend, "ring"), partial(rate, backend, "native"), 3)
        yield Row(f"ring against MPI_Allreduce, {where}", "GB/s", *rates, at_least=0.8)
