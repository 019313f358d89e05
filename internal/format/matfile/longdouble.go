package matfile

import (
	"errors"
	"math"
	"math/big"

	"github.com/matmul/matmul/internal/dtype"
	"github.com/matmul/matmul/internal/format/loss"
	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/host/mem"
	"github.com/matmul/matmul/matrix"
)

const (
	longBias        = 0x3fff
	longMaxExponent = 0x7fff
)

// NumPy gives the long doubles of x86, ARM and POWER one name.
var errForeignLongDouble = errors.New("the long doubles are not in x86's format; save the array as float64")

// longDoubles decodes x86's 80-bit format, padded to 12 or 16 bytes.
type longDoubles struct {
	lost *loss.Tally
	// A short IEEE quadruple, such as 1.5, lies wholly in the padding and reads
	// as zero. Padding may hold anything, so only the whole file can tell.
	sawNonzero, sawQuadruple bool
}

// narrowLongDoubles makes f, which is an array of those, one of float64.
func (f *File) narrowLongDoubles() {
	d, long, next, verify := &longDoubles{lost: &f.Lost}, f.array, f.next, f.verify
	f.array.Code, f.array.Size, f.array.BigEndian, f.direct = codeOf(dtype.F64), dtype.F64.Size, hostBigEndian, false
	var buffer []byte
	f.next = func(b grid.Block, narrow []byte) (err error) {
		raw, values := resize(&buffer, b.Len()*long.Size), mem.View[float64](narrow)
		if err := next(b, raw); err != nil {
			return err
		}
		if long.BigEndian {
			swapBytes(raw, long.Size)
		}
		for at := range values {
			if values[at], err = d.decode(raw[at*long.Size:][:long.Size]); err != nil {
				return long.locate(b, at, err)
			}
		}
		return nil
	}
	f.verify = func() error {
		if d.sawQuadruple && !d.sawNonzero {
			return errForeignLongDouble
		}
		return verify()
	}
}

func (d *longDoubles) decode(element []byte) (float64, error) {
	significand, top := le.Uint64(element), le.Uint16(element[8:])
	exponent, sign := int(top&longMaxExponent), 1-2*float64(top>>15)
	if (exponent != 0) != (significand>>63 == 1) {
		return 0, errForeignLongDouble
	}
	if significand == 0 {
		if len(element) == widestElement {
			power := int(le.Uint16(element[14:])&longMaxExponent) - longBias
			d.sawQuadruple = d.sawQuadruple || -1024 < power && power < 1024
		}
		return math.Copysign(0, sign), nil
	}
	d.sawNonzero = true
	power := exponent - longBias
	switch {
	case exponent == longMaxExponent && significand<<1 == 0:
		return math.Inf(int(sign)), nil
	case exponent == longMaxExponent:
		return math.NaN(), nil
	case -1022 <= power && power < 1023:
		return sign * math.Ldexp(float64(significand), power-63), nil
	}
	// Near the ends of float64's range, only exact arithmetic rounds once.
	exact := new(big.Float).SetUint64(significand)
	exact.Mul(exact.SetMantExp(exact, power-63), big.NewFloat(sign))
	v, _ := exact.Float64()
	if math.IsInf(v, 0) {
		return 0, overflow(exact.Text('g', 6), matrix.F64)
	}
	if v == 0 {
		d.lost.Vanished.Add(1)
	}
	return v, nil
}
