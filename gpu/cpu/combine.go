package cpu

import (
	"unsafe"

	"github.com/matmul/matmul/gpu/internal/driver"
	"github.com/matmul/matmul/internal/dtype"
	"github.com/matmul/matmul/internal/host/mem"
)

// combiners do the elements [from, to) of a Combine.
var combiners = map[*dtype.Traits]func(c driver.Combine, from, to int){
	dtype.I8: combineIn[int8, int64], dtype.U8: combineIn[uint8, uint64],
	dtype.I32: combineIn[int32, int64], dtype.U32: combineIn[uint32, uint64],
	dtype.I64: combineIn[int64, int64], dtype.U64: combineIn[uint64, uint64],
	dtype.F32: combineIn[float32, float32], dtype.F64: combineIn[float64, float64],
	dtype.F16: combineNarrow, dtype.BF16: combineNarrow, dtype.E4M3: combineNarrow, dtype.E5M2: combineNarrow,
}

func (s *stream) Combine(c driver.Combine) error {
	combine, err := dtype.Lookup("the CPU's Combine", combiners, dtype.OfScalar(c.Type))
	if err != nil {
		return err
	}
	return s.inPieces(c.Count, func(from, to int) { combine(c, from, to) })
}

func operands(c driver.Combine, from, to int) (dst, a, b []byte) {
	size := c.Type.Size()
	part := func(address unsafe.Pointer) []byte { return bytesAt(address, to*size)[from*size:] }
	return part(c.Dst), part(c.A), part(c.B)
}

func combineIn[T, Wide mem.Number](c driver.Combine, from, to int) {
	dst, a, b := operands(c, from, to)
	combine(mem.View[T](dst), mem.View[T](a), mem.View[T](b), c.Op, Wide(c.Divisor))
}

// combine takes the divisor in a type that is wide enough for any.
func combine[T, Wide mem.Number](dst, a, b []T, op driver.Op, divisor Wide) {
	a, b = a[:len(dst)], b[:len(dst)]
	switch op {
	case driver.Sum:
		for i := range dst {
			dst[i] = a[i] + b[i]
		}
	case driver.Product:
		for i := range dst {
			dst[i] = a[i] * b[i]
		}
	case driver.Max:
		for i := range dst {
			dst[i] = max(a[i], b[i])
		}
	case driver.Min:
		for i := range dst {
			dst[i] = min(a[i], b[i])
		}
	case driver.Quotient:
		for i := range dst {
			dst[i] = T(Wide(a[i]) / divisor)
		}
	}
}

// combineNarrow combines in float32, a block at a time, and rounds back.
func combineNarrow(c driver.Combine, from, to int) {
	const block = 512
	t, x, y := dtype.OfScalar(c.Type), make([]float32, min(block, to-from)), make([]float32, min(block, to-from))
	for ; from < to; from += block {
		count := min(block, to-from)
		dst, a, b := operands(c, from, from+count)
		t.Decode32(x[:count], a)
		t.Decode32(y[:count], b)
		combine(x[:count], x, y, c.Op, float32(c.Divisor))
		t.Encode32(dst, x[:count])
	}
}
