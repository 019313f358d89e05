package matfile

import (
	"cmp"
	"context"
	"math"

	"github.com/matmul/matmul/internal/format/loss"
	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/host/mem"
	"github.com/matmul/matmul/matrix"
)

// Quantise finds the smallest power of two by which the finite values must be divided to fit t, and has whatever reads
// them later divide them by it. That scale is 1 for a file of type t, and for one of zeros. It reads all of [File.Blocks].
func (f *File) Quantise(ctx context.Context, t matrix.Type) (scale float64, err error) {
	if f.Type == t {
		return 1, nil
	}
	f.roundsTo(t)
	a, read, err := f.Blocks(ctx, matrix.F64)
	if err != nil {
		return 0, err
	}
	largest, err := a.largest(ctx, read)
	if err != nil || largest == 0 {
		return 1, failure(ctx, f.path, err)
	}
	_, exponent := math.Frexp(largest)
	_, limit := math.Frexp(t.Max())
	exponent -= limit
	if math.Ldexp(largest, -exponent) > t.Max() {
		exponent++
	}
	const minExponent = -1022 // of a normal float64, so that the inverse is finite
	f.array.Exponent = max(exponent, minExponent)
	return math.Ldexp(1, f.array.Exponent), nil
}

// largest returns the largest finite magnitude.
func (a Array) largest(ctx context.Context, read BlockReader) (largest float64, _ error) {
	d, values := NewDecoder(matrix.F64, new(loss.Tally)), mem.Alloc(chunkSize*matrix.F64.Size())
	for _, b := range grid.Whole(a.Rows, a.Cols).Chunks(chunkSize) {
		if err := cmp.Or(d.Decode(values[:b.Len()*matrix.F64.Size()], a, b, read), ctx.Err()); err != nil {
			return 0, err
		}
		for _, v := range mem.View[float64](values)[:b.Len()] {
			if size := math.Abs(v); size > largest && size <= math.MaxFloat64 {
				largest = size
			}
		}
	}
	return largest, nil
}
