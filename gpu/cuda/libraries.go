//go:build cgo && linux && (cuda || !rocm)

package cuda

import (
	"sync"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/gpu/internal/native"
	"github.com/matmul/matmul/internal/dl"
	"github.com/matmul/matmul/internal/nccl"
)

var open = sync.OnceValues(func() (*gpu.Backend, error) {
	nccl.Offer("cuda", dl.Spec{
		Name: "NCCL", Files: []string{"libnccl.so.2"}, Folders: toolkitFolders(),
		Remedy: "install libnccl2, 2.14 or newer, or use -comm local",
	})
	return native.Open(native.Vendor{
		Backend: "cuda", Maker: "NVIDIA", DeviceFile: "/dev/nvidiactl", Masks: []string{"CUDA_VISIBLE_DEVICES"},
		Start: start, LoadBLAS: loadBLAS, Runtime: runtime{}, BLAS: blas{},
	})
})

var driverSpec = dl.Spec{
	Name: "the CUDA driver library", Files: []string{"libcuda.so.1"},
	Remedy: "install NVIDIA's driver, 525 or newer (in a container, the NVIDIA Container Toolkit)",
}

// blasSpec offers only versions that a driver of the given major version runs.
func blasSpec(driverMajor int) dl.Spec {
	spec := dl.Spec{
		Name: "cuBLAS", Files: []string{"libcublas.so.13", "libcublas.so.12"}, Folders: toolkitFolders(),
		Remedy: "install libcublas-13-0 or libcublas-12-9, or add its folder to LD_LIBRARY_PATH",
	}
	if driverMajor < 13 {
		spec.Files = spec.Files[1:]
		spec.Remedy = "install libcublas-12-9 (cuBLAS 13 needs a newer driver), or add its folder to LD_LIBRARY_PATH"
	}
	return spec
}

func toolkitFolders() []string {
	folders := append(dl.Under("lib64", "CUDA_HOME", "CUDA_PATH"), dl.Under("lib", "CONDA_PREFIX")...)
	return append(folders, "/usr/local/cuda/lib64")
}
