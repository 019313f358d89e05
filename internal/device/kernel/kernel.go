// Package kernel describes this module's own device kernels to package gpu,
// which compiles them at first use, and the partitions that they may run on. It is
// internal so that neither is part of the public API.
package kernel

import (
	_ "embed" // for [Hopper]
	"unsafe"
)

// Hopper is the source that the kernels for sm_90 share.
//
//go:embed hopper.h
var Hopper string

// Source is a file of CUDA or HIP code. It includes nothing, since the run-time
// compilers come without headers. Keep each in one package-level variable.
type Source struct {
	Name, Text string
}

// Kernel is an extern "C" __global__ function that takes one struct by value.
type Kernel struct {
	Source *Source
	Name   string
	// Shared is the dynamic shared memory of each block, in bytes.
	Shared int
}

// Launch is one run of a kernel.
type Launch struct {
	Kernel
	// Threads is at most 1024, and Blocks·Threads less than 2³².
	Blocks, Threads int
	// Arguments is the kernel's struct; see [Bytes].
	Arguments []byte
	// OnHost does the same work on the CPU back end, where addresses are Go's. It
	// calls proceed every few milliseconds, and returns early if that reports false.
	OnHost func(proceed func() bool)
}

// Address is a device pointer in a kernel's struct.
type Address uint64

// AddressOf converts a buffer's address.
func AddressOf(p unsafe.Pointer) Address { return Address(uintptr(p)) }

// Bytes returns the memory of a struct that holds no Go pointer.
func Bytes[T any](arguments *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(arguments)), unsafe.Sizeof(*arguments))
}

// TensorMap lets a kernel on Hopper copy tiles of a matrix in bulk. The kernel's
// struct must hold it at a multiple of 64 bytes.
type TensorMap [16]uint64

// Tiling is a row-major matrix in device memory and the tiles to copy from it.
// Tiles land with the 128-byte swizzle, and with zeros for what lies outside.
type Tiling struct {
	// Address and Pitch, the bytes between rows, are multiples of 16.
	Address     unsafe.Pointer
	Pitch       int
	ElementSize int // 1, 2 or 4
	Rows, Cols  int
	// TileRows is at most 256, and TileCols elements take a multiple of 16 bytes up to 128.
	TileRows, TileCols int
}
