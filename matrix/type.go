package matrix

import (
	"fmt"
	"math"
)

// Type is the format of a matrix's elements.
type Type uint8

// The element types. Products of F16 and BF16 accumulate in F32.
const (
	F32  Type = iota // IEEE binary32
	F64              // IEEE binary64
	F16              // IEEE binary16
	BF16             // bfloat16: the range of F32 with 8 bits of precision
)

var types = [...]struct {
	name            string
	size, precision int
	max             float64
}{
	F32:  {"f32", 4, 24, math.MaxFloat32},
	F64:  {"f64", 8, 53, math.MaxFloat64},
	F16:  {"f16", 2, 11, 65504},
	BF16: {"bf16", 2, 8, 0x1.fep127},
}

// String returns "f32", "f64", "f16" or "bf16".
func (t Type) String() string {
	if int(t) >= len(types) {
		return fmt.Sprintf("Type(%d)", uint8(t))
	}
	return types[t].name
}

// Size returns the bytes in one element.
func (t Type) Size() int { return types[t].size }

// Precision returns the bits in the significand, the implied one included.
func (t Type) Precision() int { return types[t].precision }

// Max returns the largest finite value.
func (t Type) Max() float64 { return types[t].max }
