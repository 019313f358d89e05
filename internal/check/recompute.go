package check

import (
	"context"
	"math"
	"slices"
	"sort"

	"gonum.org/v1/gonum/floats"

	"github.com/matmul/matmul/internal/grid"
)

// recomputer recomputes strips: it fetches their rows of A, and sends the entries that aren't 0 to where B is.
// It keeps its memory for the next ones.
type recomputer struct {
	rows []int
	// counts has the number of nonzero entries in each row, or NaN if one is not finite. Such a row's sums mean nothing.
	counts  []float64
	entries []grid.Span
	request combination
	sums    []float64
}

// recomputed is Σa·b and Σ|a||b| for each column of a strip, and its row's entry in counts.
type recomputed struct {
	exact, absSum []float64
	count         float64
}

// strip returns one of those that were last recomputed.
func (e *recomputer) strip(at, row int) recomputed {
	exact, absSum := e.request.Items[at].in(e.sums)
	return recomputed{exact, absSum, e.counts[sort.SearchInts(e.rows, row)]}
}

// recompute sums some strips over some terms.
func (e *recomputer) recompute(ctx context.Context, c *Checker, strips []segment, terms grid.Span) error {
	e.rows, e.request.Of, e.request.Items = e.rows[:0], grid.B, e.request.Items[:0]
	for _, s := range strips {
		e.rows = append(e.rows, s.Row)
		e.request.add(s.Cols, grid.Span{})
	}
	e.rows = distinct(e.rows)
	e.counts, e.entries, e.sums = zeroed(e.counts, len(e.rows)), zeroed(e.entries, len(e.rows)), zeroed(e.sums, e.request.length())

	length := max(min(MaxVector/4/len(e.rows), terms.Len()), 1)
	values, more := c.scratch.get(len(e.rows)*length), c.scratch.get(len(e.sums))
	defer c.scratch.put(values)
	defer c.scratch.put(more)
	e.request.Terms, e.request.Factors = zeroed(e.request.Terms, len(values)), zeroed(e.request.Factors, len(values))
	for chunk := range chunks(terms, length) {
		if err := c.fetchLines(ctx, linesRequest{grid.A, e.rows, chunk}, values); err != nil {
			return err
		}
		e.setEntries(values, chunk)
		if len(e.request.Terms) == 0 {
			continue
		}
		for at, s := range strips {
			e.request.Items[at].Entries = e.entries[sort.SearchInts(e.rows, s.Row)]
		}
		if err := c.combine(ctx, &e.request, more); err != nil {
			return err
		}
		floats.Add(e.sums, more)
	}
	return nil
}

func (e *recomputer) setEntries(values []float64, chunk grid.Span) {
	terms, factors := e.request.Terms[:0], e.request.Factors[:0]
	for row := range e.rows {
		first := len(terms)
		for t, v := range values[row*chunk.Len():][:chunk.Len()] {
			switch {
			case v == 0:
			case finite(v):
				terms, factors = append(terms, chunk.From+t), append(factors, v)
			default:
				e.counts[row] = math.NaN()
			}
		}
		e.entries[row] = grid.Span{From: first, To: len(terms)}
		e.counts[row] += float64(len(terms) - first)
	}
	e.request.Terms, e.request.Factors = terms, factors
}

// zeroed returns zeros, in the memory of old if that is enough.
func zeroed[T any](old []T, length int) []T {
	values := slices.Grow(old[:0], length)[:length]
	clear(values)
	return values
}
