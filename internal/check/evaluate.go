package check

import (
	"context"
	"slices"
	"sort"

	"github.com/matmul/matmul/internal/grid"
)

// maxDots bounds the elements that are recomputed together, and maxPartialSums those times the parts of k.
const maxDots, maxPartialSums = 1 << 10, 1 << 15

// position is the row and column of an element of C.
type position struct{ i, j int }

// evaluate recomputes elements over some parts of k, and passes visit each one's partial sums, in order.
// Elements go in batches, whose rows and columns are fetched together.
func (c *Checker) evaluate(ctx context.Context, elements []position, parts grid.Span, visit func(at int, sums []partialSum)) error {
	size := min(max(min(MaxVector/(2*dotStep), maxDots, maxPartialSums/parts.Len()), 1), len(elements))
	dots, sums := make([]dot, size), make([]partialSum, size*parts.Len())
	all := hull(c.part(grid.K, parts.From), c.part(grid.K, parts.To-1))
	for batch := range chunks(grid.UpTo(len(elements)), size) {
		w := c.newWindow(elements[batch.From:batch.To], all)
		for part := range parts.Len() {
			if err := w.sum(ctx, dots[:batch.Len()], c.part(grid.K, parts.From+part)); err != nil {
				return err
			}
			for at := range batch.Len() {
				sums[at*parts.Len()+part] = dots[at].partialSum
			}
		}
		c.scratch.put(w.values)
		for at := range batch.Len() {
			visit(batch.From+at, sums[at*parts.Len():][:parts.Len()])
		}
	}
	return nil
}

// window holds a chunk of k of the rows and columns of some elements.
type window struct {
	*Checker
	elements   []position
	rows, cols []int
	// held is the terms in values. They are at most length, and lie in all.
	held, all grid.Span
	length    int
	values    []float64
}

func (c *Checker) newWindow(elements []position, all grid.Span) *window {
	w := &window{Checker: c, elements: elements, all: all}
	for _, e := range elements {
		w.rows, w.cols = append(w.rows, e.i), append(w.cols, e.j)
	}
	w.rows, w.cols = distinct(w.rows), distinct(w.cols)
	lines := len(w.rows) + len(w.cols)
	w.length = max(MaxVector/lines/dotStep, 1) * dotStep
	w.values = c.scratch.get(lines * min(w.length, all.Len()))
	return w
}

// sum makes each element's dot over some terms.
func (w *window) sum(ctx context.Context, dots []dot, terms grid.Span) error {
	clear(dots)
	pending := slices.Collect(indices(grid.UpTo(len(dots))))
	for len(pending) > 0 {
		for chunk := range chunks(terms, w.length) {
			if err := w.cover(ctx, chunk); err != nil {
				return err
			}
			line := func(index int) []float64 { return w.values[index*w.held.Len()+chunk.From-w.held.From:][:chunk.Len()] }
			err := w.scratch.loop(ctx, len(pending), 4096/chunk.Len(), 3*dotStep, func(at int, buffer []float64) {
				e := w.elements[pending[at]]
				dots[pending[at]].add(&w.arithmetic, line(sort.SearchInts(w.rows, e.i)), line(len(w.rows)+sort.SearchInts(w.cols, e.j)), buffer)
			})
			if err != nil {
				return err
			}
		}
		pending = slices.DeleteFunc(pending, func(at int) bool { return dots[at].endPass(&w.arithmetic) })
	}
	return nil
}

// cover moves the window unless it has the chunk. It takes all that fits, which may serve the next parts of k too.
func (w *window) cover(ctx context.Context, chunk grid.Span) error {
	if w.held.Covers(chunk) {
		return nil
	}
	w.held = grid.UpTo(w.length).Plus(chunk.From).Within(w.all)
	if err := w.fetchLines(ctx, linesRequest{grid.A, w.rows, w.held}, w.values); err != nil {
		return err
	}
	return w.fetchLines(ctx, linesRequest{grid.B, w.cols, w.held}, w.values[len(w.rows)*w.held.Len():])
}
