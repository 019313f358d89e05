// Package rocm is the back end for AMD GPUs. It loads HIP and rocBLAS of ROCm 6
// or 7 at run time, so building needs no toolkit.
//
// It is left out of builds with the tag cuda alone, without cgo, or for a
// system other than Linux.
package rocm

import "github.com/matmul/matmul/gpu"

// Open returns the visible AMD GPUs. The error is [gpu.ErrNoDevice] if there
// are none; if there is a driver but a library is missing, it says what to install.
func Open() (*gpu.Backend, error) { return open() }
