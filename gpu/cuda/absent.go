//go:build !(cgo && linux && (cuda || !rocm))

package cuda

import (
	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/gpu/internal/native"
)

func open() (*gpu.Backend, error) { return nil, native.LeftOut("CUDA") }
