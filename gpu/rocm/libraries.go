//go:build cgo && linux && (rocm || !cuda)

package rocm

import (
	"fmt"
	"sync"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/gpu/internal/native"
	"github.com/matmul/matmul/internal/dl"
	"github.com/matmul/matmul/internal/nccl"
)

var open = sync.OnceValues(func() (*gpu.Backend, error) {
	nccl.Offer("rocm", spec("RCCL", "the package rccl, or use -comm local", "librccl.so.1"))
	return native.Open(native.Vendor{
		Backend: "rocm", Maker: "AMD", DeviceFile: "/dev/kfd",
		Masks: []string{"HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"},
		Start: start, LoadBLAS: loadBLAS, Runtime: runtime{}, BLAS: blas{}, Compiler: compiler{},
	})
})

func hipSpec() dl.Spec {
	return spec("HIP", "ROCm 6 or 7 (the package rocm-hip-runtime)", "libamdhip64.so.7", "libamdhip64.so.6")
}

// blasSpec offers only the rocBLAS of HIP's own release: another would load a
// second HIP, which knows none of our streams.
func blasSpec(hipMajor int) dl.Spec {
	if hipMajor < 7 {
		return spec("rocBLAS", "the package rocblas of ROCm 6", "librocblas.so.4")
	}
	return spec("rocBLAS", "the package rocblas of ROCm 7", "librocblas.so.5")
}

func compilerSpec(hipMajor int) dl.Spec {
	return spec("hiprtc", "the packages hip-runtime-amd and comgr", fmt.Sprintf("libhiprtc.so.%d", hipMajor))
}

func spec(name, install string, files ...string) dl.Spec {
	return dl.Spec{
		Name: name, Files: files, Folders: append(dl.Under("lib", "ROCM_PATH"), "/opt/rocm/lib"),
		Remedy: "set ROCM_PATH to where ROCm is, or install " + install,
	}
}
