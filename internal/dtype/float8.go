package dtype

import "math"

// float8Codec is the codec of an 8-bit float of the Open Compute Project. Like NCCL's
// conversions, it stores whatever is too large, Inf included, as the largest finite value.
type float8Codec struct {
	fractionBits uint64
	// minExponent is the exponent field of the smallest normal value as a float64.
	minExponent uint64
	largest     float64
	values      [256]float32
}

const (
	float8Sign = 0x80
	// float8NaN stands for every NaN, since processors disagree on the sign of those that they make.
	float8NaN = 0x7f
)

// newFloat8Codec describes a format by its last finite bit pattern. The
// patterns after it are NaN, but for one with a fraction of 0, which is Inf.
func newFloat8Codec(fractionBits, lastFinite int) *float8Codec {
	bias := 1<<(6-fractionBits) - 1
	c := &float8Codec{fractionBits: uint64(fractionBits), minExponent: uint64(1023 + 1 - bias)}
	for bits := range float8Sign {
		exponent, fraction := bits>>fractionBits, bits%(1<<fractionBits)
		value := math.NaN()
		switch {
		case exponent == 0:
			value = math.Ldexp(float64(fraction), 1-bias-fractionBits)
		case bits <= lastFinite:
			value = math.Ldexp(float64(1<<fractionBits+fraction), exponent-bias-fractionBits)
		case fraction == 0:
			value = math.Inf(1)
		}
		c.values[bits], c.values[float8Sign|bits] = float32(value), float32(-value)
	}
	c.largest = float64(c.values[lastFinite])
	return c
}

// nearest returns the bits of the value nearest to v.
func (c *float8Codec) nearest(v float64) byte {
	if math.IsNaN(v) {
		return float8NaN
	}
	magnitude := min(math.Abs(v), c.largest)
	exponent := max(math.Float64bits(magnitude)>>52, c.minExponent)
	// The last place of anchor is worth one step of the format, so the addition rounds to whole steps.
	anchor := (exponent + 52 - c.fractionBits) << 52
	steps := math.Float64bits(math.Float64frombits(anchor)+magnitude) - anchor
	return byte(math.Float64bits(v)>>56)&float8Sign | byte((exponent-c.minExponent)<<c.fractionBits+steps)
}

func (c *float8Codec) Decode(dst []float64, src []byte)   { decodeFloat8(c, dst, src) }
func (c *float8Codec) Decode32(dst []float32, src []byte) { decodeFloat8(c, dst, src) }
func (c *float8Codec) Encode(dst []byte, src []float64)   { encodeFloat8(c, dst, src) }
func (c *float8Codec) Encode32(dst []byte, src []float32) { encodeFloat8(c, dst, src) }
func (c *float8Codec) Get(src []byte) float64             { return float64(c.values[src[0]]) }
func (c *float8Codec) Put(dst []byte, v float64)          { dst[0] = c.nearest(v) }

func decodeFloat8[T float32 | float64](c *float8Codec, dst []T, src []byte) {
	for i, bits := range src[:len(dst)] {
		dst[i] = T(c.values[bits])
	}
}

func encodeFloat8[T float32 | float64](c *float8Codec, dst []byte, src []T) {
	dst = dst[:len(src)]
	for i, v := range src {
		dst[i] = c.nearest(float64(v))
	}
}
