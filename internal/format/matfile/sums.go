package matfile

import (
	"context"
	"fmt"
	"math"

	"github.com/matmul/matmul/internal/grid"
	"github.com/matmul/matmul/internal/host/mem"
	"github.com/matmul/matmul/matrix"
)

// sums adds up a sparse matrix's entries in float64, so that one listed several times is rounded only once.
type sums struct {
	// data is the matrix, of the shape of array, and decoder rounds to its type.
	data    []byte
	array   Array
	decoder *Decoder
	// totals has one for each element, unless a list of the terms takes less memory.
	totals []float64
	// bands has the terms that wait, for every batchSize elements. It is nil if totals is quick to reach at random.
	bands [][]term
	taken int
}

// term is a part of the element with the given index, counted along the rows.
type term struct {
	at    int
	value float64
}

// maxWaiting is the most terms that wait to be added to totals in scratch space. Tests lower it.
var maxWaiting = 1 << 20

func newSums(f *File, data []byte, t matrix.Type) *sums {
	s := &sums{data: data, array: Plain(t, f.Rows, f.Cols), decoder: NewDecoder(t, &f.Lost)}
	elements := f.Rows * f.Cols
	if t == matrix.F64 {
		s.totals = mem.View[float64](data)
	} else if 2*f.terms >= elements {
		s.totals = mem.View[float64](mem.Alloc(elements * matrix.F64.Size()))
	}
	if s.totals == nil || t == matrix.F64 && f.space != nil {
		s.bands = make([][]term, elements/batchSize+1)
	}
	return s
}

func (s *sums) add(ctx context.Context, t term) error {
	if s.bands == nil {
		return s.addTo(&s.totals[t.at], t)
	}
	s.bands[t.at/batchSize] = append(s.bands[t.at/batchSize], t)
	if s.taken++; s.totals != nil && s.taken%maxWaiting == 0 {
		return s.flush(ctx)
	}
	return nil
}

func (s *sums) addTo(total *float64, t term) error {
	before := *total
	if *total += t.value; math.IsInf(*total, 0) && !math.IsInf(before, 0) && !math.IsInf(t.value, 0) {
		return s.locate(t.at, overflow(fmt.Sprintf("the sum of %g and %g", before, t.value), matrix.F64))
	}
	return nil
}

// flush adds the terms that wait, and rounds the totals into the matrix, in one sweep.
func (s *sums) flush(ctx context.Context) error {
	elements := s.array.Rows * s.array.Cols
	for from := 0; from < elements && ctx.Err() == nil; from += batchSize {
		var terms []term
		if s.bands != nil {
			terms, s.bands[from/batchSize] = s.bands[from/batchSize], nil
		}
		totals := s.decoder.values[:min(batchSize, elements-from)]
		switch {
		case s.totals != nil:
			totals = s.totals[from:][:len(totals)]
		case terms == nil:
			continue
		default:
			clear(totals)
		}
		for _, t := range terms {
			if err := s.addTo(&totals[t.at-from], t); err != nil {
				return err
			}
		}
		if s.decoder.to != matrix.F64 { // whose elements are the totals
			if bad, err := s.decoder.round(s.data, from, totals); err != nil {
				return s.locate(from+bad, err)
			}
		}
	}
	return ctx.Err()
}

func (s *sums) locate(at int, err error) error {
	return s.array.locate(grid.Whole(s.array.Rows, s.array.Cols), at, err)
}
