package spotcheck

import (
	"math"

	"github.com/matmul/matmul/matrix"
)

const (
	minNormalF32 = 0x1p-126
	minNormalF16 = 0x1p-14
)

// arithmetic is what a correct device may do to a dot product.
type arithmetic struct {
	unit      float64 // the accumulator's unit roundoff
	perTerm   float64 // units of the running sum that adding one term may lose
	truncates bool    // matrix units truncate, so their errors all lean one way
	input     float64 // relative error of a term from rounding its operands
	output    float64 // relative error from rounding the sum to a narrower type

	flushBelow           float64 // smaller operands may count as 0
	termFloor, sumFloor  float64 // absolute errors from underflow
	accumulatorMax, max  float64
	strips               int  // checksums in a row; coarse types need narrow strips
	mayPassForBetterType bool // a faster, less exact mode exists
}

func arithmeticOf(t matrix.Type, options Options) arithmetic {
	matrixUnit := arithmetic{
		unit: 0x1p-24, perTerm: 3, truncates: true, output: math.Ldexp(1, -t.Precision()), strips: 32,
		flushBelow: minNormalF32, termFloor: minNormalF32, sumFloor: minNormalF32,
		accumulatorMax: math.MaxFloat32, max: t.Max(),
	}
	switch {
	case t == matrix.F64:
		// The reference rounds as much as the device does.
		return arithmetic{
			unit: 0x1p-53, perTerm: 2, strips: 8, termFloor: 2 * math.SmallestNonzeroFloat64,
			accumulatorMax: t.Max(), max: t.Max(),
		}
	case t == matrix.F32 && !options.TF32:
		return arithmetic{
			unit: 0x1p-24, perTerm: 1, strips: 8, termFloor: math.SmallestNonzeroFloat32,
			accumulatorMax: t.Max(), max: t.Max(), mayPassForBetterType: true,
		}
	case t == matrix.F32:
		matrixUnit.input = 0x1p-9 // two operands, which AMD truncates to 11 bits
	case t == matrix.BF16:
		matrixUnit.strips = 64
	case options.FlushesF16:
		matrixUnit.flushBelow, matrixUnit.sumFloor = minNormalF16, minNormalF16
	default:
		matrixUnit.sumFloor = minNormalF16 * matrixUnit.output
	}
	return matrixUnit
}

func finite(v float64) bool { return math.Abs(v) <= math.MaxFloat64 }
