//go:build !(cgo && linux && (rocm || !cuda))

package rocm

import (
	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/gpu/internal/native"
)

func open() (*gpu.Backend, error) { return nil, native.LeftOut("ROCm") }
