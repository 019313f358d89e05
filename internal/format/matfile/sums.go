package matfile

import (
	"context"
	"fmt"
	"math"

	"github.com/matmul/matmul/internal/host/mem"
	"github.com/matmul/matmul/matrix"
)

// sums adds up a sparse matrix's entries in float64, so that one listed several
// times is rounded only once. An F64 matrix holds its own sums; for the other
// types, memory grows with the entries, up to a float64 for each element.
type sums struct {
	m     *matrix.Dense
	bands []band
	// onDisk, unless nil, has a total for each element, but is slow to reach at random. Terms wait in the bands, and are then added in one sweep.
	onDisk  []float64
	waiting int
}

// band is batchSize consecutive elements. It lists its terms while they are
// few, and then keeps a total for every element.
type band struct {
	terms  []term
	totals []float64
}

type term struct {
	offset int
	value  float64
}

// maxTerms is how many terms take as much memory as a band's totals.
const maxTerms = batchSize / 2

// maxWaiting is the most terms that wait for a sweep. Tests lower it.
var maxWaiting = 1 << 20

func newSums(m *matrix.Dense, onDisk []float64) *sums {
	rows, cols := m.Dims()
	s := &sums{m: m, bands: make([]band, (rows*cols+batchSize-1)/batchSize), onDisk: onDisk}
	if m.Type() == matrix.F64 && onDisk == nil {
		elements := mem.View[float64](m.Bytes())
		for index := range s.bands {
			s.bands[index].totals = elements[index*batchSize:]
		}
	}
	return s
}

// add adds value to element at, counted along the rows.
func (s *sums) add(at int, value float64) error {
	index, next := at/batchSize, term{at % batchSize, value}
	b := &s.bands[index]
	if s.onDisk != nil {
		b.terms = append(b.terms, next)
		if s.waiting++; s.waiting < maxWaiting {
			return nil
		}
		return s.sweep()
	}
	if b.totals != nil {
		return s.total(index, b.totals, next)
	}
	if b.terms = append(b.terms, next); len(b.terms) < maxTerms {
		return nil
	}
	terms := b.terms
	*b = band{totals: make([]float64, batchSize)}
	return s.total(index, b.totals, terms...)
}

// sweep adds the waiting terms to the totals on disk.
func (s *sums) sweep() error {
	for index, b := range s.bands {
		if b.terms == nil {
			continue
		}
		s.bands[index] = band{totals: s.onDisk[index*batchSize:]}
		if err := s.total(index, s.bands[index].totals, b.terms...); err != nil {
			return err
		}
	}
	s.waiting = 0
	return nil
}

// total adds terms to the totals of the band with the given index.
func (s *sums) total(index int, totals []float64, terms ...term) error {
	for _, t := range terms {
		before := totals[t.offset]
		totals[t.offset] += t.value
		if math.IsInf(totals[t.offset], 0) && !math.IsInf(before, 0) && !math.IsInf(t.value, 0) {
			return s.locate(index, t.offset, overflow(fmt.Sprintf("the sum of %g and %g", before, t.value), matrix.F64))
		}
	}
	return nil
}

// store rounds the sums into the matrix.
func (s *sums) store(ctx context.Context, round *rounder) error {
	if s.onDisk != nil {
		if err := s.sweep(); err != nil {
			return err
		}
	}
	if s.m.Type() == matrix.F64 {
		return nil
	}
	rows, cols := s.m.Dims()
	scratch := make([]float64, batchSize)
	for index, b := range s.bands {
		if err := ctx.Err(); err != nil {
			return err
		}
		if b.terms != nil {
			clear(scratch)
			if err := s.total(index, scratch, b.terms...); err != nil {
				return err
			}
			b.totals = scratch
		}
		values := b.totals[:min(len(b.totals), batchSize, rows*cols-index*batchSize)]
		if bad := round.store(s.m, index*batchSize, values); bad >= 0 {
			return s.locate(index, bad, overflow(shortest(values[bad]), s.m.Type()))
		}
	}
	return nil
}

func (s *sums) locate(index, offset int, err error) error {
	_, cols := s.m.Dims()
	at := index*batchSize + offset
	return atElement(at/cols, at%cols, err)
}
