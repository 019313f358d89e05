package matfile

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/matmul/matmul/internal/dtype"
	"github.com/matmul/matmul/internal/format/csv"
	"github.com/matmul/matmul/internal/format/loss"
	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/host/mem"
	"github.com/matmul/matmul/matrix"
)

// batchSize is how many values are converted at a time; they stay in the cache.
const batchSize = csv.MaxPart

// Decoder rounds what files hold to one type, and counts what that loses. It is for one goroutine.
type Decoder struct {
	to              matrix.Type
	lost            *loss.Tally
	raw             []byte
	values, rounded [batchSize]float64
}

// NewDecoder returns a decoder to type t, which counts in lost.
func NewDecoder(t matrix.Type, lost *loss.Tally) *Decoder { return &Decoder{to: t, lost: lost} }

// Decode fills dst with a block of a, which it gets from read. A finite value beyond the type's range is an error.
func (d *Decoder) Decode(dst []byte, a Array, b grid.Block, read BlockReader) error {
	raw, converts := dst, a.Code != codeOf(dtype.Of(d.to))
	if converts {
		raw = resize(&d.raw, b.Len()*a.Size)
	}
	if err := read(b, raw); err != nil {
		return err
	}
	if a.BigEndian != hostBigEndian {
		swapBytes(raw, a.Size)
	}
	for at := 0; converts && at < b.Len(); at += batchSize {
		values, stored := d.values[:min(batchSize, b.Len()-at)], raw[at*a.Size:]
		storedTypes[a.Code].decode(values, stored)
		if strings.ContainsAny(a.Code[:1], "iu") && 8*a.Size > d.lost.Precision {
			d.countIntegers(values, stored)
		}
		if a.Exponent != 0 {
			factor := math.Ldexp(1, -a.Exponent)
			for index := range values {
				values[index] *= factor
			}
		}
		if bad, err := d.round(dst, at, values); err != nil {
			return a.locate(b, at+bad, err)
		}
	}
	return nil
}

// countIntegers counts those that will be rounded. Only stored has all the bits of the largest.
func (d *Decoder) countIntegers(values []float64, stored []byte) {
	for at, v := range values {
		switch size := math.Abs(v); {
		case size < 1<<53:
			d.lost.Integer(uint64(size))
		case v < 0:
			d.lost.Integer(-binary.NativeEndian.Uint64(stored[8*at:]))
		default:
			d.lost.Integer(binary.NativeEndian.Uint64(stored[8*at:]))
		}
	}
}

// round puts at most batchSize values in dst, from element at on, or returns the index of the first that the type can't hold.
func (d *Decoder) round(dst []byte, at int, values []float64) (bad int, _ error) {
	t := dtype.Of(d.to)
	dst = dst[at*t.Size:]
	t.Encode(dst, values)
	if d.to == matrix.F64 {
		return 0, nil
	}
	rounded := d.rounded[:len(values)]
	t.Decode(rounded, dst)
	// 8-bit floats store what is too large as their largest value, and wider ones as Inf.
	isInteger, saturates := t.Kind != dtype.Float, t.Kind == dtype.Float && t.Size == 1
	var vanished int64
	for index, v := range values {
		got := rounded[index]
		if got != v && (isInteger || math.Abs(got) > math.MaxFloat64) || saturates && math.Abs(v) > t.Max {
			return index, overflow(strconv.FormatFloat(v, 'g', -1, 64), d.to)
		}
		if got == 0 && v != 0 {
			vanished++
		}
	}
	if vanished > 0 { // all goroutines share the tally
		d.lost.Vanished.Add(vanished)
	}
	return 0, nil
}

// overflow is the error of a value, given as text, that t can't hold.
func overflow(value string, t matrix.Type) error {
	switch {
	case dtype.Of(t).Kind != dtype.Float:
		return fmt.Errorf("%s is not a whole number from %.0f to %.0f, as %v needs; quantise the matrix first, or use another -dtype",
			value, -t.Max()-1, t.Max(), t)
	case strings.HasSuffix(value, "Inf"):
		return fmt.Errorf("the value is %s, and %v has no infinity; use a wider -dtype", value, t)
	case t == matrix.F64:
		return fmt.Errorf("%s overflows %v, whose limit is %.6g; no -dtype is wider, so scale the matrix", value, t, t.Max())
	}
	return fmt.Errorf("%s overflows %v, whose limit is %.6g; use a wider -dtype", value, t, t.Max())
}

// resize returns size bytes of a buffer, which grows to fit.
func resize(buffer *[]byte, size int) []byte {
	if len(*buffer) < size {
		*buffer = mem.Alloc(size)
	}
	return (*buffer)[:size]
}

// swapBytes reverses each element of data.
func swapBytes(data []byte, size int) {
	for ; len(data) > 0; data = data[size:] {
		slices.Reverse(data[:size])
	}
}
