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
		Start: start, LoadBLAS: loadBLAS, Runtime: runtime{}, BLAS: blas{}, Compiler: compiler{},
	})
})

var driverSpec = dl.Spec{
	Name: "the CUDA driver library", Files: []string{"libcuda.so.1"},
	Remedy: "install NVIDIA's driver, 525 or newer (in a container, the NVIDIA Container Toolkit)",
}

func compilerSpec() dl.Spec { return toolkitSpec("NVRTC", "libnvrtc", "cuda-nvrtc") }

// toolkitSpec offers only the versions of a toolkit library that the driver runs.
func toolkitSpec(name, file, debianPackage string) dl.Spec {
	files := []string{file + ".so.13", file + ".so.12"}
	install := debianPackage + "-13-0 or " + debianPackage + "-12-9"
	if driverMajor() < 13 {
		files, install = files[1:], debianPackage+"-12-9 ("+name+" 13 needs a newer driver)"
	}
	return dl.Spec{
		Name: name, Files: files, Folders: toolkitFolders(),
		Remedy: "install " + install + ", or add its folder to LD_LIBRARY_PATH",
	}
}

func toolkitFolders() []string {
	folders := append(dl.Under("lib64", "CUDA_HOME", "CUDA_PATH"), dl.Under("lib", "CONDA_PREFIX")...)
	return append(folders, "/usr/local/cuda/lib64")
}
