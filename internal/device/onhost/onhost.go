// Package onhost has what the CPU kernels share.
package onhost

import (
	"context"
	"unsafe"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/host/parallel"
)

// View returns a buffer of the CPU back end as a slice.
func View[T any](b gpu.Buffer) []T {
	return unsafe.Slice((*T)(b.Address()), b.Len()/int(unsafe.Sizeof(*new(T))))
}

// For passes each index below count to one of the workers, while proceed allows it. A worker takes grain indices at a time.
func For(count, grain int, proceed func() bool, newWorker func() func(index int)) {
	// It fails only when its context ends.
	_ = parallel.For(context.Background(), count, grain, func() func(from, to int) {
		work := newWorker()
		return func(from, to int) {
			for index := from; index < to && proceed(); index++ {
				work(index)
			}
		}
	})
}

// Each is [For] with a grain of 1, for work that needs no scratch.
func Each(count int, proceed func() bool, work func(index int)) {
	For(count, 1, proceed, func() func(int) { return work })
}
