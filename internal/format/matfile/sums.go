package matfile

import (
	"context"
	"fmt"
	"math"

	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/host/mem"
	"github.com/matmul/matmul/internal/intmath"
	"github.com/matmul/matmul/matrix"
)

// sums adds up a sparse matrix's entries in float64, so that one listed several times is rounded only once.
// Terms wait to be added in one sweep, since memory is slow to reach at random, and scratch space far slower.
type sums struct {
	// data is the matrix, of the shape of array, and decoder rounds to its type.
	data    []byte
	array   Array
	decoder *Decoder
	// bands has the terms that wait, for every batchSize elements.
	bands [][]term
	taken int
	// totals has one for each element. It is nil if all the terms take less memory, and they then wait to the end.
	totals []float64
}

// term is a part of the element with the given index, counted along the rows.
type term struct {
	at    int
	value float64
}

// maxWaiting is the most terms that wait to be added to totals. Tests lower it.
var maxWaiting = 1 << 20

func newSums(f *File, data []byte, t matrix.Type) *sums {
	elements := f.Rows * f.Cols
	s := &sums{data: data, array: Plain(t, f.Rows, f.Cols), decoder: NewDecoder(t, &f.Lost), bands: make([][]term, intmath.CeilDiv(elements, batchSize))}
	if t == matrix.F64 {
		s.totals = mem.View[float64](data)
	} else if 2*f.terms >= elements {
		s.totals = make([]float64, elements)
	}
	return s
}

func (s *sums) add(ctx context.Context, t term) error {
	s.bands[t.at/batchSize] = append(s.bands[t.at/batchSize], t)
	if s.taken++; s.totals != nil && s.taken%maxWaiting == 0 {
		return s.sweep(ctx, false)
	}
	return nil
}

// sweep adds the terms that wait. The last sweep also rounds the totals into the matrix.
func (s *sums) sweep(ctx context.Context, last bool) error {
	whole := grid.Whole(s.array.Rows, s.array.Cols)
	for band, terms := range s.bands {
		from := band * batchSize
		totals := s.decoder.values[:min(batchSize, whole.Len()-from)]
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case s.totals != nil:
			totals = s.totals[from:][:len(totals)]
		case terms == nil:
			continue
		default:
			clear(totals)
		}
		s.bands[band] = nil
		for _, t := range terms {
			before := totals[t.at-from]
			if totals[t.at-from] += t.value; math.IsInf(totals[t.at-from], 0) && !math.IsInf(before, 0) && !math.IsInf(t.value, 0) {
				return s.array.locate(whole, t.at, overflow(fmt.Sprintf("the sum of %g and %g", before, t.value), matrix.F64))
			}
		}
		if last && s.decoder.to != matrix.F64 { // whose elements are the totals
			if bad, err := s.decoder.round(s.data, from, totals); err != nil {
				return s.array.locate(whole, from+bad, err)
			}
		}
	}
	return nil
}
