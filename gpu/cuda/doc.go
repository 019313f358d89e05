// Package cuda is the back end for NVIDIA GPUs. It loads the driver and cuBLAS
// of CUDA 12 or 13 at run time, so building needs no toolkit.
//
// It is left out of builds with the tag rocm alone, without cgo, or for a
// system other than Linux.
package cuda

import "github.com/matmul/matmul/gpu"

// Open returns the visible NVIDIA GPUs. The error is [gpu.ErrNoDevice] if there
// are none; if there is a driver but a library is missing, it says what to install.
func Open() (*gpu.Backend, error) { return open() }
