// Package mem allocates large host buffers and says how much room there is for them.
package mem

import (
	"os"
	"unsafe"

	"github.com/matmul/matmul/internal/intmath"
)

// Alloc returns size zero bytes on the Go heap. They share no page with
// anything else, so a GPU driver can lock and unlock them on their own.
func Alloc(size int) []byte {
	page := os.Getpagesize()
	whole := intmath.RoundUp(size, page)
	raw := make([]byte, whole+page)
	start := int(-uintptr(unsafe.Pointer(unsafe.SliceData(raw))) & uintptr(page-1))
	preferHugePages(raw[start : start+whole])
	return raw[start : start+size : start+size]
}

// Number is a type for which every bit pattern is a value.
type Number interface {
	~int8 | ~uint8 | ~int16 | ~uint16 | ~int32 | ~uint32 | ~int64 | ~uint64 | ~float32 | ~float64
}

// View returns data, which must be aligned for T, as a slice of T without copying it.
func View[T Number](data []byte) []T {
	var element T
	count := len(data) / int(unsafe.Sizeof(element))
	if count == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(data))), count)
}
