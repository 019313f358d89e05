package gputest

import (
	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/dtype"
	"github.com/matmul/matmul/internal/host/mem"
)

// Scalars are all types that collectives reduce.
var Scalars = dtype.Scalars[gpu.Scalar]()

// Numbers returns count numbers as a device holds them. Integers round toward 0 and wrap around.
func Numbers(t gpu.Scalar, count int, number func(i int) float64) []byte {
	traits, size := dtype.OfScalar(t), t.Size()
	data := mem.Alloc(count * size)
	for i := range count {
		traits.Put(data[i*size:], number(i))
	}
	return data
}

// Apply is an operation in float64. NaN wins a maximum or minimum, even against Inf.
func Apply(op gpu.Op, a, b float64) float64 {
	return [...]float64{gpu.Sum: a + b, gpu.Product: a * b, gpu.Max: max(a, b), gpu.Min: min(a, b)}[op]
}
