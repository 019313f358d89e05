package exact

import (
	"math"
	"math/bits"
	"unsafe"

	"github.com/matmul/matmul/matrix"
)

type float interface{ float32 | float64 }

// format is what depends on the type of the elements. See also Format in kernels/prelude.h.
type format struct {
	precision, minUnit, maxField int
	// sumLimbs hold any sum of maxModuli.
	sumLimbs, maxModuli int
	// usualModuli is the count up to which the workspace is meant to hold whole operands.
	usualModuli int
	kernels     kernels
}

var (
	formatF32 = format{precision: 24, minUnit: -149, maxField: 255, sumLimbs: 4, maxModuli: 20, usualModuli: 8, kernels: kernelsFor("f32", 8, 20)}
	formatF64 = format{
		precision: 53, minUnit: -1074, maxField: 2047, sumLimbs: 6, maxModuli: maxModuli, usualModuli: 15, kernels: kernelsFor("f64", 15, 21, 32),
	}
)

func formatOf(t matrix.Type) *format {
	if t == matrix.F32 {
		return &formatF32
	}
	return &formatF64
}

func isF32[T float]() bool { return unsafe.Sizeof(T(0)) == 4 }

// number is a whole number in two's complement, or a magnitude, with its lowest word first.
type number [4]uint64

// takeSign leaves the magnitude, and reports whether the number was negative.
func (x *number) takeSign() bool {
	sign := uint64(int64(x[len(x)-1]) >> 63)
	carry := sign & 1
	for w := range x {
		x[w], carry = bits.Add64(x[w]^sign, 0, carry)
	}
	return sign != 0
}

// bitsFrom returns the 64 bits from the given one up.
func (x *number) bitsFrom(bit int) uint64 {
	w, within := bit/64, uint(bit%64)
	if w+1 < len(x) {
		return x[w]>>within | x[w+1]<<(64-within)
	}
	return x[w] >> within
}

// shiftToNearest shifts x, which is below 2⁶³, to the right, and rounds to nearest even.
func shiftToNearest(x uint64, by int) uint64 {
	switch {
	case by == 0:
		return x
	case by > 63:
		return 0
	}
	return (x + 1<<(by-1) - 1 + x>>by&1) >> by
}

// nearest returns the T nearest to x·2^exponent.
func nearest[T float](x number, exponent int) T {
	f := &formatF64
	if isF32[T]() {
		f = &formatF32
	}
	negative := x.takeSign()
	word := len(x) - 1
	for ; x[word] == 0; word-- {
		if word == 0 {
			return 0
		}
	}
	// The leading 63 bits, of which the last stands for all that follow too.
	length := 64*word + bits.Len64(x[word])
	leading := x[0] << max(63-length, 0)
	if below := length - 63; below > 0 {
		leading = x.bitsFrom(below)
		rest := x[below/64] & (1<<(below%64) - 1)
		for _, lower := range x[:below/64] {
			rest |= lower
		}
		leading |= min(rest, 1)
	}
	field := exponent + length - f.precision - f.minUnit // less the 1 that the leading bit adds
	magnitude := uint64(f.maxField) << (f.precision - 1)
	if field < f.maxField-1 {
		magnitude = uint64(max(field, 0))<<(f.precision-1) + shiftToNearest(leading, 63-f.precision+max(-field, 0))
	}
	var sign uint64
	if negative {
		sign = 1
	}
	return fromBits[T](uint32(sign<<31|magnitude), sign<<63|magnitude)
}

// fromBits returns the T with whichever bits are of its size.
func fromBits[T float](f32 uint32, f64 uint64) T {
	if isF32[T]() {
		return T(math.Float32frombits(f32))
	}
	return T(math.Float64frombits(f64))
}

// canonical replaces any NaN by one and the same, since processors differ in the bits of those that they make.
func canonical[T float](x T) T {
	if math.IsNaN(float64(x)) {
		return fromBits[T](0x7fc<<20, 0x7ff8<<48)
	}
	return x
}
