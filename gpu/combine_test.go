package gpu_test

import (
	"bytes"
	"fmt"
	"math"
	"testing"

	"github.com/matmul/matmul/gpu"
	"github.com/matmul/matmul/internal/dtype"
	"github.com/matmul/matmul/internal/testing/gputest"
)

func TestEveryRowOfTheTableHasItsScalar(t *testing.T) {
	constants := map[string]gpu.Scalar{
		"i8": gpu.Int8, "u8": gpu.Uint8, "i32": gpu.Int32, "u32": gpu.Uint32, "i64": gpu.Int64, "u64": gpu.Uint64,
		"f16": gpu.Float16, "f32": gpu.Float32, "f64": gpu.Float64, "bf16": gpu.BFloat16, "f8e4m3": gpu.Float8E4M3, "f8e5m2": gpu.Float8E5M2,
	}
	for _, scalar := range gputest.Scalars {
		if constant, found := constants[scalar.String()]; !found || constant != scalar {
			t.Errorf("%v needs a constant of value %d", scalar, scalar)
		}
	}
}

func TestCombineAndDivideInEveryType(t *testing.T) {
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		const count = 1003 // whole packs, and some numbers more
		r := gputest.NewRig(t, backend, backend.Count()-1)
		for _, scalar := range gputest.Scalars {
			lowest := -100
			if dtype.OfScalar(scalar).Kind == dtype.Unsigned {
				lowest = 0
			}
			stored := make([]float64, 201) // an 8-bit float rounds most of them
			dtype.OfScalar(scalar).Decode(stored, gputest.Numbers(scalar, len(stored), func(i int) float64 { return float64(lowest + i) }))
			x := func(i int) float64 { return stored[i%201] }
			y := func(i int) float64 { return stored[i*37%199] }
			for op := range gpu.Min + 1 {
				skipped := int(op) % 2 // the first number, which breaks the alignment
				put := func(number func(int) float64) (whole, used gpu.Buffer) {
					whole = r.Put(gputest.Numbers(scalar, count, number))
					return whole, whole.Slice(skipped*scalar.Size(), (count-1)*scalar.Size())
				}
				all, a := put(x)
				_, b := put(y)
				r.Stream.Combine(a, a, b, scalar, op)
				want := gputest.Numbers(scalar, count, func(i int) float64 {
					if i < skipped || i == count-1 {
						return x(i)
					}
					return gputest.Apply(op, x(i), y(i))
				})
				if !bytes.Equal(r.Get(all), want) {
					t.Errorf("%v, operation %d is wrong", scalar, op)
				}
			}
			for _, divisor := range []int{3, 256} {
				data := r.Put(gputest.Numbers(scalar, count, x))
				r.Stream.Divide(data, scalar, divisor)
				if !bytes.Equal(r.Get(data), gputest.Numbers(scalar, count, func(i int) float64 { return x(i) / float64(divisor) })) {
					t.Errorf("%v, division by %d is wrong", scalar, divisor)
				}
			}
		}
	})
}

func TestCombineAndDivideEveryPairOfFloat8s(t *testing.T) {
	const count = 1 << 16
	first, second := make([]byte, count), make([]byte, count)
	for i := range count {
		first[i], second[i] = byte(i>>8), byte(i)
	}
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		r := gputest.NewRig(t, backend, 0)
		a, b, dst := r.Put(first), r.Put(second), r.Alloc(count)
		for _, scalar := range []gpu.Scalar{gpu.Float8E4M3, gpu.Float8E5M2} {
			row := dtype.OfScalar(scalar)
			expect := func(what string, result gpu.Buffer, exact func(x, y float64) float64) {
				got := r.Get(result)
				want := gputest.Numbers(scalar, len(got), func(i int) float64 { return exact(row.Get(first[i:]), row.Get(second[i:])) })
				for i := range got {
					if got[i] != want[i] {
						t.Fatalf("%v, %s: %#x and %#x give %#x, want %#x", scalar, what, first[i], second[i], got[i], want[i])
					}
				}
			}
			for op := range gpu.Min + 1 {
				r.Stream.Combine(dst, a, b, scalar, op)
				expect(fmt.Sprint("operation ", op), dst, func(x, y float64) float64 { return gputest.Apply(op, x, y) })
			}
			for _, divisor := range []int{1, 2, 3, 7, 8, 72, 1000} {
				data := r.Put(second[:256])
				r.Stream.Divide(data, scalar, divisor)
				expect(fmt.Sprint("division of the second by ", divisor), data, func(_, y float64) float64 { return y / float64(divisor) })
			}
		}
	})
}

func TestMaxAndMinOfZerosInfinitiesAndNaN(t *testing.T) {
	values := []float64{0, math.Copysign(0, -1), -1, math.Inf(1), math.Inf(-1), math.NaN()}
	x := func(i int) float64 { return values[i/len(values)] }
	y := func(i int) float64 { return values[i%len(values)] }
	count := len(values) * len(values)
	gputest.Each(t, func(t *testing.T, backend *gpu.Backend) {
		r := gputest.NewRig(t, backend, 0)
		for _, scalar := range gputest.Scalars {
			row := dtype.OfScalar(scalar)
			if row.Kind != dtype.Float {
				continue
			}
			for _, op := range []gpu.Op{gpu.Max, gpu.Min} {
				a, b := r.Put(gputest.Numbers(scalar, count, x)), r.Put(gputest.Numbers(scalar, count, y))
				r.Stream.Combine(a, a, b, scalar, op)
				got, want := make([]float64, count), make([]float64, count)
				row.Decode(got, r.Get(a))
				row.Decode(want, gputest.Numbers(scalar, count, func(i int) float64 { return gputest.Apply(op, x(i), y(i)) }))
				if fmt.Sprint(got) != fmt.Sprint(want) { // which tells the zeros apart, but not the NaNs
					t.Errorf("%v, operation %d gives\n%v, want\n%v", scalar, op, got, want)
				}
			}
		}
	})
}
