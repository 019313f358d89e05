package dtype

import (
	"math"
	"testing"
)

// float8Definitions read a pattern without its sign, as the specification does.
var float8Definitions = map[*Traits]func(bits byte) float64{
	E4M3: func(bits byte) float64 {
		exponent, fraction := float64(bits>>3), float64(bits&7)/8
		switch {
		case bits == 0b1111_111:
			return math.NaN()
		case exponent == 0:
			return fraction / 64
		}
		return (1 + fraction) * math.Pow(2, exponent-7)
	},
	// It is the upper half of an f16.
	E5M2: func(bits byte) float64 { return float64(F16Table()[uint16(bits)<<8]) },
}

func eachFloat8(t *testing.T, test func(t *testing.T, row *Traits, defined func(byte) float64)) {
	for row, defined := range float8Definitions {
		t.Run(row.Name, func(t *testing.T) { test(t, row, defined) })
	}
}

func TestEveryFloat8HasItsDefinedValue(t *testing.T) {
	eachFloat8(t, func(t *testing.T, row *Traits, defined func(byte) float64) {
		for bits := range 256 {
			want := math.Copysign(defined(byte(bits&0x7f)), float64(0x7f-bits))
			got := decode(t, row, uint64(bits))
			if math.Float64bits(got) != math.Float64bits(want) && !(math.IsNaN(got) && math.IsNaN(want)) {
				t.Errorf("%#x is %g, want %g", bits, got, want)
			}
		}
	})
}

func TestFloat8StoresTheNearestFiniteValue(t *testing.T) {
	eachFloat8(t, func(t *testing.T, row *Traits, defined func(byte) float64) {
		var finite []float64
		for bits := byte(0); defined(bits) <= math.MaxFloat64; bits++ {
			finite = append(finite, defined(bits))
		}
		nearest := func(v float64) (best uint64) {
			for next := uint64(1); next < uint64(len(finite)); next++ {
				if mid := (finite[next-1] + finite[next]) / 2; v > mid || v == mid && next%2 == 0 {
					best = next
				}
			}
			return best
		}
		// The bf16s hold every value and midpoint, and go far beyond both ends, up to Inf.
		for bits := range uint16(0x7f80 + 1) {
			exact := float64(fromBF16(bits))
			for _, v := range []float64{math.Nextafter(exact, 0), exact, math.Nextafter(exact, math.Inf(1))} {
				want := nearest(v)
				if got, negated := encode(t, row, v), encode(t, row, -v); got != want || negated != want|0x80 {
					t.Fatalf("±%g is %#x, %#x; want %#x", v, got, negated, want)
				}
			}
		}
	})
}

func TestFloat8StoresEveryNaNAlike(t *testing.T) {
	eachFloat8(t, func(t *testing.T, row *Traits, _ func(byte) float64) {
		for _, nan := range []uint64{0x7ff0000000000001, 0x7ff8000000000000, 0xfff8000000000000, math.MaxUint64} {
			if got := encode(t, row, math.Float64frombits(nan)); got != 0x7f {
				t.Errorf("NaN %#x is %#x", nan, got)
			}
		}
	})
}
