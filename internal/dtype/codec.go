package dtype

import "github.com/matmul/matmul/internal/host/mem"

// Codec converts numbers to and from a type's bytes, which are aligned and in
// the machine's byte order. Floats round once, to nearest with ties to even, and
// overflow to Inf, or to the largest finite value if they have 8 bits. Integers
// round toward 0 and wrap around.
type Codec interface {
	// Decode fills all of dst, and Encode stores all of src.
	Decode(dst []float64, src []byte)
	Encode(dst []byte, src []float64)
	// Decode32 and Encode32 do the same for code that computes in float32.
	Decode32(dst []float32, src []byte)
	Encode32(dst []byte, src []float32)
	// Get and Put convert one number. A slice passed through an interface would need a heap allocation.
	Get(src []byte) float64
	Put(dst []byte, v float64)
}

// builtin is the codec of a type that Go has. Values are stored by way of Via, because
// converting a float straight to an integer type that can't hold it differs between processors.
type builtin[T mem.Number, Via float64 | int64] struct{}

func (builtin[T, Via]) Decode(dst []float64, src []byte) {
	convert[float64](dst, mem.View[T](src)[:len(dst)])
}
func (builtin[T, Via]) Decode32(dst []float32, src []byte) {
	convert[float32](dst, mem.View[T](src)[:len(dst)])
}
func (builtin[T, Via]) Encode(dst []byte, src []float64)   { convert[Via](mem.View[T](dst), src) }
func (builtin[T, Via]) Encode32(dst []byte, src []float32) { convert[Via](mem.View[T](dst), src) }
func (builtin[T, Via]) Get(src []byte) float64             { return float64(mem.View[T](src)[0]) }
func (builtin[T, Via]) Put(dst []byte, v float64)          { mem.View[T](dst)[0] = T(Via(v)) }

func convert[Via, To, From mem.Number](dst []To, src []From) {
	dst = dst[:len(src)]
	for i, v := range src {
		dst[i] = To(Via(v))
	}
}

// f64Codec copies, which is faster than a loop that converts.
type f64Codec struct{ builtin[float64, float64] }

func (f64Codec) Decode(dst []float64, src []byte) { copy(dst, mem.View[float64](src)[:len(dst)]) }
func (f64Codec) Encode(dst []byte, src []float64) { copy(mem.View[float64](dst)[:len(src)], src) }
