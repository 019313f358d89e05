package check

import (
	"context"
	"errors"
	"iter"

	"github.com/matmul/matmul/internal/grid"
)

// maxBatch is how many strips share one question about their checksums.
const maxBatch = 1 << 12

var errTooCostly = errors.New("too many elements need verifying")

// checkWhole recomputes every element where that is cheap. Otherwise, or if too many need verifying one by one, it screens
// them by checksums and examines the suspects.
func (r *result) checkWhole(ctx context.Context) error {
	if r.SpotsOnly {
		return nil
	}
	if r.cheap {
		err := r.pass(ctx, r.examineBatch)
		if !errors.Is(err, errTooCostly) {
			r.report.Recomputed = true
			return err
		}
	}
	if err := r.pass(ctx, r.screen); err != nil {
		return err
	}
	return r.examineSuspects(ctx)
}

// batch is some strips of one block of columns, in row-major order.
type batch struct {
	*probe
	strips   []segment
	load     loader
	expected []float64
}

func (b *batch) row(at int) scaledRow { return b.rowAt(b.expected, at) }

// pass calls visit with all of this process's strips, after checking the elements that Inf or NaN decide.
func (r *result) pass(ctx context.Context, visit func(context.Context, *batch) error) error {
	r.verifyBudget = maxExaminedTerms / verifyCost / r.Layout.K
	r.nanBudget, r.report.Unchecked = r.verifyBudget, 0
	r.overflowed.Store(0)
	buffer := r.scratch.get(maxBatch * (2 + maxSums))
	defer r.scratch.put(buffer)
	for _, block := range r.blocksWithProbes() {
		x := r.probes[block]
		for strips := range r.ownStrips(x.stripping) {
			b := &batch{probe: x, strips: strips, expected: buffer[:len(strips)*(2+x.sums)]}
			err := r.expected.ask(ctx, r.holdersOfRows(strips), expectedRequest{block, strips}, b.expected)
			if err != nil {
				return err
			}
			if b.load, err = r.newLoader(ctx, strips); err != nil {
				return err
			}
			if err := r.checkSpecials(ctx, b); err != nil {
				return err
			}
			if err := visit(ctx, b); err != nil {
				return err
			}
		}
	}
	r.report.Overflowed = int(r.overflowed.Load())
	r.report.Unchecked += max(-r.nanBudget, 0)
	return nil
}

// holdersOfRows returns the processes that may hold some of A in the rows of some strips.
func (c *Checker) holdersOfRows(strips []segment) []int {
	b, _ := extent(strips)
	return c.holdersOfLines(grid.A, b.Rows, grid.UpTo(c.Layout.K))
}

// ownStrips yields in batches the strips whose first element this process holds. Each batch overwrites the one before.
func (r *result) ownStrips(x stripping) iter.Seq[[]segment] {
	return func(yield func([]segment) bool) {
		var strips []segment
		shared := 0 // elements to fetch
		for _, band := range r.c.bands {
			var own []grid.Span
			for part := range r.c.within(grid.Block{Rows: band.rows, Cols: x.cols}) {
				for strip := range indices(x.stripsIn(part.Cols)) {
					if cols := x.columns(strip); part.Cols.Has(cols.From) {
						own = append(own, cols)
					}
				}
			}
			for at := range band.rows.Len() * len(own) {
				s := segment{band.rows.From + at/len(own), own[at%len(own)]}
				if strips = append(strips, s); !r.isWhole(s) {
					shared += s.Cols.Len()
				}
				if len(strips) == maxBatch || shared >= MaxVector/2 {
					if !yield(strips) {
						return
					}
					strips, shared = strips[:0], 0
				}
			}
		}
		if len(strips) > 0 {
			yield(strips)
		}
	}
}

// runs cuts some strips into runs that are short enough to recompute together.
func runs(strips []segment) iter.Seq[grid.Span] {
	return func(yield func(grid.Span) bool) {
		for from, to := 0, 0; from < len(strips); from = to {
			elements := strips[from].Cols.Len()
			for to = from + 1; to < len(strips) && to-from < maxDots; to++ {
				if elements += strips[to].Cols.Len(); elements > MaxVector/4 {
					break
				}
			}
			if !yield(grid.Span{From: from, To: to}) {
				return
			}
		}
	}
}
